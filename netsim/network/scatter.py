"""The scattered part of a set of links, at unit power."""

import math

import numpy as np

from netsim.network.links import FADINGS
from netsim.physics.arrays import Array, cast, cis, like, where
from netsim.scenario.draws import Draws

SINUSOIDS = 32


class Scatter:
    """Gaussian taps [..., X, K, Y] between X receivers and Y ports. `fading` [X, Y] indexes FADINGS.

    Jakes fading is a sum of waves with Gaussian amplitudes. They leave and arrive at angles spread evenly round each
    end, so the correlation is J0(k d) for each end that has moved by d, at every lag.
    """

    def __init__(self, fading: np.ndarray, taps: int, wavelength_m: float, dtype: type, draws: Draws) -> None:
        self._draws, self._dtype, self._wavelength_m = draws, dtype, wavelength_m
        self._shape = (fading.shape[0], taps, fading.shape[1])
        self._where = {
            name: fading[:, None] == index for index, name in enumerate(FADINGS) if index and (fading == index).any()
        }
        self.moves = "jakes" in self._where
        if "fixed" in self._where:
            self._fixed = draws.complex_normal(*self._shape)
        if self.moves:
            self._waves = cast(draws.complex_normal(*self._shape, SINUSOIDS), dtype) * SINUSOIDS**-0.5
            self._cosines = [self._angle_cosines(count) for count in fading.shape]

    def _angle_cosines(self, count: int) -> np.ndarray:
        order = self._draws.words(count, SINUSOIDS).argsort(-1, kind="stable")
        return np.cos((order + self._draws.uniform(count, 1)) * (math.pi / SINUSOIDS))

    def next(self, receivers_moved_m: Array, ports_moved_m: Array) -> Array:
        """The next n slots' taps, given the distances travelled by then, [n, ..., X] and [n, ..., Y]."""
        taps, (slots, *lead, _) = None, receivers_moved_m.shape
        for name, applies in self._where.items():
            if name == "jakes":
                values = self._jakes(receivers_moved_m, ports_moved_m)
            else:
                if name == "fixed":
                    values = np.broadcast_to(self._fixed, (slots, *self._fixed.shape))
                else:
                    values = self._draws.complex_normal(slots, *self._shape).swapaxes(0, len(lead))
                values = like(cast(values, self._dtype), ports_moved_m)
            taps = values if taps is None else where(like(applies, values), values, taps)
        return taps

    def _jakes(self, *moved_m: Array) -> Array:
        self._waves = like(self._waves, moved_m[0]) if isinstance(self._waves, np.ndarray) else self._waves
        arriving, leaving = (
            cast(
                cis(distance_m[..., None] * like(cosines, distance_m) * (2 * math.pi / self._wavelength_m)), self._dtype
            )
            for distance_m, cosines in zip(moved_m, self._cosines, strict=True)
        )
        waves = self._waves * leaving[..., None, None, :, :]
        return (waves.reshape(*waves.shape[:-3], -1, SINUSOIDS) @ arriving[..., None]).reshape(waves.shape[:-1])
