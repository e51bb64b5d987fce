"""Comparisons and sweeps as tables, with violations and failed missions beside every score."""

import math
from collections.abc import Sequence

import numpy as np
from rich.table import Table

from netsim.learning.curves import read_curves
from netsim.learning.folder import read_record
from netsim.report.tables import (
    LABELS,
    USERS_RATES,
    incomplete,
    label_of,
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
_SHOWN = (*_SCORES, *_DUTIES, "arrival_error_m")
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
    "min_rate_bps": "Weakest user",
    "p5_rate_bps": "5th percentile",
    "secrecy_rate_bps": "Secrecy rate",
}


def method_name(results: Results, controller: str) -> str:
    rows = results.rows(controller)
    count = rows["training"].nunique()
    marks = [mark for mark in ("oracle", "untrained") if rows[mark].any()]
    return remarked(controller, *marks, f"{count} trainings" * (count > 1), incomplete(rows), trespassing(rows))


def _applying(results: Results, figures: Sequence[str]) -> list[str]:
    """Those of these figures that have values. Without a UAV, a mission cannot fail."""
    present = [figure for figure in results.figures if results.frame[figure].notna().any()]
    return [figure for figure in figures if figure in present and (figure != "completed" or "energy_j" in present)]


def _headings(results: Results, figures: Sequence[str]) -> list[str]:
    labels = {figure: label_of(figure, results.units) for figure in figures}
    return [f"{_SHORT.get(figure, label.title)}\n{label.unit}" for figure, label in labels.items()]


def _key_headings(results: Results) -> list[str]:
    return [key.replace(".", ".\n") if len(key) > 16 else key for key in results.keys]


def _cells(results: Results, controller: str, figures: Sequence[str]) -> list[str]:
    cells = []
    for figure in figures:
        mean, half = results.estimate(controller, figure)
        if figure in ("arrival_error_m", "decision_time_s"):  # context, so kept short
            mean, half = round(mean / LABELS[figure].scale, 3) * LABELS[figure].scale, math.nan
        cells.append(plus_minus((mean, half), label_of(figure).scale))
    return cells


def _gaps(results: Results, controller: str, baseline: str, figures: Sequence[str]) -> list[str]:
    return [plus_minus(results.difference(controller, baseline, name), label_of(name).scale, True) for name in figures]


def _further_tables(results: Results) -> list[Table]:
    """The airspace, sensing, users' rates and own metrics, two to a table, each beside its paired difference."""
    first, paired, tables = results.controllers[0], len(results.controllers) > 1, []
    groups = [_applying(results, names) for names in (_AIRSPACE, _SENSING, USERS_RATES, own_figures(results.figures))]
    for figures in (group[start : start + 2] for group in groups for start in range(0, len(group), 2)):
        rows = []
        for values, point in results.points():
            for name in point.controllers:
                compared = name != first and first in point.controllers
                gaps = _gaps(point, name, first, figures) if compared else [""] * len(figures)
                cells = (
                    cell for pair in zip(_cells(point, name, figures), gaps, strict=True) for cell in pair[: 1 + paired]
                )
                rows.append([method_name(point, name), *values.values(), *cells])
        headings = (
            text for heading in _headings(results, figures) for text in (heading, "Paired\ndifference")[: 1 + paired]
        )
        title = "Means ± 95%" + f", and differences from {first}" * paired
        tables.append(table(title, ["Controller", *_key_headings(results), *headings], rows))
    return tables


def comparison_tables(results: Results) -> list[Table]:
    """The means, then each method less the first, then both for further figures."""
    first, *others = controllers = results.controllers
    figures = _applying(results, (*_SHOWN, "decision_time_s"))
    count = results.summary[first]["episodes"]
    means = table(
        f"{results.scenario}, {count} episode{'s' * (count != 1)}: means{' ± 95%' * (count > 1)}",
        ["Controller", *_headings(results, figures)],
        ([method_name(results, name), *_cells(results, name, figures)] for name in controllers),
    )
    figures = _applying(results, (*_SCORES, *_DUTIES))
    rows = [[method_name(results, name), *_gaps(results, name, first, figures)] for name in others]
    title = f"Paired differences from {method_name(results, first)}"
    tables = means, table(title, ["Controller", *_headings(results, figures)], rows), *_further_tables(results)
    return [narrow(grid) for grid in tables if grid.row_count]


def sweep_tables(sweep: Sweep) -> list[Table]:
    """Each controller at each point, how far the first leads it there, and what the trainings took."""
    name, first = sweep.manifest["name"], sweep.controllers[0]
    figures, scores, duties = (_applying(sweep, names) for names in (_SHOWN, _SCORES, _DUTIES))
    keys = _key_headings(sweep)
    means, leads = [], []
    for values, point in sweep.points():
        for controller in point.controllers:
            start = [method_name(point, controller), *values.values()]
            means.append([*start, *_cells(point, controller, figures)])
            if controller != first and first in point.controllers:
                ahead = (_lead(point, first, controller, score) for score in scores)
                leads.append([*start, *ahead, *_gaps(point, first, controller, duties)])
    leading = sweep.frame[sweep.frame["controller"] == first]
    leader = remarked(first, incomplete(leading), trespassing(leading))
    headings = [*(f"{_SHORT[score]}\n%" for score in scores), *(f"{_SHORT[duty]}\npoints" for duty in duties)]
    tables = [
        table(f"{name}: means ± 95%", ["Controller", *keys, *_headings(sweep, figures)], means),
        table(f"Paired lead of {leader}", ["Over", *keys, *headings], leads),
        *_further_tables(sweep),
        _training_table(sweep),
    ]
    return [narrow(grid) for grid in tables if grid.row_count]


def _lead(results: Results, controller: str, baseline: str, figure: str) -> str:
    base = results.estimate(baseline, figure)[0]
    return plus_minus(results.difference(controller, baseline, figure), base / 100, True) if base > 0 else "-"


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
