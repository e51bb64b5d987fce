"""Subchannels shared among users who each want only so much."""

import numpy as np

from netsim import Observation
from netsim.physics.arrays import to_numpy

_SPARE = 1.2  # a queue is offered this much more than it needs, since the rate is only a forecast


def needs(obs: Observation, members: np.ndarray) -> np.ndarray:
    """[..., n]: the spectral efficiency, summed over subchannels, that would empty each one's queue in this slot."""
    scenario = obs.network.scenario
    bits_per_use = scenario.spectrum.subchannel_hz * obs.network.timing.data_fraction * scenario.time.slot_s
    return to_numpy(obs.users.queue_bits)[..., members] * (_SPARE / bits_per_use)


def highest(score: np.ndarray) -> np.ndarray:
    """The user with the highest score on each subchannel, or -1 where none is above 0: [..., n, D] -> [..., D]."""
    return np.where(score.max(-2) > 0, score.argmax(-2), -1)


def within_quotas(score: np.ndarray, rate: np.ndarray, need: np.ndarray, room: np.ndarray) -> np.ndarray:
    """A user, or -1, for each subchannel: [..., n, D] twice, [..., n] twice -> [..., D].

    The highest score wins. Users keep the best of what they win, up to the rate that they `need` or the subchannels
    that they have `room` for, and the rest is offered again.
    """
    rows, order = np.arange(rate.shape[-2])[:, None], np.argsort(-rate, -1)
    sorted_rate, chosen = np.take_along_axis(rate, order, -1), np.full(score[..., 0, :].shape, -1)
    while True:
        offers = score * ((need > 0) & (room > 0))[..., None] * (chosen < 0)[..., None, :]
        won = np.take_along_axis((offers.argmax(-2)[..., None, :] == rows) & (offers > 0), order, -1)
        if not won.any():
            return chosen
        gained = sorted_rate * won
        won &= (gained.cumsum(-1) - gained < need[..., None]) & (won.cumsum(-1) <= room[..., None])
        need, room = need - (sorted_rate * won).sum(-1), room - won.sum(-1)
        kept = np.zeros_like(won)
        np.put_along_axis(kept, order, won, -1)
        chosen = np.where(kept.any(-2), kept.argmax(-2), chosen)
