"""Where a sweep's points stand on their axes."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogFormatter, NullLocator
from matplotlib.transforms import ScaledTranslation

from netsim.errors import InputError
from netsim.report import style

_MOST_TICKS = 8
_APART_PT = 4.0  # a marker's width
Line = tuple[np.ndarray, np.ndarray, Iterable[Artist]]  # its x, its y, and all that was drawn for it


def places(axes: Axes, texts: Iterable[str]) -> dict[str, float]:
    """Each value's x: numbers to scale, logarithmic if they span a hundredfold, and anything else evenly."""
    names = list(dict.fromkeys(texts))
    values = np.asarray(pd.to_numeric(names, errors="coerce"), float)
    if not np.isfinite(values).all():
        values = np.arange(len(names), dtype=float)
        axes.set_xticks(values, [style.shown(name, 16) for name in names])
    elif values.min() > 0 and values.max() >= 100 * values.min():
        logarithmic(axes.xaxis, values, "x")
    elif len(values) <= _MOST_TICKS and _spread_out(values):
        axes.set_xticks(values)
    else:
        axes.locator_params(axis="x", nbins=5)
    return dict(zip(names, values, strict=True))


def logarithmic(axis: Axis, values: np.ndarray, name: str) -> None:
    """If one of the values is 0, the axis is linear from there to the next."""
    values, axes = np.unique(values), axis.axes
    if not (np.isfinite(values).all() and (values >= 0).all() and values.any()):
        raise InputError(f"a logarithmic axis needs numbers from 0 up, some of them above 0, and {name} has others")
    scale = axes.set_xscale if axis is axes.xaxis else axes.set_yscale
    if values[0]:
        scale("log")
        axis.set_minor_formatter(LogFormatter())  # matplotlib's own write mathtext, which is off
    else:
        scale("symlog", linthresh=values[1], linscale=0.5)
    axis.set_major_formatter("{x:g}")
    axes.autoscale(axis="x" if axis is axes.xaxis else "y")
    if axis is axes.xaxis:
        axis.set_minor_locator(NullLocator())
        if len(values) <= _MOST_TICKS and _spread_out(axis.get_transform().transform(values)):
            axis.set_ticks(values)
    elif not values[0]:
        axes.set_ylim(bottom=-0.2 * values[1])  # an interval may reach far below 0


def _spread_out(values: np.ndarray) -> bool:
    return bool(np.diff(np.sort(values)).min(initial=np.inf) >= np.ptp(values) / 10)


def set_equals_apart(axes: Axes, lines: Sequence[Line]) -> None:
    """Draw side by side the lines that would hide each other wholly. Their data stay as they are."""
    near = 0.01 * axes.dataLim.height
    groups: dict[int, list[Iterable[Artist]]] = {}
    for x, y, artists in lines:
        same = (np.array_equal(x, at) and np.allclose(y, mean, 0, near, equal_nan=True) for at, mean, _ in lines)
        groups.setdefault(list(same).index(True), []).append(artists)
    for group in (group for group in groups.values() if len(group) > 1):
        for index, artists in enumerate(group):
            aside_pt = (index - (len(group) - 1) / 2) * _APART_PT * min(1, 4 / len(group))
            for artist in artists:
                artist.set_transform(axes.transData + ScaledTranslation(aside_pt / 72, 0, axes.figure.dpi_scale_trans))
