"""Streams a run to HDF5, so that a crash loses at most the last block."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from netsim.control.dataset import Declarations
from netsim.control.slot import Slot
from netsim.interrupts import uninterrupted
from netsim.network import Network
from netsim.scenario.draws import Seeds
from netsim.trace import header
from netsim.trace.blocks import Block, joined
from netsim.trace.destination import Destination
from netsim.trace.format import MAX_KINDS, draws_checksum
from netsim.trace.gathering import BLOCK_BYTES, Gathering
from netsim.trace.storage import REFUSALS, Storage, abandon

FLUSH_S = 1.0
_TICK_S = 0.25


class TraceWriter:
    """A recorder, to use in a `with` block. `path` is None until the file holds a slot.

    A thread of its own flushes too, so that slots reach the disk while a controller hangs.
    """

    def __init__(
        self, destination: Destination, network: Network, episodes: int, attributes: dict[str, Any], channels: bool
    ) -> None:
        self.path: Path | None = None
        self._destination, self._network, self._attributes = destination, network, attributes
        self._gathering = Gathering(network, episodes, channels)
        self._storage: Storage | None = None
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
            self._episode = seeds.numbers[0]
            self._gathering.begin(self._episode, declare)
            self._note("episodes/draws_checksum", [draws_checksum(seeds.seed, number) for number in seeds.numbers])

    def record(self, slot: Slot) -> None:
        with self._lock:
            self._gathering.add(slot)
            self._took(self._gathering.slot_bytes)

    def add(self, block: Block, declared: Declarations, kinds: list[str]) -> None:
        """Slots that another process has gathered, with the kinds of message that its events index."""
        with self._lock:
            self._gathering.agree(declared)
            numbers = np.array([self._gathering.kind_number(kind, block.slot) for kind in kinds])
            block.events["events/kind"] = numbers[block.events["events/kind"]]
            self._blocks.append(block)
            self._took(sum(values.nbytes for values in (*block.rows.values(), *block.events.values())))

    def _took(self, size_bytes: int) -> None:
        self._raise_timer_failure()
        self._waiting_bytes += size_bytes
        if self.path is None:
            self._start()
        else:
            self._flush_if_due()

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
                    if self._gathering.slots or self._blocks or self._by_episode:
                        self._flush_if_due()
                except Exception as error:
                    self._timer_failure = error

    def _raise_timer_failure(self) -> None:
        failure, self._timer_failure = self._timer_failure, None
        if failure:
            raise failure

    def _flush_if_due(self) -> None:
        due = self._waiting_bytes > BLOCK_BYTES or time.monotonic() - self._flushed_s > FLUSH_S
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
        gathering = self._gathering
        assert gathering.declared is not None
        attributes = self._attributes | {"message_kinds": json.dumps(gathering.declared.kinds)}
        self._storage = storage = Storage(path, attributes, gathering.sizes, gathering.datasets)
        for name, (_, values) in header.constants(self._network).items():
            storage.write(name, values)
        storage.write("events/count", 0)
        storage.write("messages/name", [""] * MAX_KINDS)
        storage.file.swmr_mode = True  # from here on, no dataset or attribute may be added

    def _gather(self) -> None:
        if self._storage:
            self._blocks += self._gathering.take()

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
        if own_kinds := self._gathering.own_kinds:
            storage.write("messages/name", own_kinds)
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
