"""The keys that say where the members of a group start, and how they move."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from netsim.movement import MovementFile
from netsim.scenario.base import Metres, Name, Section, key, one_of
from netsim.scenario.models.mobility import GaussMarkov, RandomWalk, RandomWaypoint, Static

MobilityModel: Any = one_of(Static, RandomWalk, RandomWaypoint, GaussMarkov)


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("give the lower bound first")
    return pair


Span = Annotated[tuple[Metres, Metres], AfterValidator(_rising)]
Radius = Annotated[float, Field(ge=0, le=1e7)]
HEIGHT_M = 1.5  # of whatever gives no other


class Area(Section):
    """A rectangle on the ground."""

    x: Span = key("[lowest, highest]")
    y: Span = key("[lowest, highest]")


class Ring(Section):
    """A ring on the ground, or a disc."""

    radius_m: Annotated[tuple[Radius, Radius], AfterValidator(_rising)] = key("[inner, outer]")
    centre_m: tuple[Metres, Metres] | None = key("x and y; if absent, each user's ring is round its station", None)


class Placement(Section):
    """Where a group is dropped, and how it moves."""

    count: int | None = key("how many", None, ge=0, le=10_000)
    area_m: Area | None = key("a rectangle in which they are dropped, uniformly, and stay", None)
    ring: Ring | None = key("likewise, a ring", None)
    cells: Name | None = key("likewise, the cells of this group with a `layout`; if absent, of users' `station`", None)
    min_distance_m: Radius | None = key("over cells: the least distance from a site, along the ground", None)
    positions_m: tuple[Annotated[tuple[Metres, ...], Field(min_length=2, max_length=3)], ...] | None = key(
        "listed starting points, [x, y] or [x, y, z]", None
    )
    placement_seed: int | None = key("gives every episode the same drop", None, ge=0)
    height_m: Metres | None = key("if absent, the listed or recorded height, or else 1.5", None)
    mobility: MobilityModel = key("how they move", Static())
    movement: MovementFile | None = key("a movement file, in place of the drop and `mobility`", None)

    @property
    def moves(self) -> bool:
        """By itself: it may also be carried along by its station."""
        return self.movement is not None or self.mobility.model != "static"

    @property
    def is_dropped(self) -> bool:
        return self.movement is None and self.positions_m is None

    @property
    def rings_station(self) -> bool:
        return self.is_dropped and self.ring is not None and self.ring.centre_m is None
