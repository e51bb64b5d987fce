"""Flies the rest of a mission in the mind: once for each aim, and once as `greedy` would."""

import math
from typing import NamedTuple

import numpy as np
import torch

from netsim import Network
from netsim.compiled import kernel
from netsim.physics.arrays import length
from netsim.physics.kinematics import split, store
from netsim_agents.common.flight import max_payload_w
from netsim_agents.guards.economical_flight import Drain, fly_step, power_table_w
from netsim_agents.guards.route import Route, route_of
from netsim_agents.guards.way_home import state_of
from netsim_agents.learners.planner.aims import Aim, Rate, turn_m
from netsim_agents.learners.planner.policy import Cockpit, Policy
from netsim_agents.optimisers.coverage import Coverage
from netsim_agents.optimisers.keep_out import MARGIN_M, keep_out_of
from netsim_agents.optimisers.missions import BURSTS, carried_bps, offered_bps
from netsim_agents.rules.flying import pursuit_mps2

_MOST_STEPS = 256  # beyond this, steps are stretched, and then the rest of the mission is left out
_LONGEST_STEP = 0.25  # that stretching makes, in radians of the tightest turn
_MOST_SAMPLES = 50  # of the rate along a flight
_NEVER = 10**9  # slots left, with which the arrival guard has nothing to do
_EFFORT = 0.95  # the arrival guard's


class Flights(NamedTuple):
    """K + 1 for each of B episodes. The last is the rule's."""

    position_m: np.ndarray  # [B, K + 1, steps + 1, 3]
    velocity_mps: np.ndarray  # the same
    seconds: np.ndarray  # [steps]: the length of each
    whole: bool  # they reach the mission's end


def rate_model(
    network: Network,
    uav: int,
    uavs_m: np.ndarray,
    users_m: np.ndarray,
    wanting: np.ndarray,
    portable_m: np.ndarray | None = None,
) -> Rate:
    """`ao`'s smooth model, for users [B, U, ...], other UAVs [B, V, 3] and stations [B, S, 3] that stay put."""
    coverage = Coverage(
        network, users_m[:, None], wanting[:, None], True, None if portable_m is None else portable_m[:, None]
    )
    flown = np.arange(len(network.uavs)) == uav
    demand_bps = BURSTS * np.where(wanting, offered_bps(network), 0).sum(-1, keepdims=True) + 1e-9
    return lambda place_m: carried_bps(
        coverage(np.where(flown[:, None], place_m[:, :, None], uavs_m[:, None])), demand_bps
    )


class Lookahead:
    """For one UAV. Without `guard`, nothing but the pilot brings a flight home."""

    def __init__(self, network: Network, uav: int, policy: Policy, guard: bool = True) -> None:
        self._network, self._uav, self._policy, self._spec = network, uav, policy, network.uavs.specs[uav]
        self._route, self._guarded = route_of(network, uav, _EFFORT), guard and self._spec.destination_m is not None
        if self._spec.destination_m is None:
            self._route = self._route._replace(home_m=0j, home_height_m=float(network.start_m()[uav, 2]))
        self._drain = Drain(power_table_w(network, uav), max_payload_w(network, uav))

    @torch.no_grad()
    def fly(self, position_m: np.ndarray, velocity_mps: np.ndarray, slots_left: int, aims: Aim, now: Aim) -> Flights:
        """From [B, 3] twice, with `aims` [B, K]. The rule flies for the users of `now` [B]."""
        network, route, (episodes, count) = self._network, self._route, aims.way.shape
        longest = _LONGEST_STEP * turn_m(network, self._uav) / self._spec.max_speed_mps / route.slot_s
        stretch = max(min(slots_left / _MOST_STEPS, longest) / route.every, 1.0)
        slots = round(slots_left / stretch)
        route = route._replace(slot_s=route.slot_s * (slots_left / slots))
        cockpit, lefts = Cockpit(network, self._uav, route.slot_s), range(slots, 0, -route.every)[:_MOST_STEPS]

        states = np.empty((len(lefts) + 1, 2, episodes, count + 1, 3))
        states[0], command_mps2 = np.array([position_m, velocity_mps])[:, :, None], np.empty(states.shape[2:])
        for step, left in enumerate(lefts):
            states[step + 1] = position_m, velocity_mps = states[step]
            command_mps2[:, :-1] = cockpit.steer(self._policy, position_m[:, :-1], velocity_mps[:, :-1], left, aims)
            command_mps2[:, -1] = pursuit_mps2(
                network, self._uav, states[step, :, :, -1], now.users_m, now.wanting, left, route.slot_s
            )
            until, held = left if self._guarded else _NEVER, min(left, route.every)
            _advance((episodes, count + 1), *states[step + 1], command_mps2, route, self._drain, until, held)
        seconds = np.minimum(lefts, route.every) * route.slot_s
        position_m, velocity_mps = states.transpose(1, 2, 3, 0, 4)
        return Flights(position_m, velocity_mps, seconds, lefts[-1] <= route.every)

    def bits(self, flights: Flights, rate_bps: Rate) -> np.ndarray:
        """[B, K + 1]"""
        steps = len(flights.seconds)
        count = min(steps, _MOST_SAMPLES)
        places_m = flights.position_m[:, :, ((np.arange(count) + 0.5) * steps / count).astype(int)]
        return np.stack([rate_bps(one).mean(-1) for one in places_m.swapaxes(0, 1)], 1) * flights.seconds.sum()

    def energy_j(self, flights: Flights) -> np.ndarray:
        """[B, K + 1], of propulsion."""
        acceleration_mps2 = np.diff(flights.velocity_mps, axis=2) / flights.seconds[:, None]
        power_w = self._network.propulsion_w(self._uav, flights.velocity_mps[:, :, :-1], acceleration_mps2)
        return power_w @ flights.seconds

    def faulty(self, flights: Flights, drawn_j: np.ndarray, left_s: float) -> np.ndarray:
        """[B, K + 1]: which flights miss the destination, enter a no-fly zone, or draw more than the battery holds.

        `drawn_j` is what each will have drawn by its end, but for the payload from now on.
        """
        spec, position_m = self._spec, flights.position_m
        beyond_j = self._drain.power_table_w[-1, :2].sum() * (left_s - flights.seconds.sum())
        faulty = drawn_j + beyond_j + self._drain.payload_w * left_s > (spec.battery_j or math.inf)
        if spec.destination_m is not None and flights.whole:
            faulty |= length(position_m[:, :, -1] - spec.destination_m) > spec.arrival_tolerance_m
        if keep_out := keep_out_of(self._network):
            faulty |= (keep_out.intrusion_m(position_m[:, :, :-1], np.diff(position_m, axis=2)) > -MARGIN_M).any((2, 3))
        return faulty


@kernel
def _advance(
    position_m: np.ndarray,
    velocity_mps: np.ndarray,
    command_mps2: np.ndarray,
    /,
    route: Route,
    drain: Drain,
    left: int,
    held: int,
) -> None:
    """Guard a command and hold it for `held` slots, in place: [3] thrice."""
    flat_mps2, up_mps2 = split(command_mps2)
    every = route.every if left <= held else held
    state = fly_step(route, drain, state_of(position_m, velocity_mps), flat_mps2, up_mps2, left, every, route.slot_s)[0]
    store(position_m, state.position_m, state.height_m)
    store(velocity_mps, state.velocity_mps, state.climb_mps)
