"""Scenarios that release 0.1.0 stored, in traces and training folders of format version 1."""

import itertools
import math
from typing import Any

from netsim.physics.tdl import rms_spread_s
from netsim.physics.units import LIGHT_MPS
from netsim.scenario.channels import FREE_SPACE, Channels, LinkClass, Override, Taps
from netsim.scenario.schema import Scenario

# What 0.1.0 stored for keys that a file left out, and that now follow from other keys.
_OLD_DEFAULTS = {
    "control_s": 0,
    "decorrelation_m": 50,
    "fading": "none",
    "taps": Taps().model_dump(),
    "induced_power_w": 88.63,
    "induced_speed_mps": 4.03,
}


def same_file_today(stored: dict[str, Any], today: dict[str, Any]) -> dict[str, Any]:
    """A stored scenario, without the differences from today's that the same scenario file would give."""
    return _without_old_defaults(Scenario.model_validate(stored).as_data(), today)


def _without_old_defaults(stored: Any, today: Any) -> Any:
    if not (isinstance(stored, dict) and isinstance(today, dict)):
        return stored
    kept = {key: value for key, value in stored.items() if key in today or _OLD_DEFAULTS.get(key) != value}
    return {key: _without_old_defaults(value, today.get(key)) for key, value in kept.items()}


def as_it_ran(scenario: Scenario) -> Scenario:
    """With explicit settings in place of what 0.1.0 did by default, or did whatever the file said."""
    channels, overrides = scenario.channels, {}
    ends = scenario.ends
    hops = itertools.product(scenario.stations, scenario.surfaces)
    for first, second in dict.fromkeys([*hops, *itertools.product(ends, scenario.users)]):
        is_hop = second in scenario.surfaces
        changes = (
            _hop(scenario, first, second) if is_hop else _to_users(channels, first, second, bool(ends[first].mount))
        )
        if changes:
            names = [name for name, one in channels.overrides.items() if set(one.between) == {first, second}]
            overrides[names[-1] if names else f"{first} to {second}"] = Override(between=(first, second), **changes)
    classes = {name: _unscaled(getattr(channels, name)) for name in ("air_ground", "ground_ground")}
    channels = channels.model_copy(update=classes | {"overrides": overrides, "path_delay": False})
    time = scenario.time.model_copy(update={"report_wait_s": 0.0})
    return scenario.model_copy(update={"channels": channels, "time": time})


def _to_users(channels: Channels, end: str, group: str, airborne: bool) -> dict[str, Any]:
    """An override's taps or Rician factor did not turn fading on."""
    changes, link = channels.changes(end, group), channels.air_ground if airborne else channels.ground_ground
    if changes.keys() & {"rician_k_db", "taps"}:
        return changes | {
            "fading": changes.get("fading", link.fading),
            "taps": _unscaled(link.model_copy(update=changes)).taps,
        }
    return changes


def _hop(scenario: Scenario, station: str, surface: str) -> dict[str, Any]:
    """It had no shadowing, faded only with a Rician factor, and was free space in the near field."""
    changes = scenario.channels.changes(station, surface)
    idle = {"shadowing_db", "taps"} | (set() if "rician_k_db" in changes else {"fading"})
    changes = {key: value for key, value in changes.items() if key not in idle}
    source, mirror = scenario.stations[station], scenario.surfaces[surface]
    if source.position_m and mirror.position_m:
        near = math.dist(source.position_m, mirror.position_m) < mirror.near_field_m(
            LIGHT_MPS / scenario.spectrum.carrier_hz
        )
        return changes | FREE_SPACE if near else changes
    on_one_airframe = source.mount == mirror.mount
    return {key: value for key, value in changes.items() if not (on_one_airframe and key in FREE_SPACE)}


def _unscaled(link: LinkClass) -> LinkClass:
    """TDL-D and E kept their delays under another Rician factor, which changed their spread."""
    taps = link.taps or Taps()
    delays_s, powers, own_share = taps.table()
    share = link.profile()[2]
    if not own_share or link.rician_k_db is None or share == 1:
        return link
    taps = taps.model_copy(update={"spread_s": rms_spread_s(delays_s, powers, share)})
    return link.model_copy(update={"taps": taps})
