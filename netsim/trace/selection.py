"""Some slots of some episodes, as recorded at one moment, read in pieces of bounded size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.trace.file import TraceFile

ALL = slice(None)
_BLOCK_VALUES = 2**19


@dataclass(frozen=True)
class Selection:
    trace: TraceFile
    episodes: range
    slots: range
    done: np.ndarray  # [E]: `slots_done` when it was made, so that a live run changes no shape
    finished: np.ndarray  # [E], at the same moment

    @property
    def recorded(self) -> np.ndarray:
        """[episode, slot]: False after an episode's end."""
        return _numbers(self.slots) < self.done[_as_slice(self.episodes), None]

    @property
    def time_s(self) -> np.ndarray:
        """[slot]: when each starts."""
        return _numbers(self.slots) * self.trace.scenario.time.slot_ns / 1e9

    def shape(self, name: str) -> tuple[int, ...]:
        sizes = self.trace.sizes | {"E": len(self.episodes), "T": len(self.slots)}
        axes, shape, *_ = self.trace.datasets[name]
        return (*(sizes[axis] for axis in axes), *shape[len(axes) :])

    def read(self, name: str, *index: Any) -> np.ndarray:
        """A dataset, or part of it, with `index` counted from the selection's start.

        After an episode's end, real numbers are NaN, a schedule is -1 and other integers are 0. An unfinished
        episode's figures are NaN.
        """
        axes, key = self.trace.datasets[name].axes, [*index, ALL, ALL][: max(len(index), 2)]
        spans = [self.episodes, self.slots][: axes.startswith("E") + axes.startswith("ET")]
        for axis, span in enumerate(spans):
            key[axis] = _as_slice(span[key[axis]]) if isinstance(key[axis], slice) else _numbers(span)[key[axis]]
        values = np.asarray(self.trace.read(name, *key[: len(self.trace.datasets[name].shape)]))
        if len(spans) == 2:
            slots = _numbers(range(self.slots.stop)[key[1]]) if isinstance(key[1], slice) else key[1]
            ended = np.less_equal.outer(self.done[key[0]], slots)
            values[ended] = np.nan if values.dtype.kind in "fc" else self.trace.datasets[name].fill
        elif name.startswith("summary/"):
            values[~self.finished[key[0]]] = np.nan
        return values

    def blocks(self, name: str | None = None) -> Iterator["Selection"]:
        """At least one part, in order, each small enough to hold its beams, users' rows and logs, or this dataset."""
        held = [name] if name else ["radio/beams", *self.trace.own_datasets]
        row = sum(math.prod(self.shape(one)[2:]) for one in held) + (0 if name else 16 * self.trace.sizes["U"])
        rows = max(1, _BLOCK_VALUES // row)
        together = max(1, rows // max(1, len(self.slots)))
        for episode in range(0, max(1, len(self.episodes)), together):
            for slot in range(0, max(1, len(self.slots)), rows):
                yield replace(self, episodes=self.episodes[episode:][:together], slots=self.slots[slot:][:rows])

    def first_episodes(self, most: int) -> "Selection":
        return replace(self, episodes=self.episodes[:most])

    def thinned(self, most: int) -> "Selection":
        """At most this many slots, evenly spaced."""
        return replace(self, slots=self.slots[:: max(1, math.ceil(len(self.slots) / most))])

    def messages(self) -> Iterator[dict[str, np.ndarray]]:
        """At least one block of the messages of these slots, by column."""
        for block in self.trace.event_blocks(self.done):
            episode, slot = block["events/episode"], block["events/slot"]
            kept = (episode >= self.episodes.start) & (episode < self.episodes.stop)
            kept &= (slot >= self.slots.start) & (slot < self.slots.stop)
            yield {name.partition("/")[2]: column[kept] for name, column in block.items()}


def select(trace: TraceFile, episode: int | None = None, slots: slice = ALL) -> Selection:
    """One episode, or all that have begun, up to the last recorded slot."""
    if episode is not None:
        trace.require(episode)
    finished, done = trace.read("episodes/finished") > 0, trace.slots_done  # against the order of writing
    episodes = range(np.flatnonzero(done).max(initial=-1) + 1) if episode is None else range(episode, episode + 1)
    count = int(done[_as_slice(episodes)].max(initial=0))
    if not isinstance(slots, slice) or slots.step not in (None, 1):
        raise InputError(f"choose consecutive slots, as in slice(5, 6), not {slots!r}")
    chosen = range(count)[slots]
    if slots != ALL and not chosen:
        span = f"{slots.start or 0}:{'' if slots.stop is None else slots.stop}"
        raise InputError(f"the range {span} holds none of the {count} slots in {trace.path}, which are numbered from 0")
    return Selection(trace, episodes, chosen, done, finished)


def _as_slice(span: range) -> slice:
    return slice(span.start, span.stop, span.step)


def _numbers(span: range) -> np.ndarray:
    return np.arange(span.start, span.stop, span.step)
