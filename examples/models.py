"""One of each kind of model that a scenario can take from your own file, as in

path_loss: {model: examples/models.py:TwoSlopes, knee_m: 150}
"""

import itertools
from collections.abc import Iterator

import numpy as np

import netsim
from netsim.physics.arrays import Array, at_least, length
from netsim.physics.pathloss import free_space_db
from netsim.physics.units import to_db


class TwoSlopes(netsim.PathLoss):
    """Free space up to a knee, and exponent 4 beyond it."""

    def __init__(self, knee_m: float = 100.0) -> None:
        self.knee_m = knee_m

    def loss_db(self, link: netsim.LinkGeometry) -> Array:
        return free_space_db(link.distance_m, link.carrier_hz) + 2 * to_db(at_least(link.distance_m / self.knee_m, 1.0))


class Convoy(netsim.Mobility):
    """Everyone drives east."""

    def __init__(self, speed_mps: float = 5.0) -> None:
        self.speed_mps = speed_mps

    def positions_m(self, users: netsim.Walkers) -> Iterator[np.ndarray]:
        for slot in itertools.count(1):
            yield users.start_m + np.array([self.speed_mps * slot * users.slot_s, 0])


class Bursts(netsim.Traffic):
    """In each slot, a user gets a burst of packets or nothing."""

    def __init__(self, chance: float = 0.2, size: int = 500) -> None:
        self.chance, self.size = chance, size

    def packets(self, users: netsim.Sources) -> Iterator[np.ndarray]:
        while True:
            yield self.size * (users.draws.uniform(users.count) < self.chance)


class Airship(netsim.Airframe):
    """It floats for free, and pays only for drag and its electronics."""

    def power_w(self, velocity_mps: Array, acceleration_mps2: Array) -> Array:
        return 20 + 0.05 * length(velocity_mps) ** 3


class Diodes(netsim.SurfaceModel):
    """Elements that lose some of the wave, and draw power while their phase is nearer to pi than to 0."""

    def __init__(self, loss_db: float = 1.0, on_w: float = 0.012) -> None:
        self.amplitude, self.on_w = 10 ** (-loss_db / 20), on_w

    def response(self, coefficients: Array) -> Array:
        return coefficients * self.amplitude

    def consumed_w(self, coefficients: Array, radiated_w: Array) -> Array:
        return (coefficients.real < 0).sum((-2, -1)) * self.on_w
