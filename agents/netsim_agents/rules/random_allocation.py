"""Subchannels and power levels dealt at random."""

from typing import NamedTuple

import numpy as np

from netsim import Network
from netsim.compiled import formula, kernel
from netsim.physics.signal import budget_scale
from netsim.scenario.draws import Draws
from netsim_agents.common.limits import share_of_limit, unsafe
from netsim_agents.rules.link_gains import LinkGains, level_table_w

TRIES = 8


class RandomScheduler(NamedTuple):
    """Deals subchannels to the users of X stations, within the number that each may hold."""

    claims: np.ndarray  # [X, W]: each station's users, once for each subchannel that they may claim
    claim_count: np.ndarray  # [X]
    unlimited: np.ndarray  # [X]: whether any of its users may have every subchannel, and so is listed once
    stations: np.ndarray  # [X]
    secondary: np.ndarray  # [X]
    most: np.ndarray  # [U]: the subchannels that each user may hold
    subchannels: int
    roam: bool  # whether the claims change with handovers


def random_scheduler(network: Network, stations: tuple[int, ...]) -> RandomScheduler:
    chosen, users, subchannels = np.array(stations, int), network.users, network.subchannels
    claims = np.empty((len(chosen), users.can_join[chosen].sum(1).max(initial=subchannels)), int)
    limits = network.stations.secondary[chosen], users.max_subchannels, subchannels
    roam = bool((users.can_join[chosen] & users.roams).any())
    blank = RandomScheduler(claims, np.empty(len(chosen), int), np.empty(len(chosen), bool), chosen, *limits, roam)
    return _with_claims(blank, users.home)


@formula
def following(scheduler: RandomScheduler, serving: np.ndarray) -> RandomScheduler:
    """The scheduler for a slot in which these stations, [U], serve the users."""
    return _with_claims(scheduler, serving) if scheduler.roam else scheduler


@formula
def _with_claims(scheduler: RandomScheduler, serving: np.ndarray) -> RandomScheduler:
    claims, claim_count, unlimited, stations, secondary, most, subchannels, roam = scheduler
    claims, claim_count, unlimited = claims.copy(), claim_count.copy(), unlimited.copy()
    for x, station in enumerate(stations):
        members = np.nonzero(serving == station)[0]
        unlimited[x], claim_count[x] = len(members) > 0 and secondary[x], 0
        for user in members:
            unlimited[x] &= most[user] >= subchannels
        for user in members:
            for _ in range(1 if unlimited[x] else min(most[user], max(1, subchannels // len(members)))):
                claims[x, claim_count[x]] = user
                claim_count[x] += 1
    return RandomScheduler(claims, claim_count, unlimited, stations, secondary, most, subchannels, roam)


@formula
def spare_bits(word: int) -> int:
    """The 12 bits of a word that `deal` leaves for a power."""
    return word & 0xFFF


@formula
def deal(scheduler: RandomScheduler, x: int, words: np.ndarray, user: np.ndarray) -> None:
    """One station's random words [W] -> its users [D]."""
    count, subchannels = scheduler.claim_count[x], len(user)
    if scheduler.unlimited[x]:
        for d in range(subchannels):
            user[d] = scheduler.claims[x, (words[d] >> 16) * count >> 16]
        return
    # Shuffle the claims, and the idle subchannels, by the rank of their words. Positions in the low bits break ties.
    low_bits = 1
    while low_bits < len(words):
        low_bits = 2 * low_bits + 1
    user.fill(-1)
    for claim in range(count):
        key, rank = (words[claim] & ~low_bits) | claim, 0
        for other in range(max(count, subchannels)):
            rank += ((words[other] & ~low_bits) | other) < key
        if rank < subchannels:
            user[rank] = scheduler.claims[x, claim]


class _Limits(NamedTuple):
    """What X stations with levels may send, and what the users may hear."""

    stations: np.ndarray  # [X]
    primary: np.ndarray  # [X]
    levels_w: np.ndarray  # [X, K]
    level_count: np.ndarray  # [X]
    max_power_w: np.ndarray  # [X]
    limit_w: np.ndarray  # [U]
    min_sinr: np.ndarray  # [U]
    others: np.ndarray  # the primary users of other stations
    share: float  # of each primary user's limit that this controller may use


def _limits(network: Network, indices: tuple[int, ...], commanded: tuple[int, ...]) -> _Limits:
    chosen, stations, users = np.array(indices), network.stations, network.users
    return _Limits(
        chosen,
        stations.primary[chosen],
        level_table_w(network, chosen)[chosen],
        np.array([len(stations.levels_w[station]) for station in chosen]),
        stations.max_power_w[chosen],
        users.max_interference_w,
        users.min_sinr,
        np.flatnonzero(users.primary & ~np.isin(users.home, chosen)),
        share_of_limit(network, np.array(commanded)) or 1.0,
    )


class RandomAllocation:
    """Draws subchannels and levels for `stations`, among those `commanded`, again and again until protection holds."""

    def __init__(self, network: Network, stations: tuple[int, ...], commanded: tuple[int, ...]) -> None:
        self._scheduler, self._limits = random_scheduler(network, stations), _limits(network, stations, commanded)

    def draw(self, gains: LinkGains, serving: np.ndarray, draws: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Users and powers, [B, S, D], and the episodes in which no try kept protection."""
        episodes, count, _, subchannels = gains.gain.shape
        words = draws.words(TRIES, *self._scheduler.claims.shape).reshape(
            episodes, TRIES, *self._scheduler.claims.shape
        )
        user, power_w = np.full((episodes, count, subchannels), -1), np.zeros((episodes, count, subchannels))
        tables = gains.gain, gains.noise_and_interference_w, gains.budget_w, serving.reshape(episodes, -1)
        failed = _draw((episodes,), words, *tables, user, power_w, self._scheduler, self._limits)
        return user, power_w, failed.nonzero()[0]


@kernel
def _draw(
    words: np.ndarray,
    gain: np.ndarray,
    floor_w: np.ndarray,
    budget_w: np.ndarray,
    serving: np.ndarray,
    user: np.ndarray,
    power_w: np.ndarray,
    /,
    scheduler: RandomScheduler,
    limits: _Limits,
) -> bool:
    """Leaves the first try that keeps protection, or else the last. Returns whether all failed."""
    scheduler = following(scheduler, serving)
    for attempt in range(TRIES):
        for x, station in enumerate(limits.stations):
            deal(scheduler, x, words[attempt, x], user[station])
            for d in range(user.shape[1]):
                level = spare_bits(words[attempt, x, d]) * limits.level_count[x] >> 12
                power_w[station, d] = limits.levels_w[x, level] if user[station, d] >= 0 else 0.0
        if _protects_own(gain, floor_w, user, power_w, limits) and _protects_others(gain, budget_w, power_w, limits):
            return False
    return True


@formula
def _protects_own(
    gain: np.ndarray, floor_w: np.ndarray, user: np.ndarray, power_w: np.ndarray, limits: _Limits
) -> bool:
    for x, station in enumerate(limits.stations):
        if not limits.primary[x]:
            continue
        total_w = 0.0
        for d, victim in enumerate(user[station]):
            if victim < 0:
                continue
            leak_w, others_w = _leak_w(gain, power_w, limits, victim, d) / limits.share, 0.0
            for y, other in enumerate(limits.stations):
                if limits.primary[y] and other != station:
                    others_w += gain[other, victim, d] * power_w[other, d]
            sinr = gain[station, victim, d] * power_w[station, d] / (floor_w[victim, d] + others_w + leak_w)
            if sinr == 0 or unsafe(leak_w, sinr, limits.limit_w[victim], limits.min_sinr[victim]):
                return False
            total_w += power_w[station, d]
        if budget_scale(total_w, limits.max_power_w[x]) < 1:  # the station would cut it, and with it a user's margin
            return False
    return True


@formula
def _protects_others(gain: np.ndarray, budget_w: np.ndarray, power_w: np.ndarray, limits: _Limits) -> bool:
    for victim in limits.others:
        for d in range(budget_w.shape[1]):
            if _leak_w(gain, power_w, limits, victim, d) >= budget_w[victim, d]:
                return False
    return True


@formula
def _leak_w(gain: np.ndarray, power_w: np.ndarray, limits: _Limits, victim: int, d: int) -> float:
    leak_w = 0.0
    for x, station in enumerate(limits.stations):
        if not limits.primary[x]:
            leak_w += gain[station, victim, d] * power_w[station, d]
    return leak_w
