"""Flight limits, for q[n+1] = q[n] + v[n] dt and v[n+1] = v[n] + a[n] dt.

Horizontal vectors are worked on as complex numbers x + jy, which makes a turn one product. The formulas take numbers
in a kernel, and arrays or tensors in Python.
"""

import math
from typing import NamedTuple

import numpy as np

from netsim.compiled import formula, in_kernels, kernel
from netsim.physics.arrays import Array, at_least, at_most, every, is_numpy, modulus, root, stack, to_numpy, where

_SLACK_MPS = 1e-9


class FlightLimits(NamedTuple):
    min_speed_mps: float
    max_speed_mps: float
    max_acceleration_mps2: float
    max_climb_mps: float = 0.0  # 0: level flight
    floor_m: float = -math.inf
    ceiling_m: float = math.inf


class LevelLimits(NamedTuple):
    """What a climb leaves of the limits for the horizontal plane."""

    min_speed_mps: Array
    max_speed_mps: Array
    max_acceleration_mps2: Array


def feasible_acceleration(
    acceleration_mps2: Array, position_m: Array, velocity_mps: Array, limits: FlightLimits, step_s: float
) -> Array:
    """The nearest acceleration that keeps every limit for one step. All four arrays have the same shape, [..., 3]."""
    if not is_numpy(velocity_mps):
        return spatial(*nearest_feasible(acceleration_mps2, position_m, velocity_mps, limits, step_s))
    if not acceleration_mps2.shape == position_m.shape == velocity_mps.shape:
        raise ValueError("acceleration, position and velocity must have the same shape")
    applied_mps2 = doubles(acceleration_mps2)
    _make_feasible(applied_mps2.shape[:-1], applied_mps2, doubles(position_m), doubles(velocity_mps), limits, step_s)
    return applied_mps2


def doubles(vectors: Array) -> np.ndarray:
    """A detached, writable copy in double precision, so that one compiled loop serves every caller."""
    return to_numpy(vectors).astype(float, "C")


@kernel
def _make_feasible(
    acceleration_mps2: np.ndarray,
    position_m: np.ndarray,
    velocity_mps: np.ndarray,
    /,
    limits: FlightLimits,
    step_s: float,
) -> None:
    flat_mps2, rise_mps2 = nearest_feasible(acceleration_mps2, position_m, velocity_mps, limits, step_s)
    store(acceleration_mps2, flat_mps2, rise_mps2)


@formula
def nearest_feasible(
    acceleration_mps2: Array, position_m: Array, velocity_mps: Array, limits: FlightLimits, step_s: float
) -> tuple[Array, Array]:
    """`feasible_acceleration` as its horizontal and vertical parts. The vertical one is settled first."""
    (flat_mps2, up_mps2), (flat_mps, climb_mps) = split(acceleration_mps2), split(velocity_mps)
    rise_mps2, level = vertical(up_mps2, split(position_m)[1], climb_mps, limits, step_s)
    return nearest_level(flat_mps2, flat_mps, level, step_s), rise_mps2


@formula
def vertical(
    wanted_mps2: Array, height_m: Array, climb_mps: Array, limits: FlightLimits, step_s: float
) -> tuple[Array, LevelLimits]:
    """The nearest vertical acceleration that leaves room to level off, and the limits that it leaves in the plane."""
    slowest, fastest, hardest = limits.min_speed_mps, limits.max_speed_mps, limits.max_acceleration_mps2
    if limits.max_climb_mps == 0:
        return 0.0, LevelLimits(slowest, fastest, hardest)
    brake_mps2, next_m = hardest / 2, height_m + climb_mps * step_s
    next_mps = climb_mps + clipped(wanted_mps2, -brake_mps2, brake_mps2) * step_s
    up_mps = at_most(_stoppable_mps(limits.ceiling_m - next_m, brake_mps2, step_s), limits.max_climb_mps)
    down_mps = at_most(_stoppable_mps(next_m - limits.floor_m, brake_mps2, step_s), limits.max_climb_mps)
    next_mps = at_least(at_most(next_mps, up_mps), -down_mps)
    rise_mps2 = (next_mps - climb_mps) / step_s
    return rise_mps2, LevelLimits(_leg(slowest, next_mps), _leg(fastest, next_mps), _leg(hardest, rise_mps2))


@formula
def _stoppable_mps(room_m: Array, brake_mps2: float, step_s: float) -> Array:
    """The speed at which one more step, and then braking, just fits the room."""
    lag_mps = brake_mps2 * step_s
    return root(lag_mps * lag_mps + 2 * brake_mps2 * at_least(room_m, 0.0)) - lag_mps


@formula
def _leg(hypotenuse: Array, other_leg: Array) -> Array:
    return root(hypotenuse * hypotenuse - other_leg * other_leg)


@formula
def nearest_level(wanted_mps2: Array, velocity_mps: Array, level: LevelLimits, step_s: float) -> Array:
    """The nearest horizontal acceleration whose next velocity lies in a disc about this one and in a ring about 0."""
    in_disc = capped(wanted_mps2, level.max_acceleration_mps2)
    speed_mps = modulus(velocity_mps + in_disc * step_s)
    bound_mps = clipped(speed_mps, level.min_speed_mps, level.max_speed_mps)
    kept = abs(bound_mps - speed_mps) <= _SLACK_MPS
    if every(kept):
        return in_disc
    # On the circle of the broken bound, turn towards the target as far as the disc reaches.
    now_mps, heading, reach_mps = modulus(velocity_mps), direction(velocity_mps), level.max_acceleration_mps2 * step_s
    turn = direction((velocity_mps + wanted_mps2 * step_s) / heading)
    least_cos = (bound_mps**2 + now_mps**2 - reach_mps**2) / at_least(2 * bound_mps * now_mps, 1e-12)
    cos = clipped(turn.real, least_cos, 1.0)
    next_mps = bound_mps * heading * (cos + 1j * towards(turn, _leg(1.0, cos)))
    return where(kept, in_disc, (next_mps - velocity_mps) / step_s)


@in_kernels(lambda vector: (complex(vector[0], vector[1]), vector[2]))
def split(vector: Array) -> tuple[Array, Array]:
    """[..., 3] -> x + jy [...] and z [...]."""
    return vector[..., 0] + 1j * vector[..., 1], vector[..., 2]


def spatial(flat: Array, up: Array) -> Array:
    """The inverse of `split`."""
    return stack([flat.real, flat.imag, up + 0 * flat.real], -1)


@formula
def store(vector: np.ndarray, flat: complex, up: float) -> None:
    """`spatial` for a kernel, which writes into its caller's array [3]."""
    vector[0], vector[1], vector[2] = flat.real, flat.imag, up


@formula
def clipped(x: Array, lowest: Array, highest: Array) -> Array:
    return at_most(at_least(x, lowest), highest)


@formula
def direction(flat: Array) -> Array:
    """A horizontal vector at unit length; along x if it is zero."""
    flat = where(flat == 0, 1 + 0j, flat)
    return flat * (1 / modulus(flat))


@formula
def towards(flat: Array, size: Array) -> Array:
    """`size` with the sign of the turn from +x to `flat`. A dead heat turns left, so that rounding never decides."""
    return where(flat.imag < -1e-6, -size, size)


@formula
def capped(flat: Array, longest: Array) -> Array:
    """A horizontal vector, shortened if it is longer than `longest`."""
    return flat * at_most(longest / at_least(modulus(flat), 1e-12), 1.0)


@formula
def arc_angle_rad(ratio: Array) -> Array:
    """The angle between a circular arc and its chord, given chord over length, which is sin(angle) / angle.

    A fit that is exact at both ends, and within 0.02 rad between them.
    """
    short = at_least(1 - ratio, 0.0)
    return root(short) * (math.sqrt(6) + short * (0.37 + (math.pi - math.sqrt(6) - 0.37) * short**2))
