"""Rewrites a trace whose run was killed as an ordinary HDF5 file."""

import math
from pathlib import Path

from netsim.errors import InputError
from netsim.files import atomic, claim
from netsim.trace.format import FIELDS, append_events, create_file
from netsim.trace.reader import Trace

_BLOCK_BYTES = 16 * 2**20


def recover(source: str | Path, output: str | Path, force: bool = False) -> int:
    """Copy every finished slot of `source`, which is left as it is, and give their number."""
    if Path(source).resolve() == Path(output).resolve():
        raise InputError("recover writes a new file; give -o another name")
    with Trace(source) as trace, atomic(claim(output, force)) as temporary:
        done, types = trace.slots_done, {name: dataset.dtype for name, dataset in trace.datasets.items()}
        with create_file(temporary, trace.attrs, trace.sizes | {"M": 0}, types) as file:
            for name, dataset in trace.datasets.items():
                axes = FIELDS[name].axes
                if axes.startswith("ET"):
                    step = max(1, _BLOCK_BYTES // (math.prod(dataset.shape[2:]) * dataset.dtype.itemsize))
                    for episode in done.nonzero()[0]:
                        for first in range(0, done[episode], step):
                            span = episode, slice(first, min(first + step, done[episode]))
                            file[name][span] = trace.read(name, *span)
                elif axes != "M":
                    file[name][()] = trace.read(name)
            count = 0
            for block in trace.event_blocks():
                # A kill can fall between the two counters.
                kept = block["events/slot"] < done[block["events/episode"]]
                append_events(file, count, {name: column[kept] for name, column in block.items()})
                count += int(kept.sum())
            file["slots_done"][()], file["events/count"][()] = done, count
    return int(done.sum())
