"""Flies one UAV: chooses the policy's aim, or that the rule does better, and follows that choice."""

import math

import numpy as np

from netsim import Observation, Setup
from netsim_agents.common.batches import flattened
from netsim_agents.learners.planner.aims import Aim, aims_of, users_only
from netsim_agents.learners.planner.course import Course
from netsim_agents.learners.planner.features import craft_of
from netsim_agents.learners.planner.lookahead import Flights, Lookahead, rate_model
from netsim_agents.learners.planner.policy import FrozenPolicy
from netsim_agents.learners.planner.steering import steer
from netsim_agents.learners.planner.watch import Watch

_LOYALTY = 1.001  # another flight must promise this many times the efficiency of the present one
_FAULTY = 1e-3  # of its worth is left to a flight that breaks a rule
_ON_COURSE_M = 1e-3
_CLOSE = 0.99  # little hangs on a choice if half of the aims promise this share of the best


class Navigator:
    """For one UAV, in B episodes. `aim` [B, 1] and `by_rule` [B] hold the choice. Only `fallback` allows the rule."""

    def __init__(self, setup: Setup, uav: int, policy: FrozenPolicy, guard: bool, fallback: bool) -> None:
        network, lead, episodes = setup.network, setup.lead, math.prod(setup.lead)
        self._network, self._lead, self._uav, self._policy = network, lead, uav, policy
        self._fallback, self._leash = fallback and policy.aimed, guard and not policy.aimed
        self._lookahead = Lookahead(network, uav, policy, guard)
        self._watch, self._course = Watch(network, uav, lead), Course(uav, episodes)
        nobody = np.zeros((episodes, 1, len(network.users)), bool)
        self.aim = users_only(network, uav, np.zeros((*nobody.shape, 3)), nobody)
        self.by_rule = np.full(episodes, self._fallback)

    def fly(
        self,
        obs: Observation,
        command_mps2: np.ndarray,
        position_m: np.ndarray,
        velocity_mps: np.ndarray,
        slots_left: int,
    ) -> None:
        """Fill in the policy's command for this UAV, which will act from this position and velocity: [B, V, 3] each."""
        uav, off_course_m = self._uav, self._course.follow(command_mps2, position_m, velocity_mps, obs.time_s)
        if not self._policy.aimed:
            users = (flattened(x, self._lead)[:, None] for x in (obs.users.position_m, obs.users.active))
            self.aim = users_only(self._network, uav, *users)
        elif (rows := self._watch.due(obs, off_course_m)).size and slots_left > 2:
            self._choose(obs, rows, position_m[rows], velocity_mps[rows], slots_left)
            off_course_m = self._course.follow(command_mps2, position_m, velocity_mps, obs.time_s)
        if (rows := (off_course_m > _ON_COURSE_M).nonzero()[0]).size:
            own_mps2, *state = (x[rows, uav, None] for x in (command_mps2, position_m, velocity_mps))
            craft, aim = craft_of(self._network, uav), self.aim.at(rows)
            steer(rows.shape, own_mps2, *state, *aim, craft, self._policy, slots_left, self._leash)
            command_mps2[rows, uav] = own_mps2[:, 0]

    def _choose(
        self, obs: Observation, rows: np.ndarray, position_m: np.ndarray, velocity_mps: np.ndarray, slots_left: int
    ) -> None:
        """Fly the present aim, each new one and the rule in the mind, and take the best."""
        network, uav, each, wanting = self._network, self._uav, np.arange(len(rows)), self._watch.wanting(rows)
        known = obs.users.position_m, obs.station_positions_m, obs.uavs.energy_j
        users_m, stations_m, spent_j = (flattened(x, self._lead)[rows].astype(float) for x in known)
        rate_bps = rate_model(network, uav, position_m, users_m, wanting, stations_m)
        fresh = aims_of(network, uav, position_m[:, uav], users_m, wanting, rate_bps)
        aims = Aim(*(np.concatenate([kept[rows], new], 1) for kept, new in zip(self.aim, fresh, strict=True)))
        flights = self._lookahead.fly(position_m[:, uav], velocity_mps[:, uav], slots_left, aims, users_m, wanting)

        bits = self._watch.bits[rows] + self._lookahead.bits(flights, rate_bps)
        worth = self._efficiency(flights, bits, spent_j, slots_left)
        worth[:, 0] *= self._watch.has_chosen(rows)
        worth[:, -1] *= self._fallback
        worth[each, np.where(self.by_rule[rows], -1, 0)] *= _LOYALTY
        best = worth[:, :-1].argmax(1)
        self.by_rule[rows] = worth[:, -1] >= worth[each, best]
        for kept, chosen in zip(self.aim, aims.at(each, best), strict=True):
            kept[rows, 0] = chosen
        self._course.set(rows, obs.time_s, flights.seconds[0], np.stack([x[each, best] for x in flights[:3]], 2))
        # Where the aims differ much, a change of aim on the way can gain too.
        close = (worth[:, 1:-1] >= _CLOSE * worth.max(1, keepdims=True)).mean(1) >= 0.5
        self._watch.chose(rows, flights.seconds.sum(), close & ~self.by_rule[rows] & flights.whole, users_m)

    def _efficiency(self, flights: Flights, bits: np.ndarray, spent_j: np.ndarray, slots_left: int) -> np.ndarray:
        """[B, K + 1], over the whole episode, given what each UAV has spent [B, V]."""
        network, energy_j = self._network, self._lookahead.energy_j(flights)
        # Other UAVs are taken to spend what this one would under the rule.
        others_j = spent_j.sum(-1, keepdims=True) + (len(network.uavs) - 1) * energy_j[:, -1:]
        drawn_j, left_s = spent_j[:, self._uav, None] + energy_j, slots_left * network.scenario.time.slot_s
        worth = (bits + 1) / (others_j + energy_j)
        worth[:, :-1] *= np.where(self._lookahead.faulty(flights, drawn_j, left_s)[:, :-1], _FAULTY, 1)
        return worth
