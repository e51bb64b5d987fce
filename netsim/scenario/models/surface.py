"""What a surface's elements can do."""

import math
from typing import Literal

from netsim.physics.arrays import Array, abs2, stack
from netsim.physics.surface import within_gain
from netsim.physics.units import dbm_to_w
from netsim.scenario.base import Decibels, Section, key


class SurfaceModel:
    """An ideal passive surface; override what differs. It keeps no state, since all episodes share it.

    Coefficients are [..., sides, N]: what each element reflects, and with two sides, what it passes through.
    """

    sides = 1  #: 1, or 2 if it also passes waves through, as a STAR surface does
    max_gain = 1.0  #: of one element's power, over both sides
    max_power_w = math.inf  #: of all that it radiates, noise included

    def within_limits(self, coefficients: Array) -> Array:
        """The nearest command that it can carry out. A change counts as a cut."""
        return within_gain(coefficients, self.max_gain)

    def response(self, coefficients: Array) -> Array:
        """What its elements make of a command that is within their limits. A change is no cut."""
        return coefficients

    def noise_w(self, thermal_w: float) -> float:
        """What one element adds on one subchannel before its gain, given the thermal noise there."""
        return 0.0

    def consumed_w(self, coefficients: Array, radiated_w: Array) -> Array:
        """[...]: what it draws besides `element_power_w`, given the mean power that it radiates in a slot."""
        return 0 * radiated_w


class Passive(Section, SurfaceModel):
    """Each element reflects, with a modulus of up to 1."""

    model: Literal["passive"] = "passive"


class Star(Section, SurfaceModel):
    """Each element reflects r and passes t through to users behind it, with |r|^2 + |t|^2 up to 1."""

    model: Literal["star"] = "star"
    protocol: Literal["energy-splitting", "mode-switching"] = key(
        "whether an element can do both at once, or only one", "energy-splitting"
    )

    @property
    def sides(self) -> int:  # type: ignore[override]
        return 2

    @property
    def switches(self) -> bool:
        return self.protocol == "mode-switching"

    def within_limits(self, coefficients: Array) -> Array:
        if self.switches:
            power = abs2(coefficients)
            reflects = power[..., 0, :] >= power[..., 1, :]
            coefficients = coefficients * stack([reflects, ~reflects], -2)
        return super().within_limits(coefficients)


class Active(Section, SurfaceModel):
    """Each element amplifies what it reflects, and its own noise with it."""

    model: Literal["active"] = "active"
    max_power_dbm: float = key("the budget for all that it radiates, signals and noise", 10.0, ge=-200, le=120)
    max_gain_db: float = key("the highest power gain of one element", 60.0, ge=0, le=120)
    noise_figure_db: Decibels = key("of each amplifier, added to the thermal noise", 0.0)
    noise_dbm: float | None = key(
        "each amplifier's whole noise on one subchannel, in place of density and figure", None, ge=-200, le=120
    )
    amplifier_efficiency: float = key("radiated over consumed power", 1.0, ge=1e-6, le=1)

    @property
    def max_gain(self) -> float:  # type: ignore[override]
        return 10 ** (self.max_gain_db / 10)

    @property
    def max_power_w(self) -> float:  # type: ignore[override]
        return float(dbm_to_w(self.max_power_dbm))

    def noise_w(self, thermal_w: float) -> float:
        return thermal_w * 10 ** (self.noise_figure_db / 10) if self.noise_dbm is None else dbm_to_w(self.noise_dbm)

    def consumed_w(self, coefficients: Array, radiated_w: Array) -> Array:
        return radiated_w / self.amplifier_efficiency
