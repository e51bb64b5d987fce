"""What primary users will hear from the stations that run themselves: matched ones, and jammers."""

import numpy as np

from netsim import Network, Observation
from netsim.compiled import kernel
from netsim.network import Channel
from netsim.network.matched import matched_command
from netsim.physics.arrays import TINY, inner, to_numpy
from netsim_agents.guards.channel_forecast import ChannelForecast


def from_matched_w(
    obs: Observation, forecast: ChannelForecast, current: np.ndarray, victims: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Signal and interference, [..., Y, D], at their least favourable. `current` [..., U] is whose report holds."""
    network, stations = obs.network, obs.network.stations
    signal_w, others_w = (to_numpy(x).take(victims, -2) for x in (obs.users.signal_w, obs.users.interference_w))
    if stations.commanded.all():
        return signal_w, others_w
    settled = current.take(victims, -1)[..., None].repeat(network.subchannels, -1)
    if network.surfaces and forecast.coefficients is None:
        settled[...] = False
    elif network.surfaces:
        signal_w, others_w = _under_new_setting_w(obs, forecast, victims)
        settled &= (current[..., stations.fixed_user] | (stations.fixed_user < 0)).all(-2, keepdims=True)
    if forecast.uncertainty is not None:
        gains = to_numpy(forecast.gain(most=False)), to_numpy(forecast.gain(most=True))
        each_w = stations.subchannel_w * ~(stations.commanded | stations.jammer)
        heard_w = _most_jamming_w(obs, forecast, victims), signal_w, others_w
        _under_any_beams(current.shape[:-1], *gains, settled, *heard_w, victims, network.users.home, each_w)
    return signal_w, others_w


def with_matched(obs: Observation, channel: Channel) -> tuple[np.ndarray, np.ndarray]:
    """The issued schedule and beams, with what the matched stations will send over this channel."""
    stations, active = obs.network.stations, to_numpy(obs.users.active)
    schedule, beams = to_numpy(obs.issued.schedule).copy(), to_numpy(obs.issued.beams).copy()
    for station in np.flatnonzero(~stations.commanded).tolist():
        if stations.jammer[station]:
            schedule[..., station, :, :] = -1  # it serves nobody, whatever it was told
        else:
            command = matched_command(obs.network, station, channel, active)
            schedule[..., station, :, :], beams[..., station, :, :, :] = command
    return schedule, beams


def _most_jamming_w(obs: Observation, forecast: ChannelForecast, victims: np.ndarray) -> np.ndarray:
    """[..., Y, D], under the jammers' standing beams."""
    network, beams = obs.network, to_numpy(obs.issued.beams)
    if not network.shared(Network.jammers):
        return np.zeros((*beams.shape[:-4], len(victims), network.subchannels), network.propagation.real)
    return forecast.most_received_w(np.flatnonzero(network.stations.jammer), victims, beams.copy()).sum(-3)


@kernel
def _under_any_beams(
    least_gain: np.ndarray,
    most_gain: np.ndarray,
    settled: np.ndarray,
    jamming_w: np.ndarray,
    signal_w: np.ndarray,
    others_w: np.ndarray,
    /,
    victims: np.ndarray,
    station_of: np.ndarray,
    each_w: np.ndarray,
) -> None:
    """Unless `settled` [Y, D], every matched station sends on every subchannel, perhaps straight at the victim."""
    for y, victim in enumerate(victims):
        own = station_of[victim]
        for d in range(settled.shape[1]):
            most_w = float(jamming_w[y, d])
            for station, power_w in enumerate(each_w):
                most_w += most_gain[station, victim, d] * power_w * (station != own)
            if settled[y, d]:
                others_w[y, d] = min(others_w[y, d], most_w)
            else:
                signal_w[y, d], others_w[y, d] = least_gain[own, victim, d] * each_w[own], most_w


def _under_new_setting_w(obs: Observation, forecast: ChannelForecast, victims: np.ndarray) -> tuple[np.ndarray, ...]:
    """Reports were measured under the surfaces' last setting, so work the powers out again."""
    channel, senders = forecast.channel.on_numpy(), np.flatnonzero(~obs.network.stations.commanded)
    schedule, beams = with_matched(obs, channel)
    signal_w, others_w = forecast.heard_w(senders, victims, schedule, beams)
    if forecast.uncertainty is not None:
        channels = channel.effective(None, senders), np.ascontiguousarray(to_numpy(forecast.mean))
        spread = forecast.uncertainty.spread
        _add_misaim(schedule.shape[:-3], *channels, spread, schedule, beams, others_w, senders, victims)
    return signal_w.sum(-3), others_w.sum(-3)


@kernel
def _add_misaim(
    direct: np.ndarray,
    mean: np.ndarray,
    spread: np.ndarray,
    schedule: np.ndarray,
    beams: np.ndarray,
    others_w: np.ndarray,
    /,
    stations: np.ndarray,
    victims: np.ndarray,
) -> None:
    """A station aims at the true channel, which is not quite the expected one, `direct` [X, U, D, A]."""
    for x, station in enumerate(stations):
        for d in range(schedule.shape[1]):
            user, beam = schedule[station, d, 0], beams[station, d, 0]
            if user < 0:
                continue
            aim = direct[x, user, d]
            stray_w = spread[station, user] ** 2 / max(inner(aim, aim).real, TINY) * inner(beam, beam).real
            for y, victim in enumerate(victims):
                if victim != user:
                    gain = inner(mean[station, victim, d], mean[station, victim, d]).real
                    others_w[x, y, d] = (np.sqrt(others_w[x, y, d]) + np.sqrt(stray_w * gain)) ** 2
