"""Whether any flight within a UAV's limits can end at its destination.

The places within reach are not a disc: a UAV cannot stop at once, and a wing cannot turn tightly or wait. Closed forms
settle most missions, and an optimiser looks for a flight in the rest. Every approximation favours the mission.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from netsim.physics.arrays import dot, length
from netsim.physics.kinematics import FlightLimits
from netsim.scenario.nodes import Uav

_KNOTS = 32  # slots whose velocities are searched; between them, velocity is linear in time
_COARSE_ERROR = 0.02  # the share of a manoeuvre's length that is forgiven where the knots skip slots


def out_of_reach(uav: Uav, slots: int, slot_s: float) -> str | None:
    """Why no flight can complete this UAV's mission, or None if one can."""
    way_m, duration_s = np.subtract(uav.destination_m or 0, uav.start_m or 0), slots * slot_s
    limits, distance_m = uav.limits, float(length(way_m))
    towards_mps = np.dot(uav.start_velocity_mps, way_m) / max(distance_m, 1e-9)
    speeds_mps = towards_mps + limits.max_acceleration_mps2 * slot_s * np.arange(slots)
    level_range_m = np.minimum(speeds_mps, limits.max_speed_mps).sum() * slot_s
    for needed_m, range_m in ((abs(way_m[2]), limits.max_climb_mps * duration_s), (distance_m, level_range_m)):
        if needed_m > range_m + uav.arrival_tolerance_m:
            return f"it is {needed_m:.0f} m away, and the range in {duration_s:g} s is {max(range_m, 0):.0f} m"
    miss_m = _least_miss_m(limits, uav.start_velocity_mps, tuple(way_m), slots, slot_s, uav.arrival_tolerance_m)
    if miss_m is None:
        return None
    return (
        f"within the limits on speed and acceleration, a flight of {duration_s:g} s ends at least {miss_m:.3g} m from "
        f"it, and arrival_tolerance_m is {uav.arrival_tolerance_m:g}"
    )


@cache  # a sweep checks the same mission in every cell
def _least_miss_m(
    limits: FlightLimits, start_mps: tuple, way_m: tuple, slots: int, slot_s: float, tolerance_m: float
) -> float | None:
    """How near the best flight comes, or None if it may arrive."""
    flights = _Flights(limits, np.array(start_mps), np.array(way_m), slots, slot_s)
    if flights.has_time_to_spare() or flights.has_straight_way(tolerance_m):
        return None
    misses_m = []
    for guess_mps in flights.guesses_mps():
        misses_m.append(flights.least_miss_near_m(guess_mps))
        if misses_m[-1] <= tolerance_m + flights.error_m:
            return None
    return min(misses_m) if math.isfinite(min(misses_m)) else None


class _Flights:
    """Flights as velocities at the knots, [K, 3]. The first is the start's. Altitude limits are left out."""

    def __init__(
        self, limits: FlightLimits, start_mps: np.ndarray, way_m: np.ndarray, slots: int, slot_s: float
    ) -> None:
        self._limits, self._start_mps, self._way_m, self._duration_s = limits, start_mps, way_m, slots * slot_s
        # Time to reverse at top speed, and for more than a loop at the lowest. Later velocities need no detail.
        self._manoeuvre_s = (2 * limits.max_speed_mps + 8 * limits.min_speed_mps) / limits.max_acceleration_mps2
        detailed = min(max(math.ceil(self._manoeuvre_s / slot_s), 3), slots - 1)
        knots = np.unique(np.append(np.linspace(0, detailed, _KNOTS).round(), slots - 1))
        self._times_s, gaps_s = knots * slot_s, np.diff(knots, prepend=-1, append=slots) * slot_s
        self._weights_s = (gaps_s[:-1] + gaps_s[1:]) / 2  # the way flown is these times the velocities
        self._unit_m = limits.max_speed_mps * min(self._manoeuvre_s, self._duration_s)
        self.error_m = self._unit_m * (_COARSE_ERROR if len(knots) < slots else 1e-4)

    def has_time_to_spare(self) -> bool:
        """Whether it could manoeuvre at both ends, and still fly the way between them."""
        limits, spare_s = self._limits, self._duration_s - 2 * self._manoeuvre_s
        climbable = abs(self._way_m[2]) <= limits.max_climb_mps * spare_s
        return bool(climbable and length(self._way_m) <= limits.max_speed_mps * spare_s)

    def has_straight_way(self, tolerance_m: float) -> bool:
        """Whether it arrives by coasting, or by a steady acceleration up to some knot and coasting from there."""
        miss_m = self._way_m - self._start_mps * self._duration_s
        if length(miss_m) <= tolerance_m:
            return True
        for until_s in self._times_s[1:]:
            ramp = np.minimum(self._times_s / until_s, 1)
            velocities_mps = self._start_mps + np.outer(ramp, miss_m / (self._weights_s @ ramp))
            if self._margins(velocities_mps).min() >= 0:
                return True
        return False

    def guesses_mps(self) -> Iterator[np.ndarray]:
        """Tight turns one way and then the other. With no lowest speed the problem is convex, and one will do."""
        limits, start_mps = self._limits, complex(*self._start_mps[:2])
        rate_rad_per_s = limits.max_acceleration_mps2 / max(abs(start_mps), 1e-9)
        for share in (0.0, 0.1, 0.25, 0.5) if limits.min_speed_mps else (0.0,):
            times_s = np.minimum(self._times_s, self._manoeuvre_s)
            turned_s = abs(times_s - share * times_s[-1]) - share * times_s[-1]
            for turn in (1, -1, 0.5, -0.5) if limits.min_speed_mps else (0,):
                flat_mps = start_mps * np.exp(1j * turn * rate_rad_per_s * turned_s)
                yield np.stack([flat_mps.real, flat_mps.imag, 0 * turned_s], -1)

    def _margins(self, velocities_mps: np.ndarray) -> np.ndarray:
        """How well each limit is kept, in squares of the top speed: [..., K, 3] -> [..., C]."""
        limits, later_mps, changes_mps = self._limits, velocities_mps[..., 1:, :], np.diff(velocities_mps, axis=-2)
        most_change_mps = limits.max_acceleration_mps2 * np.diff(self._times_s)
        margins = [
            limits.max_speed_mps**2 - dot(later_mps, later_mps),
            most_change_mps**2 - dot(changes_mps, changes_mps),
        ]
        if limits.min_speed_mps:
            margins.append(dot(later_mps, later_mps) - limits.min_speed_mps**2)
        if limits.max_climb_mps:
            margins.append(limits.max_climb_mps**2 - later_mps[..., 2] ** 2)
            margins.append((most_change_mps / 2) ** 2 - changes_mps[..., 2] ** 2)
        return np.concatenate(margins, -1) / limits.max_speed_mps**2

    def least_miss_near_m(self, guess_mps: np.ndarray) -> float:
        """The miss of the best flight near a guess; infinite if the optimiser ends outside the limits."""
        from scipy.optimize import minimize

        axes, top_mps = 3 if self._limits.max_climb_mps else 2, self._limits.max_speed_mps

        def velocities_mps(x: np.ndarray) -> np.ndarray:
            flight_mps = np.tile(self._start_mps, (*x.shape[:-1], len(guess_mps), 1))
            flight_mps[..., 1:, :axes] = x.reshape(*x.shape[:-1], -1, axes) * top_mps
            return flight_mps

        def miss_m(x: np.ndarray) -> np.ndarray:
            return self._weights_s @ velocities_mps(x) - self._way_m

        def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
            off = miss_m(x) / self._unit_m
            size = math.hypot(*off, 0.01)  # smooth at zero
            return size, np.outer(self._weights_s[1:], off[:axes]).ravel() * top_mps / (self._unit_m * size)

        def margins(x: np.ndarray) -> np.ndarray:
            return self._margins(velocities_mps(x))

        def slopes(x: np.ndarray) -> np.ndarray:
            return (margins(x + np.eye(len(x))) - margins(x - np.eye(len(x)))).T / 2  # exact for quadratics

        if len(guess_mps) == 1:
            return float(length(self._start_mps * self._duration_s - self._way_m))
        first, kept = guess_mps[1:, :axes].ravel() / top_mps, {"type": "ineq", "fun": margins, "jac": slopes}
        best = minimize(cost, first, jac=True, method="SLSQP", constraints=kept, tol=1e-9, options={"maxiter": 200}).x
        return float(length(miss_m(best))) if margins(best).min() > -1e-4 else math.inf
