"""Comparisons and sweeps as tables, with violations and failed missions beside every score."""

import math
from collections.abc import Sequence

import numpy as np
from rich.table import Table

from netsim.learning.curves import read_curves
from netsim.learning.folder import read_record
from netsim.report.tables import LABELS, incomplete, label_of, number, plus_minus, remarked, table
from netsim.study import Results, Sweep

_SCORES = ("sum_rate_bps", "throughput_bps", "energy_efficiency_bit_per_j")
_DUTIES = ("pu_violation_rate", "completed")
_SHOWN = (*_SCORES, *_DUTIES, "arrival_error_m")
_SHORT = {
    "sum_rate_bps": "Sum rate",
    "throughput_bps": "Throughput",
    "energy_efficiency_bit_per_j": "Efficiency",
    "pu_violation_rate": "Violations",
    "completed": "Completed",
    "arrival_error_m": "Arrival\nerror",
    "decision_time_s": "Decision",
}


def method_name(results: Results, controller: str) -> str:
    rows = results.rows(controller)
    count = rows["training"].nunique()
    oracle, trainings = "oracle" * bool(rows["oracle"].any()), f"{count} trainings" * (count > 1)
    return remarked(controller, oracle, trainings, incomplete(rows["completed"]))


def _applying(results: Results, figures: Sequence[str]) -> list[str]:
    """Those of these figures that have values. Without a UAV, a mission cannot fail."""
    present = [figure for figure in results.figures if results.frame[figure].notna().any()]
    return [figure for figure in figures if figure in present and (figure != "completed" or "energy_j" in present)]


def _own(results: Results) -> list[str]:
    """Figures that netsim has no label for, which a user added to see them."""
    return [figure for figure in results.figures if figure not in LABELS]


def _headings(figures: Sequence[str]) -> list[str]:
    return [f"{_SHORT.get(figure) or label_of(figure).title}\n{label_of(figure).unit}" for figure in figures]


def _narrow(grid: Table) -> Table:
    """In 80 columns, names fold so that numbers need not."""
    grid.padding = (0, 0, 0, 1)
    grid.pad_edge = False
    for column in grid.columns[1:]:
        column.no_wrap = True
    return grid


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


def comparison_tables(results: Results) -> list[Table]:
    """The means, then each method less the first."""
    first, *others = controllers = results.controllers
    figures = _applying(results, (*_SHOWN, *_own(results), "decision_time_s"))
    count = results.summary[first]["episodes"]
    means = table(
        f"{results.scenario}, {count} episode{'s' * (count != 1)}: means{' ± 95%' * (count > 1)}",
        ["Controller", *_headings(figures)],
        ([method_name(results, name), *_cells(results, name, figures)] for name in controllers),
    )
    if not others:
        return [_narrow(means)]
    figures = _applying(results, (*_SCORES, *_DUTIES, *_own(results)))
    rows = [[method_name(results, name), *_gaps(results, name, first, figures)] for name in others]
    title = f"Paired differences from {method_name(results, first)}"
    return [_narrow(means), _narrow(table(title, ["Controller", *_headings(figures)], rows))]


def sweep_tables(sweep: Sweep) -> list[Table]:
    """Each controller at each point, how far the first leads it there, and what the trainings took."""
    name, first = sweep.manifest["name"], sweep.controllers[0]
    figures, scores, duties = (_applying(sweep, names) for names in ((*_SHOWN, *_own(sweep)), _SCORES, _DUTIES))
    keys = [key.replace(".", ".\n") if len(key) > 16 else key for key in sweep.keys]
    means, leads = [], []
    for values, point in sweep.points():
        for controller in point.controllers:
            start = [method_name(point, controller), *values.values()]
            means.append([*start, *_cells(point, controller, figures)])
            if controller != first and first in point.controllers:
                ahead = (_lead(point, first, controller, score) for score in scores)
                leads.append([*start, *ahead, *_gaps(point, first, controller, duties)])
    leader = remarked(first, incomplete(sweep.frame["completed"][sweep.frame["controller"] == first]))
    headings = [*(f"{_SHORT[score]}\n%" for score in scores), *(f"{_SHORT[duty]}\npoints" for duty in duties)]
    tables = [
        table(f"{name}: means ± 95%", ["Controller", *keys, *_headings(figures)], means),
        table(f"Paired lead of {leader}", ["Over", *keys, *headings], leads),
        _training_table(sweep),
    ]
    return [_narrow(grid) for grid in tables if grid.row_count]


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
    if len(score) < 2 or not score.max() > score[0]:
        return math.nan, math.nan
    first = np.argmax(score >= score[0] + 0.95 * (score.max() - score[0]))
    return evaluation["step"][first], evaluation["cpu_s"][first]
