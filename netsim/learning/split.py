"""A batch of episodes that is split among worker processes, and steps as one."""

import itertools
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.learning.mission import Episodes, Mission, Step
from netsim.network import Network
from netsim.scenario import ScenarioSource
from netsim.worker import Worker, packed, require_jobs, unpacked


def batch_of(num_envs: int, *arguments: Any, jobs: int = 1, **options: Any) -> "Mission | SplitMission":
    require_jobs(jobs)
    if min(jobs, num_envs) > 1:
        return SplitMission(num_envs, min(jobs, num_envs), *arguments, **options)
    return Mission((num_envs,), *arguments, **options)


class SplitMission:
    """It gives what one Mission of `num_envs` episodes would."""

    def __init__(
        self, num_envs: int, jobs: int, scenario: ScenarioSource | Network = "irs-uav", *arguments: Any, **options: Any
    ) -> None:
        example = Mission((1,), scenario, *arguments, **options)
        self.network, self.spaces, self.render_mode = example.network, example.spaces, example.render_mode
        if any(uav.battery_j is not None for uav in self.network.uavs.specs):
            raise InputError("with a battery, the workers' episodes could end in different steps; use jobs=1")
        edges = [num_envs * job // jobs for job in range(jobs + 1)]
        self._parts, self._episodes, self.over = (
            list(itertools.starmap(slice, itertools.pairwise(edges))),
            Episodes(),
            True,
        )
        self._workers = [Worker(Path.cwd()) for _ in self._parts]
        self.close = weakref.finalize(self, _stop, self._workers)
        setting = packed((self.network.scenario, arguments, options | {"overrides": ()}))
        self._each(_open, [(part.stop - part.start, setting) for part in self._parts])

    def reset(self, seed: int | None, rng: np.random.Generator) -> Any:
        seed, first = self._episodes.next(seed, rng, self._parts[-1].stop)
        self.over = False
        return _joined(self._each(_call, [("start", seed, first + part.start) for part in self._parts]))

    def step(self, chosen: Any) -> Step:
        step = Step(*_joined(self._each(_call, [("step", _rows(chosen, part)) for part in self._parts])))
        self.over = bool((step.terminated | step.truncated).any())
        return step

    def frames(self) -> list[np.ndarray] | None:
        parts = self._each(_call, [("frames",)] * len(self._parts))
        return parts[0] and list(itertools.chain(*parts))

    def _each(self, function: Any, arguments: list[Any]) -> list[Any]:
        for worker, own in zip(self._workers, arguments, strict=True):
            worker.submit(function, *own, keep_modules=True)
        results, faults = [], []
        for worker in self._workers:  # every reply is read, so that none is left over for the next call
            try:
                results.append(worker.result())
            except Exception as fault:
                faults.append(fault)
        if faults:
            raise faults[0]
        return results


def _stop(workers: list[Worker]) -> None:
    for worker in workers:
        worker.stop()


def _rows(actions: Any, part: slice) -> Any:
    return {name: _rows(x, part) for name, x in actions.items()} if isinstance(actions, dict) else actions[part]


def _joined(parts: Sequence[Any]) -> Any:
    """Arrays, or dicts or tuples of them, joined along the batch."""
    if isinstance(parts[0], dict):
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    return tuple(map(_joined, zip(*parts, strict=True))) if isinstance(parts[0], tuple) else np.concatenate(parts)


_mission: list[Mission] = []  # in a worker


def _open(episodes: int, setting: bytes) -> None:
    scenario, arguments, options = unpacked(setting)
    _mission.append(Mission((episodes,), scenario, *arguments, **options))


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_mission[0], method)(*arguments)
