"""Between the policy's two pushes and a UAV's acceleration, and the compiled loop that flies a frozen policy."""

import math

import numpy as np

from netsim.compiled import formula, kernel
from netsim.physics.arrays import Array, at_least, cis, modulus
from netsim.physics.kinematics import clipped, direction, split, store
from netsim_agents.learners.planner.features import (
    AIM_FEATURES,
    FLIGHT_FEATURES,
    PLACE_FEATURES,
    Craft,
    aim_features,
    flight_features,
    place_features,
    situation,
    spare,
)
from netsim_agents.learners.planner.policy import FrozenPolicy, heads, push

_ROOM, _TURN_BACK = 8.0, 0.5  # the leash holds with this much time to spare, and pushes this hard


@kernel
def steer(
    command_mps2: np.ndarray,
    position_m: np.ndarray,
    velocity_mps: np.ndarray,
    users_m: np.ndarray,
    wanting: np.ndarray,
    centre_m: np.ndarray,
    target_m: np.ndarray,
    way: np.ndarray,
    rings: np.ndarray,
    /,
    craft: Craft,
    policy: FrozenPolicy,
    slots_left: int,
    leash: bool,
) -> None:
    """Fill in the first K commands, from as many states and the fields of K aims."""
    own = np.empty((len(way), FLIGHT_FEATURES + policy.aimed * AIM_FEATURES), np.float32)
    users, centre = np.empty((len(way), users_m.shape[1], PLACE_FEATURES), np.float32), np.empty_like(centre_m)
    for k in range(len(way)):
        now = situation(craft, position_m[k], velocity_mps[k], slots_left, centre_m[k], wanting[k].any(), way[k])
        centre[k] = now.centre
        _fill(own[k], flight_features(craft, now))
        if policy.aimed:
            _fill(own[k, FLIGHT_FEATURES:], aim_features(craft, now, target_m[k], rings[k, 0], rings[k, 1]))
        for user in range(users_m.shape[1]):
            _fill(users[k, user], place_features(now, users_m[k, user]))
    trunk, trim = heads(policy.layers, own, users, wanting)
    for k in range(len(way)):
        along, across = push(trunk[k, 0], trim[k, 0], own[k]), push(trunk[k, 1], trim[k, 1], own[k])
        if leash:
            across = _leashed(across, centre[k], spare(own[k]))
        flat_mps2, up_mps2 = acceleration_mps2(craft, along, across * way[k], velocity_mps[k])
        store(command_mps2[k], flat_mps2, up_mps2)


@formula
def _fill(row: np.ndarray, values: tuple) -> None:
    for index, value in enumerate(values):
        row[index] = value


@formula
def _leashed(across: float, centre: complex, to_spare: float) -> float:
    """While there is time for loops, turn back once the users are behind.

    Between two equally good ways round, a policy without an aim can settle on neither and fly straight on.
    """
    if centre.real < 0 and modulus(centre) > 1 and to_spare > _ROOM and abs(across) < _TURN_BACK:
        return _TURN_BACK if (across if abs(across) > _TURN_BACK / 2 else centre.imag) > 0 else -_TURN_BACK
    return across


@formula
def acceleration_mps2(craft: Craft, along: Array, leftward: Array, velocity_mps: Array) -> tuple[Array, Array]:
    """Its horizontal and vertical parts. A push across turns the velocity and leaves the speed alone."""
    limits, step_s, (flat_mps, climb_mps) = craft.limits, craft.every * craft.slot_s, split(velocity_mps)
    most_mps, speed_mps = limits.max_acceleration_mps2 * step_s, modulus(flat_mps)
    next_mps = clipped(speed_mps + along * most_mps, limits.min_speed_mps, limits.max_speed_mps)
    heading = direction(flat_mps) * cis(leftward * most_mps / _lever_mps(craft, speed_mps))
    return (heading * next_mps - flat_mps) / step_s, -climb_mps / step_s


def pushes_between(craft: Craft, velocity_mps: np.ndarray, next_mps: np.ndarray, way: np.ndarray) -> np.ndarray:
    """The pushes that lead from one slot's velocity to the next: [..., 3] twice, [...] -> [..., 2]."""
    now, then = split(velocity_mps)[0], split(next_mps)[0]
    most_mps = craft.limits.max_acceleration_mps2 * craft.slot_s
    # At full speed it leans on the limit, so that a small error does not slow it down.
    along = (abs(then) - abs(now)) / most_mps + 0.2 * (abs(then) > 0.999 * craft.limits.max_speed_mps)
    across = np.angle(then * direction(now).conj()) * _lever_mps(craft, abs(now)) / most_mps
    return np.stack([along, way * across], -1).clip(-0.98, 0.98)


@formula
def _lever_mps(craft: Craft, speed_mps: Array) -> Array:
    return at_least(speed_mps, craft.limits.max_acceleration_mps2 * craft.every * craft.slot_s / math.pi)
