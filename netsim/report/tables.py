"""Figures as text. Names from users' files are never read as markup."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from rich import box
from rich.cells import cell_len
from rich.table import Column, Table
from rich.text import Text

from netsim.running import Result, interval
from netsim.running.result import broke_airspace


class Label(NamedTuple):
    title: str
    unit: str
    scale: float  # the unit in SI


LABELS = {
    "sum_rate_bps": Label("Secondary sum rate", "Mbit/s", 1e6),
    "throughput_bps": Label("Delivered throughput", "Mbit/s", 1e6),
    "energy_efficiency_bit_per_j": Label("Energy efficiency", "kbit/J", 1e3),
    "pu_violation_rate": Label("Primary-user violations", "%", 0.01),
    "completed": Label("Missions completed", "%", 0.01),
    "arrival_error_m": Label("Arrival error", "m", 1),
    "no_fly_s": Label("Time in no-fly zones", "s", 1),
    "too_close_s": Label("Time too close", "s", 1),
    "min_separation_m": Label("Least separation", "m", 1),
    "primary_rate_bps": Label("Primary sum rate", "Mbit/s", 1e6),
    "min_rate_bps": Label("Weakest user's rate", "Mbit/s", 1e6),
    "p5_rate_bps": Label("5th percentile user rate", "Mbit/s", 1e6),
    "secrecy_rate_bps": Label("Secrecy sum rate", "Mbit/s", 1e6),
    "fairness": Label("Fairness (Jain)", "", 1),
    "energy_j": Label("Propulsion energy", "kJ", 1e3),
    "mechanical_energy_j": Label("Mechanical energy", "kJ", 1e3),
    "surface_energy_j": Label("Surfaces' energy", "J", 1),
    "total_energy_j": Label("Total energy", "kJ", 1e3),
    "total_energy_efficiency_bit_per_j": Label("Total-energy efficiency", "kbit/J", 1e3),
    "delay_mean_s": Label("Mean delay", "ms", 1e-3),
    "delay_p50_s": Label("Median delay", "ms", 1e-3),
    "delay_p95_s": Label("95th percentile delay", "ms", 1e-3),
    "delay_p99_s": Label("99th percentile delay", "ms", 1e-3),
    "drop_rate": Label("Dropped packets", "%", 0.01),
    "detection_rate": Label("Detections", "%", 0.01),
    "false_alarm_rate": Label("False alarms", "%", 0.01),
    "collision_rate": Label("Collisions", "%", 0.01),
    "handovers": Label("Handovers", "", 1),
    "duration_s": Label("Mission length", "s", 1),
    "cuts": Label("Commands cut to limits", "", 1),
    "decision_time_s": Label("Decision time a slot", "ms", 1e-3),
}
USERS_RATES = ("min_rate_bps", "p5_rate_bps", "secrecy_rate_bps")
CUTS = (
    "A device cuts a command that it cannot carry out. A station drops a user that it does not serve (a schedule "
    "counts over all users), and lowers too much power (a beam is in square-root watts). See Devices in docs/model.md."
)
_ROUNDING = 1e-6  # of a value; beams and channels have single precision
_UNITS = {"_bit_per_j": "bit/J", "_dbm_per_hz": "dBm/Hz", "_mps2": "m/s²", "_mps": "m/s", "_bps": "bit/s"}
_UNITS |= {"_dbm": "dBm", "_dbi": "dBi", "_db": "dB", "_hz": "Hz", "_s": "s", "_m": "m", "_w": "W", "_j": "J"}


def unit_text(units: str) -> str:
    """A pure number, whose units are "1", shows none."""
    return "" if units == "1" else units


def label_of(key: str, units: Mapping[str, str] | None = None) -> Label:
    """Of a figure, a scenario key or a learning curve. Unless `units` declares its unit, its name ends in it."""
    if units and key in units and key not in LABELS:
        return Label(key, unit_text(units[key]), 1)
    suffix = next((suffix for suffix in _UNITS if key.endswith(suffix)), "")
    title = key.removesuffix(suffix)
    return LABELS.get(key) or Label(
        title if "." in key else title.replace("_", " ").capitalize(), _UNITS.get(suffix, ""), 1
    )


def counted(count: int, kind: str) -> str:
    return f"{count:,} {kind}{'s' * (count != 1)}"


def own_figures(names: Iterable[str]) -> list[str]:
    """Those that netsim has no label for, which a user added to see them."""
    return [name for name in names if name not in LABELS]


def applying(figures: Any, names: Sequence[str]) -> list[str]:
    """Those of these names that have values in a mapping or a table. Without a UAV, a mission cannot fail."""
    present = [name for name in figures if name in ("energy_j", *names) and not np.isnan(figures[name]).all()]
    return [name for name in names if name in present and (name != "completed" or "energy_j" in present)]


def marks(flags: Any) -> list[str]:
    """What stands beside a controller's name, from a trace's attributes, a Result's fields or a study's rows."""
    found = [mark for mark in ("oracle", "untrained") if np.any(flags.get(mark))]
    return found + ["per cell"] * bool(np.all(flags.get("per_cell")))  # a line may run over several views


def incomplete(figures: Any) -> str:
    """Such as "25% not completed", from each episode's figures by name; empty if none is known to have failed."""
    return _share_of(1 - interval(np.asarray(figures.get("completed", ())))[0], "not completed")


def trespassing(figures: Any) -> str:
    """Likewise, such as "25% broke the airspace"."""
    broke = broke_airspace(figures)
    return _share_of(float(broke.mean()) if broke.size else 0.0, "broke the airspace")


def _share_of(share: float, what: str) -> str:
    return f"{number(100 * share, 3)}% {what}" if share > 0 else ""


def remarked(name: str, *remarks: str) -> str:
    return name + "".join(f" ({remark})" for remark in remarks if remark)


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def plus_minus(estimate: tuple[float, float], scale: float = 1.0, signed: bool = False) -> str:
    """A mean, and the half-width of its interval where there is one."""
    mean, half = estimate
    text = "+" * (signed and mean > 0) + number(mean / scale)
    return text + (f" ± {number(half / scale, 2)}" if half > _ROUNDING * abs(mean) else "")


def beyond_rounding(difference: tuple[float, float], size: float) -> tuple[float, float]:
    """A difference between values of this size and its half-width, with 0 for what is only rounding."""
    mean, half = (0.0 if abs(value) < _ROUNDING * abs(size) < math.inf else value for value in difference)
    return mean, half


def with_interval(values: np.ndarray, scale: float = 1.0) -> str:
    return plus_minus(interval(values), scale)


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> Table:
    """The first `labels` columns say what a row is of. They are aligned left, and the rest right."""
    grid = Table(
        title=Text(title) if title else None, box=box.SIMPLE_HEAD, title_justify="left", min_width=min(len(title), 78)
    )
    for index, column in enumerate(columns):
        grid.add_column(Text(column), justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(str(cell)) for cell in row))
    return grid


def plain_text(grid: Table) -> str:
    """A long table, in columns as wide as they need."""
    columns = []
    for column in grid.columns:
        texts = [" ".join(str(column.header).split()), *map(str, column.cells)]
        width = max(map(cell_len, texts))
        room = [" " * (width - cell_len(text)) for text in texts]
        columns.append(map(str.__add__, *((texts, room) if column.justify == "left" else (room, texts))))
    lines = [str(grid.title or ""), *(" " + "  ".join(row) for row in zip(*columns, strict=True))]
    return "\n".join([*lines, str(grid.caption or "")])


def narrow(grid: Table) -> Table:
    """With little room between its columns, and no cell folded."""
    grid.padding = (0, 0, 0, 1)
    grid.pad_edge = False
    for column in grid.columns:
        column.no_wrap = True
    return grid


def fitted(grid: Table, width: int) -> list[Table]:
    """A narrow table as several of at most this width, each with the columns of labels and at least one other."""

    def room(columns: Iterable[Column]) -> int:
        return sum(2 + max(map(cell_len, [*str(one.header).split("\n"), *map(str, one.cells)])) for one in columns)

    labels = [column for column in grid.columns if column.justify == "left"]
    groups, parts = [list(labels)], list[Table]()
    for column in grid.columns[len(labels) :]:
        if len(groups[-1]) > len(labels) and room([*groups[-1], column]) > width:
            groups.append(list(labels))
        groups[-1].append(column)
    for group in groups:
        title, rows = "" if parts else str(grid.title or ""), zip(*(one.cells for one in group), strict=True)
        parts.append(narrow(table(title, [str(one.header) for one in group], rows, len(labels))))
    parts[-1].caption = grid.caption
    return parts


def result_table(result: Result) -> Table:
    count = len(result.figures["sum_rate_bps"])
    name = remarked(result.controller, *marks(vars(result)), incomplete(result.figures), trespassing(result.figures))
    title = f"{result.scenario} under {name}, {counted(count, 'episode')}"
    rows, shown = [], applying(result.figures, list(LABELS | result.figures))
    for figure in shown:
        label = label_of(figure, result.units)
        if figure == "total_energy_j" and "energy_j" not in shown:  # radios alone spend little
            label = Label(label.title, "J", 1)
        rows.append((label.title, with_interval(result.figures[figure], label.scale), label.unit))
    grid = table(title, ["Figure", "Mean ± 95%" if count > 1 else "Value", "Unit"], rows)
    grid.caption = CUTS if np.any(result.figures["cuts"] > 0) else None
    return grid
