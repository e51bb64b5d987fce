"""Play a trace's commands through the engine again, or give its world to another controller."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Protocol

import numpy as np

from netsim.control import Action, Controller, Observation, load_controller, registered
from netsim.control.action import FIELDS as COMMAND_FIELDS
from netsim.control.assignment import Assignment, Controllers, assign
from netsim.control.loading import split_options
from netsim.control.slot import Recorder, Slot
from netsim.errors import InputError, RunError, note
from netsim.files import claim
from netsim.network import Network
from netsim.running.mended import mended_faults
from netsim.running.recorded import RecordedNodes
from netsim.running.result import Result
from netsim.running.run import Job, Progress, label_for
from netsim.scenario import PARTS, Overrides
from netsim.scenario.base import OwnModel
from netsim.scenario.draws import Seeds
from netsim.scenario.load import metrics_from
from netsim.scenario.vary import with_choice
from netsim.trace import Trace, header
from netsim.trace.channels import kept_channels
from netsim.trace.format import APPLIED, AS_APPLIED, NOT_SENT, draws_checksum
from netsim.trace.selection import select

TOLERANCE = 1e-4
_BLOCK_BYTES = 2**20


class Mismatch(RunError):
    """A replay differs from its trace."""


class Onlooker(Recorder, Protocol):
    """Sees a replay's slots, and its observations from the place of a controller that commands nothing."""

    def assignment(self, network: Network, finished: np.ndarray) -> Assignment:
        """`finished` [E] marks the episodes that were recorded to their end."""


def replay(
    path: str | Path,
    controller: Controllers = None,
    *,
    verify: bool = False,
    models: Sequence[str] = (),
    overrides: Overrides = (),
    output: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
    onlooker: Onlooker | None = None,
) -> Result:
    """With `verify`, raise Mismatch at the first slot that differs. A new trace is written only to `output`.

    No code that the trace names is run: `models` supplies the files or modules of any models of your own.
    `overrides` can add metrics or set `csi.interference`, to measure what the run did not.
    """
    if verify and controller:
        raise InputError("--verify checks the recorded commands, so it cannot be combined with -c")
    if output is not None:
        claim(output, force, inputs=[path])
    with Trace(path) as trace:
        network = _network(trace, models, overrides)
        seed, part = int(trace.attrs["seed"]), select(trace)
        done, finished = part.done, int(part.finished.sum())
        if any(size != trace.sizes.get(axis, size) for axis, size in header.file_sizes(network, len(done)).items()):
            raise InputError(f"{path}: the trace is damaged (its datasets do not fit its scenario)")
        begun = int(((done > 0) | part.finished).sum())
        if not begun:
            raise InputError(f"{path} holds no slots")
        for episode, stored in enumerate(trace.read("episodes/draws_checksum")[:begun]):
            if stored != draws_checksum(seed, episode):
                raise RunError(
                    f"episode {episode}: this installation draws other random numbers from seed {seed} than the one "
                    f"that wrote the trace ({trace.attrs.get('versions')}); "
                    "the trace is whole, but its world cannot be drawn again"
                )
        if finished < len(done):
            note(f"{path}: only {finished} of its {len(done)} episodes finished")
        mended = f"{path} was made by release 0.1.0, with a fault that is now mended"
        faults = [f"{mended}: {fault}" for fault in mended_faults(trace, network)]
        if controller:
            for fault in faults:
                note(fault)
            for name in network.scenario.nodes.keys() - network.nodes.keys():
                raise InputError(
                    f"the node {name} would act on the new controller; {_supply(network.scenario.nodes[name])}"
                )
            assignments = assign(network, controller, _built_in)
            oracle = any(one.controller.oracle for one in assignments)
            label = label_for(assignments, controller)
            job = Job(network, assignments, label, oracle, seed, finished or begun, progress)
            batches = job.batches(1)
        else:
            tape = _Tape(trace, network, verify, faults)
            recorded = RecordedNodes(trace, tape.row)
            network.nodes = {"recorded": recorded} if recorded.logs or network.scenario.nodes else {}
            job = Job(
                network,
                tape.players(),
                f"replay of {trace.attrs['controller']}",
                bool(trace.attrs["oracle"]),
                seed,
                begun,
                progress,
                unfinished=set(np.flatnonzero(~part.finished[:begun]).tolist()),
                untrained=trace.untrained,
            )
            job.recorders += [tape] if verify or faults else []
            if onlooker:
                job.assignments = [*job.assignments, onlooker.assignment(network, part.finished)]
                job.recorders.append(onlooker)
            batches = tape.batches(seed, done[:begun])
        record = "none" if output is None else "channels" if "channels/effective" in trace else "standard"
        return job.run(batches, job.writer(record, output, force))


def _network(trace: Trace, models: Sequence[str], overrides: Overrides) -> Network:
    scenario, changes = trace.scenario, with_choice(overrides, {})
    if "csi.interference" in changes:  # it changes what reports hold, and no draw
        interference = changes.pop("csi.interference")
        if not isinstance(interference, bool):
            raise InputError(f"--set csi.interference: expected true or false, not {interference!r}")
        scenario = scenario.model_copy(update={"csi": scenario.csi.model_copy(update={"interference": interference})})
    for key in changes:
        if key.partition(".")[0] != "metrics":
            raise InputError(
                f"--set {key}: a replay can only be given metrics, since anything else would change the run"
            )
    if changes:
        # Only what was asked for here is trusted to run. It is read apart from the trace's own, which it may replace.
        added = metrics_from(changes)
        models = [*(spec.model.rpartition(":")[0] for spec in added.values()), *models]
        scenario = scenario.model_copy(update={"metrics": scenario.metrics | added})
    network = Network(scenario, trace.tracks(), models, kept_channels(trace))
    for name in scenario.metrics.keys() - network.metrics.keys():
        note(f"the metric {name} is left out; {_supply(scenario.metrics[name])}")
    return network


def _supply(spec: OwnModel) -> str:
    return f"supply its code with --model {PureWindowsPath(spec.model.rpartition(':')[0]).name}"


def _built_in(source: str) -> Controller:
    """A trace's scenario may name any code, so only netsim's own controllers are taken from it, and given no files."""
    name, options = split_options(source)
    entry = registered().get(name)
    plain = all(isinstance(value, int | float) or str(value).isalpha() for value in options.values())
    if entry is None or not entry.module.startswith("netsim_agents.") or not plain or "inner" in options:
        raise InputError(
            f"the trace leaves some parts to {source!r}, which replay does not load; add -c for those parts"
        )
    return load_controller(source)


class _Tape:
    """One episode's rows, read in blocks. A difference is put down to the `faults`, and ends the run with `verify`."""

    def __init__(self, trace: Trace, network: Network, verify: bool, faults: list[str]) -> None:
        self._trace, self.network, self._verify, self._faults = trace, network, verify, faults
        self._episode = self._slots = 0
        self._blocks: dict[str, tuple[int, np.ndarray]] = {}

    def batches(self, seed: int, done: np.ndarray) -> Iterator[tuple[Seeds, int | None]]:
        for episode, slots in enumerate(done.tolist()):
            self._episode, self._slots, self._blocks = episode, slots, {}
            yield Seeds(seed, episode), max(slots, 1)

    def players(self) -> list[Assignment]:
        """One for each device, since each may have had its own controller."""
        nothing = dict.fromkeys(PARTS, np.zeros(0, int))
        return [
            Assignment(_Player(self, part, index), nothing | {part: np.array([index])})
            for part in PARTS
            for index in (self.network.devices(part) | (self.network.jammers() if part == "radio" else {})).values()
        ]

    def row(self, name: str, slot: int) -> np.ndarray:
        first, block = self._blocks.get(name, (0, ()))
        if not first <= slot < first + len(block):
            step = max(1, _BLOCK_BYTES // (16 * math.prod(self._trace.datasets[name].shape[2:])))
            first, block = self._blocks[name] = slot, self._trace.read(name, self._episode, slice(slot, slot + step))
        return block[slot - first]

    def record(self, slot: Slot) -> None:
        if not (self._verify or self._faults):
            return
        ran_out = "slots_done differs: a battery ran out" if slot.index < self._slots else None
        if difference := self._difference(slot.index, slot.rows) if slot.running else ran_out:
            text = "\n".join([f"episode {self._episode}, slot {slot.index}: {difference}", *self._faults])
            if self._verify:
                raise Mismatch(text)
            note(text)
            self._faults = []

    def _difference(self, slot: int, rows: dict[str, np.ndarray]) -> str | None:
        for name in rows:
            if name not in self._trace or name == "control/decision_time_s" or name.startswith("metrics/"):
                continue
            stored, again = np.asarray(self.row(name, slot)), np.asarray(rows[name])
            # Values that are tiny beside their neighbours, or beside the noise, are rounding.
            floor = 1e-6 * np.abs(stored[np.isfinite(stored)]).max(initial=0) + (
                name.endswith("interference_w") and 1e-3 * self.network.users.noise_w.min()
            )
            exact = stored.dtype.kind in "iu"
            wrong = stored != again if exact else ~np.isclose(again, stored, TOLERANCE, floor, equal_nan=True)
            if wrong.any():
                index = tuple(np.argwhere(wrong)[0].tolist())
                values = f"the trace has {stored[index]:.7g}, and the replay gives {again[index]:.7g}"
                return f"{name}{list(index) or ''} differs: {values}"
        return None


class _Player(Controller):
    batched = True

    def __init__(self, tape: _Tape, part: str, index: int) -> None:
        self._tape, self._part, self._index = tape, part, index
        self.controls, self.label = (part,), f"recorded {part}"
        self._orders = list(tape.network.order_limits()) if part == "radio" else []

    def act(self, obs: Observation) -> Action:
        state = self._tape.row(f"commands/{self._part}", obs.slot)[self._index]
        orders = {name: self._tape.row(f"commands/{name}", obs.slot) for name in self._orders}
        if state == NOT_SENT:
            return Action(**orders)
        sources = {
            name: APPLIED[name] if state == AS_APPLIED else f"commands/{name}" for name in COMMAND_FIELDS[self._part]
        }
        return Action(**{name: self._tape.row(source, obs.slot) for name, source in sources.items()}, **orders)
