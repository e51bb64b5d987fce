"""Eq. 26, from what really happened."""

from typing import Any

import numpy as np

from netsim import Network, Rollout
from netsim.physics.arrays import to_numpy
from netsim_agents.learners.d3qn_sac.flight import missed_share
from netsim_agents.learners.d3qn_sac.paper.settings import Settings


def slot_reward(settings: Settings, network: Network, rows: Any) -> np.ndarray:
    """Mbit/J, less eq. 24 as a mean over the primary users' subcarriers. `rows` is a slot's, or a Rollout."""
    rate_bps = (to_numpy(rows["users/rate_bps"]) * network.users.secondary).sum(-1)
    user = to_numpy(rows["radio/schedule"])
    protected = (user >= 0) & network.users.primary[user]
    excess = (to_numpy(rows["radio/secondary_interference_w"]) / network.users.max_interference_w[user] - 1).clip(0)
    links = (-3, -2, -1)
    interference = np.where(protected, excess, 0).sum(links) / np.maximum(protected.sum(links), 1)
    efficiency = rate_bps / 1e6 / (to_numpy(rows["uavs/power_w"])[..., 0] + 1e-6)
    return efficiency - settings.interference_penalty * interference


def mean_reward(settings: Settings, network: Network, rollout: Rollout, charged: list[np.ndarray]) -> np.ndarray:
    """[B]: the reward a slot of any controller, with eq. 25. `charged` is for what it asked beyond the limits."""
    total = (slot_reward(settings, network, rollout) * to_numpy(rollout["running"])).sum(-1) - sum(charged)
    return (total - settings.arrival_penalty * missed_share(network, rollout)) / network.slots
