"""Energy models of a UAV."""

from typing import Literal

from netsim.physics import energy
from netsim.physics.arrays import Array
from netsim.scenario.base import Block, NotNegative, Positive, key


class Airframe:
    """An energy model needs only `power_w`."""

    def power_w(self, velocity_mps: Array, acceleration_mps2: Array) -> Array:
        """Propulsion power: [..., 3], [..., 3] -> [...]."""
        raise NotImplementedError


class FixedWing(Block, Airframe):
    """c1 v^3 + (c2 / v)(1 + a^2 / g^2), plus the work of climbing. It cannot hover."""

    model: Literal["fixed-wing"] = "fixed-wing"
    c1: Positive = key("parasite drag, in kg/m", 9.26e-4)
    c2: Positive = key("induced drag, in W m/s", 2250.0)
    mass_kg: Positive = key("with payload", 10.0)

    def power_w(self, velocity_mps: Array, acceleration_mps2: Array) -> Array:
        level_w = energy.fixed_wing_power_w(velocity_mps, acceleration_mps2, self.c1, self.c2)
        return level_w + energy.climb_power_w(velocity_mps, self.mass_kg)


class RotaryWing(Block, Airframe):
    """Blade, induced and parasite power, plus the work of climbing. It can hover."""

    model: Literal["rotary-wing"] = "rotary-wing"
    blade_power_w: Positive = key("P0, in hover", 79.86)
    induced_power_w: NotNegative = key("Pi, in hover", 88.63)
    tip_speed_mps: Positive = key("U, of the rotor blade", 120.0)
    induced_speed_mps: Positive = key("v0, in hover", 4.03)
    drag_ratio: NotNegative = key("d0, of the fuselage", 0.6)
    air_density_kg_per_m3: Positive = key("rho", 1.225)
    solidity: Positive = key("s, of the rotor", 0.05)
    disc_area_m2: Positive = key("A, of the rotor", 0.503)
    mass_kg: Positive = key("with payload; the default weighs 20 N", 2.04)

    def power_w(self, velocity_mps: Array, acceleration_mps2: Array) -> Array:
        drag_kg_per_m = self.drag_ratio * self.air_density_kg_per_m3 * self.solidity * self.disc_area_m2
        hover = self.blade_power_w, self.induced_power_w, self.tip_speed_mps, self.induced_speed_mps
        level_w = energy.rotary_wing_power_w(velocity_mps, *hover, drag_kg_per_m)
        return level_w + energy.climb_power_w(velocity_mps, self.mass_kg)
