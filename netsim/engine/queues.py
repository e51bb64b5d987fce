"""Packet queues, served first in, first out."""

import math
from collections import defaultdict

import numpy as np

from netsim.errors import RunError
from netsim.network import Network
from netsim.network.own_models import stream
from netsim.scenario.draws import Purpose, Seeds
from netsim.scenario.models.traffic import Sources


class GroupQueues:
    """One group's queues. Packets are counted by the slot in which they joined, so a long queue costs no more."""

    def __init__(self, network: Network, seeds: Seeds, name: str) -> None:
        scenario = network.scenario
        self.span, self._limits = network.users.groups[name], scenario.users[name].queue
        self.packet_bits, self._slot_s = self._limits.packet_bits, scenario.time.slot_s
        self._shape = (*seeds.lead, self.span.stop - self.span.start)
        draws = seeds.draws(Purpose.TRAFFIC, list(scenario.users).index(name))
        self._model = network.traffic[name]
        self._arrivals = stream(
            self._model, "packets", Sources(self._shape[-1], self._slot_s, self.packet_bits, draws), self._shape
        )
        offered = getattr(self._model, "rate_bps", 0) * self._slot_s / self.packet_bits
        self._capacity = self._limits.capacity_packets or max(10_000, math.ceil(10 * offered))
        self._patience = math.floor((self._limits.deadline_s or 1e15) / self._slot_s + 1e-9)
        self._waiting = np.zeros((*self._shape, 0), np.int64)  # [..., n, cohort], oldest first
        self._joined = np.zeros(0, np.int64)  # [cohort]
        self._head_bits = np.zeros(self._shape)  # already sent, of the oldest packet
        self.arrived = self.dropped = np.zeros(self._shape, np.int64)  # packets, in this slot

    @property
    def bits(self) -> np.ndarray:
        return self._waiting.sum(-1) * float(self.packet_bits) - self._head_bits

    def fill(self, slot: int, on: np.ndarray) -> None:
        """Drop what can no longer meet its deadline, then admit this slot's packets of the users who are on."""
        late = self._joined <= slot - self._patience
        expired = self._waiting[..., late].sum(-1)
        self._head_bits = np.where(expired > 0, 0.0, self._head_bits)
        live = ~late & self._waiting.any(tuple(range(len(self._shape))))
        packets = next(self._arrivals)
        if ((packets < 0) | (packets % 1 != 0)).any():
            raise RunError(f"the model {type(self._model).__name__} must give whole numbers of packets, 0 or more")
        self.arrived = packets.astype(np.int64) * on[..., self.span]
        waiting = self._waiting[..., live]
        admitted = np.minimum(self.arrived, self._capacity - waiting.sum(-1))
        self._waiting, self._joined = (
            np.concatenate([waiting, admitted[..., None]], -1),
            np.append(self._joined[live], slot),
        )
        self.dropped = expired + self.arrived - admitted

    def serve(self, slot: int, rate_bps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Packets finished in this slot, [..., n, cohort], and each cohort's delay in slots, counting this one."""
        budget_bits = self._head_bits + rate_bps[..., self.span] * self._slot_s
        whole = (budget_bits // self.packet_bits).astype(np.int64)
        ahead = self._waiting.cumsum(-1) - self._waiting
        finished = np.clip(whole[..., None] - ahead, 0, self._waiting)
        self._waiting = self._waiting - finished
        self._head_bits = np.where(self._waiting.any(-1), budget_bits % self.packet_bits, 0.0)
        return finished, slot + 1 - self._joined


class Queues:
    """Every user's queue, with the secondary users' delays and drops. Arrays are NumPy, [..., U]."""

    def __init__(self, network: Network, seeds: Seeds) -> None:
        users = network.users
        self._groups = [
            GroupQueues(network, seeds, name) for name, span in users.groups.items() if users.queued[span].any()
        ]
        self._primary, self._slot_s = users.primary, network.scenario.time.slot_s
        self._shape = (*seeds.lead, len(users))
        self._delays: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(seeds.lead))  # slots -> packets
        self._arrived, self._dropped = np.zeros(seeds.lead), np.zeros(seeds.lead)
        self.bits = np.full(self._shape, np.inf)

    def fill(self, slot: int, on: np.ndarray) -> None:
        if self._groups:
            self.bits = np.full(self._shape, np.inf)
        for group in self._groups:
            group.fill(slot, on)
            self.bits[..., group.span] = group.bits

    def serve(self, slot: int, rate_bps: np.ndarray, running: np.ndarray) -> dict[str, np.ndarray]:
        """The slot's trace rows. A full buffer delivers its whole rate."""
        delivered_bits, dropped, delay_s = (
            rate_bps * self._slot_s,
            np.zeros(self._shape, np.int64),
            np.zeros(self._shape),
        )
        for group in self._groups:
            finished, slots = group.serve(slot, rate_bps)
            count = finished.sum(-1)
            delivered_bits[..., group.span], dropped[..., group.span] = count * float(group.packet_bits), group.dropped
            delay_s[..., group.span] = finished @ slots * self._slot_s / np.maximum(count, 1)
            if not self._primary[group.span.start]:
                self._arrived += group.arrived.sum(-1) * running
                self._dropped += group.dropped.sum(-1) * running
                by_cohort = finished.sum(-2)
                for cohort in np.flatnonzero(by_cohort.reshape(-1, len(slots)).any(0)):
                    self._delays[int(slots[cohort])] += by_cohort[..., cohort]
        return {
            "traffic/queue_bits": self.bits,
            "traffic/delivered_bits": delivered_bits,
            "traffic/dropped_packets": dropped,
            "traffic/delay_s": delay_s,
        }

    def summary(self) -> dict[str, np.ndarray]:
        """Over the secondary users' packets; NaN where there were none."""
        slots = np.array(sorted(self._delays) or [0])
        counts = np.stack([self._delays[int(delay)] for delay in slots], -1)
        total = counts.sum(-1)
        with np.errstate(invalid="ignore"):
            figures = {
                "drop_rate": self._dropped / self._arrived,
                "delay_mean_s": counts @ slots * self._slot_s / total,
            }
        for percent in (50, 95, 99):
            reached = (counts.cumsum(-1) >= total[..., None] * percent / 100).argmax(-1)
            figures[f"delay_p{percent}_s"] = np.where(total > 0, slots[reached] * self._slot_s, np.nan)
        return figures
