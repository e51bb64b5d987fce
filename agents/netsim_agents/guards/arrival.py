"""Brings UAVs to their destinations on time.

From any state there is a way home in closed form: accelerate in a straight line to a cruising velocity, and hold it.
A command passes if that way is still open after it. Otherwise it is blended with the way home, as little as will do.
"""

import math
from collections import deque

import numpy as np

from netsim import Observation, Setup
from netsim.physics.arrays import Array, at_least, at_most, dot, gather, length, like, namespace, root, stack
from netsim.physics.kinematics import LEVEL, capped, feasible_acceleration, left_of
from netsim_agents.guards.timing import lag_slots

_BLENDS = np.linspace(0, 1, 13)[1:, None]


class Arrival:
    """Call it with each flight decision. `effort` is the share of the acceleration limit that the way home plans on."""

    def __init__(self, setup: Setup, effort: float = 0.95) -> None:
        self._flights = {int(uav): _Flight(setup, int(uav), effort) for uav in setup.uavs}

    def __call__(self, obs: Observation, acceleration_mps2: Array) -> Array:
        """The nearest accelerations that keep the flight limits and the arrival: [..., V, 3] -> [..., V, 3]."""
        wanted = like(acceleration_mps2, obs.uavs.position_m)
        rows = [wanted[..., uav, :] for uav in range(wanted.shape[-2])]
        for uav, flight in self._flights.items():
            rows[uav] = flight.guarded(obs, uav, rows[uav])
        return stack(rows, -2)


class _Flight:
    def __init__(self, setup: Setup, uav: int, effort: float) -> None:
        scenario, spec = setup.scenario, setup.network.uavs.specs[uav]
        self._limits, self._slot_s = spec.limits, scenario.time.slot_s
        self._home_m = None if spec.destination_m is None else np.array(spec.destination_m)
        self._every, self._lag = scenario.time.every(scenario.part("flight").period_s), lag_slots(scenario, "flight")
        self._step_s = self._every * self._slot_s
        self._in_flight: deque[tuple[int, Array]] = deque(maxlen=self._lag // self._every + 2)
        link, climbs = scenario.delivery("flight"), spec.altitude_m is not None
        doubt = min(0.9, link.loss + link.jitter_s / (link.jitter_s + 4 * self._step_s))
        self._slack_m = spec.arrival_tolerance_m * 0.3 * (not doubt)
        self._push_mps2 = effort * (1 - doubt) * spec.max_acceleration_mps2 * (math.sqrt(0.75) if climbs else 1)
        level_mps = math.sqrt(spec.max_speed_mps**2 - climbs * self._limits.max_climb_mps**2)
        self._fastest_mps = max(level_mps * (1 - doubt / 2), spec.min_speed_mps)
        self._loop_s = 2 * math.pi * spec.min_speed_mps / self._push_mps2

    def guarded(self, obs: Observation, uav: int, wanted: Array) -> Array:
        position_m, velocity_mps = obs.uavs.position_m[..., uav, :], obs.uavs.velocity_mps[..., uav, :]
        if self._home_m is None:
            return feasible_acceleration(wanted, position_m, velocity_mps, self._limits, self._slot_s)
        for slot in range(obs.slot, obs.slot + self._lag):  # fly the commands that are still on their way
            sent = next((a for issued, a in reversed(self._in_flight) if issued + self._lag <= slot), 0 * wanted)
            sent = feasible_acceleration(sent, position_m, velocity_mps, self._limits, self._slot_s)
            position_m, velocity_mps = position_m + velocity_mps * self._slot_s, velocity_mps + sent * self._slot_s
        # A command held for several slots acts like one long step, from a point a little way back.
        back = (self._every - 1) / 2
        steps = (obs.slots_left - self._lag + back) / self._every
        way_m = like(self._home_m, position_m) - position_m + velocity_mps * (back * self._slot_s)
        if self._limits.altitude_m is not None:
            wanted = self._to_height(wanted, way_m, velocity_mps, steps)
        chosen = self._chosen(wanted, position_m, velocity_mps, way_m, steps)
        self._in_flight.append((obs.slot, chosen))
        return chosen

    def _chosen(self, wanted: Array, position_m: Array, velocity_mps: Array, way_m: Array, steps: float) -> Array:
        xp, level = namespace(way_m), like(LEVEL, way_m)
        wanted = feasible_acceleration(wanted, position_m, velocity_mps, self._limits, self._step_s)
        if steps <= 1:
            return wanted
        flat_mps = velocity_mps * level
        miss_m = way_m * level - flat_mps * (steps * self._step_s)

        def open_after(acceleration_mps2: Array, miss_m: Array, flat_mps: Array) -> Array:
            change_mps = acceleration_mps2 * level * self._step_s
            return self._is_open(miss_m - change_mps * ((steps - 1) * self._step_s), flat_mps + change_mps, steps - 1)

        passes = open_after(wanted, miss_m, flat_mps)
        if passes.all():
            return wanted
        homing = self._homing(miss_m, flat_mps, steps) + wanted * (1 - level)
        blends = wanted[..., None, :] + like(_BLENDS, way_m) * (homing - wanted)[..., None, :]
        zero = 0 * blends
        blends = feasible_acceleration(
            blends, position_m[..., None, :], velocity_mps[..., None, :] + zero, self._limits, self._step_s
        )
        usable = open_after(blends, miss_m[..., None, :], flat_mps[..., None, :]) | like(_BLENDS[:, 0] == 1, way_m)
        first = (usable * 1).argmax(-1)
        return xp.where(passes[..., None], wanted, gather(blends, first[..., None, None], -2)[..., 0, :])

    def _change(self, miss_m: Array, steps: float, slack_m: float) -> tuple[Array, Array]:
        """The change of velocity that cancels the miss of coasting, and whether there is time to make it."""
        distance_m, gain_mps = length(miss_m), self._push_mps2 * self._step_s
        need = at_least(distance_m - slack_m, 0.0) / (gain_mps * self._step_s)
        # Pushing for m steps moves the end by m (steps - (m + 1) / 2) units, and linearly between whole m.
        whole = at_most((steps - 0.5 - root((steps - 0.5) ** 2 - 2 * need)) // 1, max(math.ceil(steps) - 2, 0))
        pushes = (need - whole * (whole + 1) / 2) / at_least(steps - 1 - whole, 1e-9)
        return miss_m * (pushes * gain_mps / at_least(distance_m, 1e-12))[..., None], pushes <= max(steps - 1, 0) + 1e-9

    def _is_open(self, miss_m: Array, velocity_mps: Array, steps: float) -> Array:
        change_mps, in_time = self._change(miss_m, steps, self._slack_m)
        usable = in_time & (length(velocity_mps + change_mps) <= self._fastest_mps + 1e-6)
        if steps * self._step_s < 3 * self._loop_s:  # too late to loop, so the way must not pass below the lowest speed
            nearest = at_most(
                at_least(-dot(velocity_mps, change_mps) / at_least(dot(change_mps, change_mps), 1e-18), 0.0), 1.0
            )
            usable = usable & (
                length(velocity_mps + nearest[..., None] * change_mps) >= self._limits.min_speed_mps - 1e-6
            )
        return usable

    def _homing(self, miss_m: Array, velocity_mps: Array, steps: float) -> Array:
        xp, slowest = namespace(miss_m), self._limits.min_speed_mps
        cruise_mps = velocity_mps + self._change(miss_m, steps, 0.0)[0]
        speed_mps = length(cruise_mps)
        if (speed_mps < slowest).any():
            # Too near to fly straight: follow an arc, whose chord over its length is sin(angle) / angle.
            ratio = at_most(speed_mps / slowest, 1.0)
            angle_rad = root(1 - ratio) * (math.sqrt(6) + (math.pi - math.sqrt(6)) * (1 - ratio) ** 1.5)
            ahead = cruise_mps / at_least(speed_mps, 1e-12)[..., None]
            angle_rad = xp.where(dot(velocity_mps, left_of(ahead)) < 0, -angle_rad, angle_rad)[..., None]
            arc_mps = slowest * (xp.cos(angle_rad) * ahead + xp.sin(angle_rad) * left_of(ahead))
            cruise_mps = xp.where((ratio < 1)[..., None], arc_mps, cruise_mps)
        return capped((cruise_mps - velocity_mps) / self._step_s, self._limits.max_acceleration_mps2)

    def _to_height(self, wanted: Array, way_m: Array, velocity_mps: Array, steps: float) -> Array:
        """Take over the climb once the destination's height is only just within reach."""
        xp, climb_mps = namespace(way_m), velocity_mps[..., 2]
        gap_m, brake_mps2 = way_m[..., 2] - climb_mps * self._step_s, self._limits.max_acceleration_mps2 / 2
        spare_s = (steps - 3) * self._step_s - 3 * self._limits.max_climb_mps / brake_mps2
        lag_mps = brake_mps2 * self._step_s / 2
        rate_mps = at_most(root(lag_mps**2 + brake_mps2 * abs(gap_m)) - lag_mps, self._limits.max_climb_mps)
        rise_mps2 = at_most(at_least((xp.sign(gap_m) * rate_mps - climb_mps) / self._step_s, -brake_mps2), brake_mps2)
        level = like(LEVEL, way_m)
        steered = capped(wanted * level, brake_mps2 * math.sqrt(3)) + rise_mps2[..., None] * (1 - level)
        return xp.where((abs(gap_m) > 0.8 * self._limits.max_climb_mps * spare_s)[..., None], steered, wanted)
