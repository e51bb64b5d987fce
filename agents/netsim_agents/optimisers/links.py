"""One station's best links for given channels, and the direction in which surface phases should move."""

import numpy as np

from netsim.network import Channel
from netsim.physics.arrays import TINY, abs2, dot, norm2, phase_of, root


def water_filled_w(floor_w: np.ndarray, cap_w: np.ndarray, total_w: float) -> np.ndarray:
    """Powers p of at most `cap_w`, and `total_w` in all, with the highest sum of log(floor + p): [..., D] each."""
    edges_w = np.concatenate([floor_w, floor_w + cap_w], -1)
    order = edges_w.argsort(-1)
    edges_w = np.take_along_axis(edges_w, order, -1)
    filling = np.where(order < floor_w.shape[-1], 1, -1).cumsum(-1)[..., :-1]  # between one edge and the next
    held_w = filling * np.diff(edges_w)
    poured_w = np.clip(total_w - (held_w.cumsum(-1) - held_w), 0, None)
    rise_w = np.where(
        filling > 0, np.minimum(held_w, poured_w) / np.maximum(filling, 1), np.diff(edges_w) * (poured_w > 0)
    )
    return np.clip(edges_w[..., :1] + rise_w.sum(-1, keepdims=True) - floor_w, 0, cap_w)


def _parts(channel: np.ndarray, victim: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A channel's power gain along and across the victim's, and the victim's own, in double precision."""
    victim_gain = np.maximum(norm2(victim), TINY)
    along = abs2(dot(channel, victim.conj() / root(victim_gain)[..., None])).astype(float)
    return along, np.maximum(norm2(channel) - along * (1 + 1e-6), 0), victim_gain.astype(float)


def allotted_w(
    channel: np.ndarray, victim: np.ndarray, limit_w: np.ndarray, din_w: np.ndarray, total_w: float
) -> np.ndarray:
    """The powers of highest sum rate for `limited_beam`: [..., D, A] twice, [..., D] twice -> [..., D].

    Once the interference limit binds, received power is concave in sent power, so water-filling is repeated on its tangent.
    """
    along, across, victim_gain = _parts(channel, victim)
    along_w = limit_w / victim_gain
    cap_w = np.where(across > 0, total_w, np.minimum(along_w, total_w)) * (along + across > 0)
    power_w = np.minimum(cap_w, total_w / cap_w.shape[-1])
    for _ in range(3):
        binds = (power_w * along > along_w * (along + across)) & (across > 0)
        across_w = np.maximum(power_w - along_w, TINY)
        amplitude = np.where(binds, np.sqrt(along * along_w) + np.sqrt(across * across_w), 0)
        slope = np.maximum(np.where(binds, amplitude * np.sqrt(across / across_w), along + across), TINY)
        floor_w = (din_w + binds * (amplitude**2 - slope * power_w)) / slope
        power_w = water_filled_w(np.minimum(floor_w, 1e6 * total_w), cap_w, total_w)
    return power_w


def phase_pull(
    channel: Channel, station: int, ends: np.ndarray, paths: np.ndarray, beam: np.ndarray, din_w: np.ndarray
) -> np.ndarray:
    """The gradient, [..., R N], of one station's sum rate over the coefficients, with its beams following them.

    `ends` [..., 2, D] are the user served and the victim, `paths` [..., 2, D, A] their channels, and `beam`
    [..., D, A] the best one. By the envelope theorem only the signal and the priced leak need differentiating.
    """
    assert channel.incident is not None
    propagation = channel.propagation
    along, across, victim_gain = _parts(paths[..., 0, :, :], paths[..., 1, :, :])
    heard = dot(paths, beam[..., None, :, :])
    signal, leak = abs(heard[..., 0, :]), abs(heard[..., 1, :])
    along_w = leak.astype(float) ** 2 / victim_gain
    leaning = np.sqrt(across * along_w / np.maximum(norm2(beam) - along_w, TINY))
    price = np.maximum(np.sqrt(along) - leaning, 0) / np.sqrt(victim_gain) * (victim_gain > TINY)
    weights = np.stack([np.ones_like(price), -price], -2) * (signal / (din_w + signal**2))[..., None, :]
    weights = (weights * phase_of(heard).conj()).astype(beam.dtype)
    users = np.arange(channel.taps.shape[-3])[:, None, None]
    by_user = (weights[..., None, :, :] * (ends[..., None, :, :] == users)).sum(-2)  # [..., U, D]
    by_tap = propagation.response @ (by_user[..., None] * beam[..., None, :, :])  # [..., U, K, A]
    ports = slice(station * propagation.antennas, (station + 1) * propagation.antennas)
    by_antenna = channel.taps[..., propagation.station_ports :].mT @ by_tap  # [..., U, R N, A]
    return dot(by_antenna, channel.incident[..., ports]).sum(-2).conj()
