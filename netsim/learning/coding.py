"""Gymnasium spaces for a network, and the translation to and from them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from netsim.control import Action, Controller, Observation, Setup
from netsim.errors import InputError
from netsim.learning.features import BOUND, Features
from netsim.network import Network
from netsim.physics.arrays import cis, norm2
from netsim.physics.kinematics import direction, spatial, split

Observer = Callable[[Observation], Any]  # one episode's observation -> an array, or a dict of arrays
Names = str | Sequence[str]


def names_of(names: Names) -> tuple[str, ...]:
    return tuple(names.split("+") if isinstance(names, str) else names)


def _bin(value: np.ndarray, count: Any) -> np.ndarray:
    """Which of `count` equal parts of [-1, 1] holds each value."""
    return np.minimum(((value + 1) / 2 * count).astype(int), count - 1)


class Coding:
    """For the devices in `indices`, which lists them for each part. Arrays may have a batch axis."""

    def __init__(
        self, network: Network, indices: dict[str, np.ndarray], structured: bool, observer: Observer | None
    ) -> None:
        self._network, self._structured, self._observer = network, structured, observer
        self._uavs, self._surfaces, self._stations = indices["flight"], indices["surface"], indices["radio"]
        self._features = Features(network, indices)
        climbs = any(network.uavs.specs[uav].altitude_m for uav in self._uavs)
        antennas = network.stations.antennas[self._stations].max(initial=0)
        radio = len(self._stations), network.subchannels, network.layers
        shapes = {
            "acceleration": (len(self._uavs), 2 + climbs),
            "beam": (*radio, antennas * (antennas > 1), 2),
            "phase": (len(self._surfaces), network.elements),
            "power": radio,
            "user": radio,
        }
        self._shapes = {name: tuple(map(int, shape)) for name, shape in shapes.items() if math.prod(shape)}
        self._choices = np.array([1 + len(network.stations.members[s]) for s in self._stations], int)[:, None, None]

    def action_space(self) -> spaces.Space:
        parts: dict[str, Any] = {name: spaces.Box(-1, 1, shape) for name, shape in self._shapes.items()}
        if not self._structured:
            return spaces.Box(-1, 1, (sum(map(math.prod, self._shapes.values())),))
        if "user" in parts:
            parts["user"] = spaces.MultiDiscrete(np.broadcast_to(self._choices, self._shapes["user"]))
        return spaces.Dict(parts)

    def observation_space(self, example: Observation) -> spaces.Space:
        """From one episode's observation."""
        seen, bound = self.observe(example), np.inf if self._observer else BOUND
        if isinstance(seen, dict):
            return spaces.Dict({name: spaces.Box(-bound, bound, values.shape) for name, values in seen.items()})
        return spaces.Box(-bound, bound, seen.shape)

    def observe(self, obs: Observation) -> Any:
        lead = obs.users.active.shape[:-1]
        if not self._observer:
            features = self._features(obs)
            return (
                features if self._structured else np.concatenate([x.reshape(*lead, -1) for x in features.values()], -1)
            )
        if lead:
            return _stacked([self.observe(obs.episode(index)) for index in range(lead[0])])
        seen = self._observer(obs)
        if isinstance(seen, Mapping):
            return {name: np.array(values, np.float32, ndmin=1) for name, values in seen.items()}
        return np.array(seen, np.float32, ndmin=1)

    def action(self, obs: Observation, chosen: Any) -> Action:
        """Numbers beyond [-1, 1] are clipped."""
        parts, fields = self._parts(chosen, obs.users.active.shape[:-1]), {}
        if "acceleration" in parts:
            fields["acceleration_mps2"] = self._acceleration(obs, parts["acceleration"])
        if "phase" in parts:
            fields["coefficients"] = coefficients = np.array(obs.issued.coefficients)
            coefficients[..., self._surfaces, :] = cis(np.pi * parts["phase"])
        if "user" in parts:
            fields["schedule"], fields["beams"] = self._radio(obs, parts)
        return Action(**fields)

    def _parts(self, chosen: Any, lead: tuple[int, ...]) -> dict[str, np.ndarray]:
        if self._structured:
            if not isinstance(chosen, Mapping) or chosen.keys() != self._shapes.keys():
                raise InputError(f"the action must be a dict of {', '.join(self._shapes)}")
            parts = {name: _numbers(name, chosen[name], lead + shape) for name, shape in self._shapes.items()}
            if "user" in parts and ((parts["user"] % 1 != 0) | (parts["user"] // self._choices != 0)).any():
                raise InputError("user must be 0 for idle, or count from 1 through the station's own users")
            return {name: x.astype(int) if name == "user" else x.clip(-1, 1) for name, x in parts.items()}
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        pieces = np.split(_numbers("the action", chosen, (*lead, int(ends[-1]))).clip(-1, 1), ends[:-1], -1)
        parts = {name: x.reshape(lead + shape) for (name, shape), x in zip(self._shapes.items(), pieces, strict=True)}
        return parts | {"user": _bin(parts["user"], self._choices)} if "user" in parts else parts

    def _acceleration(self, obs: Observation, chosen: np.ndarray) -> np.ndarray:
        """Ahead, left and up, in units of the limit."""
        limits_mps2 = np.array([self._network.uavs.specs[uav].max_acceleration_mps2 for uav in self._uavs])[:, None]
        heading = direction(split(obs.uavs.velocity_mps[..., self._uavs, :])[0])
        flat, up = (chosen[..., 0] + 1j * chosen[..., 1]) * heading, chosen[..., 2:].sum(-1)
        acceleration_mps2 = np.array(obs.issued.acceleration_mps2)
        acceleration_mps2[..., self._uavs, :] = spatial(flat, up) * limits_mps2
        return acceleration_mps2

    def _radio(self, obs: Observation, parts: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        stations, schedule, beams = (
            self._network.stations,
            np.array(obs.issued.schedule),
            np.zeros_like(obs.issued.beams),
        )
        for row, station in enumerate(self._stations):
            user = np.append(-1, stations.members[station])[parts["user"][..., row, :, :]]
            user, power = np.where(stations.layer_mask[station], user, -1), parts["power"][..., row, :, :]
            levels_w, antennas = stations.levels_w[station], stations.antennas[station]
            if levels_w.size:
                power_w = levels_w[_bin(power, len(levels_w))] * (user >= 0)
            else:  # 0 is an equal share, and the whole is scaled down to the budget
                shares = (1 + power) * (user >= 0)
                equal = self._network.subchannels * stations.layers[station]
                power_w = (
                    stations.max_power_w[station] * shares / np.maximum(shares.sum((-2, -1), keepdims=True), equal)
                )
            aim = np.ones((*power.shape, antennas), complex)
            if antennas > 1:
                asked = parts["beam"][..., row, :, :, :antennas, :] @ np.array([1, 1j])
                aim = np.where(norm2(asked)[..., None] > 1e-12, asked, aim)
            schedule[..., station, :, :] = user
            beams[..., station, :, :, :antennas] = aim * np.sqrt(power_w / norm2(aim))[..., None]
        return schedule, beams


def _numbers(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None
    if values.shape != shape:
        raise InputError(f"{name} has shape {values.shape}; expected {shape}")
    if np.isnan(values).any():
        raise InputError(f"{name} holds NaN")
    return values


def _stacked(each: list[Any]) -> Any:
    if isinstance(each[0], Mapping):
        return {name: np.stack([one[name] for one in each]) for name in each[0]}
    return np.stack(each)


class PolicyController(Controller):
    """Runs a policy that was trained in the environment. Give it the arguments that the environment had.

    `policy` maps one episode's observation to its action.
    """

    controls: tuple[str, ...] = ("flight", "surface", "radio")
    batched = True

    def __init__(
        self,
        policy: Callable[[Any], Any],
        controls: Names | None = None,
        devices: Names | None = None,
        structured: bool = False,
        observation: Observer | None = None,
    ) -> None:
        self.controls = self.controls if controls is None else names_of(controls)
        self.devices = None if devices is None else names_of(devices)
        self._policy, self._structured, self._observer = policy, structured, observation

    def reset(self, setup: Setup) -> None:
        indices = {part: setup.indices(part) for part in PolicyController.controls}
        self._coding = Coding(setup.network, indices, self._structured, self._observer)

    def act(self, obs: Observation) -> Action:
        views = map(obs.episode, range(self.setup.lead[0])) if self.setup.lead else [obs]
        chosen = [self._policy(self._coding.observe(view)) for view in views]
        return self._coding.action(obs, _stacked(chosen) if self.setup.lead else chosen[0])
