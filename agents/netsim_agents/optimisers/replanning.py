"""Flights for the rest of a mission, planned for users who stay where they last reported, and planned again."""

import math
from dataclasses import dataclass, replace

import numpy as np

from netsim import Network, Observation, Setup
from netsim.physics.arrays import length
from netsim_agents.common.flight import max_payload_w
from netsim_agents.guards import Arrival
from netsim_agents.guards.route import FLIGHT_RISK
from netsim_agents.guards.timing import hold_slots
from netsim_agents.optimisers.missions import BURSTS, FlightSearch, mission_of, offered_bps
from netsim_agents.optimisers.objectives import Objective
from netsim_agents.optimisers.routes import resampled
from netsim_agents.optimisers.trajectory import Mission
from netsim_agents.rules.flying import Pursuit

_MOST_STEPS = 400  # a longer mission is planned in steps of several slots
_MOST_LINKS, _LEAST_SAMPLES = 1000, 25  # the cost of a step grows with users times samples
MEMORY_S = 10.0  # a user is planned for until this long after it last had data
_FAR = 5  # times `moved_m`: users who have come this far may be better served by another tour
_SELDOM = 3  # times `replan_s`: the least time between searches of new tours
_ON_COURSE = 1e-6  # in m and m/s
_CATCH_UP_S = 3.0  # the time in which a UAV makes up for being off course


@dataclass(frozen=True)
class _Flight:
    """One UAV's plan, from `slot` to the mission's end."""

    slot: int
    position_m: np.ndarray  # [T + 1, 3]
    velocity_mps: np.ndarray  # [T + 1, 3]
    power_w: np.ndarray  # [T]
    proven: bool  # flown exactly, it keeps every limit and arrives

    def holds(self, slot: int, position_m: np.ndarray, velocity_mps: np.ndarray) -> bool:
        """Whether it still leads home from this state."""
        now = slot - self.slot
        off = length(self.position_m[now] - position_m) + length(self.velocity_mps[now] - velocity_mps)
        return self.proven and bool(off < _ON_COURSE)


class Replanning:
    """Call it with each flight decision of one episode. UAVs without a plan fly as `greedy`'s do."""

    def __init__(self, setup: Setup, objective: Objective, replan_s: float, moved_m: float) -> None:
        self._network = network = setup.network
        time = network.scenario.time
        self._uavs, self._pursuit, self._arrival = setup.uavs.tolist(), Pursuit(setup), Arrival(setup)
        self._slot_s, self._replan_slots, self._moved_m = time.slot_s, replan_s / time.slot_s, moved_m
        self._every = time.every(network.scenario.part("flight").period_s)
        self._lag = network.timing.command_lag_quantile("flight", 0.5)
        self._reliable = not hold_slots(network, "flight", FLIGHT_RISK)
        self._flights: dict[int, _Flight] = {}
        self._wanted_s = np.full(len(network.users), -np.inf)  # when each user last had data
        self._next_plan = self._next_search = 0.0  # the first slots in which it may plan, and try tours, again
        self._planned_for_m = self._explored_for_m = np.full((len(network.users), 3), np.inf)
        self._rate_bps = np.zeros(network.slots)  # what the plans expected
        self._objective, self._bits = objective, np.zeros(len(network.users))
        self.plans = 0

    def wanting(self, obs: Observation) -> np.ndarray:
        """[U]: the secondary users to plan for."""
        self._wanted_s[obs.users.active] = obs.time_s
        return (self._wanted_s >= obs.time_s - MEMORY_S) & self._network.users.secondary

    def path_m(self, position_m: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Where the UAVs will be in these slots; those without a plan stay put: [V, 3], [X] -> [X, V, 3]."""
        path_m = np.repeat(position_m[None], len(slots), 0)
        for uav, flight in self._flights.items():
            path_m[:, uav] = flight.position_m[np.maximum(slots - flight.slot, 0)]
        return path_m

    def __call__(self, obs: Observation, bits: np.ndarray) -> np.ndarray:
        """Accelerations [V, 3], given what each user has got so far [U]."""
        wanting, self._bits = self.wanting(obs), bits
        slot, command_mps2 = obs.slot + self._lag, self._pursuit(obs)
        if slot >= self._network.slots or not obs.due("flight"):
            return self._arrival(obs, command_mps2)
        state = self._ahead(obs)
        self._replan(obs, slot, state, wanting)
        for uav, flight in self._flights.items():
            command_mps2[uav] = self._following_mps2(flight, slot, *state[:, uav])
        return self._arrival(obs, command_mps2, self._reliable and self._on_course(slot, state))

    def _ahead(self, obs: Observation) -> np.ndarray:
        """[2, V, 3]: positions and velocities in the slot in which this decision will act."""
        state = np.array([obs.uavs.position_m, obs.uavs.velocity_mps], float)
        self._arrival.fly_ahead(obs.slot, *state)
        return state

    def _on_course(self, slot: int, state: np.ndarray) -> bool:
        return all(uav in self._flights and self._flights[uav].holds(slot, *state[:, uav]) for uav in self._uavs)

    def _replan(self, obs: Observation, slot: int, state: np.ndarray, wanting: np.ndarray) -> None:
        """Plan again if users have moved, come or gone, or if a UAV is off course."""
        if not wanting.any() or slot < self._next_plan or self._network.slots - slot < 3:
            return
        users_m = np.where(wanting[:, None], obs.users.position_m, np.inf)
        if _furthest_m(users_m, self._planned_for_m) < self._moved_m and self._on_course(slot, state):
            return
        explore = _furthest_m(users_m, self._explored_for_m) >= _FAR * self._moved_m
        explore &= slot >= self._next_search
        for uav in self._uavs:
            self._plan(obs, uav, slot, state, wanting, explore)
        self._planned_for_m, self.plans = users_m, self.plans + 1
        # A search that finds nothing, as on a battery that cannot last, is costly and seldom worth repeating.
        self._next_plan = slot + self._replan_slots * (1 if len(self._flights) == len(self._uavs) else 4**self.plans)
        if explore:
            self._explored_for_m, self._next_search = users_m, slot + _SELDOM * self._replan_slots

    def _plan(
        self, obs: Observation, uav: int, slot: int, state: np.ndarray, wanting: np.ndarray, explore: bool
    ) -> None:
        """One UAV's new flight, while the others keep theirs. The old one stays if it holds and is no worse."""
        network, old = self._network, self._flights.get(uav)
        mission = self._rest_of_mission(obs, uav, slot, state)
        steps = min(mission.slots, _MOST_STEPS)
        coarse = replace(mission, slots=steps, slot_s=mission.slot_s * (mission.slots / steps))
        edges, slots = np.linspace(0, mission.slots, steps + 1), np.arange(mission.slots + 1)
        uavs_m = self.path_m(state[0], slot + edges[:-1].astype(int))
        users_m, steady = (np.broadcast_to(x, (steps, *x.shape)) for x in (obs.users.position_m, wanting))
        aims = _demand_bps(network, obs, wanting), self._objective, self._bits
        search = FlightSearch(network, uav, users_m, steady, uavs_m, True, coarse, *aims, portable_m=obs.portable_m)

        kept_mps = [] if old is None else [old.velocity_mps[slot - old.slot :]]
        starts_mps = [resampled(kept, slots, edges) for kept in kept_mps]
        starts_mps += search.starts_mps() if explore or old is None else []
        (found_mps,) = search.best(starts_mps, quick=True)
        flights = [_flown(mission, slot, resampled(found_mps, edges, slots))]
        if old is not None and old.holds(slot, *state[:, uav]):
            flights.append(_flown(mission, slot, kept_mps[0]))
        elif not coarse.allows(found_mps):
            return

        sampled = edges[coarse.samples].astype(int)
        rates_bps = [np.interp(slots[:-1], sampled, search.rate_bps(one.position_m[sampled])) for one in flights]
        ranks = [
            (one.proven, mission.value(rate_bps, one.power_w)) for one, rate_bps in zip(flights, rates_bps, strict=True)
        ]
        best = ranks.index(max(ranks))
        self._flights[uav], self._rate_bps[slot:] = flights[best], rates_bps[best]

    def _rest_of_mission(self, obs: Observation, uav: int, slot: int, state: np.ndarray) -> Mission:
        """Efficiency is that of the whole episode, so it counts what has been carried and spent."""
        network, whole = self._network, mission_of(self._network, uav)
        left, lag_s = network.slots - slot, self._lag * self._slot_s
        power_w = np.array([network.propulsion_w(v, moving, 0 * moving) for v, moving in enumerate(state[1])])
        spent_j, to_spend_j = obs.uavs.energy_j + power_w * lag_s, power_w * left * self._slot_s
        for other, flight in self._flights.items():
            to_spend_j[other] = flight.power_w[slot - flight.slot :].sum() * self._slot_s
        unreserved_j = max_payload_w(network, uav) * obs.time_s  # the payload's draw so far is in `spent_j`
        return replace(
            whole,
            start_m=state[0, uav],
            start_mps=state[1, uav],
            slots=left,
            tolerance_m=whole.tolerance_m * (1.0 if self._reliable else 0.2),
            battery_j=max(whole.battery_j + unreserved_j - spent_j[uav], 1e-9),
            others_j=spent_j.sum() + np.delete(to_spend_j, uav).sum(),
            earlier_bits=0.0 if self._objective.balances else self._rate_bps[:slot].sum() * self._slot_s,
            per_joule=self._objective.per_joule,
            most_samples=int(np.clip(_MOST_LINKS // len(network.users), _LEAST_SAMPLES, whole.most_samples)),
        )

    def _following_mps2(
        self, flight: _Flight, slot: int, position_m: np.ndarray, velocity_mps: np.ndarray
    ) -> np.ndarray:
        """The plan's own acceleration on course, and otherwise one that leads back to it."""
        now = slot - flight.slot
        slots = min(self._every, self._network.slots - slot)
        behind_m = flight.position_m[now + 1] - position_m - velocity_mps * self._slot_s
        wanted_mps = flight.velocity_mps[now + slots] + behind_m / max(_CATCH_UP_S, 3 * self._every * self._slot_s)
        return (wanted_mps - velocity_mps) / (slots * self._slot_s)


def _flown(mission: Mission, slot: int, velocity_mps: np.ndarray) -> _Flight:
    states = mission.states(velocity_mps)
    position_m = np.vstack([states[:, 0], states[-1, 0] + states[-1, 1] * mission.slot_s])
    return _Flight(
        slot, position_m, velocity_mps, mission.power_w(states[:, 1], states[:, 2]), mission.allows(velocity_mps)
    )


def _furthest_m(users_m: np.ndarray, before_m: np.ndarray) -> float:
    """The longest way that a user has come: [U, 3] each, infinite for those who are not planned for."""
    now, before = np.isfinite(users_m[:, 0]), np.isfinite(before_m[:, 0])
    return math.inf if (now != before).any() else float(length(users_m[now] - before_m[now]).max())


def _demand_bps(network: Network, obs: Observation, wanting: np.ndarray) -> float:
    """The traffic that the scenario states, with the backlog; infinite for a full buffer, or if it states none."""
    backlog_bps = obs.users.queue_bits[wanting].sum() / (obs.slots_left * network.scenario.time.slot_s)
    return BURSTS * float(offered_bps(network)[wanting].sum() + backlog_bps)
