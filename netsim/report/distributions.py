"""Empirical distributions of the secondary users' rates, SINRs and packet delays."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from netsim.errors import InputError
from netsim.physics.units import to_db
from netsim.report import style
from netsim.trace import Trace
from netsim.trace.delays import packet_delays
from netsim.trace.derived import transmissions, user_roles
from netsim.trace.selection import ALL, Selection, select

MAX_STEPS = 1000  # of one line
_LEAST_SINR = 1e-20  # stands for 0, which has no place in dB
_USELESS_DB = -30.0  # links that are all but off lie far below this SINR, and would stretch the axis
Samples = tuple[np.ndarray, np.ndarray]  # values, and how often each was seen
Pools = Mapping[str, Sequence[str | Path]]  # the traces behind each line, by its name


def _rates_mbps(part: Selection) -> Iterator[Samples]:
    secondary = user_roles(part.trace) == "secondary"
    for index in range(len(part.episodes)):
        episode = replace(part, episodes=part.episodes[index : index + 1])
        sums_bps, present = np.zeros(len(secondary)), np.zeros(len(secondary), bool)
        for block in episode.blocks("users/rate_bps"):
            sums_bps += np.nansum(block.read("users/rate_bps", 0), 0)
            present |= block.read("users/present", 0).any(0)
        counted = secondary & present
        yield sums_bps[counted] / max(episode.recorded.sum(), 1) / 1e6, np.ones(counted.sum())


def _sinrs_db(part: Selection) -> Iterator[Samples]:
    secondary = np.flatnonzero(user_roles(part.trace) == "secondary")
    for block in part.blocks():
        sent = transmissions(block)[1]
        sinr = sent["sinr"][np.isin(sent["user"], secondary)].astype(float)
        yield to_db(np.maximum(sinr, _LEAST_SINR)).round(2), np.ones(len(sinr))  # rounded, so that memory is bounded


def _delays_ms(part: Selection) -> Iterator[Samples]:
    return ((1e3 * delay_s, packets) for delay_s, packets in packet_delays(part))


class Quantity(NamedTuple):
    sample: Callable[[Selection], Iterator[Samples]]
    title: str
    members: str
    statistic: str


QUANTITIES = {
    "rate": Quantity(_rates_mbps, "Mean rate (Mbit/s)", "users", "each secondary user's mean rate in each episode"),
    "sinr": Quantity(_sinrs_db, "SINR (dB)", "transmissions", "the SINR of each transmission to a secondary user"),
    "delay": Quantity(_delays_ms, "Delay (ms)", "packets", "the delay of each packet delivered to a secondary user"),
}


def distribution(
    traces: Sequence[str | Path], quantity: str, episode: int | None = None, slots: slice = ALL
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted values of "rate", "sinr" or "delay" in these traces, and the share of samples at or below each."""
    if quantity not in QUANTITIES:
        raise InputError(f"a cdf shows one of {', '.join(QUANTITIES)}, not {quantity!r}")
    pieces, waiting = [(np.zeros(0), np.zeros(0))], 0
    for path in traces:
        with Trace(path) as trace:
            part = select(trace, episode, slots)
            for piece in QUANTITIES[quantity].sample(part) if part.slots else ():
                pieces.append(piece)
                waiting += len(piece[0])
                if waiting > 2**20:
                    pieces, waiting = [_merged(pieces)], 0
    values, counts = _merged(pieces)
    return values, counts.cumsum() / max(counts.sum(), 1)


def draw_cdf(axes: Axes, pools: Pools, quantity: str = "rate", episode: int | None = None, slots: slice = ALL) -> None:
    """The distribution of "rate", "sinr" or "delay", with a line for each named pool of traces."""
    lines = {name: distribution(traces, quantity, episode, slots) for name, traces in pools.items()}
    _, title, members, statistic = QUANTITIES[quantity]
    for index, (name, (values, shares)) in enumerate(lines.items()):
        if len(values) > MAX_STEPS:
            kept = np.unique(np.searchsorted(shares, np.linspace(0, 1, MAX_STEPS)))
            values, shares = values[kept], shares[kept]
        look: dict[str, Any] = {
            "color": style.colour(index),
            "linestyle": "--" if "(oracle)" in name else style.dashes(index),
        }
        axes.step(np.append(values[:1], values), np.append(0 * shares[:1], shares), where="post", label=name, **look)
    empty = [name for name, (values, _) in lines.items() if not len(values)]
    notes = [f"no {members}: {style.shown(', '.join(empty))}"] * bool(empty)
    low, high = axes.dataLim.intervalx
    if quantity == "sinr" and low < (floor_db := min(_USELESS_DB, 10 * (high // 10) - 30)):
        axes.set_xlim(floor_db, high + 0.05 * (high - floor_db))
        notes.append(f"some lie below {floor_db:g} dB")
    style.note(axes, "\n".join(notes))
    axes.set(xlabel=title, ylabel=f"Share of {members}", ylim=(0, 1.02))
    style.cite(axes, f"the empirical distribution of {statistic}")


@style.styled()
def cdf_plot(
    pools: Pools, quantities: Sequence[str] = (), episode: int | None = None, slots: slice = ALL
) -> style.Plot:
    """A panel a quantity; by default rate, SINR and, where there are queues, delay."""
    queued = any(_has_queues(path) for traces in pools.values() for path in traces)
    if "delay" in quantities and not queued:
        raise InputError("there are no delays, since all users have full buffers; give some a `traffic` model")
    quantities = quantities or ["rate", "sinr", *["delay"] * queued]
    plot, grid = style.panels([1.9], len(quantities), sharex=False)
    for axes, quantity in zip(grid, quantities, strict=True):
        draw_cdf(axes, pools, quantity, episode, slots)
    style.legend(plot)
    return plot


def _has_queues(path: str | Path) -> bool:
    with Trace(path) as trace:
        return "traffic/queue_bits" in trace


def _merged(pieces: list[Samples]) -> Samples:
    values, counts = map(np.concatenate, zip(*pieces, strict=True))
    distinct, place = np.unique(values, return_inverse=True)
    return distinct, np.bincount(place, counts, len(distinct))
