"""Opens the file that a scenario takes its channels from, or what a trace kept of it."""

from pathlib import Path

from netsim.errors import InputError
from netsim.network.array_files import arrays_in
from netsim.network.imported import Imported, Samples
from netsim.network.propagation import Propagation
from netsim.network.source import ChannelFile
from netsim.scenario import Scenario

Kept = dict[str, Samples]  # a trace's datasets under channels/, by the rest of their names


def open_channels(scenario: Scenario, propagation: Propagation, kept: Kept | None) -> ChannelFile | None:
    if scenario.channels.file is None:
        return None
    if kept is not None:
        return Imported(scenario, propagation, kept)
    try:
        arrays = arrays_in(Path(scenario.channels.file.path))
    except InputError as error:
        raise scenario.fault(("channels", "file", "path"), str(error)) from None
    return Imported.from_file(scenario, propagation, arrays)
