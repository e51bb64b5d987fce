"""Which users each station serves at once, for controllers whose only other choice is each link's power."""

from typing import NamedTuple

import numpy as np

from netsim import Network, Observation
from netsim.compiled import kernel
from netsim.physics.arrays import ROUNDING, Array, gather, norm2, to_numpy
from netsim.physics.signal import level_below_w
from netsim_agents.common.commands import fill_beam_towards
from netsim_agents.common.link import rate_to_rank_by
from netsim_agents.rules.quotas import needs


class Links(NamedTuple):
    """A link is one user on one subchannel."""

    sender: np.ndarray  # [..., U, D]: its station, or -1 where there is no link
    full_w: np.ndarray  # [..., U, D]: the most power that all of a station's links can have at once; else 0
    aim: np.ndarray  # [..., U, D, A]: the channel that its beam is matched to

    def commands(self, power_w: np.ndarray, schedule: Array, beams: Array) -> tuple[np.ndarray, np.ndarray]:
        """Copies in NumPy, where the links with any power, [..., U, D], fill their silent stations' lowest layers."""
        schedule, beams = to_numpy(schedule).copy(), to_numpy(beams).copy()
        _send(schedule.shape[:-3], self.sender, self.aim, power_w, schedule, beams)
        return schedule, beams


class LinkScheduler:
    """Gives these stations' active users a link on every subchannel, as far as layers, quotas and queues allow."""

    def __init__(self, network: Network, stations: tuple[int, ...]) -> None:
        layout, self._network = network.stations, network
        self._layers = layout.layers * np.isin(np.arange(len(layout)), stations)
        self._levelled = [station for station in stations if layout.levels_w[station].size]
        self._most_links = self._layers * network.subchannels
        for station in self._levelled:
            self._most_links[station] = layout.max_power_w[station] * (1 + ROUNDING) // layout.levels_w[station][0]

    def by_rate(self, obs: Observation, channels: Array, noise_and_interference_w: Array) -> Links:
        """Where not all fit, those with most weighted rate come first: [..., S, U, D, A], [..., U, D]."""
        network, serving = self._network, to_numpy(obs.serving).clip(0)
        own = gather(to_numpy(channels), serving[..., None, :, None, None], -4)[..., 0, :, :, :]
        snr = norm2(own) * network.stations.subchannel_w[serving, None] / to_numpy(noise_and_interference_w)
        rate = rate_to_rank_by(network, snr)
        return self.by_score(obs, own, network.users.weight[:, None] * rate, rate)

    def by_score(self, obs: Observation, aim: np.ndarray, score: np.ndarray, rate: np.ndarray) -> Links:
        """A user with a queue gets no more links once `rate` would empty it: [..., U, D, A], [..., U, D] twice."""
        network, stations, serving = self._network, self._network.stations, to_numpy(obs.serving)
        wanting = to_numpy(obs.users.active) & gather(to_numpy(obs.stations_on), serving.clip(0), -1)
        need = np.where(wanting, needs(obs, np.arange(len(network.users))), 0.0)
        sender, count = np.full(score.shape, -1), np.zeros((*score.shape[:-2], len(stations)), int)
        given = (np.ascontiguousarray(x, float) for x in (score, rate))
        limits = self._layers, self._most_links, network.users.max_subchannels
        _assign(score.shape[:-2], *given, need, serving.copy(), sender, count, *limits)
        top_w = np.minimum(stations.max_power_w / count.clip(1), stations.max_link_w)
        for station in self._levelled:
            top_w[..., station] = level_below_w(top_w[..., station], stations.levels_w[station])
        full_w = gather(top_w[..., None], sender.clip(0), -2) * (sender >= 0)
        return Links(sender, full_w, np.ascontiguousarray(aim))


@kernel
def _assign(
    score: np.ndarray,
    rate: np.ndarray,
    need: np.ndarray,
    serving: np.ndarray,
    sender: np.ndarray,
    count: np.ndarray,
    /,
    layers: np.ndarray,
    most_links: np.ndarray,
    max_subchannels: np.ndarray,
) -> None:
    """Layer by layer, so that users spread over the subchannels before they share one. It uses up `need`."""
    subchannels, room = score.shape[1], max_subchannels.copy()
    best_first, filled = np.argsort(-score.ravel(), kind="mergesort"), np.zeros((len(layers), subchannels), np.int64)
    for layer in range(layers.max()):
        before = count.sum()
        for link in best_first:
            user, d = divmod(link, subchannels)
            station = serving[user]
            if station < 0 or sender[user, d] >= 0 or not (need[user] > 0 and room[user] > 0):
                continue
            if filled[station, d] == layer < layers[station] and count[station] < most_links[station]:
                sender[user, d], filled[station, d], count[station] = station, layer + 1, count[station] + 1
                need[user], room[user] = need[user] - rate[user, d], room[user] - 1
        if count.sum() == before:
            break


@kernel
def _send(sender: np.ndarray, aim: np.ndarray, power_w: np.ndarray, schedule: np.ndarray, beams: np.ndarray, /) -> None:
    filled = np.zeros(schedule.shape[:2], np.int64)
    for user in range(len(sender)):
        for d in range(sender.shape[1]):
            station = sender[user, d]
            if station >= 0 and power_w[user, d] > 0:
                schedule[station, d, filled[station, d]] = user
                fill_beam_towards(beams[station, d, filled[station, d]], aim[user, d], power_w[user, d])
                filled[station, d] += 1
