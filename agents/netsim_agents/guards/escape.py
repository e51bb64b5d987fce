"""The escape that the airspace guard keeps open for each UAV. Horizontal vectors are complex numbers.

An escape holds one heading, then another, and then takes the arc home. Either leg may be empty. It is judged by flying
it to the mission's end within the flight limits, so the room that a fixed wing needs to turn is allowed for.
"""

import math
from typing import NamedTuple

import numpy as np

from netsim.compiled import formula, kernel
from netsim.physics.airspace import closest_m
from netsim.physics.arrays import at_least, at_most, cis, modulus
from netsim.physics.kinematics import clipped, direction, split, store
from netsim_agents.common.flight import bearing_rad, turning_mps2
from netsim_agents.guards.economical_flight import economical_mps2, fly_slot
from netsim_agents.guards.route import Route
from netsim_agents.guards.way_home import State, from_home_m, guarded, horizon_of, state_of

_MOST_PARTS = 8  # a step of more slots is flown in this many longer ones
_PER_MISSED_M, _PER_BREACHED_M = 10.0, 1e5  # against 1 for a metre of margin: arrival gives way to the airspace
_AIM = 0.9  # the share of the arrival tolerance that an escape must end within


class Escape(NamedTuple):
    first_rad: float
    first_until: float  # a slot
    second_rad: float
    second_until: float
    speed_mps: float


class Flyer(NamedTuple):
    """One UAV, and what it must keep clear of."""

    route: Route
    homes: bool  # whether it has a destination
    cruise_mps: float
    stride: int  # slots in a step of an escape: a whole number of decisions
    centres_m: np.ndarray  # [Z], complex
    radii_m: np.ndarray  # [Z]
    zone_margins_m: np.ndarray  # [Z]
    separation_m: float
    uav_margins_m: np.ndarray  # [V]
    foresight: np.ndarray  # [V]: for how many steps each UAV's path means anything
    samples: np.ndarray  # [X, 7]: fixed, evenly spread numbers from 0 to 1, from which escapes are proposed


@kernel
def search(
    escapes: np.ndarray,
    paths_m: np.ndarray,
    command_mps2: np.ndarray,
    position_m: np.ndarray,
    velocity_mps: np.ndarray,
    deadline: np.ndarray,
    tries: np.ndarray,
    /,
    flyer: Flyer,
    edges: np.ndarray,
    after_command: bool,
    brakes: bool,
) -> float:
    """Improve one UAV's escape and its path in place, and give its fault, which is 0 if it keeps every rule.

    Shapes: [V, 5], [V, K + 1, 3], [V, 3] thrice, [1] twice; `edges` [K + 1] are the slots in which steps start.
    With `after_command`, the first step is the command's. Otherwise the escape starts now, as near to the command as
    is found, and replaces it. A fixed wing counts on slowing down, which is costly, only if it `brakes`.
    """
    route, slot = flyer.route, edges[0]
    row, limits = escapes[route.uav], route.limits
    state = state_of(position_m[route.uav], velocity_mps[route.uav])
    wanted_mps2, wanted_up_mps2 = split(command_mps2[route.uav])
    slowest_mps = limits.min_speed_mps
    if slowest_mps > 0 and not brakes:
        slowest_mps = at_most(flyer.cruise_mps, modulus(state.velocity_mps))
    best, path_m = Escape(row[0], row[1], row[2], row[3], row[4]), np.empty(paths_m.shape[1:])
    least, best_fault = math.inf, math.inf
    for attempt in range(tries[0]):
        escape = best
        if attempt == 1 and flyer.homes:
            escape = Escape(0.0, 0.0, 0.0, 0.0, flyer.cruise_mps)
        elif attempt:
            sample = flyer.samples[(attempt + 37 * slot) % len(flyer.samples)]
            escape = _proposed(flyer, best, sample, slot, deadline[0] - slot, slowest_mps)
        fault, flat_mps2, up_mps2 = _fly(
            flyer, escape, state, wanted_mps2, wanted_up_mps2, after_command, edges, deadline[0], paths_m, path_m, least
        )
        # Any escape without fault beats any with one.
        cost = fault + (fault > 0) + modulus(flat_mps2 - wanted_mps2) / (4 * limits.max_acceleration_mps2)
        if cost < least:
            best, least, best_fault = escape, cost, fault
            store(command_mps2[route.uav], flat_mps2, up_mps2)
            for step in range(len(edges)):
                store(paths_m[route.uav, step], split(path_m[step])[0], path_m[step, 2])
        if least == 0:
            break
    row[0], row[1], row[2], row[3], row[4] = best
    return best_fault


@formula
def _proposed(flyer: Flyer, best: Escape, sample: np.ndarray, slot: int, left: int, slowest_mps: float) -> Escape:
    """A fresh escape or, as often, one near the best so far."""
    top_mps = flyer.route.top_speed_mps
    if sample[0] < 0.5:
        first_until = slot + left * sample[2] ** 2
        second_until = first_until + left * at_least(1.5 * sample[4] - 0.5, 0.0) ** 2
        speed_mps = flyer.cruise_mps if sample[6] < 0.5 else slowest_mps + (top_mps - slowest_mps) * sample[5]
        return Escape(math.tau * sample[1], first_until, math.tau * sample[3], second_until, speed_mps)
    size = 2 * sample[6] ** 2
    first_until = at_least(best.first_until, float(slot))
    second_until = at_least(best.second_until, first_until)
    return Escape(
        best.first_rad + size * (sample[1] - 0.5),
        first_until + size * (sample[2] - 0.5) * (first_until - slot + 2 * flyer.stride),
        best.second_rad + size * (sample[3] - 0.5),
        second_until + size * (sample[4] - 0.5) * (second_until - slot + 2 * flyer.stride),
        clipped(best.speed_mps + size * (sample[5] - 0.5) * top_mps / 2, slowest_mps, top_mps),
    )


@formula
def _fly(
    flyer: Flyer,
    escape: Escape,
    state: State,
    first_mps2: complex,
    first_up_mps2: float,
    after_command: bool,
    edges: np.ndarray,
    deadline: int,
    paths_m: np.ndarray,
    path_m: np.ndarray,
    enough: float,
) -> tuple[float, complex, float]:
    """Fill in `path_m`, unless the fault passes `enough`. Gives the fault and the first step's accelerations."""
    route, fault = flyer.route, 0.0
    store(path_m[0], state.position_m, state.height_m)
    for step in range(len(edges) - 1):
        before, slots, left = state, edges[step + 1] - edges[step], deadline - edges[step]
        if left > 0:
            flat_mps2, up_mps2 = first_mps2, first_up_mps2
            if step or not after_command:
                flat_mps2, up_mps2 = _steer(flyer, escape, state, edges[step], slots, left)
            if step == 0:
                first_mps2, first_up_mps2 = flat_mps2, up_mps2
            flown = min(slots, left)
            parts = min(flown, _MOST_PARTS)
            for _ in range(parts):
                state = fly_slot(route, state, flat_mps2, up_mps2, route.slot_s * flown / parts)[0]
            if step < flyer.foresight[route.uav]:
                fault += _intrusion(flyer, before, state, paths_m, step)
            if fault > enough:
                break
        store(path_m[step + 1], state.position_m, state.height_m)
    if flyer.homes:
        fault += _PER_MISSED_M * at_least(from_home_m(route, state) - _AIM * route.tolerance_m, 0.0)
    return fault, first_mps2, first_up_mps2


@formula
def _steer(flyer: Flyer, escape: Escape, state: State, slot: int, slots: int, left: int) -> tuple[complex, float]:
    """The escape's horizontal and vertical accelerations for the step of `slots` that starts in `slot`."""
    route, step_s = flyer.route, slots * flyer.route.slot_s
    now = slot - (slot - route.lag) % flyer.stride  # legs end with a stride, so that each decision foresees the same
    if flyer.homes and now >= escape.first_until and now >= escape.second_until:
        flat_mps2, up_mps2 = economical_mps2(route, state, left / slots, step_s, at_least(escape.speed_mps, 1e-3))
        return guarded(route, horizon_of(left, slots, route.slot_s), state, flat_mps2, up_mps2)
    heading = cis(escape.first_rad if now < escape.first_until else escape.second_rad)
    climb_mps = (route.home_height_m - state.height_m) / (left * route.slot_s) if flyer.homes else 0.0
    if route.limits.min_speed_mps == 0:
        flat_mps2 = (heading * escape.speed_mps - state.velocity_mps) / step_s
    else:
        turn_rad = bearing_rad(heading / direction(state.velocity_mps))
        flat_mps2 = turning_mps2(state.velocity_mps, turn_rad, escape.speed_mps, route.push_mps2, step_s)
    up_mps2 = (climb_mps - state.climb_mps) / step_s
    return fly_slot(route, state, flat_mps2, up_mps2, step_s)[1:]


@formula
def _intrusion(flyer: Flyer, before: State, after: State, paths_m: np.ndarray, step: int) -> float:
    """The fault of one step, from how far it goes into the zones and towards the other UAVs' paths."""
    fault, step_m, rise_m = 0.0, after.position_m - before.position_m, after.height_m - before.height_m
    for zone in range(len(flyer.radii_m)):
        clear_m = closest_m(before.position_m - flyer.centres_m[zone], step_m, 0.0, 0.0) - flyer.radii_m[zone]
        fault += _shortfall(clear_m, flyer.zone_margins_m[zone])
    for other in range(len(paths_m) if flyer.separation_m else 0):
        if other != flyer.route.uav and step < flyer.foresight[other]:
            (from_m, from_up_m), (to_m, to_up_m) = split(paths_m[other, step]), split(paths_m[other, step + 1])
            gap_m, above_m = before.position_m - from_m, before.height_m - from_up_m
            apart_m = closest_m(gap_m, step_m - (to_m - from_m), above_m, rise_m - (to_up_m - from_up_m))
            fault += _shortfall(apart_m - flyer.separation_m, flyer.uav_margins_m[other])
    return fault


@formula
def _shortfall(clear_m: float, margin_m: float) -> float:
    return at_least(margin_m - clear_m, 0.0) + _PER_BREACHED_M * at_least(-clear_m, 0.0)
