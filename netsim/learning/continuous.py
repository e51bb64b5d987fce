"""The default action: numbers in [-1, 1], as one Box or as a Dict of its entries."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from netsim.compiled import formula, kernel
from netsim.control import Action, Observation
from netsim.errors import InputError, note
from netsim.learning.commands import Commands, are_choices, numbers
from netsim.learning.roster import padded
from netsim.physics.arrays import TINY, cis


class ContinuousActions:
    def __init__(self, commands: Commands, structured: bool, power_range_db: float | None) -> None:
        self._commands, self._structured, self._range_db = commands, structured, float(power_range_db or 0)
        network, stations, own = commands.network, commands.network.stations, commands.stations
        antennas, one = stations.antennas[own].max(initial=0), commands.of_one
        radio = len(one(own)), network.subchannels, commands.depth
        # The entries that are choices, with how many values each can take.
        choices = {name: one(counts) for name, counts in commands.orders.counts.items()}
        if not commands.paired.all():
            choices["user"] = np.broadcast_to(1 + one(commands.roster.counts)[:, None, None], radio)
        self._choices = {name: counts for name, counts in choices.items() if counts.size}
        shapes = {
            "acceleration": (len(one(commands.uavs)), 2 + commands.climbs),
            "beam": (*radio, antennas * (antennas > 1), 2),
            "phase": (len(one(commands.surfaces)), network.elements),
            **commands.settings.shapes(len(one(commands.surfaces))),
            "power": radio,
            **{name: counts.shape for name, counts in self._choices.items()},
        }
        self._shapes = {name: tuple(map(int, shape)) for name, shape in sorted(shapes.items()) if math.prod(shape)}
        ends = [0, *itertools.accumulate(map(math.prod, self._shapes.values()))]
        self._places = dict(zip(self._shapes, itertools.starmap(slice, itertools.pairwise(ends)), strict=True))
        self._size, layers = ends[-1], np.arange(1, commands.depth + 1)
        self._counts = np.zeros(self._size)  # of the values that each entry can take, or 0 if it is no choice
        for name, counts in self._choices.items():
            self._counts[self._places[name]] = counts.ravel()
        self._in_order = layers * (layers <= commands.roster.counts[:, None, None])
        self._levels_w, self._levels = padded([stations.levels_w[station] for station in own], float)
        self._budget_w, self._layers = stations.max_power_w[own].astype(float), commands.layers
        top_w = self._budget_w if self._range_db else 2 * self._budget_w / (network.subchannels * self._layers)
        self._top_w = np.minimum(top_w, stations.max_link_w[own])  # of one transmission

    def space(self) -> spaces.Space:
        if not self._structured:
            return spaces.Box(-1, 1, (self._size,))
        parts: dict[str, Any] = {name: spaces.Box(-1, 1, shape) for name, shape in self._shapes.items()}
        return spaces.Dict(parts | {name: spaces.MultiDiscrete(counts) for name, counts in self._choices.items()})

    def decode(self, obs: Observation, chosen: Any) -> Action:
        """Numbers beyond [-1, 1] are clipped."""
        lead, commands, fields = obs.users.active.shape[:-1], self._commands, {}
        parts = (self._named if self._structured else self._cut)(chosen, lead + commands.agents)
        if commands.agents:
            parts = {name: x.reshape(*lead, -1, *self._shapes[name][1:]) for name, x in parts.items()}
        if "acceleration" in parts:
            fields["acceleration_mps2"] = commands.acceleration_mps2(obs, parts["acceleration"])
        if "phase" in parts:
            fields["coefficients"] = commands.coefficients(
                obs, cis(np.pi * parts["phase"]), parts.get("split"), parts.get("gain")
            )
        if "power" in parts:
            power = np.ascontiguousarray(parts["power"])
            user = np.array(parts["user"] if "user" in parts else (power > -1) * self._in_order, order="C")
            power_w = np.empty(power.shape)
            limits = self._layers, self._budget_w, self._top_w, self._levels_w, self._levels
            _allocate(lead, power, user, power_w, commands.roster.users(obs), *limits, self._range_db)
            pairs = parts["beam"] if "beam" in parts else np.zeros((*power.shape, 1, 2))
            fields |= commands.radio(obs, user, power_w, np.ascontiguousarray(pairs).view(complex)[..., 0])
        orders = {name: commands.orders.decode(obs, name, parts[name]) for name in commands.orders.counts}
        return Action(**fields, **orders)

    def _named(self, chosen: Any, lead: tuple[int, ...]) -> dict[str, np.ndarray]:
        if not isinstance(chosen, Mapping) or chosen.keys() != self._shapes.keys():
            raise InputError(f"the action must be a dict of {', '.join(self._shapes)}")
        parts = {name: numbers(name, chosen[name], lead + shape) for name, shape in self._shapes.items()}
        for name, counts in self._choices.items():
            if not are_choices(parts[name], counts):
                meaning = "idle, or count from 1 through the station's own users"
                raise InputError(f"{name} must be 0 for {meaning if name == 'user' else 'no order, or count from 1'}")
        return {name: x.astype(int) if name in self._choices else x.clip(-1, 1) for name, x in parts.items()}

    def _cut(self, chosen: Any, lead: tuple[int, ...]) -> dict[str, np.ndarray]:
        flat = numbers("the action", chosen, (*lead, self._size)).flatten()
        _clip_and_choose((), flat, self._counts)
        flat = flat.reshape(*lead, -1)
        parts = {name: flat[..., self._places[name]].reshape(lead + shape) for name, shape in self._shapes.items()}
        return parts | {name: parts[name].astype(int) for name in self._choices}

    def encode(self, obs: Observation, action: Action) -> Any:
        """The nearest action of the space to one episode's commands."""
        commands = self._commands
        parts = {name: commands.orders.encode(obs, name, action) for name in commands.orders.counts}
        if "acceleration" in self._shapes:
            parts["acceleration"] = commands.steering(obs, action.acceleration_mps2)
        if "phase" in self._shapes:
            parts["phase"] = np.angle(action.coefficients[commands.surfaces]) / np.pi
            parts |= commands.settings.encode(obs, action.coefficients)
        if "power" in self._shapes:
            schedule, power_w, beams = commands.transmissions(obs, action)
            users = np.insert(commands.roster.users(obs), 0, -1, -1)
            user = (schedule[..., None] == users[:, None, None]).argmax(-1)
            parts |= {"user": user} if "user" in self._shapes else {}
            parts["power"] = np.where(user > 0, self._power(power_w), -1)
            if "beam" in self._shapes:
                unit = (beams / np.sqrt(power_w + TINY)[..., None])[..., : self._shapes["beam"][-2]]
                parts["beam"] = np.stack([unit.real, unit.imag], -1)
        if not self._structured:
            parts |= {name: _centre(parts[name], counts) for name, counts in self._choices.items()}
        parts = {name: x if x.dtype.kind == "i" else x.clip(-1, 1).astype(np.float32) for name, x in parts.items()}
        return parts if self._structured else np.concatenate([parts[name].ravel() for name in self._shapes])

    def _power(self, power_w: np.ndarray) -> np.ndarray:
        share = power_w / self._top_w[:, None, None]
        power = 1 + 2 * 10 * np.log10(share + TINY) / self._range_db if self._range_db else 2 * share - 1
        for row in np.flatnonzero(self._levels):
            levels_w = self._levels_w[row, : self._levels[row]]
            power[row] = _centre(abs(power_w[row, ..., None] - levels_w).argmin(-1), len(levels_w))
        if not self._range_db and (power > 1.01).any():
            note("some recorded powers are over two equal shares, and are clipped; power_range_db would keep them")
        return power


@formula
def _interval(value: Any, count: Any) -> Any:
    """Which of `count` equal parts of [-1, 1] holds each value, as a real number."""
    return np.minimum(np.floor((value + 1) / 2 * count), count - 1)


def _centre(interval: np.ndarray, count: Any) -> np.ndarray:
    return (2 * interval + 1) / count - 1


@kernel
def _clip_and_choose(flat: np.ndarray, /, counts: np.ndarray) -> None:
    for action in flat.reshape(-1, len(counts)):
        for entry in range(len(counts)):
            value = min(max(action[entry], -1.0), 1.0)
            action[entry] = _interval(value, counts[entry]) if counts[entry] else value


@kernel
def _allocate(
    power: np.ndarray,
    user: np.ndarray,
    power_w: np.ndarray,
    users: np.ndarray,
    /,
    layers: np.ndarray,
    budget_w: np.ndarray,
    top_w: np.ndarray,
    levels_w: np.ndarray,
    levels: np.ndarray,
    range_db: float,
) -> None:
    """`user` [S, D, L] comes as 0 or a place from 1 in each station's row of `users`, and leaves as that user."""
    stations, subchannels, most_layers = user.shape
    for row in range(stations):
        for d in range(subchannels):
            for layer in range(most_layers):
                place = user[row, d, layer] - 1
                user[row, d, layer] = users[row, place] if place >= 0 and layer < layers[row] else -1
                asked = power[row, d, layer]
                if user[row, d, layer] < 0:
                    power_w[row, d, layer] = 0.0
                elif levels[row]:
                    power_w[row, d, layer] = levels_w[row, int(_interval(asked, levels[row]))]
                elif range_db:
                    power_w[row, d, layer] = top_w[row] * 10 ** ((asked - 1) / 2 * range_db / 10)
                else:
                    power_w[row, d, layer] = top_w[row] * (1 + asked) / 2
        total_w = power_w[row].sum()
        if not levels[row] and total_w > budget_w[row]:
            for d in range(subchannels):
                for layer in range(most_layers):
                    power_w[row, d, layer] *= budget_w[row] / total_w
