"""A worker's part of a trace, which waits in a file until the writer has reached those episodes."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np

from netsim.control.dataset import Declarations
from netsim.control.slot import Slot
from netsim.scenario.draws import Seeds
from netsim.trace.gathering import BLOCK_BYTES, Gathering
from netsim.trace.writer import TraceWriter


class Spool:
    """It stands in for a TraceWriter, and notes the calls that `unspool` is to make."""

    def __init__(self, gathering: Gathering, file: Path) -> None:
        self._gathering, self._file = gathering, file.open("wb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._store_slots()

    def begin(self, seeds: Seeds, declare: Callable[[], Declarations]) -> None:
        self._gathering.begin(seeds.numbers[0], declare)
        pickle.dump(("begin", seeds, None), self._file)

    def record(self, slot: Slot) -> None:
        self._gathering.add(slot)
        if len(self._gathering.slots) * self._gathering.slot_bytes > BLOCK_BYTES:
            self._store_slots()

    def end(self, summary: dict[str, np.ndarray]) -> None:
        self._store_slots()
        pickle.dump(("end", summary), self._file)

    def _store_slots(self) -> None:
        for block in self._gathering.take():
            pickle.dump(("add", block, self._gathering.declared, self._gathering.kinds), self._file)


def unspool(path: Path, writer: TraceWriter) -> None:
    with path.open("rb") as file:
        while file.peek(1):
            method, *arguments = pickle.load(file)
            getattr(writer, method)(*arguments)
    path.unlink()
