"""What active surfaces add to a forecast: their noise, their gain on all that is unknown, and the cut to a budget."""

import dataclasses

import numpy as np

from netsim import Network, Observation, Setup
from netsim.network import amplifiers
from netsim.network.reception import heard_from_matched_w
from netsim.physics.arrays import ROUNDING, TINY, Array, abs2, like, norm2, read_only, root, to_numpy
from netsim_agents.common.commands import total_received_w
from netsim_agents.guards.channel_forecast import ChannelForecast
from netsim_agents.guards.matched_stations import with_matched
from netsim_agents.guards.timing import hold_slots, lag_slots


class Amplification:
    """Completes forecasts where some surface is active. `bound` is that of a Rayleigh amplitude, over its RMS."""

    def __init__(self, setup: Setup, bound: float, risk: float, known: bool) -> None:
        self._network, self._bound, self._known = setup.network, bound, known
        self._memory = lag_slots(setup.network, "surface") + hold_slots(setup.network, "surface", risk) + 1
        self._undecided = np.isin(np.arange(len(setup.network.surfaces)), list(setup.later["surface"]))[:, None]
        self._gains = {-1: 1.0 * setup.network.surfaces.element_mask}  # by the slot in which they were issued

    def __call__(self, obs: Observation, forecast: ChannelForecast) -> ChannelForecast:
        channel, uncertainty = forecast.channel.on_numpy(), forecast.uncertainty
        gain = self._most_gain(obs, forecast)
        expected_w, most_w = noise_w(self._network, forecast, gain, self._bound)
        if uncertainty is not None:
            # The spread already allows for a gain of 1.
            hops = norm2(channel.hops()).max((-5, -4))
            added = uncertainty.onward @ ((gain - 1).clip(0)[..., None] * hops).sum(-2)
            spread = np.sqrt(uncertainty.spread**2 + self._bound**2 * added.mT).astype(uncertainty.spread.dtype, "C")
            uncertainty = dataclasses.replace(uncertainty, spread=read_only(spread))
        forecast = dataclasses.replace(forecast, uncertainty=uncertainty, most_noise_w=most_w)
        from_others_w, forecast.foreign_w = self._from_other_stations_w(obs, forecast)
        forecast.amplified_w = (from_others_w + expected_w.sum(-1)).astype(channel.propagation.real)
        return forecast

    def _most_gain(self, obs: Observation, forecast: ChannelForecast) -> np.ndarray:
        """[..., R, N]: the highest power gain that each element may have when a radio command acts."""
        surfaces = self._network.surfaces
        applied = forecast.coefficients if self._known else surfaces.realise(obs.issued.coefficients)
        gain = abs2(to_numpy(applied)).astype(float)
        if self._known:
            return gain
        self._gains = {slot: old for slot, old in self._gains.items() if slot >= obs.slot - self._memory}
        self._gains[obs.slot] = gain
        for old in self._gains.values():
            gain = np.maximum(gain, old)
        on_noise_alone = surfaces.max_power_w / np.maximum(surfaces.noise_w * self._network.subchannels, TINY)
        highest = np.minimum(surfaces.max_gain, on_noise_alone)[:, None] * surfaces.element_mask
        return np.where(self._undecided, highest, gain)

    def _from_other_stations_w(self, obs: Observation, forecast: ChannelForecast) -> tuple[np.ndarray, np.ndarray]:
        """Users' interference from the stations that run themselves, [..., U, D], and `ChannelForecast.foreign_w`."""
        network, channel, reports = self._network, forecast.channel.on_numpy(), obs.users
        stations, reported_w = network.stations, to_numpy(reports.interference_w)
        most_w = amplifiers.most_caught_w(channel, stations.max_power_w)
        senders = np.flatnonzero(~stations.commanded)
        if not senders.size or forecast.coefficients is None or network.detectors:
            return reported_w, most_w
        # Reports were measured under the last gain, so work the interference out again.
        (schedule, beams), matched = with_matched(obs, channel), ~(stations.commanded | stations.jammer)
        heard_w = heard_from_matched_w(channel, senders, to_numpy(forecast.coefficients), schedule, beams)[1]
        complete = (to_numpy(reports.known) | ~network.users.can_join[matched].any(0)).all(-1)[..., None, None]
        exact = complete[..., None] & matched & (forecast.uncertainty is None)
        return np.where(complete, heard_w, reported_w), np.where(exact, amplifiers.caught_w(channel, beams), most_w)


def noise_w(
    network: Network, forecast: ChannelForecast, gain: np.ndarray, bound: float
) -> tuple[np.ndarray, np.ndarray]:
    """The expected and the highest noise of each surface, for power gains [..., R, N]: [..., U, D, R] each."""
    surfaces, uncertainty = network.surfaces, forecast.uncertainty
    known_w = amplifiers.noise_by_surface_w(surfaces, forecast.channel.on_numpy(), np.sqrt(gain) + 0j)
    if uncertainty is None:
        return known_w, known_w
    unknown_w = (uncertainty.onward * (gain.sum(-1) * surfaces.noise_w)[..., None, :])[..., None, :]
    growth = uncertainty.growth.max(-2)[..., None, None]
    return known_w + unknown_w, ((root(known_w) + bound * root(unknown_w)) * growth) ** 2


def steered(network: Network, stations: tuple[int, ...]) -> np.ndarray:
    """[S]: those of a controller's stations whose beams it can turn down smoothly to spare a surface's budget."""
    smooth = np.array([not levels_w.size for levels_w in network.stations.levels_w])
    return read_only(np.isin(np.arange(len(smooth)), stations) & network.stations.secondary & smooth)


def caught_w(forecast: ChannelForecast, beams: Array, own: np.ndarray) -> np.ndarray:
    """[..., R, N, S]: what ports will catch of these beams from the `own` stations [S], and at most of the others."""
    own_w: np.ndarray = amplifiers.caught_w(forecast.channel.on_numpy(), to_numpy(beams))
    return own_w * own + forecast.foreign_w * ~own


def with_cut_w(
    network: Network, forecast: ChannelForecast, beams: Array, own: np.ndarray, leak_w: Array, links: tuple
) -> Array:
    """Widen a leak [..., X, Y, D], over these stations and users, for surfaces that may be turned down to a budget.

    That would undo a null. However the beams are scaled down afterwards, the cut can only get smaller.
    """
    if forecast.coefficients is None:
        return leak_w
    surfaces, channel, setting = network.surfaces, forecast.channel.on_numpy(), to_numpy(forecast.coefficients)
    asked_w = amplifiers.radiated_w(setting, amplifiers.input_w(surfaces, channel, caught_w(forecast, beams, own)))
    over = asked_w > surfaces.max_power_w * (1 + ROUNDING)
    lost = 1 - np.sqrt(np.where(over, surfaces.max_power_w / np.maximum(asked_w, TINY), 1.0))
    for surface in np.flatnonzero(over.reshape(-1, len(surfaces)).any(0)):
        change = setting * (lost * (np.arange(len(surfaces)) == surface))[..., None]
        by_surface = like(channel.effective(change) - channel.effective(), beams)
        stations, users = (like(index.copy(), beams) for index in links)
        change_w = total_received_w(by_surface, beams)[..., stations[:, None], users, :]
        leak_w = (root(leak_w) + root(change_w)) ** 2
    return leak_w if not isinstance(leak_w, np.ndarray) else np.ascontiguousarray(leak_w)
