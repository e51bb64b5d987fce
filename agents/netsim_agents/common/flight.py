"""What a flight costs, and the cheap way to end one. Horizontal vectors are complex numbers."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from netsim import Network
from netsim.compiled import formula
from netsim.physics.arrays import at_least, at_most, cis, modulus
from netsim.physics.energy import station_power_w
from netsim.physics.kinematics import FlightLimits, arc_angle_rad, clipped, direction, towards


def cheapest_speed_mps(limits: FlightLimits, power_w: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> float:
    """The speed of least power in straight, level flight. `power_w` is as an airframe's."""
    speeds_mps = np.linspace(limits.min_speed_mps, limits.max_speed_mps, 64)
    velocities_mps = speeds_mps[:, None] * np.array([1.0, 0, 0])
    return float(speeds_mps[power_w(velocities_mps, 0 * velocities_mps).argmin()])


def economical_speed_mps(network: Network, uav: int) -> float:
    """`cheapest_speed_mps` for one UAV of a network."""
    return cheapest_speed_mps(network.uavs.specs[uav].limits, partial(network.propulsion_w, uav))


def max_payload_w(network: Network, uav: int) -> float:
    """What the stations and surfaces on a UAV draw from its battery at full power."""
    stations, surfaces = network.stations, network.surfaces
    radiated_w = stations.max_power_w * network.timing.data_fraction
    stations_w = station_power_w(radiated_w, stations.amplifier_efficiency, stations.circuit_power_w)
    surfaces_w = surfaces.most_consumed_w(network.timing.data_fraction)
    return float(stations_w[stations.uav == uav].sum() + surfaces_w[surfaces.uav == uav].sum())


class Arc(NamedTuple):
    """The circular arc that ends at the destination just as the time is up."""

    speed_mps: float  # the cruising speed, or more if even a straight line needs it
    off_rad: float  # between the arc and its chord
    turn_rad: float  # from the present heading on to it, the nearer way round


@formula
def arc_home(home_m: complex, steps: float, step_s: float, cruise_mps: float, max_speed_mps: float) -> Arc:
    """`home_m` is the destination as seen from the next position, facing along the real axis."""
    straight_mps = modulus(home_m) / (steps * step_s)
    off_rad = arc_angle_rad(straight_mps / cruise_mps)
    turn_rad = bearing_rad(home_m) - towards(home_m, off_rad) * (1 - 1 / steps)  # the first side of a polygon
    return Arc(clipped(straight_mps, cruise_mps, max_speed_mps), off_rad, turn_rad)


@formula
def bearing_rad(way_m: complex) -> float:
    """The turn from +x to a horizontal vector."""
    way = direction(way_m)
    return towards(way, abs(math.atan2(way.imag, way.real)))


@formula
def turning_mps2(
    velocity_mps: complex, turn_rad: float, speed_mps: float, hardest_mps2: float, step_s: float
) -> complex:
    """The acceleration to a new speed and heading, with the turn held to `hardest_mps2`."""
    most_rad = at_most(hardest_mps2 * step_s / at_least(modulus(velocity_mps), 1e-9), math.pi)
    next_mps = direction(velocity_mps) * speed_mps * cis(clipped(turn_rad, -most_rad, most_rad))
    return (next_mps - velocity_mps) / step_s
