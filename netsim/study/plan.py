"""From a study to its points, trainings and cells."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from netsim.control.loading import split_options
from netsim.errors import InputError, note
from netsim.scenario import Scenario, load_scenario
from netsim.scenario.idle import idle_notes, require_effect
from netsim.scenario.schema import Key, Places
from netsim.scenario.vary import combinations, parse_vary, with_choice
from netsim.study.folder import TRAINING
from netsim.study.members import members
from netsim.study.results import labelled
from netsim.study.schema import Method, Study
from netsim.study.tasks import MAX_TASKS, Cell, Training, identified
from netsim.worker import Worker

MAX_POINTS = 10_000


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]
    scenario: dict[str, Any]
    places: Places

    @classmethod
    def of(cls, values: dict[str, Any], scenario: Scenario) -> "Point":
        return cls(values, scenario.as_data(), Places(scenario.places.source, scenario.places.lines))


@dataclass
class Row:
    """One method's controller at one point, and its cell for each seed once the controller exists."""

    label: str
    point: Point
    training: str | None = None  # tells the controllers of one method apart
    trained_by: Training | None = None
    cells: list[Cell] = field(default_factory=list)


class Plan:
    """Made in the study's home folder. `worker` loads the controllers, so that faults show before any work."""

    def __init__(self, study: Study, worker: Worker, afresh: bool) -> None:
        self.study, self._worker, self._afresh = study, worker, afresh
        self.keys: list[str] = []  # the varied ones
        choices = self._choices()
        self.keys = list(dict.fromkeys(key for choice in choices for key in choice))
        self.points = self._points(choices)
        self.rows: list[Row] = []
        self.trainings: list[tuple[str, dict[str, Any], Training]] = []  # with each one's label and point
        methods = study.controllers.items()
        self._limit(sum(self._size(name, method) for name, method in methods) or 1)
        for name, method in methods:
            with self._blamed(("controllers", name)):
                if method.train:
                    self._add_learner(name, method)
                for source, training in members(method.run).items():
                    self._add(name, source, training)
        if not methods:
            with self._blamed(("scenario",)):
                self._add("default", None, None)

    def identify(self, row: Row, source: str | None) -> None:
        study = self.study
        cell = Cell(
            scenario=row.point.scenario,
            places=row.point.places,
            source=source,
            seed=0,
            episodes=study.episodes,
            batch=study.batch,
            recording=study.record,
            training=row.trained_by.id if row.trained_by else "",
        )
        row.cells = self._worker.call(identified, cell, study.seeds)

    @contextmanager
    def _blamed(self, path: Key) -> Iterator[None]:
        """A fault names the setting or the line that it comes from, and otherwise this key of the study."""
        try:
            yield
        except InputError as error:
            place, _, reason = str(error).partition(": ")
            dotted = place.removeprefix("--set ")
            if dotted in self.keys:
                raise self._placed(("vary", dotted), f"--vary {dotted}", reason) from None
            if dotted in self.study.set:
                raise self._placed(("set", dotted), place, reason) from None
            raise error if re.search(r":\d+$", place) else self.study.fault(path, str(error)) from None

    def _size(self, name: str, method: Method) -> int:
        return len(self._variants(name, method)) * len(method.seeds) if method.train else len(method.run)

    def _limit(self, controllers: int) -> None:
        count = controllers * len(self.points) * len(self.study.seeds)
        if count > MAX_TASKS:
            raise InputError(f"{count:,} cells are past the limit of {MAX_TASKS:,}")

    def _scenario(self, choice: Mapping[str, Any]) -> Scenario:
        with self._blamed(("scenario",)):
            return load_scenario(self.study.scenario, with_choice(self.study.set, choice))

    def _placed(self, path: Key, option: str, reason: str) -> InputError:
        """A fault at its line of the study file, or else at its option."""
        error = self.study.fault(path, reason)
        return InputError(f"{option}: {reason}") if str(error) == reason else error

    def _choices(self) -> list[dict[str, Any]]:
        grids = self.study.grids
        with self._blamed(("vary",)):
            if not all(isinstance(grid, Mapping) for grid in grids):
                raise InputError("expected keys, each with a list of values, such as {time.duration_s: [40, 60]}")
            choices: list[dict[str, Any]] = []
            for grid in grids or [{}]:
                plain = json.loads(json.dumps(parse_vary(grid), default=_plain))
                choices += combinations(plain, MAX_POINTS - len(choices))
        return choices

    def _points(self, choices: list[dict[str, Any]]) -> list[Point]:
        points: dict[str, Point] = {}
        loaded = [self._scenario(choice) for choice in choices]
        with self._blamed(("vary",)):
            require_effect(self.keys, loaded)
            for name in {*self.keys} & {name for one in loaded for name in one.metrics}:
                raise InputError(
                    f"{name} is both a varied key and a metric, and each needs a column; rename the metric"
                )
        if len(self.study.seeds) > 1 and any(one.channels.file and one.channels.file.holds_arrays() for one in loaded):
            reason = "every seed takes the same samples of channels.file, so intervals would be too narrow"
            raise self._placed(("seeds",), "--seed", f"{reason}; give one seed, and more episodes")
        for text in dict.fromkeys(text for one in loaded for text in idle_notes(one)):
            note(text)
        for choice, scenario in zip(choices, loaded, strict=True):
            values = {key: choice[key] if key in choice else _value_of(scenario, key) for key in self.keys}
            same = [float(value) if type(value) is int else value for value in values.values()]
            points.setdefault(json.dumps(same), Point.of(values, scenario))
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
        if method.policy == "each":
            vary, groups = {}, [(point, [point]) for point in self.points]
        else:
            vary = {key: list({repr(p.values[key]): p.values[key] for p in self.points}.values()) for key in self.keys}
            groups = [(Point.of({}, self._scenario({})), self.points)]
        for label, source in self._variants(name, method).items():
            for start, points in groups:
                first = Training(
                    scenario=start.scenario,
                    places=start.places,
                    source=source,
                    seed=0,
                    vary=vary,
                    options=options,
                    afresh=self._afresh,
                )
                for task in self._worker.call(identified, first, method.seeds):
                    self.trainings.append((label, start.values, task))
                    self.rows += [Row(label, point, f"{TRAINING}/{task.id}", task) for point in points]


def _plain(value: Any) -> Any:
    """NumPy's numbers and paths, as a file would give them."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _value_of(scenario: Scenario, key: str) -> Any:
    """What a key is at a point whose grid leaves it alone."""
    value: Any = scenario.as_data()
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return int(value) if isinstance(value, float) and value.is_integer() else value
