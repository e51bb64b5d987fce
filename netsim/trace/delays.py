"""Each packet's delay, worked out from a trace's queue lengths, since queues are served first in, first out."""

from collections.abc import Iterator

import numpy as np

from netsim.scenario import entry_of
from netsim.trace.derived import user_roles
from netsim.trace.selection import Selection

_VALUES_AT_ONCE = 2**21


def packet_delays(part: Selection) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Delays in seconds, and how many packets had each, of the secondary users' packets delivered in these slots."""
    trace, slot_s = part.trace, part.trace.scenario.time.slot_s
    groups = np.array([entry_of(name) for name in trace.names("users")])
    secondary = user_roles(trace) == "secondary"
    for name, group in trace.scenario.users.items():
        users = np.flatnonzero((groups == name) & secondary)
        if group.traffic.model == "full-buffer" or not users.size:
            continue
        size, together = group.queue.packet_bits, max(1, _VALUES_AT_ONCE // part.slots.stop)
        for episode in part.episodes:
            so_far = slice(min(part.slots.stop, part.done[episode]))  # a packet may have joined before the first slot
            for first in range(users[0], users[-1] + 1, together):
                index = episode, so_far, slice(first, min(first + together, users[-1] + 1))
                queued = np.ceil(trace.read("traffic/queue_bits", *index) / size).astype(np.int64)
                sent = np.rint(trace.read("traffic/delivered_bits", *index) / size).astype(np.int64)
                gone = _gone(queued, sent, group.queue.patience_slots(slot_s))
                for columns in zip((gone + queued).T, gone.T, (gone + sent).T, strict=True):
                    slots, packets = _waits(*columns, part.slots.start)
                    yield slots * slot_s, packets


def _gone(queued: np.ndarray, sent: np.ndarray, patience: int) -> np.ndarray:
    """[slot, user]: how many packets had been delivered, or had missed their deadline, before each slot's service."""
    gone = sent.cumsum(0) - sent
    for slot in range(patience, len(gone)):
        gone[slot] = np.maximum(gone[slot - 1] + sent[slot - 1], gone[slot - patience] + queued[slot - patience])
    return gone


def _waits(
    admitted: np.ndarray, before: np.ndarray, after: np.ndarray, first_slot: int
) -> tuple[np.ndarray, np.ndarray]:
    """Delays in slots, and their packets, for one user whose packets are numbered as they join its queue.

    By each slot `admitted` [slot] had joined, and that slot delivered those from `before` up to `after`.
    """
    edges = np.unique([admitted, before, after])
    firsts, packets = edges[:-1], np.diff(edges)  # of runs that joined together and left together
    joined, left = np.searchsorted(admitted, firsts, "right"), np.searchsorted(after, firsts, "right")
    delivered = (np.append(before, np.inf)[left] <= firsts) & (left >= first_slot)
    return (left + 1 - joined)[delivered], packets[delivered]
