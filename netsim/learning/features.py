"""An observation as scaled float32 arrays."""

import numpy as np

from netsim.control import Observation
from netsim.network import Network
from netsim.physics.arrays import TINY, norm2, phase_of
from netsim.physics.kinematics import direction, split

BOUND = 10.0  # features are clipped to this size


def _pairs(values: np.ndarray) -> np.ndarray:
    return np.stack([values.real, values.imag], -1)


def _decades(ratio: np.ndarray) -> np.ndarray:
    """0 for nothing, and about 1 for each 40 dB."""
    return np.log10(1 + ratio) / 4


def _scene_m(network: Network) -> tuple[np.ndarray, float]:
    """The centre, and half the longer side, of the ground that the scenario names."""
    scenario = network.scenario
    points: list = [station.position_m for station in scenario.stations.values()]
    points += [surface.position_m for surface in scenario.surfaces.values()]
    points += [*network.start_m(), *(uav.destination_m for uav in network.uavs.specs)]
    for group in scenario.users.values():
        points += [
            *(group.positions_m or ()),
            *(zip(group.area_m.x, group.area_m.y, strict=True) if group.area_m else ()),
        ]
    for track in network.tracks.values():
        points += [extreme(track.position_m, (0, 1)) for extreme in (np.nanmin, np.nanmax)]
    ground_m = np.array([point[:2] for point in points if point is not None])
    low_m, high_m = np.nanmin(ground_m, 0), np.nanmax(ground_m, 0)
    return np.append((low_m + high_m) / 2, 0), max(float((high_m - low_m).max()) / 2, 10.0)


class Features:
    """What bears on the devices in `indices`, which lists them for each part."""

    def __init__(self, network: Network, indices: dict[str, np.ndarray]) -> None:
        self._network, self._indices = network, indices
        self._centre_m, self._unit_m = _scene_m(network)
        self._each_w = network.stations.max_power_w / network.subchannels

    def __call__(self, obs: Observation) -> dict[str, np.ndarray]:
        parts = {"flight": self._flight, "surface": self._surface, "radio": self._radio}
        features = self._common(obs)
        for part, describe in parts.items():
            if len(self._indices[part]):
                features |= describe(obs, self._indices[part])
        return {name: x.clip(-BOUND, BOUND).astype(np.float32) for name, x in sorted(features.items()) if x.size}

    def _common(self, obs: Observation) -> dict[str, np.ndarray]:
        network, users, reports = self._network, self._network.users, obs.users
        own_gain = reports.gain[..., np.arange(len(users)), users.station]
        top_mps = np.array([uav.max_speed_mps for uav in network.uavs.specs])[:, None]
        features = {
            "time_left": np.full((*own_gain.shape[:-1], 1), obs.slots_left / network.slots),
            "user_position": ((reports.position_m - self._centre_m) / self._unit_m)[..., :2] * reports.known[..., None],
            "user_active": reports.active * 1.0,
            "user_freshness": reports.known / (1 + obs.slot - reports.slot),
            "user_snr": _decades(own_gain * self._each_w[users.station] / users.noise_w),
            "user_rate": np.log1p(reports.rate_bps / network.scenario.spectrum.bandwidth_hz),
            "uav_position": (obs.uavs.position_m - self._centre_m) / self._unit_m,
            "uav_velocity": obs.uavs.velocity_mps / top_mps,
        }
        slot_bits = network.scenario.spectrum.bandwidth_hz * network.scenario.time.slot_s
        return features | {"user_queue": np.log1p(reports.queue_bits[..., users.queued] / slot_bits)}

    def _flight(self, obs: Observation, uavs: np.ndarray) -> dict[str, np.ndarray]:
        """Places are [ahead, left] of each UAV, like its action."""
        specs, secondary = [self._network.uavs.specs[uav] for uav in uavs], ~self._network.users.primary
        here, velocity = (split(x[..., uavs, :])[0] for x in (obs.uavs.position_m, obs.uavs.velocity_mps))
        heading, top_mps = direction(velocity), np.array([spec.max_speed_mps for spec in specs])
        homes = np.array([complex(*(spec.destination_m or (0, 0))[:2]) for spec in specs])
        home = (homes - here) / heading * np.array([spec.destination_m is not None for spec in specs])
        users = (split(obs.users.position_m)[0][..., None, :] - here[..., None]) / heading[..., None]
        left_s = obs.slots_left * self._network.scenario.time.slot_s
        return {
            "flight_speed": abs(velocity) / top_mps,
            "flight_home": _pairs(home / self._unit_m),
            "flight_haste": np.minimum(abs(home) / left_s / top_mps, 2),
            "flight_users": _pairs((users * obs.users.known[..., None, :])[..., secondary] / self._unit_m),
            "flight_battery": obs.uavs.energy_j[..., uavs] / np.array([spec.battery_j or np.inf for spec in specs]),
        }

    def _surface(self, obs: Observation, surfaces: np.ndarray) -> dict[str, np.ndarray]:
        """For each user, the phase of each element's path against the direct one, averaged over the band."""
        network, propagation, channel = self._network, self._network.propagation, obs.users.channel
        ports, mean = propagation.station_ports, propagation.response.mean(-1) @ channel.taps
        direct = mean[..., :ports] * (propagation.end_of_port[:ports] == network.users.station[:, None])
        beam = direct.conj() / np.sqrt(norm2(direct) + TINY)[..., None]
        paths = mean[..., ports:] * (channel.incident @ beam[..., None])[..., 0]
        paths = paths.reshape(*paths.shape[:-1], len(network.surfaces), -1)[..., surfaces, :]
        return {
            "surface_paths": _pairs(phase_of(paths.astype(complex)) * (paths != 0)),
            "surface_setting": _pairs(obs.issued.coefficients[..., surfaces, :]),
        }

    def _radio(self, obs: Observation, stations: np.ndarray) -> dict[str, np.ndarray]:
        channels, noise_w = obs.channels()[..., stations, :, :, :], self._network.users.noise_w[:, None]
        gain = norm2(channels)
        features = {
            "radio_snr": _decades(gain * self._each_w[stations, None, None] / noise_w),
            "radio_interference": _decades(obs.users.interference_w / noise_w),
            "radio_busy": (obs.issued.schedule >= 0).any(-1) * 1.0,
        }
        if self._network.stations.antennas[stations].max() > 1:
            features["radio_direction"] = _pairs(channels / np.sqrt(gain + TINY)[..., None])
        return features
