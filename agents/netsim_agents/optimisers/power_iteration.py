"""The powers of N links with fixed beams, for the highest weighted sum rate, within caps and C linear limits.

WMMSE (Shi et al., 2011) and closed-form fractional programming (Shen and Yu, "Fractional Programming for Communication
Systems, Part I", 2018) take the same step here, but for one thing: the latter sets its receivers by the SINRs of the
iteration before. That lag acts as momentum, which a limit's price turns into overshoot, so it is kept only where
caps are the only limits, as in their paper.
"""

from typing import NamedTuple

import numpy as np

from netsim.compiled import formula
from netsim.physics.arrays import TINY
from netsim_agents.optimisers.stopping import has_settled

_HALVINGS = 20  # of the 18 decades in which a limit's price is sought
_OFF = 1e-15  # of its cap: a link that is off waits here, so that it can come back


class Interference(NamedTuple):
    """Gains over each receiver's noise. The links of one subchannel are neighbours in every array."""

    direct: np.ndarray  # [N]
    cross: np.ndarray  # [N, n]: to each link's user, from the links of its subchannel; 0 from itself
    first: np.ndarray  # [D + 1]: where each subchannel's links begin


class Limits(NamedTuple):
    """Limit c holds the sum of `share` times power, over its `links` from `first[c]` on, to 1."""

    first: np.ndarray  # [C + 1]
    links: np.ndarray
    share: np.ndarray


@formula
def iterate(
    power_w: np.ndarray,
    cap_w: np.ndarray,
    weight: np.ndarray,
    gains: Interference,
    limits: Limits,
    fractional: bool,
    iterations: int,
    tolerance: float,
) -> None:
    """Improve `power_w` [N] in place, until the weighted rate `has_settled`."""
    count, value, change, growth, fell, paused = len(power_w), 0.0, 0.0, 1.0, False, False
    heard, sinr, reach = np.empty(count), np.empty(count), np.empty(count)
    pull, cost, prices = np.empty(count), np.empty(count), np.zeros(len(limits.first) - 1)
    lagged = fractional and len(prices) == 0
    for step in range(iterations):
        _fill_heard(heard, gains, power_w)
        last, value = value, 0.0
        for link in range(count):
            signal = gains.direct[link] * power_w[link]
            now = signal / heard[link]
            earlier = sinr[link] if lagged and step > 0 else now
            reach[link] = weight[link] * (1 + earlier) * signal / (heard[link] + signal) ** 2  # Shen and Yu's y^2
            pull[link] = reach[link] * weight[link] * (1 + now) * gains.direct[link]
            sinr[link], value = now, value + weight[link] * np.log1p(now)
        last_change, change, negligible = change, abs(value - last), tolerance * value
        # Under the lag a value that has fallen swings for ever, so one small step has to do.
        fell, paused = fell or (lagged and value < last), paused or (step > 1 and change <= negligible)
        if paused and (fell or has_settled(change, last_change, growth, iterations - step, negligible)):
            break
        _fill_cost(cost, gains, reach)
        _add_prices(cost, pull, cap_w, prices, limits)
        growth = 1.0
        for link in range(count):
            wanted_w = max(_best_w(pull[link], cost[link], cap_w[link]), _OFF * cap_w[link])
            growth, power_w[link] = max(growth, wanted_w / (power_w[link] + TINY**2)), wanted_w
    for link in range(count):
        power_w[link] *= power_w[link] > _OFF * cap_w[link]
    _scale_into(limits, power_w)


@formula
def _best_w(pull: float, cost: float, cap_w: float) -> float:
    """The power p that maximises 2 sqrt(pull p) - cost p."""
    return min(pull / (cost * cost + TINY**2), cap_w)


@formula
def _fill_heard(heard: np.ndarray, gains: Interference, power_w: np.ndarray) -> None:
    """Each link's noise and interference, over its noise."""
    for d in range(len(gains.first) - 1):
        sent_w = power_w[gains.first[d] : gains.first[d + 1]]
        for link in range(gains.first[d], gains.first[d + 1]):
            total = 1.0
            for other in range(len(sent_w)):
                total += gains.cross[link, other] * sent_w[other]
            heard[link] = total


@formula
def _fill_cost(cost: np.ndarray, gains: Interference, reach: np.ndarray) -> None:
    """What a watt on each link costs at every receiver, its own included."""
    for link in range(len(cost)):
        cost[link] = reach[link] * gains.direct[link]
    for d in range(len(gains.first) - 1):
        senders = cost[gains.first[d] : gains.first[d + 1]]
        for link in range(gains.first[d], gains.first[d + 1]):
            for other in range(len(senders)):
                senders[other] += reach[link] * gains.cross[link, other]


@formula
def _add_prices(cost: np.ndarray, pull: np.ndarray, cap_w: np.ndarray, prices: np.ndarray, limits: Limits) -> None:
    """Give each limit in turn the lowest price that keeps it, with the others' as they are."""
    for limit in range(len(prices)):
        _charge(cost, limits, limit, prices[limit])
    for limit in range(len(prices)):
        _charge(cost, limits, limit, -prices[limit])
        prices[limit] = 0.0
        if _use(cost, pull, cap_w, limits, limit, 0.0) > 1:
            high = 0.0  # a price that is sure to keep it
            for link in limits.links[limits.first[limit] : limits.first[limit + 1]]:
                high += pull[link] / (4 * cost[link] + TINY)
            low = 1e-18 * high
            for _ in range(_HALVINGS):
                middle = np.sqrt(low * high)
                low, high = (middle, high) if _use(cost, pull, cap_w, limits, limit, middle) > 1 else (low, middle)
            prices[limit] = high
        _charge(cost, limits, limit, prices[limit])


@formula
def _charge(cost: np.ndarray, limits: Limits, limit: int, price: float) -> None:
    for entry in range(limits.first[limit], limits.first[limit + 1]):
        link = limits.links[entry]
        cost[link] = max(cost[link] + price * limits.share[entry], 0.0)


@formula
def _use(cost: np.ndarray, pull: np.ndarray, cap_w: np.ndarray, limits: Limits, limit: int, price: float) -> float:
    """How much of a limit the links would take at this price."""
    used = 0.0
    for entry in range(limits.first[limit], limits.first[limit + 1]):
        link, share = limits.links[entry], limits.share[entry]
        used += share * _best_w(pull[link], cost[link] + price * share, cap_w[link])
    return used


@formula
def _scale_into(limits: Limits, power_w: np.ndarray) -> None:
    """Prices that have not settled can leave a limit slightly passed."""
    for limit in range(len(limits.first) - 1):
        used = 0.0
        for entry in range(limits.first[limit], limits.first[limit + 1]):
            used += limits.share[entry] * power_w[limits.links[entry]]
        for entry in range(limits.first[limit], limits.first[limit + 1]):
            power_w[limits.links[entry]] /= max(used, 1.0)
