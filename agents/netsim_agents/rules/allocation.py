"""Blocks and power levels, handed out link by link, with protection kept at every step.

Primary users are placed first, but their levels stay open: each always has the lowest one that protects it, and
rises when a secondary link joins its block. So no step can strand a primary user.
"""

import numpy as np

from netsim import Network
from netsim.physics.arrays import TINY
from netsim.physics.signal import off_diagonal
from netsim_agents.common.limits import HEADROOM
from netsim_agents.rules.link_gains import LinkGains, level_table_w


class Allocation:
    """`user` and `power_w` [B, S, D] hold the links so far. `own` and `harm` [B, D, U, K] price every next one."""

    def __init__(self, network: Network, stations: np.ndarray, blocks: LinkGains) -> None:
        self._network, users = network, network.users
        self.levels_w = level_table_w(network, stations)
        self._primaries = stations[network.stations.primary[stations]]
        self._secondary = ~network.stations.primary
        self._share = float(self._secondary[stations].sum() / max(self._secondary.sum(), 1)) or 1.0
        episodes, count, _, subchannels = blocks.gain.shape
        # Pricing keeps blocks on the last axis, since NumPy is slow along axes as short as stations or levels.
        self._gain = blocks.gain.transpose(1, 2, 0, 3).reshape(count, len(users), -1).copy()  # [S, U, B D]
        self._noise_and_interference_w = blocks.noise_and_interference_w.swapaxes(0, 1).reshape(len(users), -1)
        self._victims = np.flatnonzero(np.isfinite(blocks.budget_w).any((0, 2)))  # of stations planned elsewhere
        self._budget_w = blocks.budget_w[:, self._victims].swapaxes(0, 1).reshape(-1, episodes * subchannels)
        self._apart = off_diagonal(count)
        self._real_levels_w = self.levels_w.astype(blocks.gain.dtype)[..., None]
        placement, least_w = blocks.place_primaries(network, self._primaries)
        self.user, self.power_w = placement.user, placement.ceiling_w.copy()
        self._least_w, self._ceiling_w = (x.swapaxes(0, 1).reshape(count, -1) for x in (least_w, placement.ceiling_w))
        self.room = np.where(
            blocks.wanting & np.isin(users.station, stations) & ~users.primary, users.max_subchannels, 0
        )
        # Spectral efficiency that a link would get (-inf if it may not be added), and would take from the others.
        self.own, self.harm = (np.zeros((episodes, subchannels, len(users), self.levels_w.shape[1])) for _ in range(2))
        self._settle(*(index.ravel() for index in np.indices((episodes, subchannels))))

    def gains(self) -> np.ndarray:
        """[B, D, U, K]: the change in the secondary sum of spectral efficiency; -inf for a link that is barred."""
        stations, users = self._network.stations, self._network.users
        affordable = self.power_w.sum(2)[..., None] + self.levels_w <= stations.max_power_w[:, None] * (1 + 1e-6)
        allowed = affordable[:, users.station] & (self.room > 0)[..., None]
        return self.own - self.harm + np.where(allowed, 0, -np.inf)[:, None]

    def add(self, episode: np.ndarray, block: np.ndarray, user: np.ndarray, level: np.ndarray) -> None:
        """One link in each of these distinct episodes."""
        station = self._network.users.station[user]
        self.user[episode, station, block], self.power_w[episode, station, block] = user, self.levels_w[station, level]
        self.room[episode, user] -= 1
        self._settle(episode, block)

    def gains_after(self, episode: np.ndarray, block: np.ndarray, user: np.ndarray, level: np.ndarray) -> np.ndarray:
        """[C, U]: each user's best `own` less `harm` on a block, were one link added to it, for C trial links."""
        station, trial = self._network.users.station[user], np.arange(len(user))
        users, power_w = self.user[episode, :, block].T.copy(), self.power_w[episode, :, block].T.copy()
        users[station, trial], power_w[station, trial] = user, self.levels_w[station, level]
        own, harm = self._price(episode, block, users, power_w)
        return (own - harm).max(1).T

    def efficiency(self) -> np.ndarray:
        """[B, S, D]: each secondary link's spectral efficiency."""
        episodes, count, subchannels = self.user.shape
        user, power_w = self.user.swapaxes(0, 1).reshape(count, -1), self.power_w.swapaxes(0, 1).reshape(count, -1)
        columns = np.arange(user.shape[1])
        heard_w = self._gain[:, user, columns] * power_w[:, None]
        sinr = heard_w.diagonal().T / (self._noise_and_interference_w[user, columns] + (heard_w * self._apart).sum(0))
        return np.log2(1 + sinr * self._secondary[:, None]).reshape(count, episodes, subchannels).swapaxes(0, 1)

    def _settle(self, episode: np.ndarray, block: np.ndarray) -> None:
        power_w = self.power_w[episode, :, block].T.copy()
        own, harm = self._price(episode, block, self.user[episode, :, block].T.copy(), power_w)
        self.power_w[episode, :, block] = power_w.T
        self.own[episode, block], self.harm[episode, block] = own.transpose(2, 0, 1), harm.transpose(2, 0, 1)

    def _price(
        self, episode: np.ndarray, block: np.ndarray, user: np.ndarray, power_w: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Price every link that could join C blocks: `user` and `power_w` [S, C] -> own and harm [U, K, C].

        It also sets the primary levels in `power_w`.
        """
        users, primaries, levels_w = self._network.users, self._primaries, self._real_levels_w
        column, each = episode * self.user.shape[2] + block, np.arange(len(block))
        gain, noise_and_interference_w = (
            self._gain.take(column, 2),
            self._noise_and_interference_w.take(column, 1),
        )  # [S, U, C], [U, C]
        to_holder = gain.reshape(len(gain), -1).take(np.maximum(user, 0) * len(each) + each, 1)  # [from, to, C]
        direct, holder_noise_and_interference_w = to_holder.diagonal().T, noise_and_interference_w[user, each]
        to_holder = to_holder * self._apart
        secondary_w = power_w.astype(gain.dtype) * self._secondary[:, None]

        open_ = (user < 0)[:, None]
        if self._victims.size:
            budget_w, to_victim = self._budget_w.take(column, 1), gain[:, self._victims]
            spare_w = np.where(budget_w > 0, budget_w - np.einsum("sc,syc->yc", secondary_w, to_victim), -1)
            open_ = open_ & (levels_w <= (spare_w / np.maximum(to_victim, TINY)).min(1)[:, None])
        rises_w = []  # for each primary station, [S, K, C]
        least_w, ceiling_w = self._least_w.take(column, 1), self._ceiling_w.take(column, 1)
        for station in primaries:
            victim, served, own_w = user[station], user[station] >= 0, self.levels_w[station]
            floor_w, top_w = holder_noise_and_interference_w[station], ceiling_w[station]
            if len(primaries) > 1:  # the others at their worst
                floor_w = floor_w + (ceiling_w * to_holder[:, station]).sum(0)
            now_w = (secondary_w * to_holder[:, station]).sum(0) / self._share
            after_w = now_w + levels_w * (to_holder[:, None, station] / self._share)
            per_w = users.min_sinr[victim] / (HEADROOM**2 * np.maximum(direct[station], TINY))
            power_w[station] = _level_w(own_w, np.maximum(per_w * (floor_w + now_w), least_w[station]), top_w)
            need_w = np.maximum(per_w * (floor_w + after_w), least_w[station])
            safe = (need_w <= top_w) & (after_w <= users.max_interference_w[victim] * HEADROOM**2)
            open_ = open_ & (~served | safe & (direct[station] > 0))
            rise_w = _level_w(own_w, need_w, top_w) - power_w[station]
            rises_w.append(rise_w.astype(gain.dtype))

        power_w = power_w.astype(gain.dtype)
        signal_w, before_w = (
            secondary_w * direct,
            holder_noise_and_interference_w + np.einsum("sc,stc->tc", power_w, to_holder),
        )
        heard_w = (noise_and_interference_w + np.einsum("sc,suc->uc", power_w, gain))[:, None]
        after_w = to_holder[:, None] * levels_w[..., None]  # [S, K, to, C]: the largest array, so it is reused
        after_w += before_w
        for station, rise_w in zip(primaries, rises_w, strict=True):
            after_w += rise_w[:, :, None] * to_holder[station]
            heard_w = heard_w + rise_w[users.station] * gain[station, :, None]
        kept = np.divide(signal_w, after_w, out=after_w)
        kept += 1
        kept /= 1 + signal_w / before_w
        harm = -np.log2(kept, out=kept).sum(2)
        own = np.log2(1 + gain[users.station, np.arange(len(users)), None] * levels_w[users.station] / heard_w)
        return np.where(open_[users.station], own, -np.inf), harm[users.station]


def _level_w(levels_w: np.ndarray, need_w: np.ndarray, ceiling_w: np.ndarray) -> np.ndarray:
    """The lowest level that meets each need, up to the ceiling."""
    return np.minimum(levels_w[levels_w[:-1].searchsorted(need_w)], ceiling_w)


def link_by_link(allocation: Allocation, priority: np.ndarray) -> None:
    """Add the link that raises the sum most, until none does. `priority` [B, U] orders users' claims."""
    while True:
        gains = allocation.gains() * priority[:, None, :, None]
        best = gains.reshape(len(gains), -1).argmax(1)
        episode = np.flatnonzero(gains.reshape(len(gains), -1)[np.arange(len(gains)), best] > 0)
        if not episode.size:
            return
        allocation.add(episode, *np.unravel_index(best[episode], gains.shape[1:]))
