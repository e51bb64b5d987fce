"""The blocks of a scenario that lay out many stations, and hand users over between them."""

from typing import Any, Literal, Self

from pydantic import model_validator

from netsim.physics import hexagons
from netsim.scenario.base import Metres, Point, Seconds, Section, key

_SECTOR_NORMALS = ((0.75**0.5, 0.5, 0.0), (-(0.75**0.5), 0.5, 0.0), (0.0, -1.0, 0.0))


class Layout(Section):
    """A group of like stations on a hexagonal grid, named NAME.0, NAME.1, ... from the centre outwards."""

    hex: int = key("the number of sites; 7, 19 and 37 make whole rings", ge=1, le=512)
    spacing_m: float = key("between neighbouring sites", gt=0, le=1e6)
    height_m: Metres = key("of every station", 25.0)
    centre_m: tuple[Metres, Metres] = key("x and y of the first site", (0.0, 0.0))
    sectors: Literal[1, 3] = key(
        "stations at each site; 3 have the sector pattern, and face 30, 150 and 270 degrees", 1
    )
    wraparound: bool = key("the network repeats beyond its edge, and every link takes the shortest way", False)

    @model_validator(mode="after")
    def _wraps_whole_rings(self) -> Self:
        if self.wraparound and hexagons.wrap_period(self.hex) is None:
            raise ValueError(f"wraparound needs whole rings, such as a hex of 7, 19 or 37, not {self.hex}")
        return self

    @property
    def period_m(self) -> complex:
        """x + jy from any point to one of its six nearest copies; 0 without wraparound."""
        return self.spacing_m * (hexagons.wrap_period(self.hex) or 0j) * self.wraparound

    def places(self) -> list[dict[str, Any]]:
        """The keys that set each station apart, site by site."""
        sectors = [{"pattern": "sector", "normal": normal} for normal in _SECTOR_NORMALS] if self.sectors > 1 else [{}]
        return [{"position_m": position_m, **sector} for position_m in self.positions_m() for sector in sectors]

    def positions_m(self) -> list[Point]:
        sites_m = complex(*self.centre_m) + self.spacing_m * hexagons.sites(self.hex)
        return [(site_m.real, site_m.imag, self.height_m) for site_m in sites_m.tolist()]


class Handover(Section):
    """When a user who has several stations changes from one to another."""

    hysteresis_db: float = key("strongest: by how much another station must beat the serving one", 0.0, ge=0, le=100)
    time_to_trigger_s: Seconds = key("for how long it must stay nearer or stronger", 0.0)
    interruption_s: Seconds = key("after a change the user gets nothing for this long, rounded up to slots", 0.0)
