"""The default observation: what has reached the controller, as scaled float32 arrays."""

from typing import Any

import numpy as np
from gymnasium import spaces

from netsim.compiled import formula, kernel
from netsim.control import Observation
from netsim.learning.own_spaces import space_like
from netsim.network import Network
from netsim.physics.arrays import TINY, abs2, modulus, phase_of, scaled
from netsim.physics.kinematics import direction, split

BOUND = 10.0  # features are clipped to this size
Named = dict[str, np.ndarray]


@formula
def decades(ratio: Any) -> Any:
    """0 for nothing, and about 1 for each 40 dB."""
    return np.log10(1 + ratio) / 4


def bounded(values: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(values, -BOUND), BOUND, dtype=np.float32)


def scene_m(network: Network) -> tuple[np.ndarray, float]:
    """The centre, and half the longer side, of the ground that the scenario names."""
    scenario = network.scenario
    points: list = [station.position_m for station in network.stations.specs]
    points += [surface.position_m for surface in scenario.surfaces.values()]
    points += [*network.start_m(), *(uav.destination_m for uav in network.uavs.specs)]
    for name, ground in network.grounds.items():
        group, corners_m = scenario.users.get(name) or scenario.stations[name], (ground.low_m, ground.high_m)
        points += [
            *(group.positions_m or ()),
            *(corners_m if np.isfinite(corners_m).all() and not group.rings_station else ()),
        ]
    for track in network.tracks.values():
        points += [extreme(track.position_m, (0, 1)) for extreme in (np.nanmin, np.nanmax)]
    ground_m = np.array([point[:2] for point in points if point is not None])
    low_m, high_m = np.nanmin(ground_m, 0), np.nanmax(ground_m, 0)
    return np.append((low_m + high_m) / 2, 0), max(float((high_m - low_m).max()) / 2, 10.0)


class Features:
    """What bears on the devices in `indices`, which lists them for each part."""

    def __init__(self, network: Network, indices: dict[str, np.ndarray], structured: bool) -> None:
        self._network, self._structured = network, structured
        self._uavs, self._surfaces, self._stations = indices["flight"], indices["surface"], indices["radio"]
        self._centre_m, self._unit_m = scene_m(network)
        self._each_w = network.stations.subchannel_w
        self._secondary, specs = np.flatnonzero(network.users.secondary), network.uavs.specs
        self._top_mps = np.array([uav.max_speed_mps for uav in specs], float)
        self._battery_j = np.array([uav.battery_j or np.inf for uav in specs])
        self._has_home = np.array([uav.destination_m is not None for uav in specs], bool)
        self._homes_m = np.array([complex(*(uav.destination_m or (0, 0))[:2]) for uav in specs], complex)
        self._queued, self._mean_response = network.users.queued.any(), network.propagation.response.mean(-1)
        if network.channel_file:
            self._mean_response = np.ones(1, network.propagation.complex)

    def space(self, example: Observation) -> spaces.Space:
        return space_like(self(example), BOUND)

    def __call__(self, obs: Observation) -> Any:
        lead = obs.users.active.shape[:-1]
        features = self.common(obs)
        if len(self._uavs):
            features |= self.flight(obs, lead, self._secondary)
        if len(self._surfaces):
            features |= self.surface(obs, lead)
        if len(self._stations):
            features |= self._radio(obs, lead)
        ordered = {name: features[name] for name in sorted(features) if features[name].size}
        if self._structured:
            return {name: bounded(values) for name, values in ordered.items()}
        return bounded(np.concatenate([x.reshape(*lead, -1) for x in ordered.values()], -1, dtype=np.float32))

    def _reported(self, obs: Observation, slot: int) -> tuple[np.ndarray, Named]:
        """Each user's place, [..., U, 2], and its state in this slot."""
        users, reports = self._network.users, obs.users
        lead, bandwidth_hz = reports.active.shape[:-1], self._network.scenario.spectrum.bandwidth_hz
        place, state = np.empty((*lead, len(users), 2)), np.empty((*lead, 3, len(users)))
        reported = reports.slot, reports.position_m, reports.gain, reports.rate_bps, obs.serving
        scales = self._centre_m, self._unit_m, self._each_w, users.noise_w, bandwidth_hz
        _describe_users(lead, *reported, place, state, slot, *scales)
        freshness, snr, rate = state[..., 0, :], state[..., 1, :], state[..., 2, :]
        return place, {"active": reports.active, "freshness": freshness, "snr": snr, "rate": rate}

    def _queues(self, obs: Observation) -> np.ndarray:
        scenario = self._network.scenario
        return np.log1p(obs.users.queue_bits / (scenario.spectrum.bandwidth_hz * scenario.time.slot_s))

    def users(self, obs: Observation, slot: int) -> Named:
        """[..., U] each. A full buffer is an infinite queue."""
        state = self._reported(obs, slot)[1]
        state["mean_snr"] = state.pop("snr")
        return state | ({"queue": self._queues(obs)} if self._queued else {})

    def heard(self, obs: Observation) -> Named:
        """What each user measured on each subchannel, [..., U, D]."""
        reports, noise_w = obs.users, self._network.users.noise_w[:, None]
        features = {"interference": decades(reports.interference_w / noise_w)}
        if reports.interference_by_station_w is not None:
            features["total_interference"] = decades(reports.interference_by_station_w.sum(-2) / noise_w)
        return features

    def sensed(self, obs: Observation) -> Named:
        """[..., U, D] each: 1 for idle and -1 for busy; and the energy past the threshold, in noise deviations."""
        reports, detectors = obs.users, self._network.detectors
        if not detectors:
            return {}
        above_w = np.where(reports.sensed, reports.energy_w - detectors.threshold_w[:, None], 0.0)
        margin = np.arcsinh(above_w / self._network.users.noise_w[:, None] * detectors.samples**0.5) / 4
        return {"sensed": reports.sensed - 2.0 * reports.busy, "sensed_margin": margin}

    def common(self, obs: Observation) -> Named:
        """The features that do not depend on what is controlled."""
        network, users, (place, state) = self._network, self._network.users, self._reported(obs, obs.slot)
        features = {
            "time_left": np.full((*place.shape[:-2], 1), obs.slots_left / network.slots),
            "user_position": place,
        }
        features |= {f"user_{name}": values for name, values in (state | self.sensed(obs)).items()}
        if network.uavs:
            features["uav_position"] = (obs.uavs.position_m - self._centre_m) / self._unit_m
            features["uav_velocity"] = obs.uavs.velocity_mps / self._top_mps[:, None]
        if obs.portable:
            place = (obs.portable.position_m - self._centre_m) / self._unit_m * (obs.portable.slot >= 0)[..., None]
            features["station_position"] = place[..., network.stations.portable, :2]
        if users.any_roam:
            features["user_station"] = obs.serving[..., None] == np.arange(len(network.stations))
        if self._queued:
            features["user_queue"] = self._queues(obs)[..., users.queued]
        return features

    def flight(self, obs: Observation, lead: tuple[int, ...], users: np.ndarray) -> Named:
        count, left_s = len(self._uavs), obs.slots_left * self._network.scenario.time.slot_s
        places, state = np.zeros((*lead, count, 1 + len(users), 2)), np.empty((*lead, 3, count))
        known = obs.uavs.position_m, obs.uavs.velocity_mps, obs.uavs.energy_j, obs.users.slot, obs.users.position_m
        airframes = self._homes_m, self._has_home, self._top_mps, self._battery_j
        _describe_flight(lead, *known, places, state, self._uavs, users, *airframes, left_s, self._unit_m)
        return {
            "flight_home": places[..., 0, :],
            "flight_users": places[..., 1:, :],
            "flight_speed": state[..., 0, :],
            "flight_haste": state[..., 1, :],
            "flight_battery": state[..., 2, :],
        }

    def surface(self, obs: Observation, lead: tuple[int, ...]) -> Named:
        network, channel = self._network, obs.users.channel.narrowband()
        paths = np.zeros((*lead, len(network.users), len(self._surfaces), network.elements), np.complex64)
        layout = self._surfaces, network.antennas, self._mean_response
        _describe_paths(lead, channel.taps, channel.incident, obs.serving, paths, *layout)
        setting = obs.issued.coefficients.take(self._surfaces, -2)
        return {"surface_paths": pairs(paths), "surface_setting": pairs(setting)}

    def _radio(self, obs: Observation, lead: tuple[int, ...]) -> Named:
        network, channels, noise_w = self._network, obs.channels(), self._network.users.noise_w
        shape = (*lead, len(self._stations), *channels.shape[-3:])
        snr, unit = np.empty(shape[:-1], np.float32), np.empty(shape, np.complex64)
        _describe_channels(lead, channels, snr, unit, self._stations, self._each_w, noise_w)
        features = {"radio_snr": decades(snr), "radio_busy": obs.issued.schedule.max(-1) >= 0}
        features |= {f"radio_{name}": values for name, values in self.heard(obs).items()}
        if network.stations.antennas[self._stations].max() > 1:
            features["radio_direction"] = pairs(unit)
        return features


def pairs(values: np.ndarray) -> np.ndarray:
    """[...] -> [..., 2]: real and imaginary parts."""
    return values[..., None].view(values.real.dtype)


@kernel
def _describe_users(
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
def _describe_flight(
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
def _describe_paths(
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
def _describe_channels(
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
