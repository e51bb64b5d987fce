"""What a real reflecting element does with a commanded coefficient."""

import math

from netsim.compiled import formula
from netsim.physics.arrays import (
    ROUNDING,
    Array,
    angle_rad,
    at_least,
    cis,
    modulus,
    nearest_whole,
    phase_of,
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
def realised(coefficients: Array, hardware: tuple[float, ...]) -> Array:
    """Cut to modulus 1, rounded in phase, and with that phase's amplitude.

    `hardware` is the phase bits (0 for any phase), then the amplitude's minimum (1 if ideal), exponent and offset.
    """
    bits, minimum, exponent, offset_rad = hardware
    applied = where(amplifies(coefficients), phase_of(coefficients), coefficients)
    if bits:
        applied = quantised(applied, bits)
    if minimum < 1:
        applied = applied * phase_dependent_amplitude(applied, minimum, exponent, offset_rad)
    return applied
