"""Whether a surface can ever face a station and a user, going by boxes that hold every place where each can be."""

import math
from collections.abc import Sequence

import numpy as np

from netsim.physics.geometry import IN_PLANE
from netsim.scenario.grounds import ground_of
from netsim.scenario.nodes import Station
from netsim.scenario.placement import HEIGHT_M, Placement
from netsim.scenario.schema import Scenario
from netsim.scenario.surfaces import Surface

_ANYWHERE = (-math.inf, math.inf)


def all_behind(scenario: Scenario, surface: Surface, ignored: str = "") -> str | None:
    """ "station" or "user", if none of them can ever be in front of this surface. One role can be `ignored`."""
    if scenario.wrap_period_m:
        return None  # there are copies on every side
    normal, own_m = np.array(surface.facing), _bounding_box_m(scenario, surface)

    def can_face(box_m: np.ndarray, seen_from_m: np.ndarray) -> bool:
        furthest_m = np.where(normal > 0, box_m[:, 1] - seen_from_m[:, 0], box_m[:, 0] - seen_from_m[:, 1])
        ahead_m = furthest_m[normal != 0] @ normal[normal != 0]
        return bool(ahead_m > (-IN_PLANE if surface.element.isotropic else 0))

    if not any(
        can_face(_box_m(station.offset_m), _box_m(surface.offset_m))
        if surface.mount and station.mount == surface.mount
        else can_face(_bounding_box_m(scenario, station), own_m)
        for station in scenario.each_station().values()
        if station.role != ignored
    ):
        return "station"
    if surface.mode.model not in ("passive", "active"):  # it may serve those behind it
        return None
    groups = (group for group in scenario.users.values() if group.role != ignored)
    in_front = any(can_face(box_m, own_m) for group in groups for box_m in _group_boxes_m(scenario, group))
    return None if in_front else "user"


def _box_m(point_m: Sequence[float]) -> np.ndarray:
    """[3, 2]: the lowest and highest x, y and z."""
    return np.array([point_m, point_m], float).T


def _bounding_box_m(scenario: Scenario, node: Station | Surface) -> np.ndarray:
    if isinstance(node, Station) and node.portable:
        boxes_m = np.array(_group_boxes_m(scenario, node))
        return np.stack([boxes_m[..., 0].min(0), boxes_m[..., 1].max(0)], -1)
    if node.mount is None:
        return _box_m(node.position_m or ())
    uav = scenario.uavs[node.mount]
    heights_m = _ANYWHERE if uav.movement or not uav.start_m else uav.altitude_m or (uav.start_m[2],) * 2
    return np.array([_ANYWHERE, _ANYWHERE, heights_m]) + _box_m(node.offset_m)


def _group_boxes_m(scenario: Scenario, group: Placement) -> list[np.ndarray]:
    """Boxes that hold every place where these users can be."""
    if group.movement:
        return [np.array([_ANYWHERE, _ANYWHERE, (0, math.inf)])]
    boxes_m = [_box_m((*point_m, HEIGHT_M)[:3]) for point_m in group.positions_m or [(0, 0)]]
    for box_m in boxes_m:
        if group.height_m is not None:
            box_m[2] = group.height_m
        if group.positions_m is None or group.moves:
            ground = ground_of(scenario, group)
            box_m[:2] = _ANYWHERE if group.rings_station else np.stack([ground.low_m, ground.high_m], -1)
    return boxes_m
