"""The flight of most bits per joule, for any rate that depends on position and any airframe.

Speed, heading and climb are piecewise linear in time, so the speed limits are plain bounds for L-BFGS-B. The other
limits enter through an augmented Lagrangian. Each slot's rate, power and limits depend on that slot's state alone,
so one vectorised pass of finite differences gives all their derivatives, whatever models the scenario uses.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from netsim.physics.arrays import dot, length
from netsim.physics.kinematics import FlightLimits, feasible_acceleration
from netsim_agents.optimisers.keep_out import MARGIN_M, KeepOut
from netsim_agents.optimisers.knots import add_slopes, fill_velocities

_MOST_KNOTS = 400
_STEP = 1e-3  # of central differences, in m, m/s and m/s^2
_MOVE_M = 1e-4  # of the rate's differences, which are one-sided since it is smooth and costly
_AGREED = 0.01  # of merit, which is a logarithm
_MARGIN = 2e-3  # limits are tightened by this much, which is what the Lagrangian may leave unmet


@dataclass(frozen=True)
class Mission:
    """One UAV's task."""

    start_m: np.ndarray
    start_mps: np.ndarray
    slots: int
    slot_s: float
    limits: FlightLimits
    power_w: Callable[[np.ndarray, np.ndarray], np.ndarray]  # velocity and acceleration [..., 3] -> [...]
    destination_m: np.ndarray | None = None
    tolerance_m: float = 5.0
    end_mps: np.ndarray | None = None  # the velocity on arrival; free if None
    keep_out: KeepOut | None = None
    battery_j: float = math.inf  # what propulsion may draw
    others_j: float = 0.0  # drawn by other UAVs, or before the start, which counts against efficiency
    earlier_bits: float = 0.0  # carried before the start, which counts for it
    per_joule: bool = True  # False: the most bits, whatever they cost
    most_samples: int = 200

    @property
    def samples(self) -> np.ndarray:
        """The slots in which the rate is worked out: all of them, or evenly spread ones on a long mission."""
        count = min(self.slots, self.most_samples)
        return ((np.arange(count) + 0.5) * self.slots / count).astype(int)

    @property
    def knot_slots(self) -> np.ndarray:
        """[K + 1]: where speed, heading and climb may change slope."""
        spacing_s = max(self.slot_s, 0.1 * self.limits.max_speed_mps / self.limits.max_acceleration_mps2)
        return np.linspace(0, self.slots, min(math.ceil(self.slots * self.slot_s / spacing_s - 1e-9), _MOST_KNOTS) + 1)

    def states(self, velocity_mps: np.ndarray) -> np.ndarray:
        """Each slot's position, velocity and acceleration: [T + 1, 3] -> [T, 3, 3]."""
        during_mps, states = velocity_mps[:-1], np.empty((len(velocity_mps) - 1, 3, 3))
        states[:, 0] = self.start_m + (during_mps.cumsum(0) - during_mps) * self.slot_s
        states[:, 1], states[:, 2] = during_mps, (velocity_mps[1:] - during_mps) / self.slot_s
        return states

    def flown_mps(self, acceleration_mps2: np.ndarray) -> np.ndarray:
        """The velocities under these commands: [T, 3] -> [T + 1, 3]."""
        return self.start_mps + np.insert(acceleration_mps2.cumsum(0), 0, 0, axis=0) * self.slot_s

    def allows(self, velocity_mps: np.ndarray) -> bool:
        """Whether a flight [T + 1, 3] would be flown uncut, keep the airspace, last on the battery, and arrive."""
        position_m, during_mps, wanted_mps2 = self.states(velocity_mps).swapaxes(0, 1)
        applied_mps2 = feasible_acceleration(wanted_mps2, position_m, during_mps, self.limits, self.slot_s)
        end_m = position_m[-1] + during_mps[-1] * self.slot_s
        return bool(
            abs(applied_mps2 - wanted_mps2).max() < 1e-9
            and not (self.keep_out and (self.keep_out.intrusion_m(position_m, during_mps * self.slot_s) > 0).any())
            and self.power_w(during_mps, wanted_mps2).sum() * self.slot_s <= self.battery_j
            and (self.destination_m is None or length(end_m - self.destination_m) <= self.tolerance_m)
        )

    def value(self, rate_bps: np.ndarray, power_w: np.ndarray) -> float:
        """In bit/J or in bits, from each slot's rate and power, [T] each."""
        bits = self.earlier_bits + rate_bps.sum() * self.slot_s
        return bits / (self.others_j + power_w.sum() * self.slot_s) if self.per_joule else bits


class Descent:
    """Improves one flight. `rate_bps` maps positions at the mission's samples, [..., X, 3], to rates [..., X]."""

    def __init__(self, mission: Mission, rate_bps: Callable[[np.ndarray], np.ndarray], start_mps: np.ndarray) -> None:
        """`start_mps` [T + 1, 3] is the first guess, which need not keep any limit."""
        self._mission, self._rate_bps, self._samples = mission, rate_bps, mission.samples
        limits, knots = mission.limits, mission.knot_slots
        self._axes = 3 if limits.max_climb_mps else 2
        self._place, self._knots = np.arange(mission.slots + 1) / knots[1], len(knots)
        self._unit_m = limits.max_speed_mps * knots[1] * mission.slot_s
        directions = np.eye(9).reshape(9, 3, 3, 1)[np.arange(9) % 3 < self._axes]
        self._nudges = np.concatenate([0 * directions[:1], directions, -directions]) * _STEP
        self._moves_m = np.eye(self._axes + 1, 3, -1)[:, None] * _MOVE_M
        self._x, self._bounds = self._first_guess(start_mps)
        self._stiffness = 5.0
        self._prices = np.zeros_like(self._limits(mission.states(self.velocity_mps)))
        self._battery_price = 0.0
        self.merit = -math.inf  # the logarithm of efficiency, less the price of the limits that are not yet kept

    def _first_guess(self, velocity_mps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Knots [axes, K + 1] of speed, heading and climb, with speeds as shares of the highest, and their bounds."""
        mission, limits = self._mission, self._mission.limits
        ends = [0] if mission.end_mps is None else [0, -1]
        velocity_mps = velocity_mps.copy()
        velocity_mps[ends] = [mission.start_mps, mission.end_mps][: len(ends)]
        east, north, up = velocity_mps.T / limits.max_speed_mps
        speed, heading = np.hypot(east, north), np.arctan2(north, east)
        moving = np.flatnonzero(speed > 1e-9)  # a hover has no heading of its own
        slots = np.arange(len(speed))
        heading = np.interp(slots, moving, np.unwrap(heading[moving])) if moving.size else heading
        x = np.array([np.interp(mission.knot_slots, slots, row) for row in (speed, heading, up)])
        climb = limits.max_climb_mps / limits.max_speed_mps
        spans = np.array([[limits.min_speed_mps / limits.max_speed_mps, 1], [-np.inf, np.inf], [-climb, climb]])
        bounds = np.repeat(spans[:, None], self._knots, 1)
        bounds[:, ends] = x[:, ends, None]
        return np.clip(x, bounds[..., 0], bounds[..., 1])[: self._axes].ravel(), bounds[: self._axes].reshape(-1, 2)

    def _velocity_mps(self, x: np.ndarray) -> np.ndarray:
        velocity_mps, top_mps = np.empty((len(self._place), 3)), float(self._mission.limits.max_speed_mps)
        fill_velocities((), velocity_mps, x.reshape(self._axes, -1), self._place, top_mps)
        return velocity_mps

    @property
    def velocity_mps(self) -> np.ndarray:
        """[T + 1, 3]: the flight so far."""
        return self._velocity_mps(self._x)

    def _limits(self, states: np.ndarray) -> np.ndarray:
        """How far each limit is passed, in units of about its own size: [(N,) T, 3, 3] -> [(N,) C, T]."""
        mission, limits = self._mission, self._mission.limits
        position_m, velocity_mps, acceleration_mps2 = (states[..., row, :] for row in range(3))
        next_m = position_m + velocity_mps * mission.slot_s
        over = [(dot(acceleration_mps2, acceleration_mps2) / limits.max_acceleration_mps2**2 - 1) / 2 + _MARGIN]
        if limits.max_climb_mps:
            next_mps, brake_mps2 = velocity_mps + acceleration_mps2 * mission.slot_s, limits.max_acceleration_mps2 / 2
            climb_mps = next_mps[..., 2]
            levelled_m = next_m[..., 2] + climb_mps * (mission.slot_s + abs(climb_mps) / (2 * brake_mps2))
            over += [
                (dot(next_mps, next_mps) / limits.max_speed_mps**2 - 1) / 2 * (climb_mps != 0),
                ((acceleration_mps2[..., 2] / brake_mps2) ** 2 - 1) / 2 + _MARGIN,
                (levelled_m - limits.ceiling_m) / self._unit_m,
                (limits.floor_m - levelled_m) / self._unit_m,
            ]
        if mission.destination_m is not None:
            miss_m = np.zeros(next_m.shape[:-1])
            miss_m[..., -1] = length(next_m[..., -1, :] - mission.destination_m) - 0.9 * mission.tolerance_m
            over.append(miss_m / min(self._unit_m, 20 * mission.tolerance_m))
        if mission.keep_out:
            into_m = mission.keep_out.intrusion_m(position_m, next_m - position_m) + MARGIN_M
            over += list(np.moveaxis(into_m, -2, 0) / min(self._unit_m, 100 * MARGIN_M))
        return np.array(over).swapaxes(0, -2)

    def _cost(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The augmented Lagrangian and its gradient, scaled so that each knot has a slope of about 1."""
        mission, stiffness, weight = self._mission, self._stiffness, self._knots
        states = mission.states(self._velocity_mps(x))
        near = np.add(states.transpose(1, 2, 0), self._nudges, order="C").transpose(0, 3, 1, 2)  # stored slots last
        power_w = mission.power_w(near[..., 1, :], near[..., 2, :])
        rate_bps = self._rate_bps(states[self._samples, 0] + self._moves_m)
        over = self._limits(near)

        earlier_bps = mission.earlier_bits / (mission.slots * mission.slot_s) * len(self._samples)
        own_j, total_bps = power_w[0].sum() * mission.slot_s, rate_bps[0].sum() + earlier_bps + 1e-9
        pull = np.maximum(self._prices + stiffness * over[0], 0)
        drain = max(self._battery_price + stiffness * weight * self._overdrawn(own_j), 0)
        cost = weight * math.log((own_j + mission.others_j) ** mission.per_joule / total_bps)
        cost += ((pull**2 - self._prices**2).sum() + (drain**2 - self._battery_price**2) / weight) / (2 * stiffness)

        per_w = mission.slot_s * (weight * mission.per_joule / (own_j + mission.others_j) + drain / mission.battery_j)
        ahead, behind = (power_w * per_w + (over * pull).sum(-2))[1:].reshape(2, 3, self._axes, -1)
        by_state = np.ascontiguousarray((ahead - behind) / (2 * _STEP))
        by_state[0][:, self._samples] -= (rate_bps[1:] - rate_bps[0]) * (weight / total_bps / _MOVE_M)
        knots, scales = x.reshape(self._axes, -1), (float(mission.limits.max_speed_mps), float(mission.slot_s))
        by_knot = np.zeros(knots.shape)
        add_slopes((), by_knot, by_state, knots, self._place, *scales)
        return cost, by_knot.ravel()

    def _overdrawn(self, energy_j: float) -> float:
        return energy_j / self._mission.battery_j - 1 + _MARGIN

    def improve(self, iterations: int, reprice: bool = True) -> bool:
        """Descend, then update the prices of the limits. True if every limit is kept."""
        from scipy.optimize import Bounds, minimize

        mission, options = self._mission, {"maxiter": iterations, "ftol": 1e-8, "maxcor": 20}
        found = minimize(
            self._cost, self._x, jac=True, method="L-BFGS-B", bounds=Bounds(*self._bounds.T), options=options
        )
        self._x, self.merit = found.x, -found.fun / self._knots
        if not reprice:
            return False
        states = mission.states(self.velocity_mps)
        over = self._limits(states)
        overdrawn = self._overdrawn(mission.power_w(states[:, 1], states[:, 2]).sum() * mission.slot_s)
        self._prices = np.maximum(self._prices + self._stiffness * over, 0)
        self._battery_price = max(self._battery_price + self._stiffness * self._knots * overdrawn, 0)
        kept = max(over.max(), overdrawn) <= _MARGIN
        self._stiffness *= 1 if kept else 3
        return bool(kept)


def _best_after(descents: list[Descent], iterations: int, count: int, reprice: bool = False) -> list[Descent]:
    for descent in descents:
        descent.improve(iterations, reprice)
    return sorted(descents, key=lambda descent: -descent.merit)[:count]


def best_flights(
    mission: Mission,
    rate_bps: Callable[[np.ndarray], np.ndarray],
    starts_mps: list[np.ndarray],
    keep: int = 1,
    quick: bool = False,
) -> list[np.ndarray]:
    """Try every start briefly, and finish the `keep` most promising: velocities [T + 1, 3] each, best first.

    A `quick` search drops half of the starts after each few steps, and stops at the first flight within the limits.
    """
    descents, effort = [Descent(mission, rate_bps, start) for start in starts_mps], 20 + len(mission.knot_slots) // 3
    while quick and len(descents) > 2 * keep:
        descents = _best_after(descents, effort // 2, max(len(descents) // 2, 2 * keep))
    spent = 0
    if not quick and len(descents) > keep + 2:
        descents, spent = _best_after(descents, effort // 4, len(descents)), effort // 4
        # So early, merit is a poor guide, unless several starts have already come to the same.
        if descents[0].merit - descents[max(keep, 2)].merit < _AGREED:
            descents = descents[: keep + 1]
    descents = _best_after(descents, effort - spent, keep, reprice=True)
    for descent in descents:
        for _ in range(8):
            before = descent.merit
            if descent.improve(effort if quick else 2 * effort) and (quick or abs(descent.merit - before) < 2e-4):
                break
    return [descent.velocity_mps for descent in sorted(descents, key=lambda descent: -descent.merit)]
