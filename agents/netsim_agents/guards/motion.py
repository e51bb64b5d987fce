"""Where users, stations and surfaces will be when a command takes effect, and how wrong that may be."""

from typing import NamedTuple

import numpy as np

from netsim import Network, Observation
from netsim.compiled import formula, kernel
from netsim.control.observation import each_array
from netsim.physics.arrays import Array, at_least, length, read_only, to_numpy
from netsim.physics.geometry import distance_m as between_m
from netsim.scenario import entry_of

_AT_REST = 0.0, 0.0, 0.0


class Motion(NamedTuple):
    users_m: np.ndarray  # [..., U, 3]
    ends_m: np.ndarray  # [..., E, 3]
    distance_m: np.ndarray  # [..., U, E], at least 1
    moved_m: np.ndarray  # [..., U, E, 2]: how far a link's user, and its other end, have come since the report
    slack_m: np.ndarray  # [..., U, E]: how far the two together may be from where they are expected
    age_s: np.ndarray  # [..., U]: of each report, at the command's first use
    hold_s: float  # for how much longer the command may stand


def _stated_mps(network: Network, name: str) -> float:
    model = network.mobility.get(entry_of(name))
    return float(getattr(model, "max_speed_mps", getattr(model, "mean_speed_mps", 0.0)))


def _station_speed_mps(network: Network) -> np.ndarray:
    return np.array([_stated_mps(network, name) for name in network.stations.names])


def usual_speed_mps(network: Network) -> np.ndarray:
    """[U]: the speed that each user's mobility model states, or 0; with its station's, if it goes along with that."""
    speeds_mps = [
        _stated_mps(network, name)
        + max(_stated_mps(network, one) for one in ("", *group.stations)) * group.rings_station
        for name, group in network.scenario.users.items()
    ]
    return read_only(np.array(speeds_mps)[network.users.group])


def _max_acceleration_mps2(network: Network) -> np.ndarray:
    return np.array([uav.max_acceleration_mps2 for uav in network.uavs.specs], float)


def extrapolated(obs: Observation, lag: int, hold: int) -> Motion:
    """For a command that takes effect in `lag` slots, and may stand for `hold` more."""
    network, reports, slot_s = obs.network, obs.users, obs.network.scenario.time.slot_s
    uavs_mps = to_numpy(obs.uavs.velocity_mps)
    portable, portable_m = obs.portable and each_array(to_numpy, obs.portable), None
    if portable:
        news_s = np.where(portable.slot >= 0, obs.slot - portable.slot + lag, 0) * slot_s
        portable_m = portable.position_m + portable.velocity_mps * news_s[..., None]
    ends_m = network.propagation.ends_m(to_numpy(obs.uavs.position_m) + uavs_mps * (lag * slot_s), portable_m)
    links = reports.gain.shape
    users_m, age_s = np.empty((*links[:-1], 3)), np.empty(links[:-1])
    motion = Motion(users_m, ends_m, np.empty(links), np.empty((*links, 2)), np.empty(links), age_s, hold * slot_s)
    reported = map(to_numpy, (reports.slot, reports.position_m, reports.velocity_mps, reports.ends_m))
    limits = network.shared(usual_speed_mps), network.shared(_max_acceleration_mps2), network.propagation.carrier
    _extrapolate(links[:-2], *reported, uavs_mps, *motion[:-1], obs.slot, lag, hold, float(slot_s), *limits)
    if portable:
        _allow_for_porters(network, motion, length(portable.velocity_mps), news_s)
    if network.propagation.wraps:
        motion.distance_m[...] = length(network.propagation.apart_m(users_m, ends_m[..., None, :, :])).clip(1)
    return motion


def _allow_for_porters(network: Network, motion: Motion, speed_mps: np.ndarray, news_s: np.ndarray) -> None:
    """A portable station may turn as a user does, after the older of a link's report and its own news, [..., S]."""
    stations, slot_s = network.stations, network.scenario.time.slot_s
    age_s = np.maximum(motion.age_s[..., None], news_s[..., None, :])
    since_mps = motion.moved_m[..., : len(stations), 1] / np.maximum(age_s, slot_s)  # it may have stopped since
    speed_mps = np.maximum(speed_mps[..., None, :], since_mps)
    slack_m = _turning_slack_m(speed_mps, network.shared(_station_speed_mps), age_s, motion.hold_s, slot_s)
    motion.slack_m[..., : len(stations)] += slack_m * stations.portable


@formula
def _turning_slack_m(speed_mps: Array, usual_mps: Array, age_s: Array, hold_s: float, slot_s: float) -> Array:
    """How far a walker may be from where its velocity would take it."""
    return (speed_mps + usual_mps) * at_least(age_s + hold_s - slot_s, 0.0) + speed_mps * hold_s


@kernel
def _extrapolate(
    measured: np.ndarray,
    users_then_m: np.ndarray,
    users_mps: np.ndarray,
    ends_then_m: np.ndarray,
    uavs_mps: np.ndarray,
    users_m: np.ndarray,
    ends_m: np.ndarray,
    distance_m: np.ndarray,
    moved_m: np.ndarray,
    slack_m: np.ndarray,
    age_s: np.ndarray,
    /,
    slot: int,
    lag: int,
    hold: int,
    slot_s: float,
    usual_mps: np.ndarray,
    max_acceleration_mps2: np.ndarray,
    carrier: np.ndarray,
) -> None:
    """A velocity holds for one slot. After it, a user or a UAV may turn, and during a hold they move on."""
    turning_s2 = slot_s**2 * (lag + hold) * (lag + hold - 1) / 2
    for user in range(len(measured)):
        ahead = (slot - measured[user] if measured[user] >= 0 else 0) + lag  # slots from measurement to first use
        age_s[user] = ahead * slot_s
        for axis in range(3):
            users_m[user, axis] = users_then_m[user, axis] + users_mps[user, axis] * (ahead * slot_s)
        speed_mps = between_m(users_mps[user], _AT_REST)
        user_slack_m = _turning_slack_m(speed_mps, usual_mps[user], age_s[user], hold * slot_s, slot_s)
        for end, uav in enumerate(carrier):
            distance_m[user, end] = max(between_m(users_m[user], ends_m[end]), 1.0)
            moved_m[user, end, 0] = speed_mps * ahead * slot_s
            moved_m[user, end, 1] = between_m(ends_m[end], ends_then_m[user % len(ends_then_m), end])
            slack_m[user, end] = user_slack_m
            if uav >= 0:
                uav_mps = between_m(uavs_mps[uav], _AT_REST)
                slack_m[user, end] += uav_mps * hold * slot_s + max_acceleration_mps2[uav] * turning_s2
