"""A run's batches, shared out among worker processes. Figures and trace are as one process would make them."""

import itertools
import math
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

from netsim.control.assignment import Controllers, assign
from netsim.errors import InputError, RunError
from netsim.network import Network
from netsim.running.job import Figures, Job, reporting_faults
from netsim.running.result import Result
from netsim.scenario import Scenario
from netsim.scenario.draws import Seeds
from netsim.trace import TraceWriter
from netsim.trace.gathering import Gathering
from netsim.trace.spool import Spool, unspool
from netsim.worker import Worker, packed, unpacked

_SHARES = 8  # for each worker: enough to show progress, and to keep the trace growing


def run_in_shares(
    job: Job, controllers: Controllers, batch: int, writer: TraceWriter | None, channels: bool, jobs: int
) -> Result:
    batches = [seeds for seeds, _ in job.batches(min(batch, math.ceil(job.episodes / jobs)))]
    count = min(len(batches), jobs * _SHARES)
    shares = [batches[len(batches) * share // count : len(batches) * (share + 1) // count] for share in range(count)]
    setting, figures = packed((job.network.scenario, controllers)), []
    with ExitStack() as stack, reporting_faults(writer), writer or nullcontext():
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="netsim-")))
        workers = [stack.enter_context(Worker(Path.cwd())) for _ in range(min(jobs, count))]

        def hand_out(share: int) -> None:
            if share < count:
                spool = folder / str(share) if writer else None
                work = setting, job.episodes, shares[share], spool, channels
                workers[share % len(workers)].submit(_play_share, *work, keep_modules=True)

        for share in range(len(workers)):
            hand_out(share)
        for share, worker in zip(range(count), itertools.cycle(workers), strict=False):
            played, fault = worker.result()
            hand_out(count if fault else share + len(workers))
            if writer:
                unspool(folder / str(share), writer)
            if fault:
                raise fault
            figures += played
            if job.progress:
                job.progress((shares[share][-1].numbers[-1] + 1) * job.network.slots, job.episodes * job.network.slots)
    return job.result(figures, writer)


_job: list[Job] = []  # in a worker, from its first share on


def _play_share(
    setting: bytes, episodes: int, batches: Sequence[Seeds], spool: Path | None, channels: bool
) -> tuple[list[Figures], Any]:
    """A fault is returned, since the slots before it still belong in the trace."""
    if not _job:
        scenario, controllers = unpacked(setting)
        assert isinstance(scenario, Scenario)
        network = Network(scenario)
        _job.append(Job(network, assign(network, controllers), "", batches[0].seed, episodes))
    try:
        with Spool(Gathering(_job[0].network, episodes, channels), spool) if spool else nullcontext() as recorder:
            return _job[0].play(((seeds, None) for seeds in batches), recorder), None
    except (InputError, RunError) as fault:
        return [], (InputError if isinstance(fault, InputError) else RunError)(str(fault))
