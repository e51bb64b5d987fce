"""The greedy allocation: each subchannel offers its best link, and the best offer is taken, until none gains.

Pricing every station against every holder after each link would take cubic time. So each link has a cheap bound on its
worth, and only those whose bound beats the best so far are priced. The result is the same.
"""

import math
from typing import NamedTuple

import numpy as np

from netsim.compiled import kernel, lean_formula
from netsim_agents.common.limits import AMPLE_W
from netsim_agents.common.link import Link
from netsim_agents.rules.pricing import (
    BEFORE_W,
    SIGNAL_W,
    Cells,
    Links,
    Prices,
    add_link,
    begin,
    blank_prices,
    holder_count,
    kept_share,
    one_episode,
    reprice,
)

_FEW = 16  # holders; up to so many, pricing a link costs less than bounding it
_SLACK = 1.15  # the factor by which a holder's interference may grow before the bounds take note


class Allowance(NamedTuple):
    """What decides whether one episode can afford a link."""

    room: np.ndarray  # [U]
    spare_w: np.ndarray  # [S]
    station: np.ndarray  # [U]
    levels_w: np.ndarray  # [K, S]


class _Offers(NamedTuple):
    """Each subchannel's best link, and the bounds by which it is found."""

    worth: np.ndarray  # [D]
    user: np.ndarray  # [D]; -1 before it is priced
    level: np.ndarray  # [D]
    most_kept: np.ndarray  # [D, K, S], as in `_bound_harm`
    assumed_w: np.ndarray  # [D, S]
    gain: np.ndarray  # [S]: room for the gains to one holder, side by side so that a loop over them vectorises
    open_users: np.ndarray  # [U]: room for `_list_open`


@kernel
def take_offers(b: int, priority: np.ndarray, spare_w: np.ndarray, /, batch: Links, cells: Cells) -> None:
    links = one_episode(batch, b)
    allowance = Allowance(links.room, spare_w, cells.station, cells.levels_w)
    stations, users, subchannels = links.gain.shape
    prices = blank_prices((subchannels,), users, cells)
    bounds = np.full(prices.kept.shape, 1.0), np.full((subchannels, stations), AMPLE_W)
    room = np.empty(stations), np.empty_like(cells.claimants)
    offers = _Offers(np.full(subchannels, np.inf), np.full(subchannels, -1), np.full(subchannels, -1), *bounds, *room)
    flat = _flat(links.gain.reshape(-1, subchannels)) and _flat(links.floor_w) and _flat(links.budget_w)
    _take_offers(links, cells, prices, allowance, offers, priority, flat)


@lean_formula
def _take_offers(
    links: Links, cells: Cells, prices: Prices, allowance: Allowance, offers: _Offers, priority: np.ndarray, flat: bool
) -> None:
    subchannels, most_kept = len(offers.worth), offers.most_kept
    begin(links, cells)

    # Where all subchannels have the same gains, none is better than an idle one, and one price does for all those.
    priced = -1
    for d in range(subchannels):
        if flat and _idle(links.user, d):
            if priced < 0:
                reprice(links, cells, prices, d, cells.claimants)
                priced = d
            _, user, level = _best_offer(links, cells, prices, allowance, priced, cells.claimants, most_kept, priority)
            if user >= 0:
                spend(allowance, user, level)
                add_link(links, cells, d, user, level)
    if not links.room.any():
        return

    # Each subchannel's best offer. One that has lapsed can only be worth less, so it is renewed when it comes top.
    while True:
        d = highest(offers.worth)
        if offers.worth[d] <= 0:
            return
        user, level = offers.user[d], offers.level[d]
        taken = user >= 0 and affordable(allowance, user, level)
        if taken:
            spend(allowance, user, level)
            add_link(links, cells, d, user, level)
        users = offers.open_users[: _list_open(links, cells, d, offers.open_users)]
        if taken or user < 0:
            reprice(links, cells, prices, d, users)
            if holder_count(links.holders, d) > _FEW:
                _bound_harm(links, cells, prices.held[d], offers, d)
        offer = _best_offer(links, cells, prices, allowance, d, users, most_kept, priority)
        offers.worth[d], offers.user[d], offers.level[d] = offer


@lean_formula
def _list_open(links: Links, cells: Cells, d: int, users: np.ndarray) -> int:
    """List and count the users who have room, and whose station is free on this subchannel.

    It has no branch. In a large network the processor guesses one wrongly so often that time grows faster than work.
    """
    count = 0
    for user in cells.claimants:
        users[count] = user
        count += (links.room[user] > 0) & (links.user[cells.station[user], d] < 0)
    return count


@lean_formula
def _best_offer(
    links: Links,
    cells: Cells,
    prices: Prices,
    allowance: Allowance,
    d: int,
    users: np.ndarray,
    most_kept: np.ndarray,
    priority: np.ndarray,
) -> tuple[float, int, int]:
    """The worth, user and level of the best link on one subchannel; a worth of 0 if none raises the sum."""
    best_user, best_level, best_growth, best_priority = -1, -1, 1.0, priority[0]
    for user in users:
        if allowance.room[user] <= 0:
            continue
        station, to_beat = cells.station[user], best_growth
        if priority[user] != best_priority:
            to_beat = best_growth ** (best_priority / priority[user]) if priority[user] > 0 else np.inf
        for level in range(len(cells.levels_w)):
            own = prices.own[d, user, level]
            if own * most_kept[d, level, station] > to_beat and affordable(allowance, user, level):
                growth = own * kept_share(links, cells, prices, d, level, station)
                if growth > to_beat:
                    best_user, best_level, best_growth, best_priority = user, level, growth, priority[user]
                    to_beat = growth
    return best_priority * math.log(best_growth), best_user, best_level


@lean_formula
def _bound_harm(links: Links, cells: Cells, held: np.ndarray, offers: _Offers, d: int) -> None:
    """Keep `most_kept` [K, S] at or above `kept_share`.

    The more a holder hears already, the less a new link takes from it. So the bound is the product over holders that
    hear `assumed_w` [S], a little more than they do, and a holder's factor is renewed only once it hears more.
    """
    levels, stations = cells.levels_w.shape
    most_kept, assumed_w, gain = offers.most_kept[d], offers.assumed_w[d], offers.gain
    for place in range(holder_count(links.holders, d)):
        heard_w, old_w = held[BEFORE_W, place], assumed_w[place]
        signal_w = _exposed_signal_w(held[SIGNAL_W, place], heard_w, cells.link)
        if signal_w == 0 or heard_w <= old_w < AMPLE_W:
            continue
        assumed_w[place] = new_w = heard_w * _SLACK
        undisturbed = (1 + signal_w / old_w) / (1 + signal_w / new_w)
        for station in range(stations):
            gain[station] = links.to_holders[d, station, place]
        for level in range(levels):
            for station in range(stations):
                added_w = cells.levels_w[level, station] * gain[station]
                new, old = new_w + added_w, old_w + added_w
                most_kept[level, station] *= undisturbed * (new + signal_w) * old / (new * (old + signal_w))


@lean_formula
def _exposed_signal_w(signal_w: float, heard_w: float, link: Link | None) -> float:
    """The signal over the gap; but 0 above the cap, where a link may lose nothing."""
    if link is None:
        return signal_w
    gap, _, highest_sinr = link
    return signal_w / gap * (signal_w <= highest_sinr * heard_w)


@lean_formula
def highest(worth: np.ndarray) -> int:
    top, top_worth = 0, worth[0]
    for index in range(1, len(worth)):
        if worth[index] > top_worth:
            top, top_worth = index, worth[index]
    return top


@lean_formula
def _idle(user: np.ndarray, d: int) -> bool:
    busy = False
    for station in range(len(user)):
        busy |= user[station, d] >= 0
    return not busy


@lean_formula
def _flat(table: np.ndarray) -> bool:
    for row in range(table.shape[0]):
        for d in range(1, table.shape[1]):
            if table[row, d] != table[row, 0]:
                return False
    return True


@lean_formula
def affordable(allowance: Allowance, user: int, level: int) -> bool:
    station = allowance.station[user]
    return (allowance.room[user] > 0) & (allowance.levels_w[level, station] * (1 - 1e-6) <= allowance.spare_w[station])


@lean_formula
def spend(allowance: Allowance, user: int, level: int) -> None:
    allowance.room[user] -= 1
    allowance.spare_w[allowance.station[user]] -= allowance.levels_w[level, allowance.station[user]]
