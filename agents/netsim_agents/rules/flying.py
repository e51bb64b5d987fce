"""A fast flight towards the users, and home at the last moment, without slowing down for turns."""

import math

import numpy as np

from netsim import Network, Observation, Setup
from netsim.physics.arrays import Array, at_least, at_most, cast, like, namespace, root, stack, where
from netsim.physics.kinematics import arc_angle_rad, direction, spatial, split, towards

TURN = 0.5  # the share of the acceleration limit used for turns; harder ones cost a fixed wing more than they gain
ARC = 0.45  # it turns for home once the arc that would take it there needs this share


def served_by(network: Network, uav: int) -> np.ndarray:
    """[U]: the users of the stations on a UAV, or all secondary users if it carries none."""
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
        self._flights = {
            int(uav): (served_by(setup.network, uav), economical_speed_mps(setup, uav)) for uav in setup.uavs
        }

    def __call__(self, obs: Observation) -> Array:
        """[..., V, 3]"""
        if obs.slots_left == 1:  # the last acceleration moves nothing, and only costs energy
            return 0 * obs.uavs.velocity_mps
        still = 0 * obs.uavs.velocity_mps[..., 0, :]
        return stack([self._steer(obs, uav) if uav in self._flights else still for uav in range(len(self._specs))], -2)

    def _steer(self, obs: Observation, uav: int) -> Array:
        """Horizontal vectors are complex, and places are seen from the next position, facing along the real axis."""
        spec, (served, cruise_mps), step_s = self._specs[uav], self._flights[uav], self._step_s
        velocity_mps, climb_mps = split(obs.uavs.velocity_mps[..., uav, :])
        next_m = split(obs.uavs.position_m[..., uav, :])[0] + velocity_mps * step_s
        ahead, now_mps, turn_mps2 = direction(velocity_mps), abs(velocity_mps), TURN * spec.max_acceleration_mps2
        wanting = cast(obs.users.active & like(served, obs.users.active), float)[..., None]
        count = wanting.sum(-2)
        centre_m = split((obs.users.position_m * wanting).sum(-2) / at_least(count, 1.0))[0]
        way_m = (centre_m - next_m) / ahead * (count[..., 0] > 0)
        turn_rad = _angle_rad(direction(way_m))
        speed_mps = at_most(root(cruise_mps**2 + turn_mps2 * abs(way_m)), spec.max_speed_mps)
        hardest_mps2: Array = turn_mps2
        if spec.destination_m is not None and spec.min_speed_mps > 0:
            # Slowing down is costly for a wing, so it goes home on the arc that takes exactly the time left.
            steps = max(obs.slots_left * obs.network.scenario.time.slot_s / step_s - 1, 1)
            home_m = (complex(*spec.destination_m[:2]) - next_m) / ahead
            bearing_rad, arc_m = _angle_rad(direction(home_m)), cruise_mps * steps * step_s
            off_rad = arc_angle_rad(abs(home_m) / arc_m)
            radius_m = cruise_mps**2 / (ARC * spec.max_acceleration_mps2)
            # Facing away from that arc matters only when time is short: for a loop, or for the distance.
            pressed = (arc_m <= 4.5 * radius_m) | (abs(home_m) > 0.7 * arc_m)
            homing = (arc_m <= 2 * off_rad * radius_m) | (abs(bearing_rad) > off_rad) & pressed
            turn_rad = where(homing, bearing_rad + towards(home_m, -off_rad) * (1 - 1 / steps), turn_rad)
            needed_mps = at_most(at_least(abs(home_m) / (steps * step_s), cruise_mps), spec.max_speed_mps)
            speed_mps, hardest_mps2 = (
                where(homing, needed_mps, speed_mps),
                where(homing, spec.max_acceleration_mps2 + 0 * now_mps, turn_mps2),
            )
        most_rad = at_most(hardest_mps2 * step_s / at_least(now_mps, 1e-9), math.pi)
        next_mps = speed_mps * ahead * math.e ** (1j * at_most(at_least(turn_rad, -most_rad), most_rad))
        return spatial((next_mps - velocity_mps) / step_s, -climb_mps / step_s)


def _angle_rad(flat: Array) -> Array:
    return towards(flat, abs(namespace(flat).atan2(flat.imag, flat.real)))
