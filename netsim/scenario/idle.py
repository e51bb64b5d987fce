"""Keys that are valid, but can have no effect beside the others."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from netsim.errors import InputError
from netsim.scenario.base import Section
from netsim.scenario.channel_file import NOWHERE
from netsim.scenario.channels import LinkClass, Override, Taps
from netsim.scenario.facing import all_behind
from netsim.scenario.grounds import cells_of
from netsim.scenario.models.pathloss import LogDistance
from netsim.scenario.nodes import Station, UserGroup
from netsim.scenario.placement import Area, Placement
from netsim.scenario.schema import Key, Scenario


class Idle(NamedTuple):
    path: Key
    reason: str
    given: bool = True  # False: it has its default, so there is nothing to say unless it is varied


def idle_notes(scenario: Scenario) -> list[str]:
    """A sentence for each key that was given and does nothing, or is probably a slip, with its file and line."""
    idle = [(path, f"has no effect: {reason}") for path, reason, given in _idle(scenario) if given]
    return [str(scenario.fault(path, reason)) for path, reason in (*idle, *_likely_slips(scenario))]


def require_effect(keys: Sequence[str], scenarios: Sequence[Scenario]) -> None:
    """Refuse to vary a dotted key that does nothing in any of the scenarios that it gives."""
    reasons = dict.fromkeys(keys, "")
    for scenario in scenarios:
        idle = {".".join(map(str, path)) + ".": reason for path, reason, _ in _idle(scenario)} if reasons else {}
        reasons = {key: reason for key in reasons for path, reason in idle.items() if f"{key}.".startswith(path)}
    for key, reason in reasons.items():
        raise InputError(f"--vary {key}: has no effect: {reason}")


def _likely_slips(scenario: Scenario) -> Iterator[tuple[Key, str]]:
    """These could be meant, so they may be varied."""
    for name, surface in () if scenario.channels.file else scenario.surfaces.items():
        for role in () if all_behind(scenario, surface) else ("jammer", "listener"):
            if behind := all_behind(scenario, surface, ignored=role):
                yield ("surfaces", name, "normal"), f"{name} faces away from every {behind} but the {role}s"
    control, duration_s = scenario.control, scenario.time.duration_s
    backhaul = control.backhaul
    if control.view != "delayed" and not scenario.nodes and (backhaul.delay_s or backhaul.jitter_s or backhaul.loss):
        reason = "has no effect unless a controller calls `send`; cells' news takes it only with control.view: delayed"
        yield ("control", "backhaul"), reason
    if backhaul.delay_s >= duration_s:
        reason = f"no message arrives, since it takes {backhaul.delay_s:g} s and an episode lasts {duration_s:g} s"
        yield ("control", "backhaul", "delay_s"), reason


def _keys(block: Any, path: Key, names: str, reason: str) -> Iterator[Idle]:
    for name in names.split():
        yield Idle((*path, name), reason, getattr(block, name) != type(block).model_fields[name].default)


def _idle(scenario: Scenario) -> Iterator[Idle]:
    for kind in ("stations", "surfaces"):
        for name, node in getattr(scenario, kind).items():
            if node.mount is None:
                yield from _keys(node, (kind, name), "offset_m", "it counts from a UAV, and this one is fixed")
    for name, station in scenario.stations.items():
        link_dbm, total_dbm = station.max_link_power_dbm, station.max_power_dbm
        if link_dbm is not None and total_dbm is not None and link_dbm > total_dbm:
            yield from _keys(station, ("stations", name), "max_link_power_dbm", "it is above max_power_dbm, the total")
        yield from _antenna(station, ("stations", name))
        if station.portable:
            yield from _placement(scenario, station, ("stations", name))
    for name, surface in scenario.surfaces.items():
        if not scenario.channels.file and (behind := all_behind(scenario, surface)):
            reason = f"{name} faces away from every {behind}, so it reflects nothing; turn its normal"
            yield from (
                idle._replace(given=idle.path[-1] == "elements")
                for idle in _keys(surface, ("surfaces", name), "elements phase_bits amplitude", reason)
            )
    stations = scenario.station_indices()
    for name, group in scenario.users.items():
        yield from _users(group, ("users", name))
        yield from _placement(scenario, group, ("users", name))
        yield from _association(group, ("users", name), len({i for one in group.stations for i in stations[one]}))
    if all(group.noise_dbm is not None for group in scenario.users.values()):
        yield from _keys(scenario.spectrum, ("spectrum",), "noise_dbm_per_hz", "every group gives its own noise_dbm")
    for name, uav in scenario.uavs.items():
        if uav.movement is not None:
            limits = "start_velocity_mps max_acceleration_mps2 altitude_m max_climb_mps controller"
            yield from _keys(uav, ("uavs", name), limits, "a recorded flight is followed as it is")
        elif uav.altitude_m is None:
            yield from _keys(uav, ("uavs", name), "max_climb_mps", "without altitude_m the flight is level")
        if uav.destination_m is None:
            yield from _keys(uav, ("uavs", name), "arrival_tolerance_m", "there is no destination_m")
    if scenario.airspace and len(scenario.uavs) < 2:
        yield from _keys(scenario.airspace, ("airspace",), "min_separation_m", "it takes two UAVs")
    if scenario.airspace and not scenario.uavs:
        yield from _keys(scenario.airspace, ("airspace",), "no_fly", "there is no UAV")
    if not scenario.uavs:
        yield from _keys(scenario.channels, ("channels",), "air_ground", "there is no UAV")
        yield from _keys(scenario.control, ("control",), "flight", "there is no UAV")
    if not scenario.surfaces:
        yield from _keys(scenario.control, ("control",), "surface", "there is no surface")
        yield Idle(("channels", "path_delay"), "there is no surface", given=False)
    if getattr(scenario.link, "sic", None) is not None and all(one.layers == 1 for one in scenario.stations.values()):
        yield from _keys(scenario.link, ("link",), "sic", "no station has several layers")
    yield from _channels(scenario)


def _antenna(station: Station, path: Key) -> Iterator[Idle]:
    if station.layout and station.layout.sectors > 1:
        yield from _keys(station, path, "normal", "each sector faces its own way")
        yield Idle((*path, "pattern"), "sectors have the sector pattern", given=False)
    elif station.pattern == "isotropic" and station.grid[0] == 1:
        yield from _keys(station, path, "tilt_deg", "a row of isotropic antennas is the same at any tilt")


def _users(group: UserGroup, path: Key) -> Iterator[Idle]:
    if group.noise_dbm is not None:
        yield from _keys(group, path, "noise_figure_db", "noise_dbm is the whole noise; null removes it")
    if group.sensing and group.sensing.false_alarm is not None:
        reason = "false_alarm sets the threshold; null removes it"
        yield from _keys(group.sensing, (*path, "sensing"), "detection snr_db", reason)
    if group.role == "listener":
        yield from _keys(group, path, "weight max_subchannels", "a listener is never served")
    if group.traffic.model == "full-buffer":
        yield from _keys(group, path, "queue", "these users have a full buffer; give them traffic")


def _placement(scenario: Scenario, group: Placement, path: Key) -> Iterator[Idle]:
    if group.movement is not None:
        unused = "mobility area_m ring cells positions_m placement_seed"
        yield from _keys(group, path, unused, f"these {path[0]} follow `movement`")
    elif group.positions_m is not None:
        yield from _keys(group, path, "placement_seed", f"these {path[0]} start at positions_m")
    if not cells_of(scenario, group):
        yield from _keys(group, path, "min_distance_m", f"these {path[0]} are not dropped over cells")


def _association(group: UserGroup, path: Key, stations: int) -> Iterator[Idle]:
    if stations < 2:
        yield from _keys(group, path, "association handover", "these users have no choice of station")
        return
    if group.association == "paired":
        yield from _keys(group, path, "handover", "a paired user keeps its station")
        return
    if group.association != "strongest":
        yield from _keys(group.handover, (*path, "handover"), "hysteresis_db", "it is for association: strongest")
    if group.association == "commanded":
        yield from _keys(group.handover, (*path, "handover"), "time_to_trigger_s", "a command is obeyed at once")


def _channels(scenario: Scenario) -> Iterator[Idle]:
    channels, ends = scenario.channels, scenario.ends
    if channels.file:
        unused = "air_ground ground_ground overrides path_delay"
        yield from _keys(channels, ("channels",), unused, "the channels come from a file; null removes it")
        yield from _correlations(scenario, list(ends), "the channels come from a file")
        if not scenario.surfaces:
            yield from _keys(channels.file, ("channels", "file"), "incident reflected", "there is no surface")
        if channels.file.holds_arrays():
            yield from _with_arrays(scenario)
        return
    single = [name for name, end in ends.items() if end.grid == (1, 1)]
    yield from _correlations(scenario, single, "it takes several antennas or elements")
    classes: list[LinkClass | Override] = [channels.air_ground, channels.ground_ground, *channels.overrides.values()]
    if not any(map(_may_scatter, classes)):
        yield from _correlations(scenario, [name for name in ends if name not in single], "no link has any fading")
    walking = scenario.moving()
    moving = walking | {name for name, end in ends.items() if end.mount}
    links: list[tuple[Key, Section, bool]] = [
        (("channels", "air_ground"), channels.air_ground, True),
        (("channels", "ground_ground"), channels.ground_ground, bool(walking)),
    ]
    links += [
        (("channels", "overrides", name), one, bool(moving & {*one.between}))
        for name, one in channels.overrides.items()
    ]
    has_doppler = any(dict(link)["doppler_hz"] for _, link, _ in links)  # an override inherits it, or lends it
    for path, link, moves in links:
        given = dict(link)
        if given["fading"] == "none":
            yield from _keys(link, path, "rician_k_db taps", "fading is none")
        elif ends.keys() >= {*given.get("between", [""])}:
            yield from _keys(link, path, "taps", "a hop from a station to a surface has one tap")
        elif given["taps"] is not None:
            yield from _taps(given["taps"], (*path, "taps"))
        if given["fading"] not in ("jakes", None):
            yield from _keys(link, path, "doppler_hz", f"it is for jakes, and fading is {given['fading']}")
        if given["fading"] in ("jakes", "fixed") and not (moves or has_doppler):
            reason = "without doppler_hz, jakes fades as the ends move, and none does, so it is the same as fixed"
            yield Idle((*path, "fading"), reason, given["fading"] == "jakes")


def _with_arrays(scenario: Scenario) -> Iterator[Idle]:
    gains = {"stations": "normal tilt_deg pattern gain_dbi", "surfaces": "element", "users": "gain_dbi"}
    for kind, names in gains.items():
        for name, node in getattr(scenario, kind).items():
            yield from _keys(node, (kind, name), names, "the file's arrays already hold every gain and pattern")
    for name, group in scenario.users.items():
        if group.association == "nearest" and group.area_m == Area(**NOWHERE) and len(scenario.stations_of(group)) > 1:
            reason = "these users have no place, so the same station is always their nearest; use strongest"
            yield Idle(("users", name, "association"), reason)


def _may_scatter(link: LinkClass | Override) -> bool:
    """A path-loss model may deny a link its line of sight, which makes it fade."""
    described = link.fading or link.taps or link.rician_k_db is not None or link.doppler_hz is not None
    return link.fading != "none" and bool(described or not isinstance(link.path_loss, LogDistance | None))


def _correlations(scenario: Scenario, names: list[str], reason: str) -> Iterator[Idle]:
    for name in names:
        kind = "stations" if name in scenario.stations else "surfaces"
        yield from _keys(scenario.ends[name], (kind, name), "correlation", reason)


def _taps(taps: Taps, path: Key) -> Iterator[Idle]:
    if taps.profile != "exponential":
        yield from _keys(taps, path, "count spacing_s decay_taps", f"{taps.profile} has its own taps")
    elif taps.count == 1:
        yield from _keys(taps, path, "spacing_s decay_taps", "there is one tap; raise count")
