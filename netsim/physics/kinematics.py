"""Flight limits, for q[n+1] = q[n] + v[n] dt and v[n+1] = v[n] + a[n] dt.

Horizontal vectors are worked on as complex numbers x + jy, which makes a turn one product.
"""

import math
from dataclasses import dataclass

import numpy as np

from netsim.physics.arrays import Array, at_least, at_most, every, root, stack, where

_SLACK = 1e-9


@dataclass(frozen=True)
class FlightLimits:
    min_speed_mps: float
    max_speed_mps: float
    max_acceleration_mps2: float
    altitude_m: tuple[float, float] | None = None  # None: level flight
    max_climb_mps: float = 0.0


def split(vector: Array) -> tuple[Array, Array]:
    """[..., 3] -> x + jy [...] and z [...]; plain numbers for a single NumPy vector."""
    if type(vector) is np.ndarray and vector.ndim == 1:
        x, y, z = vector.tolist()
        return complex(x, y), float(z)
    return vector[..., 0] + 1j * vector[..., 1], vector[..., 2]


def spatial(flat: Array, up: Array) -> Array:
    """The inverse of `split`."""
    if type(flat) is complex:
        return np.array([flat.real, flat.imag, up])
    return stack([flat.real, flat.imag, up + 0 * flat.real], -1)


def direction(flat: Array) -> Array:
    """A horizontal vector at unit length; along x if it is zero."""
    flat = where(flat == 0, 1 + 0j, flat)
    return flat / abs(flat)


def towards(flat: Array, size: Array) -> Array:
    """`size` with the sign of the turn from +x to `flat`. A dead heat turns left, so that rounding never decides."""
    return where(flat.imag < -1e-6, -size, size)


def capped(flat: Array, longest: Array) -> Array:
    """A horizontal vector, shortened if it is longer than `longest`."""
    return flat * at_most(longest / at_least(abs(flat), 1e-12), 1.0)


def arc_angle_rad(ratio: Array) -> Array:
    """The angle between a circular arc and its chord, given chord over length, which is sin(angle) / angle.

    A fit that is exact at both ends, and within 0.02 rad between them.
    """
    short = at_least(1 - ratio, 0.0)
    return root(short) * (math.sqrt(6) + short * (0.37 + (math.pi - math.sqrt(6) - 0.37) * short**2))


def feasible_acceleration(
    acceleration_mps2: Array, position_m: Array, velocity_mps: Array, limits: FlightLimits, step_s: float
) -> Array:
    """The nearest acceleration that keeps every limit for one step, [..., 3] each.

    Between altitude limits, the vertical part is settled first and leaves room to level off.
    """
    (wanted_mps2, up_mps2), (flat_mps, climb_mps) = split(acceleration_mps2), split(velocity_mps)
    rise_mps2, level = vertical(up_mps2, position_m, climb_mps, limits, step_s)
    flat_mps2 = nearest_level(wanted_mps2, flat_mps, *level, step_s)
    if type(flat_mps2) is complex and abs(flat_mps2 - wanted_mps2) + abs(rise_mps2 - up_mps2) <= _SLACK:
        return acceleration_mps2
    return spatial(flat_mps2, rise_mps2)


def vertical(
    wanted_mps2: Array, position_m: Array, climb_mps: Array, limits: FlightLimits, step_s: float
) -> tuple[Array, tuple[Array, Array, Array]]:
    """The vertical acceleration applied, and the lowest speed, top speed and acceleration left in the plane."""
    slowest, fastest, hardest = limits.min_speed_mps, limits.max_speed_mps, limits.max_acceleration_mps2
    if limits.altitude_m is None:
        return 0.0, (slowest, fastest, hardest)
    brake_mps2, height_m = hardest / 2, split(position_m)[1] + climb_mps * step_s

    def fastest_mps(room_m: Array) -> Array:
        # One more step at this speed and then braking fits the room.
        lag_mps = brake_mps2 * step_s
        return at_most(root(lag_mps**2 + 2 * brake_mps2 * at_least(room_m, 0.0)) - lag_mps, limits.max_climb_mps)

    next_mps = climb_mps + at_most(at_least(wanted_mps2, -brake_mps2), brake_mps2) * step_s
    next_mps = at_most(next_mps, fastest_mps(limits.altitude_m[1] - height_m))
    next_mps = at_least(next_mps, -fastest_mps(height_m - limits.altitude_m[0]))
    rise_mps2 = (next_mps - climb_mps) / step_s
    return rise_mps2, (root(slowest**2 - next_mps**2), root(fastest**2 - next_mps**2), root(hardest**2 - rise_mps2**2))


def nearest_level(
    wanted_mps2: Array, velocity_mps: Array, slowest: Array, fastest: Array, hardest: Array, step_s: float
) -> Array:
    """The nearest horizontal acceleration whose next velocity lies in a disc about this one and in a ring about 0."""
    in_disc = capped(wanted_mps2, hardest)
    speed_mps = abs(velocity_mps + in_disc * step_s)
    bound_mps = at_most(at_least(speed_mps, slowest), fastest)
    kept = abs(bound_mps - speed_mps) <= _SLACK
    if every(kept):
        return in_disc
    # On the circle of the broken bound, turn towards the target as far as the disc reaches.
    now_mps, heading = abs(velocity_mps), direction(velocity_mps)
    turn = direction((velocity_mps + wanted_mps2 * step_s) / heading)
    least_cos = (bound_mps**2 + now_mps**2 - (hardest * step_s) ** 2) / at_least(2 * bound_mps * now_mps, 1e-12)
    cos = at_most(at_least(turn.real, least_cos), 1.0)
    sin = root(1 - cos**2)
    next_mps = bound_mps * heading * (cos + 1j * towards(turn, sin))
    return where(kept, in_disc, (next_mps - velocity_mps) / step_s)
