"""Users' packet queues, served first in, first out."""

import math
from typing import ClassVar

import numpy as np

from netsim.compiled import formula, kernel
from netsim.control.dataset import Dataset
from netsim.control.slot import Rows
from netsim.errors import RunError
from netsim.network import Network
from netsim.network.own_models import is_built_in, stream
from netsim.physics.arrays import Array, read_only, to_numpy
from netsim.scenario.draws import Purpose, Seeds
from netsim.scenario.models.activity import Sources

_JOINED, _PACKETS = range(2)  # of a cohort
_SIZE, _CAPACITY, _PATIENCE, _SECONDARY = range(4)  # of a user's limits; the size is 0 for a full buffer


class Queues:
    """A cohort is the packets that joined a queue in one slot, so a long queue costs little more than a short one."""

    datasets: ClassVar = {
        "traffic/queue_bits": Dataset("ETU", "f8", "bit"),
        "traffic/delivered_bits": Dataset("ETU", "f8", "bit"),
        "traffic/dropped_packets": Dataset("ETU", "i8"),
        "traffic/delay_s": Dataset("ETU", "f8", "s"),
        "traffic/arrived_packets": Dataset("ETU", "i8", recorded=False),
    }

    def __init__(self, network: Network, seeds: Seeds) -> None:
        users, self._lead, self._slot_s = network.users, seeds.lead, network.scenario.time.slot_s
        self._each, self._limits, self._sources = (*seeds.lead, len(users)), np.zeros((len(users), 4), int), []
        for name, group in network.scenario.users.items():
            span, model, queue = users.groups[name], network.traffic[name], group.queue
            if not users.queued[span].any():
                continue
            sources = Sources(
                span.stop - span.start,
                self._slot_s,
                queue.packet_bits,
                seeds.draws(Purpose.TRAFFIC, users.streams[name]),
            )
            self._sources.append((span, model, stream(model, "packets", sources, (*seeds.lead, sources.count))))
            offered = getattr(model, "rate_bps", 0) * self._slot_s / queue.packet_bits
            capacity = queue.capacity_packets or max(10_000, math.ceil(10 * offered))
            patience = min(queue.patience_slots(self._slot_s), network.slots)
            self._limits[span] = queue.packet_bits, capacity, patience, not users.primary[span.start]
        self._cohorts = np.zeros((*self._each, 2, 8), int)  # oldest first
        self._counts = np.zeros((*self._each, 2), int)  # cohorts, and packets
        self._head_bits = np.zeros(self._each)  # already sent, of the oldest packet
        self._by_delay, self._longest = np.zeros((*seeds.lead, 8)), self._limits[:, _PATIENCE].max()

    def fill(self, slot: int, on: np.ndarray) -> Rows:
        """Drop what can no longer meet its deadline, then admit this slot's packets of the users who are on."""
        arrived = np.zeros(self._each, int)
        for span, model, arrivals in self._sources:
            packets = next(arrivals)
            if not is_built_in(model) and ((packets < 0) | (packets % 1 != 0)).any():
                raise RunError(f"the model {type(model).__name__} must give whole numbers of packets, 0 or more")
            arrived[..., span] = packets
        arrived *= on
        dropped, queue_bits = np.empty(self._each, int), np.empty(self._each)
        state = self._cohorts, self._counts, self._head_bits
        if np.any(_fill(self._lead, arrived, *state, dropped, queue_bits, self._limits, slot)):
            self._cohorts = _doubled(self._cohorts)
        rows = {"queue_bits": read_only(queue_bits), "dropped_packets": dropped, "arrived_packets": arrived}
        return {f"traffic/{name}": row for name, row in rows.items()}

    def serve(self, slot: int, rate_bps: Array, running: np.ndarray) -> Rows:
        """Send what each user's rate allows. A full buffer delivers its whole rate."""
        if self._by_delay.shape[-1] <= min(slot + 1, self._longest):
            self._by_delay = _doubled(self._by_delay)
        delivered_bits, delay_s = to_numpy(rate_bps) * (self._slot_s * running)[..., None], np.zeros(self._each)
        state = self._cohorts, self._counts, self._head_bits, self._by_delay
        _serve(self._lead, delivered_bits, *state, delay_s, self._limits, slot, self._slot_s)
        return {"traffic/delivered_bits": delivered_bits, "traffic/delay_s": delay_s}

    def totals(self) -> Rows:
        """How many of the secondary users' packets took 0, 1, 2, ... slots."""
        return {"traffic/packets_by_delay": self._by_delay}


def _doubled(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, np.zeros_like(values)], -1)


@formula
def _remove(cohorts: np.ndarray, counts: np.ndarray, oldest: int) -> None:
    """Take so many cohorts off one user's queue."""
    counts[0] -= oldest
    for place in range(counts[0] if oldest else 0):
        cohorts[_JOINED, place], cohorts[_PACKETS, place] = (
            cohorts[_JOINED, place + oldest],
            cohorts[_PACKETS, place + oldest],
        )


@kernel
def _fill(
    arrived: np.ndarray,
    all_cohorts: np.ndarray,
    all_counts: np.ndarray,
    head_bits: np.ndarray,
    dropped: np.ndarray,
    queue_bits: np.ndarray,
    /,
    limits: np.ndarray,
    slot: int,
) -> bool:
    """Returns whether some queue has no place left for another cohort."""
    full = False
    for user in range(len(arrived)):
        cohorts, counts = all_cohorts[user], all_counts[user]
        late = expired = 0
        while late < counts[0] and cohorts[_JOINED, late] <= slot - limits[user, _PATIENCE]:
            expired, late, head_bits[user] = expired + cohorts[_PACKETS, late], late + 1, 0.0
        _remove(cohorts, counts, late)
        admitted = min(arrived[user], limits[user, _CAPACITY] - (counts[1] - expired))
        if admitted:
            cohorts[_JOINED, counts[0]], cohorts[_PACKETS, counts[0]] = slot, admitted
            counts[0] += 1
        counts[1] += admitted - expired
        dropped[user] = expired + arrived[user] - admitted
        queue_bits[user] = counts[1] * float(limits[user, _SIZE]) - head_bits[user] if limits[user, _SIZE] else np.inf
        full |= counts[0] == cohorts.shape[1]
    return full


@kernel
def _serve(
    bits: np.ndarray,
    all_cohorts: np.ndarray,
    all_counts: np.ndarray,
    head_bits: np.ndarray,
    by_delay: np.ndarray,
    delay_s: np.ndarray,
    /,
    limits: np.ndarray,
    slot: int,
    slot_s: float,
) -> None:
    """`bits` holds what each user could be sent, and is left with those of the packets that it finished."""
    for user in range(len(bits)):
        cohorts, counts, size = all_cohorts[user], all_counts[user], float(limits[user, _SIZE])
        if not size:
            continue
        whole, spare_bits = divmod(head_bits[user] + bits[user], size)
        finished = left = int(min(whole, counts[1]))
        emptied = waited = 0
        while left:
            packets, delay = min(left, cohorts[_PACKETS, emptied]), slot + 1 - cohorts[_JOINED, emptied]
            cohorts[_PACKETS, emptied] -= packets
            by_delay[delay] += packets * limits[user, _SECONDARY]
            left, waited, emptied = (
                left - packets,
                waited + packets * delay,
                emptied + (cohorts[_PACKETS, emptied] == 0),
            )
        _remove(cohorts, counts, emptied)
        counts[1] -= finished
        head_bits[user] = spare_bits if counts[1] else 0.0
        bits[user], delay_s[user] = finished * size, waited * slot_s / max(finished, 1)
