"""Rules that a scenario can break and still run, but with results that mean nothing."""

import itertools
import math

from netsim.scenario.models.pathloss import Tr38901
from netsim.scenario.reach import out_of_reach
from netsim.scenario.schema import Key, Scenario


def check_plausible(scenario: Scenario) -> None:
    """Raise an InputError for the first that it breaks."""
    _above_ground(scenario)
    _masts_only(scenario)
    _in_reach(scenario)
    _airspace(scenario)


def _above_ground(scenario: Scenario) -> None:
    heights_m: dict[Key, float] = {}
    lowest_m = {}
    for name, uav in scenario.uavs.items():
        if uav.start_m is not None:
            heights_m["uavs", name, "start_m"] = lowest_m[name] = uav.start_m[2]
        if uav.altitude_m is not None:
            heights_m["uavs", name, "altitude_m"] = lowest_m[name] = uav.altitude_m[0]
    for kind in ("stations", "surfaces"):
        for name, node in getattr(scenario, kind).items():
            if node.position_m is not None:
                heights_m[kind, name, "position_m"] = node.position_m[2]
            elif layout := getattr(node, "layout", None):
                heights_m[kind, name, "layout", "height_m"] = layout.height_m
            elif node.mount in lowest_m:
                heights_m[kind, name, "offset_m"] = lowest_m[node.mount] + node.offset_m[2]
    for kind in ("stations", "users"):
        for name, group in getattr(scenario, kind).items():
            heights_m[kind, name, "height_m"] = group.height_m or 0
            for index, point_m in enumerate(group.positions_m or ()):
                heights_m[kind, name, "positions_m", index] = (*point_m, 0)[2]
    for path, height_m in heights_m.items():
        if height_m < 0:
            raise scenario.fault(path, f"that is {-height_m:g} m under the ground; z is the height above it")


def _masts_only(scenario: Scenario) -> None:
    """3GPP's models are for a mast. From above, they all but rule out the line of sight that is nearly certain."""
    channels = scenario.channels
    for name, node in scenario.ends.items():
        if node.mount is None:
            continue
        links = {group: channels.to_users(name, group, True) for group in scenario.users}
        for other, surface in scenario.surfaces.items() if name in scenario.stations else ():
            links[other] = channels.hop(name, other, True, surface.mount == node.mount)
        for other, link in links.items():
            if isinstance(link.path_loss, Tr38901):
                reason = (
                    f"{link.path_loss.model} is for a mast, but {name} flies; use al-hourani from {name} to {other}"
                )
                raise scenario.fault((*channels.written(link.path_loss, name, other, True), "model"), reason)


def _in_reach(scenario: Scenario) -> None:
    for name, uav in scenario.uavs.items():
        has_mission = uav.movement is None and uav.destination_m is not None
        if has_mission and (reason := out_of_reach(uav, scenario.time.slots, scenario.time.slot_s)):
            raise scenario.fault(("uavs", name, "destination_m"), f"out of reach: {reason}")


def _airspace(scenario: Scenario) -> None:
    """A recorded flight is measured, but not refused."""
    airspace = scenario.airspace
    if airspace is None:
        return
    flown = {name: uav for name, uav in scenario.uavs.items() if uav.movement is None}
    for end in ("start_m", "destination_m"):
        points_m = {name: getattr(uav, end) for name, uav in flown.items() if getattr(uav, end) is not None}
        for (name, point_m), (label, zone) in itertools.product(points_m.items(), airspace.no_fly.items()):
            if (depth_m := zone.radius_m - math.dist(point_m[:2], zone.centre_m)) > 0:
                raise scenario.fault(("uavs", name, end), f"is {depth_m:.4g} m inside the no-fly zone {label}")
        for (first, first_m), (name, point_m) in itertools.combinations(points_m.items(), 2):
            if (apart_m := math.dist(first_m, point_m)) < airspace.min_separation_m:
                least = f"airspace.min_separation_m is {airspace.min_separation_m:g}"
                raise scenario.fault(("uavs", name, end), f"is {apart_m:.4g} m from {first}'s, but {least}")
