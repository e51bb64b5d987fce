"""The scattered part of a set of links, at unit power."""

import itertools
import math

import numpy as np

from netsim.compiled import kernel
from netsim.network.links import FADINGS
from netsim.network.propagation import Propagation
from netsim.network.streams import Region
from netsim.physics.arrays import Array, cast, is_numpy, like, namespace, take, where
from netsim.physics.geometry import path_phasor
from netsim.scenario.draws import Draws, Purpose, Seeds

SINUSOIDS = 32


class Scatter:
    """Gaussian taps [..., X, K, Y] between X receivers and Y ports.

    `fading` [X, Y] indexes FADINGS, and `doppler_hz` [X, Y] is as in LinkGrid. Jakes fading is a sum of waves with
    Gaussian amplitudes. They leave and arrive at angles spread evenly round each end, so the correlation is J0(k d) for
    each end that has moved by d, at every lag. With a Doppler shift f it is as if the receiver alone moved, at f
    wavelengths a second.
    """

    def __init__(
        self, propagation: Propagation, fading: np.ndarray, doppler_hz: np.ndarray, taps: int, draws: Draws
    ) -> None:
        self._propagation, self._draws, self._slots = propagation, draws, itertools.count()
        self._shape = (fading.shape[0], taps, fading.shape[1])
        self._links: dict[str | float, np.ndarray] = {
            FADINGS[kind]: fading[:, None] == kind for kind in np.flatnonzero(np.bincount(fading.flat)) if kind
        }
        self.moves = "jakes" in self._links
        if self.moves and doppler_hz.max() >= 0:
            if not (self._links["jakes"][:, 0] & (doppler_hz < 0)).any():
                del self._links["jakes"]
            self._links |= {shift_hz: doppler_hz[:, None] == shift_hz for shift_hz in set(doppler_hz.flat) - {-1}}
        if "fixed" in self._links:
            self._fixed = draws.complex_normal(*self._shape)
        elif not self._links:
            self._links, self._fixed = {"fixed": fading}, np.zeros(draws.lead + self._shape, np.complex64)
        if self.moves:
            self._waves = cast(draws.complex_normal(*self._shape, SINUSOIDS), propagation.complex) * SINUSOIDS**-0.5
            self._cosines = [self._angle_cosines(count) for count in fading.shape]

    def _angle_cosines(self, count: int) -> np.ndarray:
        order = self._draws.words(count, SINUSOIDS).argsort(-1, kind="stable")
        return np.cos((order + self._draws.uniform(count, 1)) * (math.pi / SINUSOIDS))

    def next(self, receivers_moved_m: Array = None, ports_moved_m: Array = None) -> Array:
        """The next slot's taps. If it `moves`, it needs the distances travelled so far, [..., X] and [..., Y]."""
        taps, slot = None, next(self._slots)
        for fading, links in self._links.items():
            if fading == "jakes":
                values = self._jakes(receivers_moved_m, ports_moved_m)
            elif isinstance(fading, float):
                as_if_m = fading * slot * self._propagation.slot_s * self._propagation.wavelength_m
                values = self._jakes(0 * receivers_moved_m + as_if_m, 0 * ports_moved_m)
            else:
                values = self._fixed if fading == "fixed" else self._draws.complex_normal(*self._shape)
            taps = values if taps is None else where(like(links, values), values, like(taps, values))
        return taps

    def _jakes(self, *moved_m: Array) -> Array:
        wavelength_m, real = self._propagation.wavelength_m, self._propagation.real
        arriving, leaving = (
            path_phasor(-distance_m[..., None] * like(cosines, distance_m), wavelength_m, real)
            for distance_m, cosines in zip(moved_m, self._cosines, strict=True)
        )
        if not is_numpy(arriving):
            waves = like(self._waves, arriving)
            return namespace(waves).einsum("...xkyw,...xw,...yw->...xky", waves, arriving, leaving)
        taps = np.empty(self._waves.shape[:-1], self._waves.dtype)
        _sum_of_waves(self._draws.lead, self._waves, arriving, leaving, taps)
        return taps


class RegionScatter:
    """Like Scatter, with one for each region."""

    def __init__(
        self,
        propagation: Propagation,
        fading: np.ndarray,
        doppler_hz: np.ndarray,
        taps: int,
        seeds: Seeds,
        split: list[Region],
    ) -> None:
        self._shape, self._dtype = (*seeds.lead, fading.shape[0], taps, fading.shape[1]), propagation.complex
        self._regions = []
        for stream, (rows, own_taps, ports) in split:
            draws, links = seeds.draws(Purpose.FADING, stream), np.ix_(rows, ports)
            scatter = Scatter(propagation, fading[links], doppler_hz[links], len(own_taps), draws)
            self._regions.append((scatter, rows, own_taps, ports))
        self.moves = any(scatter.moves for scatter, *_ in self._regions)

    def next(self, receivers_moved_m: Array = None, ports_moved_m: Array = None) -> Array:
        taps: Array = np.zeros(self._shape, self._dtype)
        taps = like(taps, ports_moved_m) if self.moves else taps
        for scatter, rows, own_taps, ports in self._regions:
            moved_m = (take(receivers_moved_m, rows, -1), take(ports_moved_m, ports, -1)) if scatter.moves else ()
            taps[(..., *np.ix_(rows, own_taps, ports))] = like(cast(scatter.next(*moved_m), self._dtype), taps)
        return taps


def scatter_for(
    propagation: Propagation, fading: np.ndarray, doppler_hz: np.ndarray, taps: int, seeds: Seeds, split: list[Region]
) -> Scatter | RegionScatter:
    if len(split) > 1:
        return RegionScatter(propagation, fading, doppler_hz, taps, seeds, split)
    return Scatter(propagation, fading, doppler_hz, taps, seeds.draws(Purpose.FADING, split[0].stream))


@kernel
def _sum_of_waves(waves: np.ndarray, arriving: np.ndarray, leaving: np.ndarray, taps: np.ndarray, /) -> None:
    """[X, K, Y, W], [X, W], [Y, W] -> [X, K, Y]"""
    receivers, count, ports, sinusoids = waves.shape
    turned = np.empty(sinusoids, waves.dtype)
    for x in range(receivers):
        for y in range(ports):
            for wave in range(sinusoids):
                turned[wave] = arriving[x, wave] * leaving[y, wave]
            for tap in range(count):
                total = waves.dtype.type(0)
                for wave in range(sinusoids):
                    total += waves[x, tap, y, wave] * turned[wave]
                taps[x, tap, y] = total
