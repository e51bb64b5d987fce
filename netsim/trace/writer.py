"""Streams a run to HDF5, so that a crash loses at most the last block."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from netsim.engine import Slots
from netsim.errors import WriteError
from netsim.interrupts import uninterrupted
from netsim.network import Network
from netsim.scenario import PARTS
from netsim.scenario.draws import Seeds
from netsim.trace import header
from netsim.trace.blocks import Block, gather_block, joined
from netsim.trace.format import FIELDS, draws_checksum
from netsim.trace.storage import Storage

FLUSH_S = 1.0
_BLOCK_BYTES = 32 * 2**20
_ABANDONED: list[Storage | None] = []  # held, so that collecting them does not close them


class TraceWriter:
    """A recorder. `place` gives the path, and is called only once there is a slot to write."""

    def __init__(
        self, place: Callable[[], Path], network: Network, episodes: int, attributes: dict[str, Any], channels: bool
    ) -> None:
        self.path: Path | None = None
        self._place, self._network, self._attributes, self._channels = place, network, attributes, channels
        self._sizes = header.axis_sizes(network, episodes)
        self._parts = [part for part in PARTS if network.devices(part)]
        self._storage: Storage | None = None
        self._slots: list[Slots] = []
        self._blocks: list[Block] = []
        self._by_episode: dict[str, tuple[int, list[Any]]] = {}  # a first episode, and values from it on
        self._done = np.zeros(episodes, np.int64)
        self._events = self._episode = self._waiting_bytes = 0
        self._flushed_s = time.monotonic()

    def begin(self, seeds: Seeds) -> None:
        """The next slots belong to these consecutive episodes."""
        self._gather()
        self._episode = seeds.numbers[0]
        self._note("episodes/draws_checksum", [draws_checksum(seeds.seed, number) for number in seeds.numbers])

    def record(self, slots: Slots) -> None:
        rows = {name: row for name, row in slots.rows.items() if self._channels or name != "channels/effective"}
        if self.path is None:
            self._guarded(lambda: self._create(list(rows)))
        self._slots.append(Slots(slots.first, rows, slots.running, slots.issued, slots.messages))
        # A waiting slot also holds its commands and messages, and Python's own overhead.
        self._waiting_bytes += sum(2 * int(row.nbytes) for row in rows.values()) + 2000 * len(slots.messages)
        self._waiting_bytes += (100 + 64 * slots.running[0].size) * sum(map(len, slots.messages))
        if self._waiting_bytes > _BLOCK_BYTES or time.monotonic() - self._flushed_s > FLUSH_S:
            self._guarded(self._flush)

    def end(self, summary: dict[str, np.ndarray]) -> None:
        """Mark them as finished, with these figures."""
        for name, values in summary.items():
            self._note(f"summary/{name}", values.tolist())
        self._note("episodes/finished", [1] * len(summary["cuts"]))

    @uninterrupted()
    def close(self) -> None:
        if self._storage:
            self._guarded(self._flush)
            self._guarded(self._storage.file.close)
            self._storage = None

    def _note(self, name: str, values: list[Any]) -> None:
        self._by_episode.setdefault(name, (self._episode, []))[1].extend(values)

    @uninterrupted()
    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            step()
        except (OSError, RuntimeError) as error:
            # Closing would write more, and could leave the file's metadata half updated.
            _ABANDONED.append(self._storage)
            self._storage = None
            number = getattr(error, "errno", None)
            reason = os.strerror(number) if number else "the disk is full or refuses it"
            rescue = f"`netsim recover {self.path} -o FILE` rescues all but the last block"
            raise WriteError(f"cannot write {self.path}: {reason}; {rescue}") from error

    def _create(self, rows: list[str]) -> None:
        propagation, constants = self._network.propagation, header.constants(self._network)
        precise = {"real": propagation.real, "complex": propagation.complex}
        types = {name: values.dtype for name, values in constants.items()}
        for name, field in FIELDS.items():
            kept = name in rows or name.partition("/")[0] in ("slots_done", "episodes", "commands", "events", "summary")
            if kept and all(self._sizes[axis] for axis in field.axes if axis != "M"):
                types[name] = np.dtype(precise.get(field.dtype, field.dtype))
        self.path = self._place()
        if self.path.is_file() and self.path.stat().st_size:
            self.path.unlink()  # a reader that has the old file open keeps it
        self._storage = storage = Storage(self.path, self._attributes, self._sizes, types)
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
