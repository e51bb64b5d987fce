"""A metric's slot values, a log, or any other row of a trace, over time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from netsim.errors import InputError
from netsim.report import style
from netsim.report.tables import Label, label_of
from netsim.report.timelines import Parts, binned, describe_means
from netsim.running import interval
from netsim.running.result import merged_units
from netsim.trace.derived import entry_names, joined_logs, slot_rates
from netsim.trace.file import TraceFile
from netsim.trace.selection import Selection


def draw_values(axes: Axes, parts: Parts, name: str) -> None:
    """A line a trace. An array of one trace has a line an entry while the colours last, and otherwise its range."""
    found = {title: keys for title, part in parts.items() if (keys := _find(part, name))}
    if not found:
        raise _unknown(next(iter(parts.values())), name)
    short = name.removeprefix("metrics/")
    label = label_of(
        short,
        merged_units({short: _units(parts[title].trace, key)} for title in found for key in found[title].values()),
    )
    for index, (title, part) in enumerate(parts.items()):
        if title in found:
            _draw(axes, part, found[title], label, title, index if len(parts) > 1 else None)
    axes.set(xlabel="Time (s)", ylabel=style.axis_title(label, "\n"))
    describe_means(axes, parts, f"{name} in each slot")


def _draw(axes: Axes, part: Selection, keys: dict[str, str], label: Label, title: str, index: int | None) -> None:
    """`index` is the trace's place among several."""
    key = next(iter(keys.values()))
    shape = part.shape(key)[2:] if key in part.trace else ()
    count = len(keys) * np.prod(shape)
    apart = count == 1 or (index is None and count <= len(style.COLOURS))

    def measure(block: Selection) -> np.ndarray:
        values = np.stack([*map(block.read, keys.values())], 2) if key in block.trace else slot_rates(block)[key]
        values = np.where(np.isfinite(values), values / label.scale, np.nan)
        values = values.reshape(*values.shape[:2], -1)
        if apart:
            return values
        known = np.isfinite(values).sum(-1)
        mean = np.nansum(values, -1) / np.where(known, known, np.nan)
        return np.stack([mean, np.fmin.reduce(values, -1), np.fmax.reduce(values, -1)], -1)

    time_s, values = binned(part, measure)
    lines = np.array([[interval(episodes) for episodes in entry] for entry in values.T]).mT  # [entry, 2, bin]
    # A value between two gaps has no line, so it needs a mark.
    look: dict[str, Any] = {"marker": "." * bool(np.isnan(lines[:, 0]).any()), "markersize": 2.5}
    look["linestyle"] = "--" if part.trace.attrs["oracle"] else "-"
    if not apart:
        colour = style.colour(index or 0)
        axes.plot(time_s, lines[0, 0], color=colour, label=title, **look)
        for edge in lines[1:, 0]:
            axes.plot(time_s, edge, ":", color=colour, linewidth=0.7, marker=look["marker"] and "_")
        axes.plot([], [], ":", color=style.FAINT, linewidth=0.7, label="range of entries")
    elif len(lines) == 1:
        style.band(axes, time_s, *lines[0], color=style.colour(index or 0), label=title, **look)
    else:
        names = (name for owner in keys for name in entry_names(style.shown(owner), shape))
        for entry, (name, line) in enumerate(zip(names, lines, strict=True)):
            style.band(axes, time_s, *line, color=style.colour(entry), label=name, **look)
        style.side_legend(axes, *axes.get_legend_handles_labels())


def _rates(part: Selection) -> list[str]:
    return list(slot_rates(next(part.thinned(1).blocks())))


def own_names(trace: TraceFile) -> list[str]:
    """The user's metrics and logs, with one name for a log that several plug-ins kept."""
    joined = {key: name for name, keys in joined_logs(trace).items() for key in keys.values()}
    return list(dict.fromkeys(joined.get(key, key) for key in trace.own_datasets))


def _find(part: Selection, name: str) -> dict[str, str]:
    """What the name stands for, by plug-in if there are several."""
    joined = joined_logs(part.trace)
    for key in (f"metrics/{name}", f"log/{name}", name):
        stored = part.trace.datasets.get(key)
        if stored and stored.axes.startswith("ET") and stored.dtype.kind != "c":
            return {"": key}
        if key in joined:
            return joined[key]
    return {"": name} if name in _rates(part) else {}


def _units(trace: TraceFile, key: str) -> str:
    return trace.datasets[key].units if key in trace else "bit/s"


def _unknown(part: Selection, name: str) -> InputError:
    trace = part.trace
    if name in trace.units():
        return InputError(f"{name} has one value an episode and none a slot; draw it with --kind bars")
    known = ", ".join([*own_names(trace), *_rates(part)])
    return InputError(
        f"{trace.path} has no slot values {name!r}; choose from {known}, or a real dataset such as users/rate_bps"
    )
