"""What a real reflecting element does with a commanded coefficient."""

import math

from netsim.compiled import formula
from netsim.physics.arrays import (
    ROUNDING,
    Array,
    abs2,
    angle_rad,
    at_least,
    cis,
    modulus,
    nearest_whole,
    phase_of,
    root,
    sin,
    where,
)


@formula
def amplifies(coefficients: Array) -> Array:
    return modulus(coefficients) > 1 + ROUNDING


@formula
def quantised(coefficients: Array, bits: float) -> Array:
    """Round each phase to the nearest of 2^bits, which start at 0. The modulus is kept."""
    step_rad = 2 * math.pi / 2**bits
    return modulus(coefficients) * cis(nearest_whole(angle_rad(coefficients) / step_rad) * step_rad)


@formula
def phase_dependent_amplitude(coefficients: Array, minimum: float, exponent: float, offset_rad: float) -> Array:
    """(1 - minimum) ((sin(phase - offset) + 1) / 2)^exponent + minimum, after Abeywickrama et al. (2020)."""
    swing = (sin(angle_rad(coefficients) - offset_rad) + 1) / 2
    return (1 - minimum) * at_least(swing, 1e-12) ** exponent + minimum


@formula
def as_built(coefficients: Array, hardware: tuple[float, ...]) -> Array:
    """Rounded in phase, and with that phase's amplitude.

    `hardware` is the phase bits (0 for any phase), then the amplitude's minimum (1 if ideal), exponent and offset.
    """
    bits, minimum, exponent, offset_rad = hardware
    applied = coefficients
    if bits:
        applied = quantised(applied, bits)
    if minimum < 1:
        applied = applied * phase_dependent_amplitude(applied, minimum, exponent, offset_rad)
    return applied


@formula
def realised(coefficients: Array, hardware: tuple[float, ...]) -> Array:
    """Cut to modulus 1, and `as_built`."""
    return as_built(where(amplifies(coefficients), phase_of(coefficients), coefficients), hardware)


def within_gain(coefficients: Array, max_gain: float) -> Array:
    """Scale down each element whose power gain, over all its sides, is past a limit: [..., sides, N]."""
    gain = abs2(coefficients).sum(-2)[..., None, :] / max_gain
    return coefficients / root(where(gain > (1 + ROUNDING) ** 2, gain, 1.0))
