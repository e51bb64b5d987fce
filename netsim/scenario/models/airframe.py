"""Energy models of a UAV."""

import math
from typing import Literal

from netsim.physics.arrays import Array, dot, length
from netsim.physics.energy import propulsion_w
from netsim.scenario.base import NotNegative, Positive, Section, key

# The rotor of Zeng, Xu and Zhang (2019), which weighs 20 N.
_MASS_KG, _AIR_KG_PER_M3, _DISC_M2, _INDUCED_W, _INDUCED_MPS = 2.04, 1.225, 0.503, 88.63, 4.03


class Airframe:
    """An energy model needs only `power_w`."""

    def power_w(self, velocity_mps: Array, acceleration_mps2: Array) -> Array:
        """Propulsion power: [..., 3], [..., 3] -> [...]."""
        raise NotImplementedError


class BuiltInAirframe(Section, Airframe):
    def constants(self) -> tuple[float, ...]:
        """As `propulsion_w` takes them."""
        raise NotImplementedError

    def power_w(self, velocity_mps: Array, acceleration_mps2: Array) -> Array:
        acceleration2 = dot(acceleration_mps2, acceleration_mps2)
        return propulsion_w(length(velocity_mps), acceleration2, velocity_mps[..., 2], self.constants())


class FixedWing(BuiltInAirframe):
    """c1 v^3 + (c2 / v)(1 + a^2 / g^2), plus the work of climbing. It cannot hover."""

    model: Literal["fixed-wing"] = "fixed-wing"
    c1: Positive = key("parasite drag, in kg/m", 9.26e-4)
    c2: Positive = key("induced drag, in W m/s; it includes the weight", 2250.0)
    mass_kg: Positive = key("with payload, for climbing and kinetic energy", 10.0)

    def constants(self) -> tuple[float, ...]:
        return self.mass_kg, 0.0, self.c1, self.c2, 0.0, 0.0, 0.0


class RotaryWing(BuiltInAirframe):
    """Blade, induced and parasite power, plus the work of climbing. It can hover."""

    model: Literal["rotary-wing"] = "rotary-wing"
    blade_power_w: Positive = key("P0, in hover", 79.86)
    induced_power_w: NotNegative | None = key(
        "Pi, in hover; if absent, by momentum theory from the mass, air and disc: 88.63 at their defaults", None
    )
    tip_speed_mps: Positive = key("U, of the rotor blade", 120.0)
    induced_speed_mps: Positive | None = key("v0, in hover; if absent, likewise: 4.03 at their defaults", None)
    drag_ratio: NotNegative = key("d0, of the fuselage", 0.6)
    air_density_kg_per_m3: Positive = key("rho", _AIR_KG_PER_M3)
    solidity: Positive = key("s, of the rotor", 0.05)
    disc_area_m2: Positive = key("A, of the rotor", _DISC_M2)
    mass_kg: Positive = key("with payload; the default weighs 20 N", _MASS_KG)

    def constants(self) -> tuple[float, ...]:
        # v0 = sqrt(weight / (2 rho A)), and Pi is proportional to weight times v0.
        heavier, air_kg_per_m = self.mass_kg / _MASS_KG, self.air_density_kg_per_m3 * self.disc_area_m2
        faster = math.sqrt(heavier * _AIR_KG_PER_M3 * _DISC_M2 / air_kg_per_m)
        induced_w = _INDUCED_W * heavier * faster if self.induced_power_w is None else self.induced_power_w
        hover_mps = self.induced_speed_mps or _INDUCED_MPS * faster
        drag_kg_per_m = self.drag_ratio * self.solidity * air_kg_per_m
        return self.mass_kg, 1.0, self.blade_power_w, induced_w, self.tip_speed_mps, hover_mps, drag_kg_per_m
