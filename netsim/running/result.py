"""What a run gives back."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

AIRSPACE_BREACHES = ("no_fly_s", "too_close_s")
MARKS = ("oracle", "untrained", "per_cell")  # flags of a Result, a trace and a study's row, shown beside a name


def interval(values: np.ndarray) -> tuple[float, float]:
    """The mean and the half-width of its 95% Student interval, leaving out NaN; NaN where there are too few values."""
    values = np.asarray(values, float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return float(values[0]) if len(values) else math.nan, math.nan
    if np.isinf(values).any():  # as a user's metric in dB can be
        return sum(values[np.isinf(values)].tolist()), math.nan
    from scipy.special import stdtrit

    return float(values.mean()), float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values)))


def broke_airspace(figures: Any) -> np.ndarray:
    """[E]: whether a UAV entered a zone or came too close to another. `figures` is a mapping or a table, by name."""
    return np.any([np.asarray(figures[name], float) > 0 for name in AIRSPACE_BREACHES if name in figures], 0)


def merged_units(runs: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The units of several runs' figures. Where runs disagree, a figure has them all, as in "W or dBm"."""
    seen: dict[str, dict[str, None]] = {}
    for units in runs:
        for name, unit in units.items():
            seen.setdefault(name, {})[unit] = None
    return {name: " or ".join(units) for name, units in seen.items()}


@dataclass(frozen=True)
class Result:
    """What `run` and `replay` give back: each episode's figures, and where the trace is."""

    scenario: str  #: its name
    controller: str  #: its label
    oracle: bool  #: whether a controller saw the future
    figures: dict[str, np.ndarray]  #: by name, one value an episode; NaN where a figure does not apply
    trace: Path | None  #: the trace's path; None if nothing was recorded
    units: dict[str, str] = field(default_factory=dict)  #: of each figure, as its metric declares
    untrained: bool = False  #: whether a controller's network had learnt nothing
    per_cell: bool = False  #: whether each cell ran its own copy of a controller in the label

    @property
    def summary(self) -> dict[str, Any]:
        """Means over the episodes, with None where a figure does not apply, or is infinite, which JSON cannot hold."""
        means = {name: interval(values)[0] for name, values in self.figures.items()}
        return {name: mean if math.isfinite(mean) else None for name, mean in means.items()} | {
            "episodes": len(self.figures["sum_rate_bps"]),
            "oracle": self.oracle,
            "untrained": self.untrained,
            "trace": self.trace and str(self.trace),
        }
