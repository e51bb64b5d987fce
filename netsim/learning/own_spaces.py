"""The user's own observations and actions. Their functions see one episode at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from netsim.control import Action, Observation
from netsim.control.action import joined
from netsim.errors import InputError
from netsim.learning.commands import Commands, numbers
from netsim.learning.continuous import ContinuousActions
from netsim.learning.options import Decoder, Observer


class OwnObservations:
    """With no `space`, every entry becomes float32, and the first result settles the shapes."""

    def __init__(self, observer: Observer, space: spaces.Space | None) -> None:
        self._observer, self._space, self._typed = observer, space, space is not None

    def space(self, example: Observation) -> spaces.Space:
        self(example)
        assert self._space is not None
        return self._space

    def __call__(self, obs: Observation) -> Any:
        if lead := obs.users.active.shape[:-1]:
            each = [self(obs.episode(index)) for index in range(lead[0])]
            return stacked(self._space, each)
        seen = self._observer(obs)
        if not self._typed:
            seen = {name: _float32(x) for name, x in seen.items()} if isinstance(seen, Mapping) else _float32(seen)
        if self._space is None:
            self._space = space_like(seen)
        return member_of(self._space, seen, "the observation")


class OwnActions:
    def __init__(self, decoder: Decoder, space: spaces.Space, commands: Commands, range_db: float | None) -> None:
        self._decoder, self._space = decoder, space
        self._flat, self._named = (ContinuousActions(commands, named, range_db) for named in (False, True))
        self._batch_spaces: dict[int, spaces.Space] = {}

    def space(self) -> spaces.Space:
        return self._space

    def decode(self, obs: Observation, chosen: Any) -> Action:
        if lead := obs.users.active.shape[:-1]:
            each = self._each(chosen, lead[0])
            return joined(self.decode(obs.episode(index), one) for index, one in enumerate(each))
        decoded = self._decoder(obs, member_of(self._space, chosen, "the action"))
        if isinstance(decoded, Action):
            return decoded
        try:
            return (self._named if isinstance(decoded, Mapping) else self._flat).decode(obs, decoded)
        except InputError as error:
            raise InputError(f"`action` must return a netsim.Action or a continuous action, but {error}") from None

    def encode(self, obs: Observation, action: Action) -> Any:
        raise InputError("to record an action space of your own, pass `encode`, the inverse of `action`")

    def _each(self, chosen: Any, count: int) -> list[Any]:
        if count not in self._batch_spaces:
            self._batch_spaces[count] = batch_space(self._space, count)
        try:
            each = list(iterate(self._batch_spaces[count], chosen))
        except (TypeError, KeyError, IndexError):
            each = []
        if len(each) != count:
            raise InputError(f"the actions must be {count} of {self._space}, one for each episode")
        return each


def _float32(values: Any) -> np.ndarray:
    return np.array(values, np.float32, ndmin=1)


def space_like(seen: Any, bound: float = np.inf) -> spaces.Space:
    """A Box with an array's shape, or a Dict of them."""
    if isinstance(seen, Mapping):
        return spaces.Dict({name: space_like(values, bound) for name, values in seen.items()})
    return spaces.Box(-bound, bound, seen.shape)


def member_of(space: spaces.Space, value: Any, name: str) -> Any:
    """A value in the types of its space. As in Gymnasium, a Box's bounds are not enforced."""
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or value.keys() != space.keys():
            raise InputError(f"{name} must be a dict of {', '.join(map(str, space.keys()))}")
        return {key: member_of(part, value[key], f"{name}'s {key}") for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        if not isinstance(value, tuple | list) or len(value) != len(space):
            raise InputError(f"{name} must be a tuple of {len(space)}")
        return tuple(member_of(part, value[index], f"{name}'s entry {index}") for index, part in enumerate(space))
    if isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        exact = numbers(name, value, space.shape or ())
        with np.errstate(invalid="ignore"):
            value = np.asarray(value).astype(space.dtype)
        if value.dtype.kind != "f" and (value != exact).any():
            raise InputError(f"{name} holds numbers that {space} cannot: {exact}")
        value = value[()] if isinstance(space, spaces.Discrete) else value
    if not (isinstance(space, spaces.Box) or space.contains(value)):
        raise InputError(f"{name} must be in {space}, not {value!r}")
    return value


def stacked(space: Any, each: list[Any]) -> Any:
    """Members of a space, along a new first axis."""
    batch: Any = create_empty_array(space, len(each))
    return concatenate(space, each, batch)
