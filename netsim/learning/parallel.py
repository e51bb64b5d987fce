"""Any scenario as a PettingZoo environment, alone or on the engine's batch axis."""

import math
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle
from gymnasium.vector.utils import batch_space

from netsim.errors import InputError
from netsim.learning.agent import AgentSource, agents_of, takes_agent
from netsim.learning.coding import observations_for
from netsim.learning.environment import METADATA
from netsim.learning.mission import Mission, plain
from netsim.learning.options import Observer, Options
from netsim.learning.rewards import AgentReward
from netsim.learning.scoring import RewardSource, Scoring, TeamScoring
from netsim.learning.split import batch_of
from netsim.learning.team import Team, TeamOptions
from netsim.network import Network
from netsim.running.run import network_of
from netsim.scenario import PARTS, Overrides, ScenarioSource

try:
    from pettingzoo import ParallelEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; parallel_env needs it: pip install pettingzoo", name=error.name) from None


class _TeamMission(Mission):
    without_batches = "leave out num_envs"

    def __init__(
        self,
        lead: tuple[int, ...],
        scenario: ScenarioSource | Network,
        agents: AgentSource,
        overrides: Overrides = (),
        state: Observer | str | None = None,
        state_space: Space | None = None,
        **options: Any,
    ) -> None:
        network = network_of(scenario, overrides)
        for name in options.keys() & {"controls", "devices"}:
            raise InputError(f"`agents` says what is controlled, so {name} has no use here")
        self.agents = agents_of(network, agents, options.get("max_users"))
        controls = [part for part in PARTS if any(len(agent.indices[part]) for agent in self.agents)]
        super().__init__(lead, network, controls, devices=[x for one in self.agents for x in one.devices], **options)
        self._state = _state_for(network, state, state_space, options.get("structured", False))
        self.state_space = self._state.space(self._simulation.cast.remote.overview)

    def state(self) -> Any:
        if self._shown is None:
            raise ResetNeeded("no episode has begun; call reset first")
        return self._state(self._simulation.cast.remote.overview)

    def _coding_for(self, options: dict[str, Any]) -> Team:
        return Team(self.network, self.agents, TeamOptions.of(options))

    def _scoring_for(self, reward: RewardSource) -> Scoring:
        own = AgentReward() if reward is None else reward
        if takes_agent(own, 2) and not isinstance(own, type):
            return TeamScoring(self.network, self._lead, own, self.agents)
        return super()._scoring_for(reward)


class ParallelNetworkEnv(ParallelEnv, EzPickle):
    """All agents decide at the same moment, and end together. With `num_envs`, every value has that first axis."""

    metadata = METADATA | {"name": "netsim_v0", "is_parallelizable": True}

    def __init__(
        self,
        scenario: ScenarioSource | Network,
        agents: AgentSource = "stations",
        *,
        num_envs: int | None = None,
        jobs: int = 1,
        **options: Any,
    ) -> None:
        EzPickle.__init__(self, scenario, agents, num_envs=num_envs, jobs=jobs, **options)  # for wrappers that copy it
        if num_envs is not None:
            mission = batch_of(_TeamMission, num_envs, scenario, agents, jobs=jobs, **options)
        elif jobs == 1:
            mission = _TeamMission((), scenario, agents, **options)
        else:
            raise InputError("jobs shares out a batch, so it needs num_envs")
        self._mission, self.network, self.num_envs = mission, mission.network, num_envs
        self._lead = () if num_envs is None else (num_envs,)
        self.agent = {agent.name: agent for agent in mission.agents}
        self.possible_agents, self.agents, self.render_mode = list(self.agent), list[str](), mission.render_mode
        self.single_observation_spaces, self.single_action_spaces = mission.spaces
        self.single_state_space = mission.state_space
        self.observation_spaces, self.action_spaces = (
            {name: self._batched(space) for name, space in spaces.items()} for spaces in mission.spaces
        )
        self.state_space = self._batched(self.single_state_space)

    def _batched(self, space: Space) -> Space:
        return space if self.num_envs is None else batch_space(space, self.num_envs)

    def observation_space(self, agent: str) -> Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict[str, Any], dict[str, dict]]:
        seen = self._mission.reset(seed, np.random.default_rng())
        self.agents = list(self.possible_agents)
        return seen, {name: {} for name in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        step, names = self._mission.step(actions), self.possible_agents
        self.agents = [] if self._mission.over else self.agents
        shape = (len(names), *self._lead)
        each = [np.broadcast_to(x, shape) for x in (step.reward, step.terminated, step.truncated)]
        rewards, terminated, truncated = (
            dict(zip(names, x.copy() if self._lead else x.tolist(), strict=True)) for x in each
        )
        info = step.info if self._lead else _without_nan(plain(step.info))
        return step.seen, rewards, terminated, truncated, {name: dict(info) for name in names}

    def state(self) -> Any:
        """The whole network, as one controller with a shared view would see it."""
        return self._mission.state()

    def render(self) -> Any:
        frames = self._mission.frames()
        return frames and (tuple(frames) if self._lead else frames[0])

    def close(self) -> None:
        self._mission.close()


def _without_nan(info: dict[str, Any]) -> dict[str, Any]:
    """A figure with no value is None, since PettingZoo takes two NaNs for runs that differ."""
    return {
        name: _without_nan(x) if isinstance(x, dict) else None if isinstance(x, float) and math.isnan(x) else x
        for name, x in info.items()
    }


def _state_for(network: Network, state: Observer | str | None, space: Space | None, structured: bool) -> Any:
    try:
        options = Options(structured=structured, observation=state, observation_space=space)
    except InputError as error:
        raise InputError(str(error).replace("observation", "state")) from None
    return observations_for(
        network, {part: np.array([*network.devices(part).values()], int) for part in PARTS}, options
    )
