"""Successive interference cancellation between the layers of one station."""

import numpy as np

from netsim.compiled import kernel
from netsim.physics.arrays import TINY, Array, abs2, at_least, gather, like, norm2, to_numpy

_ROUNDING = 1e-5  # with one antenna, two equally strong users can each just decode the other's layer


def left_after_sic_w(channels: Array, schedule: Array, beams: Array, outside_w: Array) -> Array:
    """What each transmission's user still hears of its own station's other layers.

    Users are ranked by their channels over `outside_w`, the noise and other stations' interference. Each decodes the
    layers of weaker users in turn, and cancels those that it receives at least as well as their own users do.
    [..., S, U, D, A], [..., S, D, L], [..., S, D, L, A], [..., S, D, L] -> [..., S, D, L]
    """
    own_channels = gather(channels, at_least(schedule, 0).mT[..., None], -3).swapaxes(-2, -3)
    heard_w = abs2(own_channels @ beams.mT) * (schedule >= 0)[..., None]  # [..., S, D, user's layer, layer heard]
    plain_w, outside_w = to_numpy(heard_w), to_numpy(outside_w).astype(float)
    quality = plain_w.diagonal(0, -2, -1) / (at_least(to_numpy(norm2(beams)), TINY) * outside_w)
    left = np.ones(plain_w.shape, bool)
    _cancel(plain_w.shape[:-2], np.ascontiguousarray(plain_w), outside_w, quality.argsort(-1, kind="stable"), left)
    return (heard_w * like(left, heard_w)).sum(-1)


@kernel
def _cancel(heard_w: np.ndarray, outside_w: np.ndarray, weakest_first: np.ndarray, left: np.ndarray, /) -> None:
    """For one subchannel of one station, clear in `left` [L, L] each user's own layer and those that it cancels."""
    sinr = np.zeros(len(outside_w))
    for rank, user in enumerate(weakest_first):
        for layer in weakest_first[: rank + 1]:
            others_w = outside_w[user]
            for other in range(len(sinr)):
                others_w += heard_w[user, other] * (left[user, other] and other != layer)
            if layer == user:
                sinr[user] = heard_w[user, user] / others_w
            left[user, layer] = heard_w[user, layer] / others_w < sinr[layer] * (1 - _ROUNDING)
