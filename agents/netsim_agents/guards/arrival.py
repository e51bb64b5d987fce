"""Brings UAVs to their destinations on time.

From any state there is a way home in closed form: accelerate in a straight line to a cruising velocity, and hold it.
A command passes if that way is still open after it. Otherwise it is blended with the way home, as little as will do.
"""

import math
from collections import deque

import numpy as np

from netsim import Observation, Setup
from netsim.physics.arrays import Array, at_least, at_most, every, like, root, stack, where
from netsim.physics.kinematics import (
    LevelLimits,
    arc_angle_rad,
    capped,
    direction,
    feasible_acceleration,
    nearest_level,
    spatial,
    split,
    towards,
    vertical,
)
from netsim_agents.guards.timing import lag_slots

_HALVINGS = 4  # of the search for the smallest blend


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
    """Horizontal vectors are complex numbers."""

    def __init__(self, setup: Setup, uav: int, effort: float) -> None:
        scenario, spec = setup.scenario, setup.network.uavs.specs[uav]
        self._limits, self._slot_s = spec.limits, scenario.time.slot_s
        self._home_m = None if spec.destination_m is None else np.array(spec.destination_m)
        self._every, self._lag = (
            scenario.time.every(scenario.part("flight").period_s),
            lag_slots(setup.network, "flight"),
        )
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
        # A command held for several slots acts like one long step, and the last one may be cut short.
        left = obs.slots_left - self._lag
        steps = (left + (self._every - 1) / 2) / self._every
        if left <= self._every:
            steps = 1 + max(left, 0) * (left - 1) / 2 / self._every**2
        way_m, gap_m = split(like(self._home_m, position_m) - position_m)
        (flat_mps2, up_mps2), (flat_mps, climb_mps) = split(wanted), split(velocity_mps)
        if self._limits.max_climb_mps:
            up_mps2 = self._to_height(up_mps2, gap_m, climb_mps, steps)
        rise_mps2, level = vertical(up_mps2, position_m[..., 2], climb_mps, self._limits, self._step_s)
        chosen = spatial(
            self._chosen(flat_mps2, flat_mps, way_m - flat_mps * (left * self._slot_s), steps, level), rise_mps2
        )
        if obs.slot % self._every == 0:  # only then is it sent
            self._in_flight.append((obs.slot, chosen))
        return chosen

    def _chosen(self, wanted: Array, velocity_mps: Array, miss_m: Array, steps: float, level: LevelLimits) -> Array:
        """`miss_m` is what coasting would leave to go."""
        step_s = self._step_s

        def tried(acceleration_mps2: Array) -> tuple[Array, Array]:
            applied = nearest_level(acceleration_mps2, velocity_mps, level, step_s)
            change_mps = applied * step_s
            usable = self._is_open(miss_m - change_mps * ((steps - 1) * step_s), velocity_mps + change_mps, steps - 1)
            # A command held over several slots would be cut on its way through the lowest speed.
            return applied, usable & (self._dip_mps(velocity_mps, change_mps) <= 0) if self._every > 1 else usable

        wanted, passes = tried(wanted)
        if steps <= 1 or every(passes):
            return wanted
        homing = nearest_level(self._homing(miss_m, velocity_mps, steps), velocity_mps, level, step_s)
        best, share = homing, 0.5 + 0 * homing.real
        for halving in range(_HALVINGS):
            blend, usable = tried(wanted + share * (homing - wanted))
            best, share = (
                where(usable, blend, best),
                where(usable, share - 0.25 / 2**halving, share + 0.25 / 2**halving),
            )
        return where(passes, wanted, best)

    def _change(self, miss_m: Array, steps: float, slack_m: Array) -> tuple[Array, Array]:
        """The change of velocity that cancels the miss, and whether there is time to make it."""
        distance_m, gain_mps = abs(miss_m), self._push_mps2 * self._step_s
        need = at_least(distance_m - slack_m, 0.0) / (gain_mps * self._step_s)
        # Pushing for m steps moves the end by m (steps - (m + 1) / 2) units, and linearly between whole m.
        whole = steps - 0.5 - root((steps - 0.5) ** 2 - 2 * need)
        whole = at_most(whole - whole % 1, max(math.ceil(steps) - 2.0, 0.0))
        pushes = (need - whole * (whole + 1) / 2) / at_least(steps - 1 - whole, 1e-9)
        return miss_m * (pushes * gain_mps / at_least(distance_m, 1e-12)), pushes <= max(steps - 1, 0) + 1e-9

    def _dip_mps(self, velocity_mps: Array, change_mps: Array) -> Array:
        """How far below the lowest speed a straight change of velocity would pass; negative if it stays clear."""
        along = direction(change_mps)
        nearest_mps = at_most(at_least(-(velocity_mps / along).real, 0.0), abs(change_mps))
        return self._limits.min_speed_mps - 1e-6 - abs(velocity_mps + nearest_mps * along)

    def _is_open(self, miss_m: Array, velocity_mps: Array, steps: float) -> Array:
        change_mps, in_time = self._change(miss_m, steps, self._slack_m)
        dip_mps = self._dip_mps(velocity_mps, change_mps)
        if steps * self._step_s < 3 * self._loop_s:  # too late to loop
            in_time = in_time & (dip_mps <= 0)
        elif not every(dip_mps <= 0):  # going round the lowest speed takes longer than going through it
            lost_s = at_least(dip_mps, 0.0) * 3 / self._push_mps2 + (dip_mps > 0) * (self._step_s - self._slot_s)
            detour_m = lost_s * abs(change_mps)
            change_mps, in_time = self._change(miss_m, steps, self._slack_m - detour_m)
        return in_time & (abs(velocity_mps + change_mps) <= self._fastest_mps + 1e-6)

    def _homing(self, miss_m: Array, velocity_mps: Array, steps: float) -> Array:
        change_mps, slowest = self._change(miss_m, steps, 0.0)[0], self._limits.min_speed_mps
        mean_mps = velocity_mps + miss_m / ((steps - 1) * self._step_s)
        if not every(abs(mean_mps) >= slowest):
            # Too near to fly straight: follow an arc, as a polygon of the steps left.
            angle_rad = arc_angle_rad(abs(mean_mps) / slowest) * math.sqrt(max(steps - 2, 0) / steps)
            angle_rad = towards(velocity_mps / direction(mean_mps), angle_rad)
            arc_mps = slowest * direction(mean_mps) * math.e ** (1j * angle_rad)
            change_mps = where(abs(mean_mps) < slowest, arc_mps - velocity_mps, change_mps)
        push_mps2 = capped(change_mps / self._step_s, self._limits.max_acceleration_mps2)
        jumps = (self._every == 1) & (abs(change_mps) <= abs(push_mps2) * self._step_s * 1.01)
        blocked = (self._dip_mps(velocity_mps, change_mps) > 0) & (jumps == 0)
        if every(blocked == 0):
            return push_mps2
        # Pass the lowest speed on a tangent.
        back, sine = -direction(velocity_mps), at_most(slowest / at_least(abs(velocity_mps), 1e-9), 1.0)
        tangent = back * (root(1 - sine**2) + 1j * towards(change_mps / back, sine))
        return where(
            blocked, tangent * at_most(abs(push_mps2), (abs(velocity_mps) + slowest) / self._step_s), push_mps2
        )

    def _to_height(self, wanted_mps2: Array, gap_m: Array, climb_mps: Array, steps: float) -> Array:
        """Take over the climb once the destination's height is only just within reach."""
        gap_m, brake_mps2 = gap_m - climb_mps * self._step_s, self._limits.max_acceleration_mps2 / 2
        spare_s = (steps - 3) * self._step_s - 3 * self._limits.max_climb_mps / brake_mps2
        lag_mps = brake_mps2 * self._step_s / 2
        rate_mps = at_most(root(lag_mps**2 + brake_mps2 * abs(gap_m)) - lag_mps, self._limits.max_climb_mps)
        rise_mps2 = (where(gap_m < 0, -rate_mps, rate_mps) - climb_mps) / self._step_s
        return where(abs(gap_m) > 0.8 * self._limits.max_climb_mps * spare_s, rise_mps2, wanted_mps2)
