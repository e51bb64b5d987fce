"""The units of a sweep's work. Each is named by a hash of its settings and code, and its record lists what it read."""

import importlib
import json
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from netsim.control.assignment import assign
from netsim.control.controller import label_of
from netsim.control.loading import MANIFEST, construct, find_class, source_files, split_options
from netsim.errors import RunError
from netsim.files import atomic, claim
from netsim.network import Network
from netsim.running import run
from netsim.running.inputs import texts_in
from netsim.running.result import MARKS
from netsim.scenario import Scenario, load_scenario
from netsim.scenario.load import validated
from netsim.scenario.schema import Places
from netsim.scenario.vary import combinations
from netsim.study.folder import CELLS, TRACES, TRAINING, write_json
from netsim.study.inputs import (
    PRESENT,
    digest,
    fingerprint,
    own_packages,
    package_hashes,
    package_of,
    within,
)
from netsim.study.mirror import Mirror
from netsim.study.reading import Reading
from netsim.study.watching import Watch, unwatched
from netsim.worker import NOTES

MAX_TASKS = 100_000
_INPUTS = "inputs.json"  # in a training's folder: what it has read so far
_CHANGED = "its code or weights changed during the sweep"


@dataclass(frozen=True, kw_only=True)
class Task:
    folder: ClassVar[str]  # of its record

    scenario: dict[str, Any]  # fully resolved
    places: Places  # where its keys were written
    source: str | None  # the controller or learner; None for the scenario's own
    seed: int
    files: tuple[str, ...] = ()  # that it names or reads as it loads; this and the next two come from `identified`
    code: str = ""  # a hash of the code and checkpoints among those, and of netsim
    id: str = ""

    @property
    def record(self) -> str:
        return f"{self.folder}/{self.id}.json"

    def loaded(self) -> Scenario:
        return validated(self.scenario, self.places)

    def settings(self) -> tuple[str, list[Any]]:
        """A word for its name, and what else its result depends on."""
        raise NotImplementedError

    def needs(self) -> Iterator[Path]:
        """The files that it names. This loads users' code."""
        raise NotImplementedError

    def place(self, output: Path) -> Path:
        """The folder that it writes to."""
        raise NotImplementedError

    def work(self, output: Path, reading: Reading) -> tuple[dict[str, Any], list[Path]]:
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
        return _needs(self.loaded(), self.source)

    def place(self, output: Path) -> Path:
        return output / TRACES

    def work(self, output: Path, reading: Reading) -> tuple[dict[str, Any], list[Path]]:
        options: dict[str, Any] = {"seed": self.seed, "episodes": self.episodes, "batch": self.batch}
        traces = [] if self.recording == "none" else [claim(self.place(output) / f"{self.id}.h5", force=True)]
        network = Network(self.loaded())  # the plan has given the scenario's notes
        if traces:
            with atomic(traces[0]) as temporary:
                result = run(network, self.source, record=self.recording, output=temporary, force=True, **options)
        else:
            result = run(network, self.source, record="none", **options)
        figures = {name: [None if x != x else x for x in values.tolist()] for name, values in result.figures.items()}
        return {mark: getattr(result, mark) for mark in MARKS} | {"figures": figures, "units": result.units}, traces


@dataclass(frozen=True, kw_only=True)
class Training(Task):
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
            yield from _needs(load_scenario(self.loaded(), choice), None)

    def place(self, output: Path) -> Path:
        return output / TRAINING / self.id

    def work(self, output: Path, reading: Reading) -> tuple[dict[str, Any], list[Path]]:
        from netsim.learning.training import train

        folder, noted = self.place(output), -1
        resume = not self.afresh and reading.go_on_from(folder / _INPUTS)
        if not resume:
            (folder / _INPUTS).unlink(missing_ok=True)

        def note_inputs(_: object) -> None:
            nonlocal noted
            if noted != reading.watch.activity:
                noted = reading.watch.activity
                write_json(folder / _INPUTS, dict(reading.inputs()))

        options: dict[str, Any] = self.options | {"resume": resume, "force": not resume, "progress": note_inputs}
        done = train(self.loaded(), self.source, folder, seed=self.seed, vary=self.vary, **options)
        spent = {name: getattr(done, name) for name in ("steps", "episodes", "slots", "cpu_s")}
        return spent, [folder / MANIFEST]


AnyTask = TypeVar("AnyTask", bound=Task)


def _needs(scenario: Scenario, controller: str | None) -> Iterator[Path]:
    yield from _named_in(scenario.as_data())
    for assignment in assign(Network(scenario), controller):
        yield from source_files(assignment.controller)
        name, options = split_options(label_of(assignment.controller))
        yield from _named_in([name, options], options.get("weights"))


@unwatched()
def _named_in(value: Any, weights: str | None = None) -> list[Path]:
    """The files and folders among a scenario's or a controller's values, with a training folder's weights."""
    found = []
    for text in filter(None, texts_in(value)):
        path = Path(re.sub(r"(?<=\.py):\w+$", "", text))
        if os.path.isfile(path / MANIFEST):
            chosen = weights or json.loads((path / MANIFEST).read_bytes())["weights"]
            found += [path / MANIFEST, *_named_in(str(path / chosen))]
        elif os.path.isfile(path) or (path.is_absolute() and os.path.isdir(path)):
            found.append(path)
    return found


def _load(task: Task, watch: Watch) -> tuple[tuple[str, ...], dict[str, str], str]:
    """Load a task's code. Give its `files`, the fingerprints of the code and checkpoints among them, and its `code`."""
    named = set(map(os.path.abspath, task.needs()))
    installed = {path for path in named if (path.endswith(".py") and package_of(path)) or within(path, *own_packages())}
    opened = {path: seen for path, seen in watch.opened().items() if seen and seen != PRESENT}
    # Other files are left out of the name, since one that is read here may be the controller's own output.
    code = {
        path: seen for path, seen in opened.items() if path.endswith(".py") or (path.endswith(".pt") and path in named)
    }
    with unwatched():
        watch.assume(filter(os.path.isfile, named - installed))
        packages = sorted(package_hashes(package) for package in {*own_packages(), *map(package_of, installed)})
    files = tuple(sorted((named - installed) | opened.keys()))
    return files, code, digest([sorted((os.path.basename(path), seen) for path, seen in code.items()), packages])


def identified(task: AnyTask, seeds: list[int]) -> list[AnyTask]:
    """The task for each of these seeds, with its files, code and name."""
    with Watch() as watch:
        files, _, code = _load(task, watch)
    word, settings = task.settings()
    word = re.sub(r"[^A-Za-z0-9]+", "-", re.sub(r".*[/:]|-[0-9a-f]{16}$", "", word.rstrip("/"))).strip("-")[:40]
    names = (f"{word or task.folder}-{digest([task.scenario, settings, seed, code])[:16]}" for seed in seeds)
    return [replace(task, seed=seed, files=files, code=code, id=id_) for seed, id_ in zip(seeds, names, strict=True)]


def perform(task: Task, output: Path, mirror: Mirror | None) -> dict[str, Any]:
    """Do a task, and give the record that marks it finished."""
    with Watch([task.place(output)], mirror) as watch:
        reading = Reading(watch, output, mirror)
        _, loaded, code = _load(task, watch)
        if code != task.code:
            raise RunError(f"{_CHANGED}, or this worker's netsim differs from yours")
        started_s = time.process_time()
        record, made = task.work(output, reading)
    cpu_s, inputs = time.process_time() - started_s, watch.inputs()
    if any(fingerprint(path) != before for path, before in loaded.items() if path in inputs):
        raise RunError(_CHANGED)
    sizes = {path.relative_to(output).as_posix(): path.stat().st_size for path in made}
    return {"cpu_s": cpu_s, "files": sizes, "inputs": reading.inputs(), "notes": NOTES.copy()} | record
