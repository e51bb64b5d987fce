"""One station's best links for given channels, and the direction in which surface phases should move."""

import numpy as np

from netsim.network import Channel
from netsim.physics.arrays import TINY, abs2, dot, norm2, phase_of, root
from netsim.physics.beams import limited_gain_w
from netsim.physics.signal import SHANNON
from netsim_agents.common.link import (
    Link,
)

_PAST_CAP = 1.001  # of the power that reaches the cap, so that rounding cannot leave it below an equal threshold


def _parts(channel: np.ndarray, victim: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A channel's power gain along and across the victim's, and the victim's own, in double precision."""
    victim_gain = np.maximum(norm2(victim), TINY)
    along = abs2(dot(channel, victim.conj() / root(victim_gain)[..., None])).astype(float)
    return along, np.maximum(norm2(channel) - along * (1 + 1e-6), 0), victim_gain.astype(float)


def allotted_w(
    channel: np.ndarray,
    victim: np.ndarray,
    limit_w: np.ndarray,
    noise_and_interference_w: np.ndarray,
    total_w: float,
    link: Link = SHANNON,
) -> np.ndarray:
    """The powers of highest sum rate for `limited_beam`: [..., D, A] twice, [..., D] twice -> [..., D].

    Subchannels in outage are given up, the weaker half at a time, since their power may lift the others out of it.
    """
    gap, lowest, highest = link
    while True:
        power_w = _water_filled_w(channel, victim, limit_w, gap * noise_and_interference_w, total_w, highest / gap)
        if lowest == 0:
            return power_w
        sinr = limited_gain_w(channel, victim, power_w, limit_w) / noise_and_interference_w
        in_outage = (power_w > 0) & (sinr < lowest)
        if not in_outage.any():
            return power_w
        rank = np.where(in_outage, sinr, np.inf).argsort(-1).argsort(-1)
        channel = channel * (rank >= in_outage.sum(-1, keepdims=True) / 2)[..., None]


def _water_filled_w(
    channel: np.ndarray,
    victim: np.ndarray,
    limit_w: np.ndarray,
    noise_and_interference_w: np.ndarray,
    total_w: float,
    max_snr: float,
) -> np.ndarray:
    """Water-filling, by bisection on the level.

    Past the power at which the interference limit binds, only the amplitude across the victim can grow, and the level
    gives that as the root of a quadratic.
    """
    along, across, victim_gain = _parts(channel, victim)
    floor_w, along_w = (
        noise_and_interference_w / np.maximum(along + across, TINY),
        np.minimum(limit_w / victim_gain, total_w),
    )
    knee_w = np.where(along > 0, along_w * (1 + across / np.maximum(along, TINY)), np.inf)
    held, free = (
        np.sqrt(along * along_w / noise_and_interference_w),
        np.sqrt(across / noise_and_interference_w),
    )  # the SNR is (held + free y)^2
    most_w = max_snr * floor_w
    most_w = np.where(most_w <= knee_w, most_w, along_w + ((max_snr**0.5 - held) / (free + TINY)) ** 2)
    most_w = np.where(along + across > 0, most_w * _PAST_CAP, 0.0)
    low_w = np.full(floor_w[..., :1].shape, total_w / floor_w.shape[-1])
    high_w, saturation = 1e9 * low_w, np.ones_like(held)
    for _ in range(20):
        level_w = np.sqrt(low_w * high_w)
        for _ in range(2):
            push = 2 * free * saturation * level_w
            y = push / (held + np.sqrt(held**2 + 2 * free * push) + TINY)
            saturation = 1 - 1 / (1 + (held + free * y) ** 2)
        plain_w = np.maximum(level_w - floor_w, 0)
        power_w = np.where(plain_w <= knee_w, plain_w, np.maximum(knee_w, along_w + y**2))
        power_w = np.minimum(power_w, most_w)
        spent_w = power_w.sum(-1, keepdims=True)
        low_w, high_w = np.where(spent_w > total_w, low_w, level_w), np.where(spent_w > total_w, level_w, high_w)
    return power_w * (total_w / np.maximum(spent_w, total_w))


def phase_pull(
    channel: Channel,
    station: int,
    ends: np.ndarray,
    paths: np.ndarray,
    beam: np.ndarray,
    noise_and_interference_w: np.ndarray,
) -> np.ndarray:
    """The gradient, [..., R N], of one station's sum rate over the coefficients, with its beams following them.

    `ends` [..., 2, D] are the user served and the victim, `paths` [..., 2, D, A] their channels, and `beam`
    [..., D, A] the best one. By the envelope theorem only the signal and the priced leak need differentiating.
    """
    along, across, victim_gain = _parts(paths[..., 0, :, :], paths[..., 1, :, :])
    heard = dot(paths, beam[..., None, :, :])
    signal, leak = abs(heard[..., 0, :]), abs(heard[..., 1, :])
    along_w = leak.astype(float) ** 2 / victim_gain
    leaning = np.sqrt(across * along_w / np.maximum(norm2(beam) - along_w, TINY))
    price = np.maximum(np.sqrt(along) - leaning, 0) / np.sqrt(victim_gain) * (victim_gain > TINY)
    weights = (
        np.stack([np.ones_like(price), -price], -2) * (signal / (noise_and_interference_w + signal**2))[..., None, :]
    )
    weights = (weights * phase_of(heard).conj()).astype(beam.dtype)
    users = np.arange(channel.taps.shape[-3])[:, None, None]
    by_user = (weights[..., None, :, :] * (ends[..., None, :, :] == users)).sum(-2)  # [..., U, D]
    by_path = (by_user[..., None] * beam[..., None, :, :])[..., None, :, :, :]
    slope = channel.slope(by_path, np.array([station]))
    return slope.reshape(*slope.shape[:-2], -1).conj()
