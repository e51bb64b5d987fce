"""How many episodes fit in memory together."""

import numpy as np

from netsim.errors import InputError
from netsim.network import Network

LIMIT_BYTES = 2**31  # leaves room under 4 GB for the libraries and a learner
_SPLIT_BYTES = 2**29  # a larger batch is no faster, and this leaves room for a controller with large arrays of its own
# An episode in flight: its random streams, and its working arrays for each value of the largest one. The shipped
# scenarios take 15 to 120 bytes a value.
_EPISODE_BYTES, _VALUE_BYTES = 32_000, 100


def split_size(network: Network) -> int:
    """The most episodes to run at a time, where a batch can be split."""
    return max(1, _SPLIT_BYTES // _working_bytes(network))


def require_fit(name: str, episodes: int, network: Network, keeps_slots: bool = False) -> None:
    """Refuse a batch that cannot be split and would take more than LIMIT_BYTES."""
    most = max(1, LIMIT_BYTES // (_working_bytes(network) + keeps_slots * _kept_bytes(network)))
    if not 1 <= episodes <= most:
        raise InputError(
            f"{name} must be from 1 to {most:,} for this scenario, not {episodes:,}; "
            f"a batch may take {LIMIT_BYTES // 2**30} GiB of memory"
        )


def _working_bytes(network: Network) -> int:
    return _EPISODE_BYTES + _VALUE_BYTES * network.largest_array


def _kept_bytes(network: Network) -> int:
    """Every slot's rows, without the channels. The radio's, the users' and the surfaces' are the large ones."""
    transmissions = len(network.stations) * network.subchannels * network.layers
    values = transmissions * (network.antennas + 3) + 12 * len(network.users) + len(network.surfaces) * network.elements
    return network.slots * (values + 32) * np.dtype(network.propagation.complex).itemsize
