"""What listeners can make of the transmissions to others."""

import numpy as np

from netsim.physics.arrays import Array, cast, like, smallest
from netsim.physics.signal import received_w, spectral_efficiency


def overheard_efficiency(channels: Array, beams: Array, noise_w: Array, listening: np.ndarray) -> Array:
    """The capacity of each transmission at the listener who hears it best, with all the others as noise.

    [..., S, Y, D, A], [..., S, D, L, A], [..., Y, 1 or D], [..., Y] -> [..., S, D, L]
    """
    power_w = received_w(channels, beams)
    *lead, stations, layers, listeners, subchannels = power_w.shape
    power_w = cast(power_w, float).reshape(*lead, stations * layers, listeners, subchannels)
    others_w = power_w.sum(-3)[..., None, :, :] - power_w + noise_w[..., None, :, :]
    sinr = power_w / others_w * like(listening[..., None, :, None], power_w)
    return spectral_efficiency(-smallest(-sinr, -2)).reshape(*lead, stations, layers, subchannels).mT
