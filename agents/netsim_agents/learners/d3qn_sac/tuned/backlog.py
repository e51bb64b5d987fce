"""How much of each queue is about to expire, and what sending a bit early turned out to be worth."""

import numpy as np

from netsim import Network, Observation, Rollout
from netsim.physics.arrays import gather, to_numpy

WITHIN_SLOTS = (1, 2, 4)
BACKLOG_FEATURES = 2 * (len(WITHIN_SLOTS) + 1)
_AMPLE = 1e3  # stands in for a full buffer


class Backlog:
    """A report gives a queue's length alone, so the ages of its bits are followed from one report to the next.

    Amounts are in bit/s/Hz: the spectral efficiency, over the whole band, that would send them in one slot.
    """

    def __init__(self, network: Network, members: np.ndarray, lead: tuple[int, ...]) -> None:
        self._members, self._slot_s, self._slot = members, network.scenario.time.slot_s, -1
        self.band_hz = network.scenario.spectrum.bandwidth_hz * network.timing.data_fraction
        patience = np.ones(len(network.users), int)
        for name, group in network.scenario.users.items():
            patience[network.users.groups[name]] = min(group.queue.patience_slots(self._slot_s), network.slots)
        self.queued = bool(network.users.queued[members].any())
        self._patience = np.where(network.users.queued, patience, 1)[members, None]
        self._older = np.zeros((*lead, len(members), self._patience.max()))  # at least 0, 1, ... slots old

    def due(self, obs: Observation) -> np.ndarray:
        """[..., K, 4]: what must be sent within each of WITHIN_SLOTS, and then the whole queue. Call it once a slot."""
        passed, self._slot, reports = obs.slot - self._slot, obs.slot, obs.users
        queue = np.minimum(to_numpy(reports.queue_bits) / self._slot_s / self.band_hz, _AMPLE)[..., self._members, None]
        sent = to_numpy(reports.rate_bps)[..., self._members, None] * passed / self.band_hz
        gone = np.maximum(sent, self._at_least(self._patience - passed))
        aged = self._older[..., (np.arange(self._older.shape[-1]) - passed).clip(0)]
        self._older = (aged - gone).clip(0, queue)
        self._older[..., :1] = queue
        within = np.array([*WITHIN_SLOTS, obs.slots_left])
        return np.where(within >= obs.slots_left, queue, self._at_least(self._patience - within))

    def _at_least(self, slots: np.ndarray) -> np.ndarray:
        return gather(self._older, np.broadcast_to(slots.clip(0), (*self._older.shape[:-1], slots.shape[-1])), -1)


def backlog_features(due: np.ndarray) -> np.ndarray:
    """[..., 4] -> [..., BACKLOG_FEATURES]: each amount on a fine scale and a coarse one. A full buffer gives 0."""
    return np.concatenate([np.minimum(due, 1) - 1, np.minimum(due / 12, 2) - 2], -1)


def early_worth(network: Network, rollout: Rollout, members: np.ndarray, discount: float) -> np.ndarray:
    """[B, T, K]: in hindsight, the extra bits delivered for sending, in each slot, a bit that could have waited.

    It saves one if that queue drops packets, or the mission ends, before it next runs empty. Otherwise it frees room in
    the slot that empties the queue, which goes to whoever is then left waiting.
    """
    queue, delivered, dropped = (
        rollout[f"traffic/{name}"][..., members] for name in ("queue_bits", "delivered_bits", "dropped_packets")
    )
    waiting = queue - delivered > 1
    loses = np.pad((dropped > 0) | ~rollout["running"][..., None], ((0, 0), (0, 1), (0, 0)), constant_values=True)
    loses |= ~network.users.queued[members]
    worth = np.ones(queue.shape)
    for slot in range(queue.shape[1] - 1, 0, -1):
        own = np.where(loses[:, slot + 1], 1, worth[:, slot]) * waiting[:, slot]
        worth[:, slot - 1] = discount * np.where(waiting[:, slot], own, own.max(-1, keepdims=True))
    return worth
