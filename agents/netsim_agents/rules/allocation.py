"""Subchannels and power levels, handed out link by link, with protection kept at every step.

Primary users are placed first, but their levels stay open, so no step can strand one.
"""

import math
from typing import NamedTuple

import numpy as np

from netsim import Network
from netsim.compiled import formula, kernel, lean_formula
from netsim_agents.common.limits import share_of_limit
from netsim_agents.common.link import kernel_link
from netsim_agents.rules.link_gains import LinkGains, level_table_w
from netsim_agents.rules.offers import Allowance, affordable, spend, take_offers
from netsim_agents.rules.pricing import (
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


class Book(NamedTuple):
    """All that a kernel needs of an allocation that is open: a batch's, or one episode's."""

    links: Links
    cells: Cells
    prices: Prices
    allowance: Allowance
    best: np.ndarray  # [B, D, U]: `link_gain` at the best level


class Trial(NamedTuple):
    """What a link would leave for the others, and room to work that out in."""

    gains: np.ndarray  # [U]: the best on the link's subchannel, for each user asked about
    prices: Prices
    power_w: np.ndarray  # [S]
    interference_w: np.ndarray  # [U]


class Allocation:
    """`user` and `power_w` [B, S, D] hold the links so far, and `room` [B, U] how many more each user may have.

    Either call `link_by_link`, or call `open` and then choose each link and `add` it. Unless these stations are the
    `last` to be planned, SINR above the link model's cap still counts, as a margin against the later ones. With
    `copies`, each episode is allocated so many times, and its copies follow one another along B.
    """

    def __init__(
        self, network: Network, stations: np.ndarray, gains: LinkGains, last: bool = True, copies: int = 1
    ) -> None:
        self._cells, most = network.shared(_cells, tuple(stations.tolist()), last)
        self.levels_w, self._link_model = self._cells.levels_w.T, network.link
        episodes, count, users, subchannels = gains.gain.shape
        placement, least_w = gains.place_primaries(network, self._cells.primaries)
        self.user, self.room, self._copies = placement.user, most * gains.wanting, copies
        if copies > 1:
            self.user, self.room, episodes = self.user.repeat(copies, 0), self.room.repeat(copies, 0), episodes * copies
        self.power_w = np.zeros(self.user.shape)
        self._links = Links(
            *(gains.gain, gains.noise_and_interference_w, gains.budget_w, least_w, placement.ceiling_w),
            *(self.user, self.power_w, self.room),
            np.zeros((episodes, subchannels, users)),
            np.full((episodes, subchannels, count + 1), -1),
            np.empty((episodes, subchannels, count, count | 1), gains.gain.dtype),  # an even stride crowds the cache
            np.empty((episodes, subchannels, users), gains.gain.dtype),
        )
        self._spare_w = network.stations.max_power_w[None].repeat(episodes, 0)
        self._episodes = np.arange(episodes)

    def link_by_link(self, priority: np.ndarray) -> None:
        """Add the link that raises the sum most, until none does. `priority` [B, U] orders users' claims."""
        take_offers(self._episodes.shape, self._episodes, priority, self._spare_w, self._links, self._cells)

    def open(self) -> None:
        """Price every link that could come first, in `book`."""
        episodes, subchannels, users = self._links.interference_w.shape
        prices = blank_prices((episodes, subchannels), users, self._cells)
        allowance = Allowance(self.room, self._spare_w, self._cells.station, self._cells.levels_w)
        self.book = Book(self._links, self._cells, prices, allowance, np.zeros((episodes, subchannels, users)))
        _open((episodes,), self._episodes, self.book)

    def add(self, episode: np.ndarray, subchannel: np.ndarray, user: np.ndarray, level: np.ndarray) -> None:
        """One link in each of these episodes. With a subchannel of -1, the user gives up its claim instead."""
        _add(episode.shape, episode, subchannel, user, level, self.book)

    def efficiency(self) -> np.ndarray:
        """[B, S, D]: each secondary link's spectral efficiency."""
        links, user = self._links, self.user
        episode, station, d = np.indices(user.shape)
        given = episode // self._copies
        signal_w = self.power_w * links.gain[given, station, user, d] * ~self._cells.primary[user]
        heard_w = links.floor_w[given, user, d] + links.interference_w[episode, d, user]
        return self._link_model.spectral_efficiency(signal_w / heard_w)


def _cells(network: Network, indices: tuple[int, ...], capped: bool) -> tuple[Cells, np.ndarray]:
    """With the most subchannels that each user may be given, [U]."""
    stations, users = np.array(indices), network.users
    users.require_fixed(users.can_join[stations].any(0), "with power levels, it needs each user to keep one station")
    levels_w, primaries = level_table_w(network, stations).T.copy(), stations[network.stations.primary[stations]]
    share = share_of_limit(network, stations) or 1.0
    most = users.max_subchannels * (np.isin(users.home, stations) & users.secondary)
    limits = users.max_interference_w, users.min_sinr, share
    who = np.flatnonzero(most), np.flatnonzero(users.primary), users.home, users.primary
    return Cells(levels_w, primaries, *who, *limits, kernel_link(network, capped)), most


@formula
def book_of(batch: Book, b: int) -> Book:
    prices = Prices(batch.prices.own[b], batch.prices.kept[b], batch.prices.rise_w[b], batch.prices.held[b])
    room, spare_w, station, levels_w = batch.allowance
    allowance = Allowance(room[b], spare_w[b], station, levels_w)
    return Book(one_episode(batch.links, b), batch.cells, prices, allowance, batch.best[b])


@lean_formula
def link_gain(book: Book, d: int, user: int, level: int) -> float:
    """What a link would add to the secondary sum of spectral efficiency; 0 if it is barred or would add nothing."""
    if not affordable(book.allowance, user, level):
        return 0.0
    return _bits(_growth(book.links, book.cells, book.prices, d, user, level))


@lean_formula
def _growth(links: Links, cells: Cells, prices: Prices, d: int, user: int, level: int) -> float:
    return prices.own[d, user, level] * kept_share(links, cells, prices, d, level, cells.station[user])


@formula
def _bits(growth: float) -> float:
    return math.log2(growth) if growth > 1 else 0.0


@lean_formula
def _note_best(book: Book, d: int, user: int) -> None:
    growth = 1.0
    for level in range(len(book.cells.levels_w)):
        if affordable(book.allowance, user, level):
            growth = max(growth, _growth(book.links, book.cells, book.prices, d, user, level))
    book.best[d, user] = _bits(growth)


@kernel
def _open(b: int, /, batch: Book) -> None:
    _price_all(book_of(batch, b))


@lean_formula
def _price_all(book: Book) -> None:
    begin(book.links, book.cells)
    for d in range(len(book.best)):
        reprice(book.links, book.cells, book.prices, d, book.cells.claimants)
        for user in book.cells.claimants:
            _note_best(book, d, user)


@kernel
def _add(b: int, d: int, user: int, level: int, /, batch: Book) -> None:
    _enter(book_of(batch, b), d, user, level)


@lean_formula
def _enter(book: Book, d: int, user: int, level: int) -> None:
    links, cells = book.links, book.cells
    if d < 0:
        links.room[user] = 0
    else:
        spend(book.allowance, user, level)
        add_link(links, cells, d, user, level)
        reprice(links, cells, book.prices, d, book.cells.claimants)
    station = cells.station[user]
    short = book.allowance.spare_w[station] < cells.levels_w[-1, station]
    for other in cells.claimants:
        if other == user or (short and cells.station[other] == station):
            for anywhere in range(len(book.best)):
                _note_best(book, anywhere, other)
        elif d >= 0 and links.room[other] > 0:
            _note_best(book, d, other)


@formula
def blank_trial(book: Book) -> Trial:
    stations, users, subchannels = book.links.gain.shape[-3:]
    return Trial(np.empty(users), blank_prices((subchannels,), users, book.cells), np.empty(stations), np.empty(users))


@lean_formula
def try_link(book: Book, trial: Trial, others: np.ndarray, d: int, user: int, level: int) -> None:
    """Fill in `trial.gains` for these other users, who must have room, and leave the allocation as it was."""
    links, cells, (gains, scratch, power_w, interference_w) = book.links, book.cells, trial
    for station in range(len(power_w)):
        power_w[station] = links.power_w[station, d]
    for receiver in range(len(interference_w)):
        interference_w[receiver] = links.interference_w[d, receiver]
    add_link(links, cells, d, user, level)
    reprice(links, cells, scratch, d, others)
    for other in others:
        growth = 1.0
        for other_level in range(len(cells.levels_w)):
            growth = max(growth, _growth(links, cells, scratch, d, other, other_level))
        gains[other] = _bits(growth)

    # Take the trial link away again.
    links.user[cells.station[user], d] = links.holders[d, holder_count(links.holders, d) - 1] = -1
    for station in range(len(power_w)):
        links.power_w[station, d] = power_w[station]
    for receiver in range(len(interference_w)):
        links.interference_w[d, receiver] = interference_w[receiver]
