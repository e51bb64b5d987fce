"""Closed-form beams and surface phases. A user receives the sum over A of channel times beam."""

import numpy as np

from netsim.compiled import formula
from netsim.physics.arrays import (
    TINY,
    Array,
    abs2,
    at_least,
    at_most,
    dot,
    inner,
    namespace,
    norm2,
    phase_of,
    root,
    scaled,
)


@formula
def matched_scale(gain: Array, power_w: Array) -> Array:
    """The factor that makes the conjugate of a channel with this power gain into a beam of this power."""
    return root(power_w) / at_least(root(gain), TINY)


def matched_beam(channel: Array, power_w: Array) -> Array:
    """The beam that gives one user most power: [..., A], [...] -> [..., A]."""
    return channel.conj() * matched_scale(norm2(channel), power_w)[..., None]


@formula
def fill_matched_beam(beam: np.ndarray, channel: np.ndarray, power_w: float) -> float:
    """`matched_beam` inside a kernel, [A] each. It returns the channel's power gain."""
    gain = inner(channel, channel).real
    scale = matched_scale(gain, power_w)
    for antenna in range(len(beam)):
        beam[antenna] = scaled(channel[antenna].conjugate(), scale)
    return gain


def _split(channel: Array, victim: Array) -> tuple[Array, Array, Array, Array]:
    """The victim's direction and gain, and the channel's part along it (a scalar) and across it."""
    victim_gain = norm2(victim)
    direction = victim / at_least(root(victim_gain), TINY)[..., None]
    along = dot(channel, direction.conj())
    return direction, victim_gain, along, channel - along[..., None] * direction


def _amplitudes(
    along2: Array, across2: Array, victim_gain: Array, power_w: Array, limit_w: Array
) -> tuple[Array, Array]:
    xp = namespace(along2)
    # Rounding leaves a trace across the victim even with one antenna; power sent there would leak.
    room = across2 > 1e-8 * along2
    along_w = at_most(power_w * (along2 / at_least(along2 + across2, TINY)), limit_w / at_least(victim_gain, TINY))
    return root(along_w), root(xp.where(room, power_w - along_w, 0.0))


def limited_gain_w(channel: Array, victim: Array, power_w: Array, limit_w: Array) -> Array:
    """The power that `limited_beam` delivers to its user: [..., A], [..., A], [...], [...] -> [...]."""
    victim_gain = norm2(victim)
    along2 = abs2(dot(channel, (victim / at_least(root(victim_gain), TINY)[..., None]).conj()))
    across2 = at_least(norm2(channel) - along2 * (1 + 1e-6), 0.0)
    along_root_w, across_root_w = _amplitudes(along2, across2, victim_gain, power_w, limit_w)
    return (along_root_w * root(along2) + across_root_w * root(across2)) ** 2


def limited_beam(channel: Array, victim: Array, power_w: Array, limit_w: Array) -> Array:
    """The best beam of at most `power_w` that leaks at most `limit_w` through the channel `victim`.

    The user's channel splits along and across the victim's, and the first part gets only what the limit allows.
    [..., A], [..., A], [...], [...] -> [..., A]
    """
    direction, victim_gain, along, across = _split(channel, victim)
    across2 = norm2(across)
    along_root_w, across_root_w = _amplitudes(abs2(along), across2, victim_gain, power_w, limit_w)
    beam = (along_root_w * phase_of(along))[..., None] * direction
    return (beam + (across_root_w / at_least(root(across2), TINY))[..., None] * across).conj()


def co_phased(direct: Array, cascade: Array, rounds: int = 2) -> Array:
    """Coefficients that add every reflected path in phase with the direct one, alternating with a matched beam.

    [..., A], [..., N, A] -> [..., N]
    """
    # A little of one reflected path starts the beam where there is no direct path.
    channel = direct + cascade[..., 0, :] * 1e-3
    for _ in range(rounds):
        beam = matched_beam(channel, 1.0 + 0 * norm2(channel))
        coefficients = phase_of(dot(cascade, beam[..., None, :])).conj() * phase_of(dot(direct, beam))[..., None]
        channel = direct + (coefficients[..., None, :] @ cascade)[..., 0, :]
    return coefficients
