"""Evaluate a controller over episodes, with a trace."""

import math
from collections.abc import Sequence
from pathlib import Path

from netsim.control.assignment import Assignment, Controllers, assign, listed
from netsim.control.controller import label_of
from netsim.errors import note
from netsim.network import Network
from netsim.running.job import Job, Progress
from netsim.running.result import Result
from netsim.running.shares import run_in_shares
from netsim.scenario import Overrides, ScenarioSource, load_scenario
from netsim.scenario.idle import idle_notes
from netsim.scenario.timing import late_notes
from netsim.worker import require_jobs


def network_of(scenario: ScenarioSource | Network, overrides: Overrides = ()) -> Network:
    """A scenario laid out, with a note on each key that has no effect. A Network has had its notes."""
    if isinstance(scenario, Network):
        return Network(load_scenario(scenario.scenario, overrides)) if overrides else scenario
    network = Network(load_scenario(scenario, overrides))
    for text in idle_notes(network.scenario):
        note(text)
    return network


def run(
    scenario: ScenarioSource | Network,
    controller: Controllers = None,
    *,
    seed: int = 0,
    episodes: int = 1,
    batch: int = 1,
    jobs: int = 1,
    overrides: Overrides = (),
    record: str = "standard",
    output: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Run a scenario, and give its figures as a Result.

    It runs episodes 0 to `episodes` - 1 of `seed`, `batch` at a time in each of `jobs` processes. Neither changes any
    result, and a batch that would take much memory is split.

    `controller` is a name, an instance, or a list of them; the scenario's own takes what they leave.

    `record` is "standard", "channels" to keep the true channels too, or "none". The trace goes to `output`, or else to
    a numbered file under traces/. Only with `force` does it replace a file.
    """
    require_jobs(jobs)
    network = network_of(scenario, overrides)
    for text in () if network is scenario else late_notes(network.timing):
        note(text)
    assignments = assign(network, controller)
    for label in dict.fromkeys(label_of(one.controller) for one in assignments if one.copy):
        note(f"with control.view: {network.scenario.control.view}, each cell runs its own copy of {label}")
    job = Job(network, assignments, label_for(assignments, controller), seed, episodes, progress)
    job.batched = min(batch, math.ceil(episodes / jobs)) > 1
    if min(jobs, episodes) > 1:
        return run_in_shares(job, controller, batch, job.writer(record, output, force), record == "channels", jobs)
    return job.run(job.batches(batch), job.writer(record, output, force))


def label_for(assignments: Sequence[Assignment], given: Controllers) -> str:
    """The controllers that were asked for, or else the scenario's own."""
    originals = [one for one in assignments if not one.copy]
    return " + ".join(label_of(one.controller) for one in originals[: len(listed(given)) or None]) or "none"
