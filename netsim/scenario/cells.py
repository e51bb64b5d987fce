"""The blocks of a scenario that lay out many stations, and hand users over between them."""

from netsim.physics import hexagons
from netsim.scenario.base import Metres, Point, Seconds, Section, key


class Layout(Section):
    """A group of like stations on a hexagonal grid, named NAME.0, NAME.1, ... from the centre outwards."""

    hex: int = key("the number of sites; 7, 19 and 37 make whole rings", ge=1, le=512)
    spacing_m: float = key("between neighbouring sites", gt=0, le=1e6)
    height_m: Metres = key("of every station", 25.0)
    centre_m: tuple[Metres, Metres] = key("x and y of the first site", (0.0, 0.0))

    def positions_m(self) -> list[Point]:
        sites_m = complex(*self.centre_m) + self.spacing_m * hexagons.sites(self.hex)
        return [(site_m.real, site_m.imag, self.height_m) for site_m in sites_m.tolist()]


class Handover(Section):
    """When a user who has several stations changes from one to another."""

    hysteresis_db: float = key("strongest: by how much another station must beat the serving one", 0.0, ge=0, le=100)
    time_to_trigger_s: Seconds = key("for how long it must stay nearer or stronger", 0.0)
    interruption_s: Seconds = key("after a change the user gets nothing for this long, rounded up to slots", 0.0)
