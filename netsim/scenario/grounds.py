"""The ground of each group, and the rules for the keys that give it."""

import math

import numpy as np

from netsim.physics import hexagons
from netsim.physics.ground import Ground
from netsim.scenario.models.mobility import RandomWaypoint
from netsim.scenario.nodes import Station
from netsim.scenario.placement import Placement
from netsim.scenario.schema import Key, Scenario, entry_of


def ground_of(scenario: Scenario, group: Placement) -> Ground:
    """A ring round a station has its centre at 0."""
    if group.area_m:
        return Ground(*np.array([group.area_m.x, group.area_m.y]).T)
    if group.ring and group.is_dropped:
        return Ground.ring(group.ring.centre_m or (0.0, 0.0), *group.ring.radius_m)
    if names := cells_of(scenario, group):
        layout = scenario.stations[entry_of(names[0])].layout
        assert layout is not None
        each = scenario.each_station().items()
        points_m = [one.position_m for name, one in each if {name, entry_of(name)} & {*names}]
        sites_m = np.array(list(dict.fromkeys(complex(*point_m[:2]) for point_m in points_m if point_m)))
        return Ground.cells(sites_m, layout.spacing_m, group.min_distance_m or 0.0)
    return Ground(np.full(2, -math.inf), np.full(2, math.inf))


def cells_of(scenario: Scenario, group: Placement) -> tuple[str, ...]:
    """The stations, or group of them, over whose cells a group is dropped. They are all of one layout."""
    if group.area_m or group.ring or not group.is_dropped:
        return ()
    names = (group.cells,) if group.cells else getattr(group, "stations", ())
    entries = [scenario.stations.get(entry) for entry in {entry_of(name) for name in names}]
    return names if len(entries) == 1 and entries[0] and entries[0].layout else ()


def check_placement(scenario: Scenario, path: Key, group: Placement) -> None:
    if group.movement is not None:
        return
    given = [name for name in ("area_m", "ring", "cells") if getattr(group, name)]
    if len(given) > 1:
        raise scenario.fault((*path, given[1]), f"give either {given[0]} or {given[1]} (null removes an inherited one)")
    if group.positions_m is not None:
        _listed(scenario, path, group)
        return
    cells = cells_of(scenario, group)
    if group.cells and not cells:
        grids = ", ".join(name for name, station in scenario.stations.items() if station.layout) or "none"
        raise scenario.fault((*path, "cells"), f"name a group of stations with a layout; the scenario has {grids}")
    if getattr(group, "paired", False):
        if not given:
            raise scenario.fault(
                path, "paired users need a ring, such as {radius_m: [10, 50]}; or area_m, positions_m or movement"
            )
    elif group.count is None or not (given or cells):
        raise scenario.fault(path, "give count and area_m, ring or cells; or positions_m; or movement")
    ground = ground_of(scenario, group)
    if ground.inner_m >= ground.apothem_m:
        reason = f"must be under {ground.apothem_m:g} m, which is half of the spacing"
        raise scenario.fault((*path, "min_distance_m"), reason)
    if group.moves and ground.inner_m == ground.outer_m:
        raise scenario.fault((*path, "ring", "radius_m"), "a ring with no width leaves no room for `mobility`")
    if group.rings_station:
        _round_station(scenario, (*path, "ring"), getattr(group, "stations", ()))


def check_station_placement(scenario: Scenario, path: Key, station: Station) -> None:
    if not station.portable:
        for name, field in Placement.model_fields.items():
            if getattr(station, name) != field.default:
                raise scenario.fault((*path, name), "this key is for a group of stations with count or positions_m")
        return
    if station.layout:
        raise scenario.fault(
            (*path, "layout"), "it places the stations, so remove count, positions_m and movement with null"
        )
    if station.movement and station.count is None:
        raise scenario.fault((*path, "count"), "give the number of nodes in the movement file")
    if not station.members("") or station.count == 0:
        raise scenario.fault(path, "a group needs at least one station")
    if not station.movement and station.positions_m and station.count not in (None, len(station.positions_m)):
        reason = f"is {station.count}, but {len(station.positions_m)} stations are listed; null removes the count"
        raise scenario.fault((*path, "count"), reason)
    if not (station.position_m or station.mount):
        check_placement(scenario, path, station)


def _listed(scenario: Scenario, path: Key, group: Placement) -> None:
    if group.ring or group.cells:
        reason = "it drops them, so remove positions_m with null"
        raise scenario.fault((*path, "ring" if group.ring else "cells"), reason)
    if isinstance(group.mobility, RandomWaypoint) and group.area_m is None:
        raise scenario.fault((*path, "area_m"), "random waypoints need an area")
    if group.area_m is not None and group.moves:
        (west, east), (south, north) = group.area_m.x, group.area_m.y
        for index, (x, y, *_) in enumerate(group.positions_m or ()):
            if not (west <= x <= east and south <= y <= north):
                raise scenario.fault(
                    (*path, "positions_m", index), f"lies outside area_m, in which these {path[0]} move"
                )


def _round_station(scenario: Scenario, path: Key, stations: tuple[str, ...]) -> None:
    if not stations:
        raise scenario.fault((*path, "centre_m"), "this key is required, since they have no station to be round")
    for name in stations:
        if scenario.stations[entry_of(name)].mount:
            raise scenario.fault((*path, "centre_m"), f"this key is required, since {name} flies")


def check_wraparound(scenario: Scenario) -> None:
    """What stood outside the cells would be heard as if it stood among them."""
    layouts = {name: one.layout for name, one in scenario.stations.items() if one.layout and one.layout.wraparound}
    if not layouts:
        return
    (first, layout), *others = layouts.items()
    for name, other in others:
        if other.period_m != layout.period_m:
            raise scenario.fault(
                ("stations", name, "layout"), f"it must wrap round as {first} does: give it the same grid"
            )
    sites, centre_m = hexagons.sites(layout.hex), complex(*layout.centre_m)
    for name, node in (scenario.each_station() | scenario.surfaces).items():
        if node.position_m and entry_of(name) not in layouts:
            site = hexagons.nearest_site((complex(*node.position_m[:2]) - centre_m) * (1 - 1e-9) / layout.spacing_m)
            if abs(sites - site).min() > 0.5:
                path = "surfaces" if name in scenario.surfaces else "stations", entry_of(name)
                raise scenario.fault(
                    path, f"{name} stands outside the cells of {first}, and with wraparound there is no outside"
                )
