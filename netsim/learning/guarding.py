"""The guards round a policy's actions, by way of the installed controller `guarded`."""

import inspect
from collections.abc import Mapping
from typing import Any

from netsim.control import Action, Controller, Observation, Setup, load_controller
from netsim.control.loading import find_class
from netsim.errors import InputError
from netsim.learning.options import Options


class _Decided(Controller):
    """Stands for a policy that has already chosen."""

    batched = True
    action: Action

    def act(self, obs: Observation) -> Action:
        return self.action


class Guards:
    def __init__(self, options: Mapping[str, Any]) -> None:
        parameters = inspect.signature(find_class("guarded")).parameters.values()
        known = [one.name for one in parameters if one.default is not one.empty]
        for name in options.keys() - known:
            raise InputError(f"guarded has no option {name}; it takes {', '.join(known)}")
        self._policy = _Decided()
        self._guarded = load_controller("guarded", inner=self._policy, **options)

    def reset(self, setup: Setup) -> None:
        self._guarded.setup = setup
        self._guarded.reset(setup)

    def __call__(self, obs: Observation, action: Action) -> Action:
        self._policy.action = action
        return self._guarded.act(obs)


def guards_for(options: Options) -> Guards | None:
    guarded = options.guarded
    return None if guarded is False else Guards(guarded if isinstance(guarded, Mapping) else {})
