"""Between a policy and a run: observations into a Gymnasium space, and actions out of one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space

from netsim.control import Action, Controller, Observation, Setup
from netsim.control.action import joined
from netsim.learning.commands import Commands
from netsim.learning.continuous import ContinuousActions
from netsim.learning.discrete import DiscreteActions
from netsim.learning.features import Features
from netsim.learning.graph import Graph
from netsim.learning.guarding import guards_for
from netsim.learning.options import Names, Observer, Options, names_of
from netsim.learning.own_spaces import OwnActions, OwnObservations
from netsim.network import Network
from netsim.scenario import PARTS


class Coding:
    """For the devices in `indices`, which lists them for each part. Arrays may have a batch axis."""

    def __init__(self, network: Network, indices: dict[str, np.ndarray], options: Options) -> None:
        options.require_effect(network, indices["radio"])
        self.observe = observations_for(network, indices, options)
        self.actions = actions_for(Commands(network, indices), options)
        self._guards = guards_for(options)

    def reset(self, setup: Setup) -> None:
        if self._guards:
            self._guards.reset(setup)

    def spaces(self, example: Observation) -> tuple[Space, Space]:
        return self.observe.space(example), self.actions.space()

    def command(self, obs: Observation, chosen: Any) -> Action:
        return self.guarded(obs, self.actions.decode(obs, chosen))

    def guarded(self, obs: Observation, action: Action) -> Action:
        return self._guards(obs, action) if self._guards else action


def observations_for(
    network: Network, indices: dict[str, np.ndarray], options: Options
) -> Features | Graph | OwnObservations:
    if callable(options.observation):
        return OwnObservations(options.observation, options.observation_space)
    return Graph(network) if options.observation == "graph" else Features(network, indices, options.structured)


def actions_for(commands: Commands, options: Options) -> ContinuousActions | DiscreteActions | OwnActions:
    range_db = options.power_range_db
    if callable(options.action):
        assert options.action_space is not None
        return OwnActions(options.action, options.action_space, commands, range_db)
    if options.action:
        return DiscreteActions(commands, options.action == "discrete", range_db)
    return ContinuousActions(commands, options.structured, range_db)


class PolicyController(Controller):
    """Runs a policy that was trained in the environment. Give it the options that the environment had.

    `policy` maps one episode's observation to its action.
    """

    controls: tuple[str, ...] = PARTS
    batched = True

    def __init__(
        self,
        policy: Callable[[Any], Any],
        controls: Names | None = None,
        devices: Names | None = None,
        structured: bool = False,
        observation: Observer | str | None = None,
        **options: Any,
    ) -> None:
        self.controls = self.controls if controls is None else names_of(controls)
        self.devices = None if devices is None else names_of(devices)
        self._policy = policy
        self._options = Options.of(options | {"structured": structured, "observation": observation})

    def reset(self, setup: Setup) -> None:
        self._coding = Coding(setup.network, {part: setup.indices(part) for part in PARTS}, self._options)
        self._coding.reset(setup)

    def act(self, obs: Observation) -> Action:
        lead = self.setup.lead
        action = joined(self._decide(obs.episode(index)) for index in range(lead[0])) if lead else self._decide(obs)
        return self._coding.guarded(obs, action)

    def _decide(self, obs: Observation) -> Action:
        return self._coding.actions.decode(obs, self._policy(self._coding.observe(obs)))
