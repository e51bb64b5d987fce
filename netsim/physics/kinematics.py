"""Flight limits, for q[n+1] = q[n] + v[n] dt and v[n+1] = v[n] + a[n] dt."""

from dataclasses import dataclass

import numpy as np

from netsim.physics.arrays import Array, at_least, at_most, dot, length, like, namespace, root

LEVEL = np.array([1.0, 1.0, 0.0])
_LEFT = np.array([[0.0, 1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, 0.0]])
_EAST, _UP = np.eye(3)[0], np.eye(3)[2]
_SLACK = 1e-9


@dataclass(frozen=True)
class FlightLimits:
    min_speed_mps: float
    max_speed_mps: float
    max_acceleration_mps2: float
    altitude_m: tuple[float, float] | None = None  # None: level flight
    max_climb_mps: float = 0.0


def left_of(vector: Array) -> Array:
    """The horizontal part, turned a quarter anticlockwise: [..., 3] -> [..., 3]."""
    return vector @ like(_LEFT, vector)


def capped(vector: Array, longest: Array) -> Array:
    """Shorten vectors that are longer than `longest`: [..., 3] -> [..., 3]."""
    return vector * at_most(longest / at_least(length(vector), 1e-12), 1.0)[..., None]


def feasible_acceleration(
    acceleration_mps2: Array, position_m: Array, velocity_mps: Array, limits: FlightLimits, step_s: float
) -> Array:
    """The nearest acceleration that keeps every limit for one step: [..., 3] each.

    Between altitude limits, the vertical part is settled first and leaves room to level off.
    """
    level = like(LEVEL, velocity_mps)
    slowest, fastest, hardest = limits.min_speed_mps, limits.max_speed_mps, limits.max_acceleration_mps2
    if limits.altitude_m is None:
        return _nearest_level(acceleration_mps2 * level, velocity_mps, slowest, fastest, hardest, step_s)
    rise_mps2 = _vertical(capped(acceleration_mps2, hardest)[..., 2], position_m, velocity_mps, limits, step_s)
    climb2 = (velocity_mps[..., 2] + rise_mps2 * step_s) ** 2
    left = root(slowest**2 - climb2), root(fastest**2 - climb2), root(hardest**2 - rise_mps2**2)
    flat_mps2 = _nearest_level(acceleration_mps2 * level, velocity_mps * level, *left, step_s)
    return flat_mps2 + rise_mps2[..., None] * like(_UP, velocity_mps)


def _vertical(wanted_mps2: Array, position_m: Array, velocity_mps: Array, limits: FlightLimits, step_s: float) -> Array:
    assert limits.altitude_m is not None
    brake_mps2, climb_mps = limits.max_acceleration_mps2 / 2, velocity_mps[..., 2]
    height_m = position_m[..., 2] + climb_mps * step_s

    def fastest_mps(room_m: Array) -> Array:
        # One more step at this speed and then braking fits the room.
        lag_mps = brake_mps2 * step_s
        return at_most(root(lag_mps**2 + 2 * brake_mps2 * at_least(room_m, 0.0)) - lag_mps, limits.max_climb_mps)

    next_mps = climb_mps + at_most(at_least(wanted_mps2, -brake_mps2), brake_mps2) * step_s
    next_mps = at_most(next_mps, fastest_mps(limits.altitude_m[1] - height_m))
    return (at_least(next_mps, -fastest_mps(height_m - limits.altitude_m[0])) - climb_mps) / step_s


def _nearest_level(
    wanted_mps2: Array, velocity_mps: Array, slowest: Array, fastest: Array, hardest: Array, step_s: float
) -> Array:
    """The next velocity must lie in a disc about this one and in a ring about 0."""
    xp = namespace(velocity_mps)
    in_disc = capped(wanted_mps2, hardest)
    speed_mps = length(velocity_mps + in_disc * step_s)
    bound_mps = at_most(at_least(speed_mps, slowest), fastest)
    kept = abs(bound_mps - speed_mps) <= _SLACK
    if kept.all():
        return in_disc

    now_mps = length(velocity_mps)
    heading = xp.where((now_mps > 0)[..., None], velocity_mps, like(_EAST, velocity_mps))
    heading = heading / length(heading)[..., None]
    target_mps = velocity_mps + wanted_mps2 * step_s
    left = left_of(heading)
    ahead_mps, aside_mps = dot(target_mps, heading), dot(target_mps, left)
    # On the circle of the broken bound, turn towards the target as far as the disc reaches.
    target_speed_mps = length(target_mps)
    wanted_cos = xp.where(target_speed_mps > 0, ahead_mps / at_least(target_speed_mps, 1e-12), 1.0)
    least_cos = (bound_mps**2 + now_mps**2 - (hardest * step_s) ** 2) / at_least(2 * bound_mps * now_mps, 1e-12)
    cos = at_most(at_least(wanted_cos, least_cos), 1.0)
    sin = root(1 - cos**2)
    turned = cos[..., None] * heading + xp.where(aside_mps < 0, -sin, sin)[..., None] * left
    return xp.where(kept[..., None], in_disc, (bound_mps[..., None] * turned - velocity_mps) / step_s)
