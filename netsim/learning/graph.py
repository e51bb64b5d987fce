"""An observation as a graph, under PyTorch Geometric's names."""

import numpy as np
from gymnasium import spaces

from netsim.control import Observation
from netsim.learning.descriptions import decades
from netsim.learning.features import BOUND, Features, Named, bounded, scene_m
from netsim.network import Network
from netsim.physics.arrays import norm2
from netsim.scenario import PARTS


class Graph:
    """Its nodes are the users, then the stations, then the surfaces.

    An edge leads from every station and surface to every user, and then another leads back. Calling it gives `x`
    [..., nodes, 15], `edge_index` [..., 2, edges] and `edge_attr` [..., edges, 3 + 2 D], with D more columns where
    reports hold interference, and D more where users sense.
    """

    def __init__(self, network: Network) -> None:
        self._network, users, stations = network, network.users, network.stations
        self._features = Features(network, dict.fromkeys(PARTS, np.zeros(0, int)), structured=True)
        self._centre_m, self._unit_m = scene_m(network)
        self._each_w = stations.subchannel_w
        self._carrier = np.concatenate([stations.uav, network.surfaces.uav])
        kind = np.repeat(range(3), [len(users), len(stations), len(network.surfaces)])
        roles = [np.column_stack([one.primary, one.secondary]) for one in (users, stations)]
        self._roles = np.column_stack([np.eye(3)[kind], np.concatenate([*roles, np.zeros((len(network.surfaces), 2))])])
        end, user = np.indices((len(self._carrier), len(users))).reshape(2, -1)
        towards_users = np.array([len(users) + end, user], np.int64)
        self._edge_index = np.concatenate([towards_users, towards_users[::-1]], -1)

    def space(self, example: Observation) -> spaces.Space:
        seen = self(example)
        parts: dict[str, spaces.Space] = {name: spaces.Box(-BOUND, BOUND, seen[name].shape) for name in seen}
        parts["edge_index"] = spaces.Box(0, len(self._roles) - 1, self._edge_index.shape, np.int64)
        return spaces.Dict(parts)

    def __call__(self, obs: Observation) -> Named:
        lead = obs.users.active.shape[:-1]
        return {
            "edge_attr": bounded(self._edges(obs, lead)),
            "edge_index": np.tile(self._edge_index, (*lead, 1, 1)),
            "x": bounded(self._nodes(obs, lead)),
        }

    def _nodes(self, obs: Observation, lead: tuple[int, ...]) -> np.ndarray:
        network, common = self._network, self._features.common(obs)
        nodes = np.zeros((*lead, len(self._roles), 15))
        users, ends = nodes[..., : len(network.users), :], nodes[..., len(network.users) :, :]
        nodes[..., :5], nodes[..., 5] = self._roles, common["time_left"]
        users[..., 6:9] = (obs.users.position_m - self._centre_m) / self._unit_m * obs.users.known[..., None]
        ends[..., 6:9] = (obs.ends_m - self._centre_m) / self._unit_m
        if network.uavs:
            ends[..., 9:11] = common["uav_velocity"][..., self._carrier, :2] * (self._carrier >= 0)[:, None]
        users[..., 11:14] = np.stack([common[f"user_{name}"] for name in ("active", "freshness", "rate")], -1)
        if "user_queue" in common:
            users[..., network.users.queued, 14] = common["user_queue"]
        return nodes

    def _edges(self, obs: Observation, lead: tuple[int, ...]) -> np.ndarray:
        network, reports = self._network, obs.users
        users, stations, noise_w = len(network.users), len(network.stations), network.users.noise_w[:, None]
        by_subchannel = [
            decades(norm2(obs.channels()) * self._each_w[:, None, None] / noise_w),
            (obs.issued.schedule[..., None, :, :] == np.arange(users)[:, None, None]).any(-1),
        ]
        if reports.interference_by_station_w is not None:
            by_subchannel.append(decades(reports.interference_by_station_w.swapaxes(-2, -3) / noise_w))
        if network.detectors:
            verdict = self._features.sensed(obs)["sensed"][..., None, :, :]
            by_subchannel.append(np.broadcast_to(verdict, by_subchannel[0].shape))
        edges = np.zeros((*lead, 2, len(self._carrier), users, 3 + len(by_subchannel) * network.subchannels))
        edges[..., 0, :, :, 0] = 1
        edges[..., 1] = np.arange(len(self._carrier))[:, None] == obs.serving[..., None, None, :]
        sent_w = np.append(self._each_w, np.full(len(network.surfaces), self._each_w.max()))
        edges[..., 2] = decades(reports.gain * sent_w / noise_w).mT[..., None, :, :]
        edges[..., :stations, :, 3:] = np.concatenate(by_subchannel, -1)[..., None, :, :, :]
        return edges.reshape(*lead, -1, edges.shape[-1])
