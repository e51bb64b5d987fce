"""A trace as the steps that an environment would have given, for offline RL and imitation."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space

from netsim.control import Action, Controller, Observation, Setup
from netsim.control.action import FIELDS, initial_action, joined
from netsim.control.assignment import Assignment, assign
from netsim.control.slot import Slot
from netsim.errors import InputError
from netsim.learning.coding import Coding
from netsim.learning.mission import stand_in
from netsim.learning.options import Names, Options
from netsim.learning.own_spaces import member_of, stacked
from netsim.learning.scoring import RewardSource, Scoring
from netsim.network import Network
from netsim.nodes.decider import Remote
from netsim.running.replay import replay
from netsim.scenario import PARTS, Overrides

Encoder = Callable[[Observation, Action], Any]  # one episode's observation and commands -> a member of the space


@dataclass(frozen=True)
class Transitions:
    """Every array has a first axis of N steps. Where a space is a Dict, its field is a dict of such arrays."""

    observations: Any  #: from the reports that had arrived
    actions: Any  #: the nearest member of the action space to what was commanded
    rewards: np.ndarray  #: of the recorded commands
    next_observations: Any  #: a terminal step repeats its own observation
    terminals: np.ndarray  #: the mission ended
    timeouts: np.ndarray  #: the recording stopped
    episodes: np.ndarray  #: each step's episode
    commands: Action  #: exactly as they were issued, to every device
    observation_space: Space  #: the environment's
    action_space: Space  #: the environment's


def transitions(
    trace: str | Path,
    controls: Names | None = None,
    *,
    devices: Names | None = None,
    reward: RewardSource = None,
    encode: Encoder | None = None,
    models: Sequence[str] = (),
    overrides: Overrides = (),
    **options: Any,
) -> Transitions:
    """Replay a trace, with a step for each decision on `controls`. The options are the environment's.

    `encode` is the inverse of an `action` function of your own. `models` and `overrides` are those of `replay`.
    """
    onlooker = _Onlooker(controls, devices, reward, encode, Options.of(options))
    figures = replay(trace, models=models, overrides=overrides, onlooker=onlooker).figures
    steps, following = [], []
    for episode, own in enumerate(onlooker.episodes):
        finished = onlooker.finished[episode]
        steps += own if finished else own[:-1]  # what followed the last decision is not known
        following += own[1:] + own[-1:] if finished else own[1:]
    if not steps:
        raise InputError(f"{trace} holds no whole step")
    episodes, rewards = np.array([step.episode for step in steps]), np.array([step.reward for step in steps])
    last = np.append(episodes[1:] != episodes[:-1], True)
    terminals = last & onlooker.finished[episodes]
    for rank, index in enumerate(np.flatnonzero(terminals)):
        summary = {name: values[rank] for name, values in figures.items() if not np.isnan(values[rank])}
        rewards[index] += onlooker.scoring.final_reward(summary)
    observation_space, action_space = onlooker.spaces
    return Transitions(
        observations=stacked(observation_space, [step.seen for step in steps]),
        actions=stacked(action_space, [step.chosen for step in steps]),
        rewards=rewards,
        next_observations=stacked(observation_space, [step.seen for step in following]),
        terminals=terminals,
        timeouts=last & ~terminals,
        episodes=episodes,
        commands=joined(step.commands for step in steps),
        observation_space=observation_space,
        action_space=action_space,
    )


@dataclass
class _Step:
    episode: int
    seen: Any
    chosen: Any
    commands: Action
    reward: float = 0.0


class _Onlooker(Controller):
    """Takes the policy's place in a replay. It is asked when the policy would be, and sends nothing."""

    batched, label = True, "the transitions"

    def __init__(
        self,
        controls: Names | None,
        devices: Names | None,
        reward: RewardSource,
        encode: Encoder | None,
        options: Options,
    ) -> None:
        if options.guarded is not False:
            raise InputError("a trace holds the commands as they left any guards, so `guarded` has no use here")
        self._wanted, self._reward, self._encode, self._options = (controls, devices), reward, encode, options
        self.episodes: list[list[_Step]] = []

    def assignment(self, network: Network, finished: np.ndarray) -> Assignment:
        remote = stand_in(network, *self._wanted)
        own = assign(network, remote, lambda _: Remote(PARTS))[0]  # the trace's own controller is never loaded
        self.controls, self.finished = remote.controls, finished
        self._coding, self.scoring = Coding(network, own.indices, self._options), Scoring(network, (), self._reward)
        return Assignment(self, own.indices)

    def reset(self, setup: Setup) -> None:
        self._asked: Observation | None = None
        self._issued = initial_action(setup.network, (), None)
        self.scoring.reset()
        self.episodes.append([])

    def act(self, obs: Observation) -> Action:
        self._asked = obs
        return Action()

    def record(self, slot: Slot) -> None:
        if self._asked and slot.running:
            orders = {name: slot.rows[f"commands/{name}"] for name in self.setup.network.order_limits()}
            obs = dataclasses.replace(self._asked, issued=self._known(slot.issued))
            self._decided(obs, dataclasses.replace(slot.issued, **orders))
        if self.episodes[-1]:
            self.episodes[-1][-1].reward += float(self.scoring.reward([slot]))
        self._asked, self._issued = None, slot.issued

    def _known(self, issued: Action) -> Action:
        """Of this slot's commands, the policy would have seen only those of others who decide before it."""
        earlier = PARTS[: PARTS.index(self.setup.parts[-1]) + 1]
        before, now = vars(self._issued), vars(issued)
        merged = {name: self.setup.merged(part, before[name], now[name]) for part in earlier for name in FIELDS[part]}
        return dataclasses.replace(self._issued, **merged)

    def _decided(self, obs: Observation, commands: Action) -> None:
        coding = self._coding
        if not any(self.episodes):
            self.spaces = coding.spaces(obs)
        chosen = member_of(self.spaces[1], (self._encode or coding.actions.encode)(obs, commands), "the encoded action")
        self.episodes[-1].append(_Step(len(self.episodes) - 1, coding.observe(obs), chosen, commands))
