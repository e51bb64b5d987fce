"""Rewrites a trace whose run was killed as an ordinary HDF5 file."""

import math
from pathlib import Path

import numpy as np

from netsim.errors import InputError
from netsim.files import atomic, claim
from netsim.trace.format import FIELDS
from netsim.trace.reader import Trace
from netsim.trace.selection import select
from netsim.trace.storage import Storage

_BLOCK_BYTES = 16 * 2**20


def recover(source: str | Path, output: str | Path, force: bool = False) -> int:
    """Copy every finished slot of `source`, which is left as it is, and give their number."""
    if Path(source).resolve() == Path(output).resolve():
        raise InputError("recover writes a new file; give -o another name")
    with Trace(source) as trace, atomic(claim(output, force)) as temporary:
        part, types = select(trace), {name: dataset.dtype for name, dataset in trace.datasets.items()}
        storage = Storage(temporary, trace.attrs, trace.sizes | {"M": 0}, types)
        done = part.done
        with storage.file:
            for name, dataset in trace.datasets.items():
                axes = FIELDS[name].axes
                if axes.startswith("ET"):
                    step = max(1, _BLOCK_BYTES // (math.prod(dataset.shape[2:]) * dataset.dtype.itemsize))
                    for episode in done.nonzero()[0].tolist():
                        for first in range(0, done[episode], step):
                            rows = trace.read(name, episode, slice(first, min(first + step, done[episode])))
                            storage.write(name, rows[None], episode, first)
                elif name.startswith("summary/"):
                    storage.write(name, np.where(part.finished, trace.read(name), np.nan))
                elif axes != "M":
                    storage.write(name, trace.read(name))
            count = 0
            for block in trace.event_blocks(done):
                storage.append_events(count, block)
                count += len(block["events/kind"])
            storage.write("slots_done", done)
            storage.write("episodes/finished", part.finished)
            storage.write("events/count", count)
    return int(done.sum())
