"""The outlines of a scenario's cells, rings and buildings, for the map and the viewer."""

import numpy as np

from netsim.network.path_files import PREFIX
from netsim.physics.ground import as_points
from netsim.physics.hexagons import NEIGHBOURS
from netsim.scenario import Scenario
from netsim.trace.file import TraceFile

_CIRCLE = np.exp(2j * np.pi * np.arange(73) / 72)
_HEXAGON = np.append(NEIGHBOURS, 1) * np.exp(1j * np.pi / 6) / 3**0.5  # for a spacing of 1


def outlines_m(scenario: Scenario) -> list[np.ndarray]:
    """Lines, [n, 2] each: every hexagon, the borders between its sectors, and the edges of rings round a point."""
    lines_m: list[np.ndarray] = []
    for layout in (station.layout for station in scenario.stations.values() if station.layout):
        shapes = [_HEXAGON, *([np.array([0, corner]) for corner in _HEXAGON[1:6:2]] if layout.sectors > 1 else [])]
        lines_m += [complex(x, y) + layout.spacing_m * shape for x, y, _ in layout.positions_m() for shape in shapes]
    for group in (scenario.stations | scenario.users).values():
        if group.ring and group.ring.centre_m and group.is_dropped:
            lines_m += [
                complex(*group.ring.centre_m) + radius_m * _CIRCLE for radius_m in group.ring.radius_m if radius_m
            ]
    return [as_points(line_m) for line_m in lines_m]


def buildings_m(trace: TraceFile) -> list[np.ndarray]:
    """The walls of a ray-traced scene, [n, 2] each. A whole building's end where they began."""
    name = f"channels/{PREFIX}outline"
    if f"{name}_m" not in trace:
        return []
    lines_m = np.split(trace.read(f"{name}_m")[0, :, :2].astype(float), trace.read(f"{name}_corners")[0].cumsum())
    return [line_m for line_m in lines_m if len(line_m)]


def areas(scenario: Scenario) -> list[dict]:
    """The rectangle of each group that has one, with its role."""
    roles = [(one, one.role) for one in scenario.stations.values()]
    groups = [*roles, *((one, scenario.role_of(one)) for one in scenario.users.values())]
    return [{"x": group.area_m.x, "y": group.area_m.y, "role": role} for group, role in groups if group.area_m]
