"""What `run` and `replay` have in common: episodes played batch by batch, into figures and a trace."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from netsim.control.assignment import Assignment
from netsim.control.controller import label_of
from netsim.control.slot import Recorder, Slot
from netsim.engine import Simulation
from netsim.errors import InputError, RunError, WriteError, note
from netsim.files import claim
from netsim.metrics import metrics_of
from netsim.network import Network
from netsim.physics.arrays import to_numpy
from netsim.running.batches import split_size
from netsim.running.inputs import input_files
from netsim.running.result import MARKS, Result, broke_airspace
from netsim.scenario.draws import Seeds
from netsim.trace import TraceWriter, header
from netsim.trace.destination import Destination

RECORDS = ("standard", "channels", "none")
MAX_EPISODES = 10_000_000
Progress = Callable[[int, int], None]  # slots done and in all, over every episode
Figures = dict[str, np.ndarray]  # of one batch


@dataclass
class Job:
    network: Network
    assignments: Sequence[Assignment]
    label: str
    seed: int
    episodes: int
    progress: Progress | None = None
    recorders: list[Recorder] = field(default_factory=list)
    unfinished: Container[int] = ()  # episodes that stop midway, and so have no figures
    oracle: bool = False
    untrained: bool = False
    per_cell: bool = False
    batched: bool = False  # whether its models of the user's own have met a batch, and so a replay may use one
    earlier_controllers: Sequence[str] = ()  # of a replayed trace, which its plug-ins' messages name
    _slots_done: int = 0

    def __post_init__(self) -> None:
        self.oracle |= any(one.controller.oracle for one in self.assignments)
        self.untrained |= any(one.controller.untrained for one in self.assignments)
        self.per_cell |= any(
            one.copy and label_of(one.controller) in self.label.split(" + ") for one in self.assignments
        )
        if not 0 <= self.seed < 2**63:
            raise InputError(f"the seed must be from 0 to 2^63 - 1, not {self.seed}")
        if not 1 <= self.episodes <= MAX_EPISODES:
            raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {self.episodes}")
        if self.network.channel_file:
            self.network.channel_file.require(self.episodes)

    def batches(self, size: int) -> Iterable[tuple[Seeds, int | None]]:
        """Each batch's seeds, with no limit on its slots."""
        if size < 1:
            raise InputError(f"the batch must be at least 1, not {size}")
        most = split_size(self.network, self.assignments) if self.network.scenario.in_step else 1
        size = min(size, self.episodes, most)
        firsts = range(0, self.episodes, size)
        return (
            (Seeds(self.seed, range(first, min(first + size, self.episodes)) if size > 1 else first), None)
            for first in firsts
        )

    def writer(self, record: str, output: str | Path | None, force: bool) -> TraceWriter | None:
        if record not in RECORDS:
            raise InputError(f"record must be one of {', '.join(RECORDS)}, not {record!r}")
        if record == "none":
            if output is not None:
                raise InputError("--record none writes no trace, so -o has no use")
            return None
        path = None if output is None else claim(output, force, input_files(self.network, self.assignments))
        stem = re.sub(r"[^\w-]+", "-", self.network.scenario.name).strip("-")[:60] or "run"
        attributes = header.attributes(self.network, self.assignments, self.label, self.earlier_controllers)
        attributes |= {"seed": self.seed} | {mark: int(getattr(self, mark)) for mark in MARKS}
        attributes |= {"batched": 1} if self.batched and self.network.own_code else {}
        return TraceWriter(Destination(path, stem), self.network, self.episodes, attributes, record == "channels")

    def record(self, slot: Slot) -> None:
        assert self.progress is not None
        self._slots_done += slot.running.size
        self.progress(self._slots_done, self.episodes * self.network.slots)

    def run(self, batches: Iterable[tuple[Seeds, int | None]], writer: TraceWriter | None) -> Result:
        with reporting_faults(writer), writer or nullcontext():
            figures = self.play(batches, writer)
        return self.result(figures, writer)

    def play(self, batches: Iterable[tuple[Seeds, int | None]], writer: Any) -> list[Figures]:
        """`writer` is a TraceWriter, a Spool or None."""
        recorders: list[Any] = [*filter(None, [writer, self.progress and self]), *self.recorders]
        names, figures = self.network.shared(metrics_of), []
        for seeds, slots in batches:
            simulation = Simulation(self.network, self.assignments, seeds, recorders, slots=slots)
            if writer:
                writer.begin(seeds, simulation.declarations)
            summary, count = simulation.run(), len(seeds.numbers)
            if seeds.numbers[0] not in self.unfinished:
                figures.append({name: np.full(count, to_numpy(summary.get(name, np.nan)), float) for name in names})
                if writer:
                    writer.end(figures[-1])
        return figures

    def result(self, figures: list[Figures], writer: TraceWriter | None) -> Result:
        names = self.network.shared(metrics_of)
        joined = {name: np.concatenate([np.zeros(0), *(batch[name] for batch in figures)]) for name in names}
        if broke_airspace(joined).any():
            note(f"{self.label} did not keep the airspace's rules; no_fly_s and too_close_s say for how long")
        units = {name: str(metric.units) for name, metric in self.network.shared(metrics_of).items()}
        trace = writer.path if writer else None
        return Result(
            self.network.scenario.name, self.label, self.oracle, joined, trace, units, self.untrained, self.per_cell
        )


@contextmanager
def reporting_faults(writer: TraceWriter | None) -> Iterator[None]:
    """Says where the slots before a fault are."""
    try:
        yield
    except (RunError, MemoryError) as error:
        if writer and writer.path and not isinstance(error, WriteError):
            error.add_note(f"the slots before it are in {writer.path}")
        raise
