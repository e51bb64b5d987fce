"""The primary user that a station's beam must spare on each subchannel."""

from typing import NamedTuple

import numpy as np

from netsim.compiled import formula, kernel
from netsim.physics.arrays import TINY, Array, at_least, at_most, root, to_numpy
from netsim_agents.common.limits import AMPLE_W, tightest_victim
from netsim_agents.guards import ChannelForecast


class Victims(NamedTuple):
    """NumPy arrays. Where there are no primary users, the channel is 0."""

    user: np.ndarray  # [..., D]
    channel: np.ndarray  # [..., D, A]: the direction to avoid
    limit_w: np.ndarray  # [..., D]
    spread: np.ndarray  # [..., D]: a bound on the unknown amplitude, for a beam of unit power


def most_at_risk(
    forecast: ChannelForecast,
    to_avoid: np.ndarray,
    station: int,
    users: np.ndarray,
    budget_w: Array,
    share: float = 1.0,
) -> Victims:
    """Of these primary `users`, for a station that may use a `share` of their budgets [..., Y, D]."""
    *lead, _, _, subchannels, antennas = to_avoid.shape
    each, real, (spread, _, growth) = (*lead, subchannels), forecast.channel.propagation.real, forecast.margins
    channel = np.zeros((*each, antennas), to_avoid.dtype)
    victims = Victims(np.zeros(each, int), channel, np.empty(each, real), np.zeros(each, real))
    _most_at_risk(each[:-1], to_avoid, spread, growth, to_numpy(budget_w), *victims, station, users, share)
    port_mask = forecast.channel.propagation.port_mask
    if forecast.uncertainty is not None and not port_mask[station * antennas :][1:antennas].any():
        victims.spread[...] += abs(channel[..., 0])  # one antenna cannot null the known part, so power pays for it too
        channel.fill(0)
    return victims


@kernel
def _most_at_risk(
    to_avoid: np.ndarray,
    spreads: np.ndarray,
    growth: np.ndarray,
    budget_w: np.ndarray,
    user: np.ndarray,
    channel: np.ndarray,
    limit_w: np.ndarray,
    spread: np.ndarray,
    /,
    station: int,
    users: np.ndarray,
    share: float,
) -> None:
    if not len(users):
        limit_w.fill(AMPLE_W)
        return
    channels = to_avoid[station]
    for d in range(len(user)):
        row = tightest_victim(channels, users, budget_w, d)
        user[d] = victim = users[row]
        limit_w[d] = at_most(budget_w[row, d] * share, AMPLE_W) / growth[station, victim] ** 2
        spread[d] = spreads[station, victim]
        for antenna in range(channel.shape[1]):
            channel[d, antenna] = channels[victim, d, antenna]


@formula
def within_margin(power_w: Array, limit_w: Array, spread: Array) -> tuple[Array, Array]:
    """The power that the unknown part of the victim's channel allows, and the limit left for the known part."""
    power_w = power_w * (limit_w / at_least(at_least(spread**2 * power_w, TINY), limit_w))
    return power_w, at_least(root(limit_w) - spread * root(power_w), 0.0) ** 2
