"""The units of a sweep's work. Each is named by a hash of all that its result depends on."""

import hashlib
import importlib
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from netsim.control.assignment import assign
from netsim.control.controller import label_of
from netsim.control.loading import MANIFEST, construct, find_class, source_files, split_options
from netsim.errors import RunError
from netsim.files import atomic, claim, sha256
from netsim.network import Network
from netsim.running import run
from netsim.scenario import load_scenario
from netsim.scenario.vary import combinations
from netsim.study.folder import CELLS, TRACES, TRAINING
from netsim.study.inputs import netsim_hashes, with_imports

MAX_TASKS = 100_000
_CHANGED = "its code or weights changed during the sweep"


@dataclass(frozen=True, kw_only=True)
class Task:
    folder: ClassVar[str]  # of its record

    scenario: dict[str, Any]  # fully resolved
    source: str | None  # the controller or learner; None for the scenario's own
    seed: int
    files: tuple[Path, ...] = ()  # this and the next two come from `identified`
    digest: str = ""  # of its code and checkpoints, and netsim's code
    id: str = ""

    @property
    def record(self) -> str:
        return f"{self.folder}/{self.id}.json"

    def settings(self) -> tuple[str, list[Any]]:
        """A word for its name, and what else its result depends on."""
        raise NotImplementedError

    def needs(self) -> Iterator[Path]:
        """The files that it names. This loads users' code."""
        raise NotImplementedError

    def work(self, output: Path) -> tuple[dict[str, Any], list[Path]]:
        """Its record, and the files that must last for the record to hold."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Cell(Task):
    """One controller at one point, for one seed's episodes."""

    folder = CELLS
    episodes: int
    batch: int
    recording: str
    training: str = ""  # the sweep's own training that `source` begins with, which stays the same if the folder moves

    def settings(self) -> tuple[str, list[Any]]:
        source = self.source or "default"
        source = source[source.rindex(self.training) :] if self.training else source
        return split_options(source)[0], [source, self.episodes, self.recording]

    def needs(self) -> Iterator[Path]:
        yield from _named_in(self.scenario)
        for assignment in assign(Network(load_scenario(self.scenario)), self.source):
            yield from source_files(assignment.controller)
            name, options = split_options(label_of(assignment.controller))
            yield from _named_in([name, options], options.get("weights"))

    def work(self, output: Path) -> tuple[dict[str, Any], list[Path]]:
        options: dict[str, Any] = {"seed": self.seed, "episodes": self.episodes, "batch": self.batch}
        traces = [] if self.recording == "none" else [claim(output / TRACES / f"{self.id}.h5", force=True)]
        if traces:
            with atomic(traces[0]) as temporary:
                result = run(self.scenario, self.source, record=self.recording, output=temporary, force=True, **options)
        else:
            result = run(self.scenario, self.source, record="none", **options)
        figures = {name: [None if x != x else x for x in values.tolist()] for name, values in result.figures.items()}
        return {"oracle": result.oracle, "figures": figures}, traces


@dataclass(frozen=True, kw_only=True)
class Lesson(Task):
    """One training of one learner."""

    folder = TRAINING
    source: str
    vary: dict[str, list[Any]] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # keywords of `train`
    afresh: bool = False

    def settings(self) -> tuple[str, list[Any]]:
        return split_options(self.source)[0], [self.source, self.vary, self.options]

    def needs(self) -> Iterator[Path]:
        name, options = split_options(self.source)
        learner = find_class(name, "netsim.learners")
        construct(learner, name, options)
        yield Path(str(importlib.import_module(learner.__module__).__file__))
        yield from _named_in(options)
        for choice in combinations(self.vary, MAX_TASKS):
            scenario = load_scenario(self.scenario, choice).model_dump(mode="json", exclude_none=True)
            yield from Cell(scenario=scenario, source=None, seed=0, episodes=1, batch=1, recording="none").needs()

    def work(self, output: Path) -> tuple[dict[str, Any], list[Path]]:
        from netsim.learning.training import train

        folder = output / TRAINING / self.id
        options: dict[str, Any] = self.options | {"resume": not self.afresh, "force": self.afresh}
        done = train(self.scenario, self.source, folder, seed=self.seed, vary=self.vary, **options)
        spent = {name: getattr(done, name) for name in ("steps", "episodes", "slots", "cpu_s")}
        return spent, [folder / MANIFEST]


AnyTask = TypeVar("AnyTask", bound=Task)


def _named_in(value: Any, weights: str | None = None) -> Iterator[Path]:
    """The files, `module:Class` sources and training folders among a scenario's or a controller's values."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _named_in(item, weights)
        model = value.get("model") if isinstance(value, dict) else None
        if isinstance(model, str) and ":" in model and ".py:" not in model:
            yield Path(str(importlib.import_module(model.partition(":")[0]).__file__))
    elif isinstance(value, str):
        path = Path(re.sub(r"(?<=\.py):\w+$", "", value))
        if os.path.isfile(path) and path.suffix != ".log":
            yield path
        elif value and os.path.isfile(path / MANIFEST):
            yield path / MANIFEST
            yield from _named_in(str(path / (weights or json.loads((path / MANIFEST).read_bytes())["weights"])))


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _contents(files: Iterable[Path]) -> str:
    return _hash([sorted((path.name, sha256(path)) for path in files), netsim_hashes()])


def _code(files: Iterable[Path]) -> str:
    """Other files are left out, since one that a controller names may be its own output."""
    return _contents(path for path in files if path.suffix in (".py", ".pt"))


def identified(task: AnyTask, seeds: list[int]) -> list[AnyTask]:
    """The task for each of these seeds, with its files, digest and name."""
    files = tuple(sorted(with_imports(task.needs())))
    contents, digest = _contents(files), _code(files)
    word, settings = task.settings()
    word = re.sub(r"[^A-Za-z0-9]+", "-", re.sub(r".*[/:]|-[0-9a-f]{16}$", "", word.rstrip("/"))).strip("-")[:40]
    names = (f"{word or task.folder}-{_hash([task.scenario, settings, seed, contents])[:16]}" for seed in seeds)
    return [
        replace(task, seed=seed, files=files, digest=digest, id=id_) for seed, id_ in zip(seeds, names, strict=True)
    ]


def perform(task: Task, output: Path) -> dict[str, Any]:
    """Do a task, and give the record that marks it finished."""
    files = with_imports(task.needs())
    if _code(files) != task.digest:
        raise RunError(f"{_CHANGED}, or this worker's netsim differs from yours")
    started_s = time.process_time()
    record, made = task.work(output)
    if _code(files) != task.digest:
        raise RunError(_CHANGED)
    sizes = {path.relative_to(output).as_posix(): path.stat().st_size for path in made}
    return {"cpu_s": time.process_time() - started_s, "files": sizes} | record
