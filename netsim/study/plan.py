"""From a study to its points, trainings and cells."""

import glob
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from netsim.control.loading import MANIFEST, registered, split_options
from netsim.errors import InputError, note
from netsim.scenario import Scenario, load_scenario
from netsim.scenario.idle import idle_notes, require_effect
from netsim.scenario.schema import Key
from netsim.scenario.vary import combinations, parse_vary, with_choice
from netsim.study.folder import TRAINING
from netsim.study.results import labelled
from netsim.study.schema import Method, Study
from netsim.study.tasks import MAX_TASKS, Cell, Lesson, identified
from netsim.worker import Worker

MAX_POINTS = 10_000


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]
    scenario: dict[str, Any]


@dataclass
class Row:
    """One method's controller at one point, and its cell for each seed once the controller exists."""

    label: str
    point: Point
    training: str | None = None  # tells the controllers of one method apart
    lesson: Lesson | None = None
    cells: list[Cell] = field(default_factory=list)


def members(sources: Iterable[str]) -> dict[str, str | None]:
    """The controllers of one method, each with its entry in the `training` column."""
    found = [member for source in sources for member in _folders(source)]
    return {one: one if len(found) > 1 or os.path.isfile(Path(one, MANIFEST)) else None for one in found}


def _folders(source: str) -> list[str]:
    """`runs/gcn-*` or `runs/a+runs/b`, with any options, as one source a training folder; anything else as it is."""
    # A comma may belong to a folder's name, so the longest reading that names folders wins.
    ends = [len(source), *(index for index in reversed(range(len(source))) if source[index] == ",")]
    first = source[: ends[-1]]
    if first in registered():
        return [source]
    for end in ends:
        if folders := _matching(source[:end]):
            return [folder + source[end:] for folder in dict.fromkeys(folders)]
    if any(sign in first for sign in "*?[+") and not os.path.exists(first) and ":" not in source:
        unmatched = (pattern for pattern in first.split("+") if not _globbed(pattern))
        raise InputError(f"{next(unmatched)} matches no training folder")
    return [source]


def _globbed(text: str) -> list[str]:
    """The training folders that match. `[` is first read as part of a name."""
    for pattern in (glob.escape(text), text.replace("[", "[[]"), text):
        if matches := sorted(match for match in glob.glob(pattern) if Path(match, MANIFEST).is_file()):
            return matches
    return []


def _matching(text: str) -> list[str]:
    """The training folders of one pattern, or of several joined by `+`; none unless each of those has some."""
    if matches := _globbed(text):
        return matches
    for plus in (index for index, sign in enumerate(text) if sign == "+"):
        if (first := _globbed(text[:plus])) and (rest := _matching(text[plus + 1 :])):
            return first + rest
    return []


class Plan:
    """Made in the study's home folder. `worker` loads the controllers, so that faults show before any work."""

    def __init__(self, study: Study, worker: Worker, afresh: bool) -> None:
        self.study, self._worker, self._afresh = study, worker, afresh
        self.points = self._points()
        self.keys = list(self.points[0].values)
        self.rows: list[Row] = []
        self.lessons: list[tuple[str, dict[str, Any], Lesson]] = []  # with each one's label and point
        methods = study.controllers.items()
        self._limit(sum(self._size(name, method) for name, method in methods) or 1)
        for name, method in methods:
            with self._blamed(("controllers", name)):
                if method.train:
                    self._add_learner(name, method)
                for source, training in members(method.run).items():
                    self._add(name, source, training)
        if not methods:
            self._add("default", None, None)

    def identify(self, row: Row, source: str | None) -> None:
        study = self.study
        sizes: dict[str, Any] = {"episodes": study.episodes, "batch": study.batch, "recording": study.record}
        cell = Cell(
            scenario=row.point.scenario, source=source, seed=0, training=row.lesson.id if row.lesson else "", **sizes
        )
        row.cells = self._worker.call(identified, cell, study.seeds)

    @contextmanager
    def _blamed(self, path: Key) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.study.fault(path, str(error)) from None

    def _size(self, name: str, method: Method) -> int:
        return len(self._variants(name, method)) * len(method.seeds) if method.train else len(method.run)

    def _limit(self, controllers: int) -> None:
        count = controllers * len(self.points) * len(self.study.seeds)
        if count > MAX_TASKS:
            raise InputError(f"{count:,} cells are past the limit of {MAX_TASKS:,}")

    def _scenario(self, choice: Mapping[str, Any]) -> Scenario:
        study = self.study
        try:
            scenario = load_scenario(study.scenario, with_choice(study.set, choice))
        except InputError as error:
            option, _, reason = str(error).partition(": ")
            dotted = option.removeprefix("--set ")
            if dotted in choice:
                raise self._placed(("vary", dotted), f"--vary {dotted}", reason) from None
            raise (
                self._placed(("set", dotted), option, reason)
                if dotted in study.set
                else study.fault(("scenario",), str(error))
            ) from None
        return scenario

    def _placed(self, path: Key, option: str, reason: str) -> InputError:
        """A fault at its line of the study file, or else at its option."""
        error = self.study.fault(path, reason)
        return InputError(f"{option}: {reason}") if str(error) == reason else error

    def _points(self) -> list[Point]:
        grids = self.study.grids
        with self._blamed(("vary",)):
            if not all(isinstance(grid, Mapping) for grid in grids):
                raise InputError("expected keys, each with a list of values, such as {time.duration_s: [40, 60]}")
            choices: list[dict[str, Any]] = []
            for grid in grids or [{}]:
                plain = json.loads(json.dumps(parse_vary(grid), default=_plain))
                choices += combinations(plain, MAX_POINTS - len(choices))
        keys = dict.fromkeys(key for choice in choices for key in choice)
        points: dict[str, Point] = {}
        loaded = [self._scenario(choice) for choice in choices]
        with self._blamed(("vary",)):
            require_effect(list(keys), loaded)
            for name in keys.keys() & {name for one in loaded for name in one.metrics}:
                raise InputError(
                    f"{name} is both a varied key and a metric, and each needs a column; rename the metric"
                )
        if len(self.study.seeds) > 1 and any(one.channels.file and one.channels.file.holds_arrays() for one in loaded):
            reason = "every seed takes the same samples of channels.file, so intervals would be too narrow"
            raise self._placed(("seeds",), "--seed", f"{reason}; give one seed, and more episodes")
        for text in dict.fromkeys(text for one in loaded for text in idle_notes(one)):
            note(text)
        for choice, scenario in zip(choices, map(_as_data, loaded), strict=True):
            values = {key: choice[key] if key in choice else _value_of(scenario, key) for key in keys}
            same = [float(value) if type(value) is int else value for value in values.values()]
            points.setdefault(json.dumps(same), Point(values, scenario))
        return list(points.values())

    def _add(self, label: str, source: str | None, training: str | None) -> None:
        for point in self.points:
            self.rows.append(Row(label, point, training))
            self.identify(self.rows[-1], source)

    def _variants(self, name: str, method: Method) -> dict[str, str]:
        """The label and the learner for each combination of a method's options."""
        with self._blamed(("controllers", name, "options")):
            choices = combinations(parse_vary(method.options), MAX_POINTS)
            for option in split_options(str(method.train))[1].keys() & method.options.keys():
                raise InputError(f"{option} is given in `train` too")
        return {
            labelled(name, choice): str(method.train) + "".join(f",{o}={json.dumps(v)}" for o, v in choice.items())
            for choice in choices
        }

    def _add_learner(self, name: str, method: Method) -> None:
        options = method.model_dump(
            include={"steps", "minutes", "eval_episodes", "eval_every", "score", "device"}, exclude_none=True
        )
        groups: list[tuple[dict[str, Any], dict[str, Any], list[Point]]]
        if method.policy == "each":
            groups = [(point.scenario, {}, [point]) for point in self.points]
        else:
            vary = {key: list({repr(p.values[key]): p.values[key] for p in self.points}.values()) for key in self.keys}
            groups = [(_as_data(self._scenario({})), vary, self.points)]
        for label, source in self._variants(name, method).items():
            for scenario, vary, points in groups:
                first = Lesson(
                    scenario=scenario, source=source, seed=0, vary=vary, options=options, afresh=self._afresh
                )
                for lesson in self._worker.call(identified, first, method.seeds):
                    self.lessons.append((label, {} if vary else points[0].values, lesson))
                    self.rows += [Row(label, point, f"{TRAINING}/{lesson.id}", lesson) for point in points]


def _as_data(scenario: Scenario) -> dict[str, Any]:
    return scenario.model_dump(mode="json", exclude_none=True)


def _plain(value: Any) -> Any:
    """NumPy's numbers and paths, as a file would give them."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _value_of(scenario: dict[str, Any], key: str) -> Any:
    """What a key is at a point whose grid leaves it alone."""
    value: Any = scenario
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return int(value) if isinstance(value, float) and value.is_integer() else value
