"""Subchannels and power levels dealt at random."""

import numpy as np

from netsim import Setup
from netsim.physics.arrays import as_slice, unrepeated
from netsim_agents.guards import Protection
from netsim_agents.guards.protection import HEADROOM
from netsim_agents.rules.blocks import Blocks, level_table_w

TRIES = 8


class Tickets:
    """Deals subchannels to the users of some stations, within the number that each may hold."""

    def __init__(self, setup: Setup, stations: np.ndarray) -> None:
        network, rows, free = setup.network, [], []
        self._subchannels = subchannels = network.subchannels
        for station in stations:
            members = network.stations.members[station]
            held, primary = network.users.max_subchannels[members], network.stations.primary[station]
            free.append(len(members) > 0 and not primary and (held >= subchannels).all())
            rows.append(
                members
                if free[-1]
                else np.repeat(members, np.minimum(held, max(1, subchannels // max(len(members), 1))))
            )
        self.shape = len(rows), max([subchannels, *map(len, rows)])
        self._tickets = np.array([np.pad(row, (0, self.shape[1] - len(row)), constant_values=-1) for row in rows], int)
        place = np.arange(self.shape[1], dtype=np.uint32)
        self._low_bits = np.uint32(2 ** self.shape[1].bit_length() - 1)
        # Padding beyond a station's own tickets and subchannels sorts last, so that it is never dealt.
        unused = place >= np.array([max(len(row), subchannels) for row in rows])[:, None]
        self._ends = unused * ~self._low_bits | place
        self._free, self._counts = (
            np.array(free, bool)[:, None],
            np.array([max(len(row), 1) for row in rows], np.uint32)[:, None],
        )
        self._first = np.arange(len(rows))[:, None] * self.shape[1]
        self._any_free, self._all_free = any(free), all(free)

    def deal(self, words: np.ndarray) -> np.ndarray:
        """Random words [..., X, W] -> users [..., X, D]. The low 12 bits of each word are left for other uses."""
        place = (words[..., : self._subchannels] >> 16) * self._counts >> 16 if self._any_free else 0
        if not self._all_free:
            # Sorting keys that end in their own position is twice as fast as argsort.
            keys = np.sort(words & ~self._low_bits | self._ends, -1)
            shuffled = keys[..., : self._subchannels] & self._low_bits
            place = np.where(self._free, place, shuffled) if self._any_free else shuffled
        return self._tickets.take(self._first + place)


class Lottery:
    """Draws blocks and levels for stations that have levels, again and again until protection holds."""

    def __init__(self, setup: Setup, guard: Protection, stations: np.ndarray) -> None:
        network = setup.network
        self._guard, self._stations, self._tickets = guard, stations, Tickets(setup, stations)
        self._levels_w = level_table_w(network, stations)[stations].astype(network.propagation.real)
        self._level_count = np.array([[len(network.stations.levels_w[s])] for s in stations], np.uint32)
        self._first_level = np.arange(len(stations), dtype=np.uint32)[:, None] * self._levels_w.shape[1]
        short = network.stations.max_power_w[stations] < self._levels_w[:, -1] * network.subchannels * 0.999
        self._budgeted = np.flatnonzero(short & network.stations.primary[stations])
        self.shape = TRIES, *self._tickets.shape  # of the random words that one decision takes

    def draw(self, blocks: Blocks, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Users and powers, [B, S, D], and the episodes in which no try kept protection."""
        episodes, count, _, subchannels = blocks.gain.shape
        words, protects = words.reshape(episodes, *self.shape), _Check(self._guard, blocks, self._stations)
        user, power_w = (
            np.full((episodes, count, subchannels), -1),
            np.zeros((episodes, count, subchannels), self._levels_w.dtype),
        )
        pending, rows = np.arange(episodes), as_slice(self._stations)
        for attempt in range(TRIES):
            drawn = words[pending, attempt]
            chosen = self._tickets.deal(drawn)
            level = ((drawn[..., :subchannels] & 0xFFF) * self._level_count >> 12) + self._first_level
            sent_w = self._levels_w.take(level) * (chosen >= 0)
            place = pending if isinstance(rows, slice) else pending[:, None], rows
            user[place], power_w[place] = chosen, sent_w
            passed = protects(pending, chosen, sent_w)
            for row in self._budgeted:  # the station would cut such a draw, and with it a primary user's margin
                passed &= sent_w[:, row].sum(1) <= self._guard.network.stations.max_power_w[self._stations[row]]
            pending = pending[~passed]
            if not pending.size:
                break
        return user, power_w, pending


class _Check:
    """Whether drawn blocks and levels keep every primary user protected."""

    def __init__(self, guard: Protection, blocks: Blocks, stations: np.ndarray) -> None:
        users, self._blocks, self._stations = guard.network.users, blocks, stations
        self._primary = guard.network.stations.primary[stations]
        self._limit_w, self._min_sinr = (
            users.max_interference_w * HEADROOM * (guard.share or 1),
            users.min_sinr / HEADROOM,
        )
        self._gain, self._share = np.ascontiguousarray(unrepeated(blocks.gain, -1)), guard.share or 1
        self._others = guard.victims[~np.isin(users.station[guard.victims], stations)]

    def __call__(self, episodes: np.ndarray, user: np.ndarray, power_w: np.ndarray) -> np.ndarray:
        """[B], [B, X, D], [B, X, D] -> [B]"""
        (_, count, users, width), subchannels = self._gain.shape, user.shape[-1]
        block, broken = np.arange(subchannels), np.zeros(user[:, 0].shape, bool)
        for row in np.flatnonzero(self._primary):
            holder = np.maximum(user[:, row], 0)
            at = holder + (episodes * (count * users))[:, None]
            at = at * width + block if width > 1 else at
            heard_w = [
                self._gain.ravel()[s * users * width :].take(at) * power_w[:, x] for x, s in enumerate(self._stations)
            ]
            leak_w = sum(heard_w[x] for x in np.flatnonzero(~self._primary))
            others_w = sum(heard_w[x] for x in np.flatnonzero(self._primary) if x != row)
            din_w = (
                self._blocks.din_w.take((holder + (episodes * users)[:, None]) * subchannels + block)
                + leak_w / self._share
                + others_w
            )
            weak = (leak_w > self._limit_w.take(holder)) | (heard_w[row] <= self._min_sinr.take(holder) * din_w)
            broken |= weak & (user[:, row] >= 0)
        if self._others.size:
            gain = self._blocks.gain[episodes[:, None, None], self._stations[~self._primary, None], self._others]
            leak_w = (gain * power_w[:, ~self._primary, None]).sum(1)
            broken |= (leak_w >= self._blocks.budget_w[episodes[:, None], self._others]).any(1)
        return broken @ np.ones(subchannels, bool) == 0
