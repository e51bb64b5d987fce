"""The channel as far as positions tell it, so that the protection guard needs no CSI either."""

from statistics import NormalDist

import numpy as np

from netsim import Observation, Setup
from netsim.network import Channel
from netsim.physics.arrays import every, length, like, read_only, to_numpy
from netsim_agents.guards import ChannelForecast, Forecaster
from netsim_agents.guards.channel_forecast import RISK, STEEPEST, Uncertainty
from netsim_agents.guards.motion import usual_speed_mps


class Survey(Forecaster):
    """The path-loss model at the reported positions. Shadowing, fading and movement since then become a margin."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        links = setup.network.propagation.links
        self._shadow = 10 ** (NormalDist().inv_cdf(1 - RISK) * links.typical_shadowing_db / 20)
        self._by_position_alone = not (links.random or links.fading.any())

    def __call__(self, obs: Observation) -> ChannelForecast:
        propagation, reports = obs.network.propagation, obs.users
        users_m, stations_m = to_numpy(reports.position_m), to_numpy(obs.station_positions_m)
        gain, share, _ = propagation.mean_gain(stations_m[..., None, :, :], users_m)
        gain = gain * to_numpy(reports.known)[..., None]

        def margin(array: np.ndarray) -> np.ndarray:
            return read_only(array.astype(propagation.real, order="C"))

        taps = np.zeros(reports.channel.taps.shape, propagation.complex)
        taps[..., 0, :] = propagation.at_ports(np.sqrt(gain * share))  # the first tap alone gives a flat channel
        channel = Channel(propagation, like(read_only(taps), obs.issued.beams))
        if self._by_position_alone and every(self.current(obs)):
            return ChannelForecast(channel, None, None)
        slots = obs.slot - to_numpy(reports.slot) + self.lag + self.hold
        speed_mps = np.maximum(length(to_numpy(reports.velocity_mps)), obs.network.shared(usual_speed_mps))
        slack_m = (speed_mps * slots * obs.network.scenario.time.slot_s)[..., None]
        distance_m = np.maximum(length(propagation.apart_m(users_m, stations_m[..., None, :, :])), 1.0)
        growth = self._shadow * (distance_m / np.maximum(distance_m - slack_m, 1.0)) ** STEEPEST
        spread = self.bound * np.sqrt(gain * (1 - share))
        margins = margin(spread.mT), margin(np.zeros(slots.shape)), margin(growth.mT)
        return ChannelForecast(channel, None, Uncertainty(channel.on_numpy(), *margins))
