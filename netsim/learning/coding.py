"""Between a policy and a run: observations into a Gymnasium space, and actions out of one."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from netsim.control import Action, Controller, Observation, Setup
from netsim.errors import InputError
from netsim.learning.commands import Commands
from netsim.learning.continuous import ContinuousActions
from netsim.learning.discrete import DiscreteActions
from netsim.learning.features import Features
from netsim.learning.graph import Graph
from netsim.learning.guarding import Guards
from netsim.learning.options import Names, Observer, Options, names_of
from netsim.learning.own_spaces import OwnActions, OwnObservations, joined
from netsim.network import Network
from netsim.scenario import PARTS


class Coding:
    """For the devices in `indices`, which lists them for each part. Arrays may have a batch axis."""

    def __init__(self, network: Network, indices: dict[str, np.ndarray], options: Options) -> None:
        self.observe = _observations(network, indices, options)
        self.actions = _actions(Commands(network, indices), options)
        guarded = options.guarded
        self._guards = None if guarded is False else Guards(guarded if isinstance(guarded, Mapping) else {})

    def reset(self, setup: Setup) -> None:
        if self._guards:
            self._guards.reset(setup)

    def guarded(self, obs: Observation, action: Action) -> Action:
        return self._guards(obs, action) if self._guards else action


def _observations(
    network: Network, indices: dict[str, np.ndarray], options: Options
) -> Features | Graph | OwnObservations:
    if callable(options.observation):
        return OwnObservations(options.observation, options.observation_space)
    return Graph(network) if options.observation == "graph" else Features(network, indices, options.structured)


def _actions(commands: Commands, options: Options) -> ContinuousActions | DiscreteActions | OwnActions:
    range_db, levels_w = options.power_range_db, commands.network.stations.levels_w
    if range_db and all(len(levels_w[station]) for station in commands.stations):
        raise InputError("power_range_db has no effect: it needs a controlled station without power_levels_dbm")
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
