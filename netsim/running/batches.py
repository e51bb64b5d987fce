"""How many episodes fit in memory together."""

from collections.abc import Sequence

import numpy as np

from netsim.control.assignment import Assignment
from netsim.errors import InputError
from netsim.network import Network

LIMIT_BYTES = 2**31  # leaves room under 4 GB for the libraries and a learner
_SPLIT_BYTES = 2**29  # a larger batch is no faster, and this leaves room for a controller with large arrays of its own
# An episode in flight: its random streams, and its working arrays for each value of the largest one. The shipped
# scenarios take 15 to 120 bytes a value.
_EPISODE_BYTES, _VALUE_BYTES = 32_000, 100
_LAYERED_BYTES = 5  # for each value of an array over layers and users, where nothing must build one
_COPY_LINK_BYTES, _COPY_VALUE_BYTES = 120, 22  # that a cell's copy of a controller keeps for each link, and its channel


def split_size(network: Network, assignments: Sequence[Assignment]) -> int:
    """The most episodes to run at a time, where a batch can be split."""
    return max(1, _SPLIT_BYTES // _working_bytes(network, assignments, False))


def require_fit(
    name: str,
    episodes: int,
    network: Network,
    assignments: Sequence[Assignment],
    keeps_slots: bool = False,
    on_torch: bool = False,
) -> None:
    """Refuse a batch that cannot be split and would take more than LIMIT_BYTES."""
    each_bytes = _working_bytes(network, assignments, on_torch) + keeps_slots * _kept_bytes(network)
    most = max(1, LIMIT_BYTES // each_bytes)
    if not 1 <= episodes <= most:
        raise InputError(
            f"{name} must be from 1 to {most:,} for this scenario, not {episodes:,}; "
            f"a batch may take {LIMIT_BYTES // 2**30} GiB of memory"
        )


def _working_bytes(network: Network, assignments: Sequence[Assignment], on_torch: bool) -> int:
    """Only torch, SIC and sensing work out what every user hears of every layer."""
    layered = on_torch or network.detectors or getattr(network.link, "sic", False)
    arrays = _VALUE_BYTES * network.largest_unlayered_array
    arrays = max(arrays, (_VALUE_BYTES if layered else _LAYERED_BYTES) * network.largest_array)
    links, values = len(network.stations) * len(network.users), network.subchannels * network.antennas
    copies = sum(one.copy for one in assignments)
    return _EPISODE_BYTES + arrays + copies * links * (_COPY_LINK_BYTES + _COPY_VALUE_BYTES * values)


def _kept_bytes(network: Network) -> int:
    """Every slot's rows, without the channels. The radio's, the users' and the surfaces' are the large ones."""
    transmissions = len(network.stations) * network.subchannels * network.layers
    values = transmissions * (network.antennas + 3) + 12 * len(network.users) + len(network.surfaces) * network.elements
    return network.slots * (values + 32) * np.dtype(network.propagation.complex).itemsize
