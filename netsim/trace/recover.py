"""Rewrites a trace whose run was killed as an ordinary HDF5 file."""

from dataclasses import replace
from pathlib import Path

from netsim.files import atomic, claim
from netsim.interrupts import uninterrupted
from netsim.locks import lock_file
from netsim.trace.reader import Trace
from netsim.trace.selection import Selection, select
from netsim.trace.storage import REFUSALS, Storage, abandon


def recover(source: str | Path, output: str | Path, force: bool = False) -> int:
    """Copy every finished slot of `source`, which is left as it is, and give their number."""
    path = claim(output, force, inputs=[source])
    with Trace(source) as trace, lock_file(path), atomic(path) as temporary:
        part = select(trace)
        try:
            _copy(part, temporary)
        except REFUSALS as error:
            raise abandon(None, path, error) from error
    return int(part.done.sum())


def _copy(part: Selection, path: Path) -> None:
    trace = part.trace
    with uninterrupted():
        storage = Storage(path, trace.attrs, trace.sizes | {"M": 0}, trace.datasets)
    for name in trace.datasets:
        if trace.datasets[name].axes.startswith("ET"):
            for block in part.blocks(name):
                _copy_slots(block, name, storage)
    count = 0
    for events in trace.event_blocks(part.done):
        with uninterrupted():
            storage.append_events(count, events)
        count += len(events["events/kind"])
    _copy_rest(part, count, storage)
    with uninterrupted():
        storage.file.close()


@uninterrupted()
def _copy_slots(block: Selection, name: str, storage: Storage) -> None:
    rows, fill = block.read(name), block.trace.datasets[name].fill
    rows[~block.recorded] = fill
    if (rows != fill).any():  # what is never written takes no space
        storage.write(name, rows, block.episodes.start, block.slots.start)


@uninterrupted()
def _copy_rest(part: Selection, messages: int, storage: Storage) -> None:
    # A live run moves on meanwhile, so the counters are those that the copy began with.
    counters = {"slots_done": part.done, "episodes/finished": part.finished, "events/count": messages}
    whole = replace(part, episodes=range(len(part.done)))
    for name in part.trace.datasets:
        if not part.trace.datasets[name].axes.startswith(("ET", "M")):
            storage.write(name, counters[name] if name in counters else whole.read(name))
