"""A figure against a swept key, and as bars, from a tidy frame with a row an episode."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from netsim.errors import InputError
from netsim.report import scales, style
from netsim.report.tables import beyond_rounding, incomplete, label_of, marks, number, remarked, trespassing
from netsim.study import difference, estimate
from netsim.study.results import figures_in, keys_in, units_in

VIOLATIONS, COMPLETED = "pu_violation_rate", "completed"
MAX_SERIES = 56  # the pairs of colour and marker
_IN_ORDER = re.compile(r"null|[-\[\d][-+.,\[\] \de]*")  # what a line may join: a number, a list of them, or none
Columns = str | Sequence[str]


def draw_metric(
    axes: Axes,
    rows: pd.DataFrame,
    x: str,
    metric: str = "sum_rate_bps",
    by: Columns = "controller",
    baseline: str | None = None,
) -> None:
    """A line for each value of `by`, with 95% intervals. Values of `x` that are words get points side by side.

    Oracles are dashed, points with violations hollow, and those with a failed mission or a broken airspace crossed out.
    With a `baseline`, the lines are paired differences from that controller.
    """
    _require(rows, metric)
    label, places, drawn = label_of(metric, units_in(rows)), scales.places(axes, rows[x].map(_text)), []
    groups, ordered = list(_series(rows, by)), all(map(_IN_ORDER.fullmatch, places))
    if not ordered:
        axes.set_xlim(-0.5, len(places) - 0.5)
        axes.grid(False, axis="x")
    for index, (name, oracle, series) in enumerate(groups):
        points = sorted((places[value], point) for value, point in series.groupby(series[x].map(_text)))
        aside = 0 if ordered else (index - (len(groups) - 1) / 2) * min(0.15, 0.7 / len(groups))
        at = np.array([place for place, _ in points]) + aside
        mean, half = np.array([_estimate(point, metric, rows, baseline) for _, point in points]).T / label.scale
        look: dict[str, Any] = {"color": style.colour(index), "marker": style.marker(index)}
        earlier = set(axes.get_children())
        axes.errorbar(at, mean, half, fmt="none", ecolor=look["color"], elinewidth=0.7, capsize=2, capthick=0.7)
        axes.plot(at, mean, linestyle=("--" if oracle else "-") * ordered, label=name, **look)
        hollow = np.array([_violates(point) for _, point in points])
        axes.plot(at[hollow], mean[hollow], linestyle="", markerfacecolor="white", zorder=3, **look)
        crossed = np.array([bool(_failures(point)) for _, point in points])
        axes.plot(at[crossed], mean[crossed], "x", color=look["color"], markersize=8, markeredgewidth=0.8, zorder=4)
        drawn.append((at, mean, set(axes.get_children()) - earlier))
    scales.set_equals_apart(axes, drawn)
    axes.set(xlabel=style.axis_title(label_of(x)), ylabel=style.axis_title(label) + _less(baseline))
    style.cite(axes, f"{_statistic(rows, metric, baseline)}, against {x}")
    if metric in (VIOLATIONS, COMPLETED) and not baseline:
        style.from_zero(axes)
        return
    notes = ["crossed: missions not completed"] * bool(incomplete(rows))
    notes += ["crossed: airspace broken"] * bool(trespassing(rows))
    if VIOLATIONS in rows and rows[VIOLATIONS].notna().any():
        notes.append("hollow: with primary-user violations" if _violates(rows) else "no primary-user violations")
    style.note(axes, "\n".join(notes))


def draw_bars(
    axes: Axes,
    rows: pd.DataFrame,
    metric: str = "sum_rate_bps",
    by: Columns = "controller",
    baseline: str | None = None,
) -> None:
    """A bar for each value of `by`, with its 95% interval and its violations.

    An oracle's is hatched, and one with a failed mission or a broken airspace is pale.
    With a `baseline`, the bars are paired differences from that controller.
    """
    _require(rows, metric)
    label, names, ends = label_of(metric, units_in(rows)), [], [0.0]
    for index, (name, oracle, series) in enumerate(_series(rows, by)):
        mean, half = np.array(_estimate(series, metric, rows, baseline)) / label.scale
        failed = _failures(series)
        colour = style.colour(index), 0.3 if failed else 1.0
        length = mean if np.isfinite(mean) else np.nan
        axes.barh(index, length, 0.7, color=colour, hatch="////" * oracle, edgecolor="white", linewidth=0)
        axes.errorbar(length, index, xerr=half, color="#333333", elinewidth=0.7, capsize=2, capthick=0.7)
        text = number(mean, 3)
        if _violates(series) and metric != VIOLATIONS:
            text += f"\n{number(100 * estimate(series, VIOLATIONS)[0], 2)}% violated"
        ends.append(max(np.nansum([length, half]), 0))
        axes.annotate(text, (ends[-1], index), (3, 0), textcoords="offset points", va="center", fontsize=6.5)
        names.append(f"{name}\n({failed})" if failed else name)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=style.axis_title(label) + _less(baseline), ylim=(len(names) - 0.4, -0.6))
    low = min(0, axes.dataLim.x0) if baseline or (rows[metric] < 0).any() else 0
    axes.set_xlim(1.05 * low, max(ends) + ((max(ends) - low) * (0.5 if _violates(rows) else 0.15) or 1))
    axes.grid(False, axis="y")
    style.cite(axes, _statistic(rows, metric, baseline))


@style.styled()
def metric_figure(
    rows: pd.DataFrame,
    x: str,
    metric: Columns = "sum_rate_bps",
    by: Columns = "controller",
    baseline: str | None = None,
    log: Sequence[str] = (),
) -> Figure:
    """`draw_metric` for one metric or several, above panels of any violations and failed missions.

    `log` names the axes, "x" or "y", that are logarithmic.
    """
    metrics = [metric] if isinstance(metric, str) else list(metric)
    duties = (VIOLATIONS, "Violations (%)", _violates(rows)), (COMPLETED, "Completed (%)", incomplete(rows))
    extra = {name: title for name, title, broken in duties if broken and name not in metrics}
    figure, grid = style.panels([2.0] * len(metrics) + [0.9] * len(extra))
    for axes, name in zip(grid, [*metrics, *extra], strict=True):
        draw_metric(axes, rows, x, name, by, None if name in extra else baseline)
        axes.set_ylabel(extra.get(name, axes.get_ylabel()))
    if "x" in log:
        scales.logarithmic(grid[0].xaxis, pd.to_numeric(rows[x].unique(), errors="coerce"), x)
    for axes, name in zip(grid, metrics if "y" in log else (), strict=False):
        means = [line.get_ydata() for line in axes.lines if not str(line.get_label()).startswith("_")]
        scales.logarithmic(axes.yaxis, np.ma.masked_invalid(np.concatenate(means)).compressed(), name)
    for axes in grid:
        axes.label_outer()
    style.legend(figure)
    return figure


@style.styled()
def bar_figure(
    rows: pd.DataFrame,
    metrics: Sequence[str] = ("sum_rate_bps",),
    by: Columns = "controller",
    baseline: str | None = None,
) -> Figure:
    """`draw_bars` for each metric, side by side."""
    figure, grid = style.panels([0.15 + 0.3 * len(list(_series(rows, by)))], len(metrics), sharex=False)
    for axes, metric in zip(grid, metrics, strict=True):
        draw_bars(axes, rows, metric, by, baseline)
        axes.tick_params(labelleft=axes is grid[0])
    return figure


def trace_pools(rows: pd.DataFrame, folder: Path, by: Columns = "controller") -> dict[str, list[Path]]:
    """The traces of each series in a sweep's folder, by the name that a legend shows."""
    if rows.empty or rows["trace"].eq("").any():
        raise InputError(f"{folder} has no traces; sweep it again without --record none")
    return {
        remarked(name, _failures(series)): [folder / trace for trace in series["trace"].unique()]
        for name, _, series in _series(rows, by)
    }


def matching(rows: pd.DataFrame, column: str, values: Sequence[str]) -> pd.DataFrame:
    """The rows that have one of these values, however its numbers and spaces were typed."""

    def plain(value: object) -> str:
        number = pd.to_numeric(_text(value), errors="coerce")
        return _text(value if np.isnan(number) else float(number)).replace(" ", "")

    known = {cell: plain(cell) for cell in rows[column].unique()}
    for value in values:
        if plain(value) not in known.values():
            raise InputError(f"no result has {column}={value}; there are: {', '.join(map(_text, known))}")
    return rows[rows[column].map(known).isin(map(plain, values))]


def _require(rows: pd.DataFrame, metric: str) -> None:
    if metric not in rows or not pd.api.types.is_numeric_dtype(rows[metric]) or rows[metric].isna().all():
        known = [name for name in figures_in(rows) if rows[name].notna().any()]
        raise InputError(f"these results have no figure {metric!r}; they have {', '.join(known) or 'none yet'}")


def _estimate(point: pd.DataFrame, metric: str, rows: pd.DataFrame, baseline: str | None) -> tuple[float, float]:
    """The mean of some of `rows`, or their paired difference from the baseline's at the same values of the keys."""
    if not baseline:
        return estimate(point, metric)
    other = matching(rows, "controller", [baseline])
    for key in keys_in(rows):
        other = other[other[key].map(_text).isin(point[key].map(_text))]
    if other.index.equals(point.index):
        return 0.0, 0.0
    return beyond_rounding(difference(point, other, metric), other[metric].mean())


def _less(baseline: str | None) -> str:
    return f"\nless that of {style.shown(baseline, 24)}" if baseline else ""


def _statistic(rows: pd.DataFrame, metric: str, baseline: str | None) -> str:
    if baseline:
        return f"the mean of {metric} less that of {baseline}, with its 95% interval, paired by episode"
    trained = "training" in rows and bool(rows["training"].ne("").any())
    over = "episodes" + ", or over trainings where a method has several" * trained
    return f"the mean of {metric}, with its 95% Student interval over {over}"


def _violates(rows: pd.DataFrame) -> bool:
    return VIOLATIONS in rows and bool((rows[VIOLATIONS] > 0).any())


def _failures(rows: pd.DataFrame) -> str:
    return ", ".join(filter(None, [incomplete(rows), trespassing(rows)]))


def _text(value: object) -> str:
    return "null" if value is None or value != value else f"{value:.12g}" if isinstance(value, float) else str(value)


def _series(rows: pd.DataFrame, by: Columns) -> Iterator[tuple[str, bool, pd.DataFrame]]:
    """Each series' name, whether it saw the future, and its rows, in order of first appearance."""
    columns = [by] if isinstance(by, str) else list(by)
    groups = rows.groupby([rows[column].map(_text) for column in columns], sort=False)
    if len(groups) > MAX_SERIES:
        raise InputError(f"{len(groups)} series are more than the {MAX_SERIES} that fit; choose some with --where")
    leaves = [column.rpartition(".")[2] for column in columns]
    keys = leaves if len(set(leaves)) == len(leaves) else columns
    for values, series in groups:
        parts = [value if key == "controller" else f"{key}={value}" for key, value in zip(keys, values, strict=True)]
        yield remarked(style.shown(", ".join(parts)), *marks(series)), "oracle" in marks(series), series
