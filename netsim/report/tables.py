"""Figures as text. Names from users' files are never read as markup."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from rich import box
from rich.table import Table
from rich.text import Text

from netsim.running import Result, interval


class Label(NamedTuple):
    title: str
    unit: str
    scale: float  # the unit in SI


LABELS = {
    "sum_rate_bps": Label("Secondary sum rate", "Mbit/s", 1e6),
    "throughput_bps": Label("Delivered throughput", "Mbit/s", 1e6),
    "energy_efficiency_bit_per_j": Label("Energy efficiency", "kbit/J", 1e3),
    "pu_violation_rate": Label("Primary-user violations", "%", 0.01),
    "arrival_error_m": Label("Arrival error", "m", 1),
    "primary_rate_bps": Label("Primary sum rate", "Mbit/s", 1e6),
    "fairness": Label("Fairness (Jain)", "", 1),
    "energy_j": Label("Propulsion energy", "kJ", 1e3),
    "mechanical_energy_j": Label("Mechanical energy", "kJ", 1e3),
    "total_energy_j": Label("Total energy", "kJ", 1e3),
    "total_energy_efficiency_bit_per_j": Label("Total-energy efficiency", "kbit/J", 1e3),
    "delay_mean_s": Label("Mean delay", "ms", 1e-3),
    "delay_p50_s": Label("Median delay", "ms", 1e-3),
    "delay_p95_s": Label("95th percentile delay", "ms", 1e-3),
    "delay_p99_s": Label("99th percentile delay", "ms", 1e-3),
    "drop_rate": Label("Dropped packets", "%", 0.01),
    "duration_s": Label("Mission length", "s", 1),
    "cuts": Label("Commands cut to limits", "", 1),
    "decision_time_s": Label("Decision time a slot", "ms", 1e-3),
}


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def plus_minus(estimate: tuple[float, float], scale: float = 1.0, signed: bool = False) -> str:
    """A mean, and the half-width of its interval where there is one."""
    mean, half = estimate
    text = "+" * (signed and mean > 0) + number(mean / scale)
    return text + (f" ± {number(half / scale, 2)}" if half > 1e-9 * abs(mean) else "")


def with_interval(values: np.ndarray, scale: float = 1.0) -> str:
    return plus_minus(interval(values), scale)


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """The first column is aligned left, and the rest right."""
    grid = Table(
        title=Text(title) if title else None, box=box.SIMPLE_HEAD, title_justify="left", min_width=min(len(title), 78)
    )
    for index, column in enumerate(columns):
        grid.add_column(Text(column), justify="right" if index else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(str(cell)) for cell in row))
    return grid


def result_table(result: Result) -> Table:
    count = len(result.figures["sum_rate_bps"])
    title = (
        f"{result.scenario} under {result.controller}{' (oracle)' * result.oracle}, {count} episode{'s' * (count != 1)}"
    )
    applying = [
        (label, result.figures[name]) for name, label in LABELS.items() if not np.isnan(result.figures[name]).all()
    ]
    rows = [(label.title, with_interval(values, label.scale), label.unit) for label, values in applying]
    return table(title, ["Figure", "Mean ± 95%" if count > 1 else "Value", "Unit"], rows)
