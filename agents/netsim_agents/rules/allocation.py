"""Blocks and power levels, handed out link by link, with protection kept at every step.

Primary users are placed first, but their levels stay open: each always has the lowest one that protects it, and
rises when a secondary link joins its block. So no step can strand a primary user.
"""

import numpy as np

from netsim import Network
from netsim.physics.arrays import TINY
from netsim_agents.guards.protection import HEADROOM
from netsim_agents.guards.serving import top_power_w
from netsim_agents.rules.blocks import Blocks, level_table_w


class Allocation:
    """`user` and `power_w` [B, S, D] hold the links so far. `own` and `harm` [B, D, U, K] price every next one."""

    def __init__(self, network: Network, stations: np.ndarray, blocks: Blocks) -> None:
        self._network, self._blocks, users = network, blocks, network.users
        self.levels_w = level_table_w(network, stations)
        self._primaries = stations[network.stations.primary[stations]]
        self._secondary = ~network.stations.primary
        self._share = self._secondary[stations].sum() / max(self._secondary.sum(), 1)
        self._top_w = np.array(
            [top_power_w(network, p, len(network.stations.members[p])) for p in self._primaries], float
        )
        self._gain = blocks.gain.transpose(0, 3, 1, 2)  # [B, D, S, U]
        episodes, count, _, subchannels = blocks.gain.shape
        self.user, self.power_w = np.full((episodes, count, subchannels), -1), np.zeros((episodes, count, subchannels))
        self.room = np.where(
            blocks.wanting & np.isin(users.station, stations) & ~users.primary, users.max_subchannels, 0
        )
        self._place_primaries()
        # Spectral efficiency that a link would get (-inf if it may not be added), and would take from the others.
        self.own, self.harm = (np.zeros((episodes, subchannels, len(users), self.levels_w.shape[1])) for _ in range(2))
        self._price(*(index.ravel() for index in np.indices((episodes, subchannels))))

    def _place_primaries(self) -> None:
        """Each takes its best free block, away from other primary stations where it can."""
        blocks, episodes = self._blocks, np.arange(len(self.user))
        for station, top_w in zip(self._primaries, self._top_w, strict=True):
            for member in self._network.stations.members[station]:
                others_w = (blocks.gain[:, :, member] * self.power_w).sum(1)
                quality = (blocks.gain[:, station, member].astype(float) + TINY) / (blocks.din_w[:, member] + others_w)
                free = self.user[:, station] < 0
                rows = episodes[blocks.wanting[:, member] & free.any(1)]
                best = np.where(free, quality, -1)[rows].argmax(1)
                self.user[rows, station, best], self.power_w[rows, station, best] = member, top_w

    def gains(self) -> np.ndarray:
        """[B, D, U, K]: the change in the secondary sum of spectral efficiency; -inf for a link that may not be added."""
        stations, users = self._network.stations, self._network.users
        affordable = self.power_w.sum(2)[..., None] + self.levels_w <= stations.max_power_w[:, None] * (1 + 1e-6)
        allowed = affordable[:, users.station] & (self.room > 0)[..., None]
        return np.where(allowed[:, None], self.own - self.harm, -np.inf)

    def add(self, episode: np.ndarray, block: np.ndarray, user: np.ndarray, level: np.ndarray) -> None:
        """One link in each of these distinct episodes."""
        station = self._network.users.station[user]
        self.user[episode, station, block], self.power_w[episode, station, block] = user, self.levels_w[station, level]
        self.room[episode, user] -= 1
        self._price(episode, block)

    def _price(self, episode: np.ndarray, block: np.ndarray) -> None:
        """Settle the primary levels on these blocks, C in all, and price every link that could join them."""
        users, primaries, blocks = self._network.users, self._primaries, self._blocks
        gain, din_w = self._gain[episode, block], blocks.din_w[episode, :, block]  # [C, S, U], [C, U]
        user, power_w = self.user[episode, :, block], self.power_w[episode, :, block]  # [C, S]
        holder, rows, count = np.maximum(user, 0), np.arange(len(user))[:, None], user.shape[1]
        to_holder = gain[rows, :, holder].swapaxes(1, 2).astype(float)  # [C, from, to]
        direct = np.diagonal(to_holder, 0, 1, 2).copy()
        to_holder[:, np.arange(count), np.arange(count)] = 0
        added_w = to_holder[:, :, None, :] * self.levels_w[..., None]  # [C, S, K, to]
        secondary_w = power_w * self._secondary
        leak_w = (secondary_w[:, None] @ gain)[:, 0]  # [C, U]

        open_ = np.broadcast_to((user < 0)[..., None], added_w.shape[:3])
        budget_w = blocks.budget_w[episode, :, block]
        if np.isfinite(budget_w).any():
            spare = np.where(budget_w > 0, budget_w - leak_w, -1).astype(float)[:, None] / np.maximum(gain, TINY)
            open_ = open_ & (self.levels_w <= spare.min(2)[..., None])
        rise_w = np.zeros((*added_w.shape[:3], len(primaries)))
        for index, station in enumerate(primaries):
            victim, served, levels_w = (
                holder[:, station],
                user[:, station] >= 0,
                np.minimum(self.levels_w[station], self._top_w[index]),
            )
            others_w = ((user[:, primaries] >= 0) * self._top_w * to_holder[:, primaries, station]).sum(
                1
            )  # at their worst
            now_w, floor_w = leak_w[rows[:, 0], victim] / (self._share or 1), din_w[rows[:, 0], victim] + others_w
            after_w = now_w[:, None, None] + added_w[..., station] / (self._share or 1)
            per_w = users.min_sinr[victim] / (HEADROOM**2 * np.maximum(direct[:, station], TINY))
            top = len(levels_w) - 1
            power_w[:, station] = (
                served * levels_w[np.minimum(np.searchsorted(levels_w, per_w * (floor_w + now_w)), top)]
            )
            level = np.searchsorted(levels_w, per_w[:, None, None] * (floor_w[:, None, None] + after_w))
            safe = (level <= top) & (after_w <= users.max_interference_w[victim, None, None] * HEADROOM**2)
            open_ = open_ & (~served[:, None, None] | safe & (direct[:, station] > 0)[:, None, None])
            rise_w[..., index] = (levels_w[np.minimum(level, top)] - power_w[:, station, None, None]) * served[
                :, None, None
            ]
        self.power_w[episode, :, block] = power_w

        signal_w, before_w = (
            (secondary_w * direct)[:, None, None],
            din_w[rows, holder] + (power_w[:, None] @ to_holder)[:, 0],
        )
        after_w = before_w[:, None, None] + added_w + rise_w @ to_holder[:, None, primaries]
        harm = np.log2((1 + signal_w / before_w[:, None, None]) / (1 + signal_w / after_w)).sum(-1)
        station, everyone = users.station, np.arange(len(users))
        heard_w = (din_w + (power_w[:, None] @ gain)[:, 0])[..., None] + (
            rise_w[:, station] * gain[:, primaries].swapaxes(1, 2)[:, :, None]
        ).sum(-1)
        own = np.log2(1 + gain[:, station, everyone, None] * self.levels_w[station] / heard_w)
        self.own[episode, block], self.harm[episode, block] = (
            np.where(open_[:, station], own, -np.inf),
            harm[:, station],
        )


def link_by_link(allocation: Allocation, priority: np.ndarray) -> None:
    """Add the link that raises the sum most, until none does. `priority` [B, U] orders users' claims."""
    while True:
        gains = allocation.gains() * priority[:, None, :, None]
        best = gains.reshape(len(gains), -1).argmax(1)
        episode = np.flatnonzero(gains.reshape(len(gains), -1)[np.arange(len(gains)), best] > 0)
        if not episode.size:
            return
        allocation.add(episode, *np.unravel_index(best[episode], gains.shape[1:]))
