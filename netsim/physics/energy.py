"""The power that airframes and stations draw."""

from netsim.compiled import formula
from netsim.physics.arrays import Array, at_least, root

GRAVITY_MPS2 = 9.8


@formula
def fixed_wing_power_w(speed_mps: Array, acceleration2: Array, c1: float, c2: float) -> Array:
    """c1 v^3 + (c2 / v)(1 + a^2 / g^2), after Zeng and Zhang (2017). `acceleration2` is a^2."""
    return c1 * speed_mps**3 + c2 / speed_mps * (1 + acceleration2 / GRAVITY_MPS2**2)


@formula
def rotary_wing_power_w(
    speed_mps: Array, blade_w: float, induced_w: float, tip_mps: float, hover_mps: float, drag_kg_per_m: float
) -> Array:
    """Blade, induced and parasite power in level flight, after Zeng, Xu and Zhang (2019).

    P0 (1 + 3 V^2 / U^2) + Pi (sqrt(1 + V^4 / (4 v0^4)) - V^2 / (2 v0^2))^(1/2) + drag V^3 / 2
    """
    ratio = speed_mps**2 / (2 * hover_mps**2)
    induced = 1 / root(root(1 + ratio**2) + ratio)  # the same quantity, without the cancellation
    return blade_w * (1 + 3 * (speed_mps / tip_mps) ** 2) + induced_w * induced + drag_kg_per_m * speed_mps**3 / 2


@formula
def propulsion_w(speed_mps: Array, acceleration2: Array, climb_mps: Array, airframe: tuple[float, ...]) -> Array:
    """Level flight, plus the work of climbing; a descent gives nothing back.

    `airframe` is the mass, 1 for a rotor or 0 for a wing, and five numbers: the constants of its formula, then zeros.
    """
    mass_kg, rotor, first, second, third, fourth, fifth = airframe
    climb_w = mass_kg * GRAVITY_MPS2 * at_least(climb_mps, 0.0)
    if rotor:
        return rotary_wing_power_w(speed_mps, first, second, third, fourth, fifth) + climb_w
    return fixed_wing_power_w(speed_mps, acceleration2, first, second) + climb_w


@formula
def kinetic_power_w(mass_kg: float, along: Array, acceleration2: Array, step_s: float) -> Array:
    """The rise in kinetic energy over a step, per second. `along` is acceleration dot velocity."""
    return mass_kg * (along + acceleration2 * step_s / 2)


@formula
def turning_share(along: Array, speed2: Array) -> Array:
    """Taking this multiple of the velocity from an acceleration leaves the part that turns."""
    return along / at_least(speed2, 1e-18)


@formula
def station_power_w(radiated_w: Array, amplifier_efficiency: Array, circuit_w: Array) -> Array:
    return radiated_w / amplifier_efficiency + circuit_w
