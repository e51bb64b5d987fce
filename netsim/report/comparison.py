"""Comparisons and sweeps as tables, with violations and failed missions beside every score."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from rich.table import Table

from netsim.learning.curves import read_curves
from netsim.learning.folder import read_record
from netsim.report.tables import (
    CUTS,
    USERS_RATES,
    applying,
    beyond_rounding,
    counted,
    incomplete,
    label_of,
    marks,
    narrow,
    number,
    own_figures,
    plus_minus,
    remarked,
    table,
    trespassing,
)
from netsim.study import Results, Sweep

_SCORES = ("sum_rate_bps", "throughput_bps", "energy_efficiency_bit_per_j")
_DUTIES = ("pu_violation_rate", "completed")
_AIRSPACE = ("no_fly_s", "min_separation_m")
_SENSING = ("detection_rate", "false_alarm_rate", "collision_rate")
_SHORT = {
    "sum_rate_bps": "Sum rate",
    "throughput_bps": "Throughput",
    "energy_efficiency_bit_per_j": "Efficiency",
    "pu_violation_rate": "Violations",
    "completed": "Completed",
    "arrival_error_m": "Arrival\nerror",
    "no_fly_s": "In zones",
    "min_separation_m": "Separation",
    "decision_time_s": "Decision",
    "cuts": "Commands\ncut",
    "min_rate_bps": "Weakest user",
    "p5_rate_bps": "5th percentile",
    "secrecy_rate_bps": "Secrecy rate",
}


def method_name(results: Results, controller: str) -> str:
    rows = results.rows(controller)
    count = rows["training"].nunique()
    return remarked(controller, *marks(rows), f"{count} trainings" * (count > 1), incomplete(rows), trespassing(rows))


def _heading(results: Results, figure: str, unit: str | None = None) -> str:
    label = label_of(figure, results.units)
    return f"{_SHORT.get(figure, label.title)}\n{label.unit if unit is None else unit}"


def _table(
    results: Results, title: str, headings: list[str], cells: Callable[[Results, str], list[str] | None]
) -> Table:
    """A row for each controller at each point, unless `cells` gives None for it."""
    keys = [key.replace(".", ".\n") if len(key) > 16 else key for key in results.keys]
    rows = (
        [method_name(point, controller), *values.values(), *found]
        for values, point in results.points()
        for controller in point.controllers
        if (found := cells(point, controller)) is not None
    )
    return table(title, ["Controller", *keys, *headings], rows, labels=1 + len(keys))


def _mean(point: Results, controller: str, figure: str) -> str:
    (mean, half), scale = point.estimate(controller, figure), label_of(figure).scale
    if figure in ("arrival_error_m", "decision_time_s", "cuts"):  # context, so kept short
        mean, half = round(mean / scale, 3) * scale, math.nan
    return plus_minus((mean, half), scale)


def _difference(point: Results, controller: str, first: str, figure: str, relative: bool = False) -> str:
    """Always a controller less the first: in the figure's unit, or in percent of the first's mean."""
    size = point.estimate(first, figure)[0]
    scale = size / 100 if relative else label_of(figure).scale
    difference = beyond_rounding(point.difference(controller, first, figure), size)
    return plus_minus(difference, scale, signed=True) if scale > 0 else "-"


def _tables(results: Results, title: str, context: Sequence[str], relative: Sequence[str] = ()) -> list[Table]:
    """The means, then each method less the first, then both for further figures, two to a table."""
    first, *others = results.controllers
    main = applying(results.frame, (*own_figures(results.figures), *_SCORES, *_DUTIES))
    cut = bool((results.frame["cuts"] > 0).any())
    shown = main + ["cuts"] * cut + applying(results.frame, context)
    rows = results.frame[results.frame["controller"] == first]
    name = (
        remarked(first, *marks(rows), incomplete(rows), trespassing(rows))
        if results.keys
        else method_name(results, first)
    )

    def compared(point: Results, controller: str) -> bool:
        return controller != first and first in point.controllers

    def means(point: Results, controller: str) -> list[str]:
        return [_mean(point, controller, figure) for figure in shown]

    def differences(point: Results, controller: str) -> list[str] | None:
        cells = (_difference(point, controller, first, figure, figure in relative) for figure in main)
        return list(cells) if compared(point, controller) else None

    def both(figures: Sequence[str], point: Results, controller: str) -> list[str]:
        cells = []
        for figure in figures:
            cells.append(_mean(point, controller, figure))
            if others:
                cells.append(_difference(point, controller, first, figure) if compared(point, controller) else "")
        return cells

    units = dict.fromkeys(relative, "% of first") | dict.fromkeys(_DUTIES, "points")
    tables = [
        _table(results, title, [_heading(results, figure) for figure in shown], means),
        _table(
            results,
            f"Paired differences from {name}",
            [_heading(results, figure, units.get(figure)) for figure in main],
            differences,
        ),
    ]
    tables[0].caption = CUTS if cut else None
    title = "Means ± 95%" + f", and paired differences from {first}" * bool(others)
    for group in (applying(results.frame, names) for names in (_AIRSPACE, _SENSING, USERS_RATES)):
        for figures in (group[start : start + 2] for start in range(0, len(group), 2)):
            headings = [
                _heading(results, one, unit) for one in figures for unit in (None, "difference")[: 1 + bool(others)]
            ]
            tables.append(_table(results, title, headings, partial(both, figures)))
    return tables


def comparison_tables(results: Results) -> list[Table]:
    count = results.summary[results.controllers[0]]["episodes"]
    title = f"{results.scenario}, {counted(count, 'episode')}: means{' ± 95%' * (count > 1)}"
    return [narrow(grid) for grid in _tables(results, title, ("arrival_error_m", "decision_time_s")) if grid.row_count]


def sweep_tables(sweep: Sweep) -> list[Table]:
    """As a comparison's, and what the trainings took. Scores differ widely between points, so their gaps are shares."""
    tables = _tables(sweep, f"{sweep.manifest['name']}: means ± 95%", ("arrival_error_m",), relative=_SCORES)
    return [narrow(grid) for grid in (*tables, _training_table(sweep)) if grid.row_count]


def _training_table(sweep: Sweep) -> Table:
    rows = []
    for label, folders in sweep.trainings().items():
        spent = [read_record(folder)["spent"] for folder in folders]
        budget = (np.mean([one[name] for one in spent]) for name in ("step", "episodes", "cpu_s"))
        settled = np.mean([_settled(read_curves(folder)["evaluation"]) for folder in folders], 0)
        rows.append([label, len(folders), *(number(float(value), 3) for value in (*budget, *settled))])
    columns = ["Learner", "Runs", "Steps", "Episodes", "CPU s", "Settled\nat step", "Settled\nat CPU s"]
    grid = table("Means for one training", columns, rows)
    grid.caption = "Settled: the first evaluation that is 95% of the way from the untrained score to the best."
    return grid


def _settled(evaluation: dict[str, np.ndarray]) -> tuple[float, float]:
    score = evaluation.get("score", np.zeros(0))
    known = score[np.isfinite(score)]
    if len(known) < 2 or not known.max() > known[0]:
        return math.nan, math.nan
    first = np.argmax(score >= known[0] + 0.95 * (known.max() - known[0]))
    return evaluation["step"][first], evaluation["cpu_s"][first]
