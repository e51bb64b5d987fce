"""The way home that the arrival guard keeps open. Horizontal vectors are complex numbers.

From any state there is one in closed form: accelerate in a straight line to a cruising velocity, and hold it.
A command passes if that way is still open after it. Otherwise it is blended with the way home, as little as will do.
A UAV keeps its last command, so where commands are lost or late the way must stay open for some further steps.
"""

import math
from typing import NamedTuple

import numpy as np

from netsim.compiled import formula
from netsim.physics.arrays import abs2, at_least, at_most, cis, modulus, root
from netsim.physics.kinematics import (
    LevelLimits,
    arc_angle_rad,
    capped,
    clipped,
    direction,
    nearest_level,
    split,
    towards,
    vertical,
)
from netsim_agents.guards.route import Route

_HALVINGS = 4  # of the search for the smallest blend
_EASINGS = 4  # tried between the hardest push for home and the gentlest
_SLACK = 0.3  # the share of the arrival tolerance by which the way home may miss
_HELD_SLACK = 0.9  # and after a command that stayed in force for too long


class State(NamedTuple):
    position_m: complex
    height_m: float
    velocity_mps: complex
    climb_mps: float


class Horizon(NamedTuple):
    """The time left, as steps of one decision each."""

    steps: float
    step_s: float
    slot_s: float
    left_s: float


@formula
def state_of(position_m: np.ndarray, velocity_mps: np.ndarray) -> State:
    """From two vectors, [3] each."""
    return State(split(position_m)[0], position_m[2], split(velocity_mps)[0], velocity_mps[2])


@formula
def from_home_m(route: Route, state: State) -> float:
    return root(abs2(route.home_m - state.position_m) + (route.home_height_m - state.height_m) ** 2)


@formula
def horizon_of(slots: int, every: int, slot_s: float) -> Horizon:
    """A command held for `every` slots acts like one long step, and the last one may be cut short."""
    if slots > every:
        steps = (slots + (every - 1) / 2) / every
    else:
        steps = 1 + at_least(float(slots), 0.0) * (slots - 1) / (2 * every * every)
    return Horizon(steps, every * slot_s, slot_s, slots * slot_s)


@formula
def guarded(route: Route, time: Horizon, state: State, flat_mps2: complex, up_mps2: float) -> tuple[complex, float]:
    """The nearest horizontal and vertical accelerations that keep the flight limits and the arrival."""
    if route.limits.max_climb_mps > 0:
        up_mps2 = _to_height(route, time, state, up_mps2)
    rise_mps2, level = vertical(up_mps2, state.height_m, state.climb_mps, route.limits, time.step_s)
    velocity_mps = state.velocity_mps
    miss_m = route.home_m - state.position_m - velocity_mps * time.left_s  # what coasting would leave to go
    wanted_mps2 = nearest_level(flat_mps2, velocity_mps, level, time.step_s)
    if time.steps <= 1:
        return wanted_mps2, rise_mps2
    wanted_steps = _safe_steps(route, time, level, miss_m, velocity_mps, wanted_mps2)
    if wanted_steps > route.repeats:
        return wanted_mps2, rise_mps2
    homing_mps2, safe_steps = _safest_homing(route, time, level, miss_m, velocity_mps)
    if wanted_steps >= safe_steps:
        return wanted_mps2, rise_mps2
    best_mps2, share, stride = homing_mps2, 0.5, 0.25
    for _ in range(_HALVINGS):
        blend_mps2 = nearest_level(wanted_mps2 + share * (homing_mps2 - wanted_mps2), velocity_mps, level, time.step_s)
        if _safe_steps(route, time, level, miss_m, velocity_mps, blend_mps2) >= safe_steps:
            best_mps2, share = blend_mps2, share - stride
        else:
            share += stride
        stride /= 2
    return best_mps2, rise_mps2


@formula
def _safe_steps(
    route: Route, time: Horizon, level: LevelLimits, miss_m: complex, velocity_mps: complex, command_mps2: complex
) -> int:
    """For how many steps, up to 1 + `repeats`, a command can stay in force and leave the way home open."""
    if time.step_s > time.slot_s and _dip_mps(route, velocity_mps, command_mps2 * time.step_s) > 0:
        return 0  # held over several slots, it would be cut on its way through the lowest speed
    for held in range(1 + route.repeats):
        steps = time.steps - held - 1
        if steps <= 0:
            break
        change_mps = nearest_level(command_mps2, velocity_mps, level, time.step_s) * time.step_s
        miss_m, velocity_mps = miss_m - change_mps * (steps * time.step_s), velocity_mps + change_mps
        slack_m = route.tolerance_m * (_HELD_SLACK if held else _SLACK)
        if not _is_open(route, time, miss_m, velocity_mps, steps, slack_m):
            return held
    return 1 + route.repeats


@formula
def _safest_homing(
    route: Route, time: Horizon, level: LevelLimits, miss_m: complex, velocity_mps: complex
) -> tuple[complex, int]:
    """A command for home, and its `_safe_steps`, counted as at least 1.

    A hard push overshoots if it stays in force, so it is eased towards the one push that could be held to the end.
    """
    hard_mps2 = nearest_level(_homing(route, time, miss_m, velocity_mps), velocity_mps, level, time.step_s)
    steady_mps2 = miss_m * (2 / (time.steps * (time.steps - 1) * time.step_s**2))
    best_mps2, best_steps = hard_mps2, 1
    for easing in range(_EASINGS + 1):
        if best_steps > route.repeats:
            break
        eased_mps2 = hard_mps2 + (steady_mps2 - hard_mps2) * (easing / _EASINGS)
        eased_mps2 = nearest_level(eased_mps2, velocity_mps, level, time.step_s)
        safe_steps = _safe_steps(route, time, level, miss_m, velocity_mps, eased_mps2)
        if safe_steps > best_steps:
            best_mps2, best_steps = eased_mps2, safe_steps
    return best_mps2, best_steps


@formula
def _is_open(route: Route, time: Horizon, miss_m: complex, velocity_mps: complex, steps: float, slack_m: float) -> bool:
    change_mps, in_time = _correction(route, miss_m, slack_m, steps, time.step_s)
    dip_mps = _dip_mps(route, velocity_mps, change_mps)
    if dip_mps > 0:  # it must go round the lowest speed, which takes longer than going through it
        loop_s = 2 * math.pi * route.limits.min_speed_mps / route.push_mps2
        if steps * time.step_s < 3 * loop_s:
            return False
        detour_m = (3 * dip_mps / route.push_mps2 + time.step_s - time.slot_s) * modulus(change_mps)
        change_mps, in_time = _correction(route, miss_m, slack_m - detour_m, steps, time.step_s)
    return in_time and modulus(velocity_mps + change_mps) <= route.top_speed_mps + 1e-6


@formula
def _correction(route: Route, miss_m: complex, slack_m: float, steps: float, step_s: float) -> tuple[complex, bool]:
    """The change of velocity that cancels the miss, and whether there is time to make it."""
    distance_m, gain_mps = modulus(miss_m), route.push_mps2 * step_s
    need = at_least(distance_m - slack_m, 0.0) / (gain_mps * step_s)
    # Pushing for m steps moves the end by m (steps - (m + 1) / 2) units, and linearly between whole m.
    whole = float(math.floor(steps - 0.5 - root((steps - 0.5) ** 2 - 2 * need)))
    whole = at_most(whole, at_least(math.ceil(steps) - 2.0, 0.0))
    pushes = (need - whole * (whole + 1) / 2) / at_least(steps - 1 - whole, 1e-9)
    return miss_m * (pushes * gain_mps / at_least(distance_m, 1e-12)), pushes <= at_least(steps - 1, 0.0) + 1e-9


@formula
def _dip_mps(route: Route, velocity_mps: complex, change_mps: complex) -> float:
    """How far below the lowest speed a straight change of velocity would pass; negative if it stays clear."""
    along = direction(change_mps)
    nearest_mps = clipped(-(velocity_mps * along.conjugate()).real, 0.0, modulus(change_mps))
    return route.limits.min_speed_mps - 1e-6 - modulus(velocity_mps + nearest_mps * along)


@formula
def _homing(route: Route, time: Horizon, miss_m: complex, velocity_mps: complex) -> complex:
    """The first acceleration of the way home."""
    steps, step_s, slowest_mps = time.steps, time.step_s, route.limits.min_speed_mps
    mean_mps = velocity_mps + miss_m / ((steps - 1) * step_s)
    if modulus(mean_mps) >= slowest_mps:
        change_mps = _correction(route, miss_m, 0.0, steps, step_s)[0]
    else:  # too near to fly straight: follow an arc, as a polygon of the steps left
        off_rad = arc_angle_rad(modulus(mean_mps) / slowest_mps) * root((steps - 2) / steps)
        chord = direction(mean_mps)
        change_mps = slowest_mps * chord * cis(towards(velocity_mps / chord, off_rad)) - velocity_mps
    push_mps2 = capped(change_mps / step_s, route.limits.max_acceleration_mps2)
    jumps = step_s == time.slot_s and modulus(change_mps) <= modulus(push_mps2) * step_s * 1.01
    if jumps or _dip_mps(route, velocity_mps, change_mps) <= 0:
        return push_mps2
    # Pass the lowest speed on a tangent.
    speed_mps, back = modulus(velocity_mps), -direction(velocity_mps)
    sine = at_most(slowest_mps / at_least(speed_mps, 1e-9), 1.0)
    tangent = back * complex(root(1 - sine**2), towards(change_mps / back, sine))
    return tangent * at_most(modulus(push_mps2), (speed_mps + slowest_mps) / step_s)


@formula
def _to_height(route: Route, time: Horizon, state: State, wanted_mps2: float) -> float:
    """Take over the climb once the destination's height is only just within reach."""
    max_climb_mps, brake_mps2 = route.limits.max_climb_mps, route.limits.max_acceleration_mps2 / 2
    gap_m = route.home_height_m - state.height_m - state.climb_mps * time.step_s
    spare_s = (time.steps - 3 - route.repeats) * time.step_s - 3 * max_climb_mps / brake_mps2
    if abs(gap_m) <= 0.8 * max_climb_mps * spare_s:
        return wanted_mps2
    lag_mps = brake_mps2 * time.step_s / 2
    rate_mps = at_most(root(lag_mps**2 + brake_mps2 * abs(gap_m)) - lag_mps, max_climb_mps)
    return (math.copysign(rate_mps, gap_m) - state.climb_mps) / time.step_s
