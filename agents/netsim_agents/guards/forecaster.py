"""What the channel will be when a command takes effect, judged from reports that are late or inexact."""

import math

import numpy as np

from netsim import Network, Observation, Setup
from netsim.network import Channel
from netsim.physics.arrays import Array, every, is_numpy, like, to_numpy
from netsim_agents.guards.ageing import Ageing
from netsim_agents.guards.amplifier_noise import Amplification
from netsim_agents.guards.channel_forecast import RISK, ChannelForecast, Uncertainty
from netsim_agents.guards.drift import Drift
from netsim_agents.guards.motion import extrapolated
from netsim_agents.guards.timing import hold_slots, lag_slots, risk_per_device


class Forecaster:
    """Makes forecasts for a decision on one `part`. With `margin=False` it trusts the reports as they are.

    `own_users` is for a controller that looks at no other cell's users but primary ones. Those rows may then be stale.
    """

    def __init__(
        self, setup: Setup, margin: bool = True, risk: float = RISK, part: str = "radio", own_users: bool = False
    ) -> None:
        self._network = network = setup.network
        self.lag, self.hold, surfaces_keep_up = network.shared(_command_timing, risk, part)
        self.bound = math.sqrt(-math.log(risk))  # of a Rayleigh amplitude, in units of its RMS
        self._margin, self._aimed = margin, bool(setup.later["surface"])
        self._has_surfaces = bool(network.surfaces)
        self.surfaces_known = not margin or not network.surfaces or (surfaces_keep_up and not self._aimed)
        self._can_be_exact = network.scenario.csi.error_db is None and self.surfaces_known and not self.lag + self.hold
        self._own = network.shared(_own_stations, tuple(setup.stations.tolist())) if own_users else None
        self._drift = None
        if network.channel_file and margin and not (self._can_be_exact and _always_fresh(network)):
            self._drift = Drift(network, setup.lead, risk, self.surfaces_known)
        self._amplified = None
        if network.surfaces.any_active:
            self._amplified = Amplification(setup, self.bound, risk_per_device(network, risk), self.surfaces_known)
        self.remembers = bool(self._drift or self._amplified)  # if so, every call must have every episode of a batch
        self._slot = -1
        self._reports: object = None
        self._last: tuple[Channel, Uncertainty | None]
        self._made: tuple[np.ndarray, ChannelForecast] | None = None  # a setting, and the last forecast under it

    def current(self, obs: Observation) -> Array:
        """[..., U]: whose report was measured in the one slot that this decision governs, and so still holds."""
        if not self._margin:
            return obs.users.known
        return obs.users.slot == obs.slot + self.lag + self.hold

    def __call__(self, obs: Observation) -> ChannelForecast:
        """The forecast under the surface setting issued so far."""
        channel, uncertainty = self._expected(obs)
        setting = obs.issued.coefficients
        if self._made and np.array_equal(self._made[0], setting):  # a search asks several times for each trial
            return self._made[1]
        known = self._has_surfaces and self.surfaces_known
        forecast = ChannelForecast(channel, self._network.surfaces.realise(setting) if known else None, uncertainty)
        if self._amplified:
            forecast = self._amplified(obs, forecast)
            self._made = (setting.copy(), forecast) if is_numpy(setting) else None
        return forecast

    def channel(self, obs: Observation) -> Channel:
        """The forecast's channel alone, from which to choose a surface setting."""
        return self._expected(obs)[0]

    def _expected(self, obs: Observation) -> tuple[Channel, Uncertainty | None]:
        if obs.slot != self._slot or obs.users is not self._reports:  # else surface and radio share one forecast
            # Only a short cut: as a report's age and error go to 0, its forecast becomes the report.
            as_reported = not self._margin or (self._can_be_exact and not self._drift and self._all_current(obs))
            self._last = (obs.users.channel, None) if as_reported else self._aged(obs)
            self._slot, self._reports, self._made = obs.slot, obs.users, None
        return self._last

    def _all_current(self, obs: Observation) -> bool:
        if self._own is None:
            return every(self.current(obs))
        wanted = self._own[to_numpy(obs.serving)] | self._network.users.primary
        return every(to_numpy(self.current(obs)) | ~wanted)

    def _aged(self, obs: Observation) -> tuple[Channel, Uncertainty]:
        if self._drift:
            channel, uncertainty = self._drift(obs, self.lag + self.hold)
        else:
            ageing = self._network.shared(Ageing, self.bound, self.surfaces_known, self._aimed)
            motion = extrapolated(obs, self.lag, self.hold)
            channel, uncertainty = ageing(obs.users, motion, to_numpy(self.current(obs)))
        if not is_numpy(obs.users.gain):
            channel = type(channel)(channel.propagation, *(like(x, obs.users.gain) for x in channel.paths))
        return channel, uncertainty


def _own_stations(network: Network, stations: tuple[int, ...]) -> np.ndarray | None:
    """[S + 1], with False last for users with no station. None where every user's report matters anyway."""
    if network.scenario.control.view == "shared" or network.surfaces or network.stations.portable.any():
        return None
    return np.isin(np.arange(len(network.stations) + 1), stations)


def _always_fresh(network: Network) -> bool:
    scenario = network.scenario
    on_time = network.timing.report_lag()[1] == 0 and scenario.time.every(scenario.csi.period_s) == 1
    heard = scenario.control.view == "shared" and all(group.reports for group in scenario.users.values())
    return on_time and heard and not scenario.csi.loss


def _command_timing(network: Network, risk: float, part: str) -> tuple[int, int, bool]:
    """A command's lag and hold, and whether the surfaces are sure to change with it."""
    negligible_loss = risk_per_device(network, risk)
    lag, hold = lag_slots(network, part), hold_slots(network, part, negligible_loss)
    in_step = network.timing.command_lag("surface") == (lag, lag)
    return lag, hold, in_step and not hold and network.scenario.delivery("surface").loss <= negligible_loss
