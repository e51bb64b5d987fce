"""Comparisons and sweeps as tables, with violations beside every score."""

import math
from collections.abc import Sequence

from rich.table import Table

from netsim.report.tables import LABELS, number, table
from netsim.study import Results

_SCORES = ("sum_rate_bps", "throughput_bps", "energy_efficiency_bit_per_j")
_SHOWN = (*_SCORES, "pu_violation_rate", "arrival_error_m")
_SHORT = {
    "sum_rate_bps": "Sum rate",
    "throughput_bps": "Throughput",
    "energy_efficiency_bit_per_j": "Efficiency",
    "pu_violation_rate": "Violations",
    "arrival_error_m": "Arrival\nerror",
    "decision_time_s": "Decision",
}


def plus_minus(estimate: tuple[float, float], scale: float = 1.0, signed: bool = False) -> str:
    mean, half = estimate
    text = "+" * (signed and mean > 0) + number(mean / scale)
    return text + (f" ± {number(half / scale, 2)}" if half > 1e-9 * abs(mean) else "")


def method_name(results: Results, controller: str) -> str:
    rows = results.rows(controller)
    count = rows["training"].nunique()
    return controller + " (oracle)" * bool(rows["oracle"].any()) + f" ({count} trainings)" * (count > 1)


def _applying(results: Results, figures: Sequence[str]) -> list[str]:
    return [figure for figure in figures if results.frame[figure].notna().any()]


def _headings(figures: Sequence[str]) -> list[str]:
    return [f"{_SHORT[figure]}\n{LABELS[figure].unit}" for figure in figures]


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
        cells.append(plus_minus((mean, half), LABELS[figure].scale))
    return cells


def comparison_tables(results: Results) -> list[Table]:
    """The means, then each method less the first."""
    first, *others = controllers = results.controllers
    figures, count = _applying(results, (*_SHOWN, "decision_time_s")), results.summary[first]["episodes"]
    means = table(
        f"{results.scenario}, {count} episode{'s' * (count != 1)}: means{' ± 95%' * (count > 1)}",
        ["Controller", *_headings(figures)],
        ([method_name(results, name), *_cells(results, name, figures)] for name in controllers),
    )
    if not others:
        return [_narrow(means)]
    figures, rows = _applying(results, (*_SCORES, "pu_violation_rate")), []
    for name in others:
        gaps = (plus_minus(results.difference(name, first, figure), LABELS[figure].scale, True) for figure in figures)
        rows.append([method_name(results, name), *gaps])
    title = f"Paired differences from {method_name(results, first)}"
    return [_narrow(means), _narrow(table(title, ["Controller", *_headings(figures)], rows))]


def sweep_table(results: Results, title: str) -> Table:
    """A row for each controller at each point."""
    figures = _applying(results, _SHOWN)
    rows = (
        [method_name(point, name), *values.values(), *_cells(point, name, figures)]
        for values, point in results.points()
        for name in point.controllers
    )
    keys = [key.replace(".", ".\n") if len(key) > 16 else key for key in results.keys]
    return _narrow(table(f"{title}: means ± 95%", ["Controller", *keys, *_headings(figures)], rows))
