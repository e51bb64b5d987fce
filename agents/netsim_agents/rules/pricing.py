"""What one more secondary link would bring to a subchannel and take from it, with protection kept.

Each primary user always has the lowest level that protects it, and rises when a secondary link joins its subchannel.
Prices are factors on the product of every secondary link's 1 + SINR, so that comparing them needs no logarithm.
That SINR is the one that the link model leaves, and a link that would be in outage, or put another there, is barred.
What a link takes from the others is the costly part, so it is worked out only when it is asked for.
"""

from typing import NamedTuple

import numpy as np

from netsim.compiled import formula, lean_formula
from netsim_agents.common.limits import unsafe
from netsim_agents.common.link import Link, growth_factor, planned_sinr

_UNPRICED = -1.0


class Cells(NamedTuple):
    """What never changes about the stations being allocated, and the users."""

    levels_w: np.ndarray  # [K, S]; 0 for the other stations
    primaries: np.ndarray  # [P]: indices of the primary ones
    claimants: np.ndarray  # indices of their secondary users
    victims: np.ndarray  # indices of all primary users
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
    # Copies of `gain`, laid out as the loops read them. In a large network, each read of `gain` misses the cache.
    to_holders: np.ndarray  # [D, S, S or more]: from each station to those
    own_gain: np.ndarray  # [D, U]: to each claimant from its station


class Prices(NamedTuple):
    """One episode's prices for every next link, or with a leading axis a batch's."""

    own: np.ndarray  # [D, U, K]: the new link's 1 + SINR, for the users that were priced
    kept: np.ndarray  # [D, K, S]: what the links already there keep, or 0 if barred; read it through `kept_share`
    rise_w: np.ndarray  # [D, P, K, S]: how far each primary station would have to rise
    held: np.ndarray  # [D, 3, S]: rows of what each holder hears


SIGNAL_W, BEFORE_W, _INVERSE = range(3)  # the rows of `held`; the last is 1 / (1 + SINR)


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
    at = b * len(batch.gain) // len(batch.user)  # copies of an episode share what is given
    given = batch.gain[at], batch.floor_w[at], batch.budget_w[at], batch.least_w[at], batch.ceiling_w[at]
    so_far = batch.user[b], batch.power_w[b], batch.room[b], batch.interference_w[b]
    return Links(*given, *so_far, batch.holders[b], batch.to_holders[b], batch.own_gain[b])


@formula
def blank_prices(lead: tuple, users: int, cells: Cells) -> Prices:
    """With these axes up to and including D."""
    levels, stations = cells.levels_w.shape
    own, kept = np.empty((*lead, users, levels)), np.empty((*lead, levels, stations))
    return Prices(own, kept, np.empty((*lead, len(cells.primaries), levels, stations)), np.empty((*lead, 3, stations)))


@lean_formula
def holder_count(holders: np.ndarray, d: int) -> int:
    count = 0
    while holders[d, count] >= 0:
        count += 1
    return count


@lean_formula
def begin(links: Links, cells: Cells) -> None:
    """Make ready for the first link."""
    for d in range(len(links.own_gain)):
        for user in cells.claimants:
            links.own_gain[d, user] = links.gain[cells.station[user], user, d]
        _set_primary_levels(links, cells, d)


@lean_formula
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
    _set_primary_levels(links, cells, d)


@lean_formula
def _set_primary_levels(links: Links, cells: Cells, d: int) -> None:
    for primary in cells.primaries:
        if links.user[primary, d] < 0:
            continue
        power_w, _ = _protecting_level_w(_victim(links, cells, d, primary), cells.levels_w, primary, 0.0)
        rise_w, links.power_w[primary, d] = power_w - links.power_w[primary, d], power_w
        for receiver in range(len(cells.station) if rise_w else 0):
            if not cells.primary[receiver]:
                links.interference_w[d, receiver] += rise_w * links.gain[primary, receiver, d]


@lean_formula
def reprice(links: Links, cells: Cells, prices: Prices, d: int, users: np.ndarray) -> None:
    """Price the links on subchannel d to those of these users who have room, once its primary levels are set."""
    (levels, stations), holders = cells.levels_w.shape, holder_count(links.holders, d)
    for place in range(holders):
        user = links.holders[d, place]
        signal_w = links.power_w[cells.station[user], d] * links.to_holders[d, cells.station[user], place]
        before_w = links.floor_w[user, d] + links.interference_w[d, user]
        prices.held[d, SIGNAL_W, place], prices.held[d, BEFORE_W, place] = signal_w, before_w
        prices.held[d, _INVERSE, place] = 1 / (1 + planned_sinr(signal_w / before_w, cells.link))
    kept, own = prices.kept[d], prices.own[d]
    for level in range(levels):
        for station in range(stations):
            kept[level, station] = 0.0
    for user in users:
        if links.room[user] > 0 and links.user[cells.station[user], d] < 0:
            kept[0, cells.station[user]] = _UNPRICED if holders else 1.0
    for level in range(1, levels):
        for station in range(stations):
            kept[level, station] = kept[0, station]
    _keep_budgets(links, cells, kept, d)
    _raise_primaries(links, cells, kept, prices.rise_w[d], d)
    for user in users:
        if links.room[user] <= 0:
            continue
        station, before_w = cells.station[user], links.floor_w[user, d] + links.interference_w[d, user]
        gain = links.own_gain[d, user]
        for level in range(levels):
            heard_w = before_w
            for p in range(len(cells.primaries)):
                heard_w += prices.rise_w[d, p, level, station] * links.gain[cells.primaries[p], user, d]
            own[user, level] = growth_factor(cells.levels_w[level, station] * gain / heard_w, cells.link)


@lean_formula
def kept_share(links: Links, cells: Cells, prices: Prices, d: int, level: int, station: int) -> float:
    """The factor, at most 1, by which a station's joining at this level cuts the product over the holders."""
    if prices.kept[d, level, station] == _UNPRICED:
        product = 1.0
        for place in range(holder_count(links.holders, d)):
            heard_w = prices.held[d, BEFORE_W, place]
            heard_w += cells.levels_w[level, station] * links.to_holders[d, station, place]
            for p in range(len(cells.primaries)):
                heard_w += prices.rise_w[d, p, level, station] * links.to_holders[d, cells.primaries[p], place]
            sinr = prices.held[d, SIGNAL_W, place] / heard_w
            product *= growth_factor(sinr, cells.link) * prices.held[d, _INVERSE, place]
        prices.kept[d, level, station] = product
    return prices.kept[d, level, station]


@lean_formula
def _keep_budgets(links: Links, cells: Cells, kept: np.ndarray, d: int) -> None:
    """Bar what the primary users of stations planned elsewhere cannot take."""
    levels, stations = cells.levels_w.shape
    for victim in cells.victims:
        if links.budget_w[victim, d] < np.inf:
            spare_w = links.budget_w[victim, d] - links.interference_w[d, victim]
            for level in range(levels):
                for station in range(stations):
                    kept[level, station] *= cells.levels_w[level, station] * links.gain[station, victim, d] < spare_w


@lean_formula
def _raise_primaries(links: Links, cells: Cells, kept: np.ndarray, rise_w: np.ndarray, d: int) -> None:
    """How far each primary station would have to rise, [P, K, S]. Bar the links for which no level would do."""
    levels, stations = cells.levels_w.shape
    for p in range(len(cells.primaries)):
        primary = cells.primaries[p]
        user, victim, now_w = links.user[primary, d], _victim(links, cells, d, primary), links.power_w[primary, d]
        for level in range(levels):
            for station in range(stations):
                rise_w[p, level, station] = 0.0
        for station in range(stations if user >= 0 else 0):
            gain = links.gain[station, user, d]
            for level in range(levels):
                if kept[level, station] == 0:
                    break  # what bars a level bars the higher ones
                added_w = cells.levels_w[level, station] * gain
                power_w, safe = _protecting_level_w(victim, cells.levels_w, primary, added_w)
                rise_w[p, level, station] = power_w - now_w
                kept[level, station] *= safe


@lean_formula
def _victim(links: Links, cells: Cells, d: int, primary: int) -> _Victim:
    user = links.user[primary, d]
    floor_w = np.float64(links.floor_w[user, d])
    for other in cells.primaries:
        if other != primary:  # at its worst
            floor_w += links.ceiling_w[other, d] * links.gain[other, user, d]
    heard = links.gain[primary, user, d], floor_w, links.interference_w[d, user]
    limits = cells.limit_w[user], cells.min_sinr[user], cells.share
    return _Victim(*heard, *limits, links.least_w[primary, d], links.ceiling_w[primary, d])


@lean_formula
def _protecting_level_w(victim: _Victim, levels_w: np.ndarray, primary: int, added_w: float) -> tuple[float, bool]:
    """The lowest level that protects a primary user from `added_w` more, or else the ceiling; and whether it does."""
    leak_w = (victim.leak_w + added_w) / victim.share
    sinr_per_w = victim.gain / (victim.floor_w + leak_w)
    for level in range(len(levels_w)):
        power_w = min(levels_w[level, primary], victim.ceiling_w)
        if power_w >= victim.least_w and not unsafe(leak_w, power_w * sinr_per_w, victim.limit_w, victim.min_sinr):
            return power_w, victim.gain > 0
    return victim.ceiling_w, False
