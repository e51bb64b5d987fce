"""What the arrival guard knows of one UAV's mission."""

import math
from typing import NamedTuple

from netsim import Network
from netsim.physics.kinematics import FlightLimits
from netsim_agents.guards.timing import losses_in_a_row

FLIGHT_RISK = 4e-4  # a run of lost commands that is less likely than this is not planned for
_PER_LATE_STEP = 3  # an uncertain lag counts as this many losses, as it also misleads the decisions that follow
_MOST_REPEATS = 6  # planning for more leaves no command that passes


class Route(NamedTuple):
    """Where a UAV must end, how its commands reach it, and what its way home may count on."""

    uav: int
    limits: FlightLimits
    home_m: complex
    home_height_m: float
    tolerance_m: float
    push_mps2: float
    top_speed_mps: float
    slot_s: float
    every: int  # slots between decisions, which are called steps
    lag: int  # the usual slots from a decision to its effect
    repeats: int  # further steps for which a command may stay in force, as those after it are lost or late


def route_of(network: Network, uav: int, effort: float) -> Route:
    """`effort` is the share of the acceleration limit that the way home plans on."""
    scenario, spec = network.scenario, network.uavs.specs[uav]
    limits, (east_m, north_m, height_m) = spec.limits, spec.destination_m or (math.nan,) * 3
    every = scenario.time.every(scenario.part("flight").period_s)
    shares = FLIGHT_RISK, 0.5, 1 - FLIGHT_RISK
    least, usual, most = (network.timing.command_lag_quantile("flight", share) for share in shares)
    losses = losses_in_a_row(network, "flight", FLIGHT_RISK)
    # A climb may take half of the acceleration limit, and its share of the speed.
    level_share = math.sqrt(0.75) if limits.max_climb_mps else 1.0
    level_mps = math.sqrt(limits.max_speed_mps**2 - limits.max_climb_mps**2)
    return Route(
        uav,
        limits,
        complex(east_m, north_m),
        height_m,
        spec.arrival_tolerance_m,
        push_mps2=effort * limits.max_acceleration_mps2 * level_share,
        top_speed_mps=max(level_mps, limits.min_speed_mps),
        slot_s=scenario.time.slot_s,
        every=every,
        lag=usual,
        repeats=min(losses + _PER_LATE_STEP * math.ceil((most - least) / every), _MOST_REPEATS),
    )
