"""Rules that span several keys of a scenario."""

import math
from collections.abc import Collection

from netsim.errors import suggestion
from netsim.scenario.grounds import check_placement, check_station_placement, check_wraparound
from netsim.scenario.models.airframe import FixedWing
from netsim.scenario.nodes import Protection, Station, Uav, UserGroup
from netsim.scenario.schema import PARTS, Key, Scenario, entry_of
from netsim.scenario.surfaces import Surface
from netsim.scenario.timing import Timing

MAX_SLOTS = 10_000_000
MAX_STATIONS = 512
MAX_SAMPLES = 10**9


def check(scenario: Scenario) -> None:
    """Raise an InputError for the first rule that the scenario breaks."""
    _time(scenario)
    _names(scenario)
    for name, station in scenario.stations.items():
        _station(scenario, ("stations", name), station)
    stations = scenario.station_indices()
    if (count := 1 + max(map(max, stations.values()))) > MAX_STATIONS:
        raise scenario.fault(("stations",), f"{count:,} stations is past the limit of {MAX_STATIONS}")
    for name, surface in scenario.surfaces.items():
        _placed(scenario, ("surfaces", name), surface)
        if surface.mount is None and surface.normal is None:
            raise scenario.fault(("surfaces", name, "normal"), "a fixed surface needs the direction that it faces")
    for name, group in scenario.users.items():
        _served_by(scenario, ("users", name, "station"), group, stations)
        _users(scenario, ("users", name), group)
        _sensing(scenario, ("users", name, "sensing"), group)
    for name, uav in scenario.uavs.items():
        _uav(scenario, ("uavs", name), uav)
    check_wraparound(scenario)


def _time(scenario: Scenario) -> None:
    time = scenario.time
    periods: dict[Key, float | None] = {("control", part, "period_s"): scenario.part(part).period_s for part in PARTS}
    periods |= {("csi", "period_s"): scenario.csi.period_s, ("time", "duration_s"): time.duration_s}
    for path, span_s in periods.items():
        if span_s is not None and not math.isclose(span_s / time.slot_s, round(span_s / time.slot_s), rel_tol=1e-9):
            raise scenario.fault(path, f"{span_s:g} s is not a whole number of slots of {time.slot_s:g} s")
    if time.slots > MAX_SLOTS:
        raise scenario.fault(("time", "duration_s"), f"{time.slots:,} slots is past the limit of {MAX_SLOTS:,}")
    if time.sensing_s >= time.slot_s - 2e-9:
        raise scenario.fault(("time", "sensing_s"), f"must be shorter than the slot, {time.slot_s:g} s")
    for name in ("report_wait_s", "control_s"):
        if getattr(time, name) is not None and getattr(time, name) < time.sensing_s:
            raise scenario.fault(("time", name), "it counts from the slot's start, so it cannot be under sensing_s")
    if Timing(scenario).transmit_ns >= time.slot_ns - 1:
        name = "report_wait_s" if time.control_s is None else "control_s"
        raise scenario.fault(("time", name), "must be shorter than the slot")
    if time.control_s is not None and (time.report_wait_s or 0) > time.control_s:
        raise scenario.fault(("time", "report_wait_s"), "must not be longer than control_s")


def _exists(scenario: Scenario, path: Key, name: str, kind: str, known: Collection[str]) -> None:
    if name not in known:
        hint = suggestion(name, known, f"the scenario has {', '.join(known) or 'none'}")
        raise scenario.fault(path, f"there is no {kind} named {name!r}; {hint}")


def _names(scenario: Scenario) -> None:
    kinds: dict[str, str] = {}
    for kind in ("stations", "surfaces", "users"):
        for name in getattr(scenario, kind):
            if kinds.setdefault(name, kind) != kind:
                raise scenario.fault((kind, name), f"this name is also used under {kinds[name]}")
    for name in scenario.nodes.keys() & {*kinds, *scenario.uavs, "controllers"}:
        raise scenario.fault(("nodes", name), "messages and switches go by name, and this one is taken")
    if all(group.role == "listener" for group in scenario.users.values()):
        raise scenario.fault(("users",), "all are listeners; the network needs users to serve")
    for name, override in scenario.channels.overrides.items():
        path = ("channels", "overrides", name, "between")
        for end in override.between:
            _exists(scenario, path, end, "station, surface or user group", kinds)
        if kinds[override.between[0]] == kinds[override.between[1]]:
            raise scenario.fault(path, f"no link joins two {kinds[override.between[0]]}")


def _placed(scenario: Scenario, path: Key, node: Station | Surface) -> None:
    if (node.position_m is None) == (node.mount is None):
        raise scenario.fault(path, "give either position_m or mount (null removes an inherited one)")
    if node.mount is not None:
        _exists(scenario, (*path, "mount"), node.mount, "UAV", scenario.uavs)


def _station(scenario: Scenario, path: Key, station: Station) -> None:
    check_station_placement(scenario, path, station)
    if station.layout is None and not station.portable:
        _placed(scenario, path, station)
    elif station.position_m or station.mount:
        placing = "layout" if station.layout else "positions_m" if station.count is None else "count"
        raise scenario.fault((*path, placing), "it places the stations, so remove position_m and mount with null")
    if station.max_power_dbm is None and station.max_link_power_dbm is None and not station.power_levels_dbm:
        raise scenario.fault((*path, "max_power_dbm"), "give max_power_dbm, max_link_power_dbm or power_levels_dbm")
    if station.max_link_power_dbm is not None and station.power_levels_dbm:
        reason = "the highest of power_levels_dbm is already each link's cap; remove one of the two with null"
        raise scenario.fault((*path, "max_link_power_dbm"), reason)
    if station.role == "jammer" and (station.policy == "matched" or station.layers != 1):
        raise scenario.fault((*path, "role"), "a jammer serves nobody, so it has one layer and no matched policy")
    if station.policy == "matched" and (station.power_levels_dbm or station.controller):
        raise scenario.fault((*path, "policy"), "a matched station takes no power levels and no controller")
    if station.max_power_dbm is not None and min(station.power_levels_dbm, default=-math.inf) > station.max_power_dbm:
        raise scenario.fault((*path, "max_power_dbm"), "is below the lowest of power_levels_dbm")


def _served_by(scenario: Scenario, path: Key, group: UserGroup, known: dict[str, list[int]]) -> None:
    if (group.station is None) != (group.role == "listener"):
        reason = "this key is required" if group.station is None else "a listener has no station; null removes it"
        raise scenario.fault(path, reason)
    for name in group.stations:
        _exists(scenario, path, name, "station", known)
    several = len({index for name in group.stations for index in known[name]}) > 1 and group.association != "paired"
    for name in group.stations:
        station = scenario.stations[entry_of(name)]
        if station.role == "jammer":
            raise scenario.fault(path, f"{name} is a jammer, which serves nobody")
        if station.role != scenario.role_of(group):
            raise scenario.fault(path, "a user is primary or secondary, so its stations must all have one role")
        if several and station.policy == "matched":
            raise scenario.fault(path, f"{name} runs itself for fixed users, so it cannot take part in handovers")


def _users(scenario: Scenario, path: Key, group: UserGroup) -> None:
    role = scenario.role_of(group)
    if role == "listener" and group.traffic.model != "full-buffer":
        raise scenario.fault((*path, "traffic"), "a listener is never served, so it has no traffic")
    if group.protection != Protection() and role != "primary":
        raise scenario.fault((*path, "protection"), "only users of a primary station are protected")
    if group.queue.deadline_s is not None and group.queue.deadline_s < scenario.time.slot_s:
        raise scenario.fault((*path, "queue", "deadline_s"), "is shorter than a slot, so no packet could meet it")
    check_placement(scenario, path, group)


def _sensing(scenario: Scenario, path: Key, group: UserGroup) -> None:
    if group.sensing is None:
        return
    spectrum, sensing_s = scenario.spectrum, scenario.time.sensing_s
    if scenario.role_of(group) != "secondary":
        raise scenario.fault(path, "only secondary users sense")
    if not group.reports:
        raise scenario.fault(path, "results travel in reports, but these users have reports: false")
    if (group.sensing.subchannels or 0) > spectrum.subchannels:
        raise scenario.fault((*path, "subchannels"), f"the band has only {spectrum.subchannels}")
    if not sensing_s:
        raise scenario.fault(path, "there is no time to sense in; give time.sensing_s")
    if not 1 <= scenario.sensing_samples <= MAX_SAMPLES:
        taken = f"{sensing_s * spectrum.subchannel_hz:.3g} samples of a subchannel"
        raise scenario.fault(("time", "sensing_s"), f"gives {taken}, and a detector takes from 1 to {MAX_SAMPLES:,}")


def _uav(scenario: Scenario, path: Key, uav: Uav) -> None:
    if isinstance(uav.airframe, FixedWing) and uav.min_speed_mps <= 0:
        raise scenario.fault((*path, "min_speed_mps"), "a fixed wing cannot hover; give a minimum speed above 0")
    if uav.min_speed_mps > uav.max_speed_mps:
        raise scenario.fault((*path, "min_speed_mps"), "is above max_speed_mps")
    if uav.movement is not None:
        return
    if uav.start_m is None:
        raise scenario.fault((*path, "start_m"), "give start_m or movement")
    speed_mps = math.hypot(*uav.start_velocity_mps)
    if not uav.min_speed_mps - 1e-9 <= speed_mps <= uav.max_speed_mps + 1e-9:
        limits = f"{uav.min_speed_mps:g} to {uav.max_speed_mps:g} m/s"
        raise scenario.fault((*path, "start_velocity_mps"), f"a speed of {speed_mps:g} m/s is outside {limits}")
    if uav.start_velocity_mps[2]:
        raise scenario.fault((*path, "start_velocity_mps"), "a UAV starts in level flight")
    low_m, high_m = uav.altitude_m or (uav.start_m[2], uav.start_m[2])
    for name, point in (("start_m", uav.start_m), ("destination_m", uav.destination_m)):
        if point is not None and not low_m <= point[2] <= high_m:
            raise scenario.fault((*path, name), f"its height is outside altitude_m, {low_m:g} to {high_m:g} m")
