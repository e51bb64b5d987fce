"""A Newton step of WMMSE's multipliers: the prices of the stations' powers, then of the primary users' limits.

Raising a price by d divides the use of its limit by about (1 + d slope / use)^2, which is linear in the inverse root.
"""

import numpy as np

from netsim.compiled import formula
from netsim.physics.arrays import TINY

_LEAST_KEPT = 0.05  # of a station's price in one step, since at 0 its matrix may be singular


@formula
def share_step(prices: np.ndarray, use: np.ndarray, slope: np.ndarray, stations: int, listeners: int) -> None:
    """The `listeners` on one subchannel would all correct the same beam, so those that press share the step."""
    most_power = 0.0
    for station in range(stations):
        most_power = max(most_power, use[station])
    for first in range(stations, len(prices), max(listeners, 1)):
        pressing = 0
        for limit in range(first, first + listeners):
            pressing += prices[limit] > 0 or use[limit] > most_power
        for limit in range(first, first + listeners):
            slope[limit] *= max(pressing, 1)


@formula
def reprice(prices: np.ndarray, use: np.ndarray, slope: np.ndarray, total: float, stations: int) -> None:
    """Make the prices add up to `total`, and use every limit that binds equally."""
    limits = len(prices)
    floor, base, rate = np.zeros(limits), np.zeros(limits), np.zeros(limits)  # a price is base + level rate
    for limit in range(limits):
        floor[limit] = prices[limit] * _LEAST_KEPT * (limit < stations)
        reach = use[limit] / (slope[limit] + TINY**2)
        base[limit] = prices[limit] - reach if use[limit] > 0 else floor[limit]
        rate[limit] = np.sqrt(use[limit]) * reach
    settled = False
    while not settled:
        level, settled = (total - base.sum()) / (rate.sum() + TINY**2), True
        for limit in range(limits):
            prices[limit] = base[limit] + level * rate[limit]
            if prices[limit] < floor[limit]:
                base[limit], rate[limit], settled = floor[limit], 0.0, False
