"""What only an oracle may know."""

import itertools
from functools import cached_property

import numpy as np

from netsim.network.crowd import Crowd, crowds, station_crowds
from netsim.network.network import Network
from netsim.network.source import TrueChannel
from netsim.physics.arrays import read_only
from netsim.scenario.draws import Seeds


class Future:
    """A whole episode, from its own draws, in NumPy. The slot axis T follows any batch axis."""

    def __init__(self, network: Network, seeds: Seeds) -> None:
        self._network, self.seeds = network, seeds

    @cached_property
    def _crowds(self) -> list[Crowd]:
        return list(itertools.islice(crowds(self._network, self.seeds), self._network.slots))

    def _over_slots(self, arrays: list[np.ndarray]) -> np.ndarray:
        return read_only(np.stack(arrays, len(self.seeds.lead)))

    @cached_property
    def user_positions_m(self) -> np.ndarray:
        """[..., T, U, 3]: where each user will be."""
        return self._over_slots([crowd.position_m for crowd in self._crowds])

    @cached_property
    def users_on(self) -> np.ndarray:
        """[..., T, U]: who is present, switched on and no listener."""
        return self._over_slots([crowd.on & ~self._network.users.listener for crowd in self._crowds])

    @cached_property
    def portable_positions_m(self) -> np.ndarray:
        """[..., T, S, 3], with 0 for the stations that are not portable."""
        slots = itertools.islice(station_crowds(self._network, self.seeds), self._network.slots)
        return self._over_slots([crowd.position_m for crowd in slots])

    def along(self, uav_positions_m: np.ndarray) -> TrueChannel:
        """The channel of every slot if the UAVs fly this path, [..., T, V, 3], ready for any surface settings."""
        propagation, source = self._network.propagation, self._network.channel_source(self.seeds)
        path_m = np.broadcast_to(uav_positions_m, (*self.seeds.lead, *np.shape(uav_positions_m)[-3:])).astype(float)
        ends_m = np.moveaxis(propagation.ends_m(path_m, self.portable_positions_m), -3, 0)
        truths = [
            source.next(read_only(now_m.copy()), crowd.position_m)
            for now_m, crowd in zip(ends_m, self._crowds, strict=True)
        ]
        by_path = zip(*(truth.channel.paths for truth in truths), strict=True)
        channel = type(truths[0].channel)(propagation, *(self._over_slots(list(arrays)) for arrays in by_path))
        return TrueChannel(
            channel, *(self._over_slots([getattr(truth, name) for truth in truths]) for name in TrueChannel._fields[1:])
        )

    def channels(self, uav_positions_m: np.ndarray, coefficients: np.ndarray | None) -> np.ndarray:
        """The channels [..., T, S, U, D, A] along flights [..., T, V, 3], with applied coefficients [..., T, R, N]."""
        return self.along(uav_positions_m).channel.effective(coefficients)
