"""The default reward of the environments."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from netsim.control.slot import Rows
from netsim.learning.agent import Agent
from netsim.network import Network
from netsim.physics.arrays import at_least

_UNIT_BIT_PER_HZ_S = 10.0
_UNIT_W = 100.0


@dataclass(frozen=True)
class Reward:
    """The secondary users' rate, in units of 10 bit/s/Hz over the whole band, less two penalties.

    With `per_power`, and where there are UAVs, the rate is divided by their propulsion power in units of 100 W.
    """

    per_power: bool = True  #: whether to divide the rate by propulsion power
    violation_penalty: float = 2.0  #: if every primary transmission of a slot is beyond its limit
    arrival_penalty_per_m: float = 0.05  #: times the distance from the destination, at the end

    def __call__(self, rows: Rows, network: Network) -> np.ndarray:
        """One slot's reward, [...]."""
        return self._earned(rows, network, network.users.secondary, slice(None))

    def _earned(self, rows: Rows, network: Network, weights: np.ndarray, uavs: Any) -> np.ndarray:
        """With these `weights` on the users' rates, [..., U], and for the power of these UAVs."""
        scenario = network.scenario
        queued = network.users.any_queued
        rate_bps = rows["traffic/delivered_bits"] / scenario.time.slot_s if queued else rows["users/rate_bps"]
        reward = np.vecdot(rate_bps, weights) / scenario.spectrum.bandwidth_hz / _UNIT_BIT_PER_HZ_S
        if self.per_power and network.uavs and (power_w := rows["uavs/power_w"][..., uavs]).size:
            reward = reward * _UNIT_W / at_least(power_w.sum(-1), 1e-9)
        if "primary/violations" in rows:
            share = rows["primary/violations"] / at_least(rows["primary/transmissions"], 1)
            reward = reward - self.violation_penalty * share
        return reward

    def final(self, summary: Rows, network: Network) -> np.ndarray | float:
        """What is added at the mission's end, [...]."""
        return -self.arrival_penalty_per_m * summary.get("arrival_error_m", 0.0)


@dataclass(frozen=True)
class AgentReward(Reward):
    """An agent's share: the rate of its own users, and its own UAVs' power and arrival. All pay for violations.

    `others` weighs the rate of the other secondary users. An agent that only jams earns what they do not.
    """

    others: float = 0.0

    def __call__(self, rows: Rows, network: Network, agent: Agent) -> np.ndarray:  # type: ignore[override]
        others = (-1.0 if agent.only_jams else self.others) * network.users.secondary
        return self._earned(rows, network, np.where(agent.serves(rows["users/serving"]), 1.0, others), agent.uavs)
