"""What `rzf` and `wmmse` share: one slot's problem, and the choice of users for each subchannel."""

import math
from dataclasses import dataclass

import numpy as np

from netsim import InputError, Observation, Setup
from netsim.physics.arrays import TINY, Array, abs2, as_slice, at_least, cast, gather, like, namespace, root, to_numpy
from netsim.physics.signal import received_w
from netsim_agents.guards import ChannelForecast, Protection
from netsim_agents.guards.serving import silence
from netsim_agents.rules.quotas import highest, needs, within_quotas


@dataclass(frozen=True)
class Problem:
    """What is settled before the secondary stations precode. Y counts the primary users on one subchannel."""

    forecast: ChannelForecast
    schedule: Array  # [..., S, D, L], with only the primary stations sending
    beams: Array  # [..., S, D, L, A]
    noise_and_interference_w: Array  # [..., U, D]: noise, and interference from every station but those to be precoded
    budget_w: Array | None = None  # as Protection.budget_w; None with no primary users
    victim: Array | None = None  # [..., Y, D]: an index into the users; None if nobody listens
    limit_w: Array | None = None  # [..., Y, D]: inf for padding

    def to_victims(self, forecast: ChannelForecast) -> Array:
        """[..., S, Y, D, A]: the directions to avoid."""
        assert self.victim is not None
        return gather(forecast.to_avoid(), self.victim[..., None, :, :, None], -3)


class Downlink:
    """`cells` holds this controller's secondary stations that have users."""

    def __init__(self, setup: Setup, margin: bool, risk: float) -> None:
        network, stations = setup.network, setup.network.stations
        self.guard = Protection(setup, margin, risk)
        self.cells = [Cell(setup, int(s)) for s in self.guard.secondaries if len(stations.members[s])]
        for cell in self.cells:
            if stations.levels_w[cell.station].size:
                raise InputError(
                    f"it needs continuous power, but {stations.names[cell.station]} has power_levels_dbm; "
                    "try greedy, gnn or optimum"
                )
        self._noise_w = network.users.noise_w[:, None].astype(network.propagation.real)
        self._foreign = np.setdiff1d(np.flatnonzero(stations.commanded), setup.stations)
        self._silent: tuple[Array, Array] | None = None

    def problem(self, obs: Observation) -> Problem:
        """Serve this controller's primary users, and see what that leaves."""
        guard, forecast = self.guard, self.guard.forecaster(obs)
        schedule, beams = self._silent = self._silent or silence(obs)
        noise_and_interference_w = obs.users.interference_w + like(self._noise_w, beams)
        if guard.primaries.size:
            schedule, beams = guard.serve_primaries(obs, forecast, schedule, beams, guard.primaries)
        for senders, sent in ((guard.primaries, beams), (self._foreign, obs.issued.beams)):
            if senders.size:
                heard_w = received_w(forecast.mean[..., senders, :, :, :], sent[..., senders, :, :, :])
                noise_and_interference_w = noise_and_interference_w + heard_w.sum((-4, -3))
        if not guard.victims.size:
            return Problem(forecast, schedule, beams, noise_and_interference_w)
        budget_w = guard.budget_w(obs, forecast, schedule, beams)
        plain_w = to_numpy(budget_w)
        order = plain_w.argsort(-2, kind="stable")[..., : np.isfinite(plain_w).sum(-2).max(), :]
        if not order.size:
            return Problem(forecast, schedule, beams, noise_and_interference_w, budget_w)
        victim, limit_w = like(guard.victims[order], beams), gather(budget_w, like(order, beams), -2)
        return Problem(forecast, schedule, beams, noise_and_interference_w, budget_w, victim, limit_w)

    def protected(self, obs: Observation, problem: Problem, schedule: Array, beams: Array) -> tuple[Array, Array]:
        if problem.budget_w is None:
            return schedule, beams
        schedule, beams = self.guard.limit(problem.forecast, schedule, beams, problem.budget_w)
        return self.guard.in_any_mix(obs, problem.forecast, schedule, beams)


class Cell:
    """One secondary station, with M users and K streams a subchannel. Subchannels are the last axis, for speed."""

    def __init__(self, setup: Setup, station: int) -> None:
        network, stations = setup.network, setup.network.stations
        self.station, self.members = station, stations.members[station]
        self.streams = int(min(len(self.members), stations.layers[station], stations.antennas[station]))
        self.power_w = float(stations.max_power_w[station])
        self._subchannel_w = self.power_w / network.subchannels
        self._weight = network.users.weight[self.members, None].astype(network.propagation.real)
        self._room = np.minimum(network.users.max_subchannels[self.members], network.subchannels)
        self._queued = network.users.queued[self.members].any()
        self._limited = bool((self._room < network.subchannels).any())
        self._mine = as_slice(self.members)

    def streams_of(self, obs: Observation, problem: Problem) -> tuple[Array, Array, Array, Array | None]:
        """Who is served, with what power, and the channels to them and to primary users, each over what it may hear.

        -> user and power [..., K, 1 or D], channels [..., K, A, D], and [..., Y, A, D] or None
        """
        channels = problem.forecast.expected[..., self.station, self._mine, :, :].swapaxes(-1, -2)
        xp, noise_and_interference_w = namespace(channels), problem.noise_and_interference_w[..., self._mine, :]
        active, victims = obs.users.active[..., self._mine, None], None
        if problem.limit_w is not None:
            towards = problem.to_victims(problem.forecast)[..., self.station, :, :, :].swapaxes(-1, -2)
            # A limit of 0 is left to the guard, which silences the subchannel.
            limit_w = xp.where(problem.limit_w > 0, problem.limit_w, np.inf)
            victims = towards * root(self._subchannel_w / limit_w)[..., None, :]
        if self.streams == len(self.members) and not self._limited:
            user = xp.where(active, like(self.members[:, None], active), -1)
            weight = like(self._weight, channels) * active
            share = weight / at_least(weight.sum(-2)[..., None], TINY) * self._subchannel_w
        else:
            scaled = channels * root(self._subchannel_w / self.streams / noise_and_interference_w)[..., None, :]
            need = needs(obs, self.members) * math.log(2) if self._queued else math.inf  # in nats
            place = like(self._select(to_numpy(scaled), to_numpy(active), need, victims), channels)
            user, index = like(np.append(self.members, -1), place)[place], at_least(place, 0)
            channels, noise_and_interference_w = (
                gather(channels, index[..., None, :], -3),
                gather(noise_and_interference_w, index, -2),
            )
            weight = like(self._weight[:, 0], channels)[index] * (place >= 0)
            share = weight / at_least(weight.sum((-2, -1))[..., None, None], TINY) * self.power_w
        return (
            user,
            share,
            channels * cast(root(share / noise_and_interference_w), noise_and_interference_w.dtype)[..., None, :],
            victims,
        )

    def _select(self, channels: np.ndarray, active: np.ndarray, need: Array, victims: Array | None) -> np.ndarray:
        """[..., K, D], places among the members or -1: each stream goes to whom the earlier ones leave most rate."""
        count = len(self.members)
        rows = channels if victims is None else np.concatenate([channels, to_numpy(victims)], -3)
        for victim in range(count, rows.shape[-3]):
            rows = _whitened(rows, rows[..., victim, None, :, :])
        rows, free = rows[..., :count, :, :], np.broadcast_to(active, channels[..., 0, :].shape)
        room, places = np.broadcast_to(self._room, active.shape[:-1]), []
        for stream in range(self.streams):
            rate = np.log1p(abs2(rows).sum(-2))
            score = self._weight * rate * free
            if self._queued:
                place = within_quotas(score, rate, need, room)
            elif self._limited:
                place = _matched(score, room)
            else:
                place = highest(score)
            places.append(place)
            if stream + 1 < self.streams:
                taken = place[..., None, :] == np.arange(count)[:, None]
                free, room, need = free & ~taken, room - taken.sum(-1), need - (rate * taken).sum(-1)
                rows = _whitened(rows, (rows * taken[..., None, :]).sum(-3, keepdims=True))
        return np.stack(places, -2)


def _whitened(rows: np.ndarray, other: np.ndarray) -> np.ndarray:
    """rows (I + other^H other)^(-1/2), which takes out as much of `other` as noise allows: [..., M, A, D] each."""
    size = np.sqrt(1 + abs2(other).sum(-2, keepdims=True))
    return rows - (rows * other.conj()).sum(-2, keepdims=True) / (size * (1 + size)) * other


def _matched(score: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The best user for each subchannel when each may take only so many: [..., M, D], [..., M] -> [..., D]."""
    from scipy.optimize import linear_sum_assignment

    place = np.full(score[..., 0, :].shape, -1)
    for episode in np.ndindex(score.shape[:-2]):
        seats = np.repeat(np.arange(score.shape[-2]), room[episode])
        seat, subchannel = linear_sum_assignment(score[episode][seats], maximize=True)
        place[episode][subchannel] = np.where(score[episode][seats[seat], subchannel] > 0, seats[seat], -1)
    return place
