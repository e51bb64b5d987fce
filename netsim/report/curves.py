"""Learning curves of several methods, with intervals over their training seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from netsim.errors import InputError
from netsim.learning.curves import COUNTERS, read_curves, read_units
from netsim.learning.folder import read_record
from netsim.report import style
from netsim.report.tables import Label, label_of
from netsim.running import interval
from netsim.running.result import merged_units

Methods = Mapping[str, Sequence[str | Path]]
MAX_POINTS = 500
_X_TITLES = ("Training step", "Training episodes", "Training slots", "Wall time (s)", "CPU time (s)")
_USUAL = ("train/reward", "evaluation/sum_rate_bps", "evaluation/pu_violation_rate")
_SHARES = {"pu_violation_rate": Label("Violations", "%", 0.01), "completed": Label("Completed", "%", 0.01)}


def methods_of(folders: Sequence[str | Path]) -> dict[str, list[Path]]:
    """Folders whose settings differ only in seed and device are one method."""
    groups: list[tuple[dict, str, list[Path]]] = []
    for folder in dict.fromkeys(map(Path, folders)):
        record = read_record(folder)
        settings = record["settings"] | {"seed": None, "device": None}
        if not any(settings == known for known, _, _ in groups):
            groups.append((settings, record["learner"], []))
        next(members for known, _, members in groups if known == settings).append(folder)
    learners = [learner for _, learner, _ in groups]
    return {name if learners.count(name) == 1 else f"{name} ({group[0]})": group for _, name, group in groups}


def draw_curve(axes: Axes, methods: Methods, curve: str = "reward", x: str | None = None, smooth: int = 1) -> None:
    """A line a method. `curve` is a name such as "loss", or "train/NAME" or "evaluation/NAME" where both have it.

    The band is the 95% interval over a method's folders, or, for a single folder, over its evaluation's episodes.
    A method that lacks the curve is left out.
    """
    x = x or "step"
    if x not in COUNTERS:
        raise InputError(f"a learning curve's x axis is one of {', '.join(COUNTERS)}, not {x!r}")
    runs = {method: [_columns(folder) for folder in folders] for method, folders in methods.items()}
    known = dict.fromkeys(name for group in runs.values() for run in group for name in run)
    name = next((name for name in (curve, f"train/{curve}", f"evaluation/{curve}") if name in known), None)
    if name is None:
        curves = [name for name in known if name.partition("/")[2] not in COUNTERS and not name.endswith("_ci95")]
        raise InputError(f"there is no learning curve {curve!r}; there are: {', '.join(curves) or 'none yet'}")
    group, _, leaf = name.partition("/")
    units = merged_units(read_units(folder) for folders in methods.values() for folder in folders)
    label = _SHARES.get(leaf) or label_of(leaf, units if group == "evaluation" else None)
    for index, (method, folders) in enumerate(runs.items()):
        lines = [_line(run, f"{group}/{x}", name, smooth) for run in folders if name in run]
        if lines:
            at, mean, half = _combined(lines)
            look: dict[str, Any] = {
                "color": style.colour(index),
                "linestyle": style.dashes(index),
            }
            title = style.shown(method) + f" ({len(lines)} seeds)" * (len(lines) > 1)
            style.band(axes, at, mean / label.scale, half / label.scale, label=title, linewidth=1, **look)
    axes.set(xlabel=_X_TITLES[COUNTERS.index(x)], ylabel=style.axis_title(label))
    smoothed = f", as a trailing mean of {smooth} points" * (smooth > 1)
    style.cite(axes, f"{name} against {x}{smoothed}{_bands(methods, group)}")
    if leaf in _SHARES:
        style.from_zero(axes)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=not x.endswith("_s"), steps=[1, 2, 5, 10]))
    style.note(axes, {"train": "in training", "evaluation": "evaluated"}[group] + f", mean of {smooth}" * (smooth > 1))


@style.styled()
def curve_figure(methods: Methods, curves: Sequence[str] = (), x: str | None = None, smooth: int = 1) -> Figure:
    """A panel a curve; by default the reward, and the evaluated rate, violations, chosen score and failed missions."""
    if not methods:
        raise InputError("there is no finished training to draw")
    runs = [_columns(folder) for folders in methods.values() for folder in folders]
    scores = (read_record(folder)["settings"].get("score") for folders in methods.values() for folder in folders)
    scored = (f"evaluation/{score.removeprefix('-')}" for score in scores if score)
    usual = [name for name in dict.fromkeys([*_USUAL, *scored]) if any(name in run for run in runs)]
    failed = any(np.any(run.get("evaluation/completed", 1) < 1) for run in runs)
    curves = curves or usual + ["evaluation/completed"] * failed or ["reward"]
    heights_in = [1.0 if name.rpartition("/")[2] in _SHARES else 1.6 for name in curves]
    figure, grid = style.panels([2.1] if len(curves) == 1 else heights_in)
    for axes, curve in zip(grid, curves, strict=True):
        draw_curve(axes, methods, curve, x, smooth)
        axes.label_outer()
    style.legend(figure)
    return figure


@style.styled()
def rates_figure(methods: Methods) -> Figure:
    """The secondary users' rate and the whole network's, evaluated as training goes on."""
    figure, (axes,) = style.panels([2.0])
    for index, (method, folders) in enumerate(methods.items()):
        runs = [read_curves(folder)["evaluation"] for folder in folders]
        if not all("primary_rate_bps" in run for run in runs):
            raise InputError(f"{method} has no evaluations with primary users")
        for who, share, dashes in (("secondary users", 0, "-"), ("whole network", 1, "--")):
            rates = (run | {"total_bps": run["sum_rate_bps"] + share * run["primary_rate_bps"]} for run in runs)
            steps, mean, half = _combined([_line(run, "step", "total_bps", 1) for run in rates])
            name = f"{style.shown(method)}: {who}"
            style.band(axes, steps, mean / 1e6, half / 1e6, label=name, color=style.colour(index), linestyle=dashes)
    axes.set(xlabel="Training step", ylabel="Sum rate (Mbit/s)", ylim=(0, None))
    style.cite(axes, f"the evaluated sum rates against step{_bands(methods, 'train')}")
    style.legend(figure)
    return figure


def _bands(methods: Methods, group: str) -> str:
    """What the intervals are taken over. Only an evaluation's own curves have one for a single seed."""
    several = [len(folders) > 1 for folders in methods.values()]
    over = ["training seeds"] * any(several) + ["one seed's episodes"] * (group == "evaluation" and not all(several))
    return f", with its 95% Student interval over {' or '.join(over)}" * bool(over)


def _columns(folder: str | Path) -> dict[str, np.ndarray]:
    curves = read_curves(folder)
    columns = {f"{group}/{name}": values for group in curves for name, values in curves[group].items()}
    return {name: values for name, values in columns.items() if np.isfinite(values).any()}


def _line(run: dict[str, np.ndarray], x: str, name: str, smooth: int) -> np.ndarray:
    """[3, point]: x, the trailing mean, and the interval that came with the values. Long curves are averaged down."""
    kept = np.isfinite(run[name])
    values, ends = run[name][kept], np.arange(1, kept.sum() + 1)
    sums, starts = np.concatenate([[0], values.cumsum()]), np.maximum(ends - min(smooth, len(values)), 0)
    half = run.get(f"{name}_ci95", np.full(len(kept), np.nan))[kept]
    line = np.array([run[x][kept], (sums[ends] - sums[starts]) / (ends - starts), half])
    return np.array([part.mean(1) for part in np.array_split(line, min(len(values), MAX_POINTS), 1)]).T


def _combined(lines: list[np.ndarray]) -> np.ndarray:
    """The mean and interval of several runs, on the points of the one that ends first, where all have values."""
    if len(lines) == 1:
        return lines[0]
    at = min((line[0] for line in lines), key=np.max)
    at = at[at >= max(line[0, 0] for line in lines)]
    values = np.array([np.interp(at, line[0], line[1]) for line in lines])
    return np.vstack([at, np.array([interval(column) for column in values.T]).reshape(-1, 2).T])
