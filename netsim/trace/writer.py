"""Streams a run to HDF5, so that a crash loses at most the last block."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from netsim.control.dataset import Dataset, Declarations, dtype_of
from netsim.control.slot import Slot
from netsim.errors import RunError
from netsim.interrupts import uninterrupted
from netsim.network import Network
from netsim.scenario.draws import Seeds
from netsim.trace import header
from netsim.trace.blocks import Block, Waiting, gather_block, joined
from netsim.trace.destination import Destination
from netsim.trace.format import COMMANDS, EVENTS, MAX_KINDS, OWN_KINDS, PROGRESS, Stored, draws_checksum
from netsim.trace.storage import REFUSALS, Storage, abandon

FLUSH_S = 1.0
_TICK_S = 0.25
_BLOCK_BYTES = 32 * 2**20


class TraceWriter:
    """A recorder, to use in a `with` block. `path` is None until the file holds a slot.

    A thread of its own flushes too, so that slots reach the disk while a controller hangs.
    """

    def __init__(
        self, destination: Destination, network: Network, episodes: int, attributes: dict[str, Any], channels: bool
    ) -> None:
        self.path: Path | None = None
        self._destination, self._network, self._attributes, self._channels = destination, network, attributes, channels
        self._sizes = header.file_sizes(network, episodes)
        self._declared: Declarations | None = None
        self._kept: list[str] = []
        self._kinds: list[str] = []
        self._own_kinds: list[str] = []
        self._slot_bytes = 0
        self._storage: Storage | None = None
        self._slots: list[Waiting] = []
        self._blocks: list[Block] = []
        self._by_episode: dict[str, tuple[int, list[Any]]] = {}  # a first episode, and values from it on
        self._done = np.zeros(episodes, np.int64)
        self._events = self._episode = self._waiting_bytes = 0
        self._flushed_s = time.monotonic()
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._timer = threading.Thread(target=self._flush_on_time, daemon=True)
        self._timer_failure: Exception | None = None

    def __enter__(self) -> Self:
        self._destination.reserve()
        self._timer.start()
        return self

    @uninterrupted()
    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._timer.join()
        try:
            self._raise_timer_failure()
            if self._storage and self.path:
                with self._writing(self.path):
                    self._flush()
                    self._storage.file.close()
                self._destination.keep(self.path)
        finally:
            self._destination.release()

    def begin(self, seeds: Seeds, declare: Callable[[], Declarations]) -> None:
        """The next slots belong to these consecutive episodes."""
        with self._lock:
            self._gather()
            self._declare = declare
            self._episode = seeds.numbers[0]
            self._note("episodes/draws_checksum", [draws_checksum(seeds.seed, number) for number in seeds.numbers])

    def record(self, slot: Slot) -> None:
        if slot.index == 0:
            self._agree(self._declare())
        rows = {name: slot.rows[name] for name in self._kept}
        messages = [message[:-1] for message in slot.messages]
        with self._lock:
            self._raise_timer_failure()
            for message in slot.messages:
                if message.kind not in self._kinds:
                    self._add_kind(message.kind, slot.index)
            self._slots.append(Waiting(slot.index, rows, slot.running, slot.issued, messages))
            if slot.index == 0:  # a waiting slot also holds its commands and messages, and Python's own overhead
                senders = sum(len(message.senders) for message in slot.messages)
                self._slot_bytes = (
                    2 * sum(row.nbytes for row in rows.values()) + 4000 + 100 * senders * slot.running.size
                )
            self._waiting_bytes += self._slot_bytes
            if self.path is None:
                self._start()
            else:
                self._flush_if_due()

    def _agree(self, declared: Declarations) -> None:
        """The first episode says what the file holds, and the others must fit."""
        if self._declared is None:
            self._declared, self._kinds = declared, [kind.name for kind in declared.kinds]
            rows = [name for name, dataset in declared.datasets.items() if dataset.recorded]
            self._kept = [name for name in rows if self._channels or name != "channels/effective"]
        first, now = ({name: one.shape for name, one in x.datasets.items()} for x in (self._declared, declared))
        for name, _ in first.items() ^ now.items():
            raise RunError(f"{name} must be declared in every episode, with the same shape")

    def _add_kind(self, kind: str, slot: int) -> None:
        if len(self._own_kinds) == MAX_KINDS:
            raise RunError(f"slot {slot}: {kind} is one more kind of message than the {MAX_KINDS} that a trace holds")
        self._kinds.append(kind)
        self._own_kinds.append(kind)

    def end(self, summary: dict[str, np.ndarray]) -> None:
        """Mark them as finished, with these figures."""
        with self._lock:
            for name, values in summary.items():
                self._note(f"summary/{name}", values.tolist())
            self._note("episodes/finished", [1] * len(values))

    def _note(self, name: str, values: list[Any]) -> None:
        self._by_episode.setdefault(name, (self._episode, []))[1].extend(values)

    def _flush_on_time(self) -> None:
        while not self._closing.wait(_TICK_S):
            with self._lock:
                try:
                    if self._slots or self._blocks or self._by_episode:
                        self._flush_if_due()
                except Exception as error:
                    self._timer_failure = error

    def _raise_timer_failure(self) -> None:
        failure, self._timer_failure = self._timer_failure, None
        if failure:
            raise failure

    def _flush_if_due(self) -> None:
        due = self._waiting_bytes > _BLOCK_BYTES or time.monotonic() - self._flushed_s > FLUSH_S
        if due and self._storage and self.path:
            with uninterrupted(), self._writing(self.path):
                self._flush()

    @uninterrupted()
    def _start(self) -> None:
        """The first slot is written at once, so that no kill leaves an empty file in an earlier trace's place."""
        path = self._destination.take()
        with self._writing(path):
            self._create(path)
            self._flush()
        self.path = path

    @contextmanager
    def _writing(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (*REFUSALS, MemoryError) as error:
            failure, self._storage = abandon(self._storage, path, error), None
            if partial := self._destination.give_back(path, has_slots=self.path is not None):
                failure.add_note(f"`netsim recover {partial} -o FILE` rescues all but the last block")
            raise failure from error

    def _create(self, path: Path) -> None:
        assert self._declared is not None
        (rows, kinds, units), constants = self._declared, header.constants(self._network)
        declared = PROGRESS | {name: dataset for name, (dataset, _) in constants.items()}
        declared |= {name: rows[name] for name in self._kept} | COMMANDS | EVENTS | OWN_KINDS
        declared |= {f"summary/{name}": Dataset("E", "f8", unit, math.nan) for name, unit in units.items()}
        datasets = {}
        for name, one in declared.items():
            shape = (*(self._sizes[axis] for axis in one.axes), *one.shape)
            if one.axes == "M" or all(shape):
                datasets[name] = Stored(one.axes, shape, np.dtype(dtype_of(one, self._network)), one.units, one.fill)
        attributes = self._attributes | {"message_kinds": json.dumps(kinds)}
        self._storage = storage = Storage(path, attributes, self._sizes, datasets)
        for name, (_, values) in constants.items():
            storage.write(name, values)
        storage.write("events/count", 0)
        storage.write("messages/name", [""] * MAX_KINDS)
        storage.file.swmr_mode = True  # from here on, no dataset or attribute may be added

    def _gather(self) -> None:
        if self._slots and self._storage:
            block = gather_block(self._episode, self._slots, self._kinds, self._storage.datasets)
            self._blocks, self._slots = [*self._blocks, block], []

    def _flush(self) -> None:
        """Data, the count of messages, that of slots, then `finished`: each vouches for those before it.

        HDF5 keeps no order between two flushes, so each step has its own.
        """
        assert self._storage is not None
        self._gather()
        storage, blocks, count = self._storage, joined(self._blocks), self._events
        for block in blocks:
            for name, values in block.rows.items():
                storage.write(name, values, block.episode, block.slot)
            storage.append_events(count, block.events)
            count += len(block.events["events/kind"])
            span, ran = slice(block.episode, block.episode + len(block.running)), block.running.sum(1)
            self._done[span] = np.where(ran > 0, block.slot + ran, self._done[span])
        if self._own_kinds:
            storage.write("messages/name", self._own_kinds)
        self._write_by_episode(self._by_episode.keys() - {"episodes/finished"})
        storage.file.flush()
        if blocks:
            first, end = blocks[0].episode, blocks[-1].episode + len(blocks[-1].running)
            storage.write("events/count", count)
            storage.file.flush()
            storage.write("slots_done", self._done[first:end], first)
            storage.file.flush()
        if "episodes/finished" in self._by_episode:
            self._write_by_episode({"episodes/finished"})
            storage.file.flush()
        self._blocks, self._by_episode, self._events, self._waiting_bytes = [], {}, count, 0
        self._flushed_s = time.monotonic()

    def _write_by_episode(self, names: set[str]) -> None:
        assert self._storage is not None
        for name in names:
            first, values = self._by_episode[name]
            self._storage.write(name, values, first)
