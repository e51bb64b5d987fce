"""Episodes as tidy rows, and the statistics that compare them."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from netsim.errors import InputError
from netsim.running import Result, interval
from netsim.running.result import MARKS

if TYPE_CHECKING:
    import pandas as pd


def columns(keys: Sequence[str], figures: Iterable[str]) -> list[str]:
    return ["cell", "controller", *MARKS, "training", *keys, "seed", "episode", *figures, "trace"]


def figures_in(table_columns: Iterable[str]) -> list[str]:
    """The figures among a table's columns: those after the ones that say whose episode a row is."""
    names = list(table_columns)
    first = names.index("episode") + 1 if "episode" in names else 0
    return [name for name in names[first:] if name != "trace"]


def keys_in(table_columns: Iterable[str]) -> list[str]:
    """The varied keys among a table's columns."""
    names = list(table_columns)
    return names[names.index("training") + 1 : names.index("seed")]


def units_in(rows: pd.DataFrame) -> dict[str, str]:
    """Each figure's unit. It is kept with the frame, so that any selection of rows still has it."""
    return rows.attrs.get("units", {})


def as_cell(value: Any) -> str | float:
    """A varied key's value in a table: numbers and text as they are, and the rest as JSON."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return value if isinstance(value, str | int | float) and not isinstance(value, bool) else json.dumps(value)


def labelled(label: str, values: Mapping[str, Any]) -> str:
    """Such as `gcn, learning_rate=0.001`."""
    return ", ".join([label, *(f"{key}={as_cell(value)}" for key, value in values.items())])


class Run(NamedTuple):
    """One cell's episodes."""

    cell: Mapping[str, Any]  # an entry of the manifest
    flags: Mapping[str, Any]  # holds each of MARKS
    figures: Mapping[str, np.ndarray]
    trace: str


def episode_table(keys: Sequence[str], runs: Sequence[Run]) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """The columns, and a row an episode. A figure that only some runs have is NaN in the others."""
    names = list(dict.fromkeys(name for run in runs for name in run.figures))

    def rows() -> Iterator[tuple[Any, ...]]:
        for cell, flags, figures, trace in runs:
            start = cell["id"], cell["controller"], *(int(flags[mark]) for mark in MARKS), cell["training"] or ""
            values = [as_cell(value) for value in cell["values"].values()]
            table = np.transpose(np.broadcast_arrays(*(figures.get(name, math.nan) for name in names))).tolist()
            yield from ((*start, *values, cell["seed"], episode, *row, trace) for episode, row in enumerate(table))

    return columns(keys, names), rows()


def estimate(rows: pd.DataFrame, figure: str) -> tuple[float, float]:
    """One method's mean and the half-width of its 95% interval: over trainings if there are several, else episodes."""
    _check_figure(rows, figure)
    by_training = rows.groupby("training")[figure].mean()
    return interval((by_training if len(by_training) > 1 else rows[figure]).to_numpy())


def difference(rows: pd.DataFrame, baseline: pd.DataFrame, figure: str) -> tuple[float, float]:
    """The mean of one method less another, paired by seed and episode, and the half-width of its 95% interval.

    The spread over a method's trainings adds to that over episodes, with Welch and Satterthwaite's degrees of freedom.
    """
    _check_figure(rows, figure)
    own, other = (side.groupby(["seed", "episode"])[figure].mean() for side in (rows, baseline))
    gaps = (own - other).dropna()
    if len(gaps) < 2 or np.isinf(gaps).any():
        return interval(gaps.to_numpy())
    samples = [gaps, *(side.groupby("training")[figure].mean() for side in (rows, baseline))]
    parts = [(sample.var() / len(sample), len(sample) - 1) for sample in samples if len(sample) > 1]
    variance = sum(part for part, _ in parts)
    if not variance:
        return float(gaps.mean()), 0.0
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)
    return float(gaps.mean()), float(stdtrit(freedom, 0.975) * math.sqrt(variance))


def _check_figure(rows: pd.DataFrame, figure: str) -> None:
    if figure not in rows:
        raise InputError(f"{figure} is not one of: {', '.join(figures_in(rows))}")


@dataclass(frozen=True)
class Results:
    """A row an episode, for some controllers at some values of the varied `keys`."""

    scenario: str  #: its name
    keys: list[str]  #: the varied scenario keys
    frame: pd.DataFrame  #: a row an episode, with the columns of results.csv
    folder: Path | None

    @property
    def controllers(self) -> list[str]:
        """The methods' names."""
        return list(self.frame["controller"].unique())

    @property
    def figures(self) -> list[str]:
        """The names of the figures in `frame`."""
        return figures_in(self.frame)

    @property
    def units(self) -> dict[str, str]:
        """Each figure's unit."""
        return units_in(self.frame)

    def at(self, values: Mapping[str, Any]) -> Results:
        """Only the rows where these keys have these values."""
        frame = self.frame
        for key, value in values.items():
            if key not in self.keys:
                raise InputError(f"{key} was not varied; the varied keys are: {', '.join(self.keys) or 'none'}")
            frame = frame[frame[key].isin([as_cell(value), str(as_cell(value))])]
        return Results(self.scenario, [key for key in self.keys if key not in values], frame, self.folder)

    def points(self) -> Iterator[tuple[dict[str, Any], Results]]:
        """The varied keys' values at each point, and its rows."""
        groups = self.frame.groupby(self.keys, sort=False) if self.keys else [((), self.frame)]
        for values, frame in groups:
            yield dict(zip(self.keys, values, strict=True)), Results(self.scenario, [], frame, self.folder)

    def rows(self, controller: str) -> pd.DataFrame:
        """One controller's rows at a single point."""
        if controller not in self.controllers:
            raise InputError(f"there are no results for {controller}, only for: {', '.join(self.controllers)}")
        for key in self.keys:
            if self.frame[key].nunique() > 1:
                raise InputError(f"these results span several values of {key}; pick one with .at()")
        return self.frame[self.frame["controller"] == controller]

    def estimate(self, controller: str, figure: str = "sum_rate_bps") -> tuple[float, float]:
        """A controller's mean at a single point, and the half-width of its 95% interval."""
        return estimate(self.rows(controller), figure)

    def difference(self, controller: str, baseline: str, figure: str = "sum_rate_bps") -> tuple[float, float]:
        """A controller less a baseline, paired by episode: the mean, and the half-width of its 95% interval."""
        return difference(self.rows(controller), self.rows(baseline), figure)

    @property
    def summary(self) -> dict[str, dict[str, Any]]:
        """For each controller, what `Result.summary` gives. `trace` is None unless there is exactly one."""
        summaries = {}
        for controller in self.controllers:
            rows = self.rows(controller)
            first, *others = rows["trace"].unique()
            trace = self.folder / first if self.folder and first and not others else None
            figures = {name: rows[name].to_numpy(float) for name in self.figures}
            oracle, untrained = (bool(rows[mark].any()) for mark in ("oracle", "untrained"))
            summary = Result(self.scenario, controller, oracle, figures, trace, untrained=untrained).summary
            summaries[controller] = summary | {"episodes": len(rows) // rows["training"].nunique()}
        return summaries

    @property
    def intervals(self) -> dict[str, dict[str, dict[str, Any]]]:
        """For each controller and figure: the mean, the paired difference from the first controller, and the unit.

        `ci95` is the half-width of a 95% interval. What does not apply is None.
        """
        keys, first = ("mean", "ci95", "difference", "difference_ci95"), self.controllers[0]

        def entry(controller: str, figure: str) -> dict[str, Any]:
            values = *self.estimate(controller, figure), *self.difference(controller, first, figure)
            numbers = {key: value if math.isfinite(value) else None for key, value in zip(keys, values, strict=True)}
            return numbers | {"units": self.units.get(figure)}

        return {name: {figure: entry(name, figure) for figure in self.figures} for name in self.controllers}
