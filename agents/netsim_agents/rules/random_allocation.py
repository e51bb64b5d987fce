"""Subchannels and power levels dealt at random."""

import numpy as np
from numpy.typing import ArrayLike

from netsim import Setup
from netsim.physics.arrays import as_slice, unrepeated
from netsim_agents.common.limits import HEADROOM
from netsim_agents.guards import Protection
from netsim_agents.rules.link_gains import LinkGains, level_table_w

TRIES = 8
_AT_ONCE = 24_000  # words: while few episodes are left, several tries cost no more than one


def _in_full(values: ArrayLike, subchannels: int) -> np.ndarray:
    """[X] -> [X, D]. NumPy is slow to broadcast along a short last axis."""
    return np.array(values, np.uint32)[:, None].repeat(subchannels, 1)


class RandomScheduler:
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
        self._tickets = np.full(self.shape, -1)
        for tickets, row in zip(self._tickets, rows, strict=True):
            tickets[: len(row)] = row
        place = np.arange(self.shape[1], dtype=np.uint32)
        self._low_bits = np.uint32(2 ** self.shape[1].bit_length() - 1)
        # Padding beyond a station's own tickets and subchannels sorts last, so that it is never dealt.
        unused = place >= np.array([max(len(row), subchannels) for row in rows])[:, None]
        self._ends = unused * ~self._low_bits | place
        self._free = np.array(free, bool)[:, None]
        self._counts = _in_full([max(len(row), 1) for row in rows], subchannels)
        self._first = _in_full(np.arange(len(rows)) * self.shape[1], subchannels)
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


class RandomAllocation:
    """Draws blocks and levels for stations that have levels, again and again until protection holds."""

    def __init__(self, setup: Setup, guard: Protection, stations: np.ndarray) -> None:
        network = setup.network
        self._guard, self._stations, self._tickets = guard, stations, RandomScheduler(setup, stations)
        self._levels_w = level_table_w(network, stations)[stations].astype(network.propagation.real)
        self._level_count = _in_full([len(network.stations.levels_w[s]) for s in stations], network.subchannels)
        self._first_level = _in_full(np.arange(len(stations)) * self._levels_w.shape[1], network.subchannels)
        self._check = _Check(guard, stations)
        short = network.stations.max_power_w[stations] < self._levels_w[:, -1] * network.subchannels * 0.999
        self._budgeted = np.flatnonzero(short & network.stations.primary[stations])
        self.shape = TRIES, *self._tickets.shape  # of the random words that one decision takes

    def draw(self, blocks: LinkGains, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Users and powers, [B, S, D], and the episodes in which no try kept protection."""
        episodes, count, _, subchannels = blocks.gain.shape
        words, gain = words.reshape(episodes, *self.shape), np.ascontiguousarray(unrepeated(blocks.gain, -1))
        user = np.full((episodes, count, subchannels), -1)
        power_w = np.zeros(user.shape, self._levels_w.dtype)
        pending, rows, tried = np.arange(episodes), as_slice(self._stations), 0
        while pending.size and tried < TRIES:
            tries = min(max(_AT_ONCE // (pending.size * words[0, 0].size), 1), TRIES - tried)
            drawn = words[pending, tried : tried + tries].reshape(-1, *self.shape[1:])
            chosen, sent_w, passed = self._attempt(blocks, gain, pending.repeat(tries), drawn)
            if tries > 1:  # each episode's first try that passes, or else its last
                each = passed.reshape(-1, tries)
                first = np.where(each.any(1), each.argmax(1), tries - 1) + np.arange(0, passed.size, tries)
                chosen, sent_w, passed = chosen[first], sent_w[first], passed[first]
            place = pending if isinstance(rows, slice) else pending[:, None], rows
            user[place], power_w[place] = chosen, sent_w
            pending, tried = pending[~passed], tried + tries
        return user, power_w, pending

    def _attempt(
        self, blocks: LinkGains, gain: np.ndarray, episodes: np.ndarray, words: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One try for each of `episodes`: users and powers, [B, X, D], and whether they will do."""
        user = self._tickets.deal(words)
        level = ((words[..., : user.shape[-1]] & 0xFFF) * self._level_count >> 12) + self._first_level
        sent_w = self._levels_w.take(level) * (user >= 0)
        passed = self._check(blocks, gain, episodes, user, sent_w)
        for row in self._budgeted:  # the station would cut such a draw, and with it a primary user's margin
            passed &= sent_w[:, row].sum(1) <= self._guard.network.stations.max_power_w[self._stations[row]]
        return user, sent_w, passed


class _Check:
    """Whether drawn blocks and levels keep every primary user protected."""

    def __init__(self, guard: Protection, stations: np.ndarray) -> None:
        users, self._stations, self._share = guard.network.users, stations, guard.share or 1
        primary = guard.network.stations.primary[stations]
        self._primary, self._secondary = np.flatnonzero(primary).tolist(), np.flatnonzero(~primary).tolist()
        self._limit_w, self._min_sinr = users.max_interference_w * HEADROOM * self._share, users.min_sinr / HEADROOM
        self._others = guard.victims[~np.isin(users.station[guard.victims], stations)]

    def __call__(
        self, blocks: LinkGains, gain: np.ndarray, episodes: np.ndarray, user: np.ndarray, power_w: np.ndarray
    ) -> np.ndarray:
        """`gain` is that of `blocks`, contiguous, with one subchannel if all are alike. [B], [B, X, D] twice -> [B]"""
        (_, count, users, width), subchannels = gain.shape, user.shape[-1]
        broken = np.zeros(len(episodes), bool)
        for row in self._primary:
            # Only the subchannels that carry a primary user matter.
            carrying = np.flatnonzero(user[:, row] >= 0)
            place = carrying // subchannels
            block = carrying - place * subchannels
            episode, first = episodes.take(place), place * user[0].size + block
            holder = user.ravel()[row * subchannels :].take(first)
            at = episode * (count * users) + holder
            at = at * width + block if width > 1 else at
            heard_w = [
                gain.ravel()[station * users * width :].take(at) * power_w.ravel()[x * subchannels :].take(first)
                for x, station in enumerate(self._stations.tolist())
            ]
            leak_w, others_w = (
                sum(heard_w[x] for x in self._secondary),
                sum(heard_w[x] for x in self._primary if x != row),
            )
            noise_and_interference_w = (
                blocks.noise_and_interference_w.take((episode * users + holder) * subchannels + block)
                + leak_w / self._share
                + others_w
            )
            weak = (leak_w > self._limit_w.take(holder)) | (
                heard_w[row] <= self._min_sinr.take(holder) * noise_and_interference_w
            )
            broken[place[weak]] = True
        if self._others.size:
            towards = blocks.gain[episodes[:, None, None], self._stations[self._secondary, None], self._others]
            leak_w = (towards * power_w[:, self._secondary, None]).sum(1)
            broken |= (leak_w >= blocks.budget_w[episodes[:, None], self._others]).any((1, 2))
        return ~broken
