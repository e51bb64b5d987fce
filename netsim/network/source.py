"""Where a run's true channel comes from."""

from typing import NamedTuple, Protocol

import numpy as np

from netsim.network.channel import Channel
from netsim.physics.arrays import Array
from netsim.scenario.draws import Seeds

Recording = dict[str, np.ndarray]


class TrueChannel(NamedTuple):
    """One slot's channel, with its large-scale parts."""

    channel: Channel
    ends_m: Array  # [..., E, 3]
    gain: Array  # [..., U, E]: the mean power gain from one port of each end
    los_share: Array  # [..., U, E]: the line of sight's share of that gain


class ChannelSource(Protocol):
    """One episode's channels, or a batch's. Its draws depend on the seeds alone, wherever anything moves."""

    rows: Recording  # what a trace must keep of the last slot for a replay, by dataset

    def next(self, ends_m: Array, users_m: Array) -> TrueChannel:
        """The next slot's channel, with the stations and surfaces at [..., E, 3] and the users at [..., U, 3]."""
        ...


class ChannelFile(Protocol):
    """Channels that are read, not drawn. A trace keeps `constants`, and the sources' rows, as channels/NAME."""

    constants: Recording
    row_shapes: dict[str, tuple[int, ...]]

    def require(self, episodes: int) -> None:
        """Raise an InputError unless it can serve so many."""

    def check(self) -> str:
        """Look for faults that a run would meet only later, and say in a few words what it holds."""
        ...

    def for_training(self) -> "ChannelFile":
        """Without the samples that are held out, whatever the seeds."""
        ...

    def source(self, seeds: Seeds) -> ChannelSource: ...
