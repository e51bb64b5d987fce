"""Movement files, sampled at a scenario's slots."""

from dataclasses import dataclass

import numpy as np

from netsim.errors import InputError
from netsim.movement import Movement, MovementFile, read_movement
from netsim.movement.frame import NEAR_GROUND_M
from netsim.scenario import Scenario
from netsim.scenario.models.airframe import FixedWing
from netsim.scenario.placement import HEIGHT_M

MAX_SAMPLES = 20_000_000
HIGHEST_USER_M = 300.0  # where 3GPP's models of aerial users end


@dataclass(frozen=True)
class Track:
    """Two samples past the last slot give its velocity and acceleration."""

    ids: tuple[str, ...]
    position_m: np.ndarray  # [T + 2, n, 3]
    present: np.ndarray  # [T + 2, n]


Tracks = dict[tuple[str, str], Track]  # by ("stations", "users" or "uavs", name)


def read_tracks(scenario: Scenario) -> Tracks:
    tracks = {}
    for kind in ("users", "stations"):
        for name, group in getattr(scenario, kind).items():
            if group.movement is not None:
                tracks[kind, name] = _group(scenario, kind, name, group.movement)
    for name, uav in scenario.uavs.items():
        if uav.movement is not None:
            tracks["uavs", name] = _flight(scenario, name, uav.movement)
    return tracks


def _sampled(scenario: Scenario, path: tuple[str, ...], source: MovementFile) -> tuple[Track, Movement]:
    try:
        movement = read_movement(source)
    except InputError as error:
        raise scenario.fault(path, str(error)) from None
    slots = scenario.time.slots
    if slots * len(movement.ids) > MAX_SAMPLES:
        raise scenario.fault(
            path, f"{len(movement.ids):,} nodes x {slots:,} slots is past the limit of {MAX_SAMPLES:,}"
        )
    position_m, present = movement.sample(np.arange(slots + 2) * scenario.time.slot_s)
    if not present[:slots].any():
        raise scenario.fault(path, "no node is present during the mission; set start_s to a time that the file covers")
    return Track(movement.ids, np.array(position_m), present), movement


def _group(scenario: Scenario, kind: str, name: str, source: MovementFile) -> Track:
    group, path = getattr(scenario, kind)[name], (kind, name, "movement")
    height_m, (track, movement) = group.height_m, _sampled(scenario, path, source)
    if kind == "stations" and group.count != len(track.ids):
        raise scenario.fault((kind, name, "count"), f"is {group.count}, but {len(track.ids)} stations are recorded")
    if height_m is None and movement.has_height:
        z_m = movement.points_m[:, 2]
        remedy = f"for {kind} on the ground set height_m, and for {kind} in the air {_give_ground(movement)}"
        if movement.elevations and (reach_m := np.abs(z_m).max()) > NEAR_GROUND_M:
            raise scenario.fault(path, f"{reach_m:.0f} m of its elevations could be terrain or a flight; {remedy}")
        if source.ground_m is None and z_m.min() > HIGHEST_USER_M:
            raise scenario.fault(path, f"its lowest height is {z_m.min():g} m, like one above the sea; {remedy}")
        if not movement.elevations:
            _keep_above_ground(scenario, path, track, remedy)
            return track
    track.position_m[..., 2] = HEIGHT_M if height_m is None else height_m
    return track


def _give_ground(movement: Movement) -> str:
    return f"give the ground's level as the third value of {'origin_deg' if movement.origin_deg else 'origin_m'}"


def _keep_above_ground(scenario: Scenario, path: tuple[str, ...], track: Track, remedy: str) -> None:
    z_m = track.position_m[..., 2]
    for slot, node in np.argwhere((z_m < -1e-6)[:-1] & track.present[:-1])[:1]:
        where = f"{-z_m[slot, node]:.3g} m under the ground at {slot * scenario.time.slot_s:g} s of the mission"
        raise scenario.fault(path, f"node {track.ids[node]!r} is {where}; {remedy}")
    z_m[z_m < 0] = 0  # rounding, absent nodes, and the sample past the mission


def _flight(scenario: Scenario, name: str, source: MovementFile) -> Track:
    uav, path, time = scenario.uavs[name], ("uavs", name, "movement"), scenario.time
    track, movement = _sampled(scenario, path, source)
    if len(track.ids) != 1:
        raise scenario.fault(path, f"a UAV follows one node; choose it with `nodes` from {', '.join(track.ids[:10])}")
    covered = track.present[: time.slots + 1, 0]
    if not covered.all():
        raise scenario.fault(path, f"the flight has no position at {covered.argmin() * time.slot_s:g} s of the mission")
    if movement.elevations and movement.points_m[:, 2].max() < 2:
        raise scenario.fault(
            path, f"its elevations show no take-off, so its height is unknown; {_give_ground(movement)}"
        )
    if not movement.has_height:
        if uav.start_m is None:
            raise scenario.fault(path, "the file has no heights; give start_m, whose z is then the altitude")
        track.position_m[..., 2] = uav.start_m[2]
    _keep_above_ground(scenario, path, track, f"leave that part out, or {_give_ground(movement)}")
    if not track.present[-1, 0]:  # the log ends with the mission: fly on, so that it does not seem to stop dead
        track.position_m[-1] = 2 * track.position_m[-2] - track.position_m[-3]
    speed_mps = np.linalg.norm(np.diff(track.position_m[:-1, 0], axis=0), axis=-1) / time.slot_s
    slow = speed_mps < uav.min_speed_mps - 1e-9
    if isinstance(uav.airframe, FixedWing) and slow.any():
        raise scenario.fault(
            path,
            f"a fixed wing cannot hover, but this flight is below {uav.min_speed_mps:g} m/s in {slow.sum()} of "
            f"{time.slots} slots, first at {slow.argmax() * time.slot_s:g} s; use airframe: {{model: rotary-wing}}",
        )
    return track
