"""The ground over which a group is dropped and moves: a rectangle, a ring, or hexagonal cells."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from netsim.compiled import formula, kernel
from netsim.physics.arrays import abs2
from netsim.physics.hexagons import NEIGHBOURS

_SIDES = NEIGHBOURS[:3].conj()  # each turns a pair of a hexagon's opposite sides to face along x
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Ground:
    """A rectangle, or if there are `sites_m`, the part of it that lies in a ring or a hexagon round each."""

    low_m: np.ndarray  # [2], the lowest x and y, or -inf
    high_m: np.ndarray  # [2], the highest, or inf
    sites_m: np.ndarray = field(default_factory=lambda: np.zeros(0, complex))  # x + jy
    inner_m: float = 0.0  # the least distance from a site
    outer_m: float = math.inf  # of a ring
    apothem_m: float = math.inf  # of a hexagon: from its site to the middle of a side

    @classmethod
    def ring(cls, centre_m: tuple[float, float], inner_m: float, outer_m: float) -> "Ground":
        corners_m = np.subtract(centre_m, outer_m), np.add(centre_m, outer_m)
        return cls(*corners_m, np.array([complex(*centre_m)]), inner_m, outer_m)

    @classmethod
    def cells(cls, sites_m: np.ndarray, spacing_m: float, inner_m: float) -> "Ground":
        points_m, reach_m = as_points(sites_m), spacing_m * np.array([0.5, 3**-0.5])
        return cls(points_m.min(0) - reach_m, points_m.max(0) + reach_m, sites_m, inner_m, apothem_m=spacing_m / 2)

    @property
    def is_rectangle(self) -> bool:
        return not len(self.sites_m)

    @cached_property
    def limits_m(self) -> tuple[float, ...]:
        """For `stays_on`."""
        return tuple(map(float, (*self.low_m, *self.high_m, self.inner_m, self.outer_m, self.apothem_m)))

    def points_m(self, uniform: np.ndarray) -> np.ndarray:
        """Points that are uniform over it, from draws that are uniform from 0 to 1: [..., 2] -> [..., 2]."""
        if self.is_rectangle:
            return self.low_m + uniform * (self.high_m - self.low_m)
        wedge, across = np.divmod(uniform[..., 0] * (6 * len(self.sites_m)), 1)
        site, side = np.divmod(wedge.astype(int), 6)
        angle_rad = np.interp(across, *self._wedge)
        radius_m = np.sqrt(self.inner_m**2 + uniform[..., 1] * (self._edge_m(angle_rad) ** 2 - self.inner_m**2))
        return as_points(self.sites_m[site] + radius_m * NEIGHBOURS[side] * np.exp(1j * angle_rad))

    def _edge_m(self, angle_rad: np.ndarray) -> np.ndarray:
        return np.minimum(self.outer_m, self.apothem_m / np.cos(angle_rad))

    @cached_property
    def _wedge(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the sixth of a ring or hexagon that faces along x: the share of its area below each of some angles."""
        angles_rad = np.linspace(-math.pi / 6, math.pi / 6, 257)
        slivers = self._edge_m((angles_rad[1:] + angles_rad[:-1]) / 2) ** 2 - self.inner_m**2 + _ROUNDING
        return np.append(0, slivers.cumsum() / slivers.sum()), angles_rad

    def allows(self, start_m: np.ndarray, end_m: np.ndarray) -> np.ndarray:
        """Whether each straight way from a point on it stays on it: [..., 2] twice -> [...]."""
        allowed = np.empty(start_m.shape[:-1], bool)
        ways_m = np.concatenate([start_m, end_m], -1).reshape(-1, 4)
        _allows((), ways_m, allowed.reshape(-1), self.sites_m, self.limits_m)
        return allowed


def as_points(points_m: np.ndarray) -> np.ndarray:
    """x + jy, [...] -> [..., 2]"""
    return np.stack([points_m.real, points_m.imag], -1)


@formula
def stays_on(start_m: complex, step_m: complex, sites_m: np.ndarray, limits_m: tuple[float, ...]) -> bool:
    """`Ground.allows`, for one step."""
    (west, south, east, north, inner_m, outer_m, apothem_m), end_m = limits_m, start_m + step_m
    if not (west <= end_m.real <= east and south <= end_m.imag <= north):
        return False
    covered = 0.0 if len(sites_m) else 1.0
    for site_m in sites_m:
        from_m = start_m - site_m
        nearest = min(max(-(from_m * step_m.conjugate()).real / max(abs2(step_m), _ROUNDING**2), 0.0), 1.0)
        if abs2(from_m + nearest * step_m) < inner_m**2 - _ROUNDING or abs2(from_m + step_m) > outer_m**2:
            return False
        covered += _share_in_hexagon(from_m, step_m, apothem_m)
    return covered > 1 - 1e-6


@formula
def _share_in_hexagon(start_m: complex, step_m: complex, apothem_m: float) -> float:
    """Of a step, in the hexagon round 0."""
    enters, leaves = 0.0, 1.0
    for side in _SIDES:
        at_m, along_m = (start_m * side).real, (step_m * side).real
        at_m, along_m = at_m if along_m >= 0 else -at_m, max(abs(along_m), _ROUNDING**2)
        enters, leaves = max(enters, (-apothem_m - at_m) / along_m), min(leaves, (apothem_m - at_m) / along_m)
    return max(leaves - enters, 0.0)


@kernel
def _allows(ways_m: np.ndarray, allowed: np.ndarray, /, sites_m: np.ndarray, limits_m: tuple[float, ...]) -> None:
    for way in range(len(allowed)):
        start_m = complex(ways_m[way, 0], ways_m[way, 1])
        allowed[way] = stays_on(start_m, complex(ways_m[way, 2], ways_m[way, 3]) - start_m, sites_m, limits_m)
