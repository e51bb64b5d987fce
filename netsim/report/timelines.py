"""Rates, energy, queues and the primary users' protection over time. Long traces are read in blocks and binned."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from netsim.errors import InputError
from netsim.physics.units import to_db, w_to_dbm
from netsim.report import style
from netsim.running import interval
from netsim.trace.derived import limits_db, slot_rates, station_roles, user_shares
from netsim.trace.selection import Selection

MAX_BINS = 500
MAX_EPISODES = 1000  # in a mean over episodes
RATE_TITLES = {"sum_rate_bps": "Secondary", "primary_rate_bps": "Primary", "secrecy_rate_bps": "Secrecy"}
QUEUE_TITLES = {
    "queue_bits": "Queued\n(Mbit)",
    "delivered_bits": "Delivered\n(Mbit/s)",
    "dropped_packets": "Dropped\n(packets/s)",
}
Parts = dict[str, Selection]
Measure = Callable[[Selection], np.ndarray]  # [episode, slot, ...]


def binned(part: Selection, measure: Measure, worst: np.ufunc | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's mean time [bin], and the mean or `worst` in it [episode, bin, ...]; NaN after an episode's end."""
    part, width = part.first_episodes(MAX_EPISODES), _bin_slots(part)
    starts = np.arange(0, len(part.slots), width)
    totals = counts = np.zeros(0)
    for block in part.blocks():
        values = measure(block).astype(float)
        values[~block.recorded] = np.nan
        if not totals.size:
            shape = len(part.episodes), len(starts), *values.shape[2:]
            totals, counts = np.full(shape, np.nan if worst else 0.0), np.zeros(shape)
        offset = block.slots.start - part.slots.start
        bins, firsts = np.unique((offset + np.arange(len(block.slots))) // width, return_index=True)
        episode = block.episodes.start - part.episodes.start
        where = slice(episode, episode + len(block.episodes)), bins
        if worst:
            totals[where] = worst(totals[where], worst.reduceat(values, firsts, 1))
        else:
            totals[where] += np.add.reduceat(np.nan_to_num(values), firsts, 1)
            counts[where] += np.add.reduceat(~np.isnan(values), firsts, 1, float)
    time_s = np.add.reduceat(part.time_s, starts) / np.diff(starts, append=len(part.slots))
    return time_s, totals if worst else totals / np.where(counts > 0, counts, np.nan)


def draw_rate(axes: Axes, parts: Parts, name: str = "sum_rate_bps") -> None:
    """One of RATE_TITLES."""
    _means(axes, parts, lambda block: slot_rates(block)[name] / 1e6, f"{RATE_TITLES[name]} rate\n(Mbit/s)")


def draw_power(axes: Axes, parts: Parts) -> None:
    _means(axes, parts, _power_w, f"{_consumer(parts)}\npower (W)")


def draw_energy(axes: Axes, parts: Parts) -> None:
    """The energy spent since the first slot shown, at the end of each bin.

    A finished episode keeps its total. One that was cut off has no total, so it leaves the mean.
    """
    for index, (name, part) in enumerate(parts.items()):
        starts, slot_s = np.arange(0, len(part.slots), _bin_slots(part)), part.trace.attrs["slot_s"]
        ends = np.append(starts, len(part.slots))
        _, power_w = binned(part, _power_w)
        episodes = np.array(part.episodes[: len(power_w)])[:, None]
        done = part.done[episodes] - part.slots.start
        energy_j = np.nancumsum(power_w * np.diff(np.minimum(ends, done)) * slot_s, 1)
        energy_j[~part.finished[episodes] & (ends[1:] > done)] = np.nan
        _band(axes, part, name, index, (part.slots.start + ends) * slot_s, np.pad(energy_j, ((0, 0), (1, 0))) / 1e3)
    _finish(axes, parts, f"{_consumer(parts)}\nenergy (kJ)")


def draw_violations(axes: Axes, parts: Parts) -> None:
    def share(block: Selection) -> np.ndarray:
        return 100 * block.read("primary/violations") / np.maximum(block.read("primary/transmissions"), 1)

    _means(axes, parts, share, "Violations\n(%)")
    style.from_zero(axes)


def draw_queues(axes: Axes, parts: Parts, column: str) -> None:
    """One of QUEUE_TITLES, summed over all users that have a queue."""

    def total(block: Selection) -> np.ndarray:
        if "traffic/queue_bits" not in block.trace:
            raise InputError(f"{block.trace.path} has no queues: all its users have full buffers")
        values = np.where(np.isfinite(block.read("traffic/queue_bits")), block.read(f"traffic/{column}"), 0).sum(-1)
        return (
            values / (1e6 if "bits" in column else 1) / (1 if column == "queue_bits" else block.trace.attrs["slot_s"])
        )

    _means(axes, parts, total, QUEUE_TITLES[column])


def limits_of(part: Selection) -> dict[str, np.ndarray]:
    """Each kind of limit that protects someone, with every user's limit in dBm or dB, which is infinite for none."""
    limits = dict(zip(("worst_interference_w", "worst_sinr"), limits_db(part.trace), strict=True))
    return {name: limit for name, limit in limits.items() if np.isfinite(limit).any()}


def draw_protection(axes: Axes, parts: Parts, column: str) -> None:
    """Each protected user's worst subchannel against its limit; with several traces, each one's worst user."""
    interference = column == "worst_interference_w"
    worst, decibels, unit = (np.fmax, w_to_dbm, "dBm") if interference else (np.fmin, to_db, "dB")
    levels: set[float] = set()
    for index, (name, part) in enumerate(parts.items()):
        limit = limits_of(part).get(column)
        if limit is None:
            continue
        levels |= set(limit[np.isfinite(limit)].round(6))
        time_s, values = binned(part.first_episodes(1), lambda block: user_shares(block)[column], worst)
        values = decibels(np.where(values > 0, values, np.nan))[0][:, np.isfinite(limit)]
        if len(parts) == 1:
            each = axes.plot(time_s, values[:, :64], color="#b5b5b5", linewidth=0.5)
            each[0].set_label("each primary user")
        look: dict[str, Any] = {"color": style.colour(index), "marker": ".", "markersize": 2.5 * (len(time_s) <= 100)}
        axes.plot(time_s, worst.reduce(values, 1), label=name if len(parts) > 1 else "worst user", **look)
        if len(parts) == 1 and np.isnan(values).all():
            axes.text(0.5, 0.25, "none at any served primary user", transform=axes.transAxes, ha="center", fontsize=7)
    for level in sorted(levels):
        axes.axhline(level, color="black", linestyle="--", linewidth=0.8, label="limit")
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, min(levels) - 3), max(high, max(levels) + 3))
    part = next(iter(parts.values()))
    axes.set(xlabel="Time (s)", ylabel=f"{'Interference' if interference else 'Primary SINR'}\n({unit})")
    style.note(axes, f"episode {part.episodes.start}, worst subchannel" + _bin_note(part))
    style.cite(axes, f"the primary users' {column} over time, in episode {part.episodes.start}{_bin_note(part)}")


def _bin_slots(part: Selection) -> int:
    return math.ceil(len(part.slots) / MAX_BINS)


def _bin_note(part: Selection) -> str:
    return f", {_bin_slots(part)} slots a point" * (_bin_slots(part) > 1)


def _consumer(parts: Parts) -> str:
    flying = {"uavs/power_w" in part.trace for part in parts.values()}
    if len(flying) > 1:
        raise InputError("only some of these traces have UAVs, so their energies are of different things")
    return "Propulsion" if flying.pop() else "Secondary"


def _power_w(block: Selection) -> np.ndarray:
    if "uavs/power_w" in block.trace:
        return block.read("uavs/power_w").sum(-1)
    surfaces_w = block.read("surfaces/consumed_w").sum(-1) if "surfaces/consumed_w" in block.trace else 0.0
    return block.read("stations/consumed_w")[..., station_roles(block.trace) == "secondary"].sum(-1) + surfaces_w


def _band(axes: Axes, part: Selection, name: str, index: int, time_s: np.ndarray, values: np.ndarray) -> None:
    mean, half = np.array([interval(column) for column in values.T]).T
    dashes = "--" if part.trace.attrs["oracle"] else "-"
    style.band(axes, time_s, mean, half, color=style.colour(index), linestyle=dashes, label=name)


def _means(axes: Axes, parts: Parts, measure: Measure, title: str) -> None:
    for index, (name, part) in enumerate(parts.items()):
        _band(axes, part, name, index, *binned(part, measure))
    _finish(axes, parts, title)


def _finish(axes: Axes, parts: Parts, title: str) -> None:
    axes.set(xlabel="Time (s)", ylabel=title)
    axes.set_ylim(0, 1.08 * max(np.nanmax(line.get_ydata(), initial=0) for line in axes.lines) or 1, auto=False)
    axes.set_ylim(top=max(axes.get_ylim()[1], min(axes.dataLim.y1, 1.5 * axes.get_ylim()[1])))
    describe_means(axes, parts, " ".join(title.split()))


def describe_means(axes: Axes, parts: Parts, quantity: str) -> None:
    """Say what was averaged, above the axes and in the metadata."""
    counts = sorted({min(len(part.episodes), MAX_EPISODES) for part in parts.values()})
    part = next(iter(parts.values()))
    over = (
        f"mean ± 95% of {' or '.join(map(str, counts))} episodes" if counts != [1] else f"episode {part.episodes.start}"
    )
    style.note(axes, over + _bin_note(part))
    style.cite(axes, f"{quantity} over time, {over}{_bin_note(part)}")
