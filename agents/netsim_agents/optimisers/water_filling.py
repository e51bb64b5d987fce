"""One station's best powers across its subchannels, for beams that keep a primary user's limit."""

import numpy as np

from netsim.compiled import formula, kernel
from netsim.physics.arrays import TINY, abs2, at_least, at_most, inner, root, where
from netsim.physics.beams import limited_gain_w
from netsim.physics.signal import SHANNON
from netsim_agents.common.batches import as_batch
from netsim_agents.common.link import Link

_PAST_CAP = 1.001  # of the power that reaches the cap, so that rounding cannot leave it below an equal threshold


@formula
def gain_parts(channel: np.ndarray, victim: np.ndarray) -> tuple[float, float, float]:
    """A channel's power gain along and across the victim's, and the victim's own, in double precision: [A] twice."""
    victim_gain = at_least(np.float64(inner(victim, victim).real), TINY)
    along = abs2(np.complex128(inner(channel, victim))) / victim_gain
    return along, at_least(inner(channel, channel).real - along * (1 + 1e-6), 0.0), victim_gain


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
    (gap, lowest, highest), lead = link, channel.shape[:-2]
    tables = [as_batch(x, lead, float) for x in (limit_w, gap * noise_and_interference_w)]
    while True:
        power_w, paths = np.empty(tables[0].shape), (as_batch(x, lead) for x in (channel, victim))
        _water_fill((len(power_w),), power_w, *paths, *tables, float(total_w), highest / gap)
        power_w = power_w.reshape(channel.shape[:-1])
        if lowest == 0:
            return power_w
        sinr = limited_gain_w(channel, victim, power_w, limit_w) / noise_and_interference_w
        in_outage = (power_w > 0) & (sinr < lowest)
        if not in_outage.any():
            return power_w
        rank = np.where(in_outage, sinr, np.inf).argsort(-1).argsort(-1)
        channel = channel * (rank >= in_outage.sum(-1, keepdims=True) / 2)[..., None]


@kernel
def _water_fill(
    power_w: np.ndarray,
    channel: np.ndarray,
    victim: np.ndarray,
    limit_w: np.ndarray,
    noise_w: np.ndarray,
    /,
    total_w: float,
    max_snr: float,
) -> None:
    """Water-filling, by bisection on the level.

    Past the power at which the interference limit binds, only the amplitude y across the victim can grow. The SNR is
    then (held + free y)^2, and the level gives y as the root of a quadratic.
    """
    count = len(power_w)
    floor_w, along_w, knee_w, most_w = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    held, free, saturation = np.empty(count), np.empty(count), np.empty(count)
    for d in range(count):
        along, across, victim_gain = gain_parts(channel[d], victim[d])
        floor_w[d], along_w[d] = noise_w[d] / max(along + across, TINY), min(limit_w[d] / victim_gain, total_w)
        knee_w[d] = along_w[d] * (1 + across / max(along, TINY)) if along > 0 else np.inf
        held[d], free[d], saturation[d] = root(along * along_w[d] / noise_w[d]), root(across / noise_w[d]), 1.0
        capped_w = max_snr * floor_w[d]
        if capped_w > knee_w[d]:
            capped_w = along_w[d] + ((root(max_snr) - held[d]) / (free[d] + TINY)) ** 2
        most_w[d] = capped_w * _PAST_CAP if along + across > 0 else 0.0
    low_w, high_w, spent_w = total_w / count, 1e9 * total_w / count, 0.0
    for _ in range(20):
        level_w = root(low_w * high_w)
        for d in range(count):
            _, first_guess = _across(held[d], free[d], saturation[d], level_w)
            y, saturation[d] = _across(held[d], free[d], first_guess, level_w)
            plain_w, bent_w = at_least(level_w - floor_w[d], 0.0), at_least(along_w[d] + y * y, knee_w[d])
            power_w[d] = at_most(where(plain_w <= knee_w[d], plain_w, bent_w), most_w[d])
        spent_w = power_w.sum()
        low_w, high_w = (low_w, level_w) if spent_w > total_w else (level_w, high_w)
    for d in range(count):
        power_w[d] *= total_w / max(spent_w, total_w)


@formula
def _across(held: float, free: float, saturation: float, level_w: float) -> tuple[float, float]:
    """y, given a guess at SNR / (1 + SNR); and a better guess."""
    push = 2 * free * saturation * level_w
    y = push / (held + np.sqrt(held * held + 2 * free * push) + TINY)
    return y, 1 - 1 / (1 + (held + free * y) ** 2)
