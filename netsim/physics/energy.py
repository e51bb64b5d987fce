"""Propulsion power."""

from netsim.physics.arrays import Array, at_least, dot, length, root

GRAVITY_MPS2 = 9.8


def fixed_wing_power_w(velocity_mps: Array, acceleration_mps2: Array, c1: float, c2: float) -> Array:
    """Propulsion power c1 v^3 + (c2 / v)(1 + a^2 / g^2), after Zeng and Zhang (2017).

    [..., 3], [..., 3] -> [...]
    """
    speed_mps = length(velocity_mps)
    return c1 * speed_mps**3 + c2 / speed_mps * (1 + dot(acceleration_mps2, acceleration_mps2) / GRAVITY_MPS2**2)


def across(acceleration_mps2: Array, velocity_mps: Array) -> Array:
    """The part of an acceleration that turns the velocity: [..., 3], [..., 3] -> [..., 3]."""
    along = dot(acceleration_mps2, velocity_mps) / at_least(dot(velocity_mps, velocity_mps), 1e-18)
    return acceleration_mps2 - along[..., None] * velocity_mps


def rotary_wing_power_w(
    velocity_mps: Array, blade_w: float, induced_w: float, tip_mps: float, hover_mps: float, drag_kg_per_m: float
) -> Array:
    """Blade, induced and parasite power in level flight, after Zeng, Xu and Zhang (2019).

    P0 (1 + 3 V^2 / U^2) + Pi (sqrt(1 + V^4 / (4 v0^4)) - V^2 / (2 v0^2))^(1/2) + drag V^3 / 2: [..., 3] -> [...]
    """
    speed_mps = length(velocity_mps)
    ratio = speed_mps**2 / (2 * hover_mps**2)
    induced = 1 / root(root(1 + ratio**2) + ratio)  # the same quantity, without the cancellation
    return blade_w * (1 + 3 * (speed_mps / tip_mps) ** 2) + induced_w * induced + drag_kg_per_m * speed_mps**3 / 2


def climb_power_w(velocity_mps: Array, mass_kg: float) -> Array:
    """Work against gravity; a descent gives nothing back: [..., 3] -> [...]."""
    return mass_kg * GRAVITY_MPS2 * at_least(velocity_mps[..., 2], 0.0)
