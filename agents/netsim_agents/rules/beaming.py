"""The best user on each subchannel, with the closed-form beam under the interference limit."""

import numpy as np

from netsim import Network, Observation
from netsim.compiled import formula, kernel
from netsim.network.reception import fill_amplitudes
from netsim.physics.arrays import Array, abs2, is_numpy, like, to_numpy
from netsim.physics.beams import fill_limited_beam, fill_limited_gains_w, limited_beam
from netsim.physics.signal import spectral_efficiency
from netsim_agents.common.commands import pick, with_station
from netsim_agents.common.link import Link, kernel_link, planned_sinr, rate_to_rank_by
from netsim_agents.guards import ChannelForecast
from netsim_agents.rules.quotas import best_users, has_quotas, needs, within_quotas
from netsim_agents.rules.victims import Victims, most_at_risk, within_margin


class Beaming:
    """Plans secondary stations of continuous power, one after another, around those `planned` before them."""

    def __init__(self, network: Network, stations: tuple[int, ...], planned: tuple[int, ...]) -> None:
        users, self._network, self._stations, self._planned = network.users, network, stations, planned
        self._noise_w = np.repeat(users.noise_w[:, None], network.subchannels, 1).astype(network.propagation.real)
        self._victims, self._link = np.flatnonzero(users.primary), kernel_link(network)
        self._has_quotas = {station: has_quotas(network, station) for station in stations}
        order = np.array(planned + stations, int)
        secondary = network.stations.secondary[order]
        # For each station: the secondary ones before it, and those that are still to be planned after it.
        self._before = {s: order[:turn][secondary[:turn]] for turn, s in enumerate(order.tolist())}
        secondaries = np.where(network.stations.secondary, np.arange(len(network.stations)), -1)
        self._after = {s: np.isin(secondaries, order[turn + 1 :]) for turn, s in enumerate(order.tolist())}

    def __call__(
        self,
        obs: Observation,
        forecast: ChannelForecast,
        schedule: Array,
        beams: Array,
        budget_w: Array,
        priority: Array,
        usable: np.ndarray | None = None,
    ) -> tuple[Array, Array]:
        """`priority` [..., U] weighs the users' rates. The stations take equal shares of `budget_w` [..., Y, D].

        They keep to the subchannels that are `usable` [..., D], if that is given.
        """
        network, lead, share = self._network, schedule.shape[:-3], 1 / len(self._stations)
        plan, sent = to_numpy(schedule).copy(), to_numpy(beams).copy()
        aims = forecast.mean, forecast.expected, forecast.to_avoid() if self._victims.size else forecast.mean
        mean, expected, to_avoid = (np.ascontiguousarray(to_numpy(x)) for x in aims)
        claim, station_of = priority * to_numpy(obs.users.active), to_numpy(obs.serving)
        heard_w = to_numpy(forecast.interference_w(obs)) + self._noise_w  # [..., U, D]: noise and interference so far
        signal_w = np.zeros(plan.shape[:-1])  # [..., S, D]: of the transmissions so far
        for station in self._planned:
            _add_station(lead, mean, plan, sent, signal_w, heard_w, station_of, station, *self._receivers(station))

        for station in self._stations:
            members = network.stations.candidates[station]
            limits_w = network.stations.max_power_w[station], network.stations.max_link_w[station]
            victims = most_at_risk(forecast, to_avoid, station, self._victims, budget_w, share)
            limits, serving = victims[1:], (station, members, limits_w)
            sinr = np.empty((*lead, len(members), network.subchannels), heard_w.dtype)
            _sinr(lead, expected, heard_w, station_of, *limits, sinr, *serving)
            rate = rate_to_rank_by(network, sinr if usable is None else sinr * usable[..., None, :])
            row = self._choose(obs, station, rate, claim)
            if self._before[station].size:
                so_far, earlier = (mean, plan, signal_w, heard_w), self._before[station]
                _yield_to_earlier(lead, expected, *limits, *so_far, rate, row, *serving, earlier, self._link)
            power_w = np.zeros((*lead, 2, network.subchannels), heard_w.dtype)
            _send(lead, expected, *limits, row, plan, sent, power_w, *serving)
            if station != self._stations[-1]:
                _add_station(lead, mean, plan, sent, signal_w, heard_w, station_of, station, *self._receivers(station))
            if not is_numpy(beams):
                user = like(plan[..., station, :, 0], beams)
                beam = _with_gradient(aims[1], aims[2], station, user, victims, like(power_w, beams))
                schedule, beams = with_station(schedule, beams, station, user, beam)
        return (plan, sent) if is_numpy(beams) else (schedule, beams)

    def _receivers(self, station: int) -> tuple[np.ndarray, np.ndarray]:
        return self._before[station], self._after[station]

    def _choose(self, obs: Observation, station: int, rate: np.ndarray, claim: np.ndarray) -> np.ndarray:
        """A row of the station's members, or -1, for each subchannel: [..., n, D], [..., U] -> [..., D]."""
        members = self._network.stations.candidates[station]
        score = rate * claim.take(members, -1)[..., None]
        if not self._has_quotas[station]:
            return best_users(score)
        return within_quotas(score, rate, needs(obs, members), self._network.users.max_subchannels[members])


def _with_gradient(
    expected: Array, to_avoid: Array, station: int, user: Array, victims: Victims, power_w: Array
) -> Array:
    """[..., D, A]: the beams of `_send` again, from tensors."""
    channel = pick(expected[..., station, :, :, :], user.clamp(min=0))
    victim = pick(to_avoid[..., station, :, :, :], like(victims.user, user)) * like(victims.channel != 0, user)
    return limited_beam(channel, victim, power_w[..., 0, :], power_w[..., 1, :])


# Below, `victim` [D, A], `limit_w` and `spread` [D] are those of `Victims`, and `row` [D] indexes `members`.
# `limits_w` holds the station's total power, and its cap on a link.


@formula
def _share_w(limits_w: tuple[float, float], links: int) -> float:
    return min(limits_w[0] / links, limits_w[1])


@kernel
def _sinr(
    expected: np.ndarray,
    heard_w: np.ndarray,
    station_of: np.ndarray,
    victim: np.ndarray,
    limit_w: np.ndarray,
    spread: np.ndarray,
    sinr: np.ndarray,
    /,
    station: int,
    members: np.ndarray,
    limits_w: tuple[float, float],
) -> None:
    """[n, D]: what each member would get on each subchannel, with equal power on all; 0 if another serves it."""
    subchannels = len(limit_w)
    power_w, known_w = np.empty(subchannels, sinr.dtype), np.empty(subchannels, sinr.dtype)
    for d in range(subchannels):
        power_w[d], known_w[d] = within_margin(_share_w(limits_w, subchannels), limit_w[d], spread[d])
    for row, user in enumerate(members):
        if station_of[user] != station:
            sinr[row].fill(0)
            continue
        fill_limited_gains_w(sinr[row], expected[station, user], victim, power_w, known_w)
        for d in range(subchannels):
            sinr[row, d] /= heard_w[user, d]


@kernel
def _yield_to_earlier(
    expected: np.ndarray,
    victim: np.ndarray,
    limit_w: np.ndarray,
    spread: np.ndarray,
    mean: np.ndarray,
    schedule: np.ndarray,
    signal_w: np.ndarray,
    heard_w: np.ndarray,
    rate: np.ndarray,
    row: np.ndarray,
    /,
    station: int,
    members: np.ndarray,
    limits_w: tuple[float, float],
    earlier: np.ndarray,
    link: Link | None,
) -> None:
    """Stay off the subchannels where the `earlier` stations would lose more than this one wins."""
    beam = np.empty(victim.shape[1], victim.dtype)
    for d in range(len(row)):
        if row[d] < 0:
            continue
        power_w, known_w = within_margin(_share_w(limits_w, len(row)), limit_w[d], spread[d])
        fill_limited_beam(beam, expected[station, members[row[d]], d], victim[d], power_w, known_w)
        lost = 1.0  # as rates add, 1 + SINR multiplies, so one logarithm will do for all
        for other in earlier:
            user = schedule[other, d, 0]
            if user >= 0:
                before_w = heard_w[user, d]
                after_w = before_w + _received_w(mean, station, user, d, beam)
                before = planned_sinr(signal_w[other, d] / before_w, link)
                lost *= (1 + before) / (1 + planned_sinr(signal_w[other, d] / after_w, link))
        if not rate[row[d], d] > spectral_efficiency(lost - 1):
            row[d] = -1


@kernel
def _send(
    expected: np.ndarray,
    victim: np.ndarray,
    limit_w: np.ndarray,
    spread: np.ndarray,
    row: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    allowed_w: np.ndarray,
    /,
    station: int,
    members: np.ndarray,
    limits_w: tuple[float, float],
) -> None:
    """Equal power on the subchannels in use. `allowed_w` [2, D] gets each beam's power and limit."""
    used = 0
    for chosen in row:
        used += chosen >= 0
    for d in range(len(row)):
        if row[d] >= 0:
            user, (power_w, known_w) = members[row[d]], within_margin(_share_w(limits_w, used), limit_w[d], spread[d])
            schedule[station, d, 0], allowed_w[0, d], allowed_w[1, d] = user, power_w, known_w
            fill_limited_beam(beams[station, d, 0], expected[station, user, d], victim[d], power_w, known_w)


@kernel
def _add_station(
    mean: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    signal_w: np.ndarray,
    heard_w: np.ndarray,
    station_of: np.ndarray,
    /,
    station: int,
    earlier: np.ndarray,
    later: np.ndarray,
) -> None:
    """Note a station's signals, and its interference at the `earlier` stations' links and the `later` ones' users."""
    amplitude = np.empty(heard_w.shape[1], beams.dtype)
    for user, own in enumerate(station_of):
        if own < 0 or not later[own]:
            continue
        fill_amplitudes(amplitude, mean[station, user], beams[station], 0)
        for d in range(len(amplitude)):
            heard_w[user, d] += abs2(amplitude[d])
    for d in range(len(amplitude)):
        user, beam = schedule[station, d, 0], beams[station, d, 0]
        if user >= 0:
            signal_w[station, d] = _received_w(mean, station, user, d, beam)
            for other in earlier:
                user = schedule[other, d, 0]
                if user >= 0:
                    heard_w[user, d] += _received_w(mean, station, user, d, beam)


@formula
def _received_w(channels: np.ndarray, station: int, user: int, d: int, beam: np.ndarray) -> float:
    """Slicing `channels` for `amplitude_of` would double the time of a slot with many cells."""
    amplitude = 0j
    for antenna in range(len(beam)):
        amplitude += channels[station, user, d, antenna] * beam[antenna]
    return abs2(amplitude)
