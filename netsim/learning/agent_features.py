"""An agent's default observation: its own devices and users, and a fixed number of neighbours."""

from typing import Any

import numpy as np

from netsim.control import Observation
from netsim.learning.descriptions import decades
from netsim.learning.features import Features, Named, bounded, pairs, scene_m
from netsim.learning.roster import at
from netsim.learning.seats import Seating, strongest
from netsim.physics.arrays import TINY, abs2, length, norm2, rows_where
from netsim.physics.kinematics import direction, split


class AgentFeatures:
    """Of several like agents at once. `indices` lists their devices for each part, one agent after another.

    A device reads only its own rows and its own users' from `near`. The rest is from `far`, which everyone has heard.
    Each feature has a row for each device, then K seats or N neighbours. What is empty or unknown is 0.
    """

    def __init__(self, seating: Seating, indices: dict[str, np.ndarray], agents: int, structured: bool) -> None:
        self._network = network = seating.network
        self._seating, self._agents, self._structured = seating, agents, structured
        self._uavs, self._surfaces, self._stations = indices["flight"], indices["surface"], indices["radio"]
        self._whole, self._noise_w = Features(network, indices, structured), network.users.noise_w
        self._centre_m, self._unit_m = scene_m(network)
        self._each_w, self._antennas = network.stations.subchannel_w, network.stations.antennas[self._stations]
        self._top_mps = np.array([uav.max_speed_mps for uav in network.uavs.specs], float)
        limits = np.stack([network.users.max_interference_w / self._noise_w, network.users.min_sinr], -1)
        self._limits = np.where(limits < np.inf, decades(limits), -1)
        self._victims = {"victim": network.users.secondary}
        if (network.users.primary & network.users.reports).any():
            self._victims["primary"] = network.users.primary

    def __call__(self, near: Observation, far: Observation) -> list[Any]:
        """Each agent's observation."""
        lead = near.serving.shape[:-1]
        features = {"time_left": np.full((*lead, self._agents), near.slots_left / self._network.slots)}
        if len(self._uavs):
            features |= self._flight(near, far, lead)
        if len(self._surfaces):
            features |= self._surface(near, lead)
        if len(self._stations):
            features |= self._radio(near, far, lead)
        each = {
            name: features[name].reshape(*lead, self._agents, -1, *features[name].shape[len(lead) + 1 :])
            for name in sorted(features)
        }
        if self._structured:
            columns = [np.moveaxis(bounded(x), len(lead), 0) for x in each.values()]
            return [dict(zip(each, row, strict=True)) for row in zip(*columns, strict=True)]
        flat = np.concatenate([x.reshape(*lead, self._agents, -1) for x in each.values()], -1, dtype=np.float32)
        return list(np.moveaxis(bounded(flat), -2, 0))

    def _users(self, obs: Observation, lead: tuple[int, ...], users: np.ndarray, slot: int) -> Named:
        """The state of some users, [..., X, K], as the single-agent environment describes it."""
        state = self._whole.users(obs, slot)
        return {name: at(values, lead, users) for name, values in state.items()}

    def _radio(self, near: Observation, far: Observation, lead: tuple[int, ...]) -> Named:
        network, seating = self._network, self._seating
        users, own, channels = seating.seats["radio"](near), self._stations[:, None], near.channels()
        noise_w = self._noise_w[users][..., None]
        sent_w = norm2(near.issued.beams[..., self._stations, :, :, :])[..., None, :, :]
        sent_w = sent_w * (near.issued.schedule[..., self._stations, None, :, :] == users[..., None, None])
        seated = self._users(near, lead, users, near.slot) | self._link(channels, lead, users)
        seated["seated"], seated["power"] = users >= 0, self._level(sent_w.sum(-1), own)
        measured = self._whole.heard(near) | self._whole.sensed(near)
        seated |= {name: at(values, lead, users) for name, values in measured.items()}
        features = _masked("user", seated, users)

        others = seating.neighbours(near)
        heard_w = norm2(at(channels, lead, others, users[..., None])) * self._each_w[others][..., None]
        neighbours = {
            "snr": decades(heard_w / noise_w[..., None]),
            "power": at(self._level(norm2(far.issued.beams).sum(-1), np.arange(len(network.stations))), lead, others),
        }
        if "serving" in network.order_limits():
            neighbours["joinable"] = network.users.can_join[others, users[..., None]]
        features |= _masked("neighbour", neighbours, others)

        exposed = far.users.gain[..., self._stations].mT / self._noise_w
        exposed = exposed * (far.users.active[..., None, :] & ~seating.seats["radio"].served(near))
        for name, kind in self._victims.items():
            victims = strongest(exposed * kind, seating.neighbour_count)
            features |= _masked(name, self._victim(far, lead, victims, near.slot, name == "primary"), victims)
        return features

    def _victim(self, far: Observation, lead: tuple[int, ...], users: np.ndarray, slot: int, primary: bool) -> Named:
        """Other stations' users, [..., S, N]: their channel from this one, and the signal that it would spoil."""
        channels, serving, noise_w = far.channels(), at(far.serving, lead, users), self._noise_w[users]
        received = at(far.issued.beams, lead, serving) @ at(channels, lead, serving, users)[..., None]
        meant = (at(far.issued.schedule, lead, serving) == users[..., None, None]) & (serving >= 0)[..., None, None]
        signal_w = (abs2(received[..., 0]) * meant).sum(-1) + at(far.users.signal_w, lead, users)
        features = self._link(channels, lead, users) | self._users(far, lead, users, slot)
        features["signal"] = decades(signal_w / noise_w[..., None])
        if primary:
            features["limit"] = self._limits[users]
        del features["active"]
        return features

    def _link(self, channels: np.ndarray, lead: tuple[int, ...], users: np.ndarray) -> Named:
        """From each station to some users, [..., S, K]."""
        own, antennas = self._stations[:, None], self._antennas.max()
        channel = at(channels, lead, own, users)[..., :antennas]
        gain = norm2(channel)
        features = {"snr": decades(gain * (self._each_w[own] / self._noise_w[users])[..., None])}
        return features | ({"direction": pairs(channel / np.sqrt(gain + TINY)[..., None])} if antennas > 1 else {})

    def _level(self, power_w: np.ndarray, stations: np.ndarray) -> np.ndarray:
        """[..., D]: 1 for an equal share of the station's power, and about 0 for 40 dB less."""
        return decades(1e4 * power_w / self._each_w[stations][..., None])

    def _surface(self, near: Observation, lead: tuple[int, ...]) -> Named:
        users, whole = self._seating.targets(near), self._whole.surface(near, lead)
        rows = np.arange(len(self._surfaces))[:, None]
        seated = self._users(near, lead, users, near.slot)
        seated["paths"] = at(whole["surface_paths"].swapaxes(-3, -4), lead, rows, users)
        return _masked("surface_user", seated, users) | {"surface_setting": whole["surface_setting"]}

    def _flight(self, near: Observation, far: Observation, lead: tuple[int, ...]) -> Named:
        network, seats, count = self._network, self._seating.seats["flight"], self._seating.neighbour_count
        here_m = near.uavs.position_m[..., self._uavs, None, :]
        turn = direction(split(near.uavs.velocity_mps[..., self._uavs, None, :])[0]).conj()

        def ahead_and_left(vectors: np.ndarray) -> np.ndarray:
            return pairs(split(vectors)[0] * turn)

        def placed(points_m: np.ndarray, places: np.ndarray) -> Named:
            return {"place": ahead_and_left(at(points_m, lead, places) - here_m) / self._unit_m}

        def nearest(points_m: np.ndarray, eligible: np.ndarray) -> np.ndarray:
            return strongest(eligible / (1 + length(points_m[..., None, :, :] - here_m)), count)

        features = self._whole.flight(near, lead, np.zeros(0, int))
        del features["flight_users"]
        features["flight_position"] = (here_m[..., 0, :] - self._centre_m) / self._unit_m
        features["flight_heading"] = pairs(turn[..., 0].conj())
        users = seats(near)
        users = np.where(at(near.users.known, lead, users), users, -1)
        seated = self._users(near, lead, users, near.slot) | placed(near.users.position_m, users)
        features |= _masked("flight_user", seated, users)
        users = nearest(
            far.users.position_m, far.users.active[..., None, :] & network.users.secondary & ~seats.served(near)
        )
        strangers = self._users(far, lead, users, near.slot) | placed(far.users.position_m, users)
        features |= _masked("flight_stranger", strangers, users)
        others = nearest(far.uavs.position_m, np.arange(len(network.uavs)) != self._uavs[:, None])
        uavs = placed(far.uavs.position_m, others) | {"present": others >= 0}
        uavs["velocity"] = ahead_and_left(at(far.uavs.velocity_mps / self._top_mps[:, None], lead, others))
        return features | _masked("flight_uav", uavs, others)


def _masked(prefix: str, features: Named, places: np.ndarray) -> Named:
    """Named with a prefix, and 0 where the place is -1."""
    there = places >= 0
    return {f"{prefix}_{name}": rows_where(there, x, False) for name, x in features.items()}
