"""The flight home on little energy, and what it would draw. Horizontal vectors are complex numbers.

It follows an arc at the cheapest speed, as far as the arrival guard lets it.
"""

import math
from typing import NamedTuple

import numpy as np

from netsim import Network
from netsim.compiled import formula
from netsim.physics.arrays import abs2, at_least, modulus, root
from netsim.physics.kinematics import clipped, direction, nearest_level, vertical
from netsim_agents.common.flight import arc_home, turning_mps2
from netsim_agents.guards.route import Route
from netsim_agents.guards.way_home import State, from_home_m, guarded, horizon_of

MOST_STEPS = 32  # a longer flight is forecast in this many longer steps
_SPEEDS = 256


class Drain(NamedTuple):
    """What a UAV draws from its battery."""

    power_table_w: np.ndarray
    payload_w: float


class Forecast(NamedTuple):
    miss_m: float
    energy_j: float
    last_slot_j: float  # what one more slot would cost
    last_slot_m: float  # and how far it would go


def power_table_w(network: Network, uav: int) -> np.ndarray:
    """Any airframe as numbers for a kernel, [speeds, 3], at even steps from the lowest speed to the highest.

    The columns are the power of level flight, and what the hardest turn and the steepest climb add to it.
    """
    limits = network.uavs.specs[uav].limits
    level_mps = np.linspace(limits.min_speed_mps, limits.max_speed_mps, _SPEEDS)[:, None] * np.array([1.0, 0, 0])
    climbing_mps, still_mps2 = level_mps.copy(), 0 * level_mps
    climbing_mps[:, 0], climbing_mps[:, 2] = root(level_mps[:, 0] ** 2 - limits.max_climb_mps**2), limits.max_climb_mps
    level_w = network.propulsion_w(uav, level_mps, still_mps2)
    turning_w = network.propulsion_w(uav, level_mps, still_mps2 + np.array([0, limits.max_acceleration_mps2, 0]))
    climbing_w = network.propulsion_w(uav, climbing_mps, still_mps2)
    return np.stack([level_w, turning_w - level_w, climbing_w - level_w], -1).astype(float)


@formula
def power_w(route: Route, drain: Drain, state: State, flat_mps2: complex, rise_mps2: float) -> float:
    limits, table_w = route.limits, drain.power_table_w
    speed_mps = root(abs2(state.velocity_mps) + state.climb_mps**2)
    share = (speed_mps - limits.min_speed_mps) / at_least(limits.max_speed_mps - limits.min_speed_mps, 1e-9)
    place = clipped(share * (_SPEEDS - 1), 0.0, _SPEEDS - 1.001)
    row = int(place)
    level_w = table_w[row, 0] + (place - row) * (table_w[row + 1, 0] - table_w[row, 0])
    turning_w = table_w[row, 1] * (abs2(flat_mps2) + rise_mps2**2) / limits.max_acceleration_mps2**2
    climbing_w = table_w[row, 2] * state.climb_mps / limits.max_climb_mps if state.climb_mps > 1e-9 else 0.0
    return level_w + turning_w + climbing_w + drain.payload_w


@formula
def economical_mps2(
    route: Route, state: State, steps: float, step_s: float, cruise_mps: float
) -> tuple[complex, float]:
    """Horizontal and vertical accelerations for the level arc that ends at the destination after `steps`."""
    if steps <= 1:  # the last acceleration moves nothing
        return 0j, 0.0
    next_m = state.position_m + state.velocity_mps * step_s
    home_m = (route.home_m - next_m) / direction(state.velocity_mps)
    arc = arc_home(home_m, at_least(steps - 1, 1.0), step_s, cruise_mps, route.limits.max_speed_mps)
    now_mps, hardest_mps2 = modulus(state.velocity_mps), route.limits.max_acceleration_mps2
    if route.limits.min_speed_mps == 0:  # it can hover, so it need not keep its speed through a turn
        speed_mps, hardest_mps2 = arc.speed_mps, math.inf
    else:  # share the acceleration between speed and turn alike for any step, so that long steps forecast short ones
        speed_mps = clipped(arc.speed_mps, now_mps - hardest_mps2 * step_s, now_mps + hardest_mps2 * step_s)
    return turning_mps2(state.velocity_mps, arc.turn_rad, speed_mps, hardest_mps2, step_s), -state.climb_mps / step_s


@formula
def fly_slot(
    route: Route, state: State, flat_mps2: complex, up_mps2: float, slot_s: float
) -> tuple[State, complex, float]:
    """The state after one slot, and the horizontal and vertical accelerations that the flight limits allowed."""
    rise_mps2, level = vertical(up_mps2, state.height_m, state.climb_mps, route.limits, slot_s)
    applied_mps2 = nearest_level(flat_mps2, state.velocity_mps, level, slot_s)
    after = State(
        state.position_m + state.velocity_mps * slot_s,
        state.height_m + state.climb_mps * slot_s,
        state.velocity_mps + applied_mps2 * slot_s,
        state.climb_mps + rise_mps2 * slot_s,
    )
    return after, applied_mps2, rise_mps2


@formula
def fly_step(
    route: Route, drain: Drain, state: State, flat_mps2: complex, up_mps2: float, left: int, every: int, slot_s: float
) -> tuple[State, float]:
    """Guard a command with `left` slots to go, and hold it for one step. Gives the new state and the energy drawn."""
    flat_mps2, up_mps2 = guarded(route, horizon_of(left, every, slot_s), state, flat_mps2, up_mps2)
    energy_j = 0.0
    for _ in range(every if every < left else left):
        after, applied_mps2, rise_mps2 = fly_slot(route, state, flat_mps2, up_mps2, slot_s)
        energy_j += power_w(route, drain, state, applied_mps2, rise_mps2) * slot_s
        state = after
    return state, energy_j


@formula
def forecast(route: Route, drain: Drain, state: State, slots: int, cruise_mps: float) -> Forecast:
    """How the economical flight that takes `slots` would end."""
    every, slot_s, energy_j = route.every, route.slot_s, 0.0
    if slots > MOST_STEPS * every:
        slots, every, slot_s = MOST_STEPS, 1, slot_s * slots / MOST_STEPS
    for left in range(slots, 0, -every):
        flat_mps2, up_mps2 = economical_mps2(route, state, left / every, every * slot_s, cruise_mps)
        state, step_j = fly_step(route, drain, state, flat_mps2, up_mps2, left, every, slot_s)
        energy_j += step_j
    last_slot_j = power_w(route, drain, state, 0j, 0.0) * route.slot_s
    return Forecast(from_home_m(route, state), energy_j, last_slot_j, modulus(state.velocity_mps) * route.slot_s)
