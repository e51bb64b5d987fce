"""From channels and beams to received power, SINR and rate."""

import math
from functools import cache

import numpy as np

from netsim.physics.arrays import (
    ROUNDING,
    TINY,
    Array,
    abs2,
    at_least,
    cast,
    dot,
    every,
    gather,
    like,
    namespace,
    read_only,
    scatter_add,
    to_numpy,
    unrepeated,
)


def radiated_w(beams: Array) -> Array:
    """A station's total power: [..., D, L, A] -> [...]."""
    flat = beams.swapaxes(-3, -2).swapaxes(-2, -1).reshape(*beams.shape[:-3], -1)  # a view, with D innermost
    return np.vecdot(flat, flat).real if type(flat) is np.ndarray and flat.shape[-1] > 32 else abs2(flat).sum(-1)


def received_w(channels: Array, beams: Array) -> Array:
    """Power of every transmission at every user: [..., S, U, D, A], [..., S, D, L, A] -> [..., S, L, U, D]."""
    return abs2(dot(channels[..., :, None, :, :, :], beams.swapaxes(-2, -3)[..., :, :, None, :, :]))


@cache
def off_diagonal(count: int) -> np.ndarray:
    """[count, count, 1]: 1 for each pair of different transmissions, and 0 for one with itself."""
    return read_only(1 - np.eye(count, dtype=np.float32)[..., None])


def link_powers_w(channels: Array, schedule: Array, beams: Array) -> tuple[Array, Array]:
    """What the user of each transmission hears: its signal, and every other transmission by station.

    [..., S, U, D, A], [..., S, D, L], [..., S, D, L, A] -> signal [..., S, D, L], interference [..., S', S, D, L].
    Interference is summed without the signal, since subtracting it afterwards would cancel in single precision.
    """
    *lead, stations, subchannels, layers = schedule.shape
    count, (users, antennas) = stations * layers, (channels.shape[-3], channels.shape[-1])
    # Only the scheduled users' channels are needed: [..., receiver, S, 1, D, A], with D innermost in memory.
    by_user = unrepeated(channels, -2).swapaxes(-1, -2).swapaxes(-3, -4).reshape(*lead, users, stations * antennas, -1)
    user = at_least(schedule, 0).swapaxes(-1, -2).reshape(*lead, count, 1, subchannels)
    if every(user == user[..., :1]):  # each transmission serves one user across the band
        user = user[..., :1]
    picked = gather(by_user, user, -3).reshape(*lead, count, stations, 1, antennas, -1).swapaxes(-1, -2)
    heard_w = abs2(dot(picked, beams.swapaxes(-2, -3)[..., None, :, :, :, :])).reshape(*lead, count, count, subchannels)
    own = np.arange(count)
    signal_w = heard_w[..., own, own, :].reshape(*lead, stations, layers, subchannels)
    others_w = heard_w * like(off_diagonal(count), heard_w)
    others_w = others_w.reshape(*lead, stations, layers, stations, layers, subchannels)
    by_source_w = others_w[..., 0, :] if layers == 1 else others_w.sum(-2)
    return signal_w.swapaxes(-1, -2), by_source_w.swapaxes(-2, -3).swapaxes(-3, -4).swapaxes(-1, -2)


def spectral_efficiency(sinr: Array) -> Array:
    """Shannon's log2(1 + SINR), in bit/s/Hz."""
    if type(sinr) is not np.ndarray or sinr.dtype != np.float32:
        return namespace(sinr).log1p(sinr) * (1 / math.log(2))
    # NumPy vectorises log but not log1p. The second term puts back what rounding took from 1 + SINR.
    total = 1 + sinr
    return (np.log(total) + (sinr - (total - 1)) / total) * (1 / math.log(2))


def per_user(values: Array, schedule: Array, users: int) -> Array:
    """Add up each user's transmissions, leaving idle ones out: [..., S, D, L], [..., S, D, L] -> [..., U]."""
    flat = (*schedule.shape[:-3], -1)
    return cast(scatter_add(values.mT.reshape(flat), schedule.mT.reshape(flat) + 1, users + 1)[..., 1:], np.float64)


def level_scale(power_w: Array, levels_w: np.ndarray) -> Array:
    """The factor that rounds each power down to one of the rising `levels_w`, or to 0 below the lowest."""
    plain_w = to_numpy(power_w)
    passed = sum((plain_w >= level_w * (1 - ROUNDING)).view(np.int8) for level_w in levels_w.tolist())
    level_w = np.concatenate([[0], levels_w]).astype(plain_w.dtype).take(passed)
    ratio = like(level_w, power_w) / at_least(power_w, TINY)
    return namespace(ratio).where(ratio > 1 - ROUNDING, 1.0, ratio)
