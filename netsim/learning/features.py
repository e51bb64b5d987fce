"""The default observation: what has reached the controller, as scaled float32 arrays."""

from typing import Any

import numpy as np
from gymnasium import spaces

from netsim.control import Observation
from netsim.learning.descriptions import decades, describe_channels, describe_flight, describe_paths, describe_users
from netsim.learning.own_spaces import space_like
from netsim.network import Network

BOUND = 10.0  # features are clipped to this size
Named = dict[str, np.ndarray]


def bounded(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32, copy=False).clip(-BOUND, BOUND)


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
        self._names: list[str] = []  # of the features, in order, once one observation has shown them
        self._each_w, self._noise_w = network.stations.subchannel_w, network.users.noise_w[:, None]
        self._steers = network.stations.antennas[self._stations].max(initial=0) > 1
        self._secondary, specs = np.flatnonzero(network.users.secondary), network.uavs.specs
        self._top_mps = np.array([uav.max_speed_mps for uav in specs], float)
        self._battery_j = np.array([uav.battery_j or np.inf for uav in specs])
        self._has_home = np.array([uav.destination_m is not None for uav in specs], bool)
        self._homes_m = np.array([complex(*(uav.destination_m or (0, 0))[:2]) for uav in specs], complex)
        self._queued, self._mean_response = network.users.any_queued, network.propagation.response.mean(-1)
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
        self._names = self._names or [name for name in sorted(features) if features[name].size]
        if self._structured:
            return {name: bounded(features[name]) for name in self._names}
        flat = (*lead, -1)
        return bounded(np.concatenate([features[name].reshape(flat) for name in self._names], -1, dtype=np.float32))

    def _reported(self, obs: Observation, slot: int) -> tuple[np.ndarray, Named]:
        """Each user's place, [..., U, 2], and its state in this slot."""
        users, reports = self._network.users, obs.users
        lead, bandwidth_hz = reports.active.shape[:-1], self._network.scenario.spectrum.bandwidth_hz
        place, state = np.empty((*lead, len(users), 2)), np.empty((*lead, 3, len(users)))
        reported = reports.slot, reports.position_m, reports.gain, reports.rate_bps, obs.serving
        scales = self._centre_m, self._unit_m, self._each_w, users.noise_w, bandwidth_hz
        describe_users(lead, *reported, place, state, slot, *scales)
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
        reports, noise_w = obs.users, self._noise_w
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
        margin = np.arcsinh(above_w / self._noise_w * detectors.samples**0.5) / 4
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
        describe_flight(lead, *known, places, state, self._uavs, users, *airframes, left_s, self._unit_m)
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
        describe_paths(lead, channel.taps, channel.incident, obs.serving, paths, *layout)
        setting = obs.issued.coefficients.take(self._surfaces, -2)
        if network.surfaces.any_active:  # relative to the highest gain, which can be thousands
            setting = setting / np.maximum(abs(setting).max(-1, keepdims=True), 1)
        return {"surface_paths": pairs(paths), "surface_setting": pairs(setting)}

    def _radio(self, obs: Observation, lead: tuple[int, ...]) -> Named:
        channels, noise_w = obs.channels(), self._network.users.noise_w
        shape = (*lead, len(self._stations), *channels.shape[-3:])
        snr, unit = np.empty(shape[:-1], np.float32), np.empty(shape, np.complex64)
        describe_channels(lead, channels, snr, unit, self._stations, self._each_w, noise_w)
        features = {"radio_snr": decades(snr), "radio_busy": obs.issued.schedule.max(-1) >= 0}
        features |= {f"radio_{name}": values for name, values in self.heard(obs).items()}
        if self._steers:
            features["radio_direction"] = pairs(unit)
        return features


def pairs(values: np.ndarray) -> np.ndarray:
    """[...] -> [..., 2]: real and imaginary parts."""
    return values[..., None].view(values.real.dtype)
