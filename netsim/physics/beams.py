"""Closed-form beams and surface phases. A user receives the sum over A of channel times beam.

Each rule is a formula on numbers. It is applied to arrays or tensors by one function, and inside kernels by a `fill_`.
"""

import numpy as np

from netsim.compiled import formula
from netsim.physics.arrays import (
    TINY,
    Array,
    abs2,
    at_least,
    at_most,
    conjugate,
    dot,
    inner,
    norm2,
    phase_of,
    root,
    scaled,
    where,
)

_ROUNDS = 2  # of choosing a beam and then the phases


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


@formula
def _split_w(along: Array, across: Array, victim_gain: Array, power_w: Array, limit_w: Array) -> tuple[Array, Array]:
    """The power to send along the victim's channel and across it, given the user's gain in those two directions."""
    along_w = at_most(power_w * (along / at_least(along + across, TINY)), limit_w / at_least(victim_gain, TINY))
    # Rounding leaves a trace across the victim even with one antenna; power sent there would leak.
    return along_w, where(across > 1e-8 * along, power_w - along_w, 0.0)


@formula
def _delivered_w(gain: Array, projection: Array, victim_gain: Array, power_w: Array, limit_w: Array) -> Array:
    """`projection` times the victim's channel is the part of the user's that lies along it."""
    along = abs2(projection) * victim_gain
    across = at_least(gain - along * (1 + 1e-6), 0.0)
    along_w, across_w = _split_w(along, across, victim_gain, power_w, limit_w)
    return (root(along_w * along) + root(across_w * across)) ** 2


@formula
def _weights(projection: Array, across: Array, victim_gain: Array, power_w: Array, limit_w: Array) -> tuple:
    """The factors on the victim's channel, and on the rest of the user's, whose sum is the beam's conjugate."""
    along = abs2(projection) * victim_gain
    along_w, across_w = _split_w(along, across, victim_gain, power_w, limit_w)
    return scaled(projection, matched_scale(along, along_w)), matched_scale(across, across_w)


def _projected(channel: Array, victim: Array) -> tuple[Array, Array]:
    victim_gain = norm2(victim)
    return dot(channel, victim.conj()) / at_least(victim_gain, TINY), victim_gain


def limited_gain_w(channel: Array, victim: Array, power_w: Array, limit_w: Array) -> Array:
    """The power that `limited_beam` delivers to its user: [..., A], [..., A], [...], [...] -> [...]."""
    return _delivered_w(norm2(channel), *_projected(channel, victim), power_w, limit_w)


@formula
def fill_limited_gains_w(
    gains_w: np.ndarray, channels: np.ndarray, victims: np.ndarray, power_w: np.ndarray, limit_w: np.ndarray
) -> None:
    """`limited_gain_w` inside a kernel: [D, A] twice, [D] twice -> [D]."""
    for d in range(len(gains_w)):
        channel, victim = channels[d], victims[d]
        victim_gain = inner(victim, victim).real
        projection = scaled(inner(channel, victim), 1 / at_least(victim_gain, TINY))
        gains_w[d] = _delivered_w(inner(channel, channel).real, projection, victim_gain, power_w[d], limit_w[d])


def limited_beam(channel: Array, victim: Array, power_w: Array, limit_w: Array) -> Array:
    """The best beam of at most `power_w` that leaks at most `limit_w` through the channel `victim`.

    The user's channel splits along and across the victim's, and the first part gets only what the limit allows.
    [..., A], [..., A], [...], [...] -> [..., A]
    """
    projection, victim_gain = _projected(channel, victim)
    rest = channel - projection[..., None] * victim
    on_victim, on_rest = _weights(projection, norm2(rest), victim_gain, power_w, limit_w)
    return (on_victim[..., None] * victim + on_rest[..., None] * rest).conj()


@formula
def fill_limited_beam(
    beam: np.ndarray, channel: np.ndarray, victim: np.ndarray, power_w: float, limit_w: float
) -> None:
    """`limited_beam` inside a kernel, [A] each."""
    victim_gain, across = inner(victim, victim).real, 0.0
    projection = scaled(inner(channel, victim), 1 / at_least(victim_gain, TINY))
    for antenna in range(len(beam)):
        across += abs2(channel[antenna] - projection * victim[antenna])
    on_victim, on_rest = _weights(projection, across, victim_gain, power_w, limit_w)
    for antenna in range(len(beam)):
        rest = channel[antenna] - projection * victim[antenna]
        beam[antenna] = (on_victim * victim[antenna] + scaled(rest, on_rest)).conjugate()


@formula
def _in_phase(reflected: Array, direct_phase: Array) -> Array:
    """The coefficient that turns a reflected amplitude to the direct one's phase."""
    return conjugate(phase_of(reflected)) * direct_phase


@formula
def _first_guess(direct: Array, reflected: Array) -> Array:
    """A little of one reflected path starts the beam where there is no direct path."""
    return direct + reflected * 1e-3


def co_phased(direct: Array, cascade: Array) -> Array:
    """Coefficients that add every reflected path in phase with the direct one, alternating with a matched beam.

    [..., A], [..., N, A] -> [..., N]
    """
    channel = _first_guess(direct, cascade[..., 0, :])
    for _ in range(_ROUNDS):
        beam = matched_beam(channel, 1.0 + 0 * norm2(channel))
        coefficients = _in_phase(dot(cascade, beam[..., None, :]), phase_of(dot(direct, beam))[..., None])
        channel = direct + (coefficients[..., None, :] @ cascade)[..., 0, :]
    return coefficients


@formula
def fill_co_phased(coefficients: np.ndarray, direct: np.ndarray, cascade: np.ndarray) -> None:
    """`co_phased` inside a kernel: [A], [A, N] -> [N]. A beam's length changes no phase, so it is left as it comes."""
    (antennas, elements), channel = cascade.shape, np.empty_like(direct)
    for antenna in range(antennas):
        channel[antenna] = _first_guess(direct[antenna], cascade[antenna, 0])
    for _ in range(_ROUNDS):
        direct_phase = phase_of(inner(direct, channel))
        for element in range(elements):
            coefficients[element] = _in_phase(inner(cascade[:, element], channel), direct_phase)
        for antenna in range(antennas):
            total = direct[antenna]
            for element in range(elements):
                total += coefficients[element] * cascade[antenna, element]
            channel[antenna] = total


@formula
def fill_co_phased_over_band(coefficients: np.ndarray, direct: np.ndarray, cascade: np.ndarray) -> None:
    """For the most power summed over subchannels, each with its own matched beam: [D, A], [D, A, N] -> [N].

    It starts from the centre subchannel's coefficients, and no round loses power.
    """
    subchannels, antennas, elements = cascade.shape
    fill_co_phased(coefficients, direct[subchannels // 2], cascade[subchannels // 2])
    slope = np.empty_like(coefficients)
    for _ in range(_ROUNDS):
        slope[:] = 0
        for d in range(subchannels):
            for antenna in range(antennas):
                paths, total = cascade[d, antenna], direct[d, antenna]
                for element in range(elements):
                    total += coefficients[element] * paths[element]
                for element in range(elements):
                    slope[element] += total * paths[element].conjugate()
        for element in range(elements):
            coefficients[element] = phase_of(np.complex128(slope[element]))
