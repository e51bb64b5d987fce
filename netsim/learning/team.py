"""Between many agents' policies and a run. Like agents are observed and decoded together, which keeps a step fast."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space

from netsim.control import Action, Observation, Setup
from netsim.control.action import FIELDS, ORDERS
from netsim.control.view import View
from netsim.errors import InputError, require_whole
from netsim.learning.agent import Agent, AgentSource, agents_of, bound
from netsim.learning.agent_features import AgentFeatures
from netsim.learning.coding import actions_for
from netsim.learning.commands import Commands
from netsim.learning.features import BOUND
from netsim.learning.guarding import guards_for
from netsim.learning.options import Options
from netsim.learning.own_spaces import OwnObservations, space_like
from netsim.learning.roster import obeying
from netsim.learning.seats import Seating, station_kind
from netsim.network import Network
from netsim.scenario import PARTS
from netsim.scenario.schema import entry_of


@dataclass(frozen=True)
class TeamOptions(Options):
    """A space may be a dict with one for each agent."""

    max_users: int | None = None
    neighbours: int = 3

    def __post_init__(self) -> None:
        require_whole("neighbours", self.neighbours, 1, 1000)
        if self.observation == "graph":
            raise InputError('a graph holds the whole network, so it is no agent\'s observation; try state="graph"')

    def of_agent(self, agent: Agent) -> Options:
        own = {field.name: getattr(self, field.name) for field in dataclasses.fields(Options)}
        for name, arguments in (("observation", 1), ("action", 2)):
            space = own[f"{name}_space"]
            if isinstance(space, dict):
                own[f"{name}_space"] = for_agent(space, agent, f"{name}_space")
            if callable(own[name]):
                own[name] = bound(own[name], arguments, agent)
        return Options(**own)

    def agents(self, network: Network, source: AgentSource) -> list[Agent]:
        return agents_of(network, source, self.max_users)


def for_agent(each: Mapping[str, Any], agent: Agent, what: str) -> Any:
    """The entry under an agent's name, or its group's."""
    for name in (agent.name, entry_of(agent.name)):
        if name in each:
            return each[name]
    raise InputError(f"{what} has no entry for the agent {agent.name}")


class Team:
    """The engine shows one controller the views of all its agents together, and this parts them again."""

    def __init__(self, network: Network, agents: Sequence[Agent], options: TeamOptions) -> None:
        self.agents = agents
        self._shared = network.scenario.control.view == "shared"
        own = {agent.name: options.of_agent(agent) for agent in agents}
        options.require_effect(network, _indices(agents)["radio"])
        alone = callable(options.action) or (options.guarded is not False and not self._shared)
        alike: dict[Any, list[Agent]] = {}
        for agent in agents:  # a surface's setting changes the channels that its agent sees
            alike.setdefault(agent.name if alone or len(agent.surfaces) else _kind(agent), []).append(agent)
        self._groups = [_Group(network, group, options, own[group[0].name]) for group in alike.values()]
        self._observers = [
            (agent.name, _Sight(network, [agent]), OwnObservations(one.observation, one.observation_space))
            for agent, one in zip(agents, own.values(), strict=True)
            if callable(one.observation)
        ]
        # Guards that know of every agent's choice would pass it on, so each agent has its own unless that is allowed.
        self._guards = [guards_for(options) for _ in range(1 if self._shared else len(self._groups))]

    def reset(self, setup: Setup) -> None:
        self._setup = setup
        for guards, group in zip(self._guards, self._groups, strict=False):
            if guards:
                guards.reset(setup if self._shared else _narrowed(setup, group.indices))

    def spaces(self, example: Observation) -> tuple[dict[str, Space], dict[str, Space]]:
        """Each agent's observation space, and its action space."""
        seen = self.observe(example)
        far = self._setup.relayed()
        observations = {name: observer.space(sight(example, far)) for name, sight, observer in self._observers}
        actions = {agent.name: copy.deepcopy(group.actions.space()) for group in self._groups for agent in group.agents}
        return observations or {name: space_like(x, BOUND) for name, x in seen.items()}, {x: actions[x] for x in seen}

    def observe(self, obs: Observation) -> dict[str, Any]:
        far = self._setup.relayed()
        whole = len(self._groups) == 1  # then the engine's view is already the group's
        self._views = [obs if whole else group.sight(obs, far) for group in self._groups]
        if self._observers:
            return {name: observer(sight(obs, far)) for name, sight, observer in self._observers}
        seen: dict[str, Any] = dict.fromkeys(agent.name for agent in self.agents)
        for group, view in zip(self._groups, self._views, strict=True):
            seen.update(zip(group.names, group.features(view, far or view), strict=True))
        return seen

    def command(self, obs: Observation, chosen: Any) -> Action:
        """From each agent's choice, for the observation that was last given to `observe`."""
        names = [agent.name for agent in self.agents]
        if not isinstance(chosen, Mapping) or chosen.keys() != {*names}:
            given = f"those of {', '.join(map(str, chosen))}" if isinstance(chosen, Mapping) else type(chosen).__name__
            raise InputError(
                f"the actions must be a dict with one for each of {', '.join(names)}; not {given or 'none'}"
            )
        actions = [group.decode(view, chosen) for group, view in zip(self._groups, self._views, strict=True)]
        if not self._shared and self._guards[0]:
            each = zip(self._guards, self._views, actions, strict=True)
            return self._merged(obs, [guards(view, action) for guards, view, action in each if guards])
        action = self._merged(obs, actions)
        return self._guards[0](obs, action) if self._guards[0] else action

    def _merged(self, obs: Observation, actions: list[Action]) -> Action:
        """Each group's rows of its own Action. Where only some send a field, the others repeat their last command."""
        if len(actions) == 1:
            return actions[0]
        fields, every = {}, (slice(None),) * (obs.serving.ndim - 1)
        for group, action in zip(self._groups, actions, strict=True):
            given = vars(self._setup.checked(action))
            for part, own in group.indices.items():
                for name in (name for name in FIELDS[part] if len(own) and given[name] is not None):
                    if name not in fields:
                        fields[name] = getattr(obs.issued, name).copy()
                    fields[name][(*every, own)] = given[name][(*every, own)]
            for name in (name for name in ORDERS if given[name] is not None):
                served = np.isin(obs.serving, group.indices["radio"])
                fields.setdefault(name, np.full(given[name].shape, -1))[served] = given[name][served]
        return Action(**fields)


class _Sight:
    """What some agents may know, out of what the whole team does."""

    def __init__(self, network: Network, agents: Sequence[Agent]) -> None:
        self._view = View(network, _indices(agents))
        devices = [device for agent in agents for device in agent.devices]
        self._addresses = {"controllers", *devices, *map(entry_of, devices)}

    def __call__(self, obs: Observation, far: Observation | None) -> Observation:
        view = obs if far is None else self._view(obs, far)
        if not view.messages:
            return view
        return dataclasses.replace(view, messages=tuple(x for x in view.messages if x.receiver in self._addresses))


class _Group:
    """Agents with the same spaces, whose actions mean the same."""

    def __init__(self, network: Network, agents: list[Agent], options: TeamOptions, own: Options) -> None:
        self.agents, self.names, self.indices = agents, [agent.name for agent in agents], _indices(agents)
        seating = Seating(network, self.indices, options.max_users, options.neighbours)
        self.sight = _Sight(network, agents)
        self.features = AgentFeatures(seating, self.indices, len(agents), options.structured)
        together = Commands(network, self.indices, seating, len(agents))
        self._together = actions_for(together, own) if len(agents) > 1 else None
        first = agents[0].indices
        seating = Seating(network, first, options.max_users, options.neighbours) if self._together else seating
        self.actions = actions_for(Commands(network, first, seating), own)

    def decode(self, view: Observation, chosen: Mapping[str, Any]) -> Action:
        each = [chosen[name] for name in self.names]
        if not self._together:
            return self._alone(view, self.names[0], each[0])
        try:
            return self._together.decode(view, side_by_side(each, view.serving.ndim - 1))
        except (ValueError, TypeError):  # trying them one by one says whose fault it is
            for name, one in zip(self.names, each, strict=True):
                self._alone(view, name, one)
            raise

    def _alone(self, view: Observation, name: str, chosen: Any) -> Action:
        try:
            return self.actions.decode(view, chosen)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None


def side_by_side(each: list[Any], axis: int) -> Any:
    """Arrays, or dicts of them, along a new axis."""
    if not isinstance(each[0], Mapping):
        return np.moveaxis(np.array(each), 0, axis)
    if any(not isinstance(one, Mapping) or one.keys() != each[0].keys() for one in each):
        raise ValueError("the actions have different keys")
    return {name: side_by_side([one[name] for one in each], axis) for name in each[0]}


def _indices(agents: Sequence[Agent]) -> dict[str, np.ndarray]:
    return {part: np.concatenate([agent.indices[part] for agent in agents]) for part in PARTS}


def _kind(agent: Agent) -> tuple:
    network, stations = agent.network, agent.network.stations
    obeys = [network.users.can_join & obeying(network, order) for order in network.order_limits()]
    return tuple(bool(network.uavs.specs[uav].altitude_m) for uav in agent.uavs), *(
        (
            station_kind(network, one),
            (stations.max_power_w[one], stations.max_link_w[one], *stations.levels_w[one]),
            *(who[one].any() for who in obeys),
        )
        for one in agent.stations
    )


def _narrowed(setup: Setup, indices: dict[str, np.ndarray]) -> Setup:
    """For some of a controller's devices, which cannot know what the rest are sent."""
    later = {part: setup.later[part] | {*setup.indices(part).tolist()} - {*indices[part].tolist()} for part in PARTS}
    uavs, surfaces, stations = indices.values()
    return dataclasses.replace(setup, uavs=uavs, surfaces=surfaces, stations=stations, later=later)
