"""The loops behind the default observation, which turn reports into scaled numbers."""

from typing import Any

import numpy as np

from netsim.compiled import formula, kernel
from netsim.physics.arrays import TINY, abs2, modulus, phase_of, scaled
from netsim.physics.kinematics import direction, split


@formula
def decades(ratio: Any) -> Any:
    """0 for nothing, and about 1 for each 40 dB."""
    return np.log10(1 + ratio) / 4


@kernel
def describe_users(
    measured: np.ndarray,
    position_m: np.ndarray,
    gain: np.ndarray,
    rate_bps: np.ndarray,
    serving: np.ndarray,
    place: np.ndarray,
    state: np.ndarray,
    /,
    slot: int,
    centre_m: np.ndarray,
    unit_m: float,
    each_w: np.ndarray,
    noise_w: np.ndarray,
    bandwidth_hz: float,
) -> None:
    """`state` [3, U] takes each user's freshness, SNR and rate."""
    for user, station in enumerate(serving):
        known = measured[user] >= 0
        for axis in range(2):
            place[user, axis] = known * (position_m[user, axis] - centre_m[axis]) / unit_m
        state[0, user] = known / (1 + slot - measured[user])
        state[1, user] = decades(gain[user, station] * each_w[station] / noise_w[user]) if station >= 0 else 0.0
        state[2, user] = np.log1p(rate_bps[user] / bandwidth_hz)


@kernel
def describe_flight(
    position_m: np.ndarray,
    velocity_mps: np.ndarray,
    energy_j: np.ndarray,
    measured: np.ndarray,
    users_m: np.ndarray,
    places: np.ndarray,
    state: np.ndarray,
    /,
    uavs: np.ndarray,
    users: np.ndarray,
    homes_m: np.ndarray,
    has_home: np.ndarray,
    top_mps: np.ndarray,
    battery_j: np.ndarray,
    left_s: float,
    unit_m: float,
) -> None:
    """`places` [V, 1 + X, 2] takes home and the users, ahead and left; `state` [3, V] speed, haste and battery."""
    for row, uav in enumerate(uavs):
        here_m, flat_mps = split(position_m[uav])[0], split(velocity_mps[uav])[0]
        to_own_frame = direction(flat_mps).conjugate() / unit_m
        way_home_m = homes_m[uav] - here_m if has_home[uav] else 0j
        home = way_home_m * to_own_frame
        places[row, 0, 0], places[row, 0, 1] = home.real, home.imag
        for column, user in enumerate(users):
            if measured[user] >= 0:
                place = (split(users_m[user])[0] - here_m) * to_own_frame
                places[row, 1 + column, 0], places[row, 1 + column, 1] = place.real, place.imag
        state[0, row] = modulus(flat_mps) / top_mps[uav]
        state[1, row] = min(modulus(way_home_m) / left_s / top_mps[uav], 2.0)
        state[2, row] = energy_j[uav] / battery_j[uav]


@kernel
def describe_paths(
    taps: np.ndarray,
    incident: np.ndarray,
    serving: np.ndarray,
    paths: np.ndarray,
    /,
    surfaces: np.ndarray,
    antennas: int,
    mean_response: np.ndarray,
) -> None:
    """`paths` [U, R, N] takes the phase of each element's path against the direct one, averaged over the band."""
    elements, first_element = paths.shape[2], incident.shape[2]
    for user, station in enumerate(serving):
        if station < 0:  # a listener has no direct path of its own
            continue
        mean = np.zeros(taps.shape[2], np.complex128)
        for tap in range(len(mean_response)):
            for port in range(len(mean)):
                mean[port] += mean_response[tap] * taps[user, tap, port]
        for row, surface in enumerate(surfaces):
            for n in range(elements):
                element, lit = surface * elements + n, 0j
                for port in range(station * antennas, (station + 1) * antennas):
                    lit += incident[min(user, len(incident) - 1), element, port] * mean[port].conjugate()
                path = mean[first_element + element] * lit
                if path != 0:
                    paths[user, row, n] = phase_of(path)


@kernel
def describe_channels(
    channels: np.ndarray,
    snr: np.ndarray,
    unit: np.ndarray,
    /,
    stations: np.ndarray,
    each_w: np.ndarray,
    noise_w: np.ndarray,
) -> None:
    """Each channel vector as its SNR at an equal share of power, and its direction."""
    _, users, subchannels, antennas = channels.shape
    for row, station in enumerate(stations):
        for user in range(users):
            for d in range(subchannels):
                gain = 0.0
                for antenna in range(antennas):
                    gain += abs2(channels[station, user, d, antenna])
                snr[row, user, d], scale = gain * each_w[station] / noise_w[user], 1 / np.sqrt(gain + TINY)
                for antenna in range(antennas):
                    unit[row, user, d, antenna] = scaled(channels[station, user, d, antenna], scale)
