"""The direction in which surface phases should move, for one station's closed-form beams."""

import numpy as np

from netsim.compiled import kernel
from netsim.network import Channel
from netsim.physics.arrays import TINY, abs2, inner, modulus, phase_of, root, scaled
from netsim_agents.common.commands import amplitude_of
from netsim_agents.optimisers.water_filling import gain_parts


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
    lead = beam.shape[:-2]
    by_path = np.zeros((*lead, channel.taps.shape[-3], *beam.shape[-2:]), beam.dtype)
    _add_path_slopes(lead, by_path, ends, paths, beam, noise_and_interference_w)
    slope = channel.slope(by_path[..., None, :, :, :], np.array([station]))
    return slope.reshape(*slope.shape[:-2], -1).conj()


@kernel
def _add_path_slopes(
    by_path: np.ndarray, ends: np.ndarray, paths: np.ndarray, beam: np.ndarray, noise_w: np.ndarray, /
) -> None:
    """[U, D, A]: the rate's slope in each user's channel."""
    for d in range(len(beam)):
        signal, leak = amplitude_of(paths[0, d], beam[d]), amplitude_of(paths[1, d], beam[d])
        along, across, victim_gain = gain_parts(paths[0, d], paths[1, d])
        along_w = abs2(leak) / victim_gain
        leaning = root(across * along_w / max(inner(beam[d], beam[d]).real - along_w, TINY))
        price = max(root(along) - leaning, 0.0) / root(victim_gain) * (victim_gain > TINY)
        worth = modulus(signal) / (noise_w[d] + abs2(signal))
        for end, pull in enumerate((scaled(phase_of(signal), worth), scaled(phase_of(leak), -price * worth))):
            for antenna in range(beam.shape[1]):
                by_path[ends[end, d], d, antenna] += pull.conjugate() * beam[d, antenna] * (ends[end, d] >= 0)
