"""Flies the rest of a mission in the mind: once for each aim, and once as `greedy` would."""

import math
from typing import NamedTuple

import numpy as np

from netsim import Network
from netsim.compiled import kernel
from netsim.physics.arrays import length
from netsim.physics.kinematics import split, store
from netsim_agents.common.flight import max_payload_w
from netsim_agents.guards.economical_flight import Drain, fly_step, power_table_w
from netsim_agents.guards.route import Route, route_of
from netsim_agents.guards.way_home import state_of
from netsim_agents.learners.planner.aims import Aim, Rate
from netsim_agents.learners.planner.features import craft_of
from netsim_agents.learners.planner.policy import FrozenPolicy
from netsim_agents.learners.planner.steering import steer
from netsim_agents.optimisers.coverage import Coverage
from netsim_agents.optimisers.keep_out import MARGIN_M, keep_out_of
from netsim_agents.optimisers.missions import BURSTS, carried_bps, offered_bps
from netsim_agents.rules.flying import pursuit_mps2, served_by

MOST_STEPS = 256  # beyond this, steps are stretched, and then the rest of the mission is left out
_LONGEST_STEP = 0.25  # that stretching makes, in radians of the tightest turn
_MOST_SAMPLES = 50  # of the rate along a flight
_MOST_PLACES = 2000  # whose rates are worked out at once, which bounds the memory
_NEVER = 10**9  # slots left, with which the arrival guard has nothing to do
_EFFORT = 0.95  # the arrival guard's


class Flights(NamedTuple):
    """K + 1 for each of B episodes. The last is the rule's."""

    position_m: np.ndarray  # [B, K + 1, steps + 1, 3]
    velocity_mps: np.ndarray  # the same
    command_mps2: np.ndarray  # the same, before the guard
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

    def __init__(self, network: Network, uav: int, policy: FrozenPolicy, guard: bool = True) -> None:
        self._network, self._uav, self._policy, self._spec = network, uav, policy, network.uavs.specs[uav]
        self._route = network.shared(route_of, uav, _EFFORT)
        self._guarded = guard and self._spec.destination_m is not None
        if self._spec.destination_m is None:
            self._route = self._route._replace(home_m=0j, home_height_m=float(network.start_m()[uav, 2]))
        self._drain = Drain(network.shared(power_table_w, uav), max_payload_w(network, uav))

    def fly(
        self,
        position_m: np.ndarray,
        velocity_mps: np.ndarray,
        slots_left: int,
        aims: Aim,
        users_m: np.ndarray,
        wanting: np.ndarray,
    ) -> Flights:
        """From [B, 3] twice, with `aims` [B, K]. The rule sees all users' [B, U, 3] and [B, U]."""
        network, uav, route, (episodes, count) = self._network, self._uav, self._route, aims.way.shape
        craft, wanting = craft_of(network, uav), wanting & served_by(network, uav)
        longest = _LONGEST_STEP * craft.unit_m / self._spec.max_speed_mps / route.slot_s
        slots = round(slots_left / max(min(slots_left / MOST_STEPS, longest) / route.every, 1.0))
        slot_s, lefts = route.slot_s * (slots_left / slots), range(slots, 0, -route.every)[:MOST_STEPS]
        route, craft = route._replace(slot_s=slot_s), craft._replace(slot_s=slot_s)

        position, velocity, command = states = np.zeros((3, len(lefts) + 1, episodes, count + 1, 3))
        position[0], velocity[0] = position_m[:, None], velocity_mps[:, None]
        for step, left in enumerate(lefts):
            steer((episodes,), command[step], position[step], velocity[step], *aims, craft, self._policy, left, False)
            command[step, :, -1] = pursuit_mps2(network, uav, states[:2, step, :, -1], users_m, wanting, left, slot_s)
            after = states[:2, step + 1]
            after[:], until, held = states[:2, step], left if self._guarded else _NEVER, min(left, route.every)
            _advance((episodes,), after[0], after[1], command[step], route, self._drain, until, held)
        seconds = np.minimum(lefts, route.every) * slot_s
        position, velocity, command = states.transpose(0, 2, 3, 1, 4)
        return Flights(position, velocity, command, seconds, lefts[-1] <= route.every)

    def bits(self, flights: Flights, rate_bps: Rate) -> np.ndarray:
        """[B, K + 1]"""
        steps = len(flights.seconds)
        count = min(steps, _MOST_SAMPLES)
        places_m = flights.position_m[:, :, ((np.arange(count) + 0.5) * steps / count).astype(int)]
        groups = np.array_split(places_m, min(math.ceil(places_m.size / 3 / _MOST_PLACES), places_m.shape[1]), 1)
        rates_bps = np.concatenate([rate_bps(group.reshape(len(group), -1, 3)) for group in groups], 1)
        return rates_bps.reshape(places_m.shape[:-1]).mean(-1) * flights.seconds.sum()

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
    """Guard each flight's command and hold it for `held` slots, in place: [K + 1, 3] thrice."""
    every = route.every if left <= held else held
    for flight in range(len(command_mps2)):
        state, (flat_mps2, up_mps2) = state_of(position_m[flight], velocity_mps[flight]), split(command_mps2[flight])
        state = fly_step(route, drain, state, flat_mps2, up_mps2, left, every, route.slot_s)[0]
        store(position_m[flight], state.position_m, state.height_m)
        store(velocity_mps[flight], state.velocity_mps, state.climb_mps)
