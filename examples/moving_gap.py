"""Channels that depend on each other, and a controller that picks what to sense.

netsim run multichannel --set users.pu.activity=examples/moving_gap.py:MovingGap -c examples/moving_gap.py:Follow
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

import netsim
from netsim_agents.rules.overlay import Overlay


class MovingGap(netsim.Activity):
    """All users but one are on. In each slot, the gap moves on to the next with this chance."""

    def __init__(self, chance: float = 0.9) -> None:
        self.chance = chance

    def states(self, users: netsim.Sources) -> Iterator[np.ndarray]:
        gap = (users.draws.uniform(1) * users.count).astype(int)  # [..., 1]
        while True:
            yield np.arange(users.count) != gap
            gap = (gap + (users.draws.uniform(1) < self.chance)) % users.count


class Follow(Overlay):
    """Once it has found the gap, it senses the next subchannel until the gap is there."""

    def act(self, obs: netsim.Observation) -> netsim.Action:
        idle = self.fused(obs)[0]  # [..., D]
        next_one = np.where(idle.any(-1), (idle.argmax(-1) + 1) % idle.shape[-1], -1)  # -1 leaves a detector as it is
        orders = np.broadcast_to(next_one[..., None, None], (*obs.serving.shape, 1))  # [..., U, K]
        return dataclasses.replace(super().act(obs), sensing=orders)
