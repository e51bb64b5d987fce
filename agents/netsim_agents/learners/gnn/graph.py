"""The graph on which one link chooses.

The user with most to gain has the turn. Its options are the levels on its few best subchannels, and passing. Edges join
each option to its rivals (waiting users who could use that subchannel) and to the subchannel's holders. Every list is
ranked by value, never by index, and has a fixed length, so neither numbering nor the network's size shows.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from netsim import Network
from netsim.physics.arrays import TINY, Array, put
from netsim_agents.rules.allocation import Allocation
from netsim_agents.rules.link_gains import LinkGains

SHORTLIST, RIVALS, HOLDERS = 5, 6, 3
OPTION_FEATURES, RIVAL_FEATURES, HOLDER_FEATURES = 15, 13, 6
BITS = 8.0  # features give spectral efficiency in units of this


@dataclass(frozen=True)
class Graph:
    """T turns, with C options in all. An edge's first feature is 1, or 0 for padding; an option's is its gain."""

    options: Array  # [C, OPTION_FEATURES]
    rivals: Array  # [C, RIVALS, RIVAL_FEATURES]
    holders: Array  # [C, HOLDERS, HOLDER_FEATURES]
    rows: Array  # [T, O]: each turn's options, with passing last; -1 where masked

    @classmethod
    def joined(cls, graphs: list[Self], device: Any) -> Self:
        """All their turns, as tensors."""
        offsets = np.cumsum([0] + [len(graph.options) for graph in graphs])
        parts = [
            (graph.options, graph.rivals, graph.holders, np.where(graph.rows < 0, -1, graph.rows + offset))
            for graph, offset in zip(graphs, offsets, strict=False)
        ]
        return cls(*(put(np.concatenate(part), device) for part in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Turn:
    """One user's turn in each of T episodes. Option o is level o % K on `subchannels[o // K]`."""

    episode: np.ndarray  # [T]
    user: np.ndarray  # [T]
    subchannels: np.ndarray  # [T, up to SHORTLIST]
    graph: Graph


def next_turn(network: Network, link_gains: LinkGains, allocation: Allocation) -> Turn | None:
    """None once no link would raise the weighted sum in any episode."""
    users = network.users
    weight = users.weight / users.weight[users.secondary].mean()
    gains = allocation.gains()
    best = reduce(np.maximum, np.moveaxis(gains, -1, 0), 0.0) * weight  # [B, D, U]
    top = best.max(1)
    episode = np.flatnonzero(top.max(1) > 0)
    if not episode.size:
        return None
    best, user, turns = best[episode], top[episode].argmax(1), np.arange(len(episode))
    shortlist, twins = _shortlist(best[turns, :, user], allocation.user[episode])
    value = gains[episode[:, None], shortlist, user[:, None]] * weight[user, None, None]  # [T, M, K]
    turn, place, level = np.nonzero((value > 0) & (twins > 0)[..., None])
    link = episode[turn], shortlist[turn, place], user[turn], level
    rows = np.full((len(episode), value[0].size + 1), -1)
    rows[turn, place * value.shape[2] + level], rows[:, -1] = np.arange(len(turn)), len(turn) + turns

    edges = _Edges(network, link_gains, allocation, *link)
    rivals, totals = edges.rivals(best, turn, weight)
    gain = value[turn, place, level]
    of_link = [
        gain / BITS,
        allocation.harm(*link) / BITS,
        (top[episode, user][turn] - gain) / BITS,
        np.log(edges.power_w / allocation.levels_w[edges.station, -1]) / 3,
        np.log(twins[turn, place]),
        np.log1p((allocation.user[link[0], :, link[1]] >= 0).sum(1)),
        *(np.log1p(total) / 2 for total in totals),
    ]
    waiting, room = top[episode] > 0, np.minimum(allocation.room[episode], network.subchannels)
    of_turn = [
        top[episode, user] / BITS,
        room[turns, user] > 1,
        np.log1p((waiting * room).sum(1) / network.subchannels),
        np.log1p((waiting & (users.station == users.station[user, None])).sum(1)) / 2,
        (best[turns, :, user] > 0).mean(1),
    ]
    options = np.zeros((len(turn) + len(turns), OPTION_FEATURES), np.float32)
    options[: len(turn), : len(of_link)], options[len(turn) :, len(of_link)] = np.transpose(of_link), 1
    options[:, len(of_link) + 1 :] = np.transpose(of_turn)[np.append(turn, turns)]
    graph = Graph(options, _padded(rivals, len(options), RIVALS), _padded(edges.holders(), len(options), HOLDERS), rows)
    return Turn(episode, user, shortlist, graph)


def _shortlist(gain: np.ndarray, holders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A user's best subchannels, and how many each stands for (0 for padding): [T, D], [T, S, D] -> [T, M], [T, M].

    Without fading, subchannels with the same holders are alike, and one of them is enough.
    """
    same = (gain[:, :, None] == gain[:, None, :]) & (holders[..., None] == holders[:, :, None]).all(1)
    first = same.argmax(2) == np.arange(gain.shape[1])
    order = np.argsort(-gain * first, 1, kind="stable")[:, :SHORTLIST]
    return order, (same.sum(2) * first)[np.arange(len(gain))[:, None], order]


def _padded(features: list[np.ndarray], options: int, length: int) -> np.ndarray:
    table = np.zeros((len(features), options, length), np.float32)
    links, count = features[0].shape
    table[:, :links, :count] = features
    return np.ascontiguousarray((table * table[0]).transpose(1, 2, 0))


class _Edges:
    """The neighbours of C trial links."""

    def __init__(self, network: Network, link_gains: LinkGains, allocation: Allocation, *link: np.ndarray) -> None:
        self._network, self._link_gains, self._allocation, self._link = network, link_gains, allocation, link
        self._episode, self._block, self._user = (index[:, None] for index in link[:3])
        self.station = network.users.station[link[2]]
        self.power_w = allocation.levels_w[self.station, link[3]]
        self._each = np.arange(len(self.station))[:, None]

    def _over_noise(self, station: np.ndarray, user: np.ndarray, power_w: np.ndarray) -> np.ndarray:
        """What a user would hear from a station on the link's subchannel, as log2(1 + power / noise) / 2 BITS."""
        gain = self._link_gains.gain[self._episode, station, user, self._block]
        return np.log2(
            1 + power_w * gain / self._link_gains.noise_and_interference_w[self._episode, user, self._block]
        ) / (2 * BITS)

    def rivals(
        self, best: np.ndarray, turn: np.ndarray, weight: np.ndarray
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Features [C, N] of the edges to those who lose most, and three sums [C] over everyone who loses."""
        users, allocation, each = self._network.users, self._allocation, self._each
        ranked = np.sort(best, 1)
        first, second = ranked[turn, -1], (ranked[turn, -2] if best.shape[1] > 1 else 0.0)
        before = best[turn, self._link[1]]  # [C, U]
        elsewhere = np.where(before == first, second, first)
        before[each, self._user] = 0
        after = allocation.gains_after(*self._link) * weight * (before > 0)
        many = allocation.room[self._link[0]] > 1
        loss, keenness = before - after, before / np.maximum(first, TINY)
        regret = np.where(many, loss, np.maximum(before, elsewhere) - np.maximum(after, elsewhere))
        likely = abs(loss) * keenness**4
        rival = np.argsort(-(abs(regret) + likely + 1e-3 * before), 1)[:, :RIVALS]
        station, at = users.station[rival], (each, rival)
        features = [
            before[at] > 0,
            *(x[at] / BITS for x in (before, after, elsewhere)),
            *(x[at] * (2 / BITS) for x in (regret, loss)),
            many[at],
            keenness[at],
            best.mean(1)[turn[:, None], rival] / BITS,
            np.log1p((best > 0.8 * ranked[:, -1:]).sum(1))[turn[:, None], rival] / 2,
            station == self.station[:, None],
            self._over_noise(self.station[:, None], rival, self.power_w[:, None]),
            self._over_noise(station, self._user, allocation.levels_w[station, -1]),
        ]
        return features, [abs(regret).sum(1), likely.sum(1), likely.sum(1) / (TINY + keenness**4).sum(1)]

    def holders(self) -> list[np.ndarray]:
        """Features [C, N] of the edges to the links on the subchannel: primary ones, then the most strongly coupled."""
        allocation, stations, where = self._allocation, self._network.stations, (self._link[0], ..., self._link[1])
        holder, power_w, station = allocation.user[where], allocation.power_w[where], np.arange(len(stations))
        present = holder >= 0
        given = self._over_noise(self.station[:, None], holder, self.power_w[:, None])
        taken = self._over_noise(station, self._user, power_w)
        order = np.argsort(-(present * (1 + given + taken + 100 * stations.primary)), 1)[:, :HOLDERS]
        level = np.log((power_w + TINY) / (allocation.levels_w[:, -1] + TINY)) / 3
        features = present, present & stations.primary, given, taken, self._over_noise(station, holder, power_w), level
        return [x[self._each, order] for x in features]
