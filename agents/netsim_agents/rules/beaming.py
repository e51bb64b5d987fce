"""The best user on each subchannel, with the closed-form beam under the interference limit."""

import numpy as np

from netsim import Observation
from netsim.physics.arrays import (
    TINY,
    Array,
    abs2,
    at_least,
    at_most,
    cast,
    dot,
    gather,
    like,
    namespace,
    norm2,
    root,
    stack,
    to_numpy,
)
from netsim.physics.beams import limited_beam, limited_gain_w
from netsim.physics.signal import spectral_efficiency
from netsim_agents.guards import ChannelForecast, Protection
from netsim_agents.rules.quotas import highest, needs, within_quotas


def with_station(schedule: Array, beams: Array, station: int, user: Array, beam: Array) -> tuple[Array, Array]:
    """Copies in which one station serves `user` [..., D] with `beam` [..., D, A] on its first layer."""
    xp = namespace(beams)
    place = np.zeros((schedule.shape[-3], 1, schedule.shape[-1]), bool)
    place[station, 0, 0] = True
    mask = like(place, beams)
    return xp.where(mask, user[..., None, :, None], schedule), xp.where(
        mask[..., None], beam[..., None, :, None, :], beams
    )


def pick(values: Array, row: Array) -> Array:
    """One user's entry on each subchannel: [..., U, D, A], [..., D] -> [..., D, A]."""
    return gather(values, row[..., None, :, None], -3)[..., 0, :, :]


def tightest_victim(
    guard: Protection, forecast: ChannelForecast, station: int, budget_w: Array
) -> tuple[Array, Array, Array]:
    """On each subchannel, the primary user most at risk: its channel [..., D, A], limit and spread [..., D]."""
    channels = forecast.to_avoid()[..., station, :, :, :]
    if not guard.victims.size:
        nobody = 0 * channels[..., 0, :, :]
        return nobody, nobody[..., 0].real + 1, nobody[..., 0].real
    channels = channels[..., guard.victims, :, :]
    victim = ((to_numpy(norm2(channels)).astype(float) + TINY) / (to_numpy(budget_w).astype(float) + TINY)).argmax(-2)
    victim = like(victim, channels)
    limit_w = at_most(pick(budget_w[..., None], victim)[..., 0], 1e9)
    if forecast.uncertainty is None:
        return pick(channels, victim), limit_w, 0 * limit_w
    spread, growth = (
        gather(x[..., station, guard.victims], victim, -1)
        for x in (forecast.uncertainty.spread, forecast.uncertainty.growth)
    )
    return pick(channels, victim), limit_w / growth**2, spread


def within_margin(power_w: Array, limit_w: Array, spread: Array) -> tuple[Array, Array]:
    """The power that the unknown part of the victim's channel allows, and the limit left for the known part."""
    power_w = at_most(limit_w / at_least(spread**2, TINY), power_w)
    return power_w, at_least(root(limit_w) - spread * root(power_w), 0.0) ** 2


class Beaming:
    """Plans stations of continuous power, one after another."""

    def __init__(self, guard: Protection, stations: list[int]) -> None:
        self._guard, self._network, self._stations = guard, guard.network, stations
        self._noise_w = self._network.users.noise_w.astype(self._network.propagation.real)[:, None]

    def __call__(
        self,
        obs: Observation,
        forecast: ChannelForecast,
        schedule: Array,
        beams: Array,
        budget_w: Array,
        priority: Array,
        busy: list[int],
    ) -> tuple[Array, Array]:
        """`busy` lists the stations whose rows are already planned; `priority` [..., U] weighs the users' rates."""
        noise_and_interference_w = obs.users.interference_w + like(
            self._noise_w, beams
        )  # [..., U, D]: noise and interference
        earlier = _Earlier()
        for station in busy:
            heard_w = abs2(dot(forecast.mean[..., station, :, :, :], beams[..., station, None, :, 0, :]))
            noise_and_interference_w = earlier.add(
                self._network.stations.primary[station], schedule[..., station, :, 0], heard_w, noise_and_interference_w
            )
        budget_w = budget_w / len(self._stations) if self._stations else budget_w
        for station in self._stations:
            members, mean = self._network.stations.members[station].copy(), forecast.mean[..., station, :, :, :]
            xp, total_w = namespace(beams), float(self._network.stations.max_power_w[station])
            victim, limit_w, spread = tightest_victim(self._guard, forecast, station, budget_w)
            power_w, known_w = within_margin(total_w / self._network.subchannels, limit_w, spread)
            channels = forecast.expected[..., station, :, :, :][..., members, :, :]
            gain_w = limited_gain_w(channels, victim[..., None, :, :], power_w[..., None, :], known_w[..., None, :])
            rate = spectral_efficiency(gain_w / noise_and_interference_w[..., members, :])
            row = like(self._choose(obs, members, to_numpy(rate), to_numpy(priority)), beams)
            used, row = row >= 0, at_least(row, 0)
            channel = pick(channels, row)
            if earlier.users:  # stay off subchannels where the others would lose more than this station wins
                lost = earlier.loss(mean, limited_beam(channel, victim, power_w, known_w), noise_and_interference_w)
                used = used & (pick(rate[..., None], row)[..., 0] > lost)
            share_w = total_w / at_least(cast(used, limit_w.dtype).sum(-1), 1.0)[..., None]
            power_w, known_w = within_margin(share_w, limit_w, spread)
            beam = limited_beam(channel, victim, power_w * used, known_w)
            user = xp.where(used, like(members, beams)[row], -1)
            schedule, beams = with_station(schedule, beams, station, user, beam)
            if station != self._stations[-1]:
                noise_and_interference_w = earlier.add(
                    False, user, abs2(dot(mean, beam[..., None, :, :])), noise_and_interference_w
                )
        return schedule, beams

    def _choose(self, obs: Observation, members: np.ndarray, rate: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """A row of `members`, or -1, for each subchannel: [..., n, D] -> [..., D]."""
        users = self._network.users
        score = rate * (priority * to_numpy(obs.users.active))[..., members, None]
        room = users.max_subchannels[members]
        if not users.queued[members].any() and (room >= rate.shape[-1]).all():
            return highest(score)
        return within_quotas(score, rate, needs(obs, members), room)


class _Earlier:
    """The secondary transmissions planned so far."""

    def __init__(self) -> None:
        self.users: list[Array] = []
        self._signals_w: list[Array] = []

    def add(self, primary: bool, user: Array, heard_w: Array, noise_and_interference_w: Array) -> Array:
        """Note a station's users [..., D] and what everyone hears of it [..., U, D], and add that in."""
        own = like(np.arange(heard_w.shape[-2])[:, None], heard_w) == user[..., None, :]
        if not primary:
            self.users.append(at_least(user, 0))
            self._signals_w.append(gather(heard_w, self.users[-1][..., None, :], -2)[..., 0, :] * (user >= 0))
        return noise_and_interference_w + heard_w * ~own

    def loss(self, channels: Array, beam: Array, noise_and_interference_w: Array) -> Array:
        """The spectral efficiency that they would lose to one more beam: [..., U, D, A], [..., D, A] -> [..., D]."""
        users, signal_w = stack(self.users, -2), stack(self._signals_w, -2)
        before_w = gather(noise_and_interference_w, users, -2)
        after_w = before_w + abs2(dot(gather(channels, users[..., None], -3), beam[..., None, :, :]))
        return (spectral_efficiency(signal_w / before_w) - spectral_efficiency(signal_w / after_w)).sum(-2)
