"""What the slots of one step earn, and their figures."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from netsim.control.metric import Metric
from netsim.control.slot import Rows, Slot
from netsim.errors import InputError, RunError
from netsim.learning.agent import Agent, bound
from netsim.learning.rewards import Reward
from netsim.metrics import BUILT_IN
from netsim.metrics.built_in import misses_m
from netsim.network import Network
from netsim.physics.arrays import every

RewardSource = Callable[[Rows, Network], Any] | Metric | str | None
# The built-in figures that mean something over a single slot.
_OF_A_SLOT = ("sum_rate_bps", "primary_rate_bps", "throughput_bps", "pu_violation_rate", "energy_j", "cuts")


class Scoring:
    """`lead` is () or (B,)."""

    def __init__(self, network: Network, lead: tuple[int, ...], reward: RewardSource) -> None:
        self._network, self._lead, self._given = network, lead, Reward() if reward is None else reward
        self._figures = {name: _measuring(BUILT_IN[name], network) for name in _OF_A_SLOT}
        self._own = {name: f"metrics/{name}" for name, metric in network.metrics.items() if not metric.reads}
        self._applying: dict[str, Metric] = {}  # those of the figures that apply, once a slot has shown which
        self._shown = {"rate_bps": "users/rate_bps"} | self._own
        self._read = {*self._shown.values()}.union(*(one.reads for one in self._figures.values()))
        names = [*network.metrics, *_OF_A_SLOT]
        if not (callable(self._given) or isinstance(reward, Metric) or (isinstance(reward, str) and reward in names)):
            raise InputError(f"reward must be a function, a netsim.Metric or one of {', '.join(names)}; not {reward!r}")
        if isinstance(reward, type):
            raise InputError(f"reward must be an instance, as in {reward.__name__}(), not the class")
        self.reset()

    def reset(self) -> None:
        given, network = self._given, self._network
        if isinstance(given, str):
            given = _MetricReward(given, (self._figures | network.metrics)[given], network, self._own.get(given))
        elif isinstance(given, Metric):
            given = _MetricReward(type(given).__name__, given, network, None)
        self._reward = given

    def reward(self, slots: Sequence[Slot]) -> np.ndarray:
        """[...]"""
        return _finite(sum(map(self._slot_reward, slots)), f"in slot {slots[0].index}")

    def final_reward(self, summary: Rows) -> np.ndarray:
        """What is added to an episode's last step, from its figures."""
        final = getattr(self._reward, "final", None)
        return _finite(final(summary, self._network) if final else 0.0, "at the mission's end")

    def _slot_reward(self, slot: Slot) -> np.ndarray:
        if every(slot.running):
            return self._earned(slot.rows)
        if not slot.running.any():
            return np.zeros(self._lead)
        return np.where(slot.running, self._earned(slot.rows), 0.0)

    def _earned(self, rows: Rows) -> np.ndarray:
        return self._checked(self._reward(rows, self._network))

    def _checked(self, reward: Any) -> np.ndarray:
        if np.shape(reward) != self._lead:
            raise RunError(f"the reward has shape {np.shape(reward)}; expected {self._lead}, a number for each episode")
        return np.asarray(reward, float)[()]

    def figures(self, slots: Sequence[Slot]) -> Rows:
        """Those that apply, as if these slots were an episode; each user's rate; and the scenario's metrics' values."""
        mean, count = dict(slots[0].rows), np.float64(slots[0].running)
        if len(slots) > 1:
            count = np.sum([slot.running for slot in slots], 0)
            for name in self._read & mean.keys():
                mean[name] = (np.sum([slot.rows[name] for slot in slots], 0).T / np.maximum(count, 1)).T
        mean["duration_s"] = count * self._network.scenario.time.slot_s
        if not self._applying:
            readable = [(name, one) for name, one in self._figures.items() if mean.keys() >= {*one.reads}]
            self._applying = {name: one for name, one in readable if one.episode(mean) is not None}
        figures = {name: one.episode(mean) for name, one in self._applying.items()}
        return figures | {name: mean[dataset] for name, dataset in self._shown.items()}


class TeamScoring(Scoring):
    """For a reward that takes an agent as its last argument. Rewards are [agents, ...]."""

    _given: Any

    def __init__(self, network: Network, lead: tuple[int, ...], reward: Any, agents: Sequence[Agent]) -> None:
        self._agents = agents
        super().__init__(network, lead, reward)

    def reset(self) -> None:
        self._flown_m = np.zeros((*self._lead, len(self._network.uavs), 3))

    def reward(self, slots: Sequence[Slot]) -> np.ndarray:
        for slot in slots if self._network.uavs else ():
            moved_m = slot.rows["uavs/velocity_mps"] * self._network.scenario.time.slot_s
            self._flown_m += np.where(np.asarray(slot.running)[..., None, None], moved_m, 0.0)
        return np.broadcast_to(super().reward(slots), (len(self._agents), *self._lead))

    def _earned(self, rows: Rows) -> np.ndarray:
        return np.array([self._checked(self._given(rows, self._network, agent)) for agent in self._agents])

    def final_reward(self, summary: Rows) -> np.ndarray:
        """In each agent's summary, `arrival_error_m` is that of its own UAVs."""
        rewards, missed_m = np.zeros((len(self._agents), *self._lead)), misses_m(self._flown_m, self._network)
        for row, agent in enumerate(self._agents if hasattr(self._given, "final") else ()):
            own_m = np.max([np.zeros(self._lead), *(missed_m[uav] for uav in agent.uavs if uav in missed_m)], 0)
            rewards[row] = bound(self._given.final, 2, agent)(summary | {"arrival_error_m": own_m}, self._network)
        return _finite(rewards, "at the mission's end")


def _finite(reward: Any, when: str) -> np.ndarray:
    if not every(abs(reward) < np.inf):
        raise RunError(f"the reward is not finite {when}")
    return np.asarray(reward)


def _measuring(metric: Metric, network: Network) -> Metric:
    """A copy, since a metric may keep state through an episode."""
    own = copy.deepcopy(metric)
    own.network = network
    return own


class _MetricReward:
    """A metric's slot value; where that is more than a number, its figure over the one slot.

    `dataset` is the row that holds the value, if the run has measured it already.
    """

    def __init__(self, name: str, metric: Metric, network: Network, dataset: str | None) -> None:
        self._name, self._metric, self._dataset = name, _measuring(metric, network), dataset

    def __call__(self, rows: Rows, network: Network) -> Any:
        metric, lead = self._metric, rows["users/rate_bps"].shape[:-1]
        if not metric.reads:
            value = np.asarray(rows[self._dataset] if self._dataset else metric.slot(rows, network), float)
            return value if value.shape == lead else metric.episode(value)
        mean = rows | {"duration_s": np.full(lead, network.scenario.time.slot_s)}
        figure = metric.episode(mean) if mean.keys() >= {*metric.reads} else None
        if figure is None:
            raise InputError(f"the reward {self._name} does not apply to a slot of {network.scenario.name}")
        return figure
