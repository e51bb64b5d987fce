"""Chooses, every few seconds, which aim the policy flies by, or that the rule does better."""

import numpy as np

from netsim import Observation, Setup
from netsim_agents.common.batches import flattened
from netsim_agents.learners.planner.aims import Aim, aims_of, turn_m
from netsim_agents.learners.planner.lookahead import Lookahead, rate_model
from netsim_agents.learners.planner.policy import Policy
from netsim_agents.optimisers.replanning import MEMORY_S

_INTERVAL = 1.25  # between choices, in radians of the tightest turn
_MOST_CHOICES = 12  # within the time that it looks ahead
_LOYALTY = 1.001  # another flight must promise this many times the efficiency of the present one
_FAULTY = 1e-3  # of its worth is left to a flight that breaks a rule


class Navigator:
    """For one UAV, in B episodes. `aim` and `by_rule` [B] hold the choice. Without `fallback` it is never the rule."""

    def __init__(self, setup: Setup, uav: int, policy: Policy, guard: bool, fallback: bool) -> None:
        self._network, self._lead, self._uav, self._fallback = setup.network, setup.lead, uav, fallback
        network, episodes = setup.network, int(np.prod(setup.lead))
        self._lookahead, self._slot_s = Lookahead(network, uav, policy, guard), network.scenario.time.slot_s
        self._interval_s = _INTERVAL * turn_m(network, uav) / network.uavs.specs[uav].max_speed_mps
        self._wanted_s = np.full((episodes, len(network.users)), -np.inf)  # when each user last had data
        self._next_s, self._bits, self._counted_s = np.full(episodes, np.inf), np.zeros(episodes), 0.0
        nowhere_m, nobody = np.zeros((*self._wanted_s.shape, 3)), np.zeros(self._wanted_s.shape, bool)
        blank = aims_of(network, uav, nowhere_m[:, 0], nowhere_m, nobody, lambda place_m: 0 * place_m[..., 0])
        self.aim, self.by_rule = blank.at(np.arange(episodes), 0), np.full(episodes, fallback)

    def update(self, obs: Observation, position_m: np.ndarray, velocity_mps: np.ndarray, slots_left: int) -> None:
        """Choose anew where it is time to, or a user is first heard of. The command will act from [B, V, 3] twice."""
        secondary = self._network.users.secondary
        reported = obs.users.position_m, obs.users.active, obs.users.rate_bps, obs.uavs.energy_j
        users_m, active, rate_bps, spent_j = (flattened(x, self._lead) for x in reported)
        self._bits += rate_bps[:, secondary].sum(-1) * (obs.time_s - self._counted_s)
        newcomers = active & secondary & np.isinf(self._wanted_s)
        self._wanted_s[active & secondary], self._counted_s = obs.time_s, obs.time_s
        due = np.flatnonzero((obs.time_s >= self._next_s) | newcomers.any(-1))
        if due.size and slots_left > 2:
            wanting = self._wanted_s[due] >= obs.time_s - MEMORY_S
            state = position_m[due], velocity_mps[due], users_m[due].astype(float), wanting, spent_j[due]
            seen_s = self._choose(due, slots_left, *state, flattened(obs.station_positions_m, self._lead)[due])
            self._next_s[due] = obs.time_s + max(self._interval_s, seen_s / _MOST_CHOICES) - self._slot_s / 2

    def _choose(
        self,
        rows: np.ndarray,
        slots_left: int,
        position_m: np.ndarray,
        velocity_mps: np.ndarray,
        users_m: np.ndarray,
        wanting: np.ndarray,
        spent_j: np.ndarray,
        stations_m: np.ndarray,
    ) -> float:
        """Take the flight of most bits per joule over the whole episode. Gives the time that it looked ahead."""
        network, uav, lookahead, each = self._network, self._uav, self._lookahead, np.arange(len(rows))
        rate_bps = rate_model(network, uav, position_m, users_m, wanting, stations_m)
        fresh = aims_of(network, uav, position_m[:, uav], users_m, wanting, rate_bps)
        aims = Aim(*(np.concatenate([kept[rows, None], new], 1) for kept, new in zip(self.aim, fresh, strict=True)))
        flights = lookahead.fly(position_m[:, uav], velocity_mps[:, uav], slots_left, aims, fresh.at(each, 0))

        energy_j = lookahead.energy_j(flights)
        # Other UAVs are taken to spend what this one would under the rule.
        others_j = spent_j.sum(-1, keepdims=True) + (len(network.uavs) - 1) * energy_j[:, -1:]
        worth = (self._bits[rows, None] + lookahead.bits(flights, rate_bps) + 1) / (others_j + energy_j)
        faulty = lookahead.faulty(flights, spent_j[:, uav, None] + energy_j, slots_left * self._slot_s)
        worth[:, :-1] *= np.where(faulty[:, :-1], _FAULTY, 1)
        worth[:, 0] *= np.isfinite(self._next_s[rows])  # the first choice has no aim to keep
        worth[:, -1] *= self._fallback
        worth[each, np.where(self.by_rule[rows], -1, 0)] *= _LOYALTY
        best = worth[:, :-1].argmax(1)
        self.by_rule[rows] = worth[:, -1] >= worth[each, best]
        for kept, chosen in zip(self.aim, aims.at(each, best), strict=True):
            kept[rows] = chosen
        return float(flights.seconds.sum())
