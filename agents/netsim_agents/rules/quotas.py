"""Subchannels shared among users who each want only so much."""

import numpy as np

from netsim import Network, Observation
from netsim.compiled import formula, kernel
from netsim.physics.arrays import Array, to_numpy

_SPARE = 1.2  # a queue is offered this much more than it needs, since the rate is only a forecast


def has_quotas(network: Network, station: int) -> bool:
    """Whether a queue, or a limit on subchannels, caps what any of this station's users may be given."""
    users, members = network.users, network.stations.candidates[station]
    return bool((users.queued[members] | (users.max_subchannels[members] < network.subchannels)).any())


def needs(obs: Observation, members: np.ndarray) -> np.ndarray:
    """The spectral efficiency, summed over subchannels, that would empty each one's queue: [n] -> [..., n]."""
    scenario = obs.network.scenario
    bits_per_use = scenario.spectrum.subchannel_hz * obs.network.timing.data_fraction * scenario.time.slot_s
    return to_numpy(obs.users.queue_bits).take(members, -1) * (_SPARE / bits_per_use)


def best_users(score: np.ndarray) -> np.ndarray:
    """The user with the highest score on each subchannel, or -1 where none is above 0: [..., n, D] -> [..., D]."""
    chosen = np.empty(score.shape[:-2] + score.shape[-1:], int)
    _best_users(score.shape[:-2], np.ascontiguousarray(score), chosen)
    return chosen


def within_quotas(score: np.ndarray, rate: np.ndarray, need: Array, room: Array) -> np.ndarray:
    """A user, or -1, for each subchannel: [..., n, D] twice, [..., n] twice -> [..., D].

    The highest score wins. Users keep the best of what they win, up to the rate that they `need` or the subchannels
    that they have `room` for, and the rest is offered again.
    """
    chosen = np.empty(score.shape[:-2] + score.shape[-1:], int)
    quotas = np.full(score.shape[:-1], need, float), np.full(score.shape[:-1], room, int)
    _within_quotas(score.shape[:-2], score.copy(), np.ascontiguousarray(rate), *quotas, chosen)
    return chosen


def _fill_best_users(score: np.ndarray, chosen: np.ndarray, /) -> None:
    for d in range(len(chosen)):
        best, best_score = -1, 0.0
        for user in range(len(score)):
            if score[user, d] > best_score:
                best, best_score = user, score[user, d]
        chosen[d] = best


_best_users = kernel(_fill_best_users)  # which also lets other kernels call the plain function


@kernel
def _within_quotas(
    score: np.ndarray, rate: np.ndarray, need: np.ndarray, room: np.ndarray, chosen: np.ndarray, /
) -> None:
    """It uses up `score`, `need` and `room`."""
    chosen.fill(-1)
    winner, any_taken = np.empty_like(chosen), True
    while any_taken:
        for user in range(len(score)):
            if not (need[user] > 0 and room[user] > 0):
                for d in range(len(chosen)):
                    score[user, d] = 0
        _fill_best_users(score, winner)
        any_taken = False
        for user in range(len(score)):
            while need[user] > 0 and room[user] > 0:
                d = _best_won(winner, rate, user)
                if d < 0:
                    break
                chosen[d], winner[d], any_taken = user, -1, True
                need[user], room[user] = need[user] - rate[user, d], room[user] - 1
                for other in range(len(score)):
                    score[other, d] = 0


@formula
def _best_won(winner: np.ndarray, rate: np.ndarray, user: int) -> int:
    """Of the subchannels that this user has won, the one with the highest rate, or -1."""
    best = -1
    for d in range(len(winner)):
        if winner[d] == user and (best < 0 or rate[user, d] > rate[user, best]):
            best = d
    return best
