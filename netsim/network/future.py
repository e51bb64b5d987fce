"""What only an oracle may know."""

import itertools
from functools import cached_property

import numpy as np

from netsim.network.channel import Channel
from netsim.network.crowd import Crowd, crowds
from netsim.network.fading import Air, Fading
from netsim.network.network import Network
from netsim.scenario.draws import Seeds


class Future:
    """A whole episode, from its own draws, in NumPy. The slot axis T follows any batch axis."""

    def __init__(self, network: Network, seeds: Seeds) -> None:
        self._network, self.seeds = network, seeds

    @cached_property
    def _crowds(self) -> list[Crowd]:
        return list(itertools.islice(crowds(self._network, self.seeds), self._network.slots))

    def _over_slots(self, arrays: list[np.ndarray]) -> np.ndarray:
        return np.stack(arrays, len(self.seeds.lead))

    @cached_property
    def user_positions_m(self) -> np.ndarray:
        """[..., T, U, 3]"""
        return self._over_slots([crowd.position_m for crowd in self._crowds])

    @cached_property
    def users_on(self) -> np.ndarray:
        """[..., T, U]: who is present and switched on."""
        return self._over_slots([crowd.on for crowd in self._crowds])

    def along(self, uav_positions_m: np.ndarray) -> Air:
        """The channel of every slot if the UAVs fly this path, [..., T, V, 3], ready for any surface settings."""
        fading, path_m = Fading(self._network, self.seeds), np.moveaxis(np.asarray(uav_positions_m, float), -3, 0)
        airs = fading.next(path_m, np.moveaxis(self.user_positions_m, -3, 0))
        incident = self._over_slots([air.channel.incident for air in airs]) if self._network.surfaces else None  # type: ignore[misc]
        return Air(
            Channel(self._network.propagation, self._over_slots([air.channel.taps for air in airs]), incident),
            self._over_slots([air.ends_m for air in airs]),
            self._over_slots([air.gain for air in airs]),
            self._over_slots([np.broadcast_to(air.los_share, air.gain.shape) for air in airs]),
        )

    def channels(self, uav_positions_m: np.ndarray, coefficients: np.ndarray | None) -> np.ndarray:
        """[..., T, V, 3], [..., T, R, N] as applied -> [..., T, S, U, D, A]"""
        return self.along(uav_positions_m).channel.effective(coefficients)
