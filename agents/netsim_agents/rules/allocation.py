"""Subchannels and power levels, handed out link by link, with protection kept at every step.

Primary users are placed first, but their levels stay open, so no step can strand one.
"""

import math
from typing import NamedTuple

import numpy as np

from netsim import Network
from netsim.compiled import formula, kernel
from netsim_agents.common.limits import share_of_limit
from netsim_agents.common.link import (
    kernel_link,
)
from netsim_agents.rules.link_gains import LinkGains, level_table_w
from netsim_agents.rules.pricing import Cells, Links, add_link, holder_count, one_episode, price, set_primary_levels


class Prices(NamedTuple):
    """A batch's prices for every next link, as `price` gives them, and what each station can still spend."""

    kept: np.ndarray  # [B, D, K, S]
    growth: np.ndarray  # [B, D, U, K]
    spare_w: np.ndarray  # [B, S]


class Means(NamedTuple):
    """What decides whether one episode can afford a link."""

    room: np.ndarray  # [U]
    spare_w: np.ndarray  # [S]
    station: np.ndarray  # [U]
    levels_w: np.ndarray  # [K, S]


class Allocation:
    """`user` and `power_w` [B, S, D] hold the links so far, and `room` [B, U] how many more each user may have.

    Either call `link_by_link`, or call `open` and then choose each link and `add` it. Unless these stations are the
    `last` to be planned, SINR above the link model's cap still counts, as a margin against the later ones.
    """

    def __init__(self, network: Network, stations: np.ndarray, gains: LinkGains, last: bool = True) -> None:
        self._cells, most = network.shared(_cells, tuple(stations.tolist()), last)
        self.levels_w, self._link_model = self._cells.levels_w.T, network.link
        episodes, count, users, subchannels = gains.gain.shape
        placement, least_w = gains.place_primaries(network, self._cells.primaries)
        self.user, self.power_w, self.room = placement.user, np.zeros(least_w.shape), most * gains.wanting
        self._links = Links(
            *(gains.gain, gains.noise_and_interference_w, gains.budget_w, least_w, placement.ceiling_w),
            *(self.user, self.power_w, self.room),
            np.zeros((episodes, subchannels, users)),
            np.full((episodes, subchannels, count + 1), -1),
            np.empty((episodes, subchannels, count, count), gains.gain.dtype),
        )
        self._spare_w = network.stations.max_power_w[None].repeat(episodes, 0)
        self._episodes = np.arange(episodes)

    def link_by_link(self, priority: np.ndarray) -> None:
        """Add the link that raises the sum most, until none does. `priority` [B, U] orders users' claims."""
        _link_by_link(self._episodes.shape, self._episodes, priority, self._spare_w, self._links, self._cells)

    def open(self) -> None:
        """Price every link that could come first."""
        (episodes, count, users, subchannels), levels = self._links.gain.shape, self.levels_w.shape[1]
        kept, growth = (
            np.empty((episodes, subchannels, levels, count)),
            np.empty((episodes, subchannels, users, levels)),
        )
        self._prices = Prices(kept, growth, self._spare_w)
        self._each(_open, self._episodes)

    def add(self, episode: np.ndarray, subchannel: np.ndarray, user: np.ndarray, level: np.ndarray) -> None:
        """One link in each of these episodes."""
        self._each(_add, episode, subchannel, user, level)

    def gains(self) -> np.ndarray:
        """[B, D, U, K]: the change in the secondary sum of spectral efficiency; -inf for a link that is barred."""
        gains = np.empty(self._prices.growth.shape)
        self._each(_gains, self._episodes, gains)
        return gains

    def harm(self, episode: np.ndarray, subchannel: np.ndarray, user: np.ndarray, level: np.ndarray) -> np.ndarray:
        """[C]: the spectral efficiency that each of C trial links would take from the others."""
        return -np.log2(self._prices.kept[episode, subchannel, level, self._cells.station[user]])

    def gains_after(self, *link: np.ndarray) -> np.ndarray:
        """[C, U]: each user's best gain on a subchannel, or 0, were one of C trial links added to it."""
        growth = np.ones((len(link[0]), self.room.shape[1]))
        self._each(_growth_after, *map(np.ascontiguousarray, link), growth)
        return np.log2(growth)

    def efficiency(self) -> np.ndarray:
        """[B, S, D]: each secondary link's spectral efficiency."""
        links, user = self._links, self.user
        episode, station, d = np.indices(user.shape)
        signal_w = self.power_w * links.gain[episode, station, user, d] * ~self._cells.primary[user]
        heard_w = links.floor_w[episode, user, d] + links.interference_w[episode, d, user]
        return self._link_model.spectral_efficiency(signal_w / heard_w)

    def _each(self, loop: kernel, episode: np.ndarray, *own: np.ndarray) -> None:
        loop(episode.shape, episode, *own, self._links, self._prices, self._cells)


def _cells(network: Network, indices: tuple[int, ...], capped: bool) -> tuple[Cells, np.ndarray]:
    """With the most subchannels that each user may be given, [U]."""
    stations, users = np.array(indices), network.users
    users.require_fixed(users.can_join[stations].any(0), "with power levels, it needs each user to keep one station")
    levels_w, primaries = level_table_w(network, stations).T.copy(), stations[network.stations.primary[stations]]
    share = share_of_limit(network, stations) or 1.0
    most = users.max_subchannels * (np.isin(users.home, stations) & users.secondary)
    limits = users.max_interference_w, users.min_sinr, share
    return Cells(levels_w, primaries, users.home, users.primary, *limits, kernel_link(network, capped)), most


@kernel
def _link_by_link(b: int, priority: np.ndarray, spare_w: np.ndarray, /, batch: Links, cells: Cells) -> None:
    links = one_episode(batch, b)
    means = Means(links.room, spare_w, cells.station, cells.levels_w)
    (stations, users, subchannels), levels = links.gain.shape, len(cells.levels_w)
    kept, growth = np.empty((subchannels, levels, stations)), np.empty((subchannels, users, levels))
    for d in range(subchannels):
        set_primary_levels(links, cells, d)

    # Where all subchannels have the same gains, none is better than an idle one, and one price does for all those.
    flat, priced = _flat(links.gain.reshape(-1, subchannels)) and _flat(links.floor_w) and _flat(links.budget_w), False
    for d in range(subchannels):
        if flat and _idle(links.user, d):
            if not priced:
                price(links, cells, d, kept[0], growth[0])
                priced = True
            _, user, level = _best_offer(means, growth[0], priority)
            if user >= 0:
                _spend(means, user, level)
                add_link(links, cells, d, user, level)
    if not links.room.any():
        return

    # Each subchannel's best offer. One that has lapsed can only be worth less, so it is renewed when it comes top.
    for d in range(subchannels):
        price(links, cells, d, kept[d], growth[d])
    worth, offer = np.full(subchannels, np.inf), np.full((subchannels, 2), -1)
    while True:
        d = _highest(worth)
        if worth[d] <= 0:
            return
        user, level = offer[d, 0], offer[d, 1]
        if user >= 0 and _affordable(means, user, level):
            _spend(means, user, level)
            add_link(links, cells, d, user, level)
            price(links, cells, d, kept[d], growth[d])
        worth[d], offer[d, 0], offer[d, 1] = _best_offer(means, growth[d], priority)


@formula
def _highest(worth: np.ndarray) -> int:
    top = 0
    for d in range(len(worth)):
        if worth[d] > worth[top]:
            top = d
    return top


@formula
def _idle(user: np.ndarray, d: int) -> bool:
    busy = False
    for station in range(len(user)):
        busy |= user[station, d] >= 0
    return not busy


@formula
def _flat(table: np.ndarray) -> bool:
    for row in range(table.shape[0]):
        for d in range(1, table.shape[1]):
            if table[row, d] != table[row, 0]:
                return False
    return True


@formula
def _best_offer(means: Means, growth: np.ndarray, priority: np.ndarray) -> tuple[float, int, int]:
    """The worth, user and level of the best link on one subchannel; a worth of 0 if none raises the sum."""
    best_user, best_level, best_growth, best_priority = -1, -1, 1.0, priority[0]
    for user in range(len(growth)):
        top_level, top_growth = -1, 1.0
        for level in range(growth.shape[1]):
            if growth[user, level] > top_growth and _affordable(means, user, level):
                top_level, top_growth = level, growth[user, level]
        if top_level >= 0 and _outweighs(top_growth, priority[user], best_growth, best_priority):
            best_user, best_level, best_growth, best_priority = user, top_level, top_growth, priority[user]
    return best_priority * math.log(best_growth), best_user, best_level


@formula
def _outweighs(growth: float, priority: float, other_growth: float, other_priority: float) -> bool:
    if priority == other_priority:
        return growth > other_growth
    return priority * math.log(growth) > other_priority * math.log(other_growth)


@formula
def _affordable(means: Means, user: int, level: int) -> bool:
    station = means.station[user]
    return (means.room[user] > 0) & (means.levels_w[level, station] * (1 - 1e-6) <= means.spare_w[station])


@formula
def _spend(means: Means, user: int, level: int) -> None:
    means.room[user] -= 1
    means.spare_w[means.station[user]] -= means.levels_w[level, means.station[user]]


@kernel
def _open(b: int, /, batch: Links, prices: Prices, cells: Cells) -> None:
    links = one_episode(batch, b)
    for d in range(links.user.shape[1]):
        set_primary_levels(links, cells, d)
        price(links, cells, d, prices.kept[b, d], prices.growth[b, d])


@kernel
def _add(b: int, d: int, user: int, level: int, /, batch: Links, prices: Prices, cells: Cells) -> None:
    links = one_episode(batch, b)
    _spend(Means(links.room, prices.spare_w[b], cells.station, cells.levels_w), user, level)
    add_link(links, cells, d, user, level)
    price(links, cells, d, prices.kept[b, d], prices.growth[b, d])


@kernel
def _gains(b: int, gains: np.ndarray, /, batch: Links, prices: Prices, cells: Cells) -> None:
    means, growth = Means(batch.room[b], prices.spare_w[b], cells.station, cells.levels_w), prices.growth[b]
    for user in range(gains.shape[1]):
        for level in range(gains.shape[2]):
            affordable = _affordable(means, user, level)
            for d in range(len(gains)):
                allowed = affordable and growth[d, user, level] > 0
                gains[d, user, level] = math.log2(growth[d, user, level]) if allowed else -np.inf


@kernel
def _growth_after(
    b: int, d: int, user: int, level: int, best: np.ndarray, /, batch: Links, prices: Prices, cells: Cells
) -> None:
    links = one_episode(batch, b)
    kept, growth = np.empty_like(prices.kept[b, d]), np.empty_like(prices.growth[b, d])
    power_w, interference_w = links.power_w[:, d].copy(), links.interference_w[d].copy()
    add_link(links, cells, d, user, level)
    price(links, cells, d, kept, growth)
    for other in range(len(best)):
        for other_level in range(growth.shape[1]):
            best[other] = max(best[other], growth[other, other_level])

    # Take the trial link away again.
    links.user[cells.station[user], d] = links.holders[d, holder_count(links.holders, d) - 1] = -1
    for station in range(len(power_w)):
        links.power_w[station, d] = power_w[station]
    for receiver in range(len(interference_w)):
        links.interference_w[d, receiver] = interference_w[receiver]
