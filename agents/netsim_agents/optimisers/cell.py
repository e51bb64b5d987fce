"""One secondary station's streams: whom it serves on each subchannel, with what power, and over which channels."""

import math
from dataclasses import dataclass

import numpy as np

from netsim import Network, Observation
from netsim.compiled import kernel
from netsim.physics.arrays import (
    TINY,
    Array,
    abs2,
    at_least,
    gather,
    is_numpy,
    join,
    like,
    root,
    scaled,
    to_numpy,
    where,
)
from netsim_agents.common.link import has_outage, rate_to_rank_by
from netsim_agents.guards import ChannelForecast
from netsim_agents.rules.quotas import best_users, needs, within_quotas


@dataclass(frozen=True)
class Problem:
    """What is settled before the secondary stations precode. Y counts the primary users on one subchannel."""

    forecast: ChannelForecast
    schedule: Array  # [..., S, D, L], with only the primary stations sending
    beams: Array  # [..., S, D, L, A]
    noise_and_interference_w: Array  # [..., U, D]: with every station but those to be precoded, at their users
    budget_w: Array | None = None  # as Protection.budget_w; None with no primary users
    victim: Array | None = None  # [..., Y, D]: an index into the users; None if nobody listens
    limit_w: Array | None = None  # [..., Y, D]: inf for padding


class Cell:
    """A station with M users and K streams a subchannel. Subchannels are the last axis, so that loops vectorise."""

    def __init__(self, network: Network, station: int) -> None:
        stations, users = network.stations, network.users
        self.station, self._candidates = station, stations.candidates[station]
        self.streams = int(min(len(self._candidates), stations.layers[station], stations.antennas[station]))
        self.link_w = float(stations.max_link_w[station])
        self.power_w = min(float(stations.max_power_w[station]), self.link_w * self.streams * network.subchannels)
        self._network, self._subchannel_w = network, self.power_w / network.subchannels
        self._room = np.minimum(users.max_subchannels, network.subchannels)
        self._queued, self._roam = users.queued[self._candidates].any(), users.roams[self._candidates].any()
        self._limited = bool((self._room[self._candidates] < network.subchannels).any())
        self._serves_all = self.streams == len(self._candidates) and not (
            self._limited or self._roam or has_outage(network)
        )

    def streams_of(self, obs: Observation, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        """Who is served, or -1, and with what power: [..., K, D] each."""
        active = to_numpy(obs.users.active)
        lead, members = active.shape[:-1], self._members(obs)
        user = np.empty((*lead, members.shape[-1], self._network.subchannels), int)
        user[...] = members[..., None]
        if not self._serves_all:
            everyone, user = user, self._select(obs, problem, user)
            _name_users(lead, everyone, user)
        power_w = np.empty(user.shape, self._network.propagation.real)
        _share_power(lead, active, user, power_w, self._network.users.weight, self.power_w, self.link_w)
        return user, power_w

    def channels(self, problem: Problem, user: np.ndarray, power_w: np.ndarray) -> Array:
        """To these users, then to the primary ones, each over what it may hear: [..., N, D] -> [..., N + Y, A, D]."""
        forecast = problem.forecast
        rows = _normalised(forecast.expected, self.station, user, power_w, problem.noise_and_interference_w)
        if problem.limit_w is None:
            return rows
        # A limit of 0 is left to the guard, which silences the subchannel.
        limit_w = where(problem.limit_w > 0, problem.limit_w, np.inf)
        towards = _towards(forecast.to_avoid(), self.station, problem.victim)
        return join([rows, towards * root(self._subchannel_w / limit_w)[..., None, :]], -3)

    def _members(self, obs: Observation) -> np.ndarray:
        """[M] or [..., M]: the users whom it serves in this slot, padded with -1."""
        if not self._roam:
            return self._candidates
        members = np.full(obs.serving.shape, -1)
        count = _list_members(members.shape[:-1], to_numpy(obs.serving), members, self.station)
        return members[..., : int(np.max(count, initial=1))]

    def _select(self, obs: Observation, problem: Problem, everyone: np.ndarray) -> np.ndarray:
        """Places among the members or -1: each stream goes to whom the earlier ones leave most rate.

        [..., M, D] -> [..., K, D]
        """
        lead, (count, subchannels), members = everyone.shape[:-2], everyone.shape[-2:], everyone[..., 0]
        equal_w = np.full(everyone.shape, self._subchannel_w / self.streams, self._network.propagation.real)
        rows, snr = np.ascontiguousarray(to_numpy(self.channels(problem, everyone, equal_w))), np.empty_like(equal_w)
        for victim in range(count, rows.shape[-3]):
            _whiten(lead, rows, np.full((*lead, subchannels), victim))

        weight, room, places = self._network.users.weight[members, None].astype(snr.dtype), self._room[members], []
        free = (gather(to_numpy(obs.users.active), members, -1) & (members >= 0))[..., None]
        need: Array = gather(needs(obs, np.arange(len(self._room))), members, -1) if self._queued else math.inf
        for stream in range(self.streams):
            _snr(lead, rows, snr)
            rate = rate_to_rank_by(self._network, snr)
            score = weight * rate * free
            if self._queued:
                place = within_quotas(score, rate, need, room)
            elif self._limited:
                place = _matched(score, room)
            else:
                place = best_users(score)
            places.append(place)
            if stream + 1 < self.streams:
                taken = place[..., None, :] == np.arange(count)[:, None]
                free, room, need = free & ~taken, room - taken.sum(-1), need - (rate * taken).sum(-1)
                _whiten(lead, rows, place)
        return np.stack(places, -2)


def _towards(channels: Array, station: int, user: Array) -> Array:
    """[..., S, U, D, A], [..., N, D] -> [..., N, A, D]"""
    return gather(channels[..., station, :, :, :], user[..., None], -3).swapaxes(-1, -2)


def _normalised(channels: Array, station: int, user: np.ndarray, power_w: np.ndarray, noise_w: Array) -> Array:
    """[..., N, A, D]: channels whose squared length is each user's SNR at its power."""
    if is_numpy(channels):
        rows = np.empty((*user.shape[:-1], channels.shape[-1], user.shape[-1]), channels.dtype)
        _normalise(user.shape[:-2], channels, user, power_w, noise_w, rows, station)
        return rows
    user = like(at_least(user, 0), channels)
    return _towards(channels, station, user) * root(like(power_w, channels) / gather(noise_w, user, -2))[..., None, :]


@kernel
def _list_members(serving: np.ndarray, members: np.ndarray, /, station: int) -> int:
    count = 0
    for user in range(len(serving)):
        if serving[user] == station:
            members[count], count = user, count + 1
    return count


@kernel
def _name_users(everyone: np.ndarray, place: np.ndarray, /) -> None:
    """Turn places among the members into users."""
    for stream in range(place.shape[0]):
        for d in range(place.shape[1]):
            place[stream, d] = everyone[place[stream, d], d] if place[stream, d] >= 0 else -1


@kernel
def _normalise(
    channels: np.ndarray, user: np.ndarray, power_w: np.ndarray, noise_w: np.ndarray, rows: np.ndarray, /, station: int
) -> None:
    count, antennas, subchannels = rows.shape
    for row in range(count):
        for d in range(subchannels):
            receiver = max(user[row, d], 0)  # an idle stream has no power
            amplitude = np.sqrt(power_w[row, d] / noise_w[receiver, d])
            for antenna in range(antennas):
                rows[row, antenna, d] = scaled(channels[station, receiver, d, antenna], amplitude)


@kernel
def _share_power(
    active: np.ndarray, user: np.ndarray, power_w: np.ndarray, /, weight: np.ndarray, budget_w: float, link_w: float
) -> None:
    """Drop the streams of idle users, and split the budget among the rest by their users' weights, up to a cap."""
    (streams, subchannels), total = user.shape, 0.0
    for stream in range(streams):
        for d in range(subchannels):
            served = user[stream, d]
            if served >= 0 and active[served]:
                power_w[stream, d] = weight[served]
                total += weight[served]
            else:
                user[stream, d], power_w[stream, d] = -1, 0.0
    for stream in range(streams):
        for d in range(subchannels):
            power_w[stream, d] = min(power_w[stream, d] * (budget_w / max(total, TINY)), link_w)


@kernel
def _snr(rows: np.ndarray, snr: np.ndarray, /) -> None:
    snr.fill(0)
    for row in range(len(snr)):
        for antenna in range(rows.shape[1]):
            for d in range(rows.shape[2]):
                snr[row, d] += abs2(rows[row, antenna, d])


@kernel
def _whiten(rows: np.ndarray, place: np.ndarray, /) -> None:
    """rows (I + h^H h)^(-1/2), where h is each subchannel's row `place`: takes out as much of h as noise allows."""
    count, antennas, subchannels = rows.shape
    taken_out, along = np.zeros((antennas, subchannels), rows.dtype), np.empty(subchannels, rows.dtype)
    for d in range(subchannels):
        if place[d] >= 0:
            snr = 0.0
            for antenna in range(antennas):
                snr += abs2(rows[place[d], antenna, d])
            scale = 1 / np.sqrt(1 + snr + np.sqrt(1 + snr))
            for antenna in range(antennas):
                taken_out[antenna, d] = scaled(rows[place[d], antenna, d], scale)
    for row in range(count):
        along.fill(0)
        for antenna in range(antennas):
            for d in range(subchannels):
                along[d] += rows[row, antenna, d] * taken_out[antenna, d].conjugate()
        for antenna in range(antennas):
            for d in range(subchannels):
                rows[row, antenna, d] -= along[d] * taken_out[antenna, d]


def _matched(score: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The best user for each subchannel when each may take only so many: [..., M, D], [..., M] -> [..., D]."""
    from scipy.optimize import linear_sum_assignment

    place = np.full(score[..., 0, :].shape, -1)
    for episode in np.ndindex(score.shape[:-2]):
        seats = np.repeat(np.arange(score.shape[-2]), room[episode])
        seat, subchannel = linear_sum_assignment(score[episode][seats], maximize=True)
        place[episode][subchannel] = np.where(score[episode][seats[seat], subchannel] > 0, seats[seat], -1)
    return place
