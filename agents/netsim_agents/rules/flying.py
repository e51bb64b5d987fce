"""A fast flight towards the users, and home at the last moment, without slowing down for turns."""

import numpy as np

from netsim import Observation, Setup
from netsim.physics.arrays import Array, at_least, at_most, cast, dot, length, like, namespace, root, stack
from netsim.physics.kinematics import LEVEL, left_of

TURN = 0.6  # the share of the acceleration limit used for turns; harder ones cost a fixed wing more than they gain
_RESERVE = 0.99  # the share of the top speed that the way home counts on
_EAST = np.array([1.0, 0.0, 0.0])


def served_by(setup: Setup, uav: int) -> np.ndarray:
    """[U]: the users of the stations on a UAV, or all secondary users if it carries none."""
    network = setup.network
    own = network.stations.uav[network.users.station] == uav
    return own if own.any() else ~network.users.primary


def economical_speed_mps(setup: Setup, uav: int) -> float:
    """The speed of least power in straight, level flight."""
    spec = setup.network.uavs.specs[uav]
    speeds_mps = np.linspace(spec.min_speed_mps, spec.max_speed_mps, 64)
    velocities_mps = speeds_mps[:, None] * np.array([1.0, 0, 0])
    return float(speeds_mps[setup.network.propulsion_w(uav, velocities_mps, 0 * velocities_mps).argmin()])


class Pursuit:
    def __init__(self, setup: Setup) -> None:
        self._specs, scenario = setup.network.uavs.specs, setup.scenario
        self._step_s = scenario.time.slot_s * scenario.time.every(scenario.part("flight").period_s)
        self._flights = {int(uav): (served_by(setup, uav), economical_speed_mps(setup, uav)) for uav in setup.uavs}

    def __call__(self, obs: Observation) -> Array:
        """[..., V, 3]"""
        still = 0 * obs.uavs.velocity_mps[..., 0, :]
        return stack([self._steer(obs, uav) if uav in self._flights else still for uav in range(len(self._specs))], -2)

    def _steer(self, obs: Observation, uav: int) -> Array:
        spec, (served, cruise_mps) = self._specs[uav], self._flights[uav]
        velocity_mps = obs.uavs.velocity_mps[..., uav, :]
        xp, level = namespace(velocity_mps), like(LEVEL, velocity_mps)
        wanting = obs.users.active & like(served, velocity_mps)
        count = cast(wanting.sum(-1), float)[..., None]
        centre_m = (obs.users.position_m * wanting[..., None]).sum(-2) / at_least(count, 1.0)
        next_m = obs.uavs.position_m[..., uav, :] + velocity_mps * self._step_s
        now_mps, turn_mps2 = length(velocity_mps * level), TURN * spec.max_acceleration_mps2
        ahead = xp.where(now_mps[..., None] > 1e-9, velocity_mps * level, like(_EAST, velocity_mps))
        ahead = ahead / length(ahead)[..., None]
        left = left_of(ahead)

        def seen(point_m: Array) -> tuple[Array, Array]:
            return dot(point_m - next_m, ahead), dot(point_m - next_m, left)

        x_m, y_m = seen(centre_m)
        radius_m = at_least(now_mps**2 / turn_mps2, 1e-3)
        turn_rad = xp.atan2(y_m, x_m + 1e-9) * (count[..., 0] > 0)
        speed_mps = at_most(
            root(cruise_mps**2 + turn_mps2 * root(x_m**2 + y_m**2) * (count[..., 0] > 0)), spec.max_speed_mps
        )
        if spec.destination_m is not None:
            home_rad, way_m = _turn_then_straight(*seen(like(np.array(spec.destination_m), next_m)), radius_m)
            left_s = max(obs.slots_left * obs.network.scenario.time.slot_s - self._step_s, self._step_s)
            homing = way_m > spec.max_speed_mps * (_RESERVE * left_s - self._step_s)
            turn_rad = xp.where(homing, home_rad, turn_rad)
            speed_mps = xp.where(homing, at_most(way_m / left_s, spec.max_speed_mps), speed_mps)
        most_rad = at_most(turn_mps2 * self._step_s / at_least(now_mps, 1e-9), np.pi)
        turn_rad = at_most(at_least(turn_rad, -most_rad), most_rad)[..., None]
        next_mps = speed_mps[..., None] * (xp.cos(turn_rad) * ahead + xp.sin(turn_rad) * left)
        return (next_mps - velocity_mps) / self._step_s


def _turn_then_straight(x_m: Array, y_m: Array, radius_m: Array) -> tuple[Array, Array]:
    """The signed turn and the whole length of the shortest path to a point x ahead and y to the left."""
    xp = namespace(x_m)
    # A point inside the nearer circle can be reached only by turning the other way.
    to_left = (y_m >= 0) != (x_m**2 + (abs(y_m) - radius_m) ** 2 < radius_m**2)
    inward_m = radius_m - xp.where(to_left, y_m, -y_m)
    straight_m = root(x_m**2 + inward_m**2 - radius_m**2)
    turn_rad = (xp.atan2(x_m, inward_m) - xp.atan2(straight_m, radius_m) + 1e-6) % (2 * np.pi)
    return xp.where(to_left, turn_rad, -turn_rad), radius_m * turn_rad + straight_m
