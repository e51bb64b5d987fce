"""Opens the file that a scenario takes its channels from, or what a trace kept of it."""

from pathlib import Path
from typing import TYPE_CHECKING

from netsim.errors import InputError
from netsim.network.array_files import arrays_in, reading
from netsim.network.imported import Imported, Samples
from netsim.network.path_files import PREFIX, Paths, kept_paths, read_paths
from netsim.network.source import ChannelFile
from netsim.network.traced import Traced
from netsim.scenario.channel_file import holds_paths

if TYPE_CHECKING:
    from netsim.network.network import Network

Kept = dict[str, Samples]  # a trace's datasets under channels/, by the rest of their names


def open_channels(network: "Network", kept: Kept | None) -> ChannelFile | None:
    scenario, propagation = network.scenario, network.propagation
    if scenario.channels.file is None:
        return None
    if kept is not None:
        paths = {name: one.read(0, 1) for name, one in kept.items() if name.startswith(PREFIX)}
        return Traced(network, kept_paths(paths)) if paths else Imported(scenario, propagation, kept)
    path = Path(scenario.channels.file.path)
    try:
        with reading(path):
            held = read_paths(path) if holds_paths(path) else arrays_in(path)
    except InputError as error:
        raise scenario.fault(("channels", "file", "path"), str(error)) from None
    return Traced(network, held) if isinstance(held, Paths) else Imported.from_file(scenario, propagation, held)
