"""What a primary user's limits leave for secondary stations. `netsim.physics.signal.violates` judges the outcome."""

import numpy as np

from netsim import Network
from netsim.compiled import formula
from netsim.physics.arrays import TINY, Array, at_least, at_most, inner, where
from netsim.physics.signal import violates

HEADROOM = 1 - 1e-3  # plans use this much of a limit, and leave the rest for rounding in single precision
AMPLE_W = 1e6  # stands in for an infinite budget


@formula
def interference_budget_w(signal_w: Array, noise_and_interference_w: Array, limit_w: Array, min_sinr: Array) -> Array:
    """The secondary interference that keeps a primary user within its limit, and at its SINR if it has a lowest one."""
    room_w = signal_w * HEADROOM / at_least(min_sinr, TINY) - noise_and_interference_w
    return where(min_sinr > 0, at_most(at_least(room_w, 0.0), limit_w), limit_w) * HEADROOM


@formula
def unsafe(interference_w: Array, sinr: Array, limit_w: Array, min_sinr: Array) -> Array:
    """Whether a plan would violate a primary user's limits, less their headroom."""
    return violates(interference_w, sinr, limit_w * HEADROOM, min_sinr / HEADROOM)


def share_of_limit(network: Network, stations: np.ndarray) -> float:
    """The part of each limit that the secondary ones among these stations may use. The rest is other controllers'."""
    secondary = network.stations.secondary
    return float(secondary[stations].sum() / max(secondary.sum(), 1))


@formula
def tightest_victim(channels: np.ndarray, victims: np.ndarray, budget_w: np.ndarray, d: int) -> int:
    """The row of `victims` [Y] with most gain for its budget on subchannel d, from [U, D, A] and [Y, D]."""
    tightest, highest = 0, 0.0
    for row, victim in enumerate(victims):
        if budget_w[row, d] < np.inf:
            channel = channels[victim, d]
            exposure = (inner(channel, channel).real + TINY) / (budget_w[row, d] + TINY)
            if exposure > highest:
                tightest, highest = row, exposure
    return tightest
