"""A batch of episodes that is split between this process and workers, and steps as one."""

import itertools
import math
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from netsim.errors import InputError, RunError
from netsim.learning.mission import Episodes, Mission, Step
from netsim.network import Network
from netsim.running.run import network_of
from netsim.scenario import Overrides, ScenarioSource
from netsim.worker import Worker, packed, require_jobs, unpacked

_PIPE_BYTES = 2**23  # for all workers' observations; Linux allows 1 MB a pipe, and 64 MB a user


def batch_of(kind: type[Mission], num_envs: int, *arguments: Any, jobs: int = 1, **options: Any) -> Any:
    """A mission of this kind, or a SplitMission that stands for it."""
    require_jobs(jobs)
    if jobs > 1 and num_envs > 1:
        return SplitMission(kind, num_envs, min(jobs, num_envs), *arguments, **options)
    return kind((num_envs,), *arguments, **options)


class SplitMission:
    """It gives what one mission of `num_envs` episodes would. This process takes the first part."""

    def __init__(
        self,
        kind: type[Mission],
        num_envs: int,
        jobs: int,
        scenario: ScenarioSource | Network = "irs-uav",
        *arguments: Any,
        overrides: Overrides = (),
        **options: Any,
    ) -> None:
        network = network_of(scenario, overrides)
        if any(uav.battery_j is not None for uav in network.uavs.specs):
            raise InputError("with a battery, the workers' episodes could end in different steps; use jobs=1")
        edges = [math.ceil(num_envs * job / jobs) for job in range(jobs + 1)]
        self._parts = [slice(start, stop) for start, stop in itertools.pairwise(edges)]
        self._count, self._episodes, self.over, self._waiting = num_envs, Episodes(), True, False
        self._workers = [Worker(Path.cwd(), pipe_bytes=_PIPE_BYTES // max(jobs, 8)) for _ in self._parts[1:]]
        self.close = weakref.finalize(self, _stop, self._workers)
        setting = packed((kind, network.scenario, arguments, options))
        for worker, part in zip(self._workers, self._parts[1:], strict=True):
            worker.submit(_open, part.stop - part.start, setting, keep_modules=True)
        self._first = self._results(partial(kind, (edges[1],), network, *arguments, **options))[0]

    def __getattr__(self, name: str) -> Any:
        """What all parts have in common, such as the spaces."""
        return getattr(object.__getattribute__(self, "_first"), name)

    def reset(self, seed: int | None, rng: np.random.Generator) -> Any:
        seed, first = self._episodes.next(seed, rng, self._count)
        self.over = True
        seen = _joined(self._each("start", lambda part: (seed, first + part.start)))
        self.over = False
        return seen

    def step(self, chosen: Any) -> Step:
        if self.over:
            raise ResetNeeded("no episode is running; call reset first")
        actions = {part.start: self._rows(self.spaces[1], chosen, part) for part in self._parts}
        self.over = True  # a fault in one part leaves the others a step ahead
        seen, rewards, *rest = zip(*self._each("step", lambda part: (actions[part.start],)), strict=True)
        step = Step(_joined(seen), np.concatenate(rewards, -1), *map(_joined, rest))
        self.over = self._first.over
        return step

    def state(self) -> Any:
        return _joined(self._each("state"))

    def frames(self) -> list[np.ndarray] | None:
        parts = self._each("frames")
        return parts[0] and list(itertools.chain(*parts))

    def _rows(self, space: Any, actions: Any, part: slice) -> Any:
        """One part's share of the actions."""
        if isinstance(space, Mapping) and isinstance(actions, Mapping):
            return {name: self._rows(space.get(name), x, part) for name, x in actions.items()}
        if isinstance(space, spaces.Tuple) and isinstance(actions, Sequence) and len(actions) == len(space):
            return tuple(map(partial(self._rows, part=part), space, actions))
        if not isinstance(actions, Sequence | np.ndarray):
            actions = np.atleast_1d(actions)
        if len(actions) != self._count:
            raise InputError(f"the actions must be {self._count}, one for each episode, not {len(actions)}")
        return actions[part]

    def _each(self, method: str, arguments: Callable[[slice], tuple] = lambda _: ()) -> list[Any]:
        if self._waiting:
            raise RunError("an interrupt left the workers in the middle of a step; make the environment again")
        for worker, part in zip(self._workers, self._parts[1:], strict=True):
            worker.submit(_call, method, *arguments(part), keep_modules=True)
        return self._results(partial(getattr(self._first, method), *arguments(self._parts[0])))

    def _results(self, own_work: Callable[[], Any]) -> list[Any]:
        """Every reply is read, so that none is left over for the next call."""
        results, faults, self._waiting = [], [], True
        for result in (own_work, *(worker.result for worker in self._workers)):
            try:
                results.append(result())
            except Exception as fault:
                faults.append(fault)
        self._waiting = False
        if faults:
            raise faults[0]
        return results


def _stop(workers: list[Worker]) -> None:
    for worker in workers:
        worker.stop()


def _joined(parts: Sequence[Any]) -> Any:
    """Arrays, or dicts or tuples of them, joined along the batch."""
    if isinstance(parts[0], dict):
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    return tuple(map(_joined, zip(*parts, strict=True))) if isinstance(parts[0], tuple) else np.concatenate(parts)


_mission: list[Mission] = []  # in a worker


def _open(episodes: int, setting: bytes) -> None:
    kind, scenario, arguments, options = unpacked(setting)
    _mission.append(kind((episodes,), scenario, *arguments, **options))


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_mission[0], method)(*arguments)
