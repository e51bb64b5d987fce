"""The `surfaces` block of a scenario."""

import math
from typing import Any, Literal

from netsim.scenario.base import Decibels, Name, NotNegative, Point, Section, key, one_of
from netsim.scenario.models.surface import Active, Passive, Star
from netsim.scenario.nodes import CONTROLLER, CorrelationModel, Direction, Side

Mode: Any = one_of(Passive, Star, Active)


class Element(Section):
    """One element's pattern, which acts on both hops. It has no gain behind the surface."""

    pattern: Literal["cosine", "isotropic"] = key(
        "the cosine of the angle from the normal; or one gain everywhere in front, and in the surface's plane", "cosine"
    )
    gain_dbi: Decibels | None = key(
        "along the normal; if absent, 0 for isotropic, and for cosine that of its area, 4 pi spacing^2", None
    )
    spacing: float = key("between neighbours, in wavelengths", 0.5, ge=0.01, le=100)

    @property
    def isotropic(self) -> bool:
        return self.pattern == "isotropic"

    @property
    def peak_gain(self) -> float:
        if self.gain_dbi is not None:
            return 10 ** (self.gain_dbi / 10)
        return 1.0 if self.isotropic else 4 * math.pi * self.spacing**2


class Amplitude(Section):
    """An element's amplitude, (1 - minimum) ((sin(phase - offset) + 1) / 2)^exponent + minimum."""

    minimum: float = key("the lowest amplitude", 0.2, ge=0, le=1)
    exponent: float = key("the steepness", 1.6, gt=0, le=100)
    offset_rad: float = key("the phase offset", 0.43 * math.pi, ge=-7, le=7)


class Surface(Section):
    """A reflecting surface (IRS). Give `position_m` or `mount`."""

    position_m: Point | None = key("x, y, z of its centre, on a wall", None)
    mount: Name | None = key("the UAV that carries it", None)
    offset_m: Point = key("from the UAV's position", (0.0, 0.0, 0.5))
    elements: Side | tuple[Side, Side] = key("[rows, columns], or a number for the squarest grid")
    element: Element = key("each one's pattern, gain and spacing", Element())
    mode: Mode = key("passive, star, active, or your own netsim.SurfaceModel", Passive())
    normal: Direction | None = key("where it faces; down if on a UAV and absent", None)
    correlation: CorrelationModel | None = key("of the scattering at its elements; none if absent", None)
    phase_bits: int | None = key("phases are rounded to 2^bits values; continuous if absent", None, ge=1, le=8)
    amplitude: Amplitude | None = key("an amplitude that depends on the phase; ideal if absent", None)
    switching_s: float = key("the time from a command's arrival to its effect", 0.0, ge=0, le=1e8)
    element_power_w: NotNegative = key("drawn by each element, for total energy", 0.0)
    controller: str | None = key(CONTROLLER, None)

    @property
    def grid(self) -> tuple[int, int]:
        if not isinstance(self.elements, int):
            return self.elements
        rows = max(rows for rows in range(1, math.isqrt(self.elements) + 1) if self.elements % rows == 0)
        return rows, self.elements // rows

    @property
    def facing(self) -> Point:
        return self.normal or (0.0, 0.0, -1.0)

    def near_field_m(self, wavelength_m: float) -> float:
        """Its Fraunhofer distance, and at least 1 m."""
        diagonal_m = math.hypot(*self.grid) * wavelength_m * self.element.spacing
        return max(2 * diagonal_m**2 / wavelength_m, 1.0)
