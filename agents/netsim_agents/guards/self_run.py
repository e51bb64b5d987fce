"""What primary users will hear from the stations that run themselves."""

import numpy as np

from netsim import Observation
from netsim.physics.arrays import TINY, Array, at_least, at_most, cast, gather, like, norm2, root, where
from netsim.physics.beams import matched_beam
from netsim_agents.guards.channel_forecast import ChannelForecast


def self_run_w(obs: Observation, forecast: ChannelForecast, current: Array, victims: np.ndarray) -> tuple[Array, Array]:
    """Signal and interference, [..., Y, D], at their least favourable. `current` [..., U] is whose report holds."""
    signal_w, others_w = obs.users.signal_w[..., victims, :], obs.users.interference_w[..., victims, :]
    settled = current[..., victims, None]
    if obs.network.surfaces and forecast.coefficients is None:
        settled = settled & False
    elif obs.network.surfaces:
        signal_w, others_w = _under_new_setting_w(obs, forecast, victims)
        user = like(obs.network.stations.fixed_user, current)  # [S, D]
        settled = settled & (current[..., user] | (user < 0)).all(-2)[..., None, :]
    if forecast.uncertainty is None:
        return signal_w, others_w
    least_w, most_w = (cast(x, signal_w.dtype) for x in _under_any_beams_w(obs, forecast, victims))
    return where(settled, signal_w, least_w), where(settled, at_most(others_w, most_w), most_w)


def _under_any_beams_w(obs: Observation, forecast: ChannelForecast, victims: np.ndarray) -> tuple[Array, Array]:
    """Every station sends on every subchannel, and may be aiming straight at the victim."""
    network, stations = obs.network, obs.network.stations
    each_w = like((stations.max_power_w / network.subchannels * ~stations.commanded)[:, None, None], forecast.mean)
    own = like((network.users.station[victims] == np.arange(len(stations))[:, None])[..., None], forecast.mean)
    least_w, most_w = (forecast.gain(most)[..., victims, :] * each_w for most in (False, True))
    return (least_w * own).sum(-3), (most_w * ~own).sum(-3)


def _under_new_setting_w(obs: Observation, forecast: ChannelForecast, victims: np.ndarray) -> tuple[Array, Array]:
    """Reports were measured under the surfaces' last setting, so work the matched beams' powers out again."""
    stations, user = obs.network.stations, obs.network.stations.fixed_user
    holder, direct = like(np.maximum(user, 0), forecast.mean), forecast.channel.effective()
    lead = (None,) * (direct.ndim - 4)
    sending = obs.users.active[..., holder] & like(user >= 0, direct)
    power_w = cast(sending * like(stations.max_power_w[:, None] / user.shape[1], direct), direct.real.dtype)
    aim = gather(direct, holder[(*lead, ..., None, slice(None), None)], -3)[..., 0, :, :]
    beams = matched_beam(aim, power_w)[..., None, :]
    least_w, most_w = (forecast.received_w(slice(None), victims, beams, most)[..., 0, :, :] for most in (False, True))
    if forecast.uncertainty is not None:  # a station aims at the true channel, which is not quite the reported one
        misaim = gather(forecast.uncertainty.spread, holder[lead], -1) / root(at_least(norm2(aim), TINY))
        stray = (misaim * root(power_w))[..., None, :] * root(norm2(forecast.mean[..., victims, :, :]))
        most_w = (root(most_w) + stray) ** 2
    own = like(user[:, None] == victims[:, None], direct)
    return (least_w * own).sum(-3), (most_w * ~own).sum(-3)
