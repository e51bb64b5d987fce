"""What a policy sees and what its actions mean. The environments, `PolicyController` and `transitions` share these."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

from gymnasium import Space

from netsim.control import Observation
from netsim.errors import InputError
from netsim.network import Network

Observer = Callable[[Observation], Any]  # one episode's observation -> what the policy sees
Decoder = Callable[[Observation, Any], Any]  # and the policy's choice -> an Action, or a continuous action
Names = str | Sequence[str]
_BUILT_IN = {"observation": (None, "graph"), "action": (None, "discrete", "multi-discrete")}


def names_of(names: Names) -> tuple[str, ...]:
    return tuple(names.split("+") if isinstance(names, str) else names)


@dataclass(frozen=True)
class Options:
    structured: bool = False
    observation: Observer | str | None = None
    observation_space: Space | None = None
    action: Decoder | str | None = None
    action_space: Space | None = None
    power_range_db: float | None = None
    guarded: bool | Mapping[str, Any] = False  # or the options of the controller `guarded`

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in given.keys() - known:
            raise InputError(f"{name} is not an option here; those for spaces and actions are {', '.join(known)}")
        return cls(**given)

    def __post_init__(self) -> None:
        for name, built_in in _BUILT_IN.items():
            given, space = getattr(self, name), getattr(self, f"{name}_space")
            if not (callable(given) or (isinstance(given, str | None) and given in built_in)):
                raise InputError(f"{name} must be a function or {' or '.join(map(repr, built_in[1:]))}, not {given!r}")
            if not isinstance(space, Space | None):
                raise InputError(f"{name}_space must be a Gymnasium space, not {space!r}")
            if space is not None and not callable(given):
                raise InputError(f"{name}_space goes with a function of your own; pass that as `{name}`")
        if callable(self.action) and self.action_space is None:
            raise InputError("an action function needs `action_space`, the space that the policy chooses from")
        range_db = self.power_range_db
        if range_db is not None and not (_is_number(range_db) and 0 < range_db < math.inf):
            raise InputError(f"power_range_db must be a positive number of decibels, such as 40, not {range_db!r}")
        if not isinstance(self.guarded, bool | Mapping):
            raise InputError(f"guarded must be True, False or a dict of the guards' options, not {self.guarded!r}")

    def require_effect(self, network: Network, stations: Iterable[int]) -> None:
        if self.power_range_db and all(len(network.stations.levels_w[station]) for station in stations):
            raise InputError("power_range_db has no effect: it needs a controlled station without power_levels_dbm")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
