"""From channels and beams to received power, SINR and rate."""

import math
from functools import cache

import numpy as np

from netsim.compiled import formula, in_kernels, kernel
from netsim.physics.arrays import (
    ROUNDING,
    TINY,
    Array,
    abs2,
    at_least,
    at_most,
    cast,
    dot,
    gather,
    is_numpy,
    like,
    log1p,
    read_only,
    to_numpy,
    where,
)

SHANNON = (1.0, 0.0, math.inf)  # for `link_efficiency`
TOLERANCE = 1e-4  # a primary user's limit is violated when passed by more than this, in relative terms


def radiated_w(beams: Array) -> Array:
    """A station's total power: [..., D, L, A] -> [...]."""
    flat = beams.reshape(*beams.shape[:-3], -1)
    return np.vecdot(flat, flat).real if is_numpy(flat) else abs2(flat).sum(-1)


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
    count = stations * layers
    if count > 2 * channels.shape[-3]:
        return _link_powers_by_user_w(channels, schedule, beams)
    user = at_least(schedule, 0).mT.reshape(*lead, 1, count, subchannels, 1)
    heard_w = received_w(gather(channels, user, -3), beams).reshape(*lead, count, count, subchannels)  # [from, to, D]
    own = np.arange(count)
    signal_w = heard_w[..., own, own, :].reshape(*lead, stations, layers, subchannels)
    others_w = heard_w * like(off_diagonal(count), heard_w)
    return signal_w.mT, others_w.reshape(*lead, stations, layers, stations, layers, subchannels).sum(-4).mT


def _link_powers_by_user_w(channels: Array, schedule: Array, beams: Array) -> tuple[Array, Array]:
    """For layers that far outnumber the users, and so are mostly idle. It never pairs two stations' layers."""
    stations, _, layers = schedule.shape[-3:]
    heard_w, user = received_w(channels, beams), at_least(schedule, 0).mT
    own_w = gather(heard_w, user[..., None, :, :], -2)  # [..., S, from, to, D]
    by_station_w = gather(heard_w.sum(-3)[..., None, :, :], user[..., None, :, :, :], -2)  # [..., S', S, L, D]
    beside_w = (own_w * like(off_diagonal(layers), own_w)).sum(-3)[..., None, :, :, :]
    others_w = where(like(off_diagonal(stations)[..., None] > 0, own_w), by_station_w, beside_w)
    own = np.arange(layers)
    return own_w[..., own, own, :].mT, others_w.mT


@formula
def spectral_efficiency(sinr: Array) -> Array:
    """Shannon's log2(1 + SINR), in bit/s/Hz."""
    return log1p(sinr) * (1 / math.log(2))


@formula
def effective_sinr(sinr: Array, link: tuple[float, float, float]) -> Array:
    """What an SINR gap, an outage threshold and a cap, all linear, leave of a SINR."""
    gap, lowest, highest = link
    return at_most(sinr, highest) * (1 / gap) * (sinr >= lowest)


@formula
def link_efficiency(sinr: Array, link: tuple[float, float, float]) -> Array:
    """The capacity at the `effective_sinr`, in bit/s/Hz."""
    return spectral_efficiency(effective_sinr(sinr, link))


@formula
def violates(interference_w: Array, sinr: Array, limit_w: Array, min_sinr: Array) -> Array:
    """Whether a primary transmission is past its user's limit on secondary interference, or on SINR."""
    return (interference_w > limit_w * (1 + TOLERANCE)) | (sinr < min_sinr * (1 - TOLERANCE))


def per_user(values: Array, schedule: Array, users: int, scale: float = 1.0) -> Array:
    """Add up each user's transmissions, times `scale`: [..., S, D, L], [..., S, D, L] -> [..., U]."""
    lead = schedule.shape[:-3]
    if not is_numpy(values):
        totals = values.new_zeros((*lead, users + 1)).scatter_add(-1, schedule.flatten(-3) + 1, values.flatten(-3))
        return cast(totals[..., 1:], float) * scale
    totals = np.zeros((*lead, users))
    _per_user(lead, values, schedule, totals, scale)
    return totals


@kernel
def _per_user(values: np.ndarray, schedule: np.ndarray, totals: np.ndarray, /, scale: float) -> None:
    stations, subchannels, layers = schedule.shape
    for station in range(stations):
        for d in range(subchannels):
            for layer in range(layers):
                if schedule[station, d, layer] >= 0:
                    totals[schedule[station, d, layer]] += values[station, d, layer] * scale


@formula
def budget_scale(total_w: Array, budget_w: float) -> Array:
    """The factor that brings a station's power within its budget, or a link's within its cap."""
    return where(total_w > budget_w * (1 + ROUNDING), budget_w / at_least(total_w, budget_w), 1.0)


def _level_below_w(power_w: float, levels_w: np.ndarray) -> float:
    below_w = 0.0
    for level_w in levels_w:
        below_w = level_w if power_w >= level_w * (1 - ROUNDING) else below_w
    return below_w


@in_kernels(_level_below_w)
def level_below_w(power_w: Array, levels_w: np.ndarray) -> Array:
    """The highest of the rising `levels_w` that each power reaches, or 0 below the lowest."""
    plain_w = to_numpy(power_w)
    passed = np.searchsorted(levels_w * (1 - ROUNDING), plain_w, "right")
    return like(np.append(0, levels_w).astype(plain_w.dtype)[passed], power_w)


@formula
def level_scale(power_w: Array, levels_w: np.ndarray) -> Array:
    """The factor that rounds each power down to a level."""
    ratio = level_below_w(power_w, levels_w) / at_least(power_w, TINY)
    return where(ratio > 1 - ROUNDING, 1.0, ratio)
