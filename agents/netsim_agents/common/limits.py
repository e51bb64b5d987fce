"""What a primary user's limits leave for secondary stations. `netsim.physics.signal.violates` judges the outcome."""

import numpy as np

from netsim import InputError, Network, Setup
from netsim.compiled import formula, kernel
from netsim.physics.arrays import TINY, Array, at_least, at_most, inner, to_numpy, where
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


def require_no_link_cap(network: Network, stations: Array) -> None:
    """For a controller that may put any part of these stations' power on one link."""
    layout = network.stations
    for station in stations:
        if layout.max_link_w[station] < layout.max_power_w[station]:
            raise InputError(
                f"it shares out a station's total power, and knows no cap on a link, but {layout.names[station]} has "
                "max_link_power_dbm; try wmmse or greedy"
            )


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


def tightest_victims(channels: Array, budget_w: Array) -> np.ndarray:
    """`tightest_victim` on every subchannel: [..., Y, D, A], [..., Y, D] -> [..., D]."""
    lead, (victims, subchannels) = budget_w.shape[:-2], budget_w.shape[-2:]
    rows = np.empty((*lead, subchannels), int)
    _tightest_victims(lead, to_numpy(channels).copy(), to_numpy(budget_w).copy(), rows, np.arange(victims))
    return rows


@kernel
def _tightest_victims(channels: np.ndarray, budget_w: np.ndarray, rows: np.ndarray, /, victims: np.ndarray) -> None:
    for d in range(len(rows)):
        rows[d] = tightest_victim(channels, victims, budget_w, d)


def require_whole_view(setup: Setup) -> None:
    """For a controller that plans every cell at once."""
    if (view := setup.scenario.control.view) != "shared" and any(setup.later.values()):
        raise InputError(f"it plans every cell together, but with control.view: {view} each has its own controller")
