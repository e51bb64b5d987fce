"""What one more secondary link would bring to a subchannel and take from it, with protection kept.

Each primary user always has the lowest level that protects it, and rises when a secondary link joins its subchannel.
Prices are factors on the product of every secondary link's 1 + SINR, so that comparing them needs no logarithm.
That SINR is the one that the link model leaves, and a link that would be in outage, or put another there, is barred.
"""

from typing import NamedTuple

import numpy as np

from netsim.compiled import formula
from netsim_agents.common.limits import unsafe
from netsim_agents.common.link import (
    Link,
    growth_factor,
    planned_sinr,
)


class Cells(NamedTuple):
    """What never changes about the stations being allocated, and the users."""

    levels_w: np.ndarray  # [K, S]; 0 for the other stations
    primaries: np.ndarray  # [P]: indices of the primary ones
    station: np.ndarray  # [U]
    primary: np.ndarray  # [U]
    limit_w: np.ndarray  # [U]
    min_sinr: np.ndarray  # [U]
    share: float  # of each primary user's limit that these stations may use
    link: Link | None


class Links(NamedTuple):
    """One episode's allocation so far, or with a leading axis a batch's."""

    gain: np.ndarray  # [S, U, D]
    floor_w: np.ndarray  # [U, D]: noise, and interference from the stations that are not being allocated
    budget_w: np.ndarray  # [U, D], as in LinkGains
    least_w: np.ndarray  # [S, D]: the lowest power that a primary station may fall to
    ceiling_w: np.ndarray  # [S, D]: the highest that it may rise to
    user: np.ndarray  # [S, D], or -1
    power_w: np.ndarray  # [S, D]
    room: np.ndarray  # [U]: how many more subchannels each user may take
    interference_w: np.ndarray  # [D, U]: from the other stations' links; for a primary user, the secondary ones only
    holders: np.ndarray  # [D, S + 1]: each subchannel's secondary users as they joined, then -1
    to_holders: np.ndarray  # [D, S, S]: each station's gains to those, side by side so that a loop over them vectorises


class _Victim(NamedTuple):
    """One primary transmission."""

    gain: float
    floor_w: float  # all that its user hears besides secondary links
    leak_w: float
    limit_w: float
    min_sinr: float
    share: float
    least_w: float
    ceiling_w: float


@formula
def one_episode(batch: Links, b: int) -> Links:
    given = batch.gain[b], batch.floor_w[b], batch.budget_w[b], batch.least_w[b], batch.ceiling_w[b]
    so_far = batch.user[b], batch.power_w[b], batch.room[b], batch.interference_w[b]
    return Links(*given, *so_far, batch.holders[b], batch.to_holders[b])


@formula
def holder_count(holders: np.ndarray, d: int) -> int:
    count = 0
    while holders[d, count] >= 0:
        count += 1
    return count


@formula
def add_link(links: Links, cells: Cells, d: int, user: int, level: int) -> None:
    station = cells.station[user]
    links.user[station, d], links.power_w[station, d] = user, cells.levels_w[level, station]
    place = holder_count(links.holders, d)
    links.holders[d, place] = user
    for other in range(len(links.gain)):
        links.to_holders[d, other, place] = links.gain[other, user, d]
    for receiver in range(len(cells.station)):
        if cells.station[receiver] != station:
            links.interference_w[d, receiver] += links.power_w[station, d] * links.gain[station, receiver, d]
    set_primary_levels(links, cells, d)


@formula
def set_primary_levels(links: Links, cells: Cells, d: int) -> None:
    for primary in cells.primaries:
        if links.user[primary, d] < 0:
            continue
        power_w, _ = _protecting_level_w(_victim(links, cells, d, primary), cells.levels_w[:, primary], 0.0)
        rise_w, links.power_w[primary, d] = power_w - links.power_w[primary, d], power_w
        for receiver in range(len(cells.station)):
            if not cells.primary[receiver]:
                links.interference_w[d, receiver] += rise_w * links.gain[primary, receiver, d]


@formula
def price(links: Links, cells: Cells, d: int, kept: np.ndarray, growth: np.ndarray) -> None:
    """Price every link that could join subchannel d, once its primary levels are set. A barred link has a price of 0.

    `kept` [K, S] is what the links already there keep, and `growth` [U, K] is that times the new link's 1 + SINR.
    """
    levels, stations = cells.levels_w.shape
    kept.fill(0)
    for user, station in enumerate(cells.station):
        if links.room[user] > 0 and links.user[station, d] < 0:
            for level in range(levels):
                kept[level, station] = 1
    rise_w = np.zeros((len(cells.primaries), levels, stations))
    _keep_budgets(links, cells, d, kept)
    _raise_primaries(links, cells, d, kept, rise_w)
    _harm_secondaries(links, cells, d, kept, rise_w)
    for user, station in enumerate(cells.station):
        for level in range(levels):
            growth[user, level] = 0.0
            if links.room[user] > 0 and kept[level, station] > 0:
                heard_w = links.floor_w[user, d] + links.interference_w[d, user]
                for p, primary in enumerate(cells.primaries):
                    heard_w += rise_w[p, level, station] * links.gain[primary, user, d]
                sinr = cells.levels_w[level, station] * links.gain[station, user, d] / heard_w
                growth[user, level] = growth_factor(sinr, cells.link) * kept[level, station]


@formula
def _keep_budgets(links: Links, cells: Cells, d: int, kept: np.ndarray) -> None:
    """Bar what the primary users of stations planned elsewhere cannot take."""
    for victim in range(len(cells.station)):
        if links.budget_w[victim, d] < np.inf:
            spare_w = links.budget_w[victim, d] - links.interference_w[d, victim]
            for level in range(kept.shape[0]):
                for station in range(kept.shape[1]):
                    kept[level, station] *= cells.levels_w[level, station] * links.gain[station, victim, d] < spare_w


@formula
def _raise_primaries(links: Links, cells: Cells, d: int, kept: np.ndarray, rise_w: np.ndarray) -> None:
    """How far each primary station would have to rise, [P, K, S]. Bar the links for which no level would do."""
    for p, primary in enumerate(cells.primaries):
        user = links.user[primary, d]
        if user < 0:
            continue
        victim, levels_w = _victim(links, cells, d, primary), cells.levels_w[:, primary]
        for level in range(kept.shape[0]):
            for station in range(kept.shape[1]):
                if kept[level, station] > 0:
                    added_w = cells.levels_w[level, station] * links.gain[station, user, d]
                    power_w, safe = _protecting_level_w(victim, levels_w, added_w)
                    rise_w[p, level, station] = power_w - links.power_w[primary, d]
                    kept[level, station] *= safe


@formula
def _victim(links: Links, cells: Cells, d: int, primary: int) -> _Victim:
    user = links.user[primary, d]
    floor_w = np.float64(links.floor_w[user, d])
    for other in cells.primaries:
        if other != primary:  # at its worst
            floor_w += links.ceiling_w[other, d] * links.gain[other, user, d]
    heard = links.gain[primary, user, d], floor_w, links.interference_w[d, user]
    limits = cells.limit_w[user], cells.min_sinr[user], cells.share
    return _Victim(*heard, *limits, links.least_w[primary, d], links.ceiling_w[primary, d])


@formula
def _protecting_level_w(victim: _Victim, levels_w: np.ndarray, added_w: float) -> tuple[float, bool]:
    """The lowest level that protects a primary user from `added_w` more, or else the ceiling; and whether it does."""
    leak_w = (victim.leak_w + added_w) / victim.share
    sinr_per_w = victim.gain / (victim.floor_w + leak_w)
    for level in range(len(levels_w)):
        power_w = min(levels_w[level], victim.ceiling_w)
        if power_w >= victim.least_w and not unsafe(leak_w, power_w * sinr_per_w, victim.limit_w, victim.min_sinr):
            return power_w, victim.gain > 0
    return victim.ceiling_w, False


@formula
def _harm_secondaries(links: Links, cells: Cells, d: int, kept: np.ndarray, rise_w: np.ndarray) -> None:
    count = holder_count(links.holders, d)
    signal_w, before_w, after_w, inverse = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for place in range(count):
        user = links.holders[d, place]
        signal_w[place] = links.power_w[cells.station[user], d] * links.to_holders[d, cells.station[user], place]
        before_w[place] = links.floor_w[user, d] + links.interference_w[d, user]
        inverse[place] = 1 / (1 + planned_sinr(signal_w[place] / before_w[place], cells.link))
    for station in range(kept.shape[1]):
        for level in range(kept.shape[0]):
            if kept[level, station] == 0:
                continue
            for place in range(count):
                after_w[place] = before_w[place] + cells.levels_w[level, station] * links.to_holders[d, station, place]
            for p, primary in enumerate(cells.primaries):
                for place in range(count):
                    after_w[place] += rise_w[p, level, station] * links.to_holders[d, primary, place]
            product = 1.0
            for place in range(count):
                product *= growth_factor(signal_w[place] / after_w[place], cells.link) * inverse[place]
            kept[level, station] = product
