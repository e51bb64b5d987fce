"""What a real reflecting element does with a commanded coefficient."""

import math

from netsim.physics.arrays import ROUNDING, Array, at_least, cis, every, namespace, phase_of, where


def _angle_rad(coefficients: Array) -> Array:
    unit = phase_of(coefficients)
    return namespace(unit).atan2(unit.imag, unit.real)


def passive(coefficients: Array) -> Array:
    """Cut coefficients to modulus 1."""
    within = abs(coefficients) <= 1 + ROUNDING
    return coefficients if every(within) else where(within, coefficients, phase_of(coefficients))


def quantised(coefficients: Array, bits: int) -> Array:
    """Round each phase to the nearest of 2^bits, which start at 0. The modulus is kept."""
    step_rad = 2 * math.pi / 2**bits
    return abs(coefficients) * cis(namespace(coefficients).round(_angle_rad(coefficients) / step_rad) * step_rad)


def phase_dependent_amplitude(coefficients: Array, minimum: float, exponent: float, offset_rad: float) -> Array:
    """(1 - minimum) ((sin(phase - offset) + 1) / 2)^exponent + minimum, after Abeywickrama et al. (2020)."""
    swing = (namespace(coefficients).sin(_angle_rad(coefficients) - offset_rad) + 1) / 2
    return (1 - minimum) * at_least(swing, 1e-12) ** exponent + minimum
