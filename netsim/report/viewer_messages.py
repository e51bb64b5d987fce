"""The viewer's messages: their kinds, and when each was sent, arrived and acted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from netsim.physics.units import to_ns
from netsim.scenario import PARTS
from netsim.scenario.timing import Timing
from netsim.trace.derived import message_parties
from netsim.trace.file import TraceFile
from netsim.trace.selection import Selection

MESSAGE_BYTES = 15


def message_kinds(trace: TraceFile) -> list[dict[str, Any]]:
    return [
        {"name": kind.name, "from": kind.senders, "senders": senders, "receivers": receivers}
        for kind, (senders, receivers) in zip(trace.kinds, message_parties(trace), strict=True)
    ]


def message_rows(part: Selection) -> Iterator[dict[str, np.ndarray]]:
    """An episode's messages are stored in the order of its slots, so a count a slot finds them."""
    counts, slot_ns = np.zeros(len(part.slots), "<i4"), part.trace.scenario.time.slot_ns
    for block in part.messages():
        np.add.at(counts, block["slot"] - part.slots.start, 1)
        start_ns = block["slot"].astype(np.int64) * slot_ns
        delay_ns = np.where(block["arrived_ns"] < 0, np.nan, block["arrived_ns"] - block["sent_ns"])
        yield {
            "kind": block["kind"],
            "sender": block["sender"].astype("<i2"),
            "receiver": block["receiver"].astype("<i2"),
            "sent": ((block["sent_ns"] - start_ns) / 1e9).astype("<f4"),
            "delay": (delay_ns / 1e9).astype("<f4"),
            "late": _slots_late(part.trace, block, start_ns).clip(0, 2**15 - 1).astype("<i2"),
        }
    yield {"messageCount": counts}


def _slots_late(trace: TraceFile, block: dict[str, np.ndarray], start_ns: np.ndarray) -> np.ndarray:
    """A report is due when its slot's controllers decide, and a command when its stations transmit. Nothing else is."""
    timing, names = Timing(trace.scenario), [kind.name for kind in trace.kinds]
    due_ns = dict.fromkeys(("report", "relayed report"), timing.decide_ns) | dict.fromkeys(PARTS, timing.transmit_ns)
    late_ns = block["arrived_ns"] - start_ns - np.array([due_ns.get(name, 0) for name in names])[block["kind"]]
    to_surface = np.array([name == "surface" for name in names])[block["kind"]]
    switching_ns = np.array([to_ns(surface.switching_s) for surface in trace.scenario.surfaces.values()], np.int64)
    late_ns[to_surface] += switching_ns[block["receiver"][to_surface]]
    counted = np.array([name in due_ns for name in names])[block["kind"]] & (block["arrived_ns"] >= 0)
    return -(-late_ns // timing.slot_ns) * counted
