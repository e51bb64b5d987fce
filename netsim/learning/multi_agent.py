"""Many agents: their environment, and the controller that runs their trained policies."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from netsim.control import Action, Controller, Observation, Setup
from netsim.errors import InputError
from netsim.learning.agent import KINDS, Agent, AgentSource, listed
from netsim.learning.team import Team, TeamOptions, for_agent, side_by_side
from netsim.network import Network
from netsim.scenario import PARTS, ScenarioSource

if TYPE_CHECKING:
    from netsim.learning.parallel import ParallelNetworkEnv

Policy = Callable[[Any], Any]  # an agent's observation -> its action


def parallel_env(
    scenario: ScenarioSource | Network, agents: AgentSource = "stations", **options: Any
) -> "ParallelNetworkEnv":
    """A PettingZoo environment. `agents` is "stations", "uavs", "cells", or a list or dict of devices' names."""
    from netsim.learning.parallel import ParallelNetworkEnv  # PettingZoo is an extra

    return ParallelNetworkEnv(scenario, agents, **options)


class TeamController(Controller):
    """Runs policies that were trained in `parallel_env`. Give it the `agents` and options that the environment had.

    `policy` is one for all agents, or a dict by agent or group. It is given one episode's observation, or with
    `vectorised` those of all episodes along a first axis.
    """

    controls: tuple[str, ...] = PARTS
    batched = True

    def __init__(
        self,
        policy: Policy | Mapping[str, Policy],
        agents: AgentSource = "stations",
        vectorised: bool = False,
        **options: Any,
    ) -> None:
        if not all(map(callable, policy.values() if isinstance(policy, Mapping) else [policy])):
            raise InputError("policy must be a function from an observation to an action, or a dict of such functions")
        if isinstance(agents, str) and agents in KINDS:
            self.controls, self.devices = KINDS[agents], ()  # all of them, and in one controller under any view
        else:
            self.devices = tuple(name for _, names in listed(agents) for name in names)
        self._policy, self._agents, self._vectorised = policy, agents, vectorised
        self._options = TeamOptions.of(options)

    def reset(self, setup: Setup) -> None:
        if setup.device is not None:
            raise InputError("it passes no gradient, so it runs only on NumPy; give `rollout` device=None")
        agents = [agent for agent in self._options.agents(setup.network, self._agents) if _is_held(agent, setup)]
        self._team, policy = Team(setup.network, agents, self._options), self._policy
        self._team.reset(setup)
        self._policies = {
            x.name: for_agent(policy, x, "policy") if isinstance(policy, Mapping) else policy for x in agents
        }

    def act(self, obs: Observation) -> Action:
        seen = self._team.observe(obs)
        return self._team.command(obs, {name: self._chosen(self._policies[name], seen[name]) for name in seen})

    def _chosen(self, policy: Policy, seen: Any) -> Any:
        lead = self.setup.lead
        if bool(lead) == self._vectorised:
            return policy(seen)
        if self._vectorised:
            return _episode(policy(side_by_side([seen], 0)), 0)
        return side_by_side([policy(_episode(seen, index)) for index in range(lead[0])], 0)


def _is_held(agent: Agent, setup: Setup) -> bool:
    """False if a controller before this one has taken the agent's devices."""
    held = np.concatenate([np.isin(own, setup.indices(part)) for part, own in agent.indices.items()])
    if held.any() and not held.all():
        raise InputError(f"another controller has some of the devices of the agent {agent.name}")
    return bool(held.all())


def _episode(values: Any, index: int) -> Any:
    if isinstance(values, Mapping):
        return {name: _episode(x, index) for name, x in values.items()}
    return tuple(_episode(x, index) for x in values) if isinstance(values, tuple) else values[index]
