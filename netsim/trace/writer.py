"""Streams a run to HDF5, so that a crash loses at most the last block."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from netsim.engine import Slots
from netsim.interrupts import uninterrupted
from netsim.network import Network
from netsim.scenario import PARTS
from netsim.scenario.draws import Seeds
from netsim.trace import header
from netsim.trace.blocks import Block, gather_block, joined
from netsim.trace.destination import Destination
from netsim.trace.format import FIELDS, draws_checksum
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
        self._sizes = header.axis_sizes(network, episodes)
        self._parts = [part for part in PARTS if network.devices(part)]
        self._storage: Storage | None = None
        self._slots: list[Slots] = []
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

    def begin(self, seeds: Seeds) -> None:
        """The next slots belong to these consecutive episodes."""
        with self._lock:
            self._gather()
            self._episode = seeds.numbers[0]
            self._note("episodes/draws_checksum", [draws_checksum(seeds.seed, number) for number in seeds.numbers])

    def record(self, slots: Slots) -> None:
        rows = {name: row for name, row in slots.rows.items() if self._channels or name != "channels/effective"}
        with self._lock:
            self._raise_timer_failure()
            self._slots.append(Slots(slots.first, rows, slots.running, slots.issued, slots.messages))
            # A waiting slot also holds its commands and messages, and Python's own overhead.
            self._waiting_bytes += sum(2 * int(row.nbytes) for row in rows.values()) + 2000 * len(slots.messages)
            self._waiting_bytes += (100 + 64 * slots.running[0].size) * sum(map(len, slots.messages))
            if self.path is None:
                self._start(list(rows))
            else:
                self._flush_if_due()

    def end(self, summary: dict[str, np.ndarray]) -> None:
        """Mark them as finished, with these figures."""
        with self._lock:
            for name, values in summary.items():
                self._note(f"summary/{name}", values.tolist())
            self._note("episodes/finished", [1] * len(summary["cuts"]))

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
    def _start(self, rows: list[str]) -> None:
        """The first slot is written at once, so that no kill leaves an empty file in an earlier trace's place."""
        path = self._destination.take()
        with self._writing(path):
            self._create(path, rows)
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

    def _create(self, path: Path, rows: list[str]) -> None:
        propagation, constants = self._network.propagation, header.constants(self._network)
        precise = {"real": propagation.real, "complex": propagation.complex}
        types = {name: values.dtype for name, values in constants.items()}
        for name, field in FIELDS.items():
            kept = name in rows or name.partition("/")[0] in ("slots_done", "episodes", "commands", "events", "summary")
            if kept and all(self._sizes[axis] for axis in field.axes if axis != "M"):
                types[name] = np.dtype(precise.get(field.dtype, field.dtype))
        self._storage = storage = Storage(path, self._attributes, self._sizes, types)
        for name, values in (constants | {"events/count": 0}).items():
            storage.write(name, values)
        storage.file.swmr_mode = True  # from here on, no dataset or attribute may be added

    def _gather(self) -> None:
        if self._slots and self._storage:
            block = gather_block(self._episode, self._slots, self._parts, self._storage.types)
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
