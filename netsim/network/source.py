"""Where a run's true channel comes from."""

from typing import NamedTuple, Protocol

from netsim.network.channel import Channel
from netsim.physics.arrays import Array


class TrueChannel(NamedTuple):
    """One slot's channel, with its large-scale parts."""

    channel: Channel
    ends_m: Array  # [..., E, 3]
    gain: Array  # [..., U, E]: the mean power gain from one port of each end
    los_share: Array  # [..., U, E]: the line of sight's share of that gain


class ChannelSource(Protocol):
    """One episode's channels, or a batch's. Its draws depend on the seeds alone, wherever anything moves."""

    def next(self, ends_m: Array, users_m: Array) -> TrueChannel:
        """The next slot's channel, with the stations and surfaces at [..., E, 3] and the users at [..., U, 3]."""
        ...
