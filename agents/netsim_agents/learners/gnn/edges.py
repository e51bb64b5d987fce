"""The features of the edges from a trial link to its rivals and to its subchannel's holders. Each table starts as 0."""

import math
from typing import NamedTuple

import numpy as np

from netsim.compiled import formula, lean_formula
from netsim.physics.arrays import TINY
from netsim_agents.rules.offers import highest
from netsim_agents.rules.pricing import Cells, Links

BITS = 8.0  # features give spectral efficiency in units of this


class Standing(NamedTuple):
    """What each user of one episode stands to gain."""

    weight: np.ndarray  # [U]
    value: np.ndarray  # [D, U]: its weighted gain on each subchannel
    first: np.ndarray  # [U]: the highest of those
    second: np.ndarray  # [U]
    mean: np.ndarray  # [U]
    close: np.ndarray  # [U]: how many are nearly as high as the first


class Ranking(NamedTuple):
    """Room to list users and stations in, and to rank them."""

    rivals: np.ndarray
    senders: np.ndarray
    ranks: np.ndarray


@formula
def blank_standing(weight: np.ndarray, subchannels: int) -> Standing:
    rows = np.empty((4, len(weight)))
    return Standing(weight, np.empty((subchannels, len(weight))), rows[0], rows[1], rows[2], rows[3])


@lean_formula
def fill_standing(standing: Standing, best: np.ndarray) -> None:
    (subchannels, users), (weight, value, first, second, mean, close) = best.shape, standing
    for user in range(users):
        first[user] = second[user] = mean[user] = close[user] = 0.0
    for d in range(subchannels):
        for user in range(users):
            value[d, user] = gain = best[d, user] * weight[user]
            second[user] = max(second[user], min(first[user], gain))
            first[user] = max(first[user], gain)
            mean[user] += gain / subchannels
    for d in range(subchannels):
        for user in range(users):
            close[user] += value[d, user] > 0.8 * first[user]


@lean_formula
def list_rivals(rivals: np.ndarray, standing: Standing, d: int, user: int) -> int:
    """The other users who could gain on a subchannel. Give their number."""
    count = 0
    for other in range(len(standing.first)):
        rivals[count] = other
        count += (standing.value[d, other] > 0) & (other != user)
    return count


@lean_formula
def _over_noise(links: Links, d: int, station: int, user: int, power_w: float) -> float:
    """What a user would hear from a station, as log2(1 + power / noise) / 2 BITS."""
    return math.log2(1 + power_w * links.gain[station, user, d] / links.floor_w[user, d]) / (2 * BITS)


@lean_formula
def _stakes(standing: Standing, d: int, rival: int, after: float, many: bool) -> tuple[float, float, float, float]:
    """A rival's gain here, its best elsewhere, what it would regret, and how keen it is on this subchannel."""
    before, first = standing.value[d, rival], standing.first[rival]
    elsewhere = standing.second[rival] if before == first else first
    regret = before - after if many else first - max(after, elsewhere)
    return before, elsewhere, regret, before / max(first, TINY)


@lean_formula
def fill_rivals(
    edges: np.ndarray,
    links: Links,
    cells: Cells,
    standing: Standing,
    rivals: np.ndarray,
    ranks: np.ndarray,
    gains_after: np.ndarray,
    d: int,
    user: int,
    level: int,
) -> tuple[float, float, float]:
    """The edges to those who lose most. Give three sums over everyone who loses."""
    regrets, likely_losses, likelihoods = 0.0, 0.0, TINY
    for place, rival in enumerate(rivals):
        after = gains_after[rival] * standing.weight[rival]
        before, _, regret, keenness = _stakes(standing, d, rival, after, links.room[rival] > 1)
        likely_loss = abs(before - after) * keenness**4
        ranks[place] = abs(regret) + likely_loss + 1e-3 * before
        regrets += abs(regret)
        likely_losses += likely_loss
        likelihoods += keenness**4
    station, ranks = cells.station[user], ranks[: len(rivals)]
    for row in range(min(len(rivals), len(edges))):
        place = highest(ranks)
        rival, ranks[place] = rivals[place], -1.0
        after, many, theirs = gains_after[rival] * standing.weight[rival], links.room[rival] > 1, cells.station[rival]
        before, elsewhere, regret, keenness = _stakes(standing, d, rival, after, many)
        edges[row, 0], edges[row, 1], edges[row, 2], edges[row, 3] = 1, before / BITS, after / BITS, elsewhere / BITS
        edges[row, 4], edges[row, 5] = regret * 2 / BITS, (before - after) * 2 / BITS
        edges[row, 6], edges[row, 7], edges[row, 8] = many, keenness, standing.mean[rival] / BITS
        edges[row, 9], edges[row, 10] = math.log(1 + standing.close[rival]) / 2, theirs == station
        edges[row, 11] = _over_noise(links, d, station, rival, cells.levels_w[level, station])
        edges[row, 12] = _over_noise(links, d, theirs, user, cells.levels_w[-1, theirs])
    return regrets, likely_losses, likely_losses / likelihoods


@lean_formula
def fill_holders(edges: np.ndarray, links: Links, cells: Cells, ranking: Ranking, d: int, user: int, level: int) -> int:
    """The edges to the links on the subchannel: primary ones, then the most strongly coupled. Give how many it has."""
    station, (_, senders, ranks), count = cells.station[user], ranking, 0
    for sender in range(len(links.user)):
        if links.user[sender, d] >= 0:
            senders[count], ranks[count], count = sender, 0.0, count + 1
    for place in range(count if count > len(edges) else 0):
        given, taken = _coupling(links, d, senders[place], station, user, cells.levels_w[level, station])
        ranks[place] = given + taken + 100 * cells.primary[links.user[senders[place], d]]
    for row in range(min(count, len(edges))):
        place = highest(ranks[:count])
        sender, ranks[place] = senders[place], -1.0
        holder, power_w = links.user[sender, d], links.power_w[sender, d]
        edges[row, 0], edges[row, 1] = 1, cells.primary[holder]
        edges[row, 2], edges[row, 3] = _coupling(links, d, sender, station, user, cells.levels_w[level, station])
        edges[row, 4] = _over_noise(links, d, sender, holder, power_w)
        edges[row, 5] = math.log((power_w + TINY) / (cells.levels_w[-1, sender] + TINY)) / 3
    return count


@lean_formula
def _coupling(links: Links, d: int, sender: int, station: int, user: int, power_w: float) -> tuple[float, float]:
    """The interference that a station's new link would give to a sender's user, and take from that sender."""
    given = _over_noise(links, d, station, links.user[sender, d], power_w)
    return given, _over_noise(links, d, sender, user, links.power_w[sender, d])
