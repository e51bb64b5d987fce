"""A fast flight towards the users, and home at the last moment, without slowing down for turns."""

import math
from typing import NamedTuple

import numpy as np

from netsim import Network, Observation, Setup
from netsim.compiled import formula, kernel
from netsim.physics.arrays import Array, at_least, at_most, like, modulus, to_numpy
from netsim.physics.kinematics import direction, doubles, split, store
from netsim_agents.common.flight import Arc, arc_home, bearing_rad, economical_speed_mps, turning_mps2

TURN = 0.5  # the share of the acceleration limit used for turns; harder ones cost a fixed wing more than they gain
ARC = 0.45  # it turns for home once the arc that would take it there needs this share


def served_by(network: Network, uav: int, serving: np.ndarray | None = None) -> np.ndarray:
    """[..., U]: the users of the stations on a UAV, or all secondary users if it carries no station that can have any.

    `serving` [..., U] is needed where users change station.
    """
    aboard, serving = network.stations.uav == uav, network.users.station if serving is None else serving
    return aboard[serving] & (serving >= 0) if network.users.can_join[aboard].any() else network.users.secondary


class Pursuit:
    def __init__(self, setup: Setup) -> None:
        self._pilots = [setup.network.shared(_pilot, uav) for uav in setup.uavs.tolist()]

    def __call__(self, obs: Observation) -> Array:
        """Accelerations, [..., V, 3]."""
        position_m, velocity_mps = doubles(obs.uavs.position_m), doubles(obs.uavs.velocity_mps)
        command_mps2, slots_left = np.zeros(position_m.shape), obs.slots_left
        if slots_left > 1:  # the last acceleration moves nothing, and only costs energy
            lead, users_m, active = position_m.shape[:-2], doubles(obs.users.position_m), to_numpy(obs.users.active)
            for pilot, served in self._pilots:
                if obs.network.users.any_roam:
                    served = served_by(obs.network, pilot.uav, to_numpy(obs.serving))
                _steer(lead, command_mps2, position_m, velocity_mps, users_m, active & served, pilot, slots_left)
        return like(command_mps2, obs.uavs.position_m)


def pursuit_mps2(
    network: Network, uav: int, state: np.ndarray, users_m: np.ndarray, wanting: np.ndarray, left: int, slot_s: float
) -> np.ndarray:
    """One UAV's command [B, 3] in an imagined position and velocity [2, B, 3], with `left` slots of `slot_s` to go."""
    pilot, (position_m, velocity_mps) = network.shared(_pilot, uav)[0], doubles(state[:, :, None])
    command_mps2, pilot = np.zeros(position_m.shape), pilot._replace(uav=0, step_s=pilot.every * slot_s)
    if left > 1:
        _steer((len(users_m),), command_mps2, position_m, velocity_mps, doubles(users_m), wanting.copy(), pilot, left)
    return command_mps2[:, 0]


class _Pilot(NamedTuple):
    uav: int
    every: int  # slots between decisions
    step_s: float  # their length
    cruise_mps: float
    max_speed_mps: float
    max_acceleration_mps2: float
    arcs_home: bool  # slowing down is costly for a wing, so it goes home on an arc
    home_m: complex


def _pilot(network: Network, uav: int) -> tuple[_Pilot, np.ndarray]:
    """One UAV's constants, and the users that it serves."""
    spec, time = network.uavs.specs[uav], network.scenario.time
    every = time.every(network.scenario.part("flight").period_s)
    pilot = _Pilot(
        uav,
        every,
        every * time.slot_s,
        economical_speed_mps(network, uav),
        spec.max_speed_mps,
        spec.max_acceleration_mps2,
        arcs_home=spec.destination_m is not None and spec.min_speed_mps > 0,
        home_m=complex(*(spec.destination_m or (0, 0))[:2]),
    )
    return pilot, served_by(network, uav, network.users.home)


@kernel
def _steer(
    command_mps2: np.ndarray,
    position_m: np.ndarray,
    velocity_mps: np.ndarray,
    users_m: np.ndarray,
    wanting: np.ndarray,
    /,
    pilot: _Pilot,
    slots_left: int,
) -> None:
    """Fill in one UAV's command: [V, 3] thrice, [U, 3], [U]. Places are seen from its next position, facing ahead."""
    flat_mps, climb_mps = split(velocity_mps[pilot.uav])
    next_m, ahead = split(position_m[pilot.uav])[0] + flat_mps * pilot.step_s, direction(flat_mps)
    way_m = _way_to_centre_m(users_m, wanting, next_m) / ahead
    turn_rad, hardest_mps2 = bearing_rad(way_m), TURN * pilot.max_acceleration_mps2
    speed_mps = at_most(math.sqrt(pilot.cruise_mps**2 + hardest_mps2 * modulus(way_m)), pilot.max_speed_mps)
    if pilot.arcs_home:
        home_m, steps = (pilot.home_m - next_m) / ahead, at_least(slots_left / pilot.every - 1, 1.0)
        arc = arc_home(home_m, steps, pilot.step_s, pilot.cruise_mps, pilot.max_speed_mps)
        if _must_leave(pilot, home_m, arc, steps * pilot.step_s):
            turn_rad, speed_mps, hardest_mps2 = arc.turn_rad, arc.speed_mps, pilot.max_acceleration_mps2
    flat_mps2 = turning_mps2(flat_mps, turn_rad, speed_mps, hardest_mps2, pilot.step_s)
    store(command_mps2[pilot.uav], flat_mps2, -climb_mps / pilot.step_s)


@formula
def _way_to_centre_m(users_m: np.ndarray, wanting: np.ndarray, here_m: complex) -> complex:
    """From here to the centre of the users who want data; zero if none does."""
    total_m, count = 0j, 0
    for user in range(len(wanting)):
        if wanting[user]:
            total_m += split(users_m[user])[0] - here_m
            count += 1
    return total_m / count if count else 0j


@formula
def _must_leave(pilot: _Pilot, home_m: complex, arc: Arc, left_s: float) -> bool:
    """Whether it is time to turn on to the arc home."""
    arc_m, radius_m = pilot.cruise_mps * left_s, pilot.cruise_mps**2 / (ARC * pilot.max_acceleration_mps2)
    if arc_m <= 2 * arc.off_rad * radius_m:
        return True
    # Facing away from the arc matters only when time is short: for a loop, or for the distance.
    pressed = arc_m <= 4.5 * radius_m or modulus(home_m) > 0.7 * arc_m
    return pressed and abs(bearing_rad(home_m)) > arc.off_rad
