"""What a slot's record, and so a trace, holds."""

from typing import NamedTuple

from netsim.control.routes import MessageKind
from netsim.network import Network


class Dataset(NamedTuple):
    """`axes` has a letter for each axis: E episode, T slot, S station, U user, V UAV, R surface, N element,
    D subchannel, L layer, A antenna, and 3 for x, y and z. Any further axes have the sizes in `shape`.
    """

    axes: str
    dtype: str  # NumPy's name, or "real" or "complex", which follow the scenario's precision
    units: str = "1"
    fill: float = 0  # where nothing was written
    shape: tuple[int, ...] = ()
    recorded: bool = True  # False: it is in a slot's rows, but not in a trace


class Declarations(NamedTuple):
    """All that a run will record, known before its trace is made."""

    datasets: dict[str, Dataset]  # the rows of a slot
    kinds: list[MessageKind]
    figures: dict[str, str]  # with their units


def axis_sizes(network: Network) -> dict[str, int]:
    """Of every axis within a slot."""
    counts = {"S": network.stations, "U": network.users, "V": network.uavs, "R": network.surfaces}
    sizes = {"N": network.elements, "D": network.subchannels, "L": network.layers, "A": network.antennas, "3": 3}
    return {axis: len(members) for axis, members in counts.items()} | sizes


def dtype_of(dataset: Dataset, network: Network) -> type | str:
    precise = {"real": network.propagation.real, "complex": network.propagation.complex}
    return precise.get(dataset.dtype, dataset.dtype)
