"""Play a trace's commands through the engine again, or give its world to another controller."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Protocol

import numpy as np

from netsim.control import Controller, load_controller, registered
from netsim.control.assignment import Assignment, Controllers, assign
from netsim.control.loading import split_options
from netsim.control.slot import Recorder
from netsim.errors import InputError, RunError, note
from netsim.files import claim
from netsim.network import Network
from netsim.running.batches import split_size
from netsim.running.job import Job, Progress
from netsim.running.mended import mended_faults
from netsim.running.recorded import RecordedMessages, RecordedNodes
from netsim.running.result import Result
from netsim.running.run import label_for
from netsim.running.tape import Tape
from netsim.scenario import Overrides
from netsim.scenario.base import OwnModel
from netsim.scenario.load import metrics_from, parse_overrides
from netsim.trace import Trace, header
from netsim.trace.channels import kept_channels
from netsim.trace.format import draws_checksum
from netsim.trace.selection import Selection, select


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
    """Play a trace's commands through the engine again, or give its episodes to another `controller`.

    With `verify`, raise Mismatch at the first slot that differs. A new trace is written only to `output`.
    No code that the trace names is run: `models` supplies the files or modules of any models of your own.
    `overrides` can add metrics or set `csi.interference`, to measure what the run did not.
    """
    if verify and controller:
        raise InputError("--verify checks the recorded commands, so it cannot be combined with -c")
    if output is not None:
        claim(output, force, inputs=[path])
    with Trace(path) as trace:
        network, part = _network(trace, models, overrides), select(trace)
        seed, begun, finished = int(trace.attrs["seed"]), _episodes_begun(part, network), int(part.finished.sum())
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
            job = Job(network, assignments, label_for(assignments, controller), seed, finished or begun, progress)
            batches = job.batches(1)
        else:
            tape = Tape(trace, network, verify, faults)
            players = [*tape.players(), *([onlooker.assignment(network, part.finished)] if onlooker else [])]
            messages = RecordedMessages(trace, len(players)) if output and any(trace.names("messages")) else None
            recorded = RecordedNodes(trace, tape, messages)
            network.nodes = {"recorded": recorded} if recorded.logs or messages or network.scenario.nodes else {}
            job = Job(
                network,
                players,
                f"replay of {trace.attrs['controller']}",
                seed,
                begun,
                progress,
                recorders=[*[tape] * bool(verify or faults), *filter(None, [onlooker])],
                unfinished=set(np.flatnonzero(~part.finished[:begun]).tolist()),
                oracle=bool(trace.attrs["oracle"]),
                untrained=trace.untrained,
                per_cell=bool(trace.attrs.get("per_cell")),
                earlier_controllers=trace.controllers if messages else (),
            )
            untried = network.own_code and (overrides or not trace.attrs.get("batched"))  # in a batch
            most = split_size(network, players) if network.scenario.in_step and not (onlooker or untried) else 1
            batches = tape.batches(seed, part.done[:begun], part.finished, most)
        record = "none" if output is None else "channels" if "channels/effective" in trace else "standard"
        return job.run(batches, job.writer(record, output, force))


def _episodes_begun(part: Selection, network: Network) -> int:
    """Refuses a trace whose episodes cannot be played again."""
    trace, done, seed = part.trace, part.done, int(part.trace.attrs["seed"])
    if any(size != trace.sizes.get(axis, size) for axis, size in header.file_sizes(network, len(done)).items()):
        raise InputError(f"{trace.path}: the trace is damaged (its datasets do not fit its scenario)")
    begun = int(((done > 0) | part.finished).sum())
    if not begun:
        raise InputError(f"{trace.path} holds no slots")
    for episode, stored in enumerate(trace.read("episodes/draws_checksum")[:begun]):
        if stored != draws_checksum(seed, episode):
            raise RunError(
                f"episode {episode}: this installation draws other random numbers from seed {seed} than the one "
                f"that wrote the trace ({trace.attrs.get('versions')}); "
                "the trace is whole, but its world cannot be drawn again"
            )
    if not part.finished.all():
        note(f"{trace.path}: only {part.finished.sum()} of its {len(done)} episodes finished")
    return begun


def _network(trace: Trace, models: Sequence[str], overrides: Overrides) -> Network:
    scenario, changes = trace.scenario, parse_overrides(overrides)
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
