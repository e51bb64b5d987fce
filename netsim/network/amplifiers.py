"""What active surfaces radiate, and the noise that they bring to users. Gradients pass through all of it."""

import numpy as np

from netsim.network.channel import Channel
from netsim.network.surfaces import Surfaces
from netsim.physics.arrays import ROUNDING, TINY, Array, abs2, at_least, cast, like, namespace, norm2, root, where


def caught_w(channel: Channel, beams: Array) -> Array:
    """What each port catches of each station over the band: [..., S, D, L, A] -> [..., R, N, S].

    Where users' reports differ on it, this is the most.
    """
    hops = channel.hops()
    xp = namespace(hops)
    covariance = beams.mT @ beams.conj()  # [..., S, D, A, A]
    covariance = covariance.sum(-3)[..., None, :, :] if hops.shape[-5] == 1 else covariance
    weighted = xp.einsum("...udrnsa,...sdab->...udrnsb", hops, covariance)
    return at_least(xp.max((weighted * hops.conj()).real.sum((-5, -1)), axis=-4), 0.0)


def most_caught_w(channel: Channel, max_power_w: np.ndarray) -> np.ndarray:
    """A bound on `caught_w` for any beams within these powers [S], on NumPy."""
    return norm2(channel.on_numpy().hops()).max((-5, -4)) * max_power_w


def input_w(surfaces: Surfaces, channel: Channel, by_station_w: Array) -> Array:
    """What each port amplifies, with its own noise: [..., R, N, S] -> [..., R, N]."""
    noise_w = surfaces.noise_w[:, None] * len(channel.propagation.offset_hz)
    return cast(by_station_w.sum(-1), float) + like(noise_w, by_station_w)


def radiated_w(coefficients: Array, ports_w: Array) -> Array:
    """[..., R, N], and their `input_w` -> [..., R]"""
    return (abs2(coefficients) * ports_w).sum(-1)


def full_gain(surfaces: Surfaces, ports_w: np.ndarray) -> np.ndarray:
    """[..., R]: the highest power gain that all elements can have at once with this `input_w`."""
    total_w = (ports_w * (surfaces.element_mask & ~surfaces.backward)).sum(-1)
    return np.minimum(surfaces.max_power_w / np.maximum(total_w, TINY), surfaces.max_gain)


def within_budgets(
    surfaces: Surfaces, channel: Channel, coefficients: Array, beams: Array
) -> tuple[Array, Array, Array]:
    """Turn down all the elements of a surface that would pass its budget under these beams.

    Returns the coefficients [..., R, N], what each surface then radiates [..., R], and which were turned down.
    """
    asked_w = radiated_w(coefficients, input_w(surfaces, channel, caught_w(channel, beams)))
    budget_w = like(surfaces.max_power_w, asked_w)
    over = asked_w > budget_w * (1 + ROUNDING)
    scale = where(over, budget_w, 1.0) / where(over, asked_w, 1.0)
    return cast(coefficients * root(scale)[..., None], coefficients.dtype), asked_w * scale, over


def noise_by_surface_w(surfaces: Surfaces, channel: Channel, coefficients: Array) -> Array:
    """The amplifiers' noise at each user: [..., R, N] -> [..., U, D, R]."""
    sent_w = abs2(coefficients) * cast(like(surfaces.noise_w[:, None], coefficients), channel.propagation.real)
    gain = channel.onward_gain
    noise_w = gain.reshape(*gain.shape[:-3], -1, gain.shape[-1]) @ cast(sent_w, gain.dtype)[..., None]
    return namespace(gain).moveaxis(noise_w.reshape(*noise_w.shape[:-2], *gain.shape[-3:-1]), -3, -1)
