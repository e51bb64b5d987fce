"""Run what a study's folder still lacks."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from netsim.errors import InputError, RunError, note
from netsim.running.result import MARKS
from netsim.scenario import Overrides, ScenarioSource
from netsim.scenario.load import parse_overrides
from netsim.scenario.vary import Vary, parse_vary
from netsim.study.cluster import Cluster
from netsim.study.folder import TRAINING, Sweep, finished, occupied, open_sweep, prune, write_index, write_json
from netsim.study.inputs import InputNames
from netsim.study.plan import Plan
from netsim.study.pools import Cores
from netsim.study.results import labelled
from netsim.study.schema import Study, load_study
from netsim.study.tasks import Task
from netsim.worker import require_jobs


@dataclass(frozen=True)
class Step:
    """Progress: sent as a phase opens, with no `name`, and after each of its tasks."""

    phase: str  # "trainings" or "cells"
    done: int
    total: int  # to do now
    reused: int
    name: str = ""
    error: str | None = None
    left_s: float | None = None


def sweep(
    scenario: ScenarioSource,
    controllers: Sequence[str] | Mapping[str, Any],
    output: str | Path,
    *,
    vary: Vary = (),
    seeds: Iterable[int] = (0,),
    episodes: int = 10,
    batch: int = 1,
    overrides: Overrides = (),
    record: str = "standard",
    **how: Any,
) -> Sweep:
    """Run every controller at every combination of the varied keys, and give the Sweep.

    `vary` maps dotted keys to lists of values. Other keywords, such as `jobs`, go to `run_study`.
    """
    settings = {"seeds": list(seeds), "episodes": episodes, "batch": batch, "record": record}
    grid = {"scenario": scenario, "set": parse_overrides(overrides), "vary": parse_vary(vary)}
    return run_study(settings | grid | {"controllers": controllers}, output, **how)


def run_study(
    study: Study | str | Path | Mapping[str, Any],
    output: str | Path,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
    tidy: bool = False,
    progress: Callable[[Step], None] | None = None,
) -> Sweep:
    """Train, then evaluate, skipping what `output` already holds. What fails is listed in the result's `failures`.

    `force` does everything again, and `tidy` deletes results that this study no longer uses.
    """
    study = study if isinstance(study, Study) else load_study(study)
    require_jobs(jobs)
    if scheduler and jobs > 1:
        raise InputError("give -j or --scheduler, not both")
    folder = Path(output).resolve()
    with ExitStack() as stack:
        cores = Cores(jobs, study.home, stack)
        with chdir(study.home):
            plan = Plan(study, cores.first, force)
        pool = Cluster(scheduler, study.home, stack) if scheduler else cores
        with occupied(Path(output), force):
            sweeper = _Sweeper(plan, folder, pool, jobs, force, progress or (lambda step: None))
            try:
                sweeper.run()
            finally:
                stack.close()
                write_index(folder, sweeper.manifest())
            if tidy:
                prune(folder, sweeper.manifest())
    return open_sweep(output)


class _Sweeper:
    def __init__(
        self, plan: Plan, folder: Path, pool: Cores | Cluster, jobs: int, force: bool, progress: Callable[[Step], None]
    ):
        self._plan, self._folder, self._pool, self._force, self._progress = plan, folder, pool, force, progress
        self._jobs = jobs
        self._spent: dict[str, dict[str, Any]] = {}  # by the id of each finished task
        self._errors: dict[str, str] = {}

    def run(self) -> None:
        plan = self._plan
        self._recall(cell for row in plan.rows for cell in row.cells)
        self._do("trainings", [(_describe(label, values, task.seed), task) for label, values, task in plan.trainings])
        for row in plan.rows:
            if row.trained_by and row.trained_by.id in self._spent:
                try:
                    plan.identify(row, str(self._folder / str(row.training)))
                except (InputError, RunError) as error:
                    self._errors[row.trained_by.id] = f"its controller does not load: {error}"
        self._do(
            "cells",
            [(_describe(row.label, row.point.values, cell.seed), cell) for row in plan.rows for cell in row.cells],
        )

    def _recall(self, tasks: Iterable[Task]) -> None:
        names = InputNames(str(self._plan.study.home.resolve()), str(self._folder / TRAINING))
        for task in tasks:
            record = None if self._force else finished(self._folder, task.record)
            if record and names.unchanged(record["inputs"]):
                self._take(task, record)
            else:  # or, if this run failed or were killed, the next could take the old result for new
                (self._folder / task.record).unlink(missing_ok=True)

    def _take(self, task: Task, record: dict[str, Any]) -> None:
        for text in record.get("notes", ()):
            note(text)
        results = {"figures", "units", "files", "inputs", "notes", *MARKS}
        self._spent[task.id] = {name: record[name] for name in record.keys() - results}

    def _do(self, phase: str, named: Sequence[tuple[str, Task]]) -> None:
        names, tasks = {task.id: name for name, task in named}, {task.id: task for _, task in named}
        self._recall(task for task in tasks.values() if task.id not in self._spent)
        missing = [task for task in tasks.values() if task.id not in self._spent]
        reused = len(tasks) - len(missing)
        if tasks:
            self._progress(Step(phase, 0, len(missing), reused))
        started_s, due_s = time.monotonic(), self._index()
        for done, (task, outcome) in enumerate(self._pool.run(missing, self._folder), 1):
            if isinstance(outcome, str):
                self._errors[task.id] = outcome
            else:
                write_json(self._folder / task.record, outcome)
                self._take(task, outcome)
            if time.monotonic() > due_s:
                due_s = self._index()
            if done <= self._jobs:  # each process's first task also imports and compiles, so it is not timed
                started_s, left_s = time.monotonic(), None
            else:
                left_s = (time.monotonic() - started_s) / (done - self._jobs) * (len(missing) - done)
            self._progress(Step(phase, done, len(missing), reused, names[task.id], self._errors.get(task.id), left_s))

    def _index(self) -> float:
        """Rewrite the table, and say when to do so next, so that it takes a twentieth of the time at most."""
        started_s = time.monotonic()
        write_index(self._folder, self.manifest())
        return started_s + 20 * (time.monotonic() - started_s)

    def _state(self, id_: str | None) -> dict[str, Any]:
        status = "failed" if id_ in self._errors else "done" if id_ in self._spent else "missing"
        return {"id": id_, "status": status, "error": self._errors.get(id_ or "")} | self._spent.get(id_ or "", {})

    def manifest(self) -> dict[str, Any]:
        plan, study = self._plan, self._plan.study
        scenario = plan.points[0].scenario["name"]
        cells = [
            {"controller": row.label, "values": row.point.values, "seed": seed, "training": row.training}
            | self._state(row.cells[index].id if row.cells else None)
            for row in plan.rows
            for index, seed in enumerate(study.seeds)
        ]
        trainings = [
            {"controller": label, "values": values, "seed": task.seed, "folder": f"{TRAINING}/{task.id}"}
            | self._state(task.id)
            for label, values, task in plan.trainings
        ]
        return {
            "name": study.name or scenario,
            "scenario": scenario,
            "keys": plan.keys,
            "controllers": list(dict.fromkeys(row.label for row in plan.rows)),
            "seeds": study.seeds,
            "episodes": study.episodes,
            "trainings": trainings,
            "cells": cells,
        }


def failure_lines(failures: Iterable[Mapping[str, Any]]) -> list[str]:
    """Each cause once, after the first of the manifest's entries that it failed."""
    failed: dict[str, list[str]] = {}
    for entry in failures:
        failed.setdefault(entry["error"], []).append(_describe(entry["controller"], entry["values"], entry["seed"]))
    return [first + f", and {len(more):,} more" * bool(more) + f": {error}" for error, (first, *more) in failed.items()]


def _describe(label: str, values: Mapping[str, Any], seed: int) -> str:
    return f"{labelled(label, values)}, seed {seed}"
