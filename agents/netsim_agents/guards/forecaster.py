"""What the channel will be when a command takes effect, judged from reports that are late or inexact.

The line of sight is worked out again from where the ends will be. The reported scattering is kept as far as it
stays correlated, and the rest of its power becomes a margin.
"""

import math

import numpy as np

from netsim import Observation, Setup
from netsim.network import Channel
from netsim.network.links import FADINGS
from netsim.physics.arrays import Array, abs2, every, length, like, root, to_numpy
from netsim.physics.geometry import distances_m, jakes_correlation
from netsim.physics.units import from_db
from netsim_agents.guards.channel_forecast import RISK, STEEPEST, ChannelForecast, Uncertainty
from netsim_agents.guards.timing import hold_slots, lag_slots, risk_per_device


class Forecaster:
    """Makes forecasts for a radio decision. With `margin=False` it trusts the reports as they are."""

    def __init__(self, setup: Setup, margin: bool = True, risk: float = RISK) -> None:
        self._network = network = setup.network
        scenario, self._propagation = network.scenario, network.propagation
        negligible_loss = risk_per_device(network, risk)
        self.lag, self.hold = lag_slots(network, "radio"), hold_slots(network, "radio", negligible_loss)
        self._error = 0.0 if scenario.csi.error_db is None else 10 ** (scenario.csi.error_db / 10)
        self.bound = math.sqrt(-math.log(risk))  # of a Rayleigh amplitude, in units of its RMS
        in_step = network.timing.command_lag("surface") == (self.lag, self.lag)
        reliable = not self.hold and scenario.delivery("surface").loss <= negligible_loss
        self._margin, self._aimed = margin, bool(setup.later["surface"])
        self.surfaces_known = not margin or not network.surfaces or (in_step and reliable and not self._aimed)
        self._last: tuple[object, Channel, Uncertainty] | None = None
        speeds_mps = [
            getattr(model, "max_speed_mps", getattr(model, "mean_speed_mps", 0.0))
            for model in network.mobility.values()
        ]
        self.walk_mps = np.array(speeds_mps)[network.users.group]

    def current(self, obs: Observation) -> Array:
        """[..., U]: whose report was measured in the one slot that this decision governs, and so still holds."""
        if not self._margin:
            return obs.users.known
        return (obs.users.slot == obs.slot) & (self.lag + self.hold == 0)

    def __call__(self, obs: Observation) -> ChannelForecast:
        """The forecast under the surface setting issued so far."""
        setting = self._network.surfaces.realise(obs.issued.coefficients) if self.surfaces_known else None
        # Only a short cut: as a report's age and error go to 0, its forecast becomes the report.
        if not self._margin or (not self._error and self.surfaces_known and every(self.current(obs))):
            return ChannelForecast(obs.users.channel, setting, None)
        if self._last is None or self._last[0] is not obs.uavs:  # surface and radio decide on one observation
            self._last = obs.uavs, *self._forecast(obs)
        return ChannelForecast(self._last[1], setting, self._last[2])

    def _forecast(self, obs: Observation) -> tuple[Channel, Uncertainty]:
        """In NumPy: no gradient passes through a forecast."""
        propagation, reports, slot_s = self._propagation, obs.users, self._network.scenario.time.slot_s
        then_m, walk_mps, ends_then_m = map(to_numpy, (reports.position_m, reports.velocity_mps, reports.ends_m))
        gain, share, taps, measured = map(
            to_numpy, (reports.gain, reports.los_share, reports.channel.taps, reports.slot)
        )
        uavs_m, uavs_mps = to_numpy(obs.uavs.position_m), to_numpy(obs.uavs.velocity_mps)
        ahead = np.where(measured >= 0, obs.slot - measured, 0) + self.lag  # slots from measurement to first use
        users_m = then_m + walk_mps * (ahead * slot_s)[..., None]
        ends_m = propagation.ends_m(uavs_m + uavs_mps * (self.lag * slot_s))
        ports_m, ports_then_m = propagation.ports_m(ends_m), propagation.ports_m(ends_then_m)

        # A velocity holds for one slot. After it, a user or a UAV may turn, and during a hold they move on.
        user_slack_m = (length(walk_mps) + self.walk_mps) * np.maximum(ahead + self.hold - 1, 0) * slot_s
        user_slack_m += length(walk_mps) * self.hold * slot_s
        push_mps2 = np.array([uav.max_acceleration_mps2 for uav in self._network.uavs.specs])
        late = self.lag + self.hold
        uav_slack_m = length(uavs_mps) * self.hold * slot_s + push_mps2 * slot_s**2 * late * (late - 1) / 2
        end_slack_m = np.concatenate([uav_slack_m, np.zeros((*uavs_m.shape[:-2], 1))], -1)[
            ..., None, propagation.carrier
        ]
        slack_m = user_slack_m[..., None] + end_slack_m  # [..., U, E]
        moved_m = length(users_m - then_m)[..., None], length(ends_m[..., None, :, :] - ends_then_m)

        distance_m = np.maximum(distances_m(users_m, ends_m), 1.0)
        new_gain = gain * self._gain_change(ends_m, users_m, ends_then_m, then_m)
        scatter_gain = gain * (1 - share)
        trust = scatter_gain / np.maximum(scatter_gain + self._error * gain, 1e-300)
        stale = ~to_numpy(self.current(obs))
        rho = self._correlation(moved_m, slack_m, ahead + self.hold > 0)

        los_then = (
            propagation.at_ports(root(gain * share))
            * propagation.phasors(ports_then_m, then_m[..., None, :])[..., 0, :]
        )
        los = propagation.at_ports(root(new_gain * share)) * propagation.phasors(ports_m, users_m)
        kept = propagation.at_ports(rho * trust * root(new_gain / np.maximum(gain, 1e-300)))
        taps = taps * kept[..., None, :]
        taps[..., 0, :] += los - kept * los_then
        los_taps = np.zeros_like(taps)
        los_taps[..., 0, :] = los

        unknown = new_gain * (1 - share) * (1 - rho**2 * trust)
        # A misjudged position also misjudges the direction of the line of sight, the more so for a large array.
        sizes = np.concatenate([self._network.stations.antennas, self._network.surfaces.elements])
        swing2 = np.minimum(math.pi**2 / 12 * (sizes**2 - 1) * (slack_m / distance_m) ** 2, 1.0)
        unknown += (
            new_gain * share * swing2 * np.where(np.arange(len(sizes)) < propagation.stations, sizes / self.bound**2, 1)
        )
        travel_m = slack_m + moved_m[0] + moved_m[1]
        unknown += new_gain * self._sighting(ends_m, users_m, travel_m) * (share == 0)
        incident, delay_s, variance = None, None, unknown[..., : propagation.stations]
        if self._network.surfaces:
            incident = propagation.incident(ends_m)[..., None, :, :]
            reflected = unknown if self.surfaces_known else new_gain
            delay_s, hops = like(propagation.delay_s(ends_m, users_m), reports.gain), propagation.hops
            if hops and (hops.fading.any() or hops.typical_shadowing_db.any()):
                # A hop's scattering and shadowing are known only from a report that still holds.
                incident = np.where(stale[..., None, None], incident, to_numpy(reports.channel.incident))
                reflected = np.where(
                    stale[..., None], new_gain * from_db(self.bound * hops.typical_shadowing_db.max()), reflected
                )
            if self._aimed:  # another controller may be about to point a surface at a primary user
                reflected = reflected * np.maximum(sizes / self.bound**2, 1)
            shape = (*incident.shape[:-2], len(self._network.surfaces), -1, propagation.stations, propagation.antennas)
            hop_gain = abs2(incident).reshape(shape).sum((-3, -1))  # [..., 1 or U, R, S]
            variance = variance + (reflected[..., propagation.stations :, None] * hop_gain).sum(-2)
        drift = self._drift(travel_m) * (distance_m / np.maximum(distance_m - slack_m, 1.0)) ** STEEPEST
        phase_rad = np.minimum(slack_m.max(-1) * 2 * math.pi / propagation.wavelength_m, 2.0)

        def out(x: np.ndarray) -> Array:
            return like(x if x.dtype.kind == "c" else x.astype(propagation.real), reports.gain)

        incident = None if incident is None else out(incident)
        spread, growth = self.bound * root(variance).mT, drift[..., : propagation.stations].mT
        uncertainty = Uncertainty(
            Channel(propagation, out(los_taps), incident, delay_s), out(spread), out(phase_rad), out(growth)
        )
        return Channel(propagation, out(taps), incident, delay_s), uncertainty

    def _gain_change(
        self, ends_m: np.ndarray, users_m: np.ndarray, ends_then_m: np.ndarray, then_m: np.ndarray
    ) -> np.ndarray:
        """By the path-loss model, from where each user and the ends were when it reported."""
        mean_gain = self._propagation.mean_gain
        return mean_gain(ends_m[..., None, :, :], users_m)[0] / np.maximum(mean_gain(ends_then_m, then_m)[0], 1e-300)

    def _correlation(
        self, moved_m: tuple[np.ndarray, np.ndarray], slack_m: np.ndarray, later: np.ndarray
    ) -> np.ndarray:
        fading, wavelength_m = self._propagation.links.fading, self._propagation.wavelength_m
        jakes = jakes_correlation(moved_m[0], wavelength_m) * jakes_correlation(moved_m[1], wavelength_m)
        jakes = jakes * np.clip(1 - 2 * math.pi * slack_m / wavelength_m * 0.6, 0, 1)  # 0.6 bounds the slope of J0
        redrawn = (fading == FADINGS.index("redrawn")) & later[..., None]
        return np.where(fading == FADINGS.index("jakes"), jakes, 1.0 - redrawn)

    def _sighting(self, ends_m: np.ndarray, users_m: np.ndarray, moved_m: np.ndarray) -> Array:
        """The relative gain that a blocked link would add on finding a line of sight, where that is likely enough."""
        links = self._propagation.links
        if not links.random:
            return 0.0
        clear, blocked = (
            self._propagation.mean_gain(ends_m[..., None, :, :], users_m, None, draw)[0] for draw in (0.0, 1.0)
        )
        chance = np.arccos(np.exp(-moved_m / links.decorrelation_m)) / math.pi  # at most, at even odds
        return np.maximum(clear / np.maximum(blocked, 1e-300) - 1, 0) * (chance > 2 * math.exp(-(self.bound**2)))

    def _drift(self, moved_m: np.ndarray) -> np.ndarray:
        """The factor by which shadowing may have changed an amplitude."""
        links = self._propagation.links
        change_db = links.typical_shadowing_db * root(2 * (1 - np.exp(-moved_m / links.decorrelation_m)))
        return 10 ** (self.bound * change_db / 20)
