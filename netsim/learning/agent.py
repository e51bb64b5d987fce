"""Who the agents of a multi-agent environment are, and which devices each commands."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from netsim.control import Observation
from netsim.control.cells import cells
from netsim.errors import InputError, require_whole
from netsim.learning.options import Names, names_of
from netsim.learning.seats import Seats, cell_stations
from netsim.network import Network
from netsim.network.network import MAX_USERS
from netsim.scenario import PARTS
from netsim.scenario.schema import entry_of

AgentSource = str | Sequence[Names] | Mapping[str, Names]
KINDS = {"stations": ("radio",), "uavs": ("flight",), "cells": PARTS}  # with the parts that such agents control


@dataclass(frozen=True, eq=False)
class Agent:
    """It commands the UAVs, surfaces and stations at these indices. Functions of your own are given it."""

    name: str
    uavs: np.ndarray
    surfaces: np.ndarray
    stations: np.ndarray
    network: Network
    max_users: int | None = None

    @property
    def indices(self) -> dict[str, np.ndarray]:
        return dict(zip(PARTS, (self.uavs, self.surfaces, self.stations), strict=True))

    @cached_property
    def devices(self) -> tuple[str, ...]:
        return tuple(self.network.names(part)[index] for part, own in self.indices.items() for index in own)

    @cached_property
    def only_jams(self) -> bool:
        return bool(len(self.stations) and self.network.stations.jammer[self.stations].all())

    def serves(self, serving: np.ndarray) -> np.ndarray:
        """[..., U] -> [..., U]: the users of its stations, and of the cells of its UAVs and surfaces."""
        return self._serving[serving]

    def users(self, obs: Observation) -> np.ndarray:
        """[..., X]: the user in each seat of its stations, or else of its UAVs or surfaces; -1 in an empty one."""
        return self._seats(obs).reshape(*obs.serving.shape[:-1], -1)

    @cached_property
    def _serving(self) -> np.ndarray:
        each = [cell_stations(self.network, part)[own] for part, own in self.indices.items()]
        return np.concatenate(each).sum(0) > 0

    @cached_property
    def _seats(self) -> Seats:
        part = next(part for part in ("radio", "flight", "surface") if len(self.indices[part]))
        return Seats(self.network, part, self.indices[part], self.max_users)


def agents_of(network: Network, source: AgentSource, max_users: int | None = None) -> list[Agent]:
    if max_users is not None:
        require_whole("max_users", max_users, 1, MAX_USERS)
    taken: dict[tuple[str, int], str] = {}
    agents = []
    for name, devices in _teams(network, source):
        for part, index in devices:
            if (part, index) in taken:
                device = network.names(part)[index]
                raise InputError(f"{device} is given twice: to the agents {taken[part, index]} and {name}")
            taken[part, index] = name
        indices = (np.array(sorted(index for kind, index in devices if kind == part), int) for part in PARTS)
        uavs, surfaces, stations = indices
        agents.append(Agent(name, uavs, surfaces, stations, network, max_users))
    if not agents:
        raise InputError(
            f"agents={source!r} gives no agent: {network.scenario.name} has nothing of that kind to command"
        )
    return agents


def listed(source: AgentSource) -> list[tuple[str | None, tuple[str, ...]]]:
    """Each entry's name, if it has one, and the names of its devices."""
    if not isinstance(source, Mapping | list | tuple):
        kinds = ", ".join(map(repr, KINDS))
        raise InputError(f"agents must be {kinds}, or a list or dict of devices' names, not {source!r}")
    entries = source.items() if isinstance(source, Mapping) else [(None, entry) for entry in source]
    for _, entry in entries:
        if not (isinstance(entry, str | list | tuple) and entry and all(isinstance(name, str) for name in entry)):
            raise InputError(f"an agent must be a device's name or a list of names, not {entry!r}")
    return [(name, names_of(entry)) for name, entry in entries]


def _teams(network: Network, source: AgentSource) -> list[tuple[str, list[tuple[str, int]]]]:
    """Each agent's name, and the part and index of each of its devices."""
    commanded = [(part, index) for part in PARTS for index in network.devices(part).values()]
    if source == "cells":
        cell = network.shared(cells)
        firsts = sorted({cell[part][index] for part, index in commanded})
        return [
            (network.stations.names[first], [x for x in commanded if cell[x[0]][x[1]] == first]) for first in firsts
        ]
    if isinstance(source, str) and source in KINDS:
        return [(network.names(part)[index], [(part, index)]) for part, index in commanded if part in KINDS[source]]
    commanded += [("radio", index) for index in network.jammers().values()]
    known, teams = {(part, index): network.names(part)[index] for part, index in commanded}, []

    def called(name: str) -> list[tuple[str, int]]:
        if found := [device for device, own in known.items() if name in (own, entry_of(own))]:
            return found
        names = ", ".join(dict.fromkeys(map(entry_of, known.values())))
        raise InputError(f"{network.scenario.name} has no commanded device named {name}; it has {names}")

    for label, names in listed(source):
        devices = [device for name in names for device in called(name)]
        if label is None and len(names) == 1 and names[0] not in known.values():  # a group, with an agent for each
            teams += [(known[device], [device]) for device in devices]
        else:
            teams.append((names[0] if label is None else label, devices))
    return teams


def takes_agent(function: Any, arguments: int) -> bool:
    """Whether a function needs more than the arguments that the Gymnasium environment would give it."""
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return callable(function)
    except ValueError:  # compiled, with no signature
        pass
    return False


def bound(function: Callable[..., Any], arguments: int, agent: Agent) -> Callable[..., Any]:
    """With the agent as its last argument, if it takes one."""
    return (lambda *given: function(*given, agent)) if takes_agent(function, arguments) else function
