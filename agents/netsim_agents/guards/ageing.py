"""What is left of a report once the ends have moved on.

The line of sight is worked out again from where the ends will be. The reported scattering is kept as far as it
stays correlated, and the rest of its power becomes a margin.
"""

import math

import numpy as np

from netsim import Network
from netsim.compiled import kernel
from netsim.control.observation import Reports
from netsim.network import Channel, line_of_sight
from netsim.network.links import FADINGS
from netsim.physics.arrays import abs2, read_only, scaled, to_numpy
from netsim.physics.geometry import jakes_correlation
from netsim.physics.units import from_db
from netsim_agents.guards.channel_forecast import Uncertainty, error_share
from netsim_agents.guards.motion import Motion
from netsim_agents.guards.motion_margins import allow_for_motion, pattern_growth

_JAKES, _REDRAWN = FADINGS.index("jakes"), FADINGS.index("redrawn")
_J0_SLOPE = 0.6  # a bound on it
_LEAST_GAIN = 1e-300


class Ageing:
    """`bound` is that of a Rayleigh amplitude, in units of its RMS.

    `aimed` says that another controller may be about to point a surface at a primary user.
    """

    def __init__(self, network: Network, bound: float, surfaces_known: bool, aimed: bool) -> None:
        self._propagation, self._error = network.propagation, error_share(network)
        self._bound, self._surfaces_known = bound, surfaces_known
        links, hops = network.propagation.links, network.propagation.hops
        self._any_jakes, self._any_doppler = (links.fading == _JAKES).any(), (links.doppler_hz >= 0).any()
        self._shadowing = np.stack([links.typical_shadowing_db, links.decorrelation_m], -1).astype(float)
        self._ports = np.concatenate([network.stations.antennas, network.surfaces.elements])
        self._sides = 1 + network.propagation.two_sided
        self._focus = np.maximum(self._ports / bound**2, 1) if aimed else 1.0
        self._correlation_gain = np.ones(len(self._ports))  # the most that a beam can make of correlated scattering
        for end in network.propagation.correlated:
            self._correlation_gain[end.end] = end.focus
        self._hop_shadowing = None  # the gain that it may add, where a hop is random at all
        if hops and (hops.fading.any() or hops.typical_shadowing_db.any()):
            self._hop_shadowing = from_db(bound * hops.typical_shadowing_db.max())

    def __call__(self, reports: Reports, motion: Motion, current: np.ndarray) -> tuple[Channel, Uncertainty]:
        """On NumPy, since no gradient passes through a forecast. `current` [..., U] is whose report still holds."""
        propagation, reported, lead = self._propagation, reports.channel.on_numpy(), current.shape[:-1]
        ends_then_m, users_then_m = to_numpy(reports.ends_m), to_numpy(reports.position_m)
        then, phasors_then, _ = line_of_sight.to_each_user(propagation, ends_then_m, users_then_m)
        now, phasors, delay_s = line_of_sight.to_users(propagation, motion.ends_m, motion.users_m)
        gain_then, share = to_numpy(reports.gain), to_numpy(reports.los_share)
        gain = gain_then * (now.gain / np.maximum(then.gain, _LEAST_GAIN))
        correlation = self._correlation(motion, current)

        taps, los_taps, unknown = np.empty_like(reported.taps), np.zeros_like(reported.taps), np.empty(gain.shape)
        given = reported.taps, gain_then, gain, share, correlation, phasors_then, phasors
        _age(lead, *given, taps, los_taps, unknown, propagation.end_of_port, propagation.port_mask, self._error)
        unknown *= self._correlation_gain

        growth = np.empty((*lead, propagation.stations, current.shape[-1]), propagation.real)
        phase_rad = np.empty(current.shape, propagation.real)
        where = motion.distance_m, motion.moved_m, motion.slack_m, self._sight_gain(motion)
        constants = self._ports, self._shadowing, propagation.wavelength_m, self._bound
        allow_for_motion(lead, gain, share, *where, unknown, growth, phase_rad, *constants)
        if propagation.any_sector:
            growth *= pattern_growth(motion, propagation.sector)[..., : propagation.stations].mT

        variance = unknown[..., : propagation.stations].mT.copy()
        paths: tuple[np.ndarray, ...] = ()
        onward = unknown[..., :0]
        if propagation.surfaces:
            incident, reflected = self._by_surfaces(reported, motion, current, gain, unknown)
            _add_reflected(lead, incident, reflected / self._sides, variance)  # a user sees one side
            onward = reflected[..., propagation.stations :]
            paths = read_only(incident), read_only(delay_s)
        spread = (self._bound * np.sqrt(variance)).astype(propagation.real)
        los = Channel(propagation, read_only(los_taps), *paths)
        uncertainty = Uncertainty(los, read_only(spread), read_only(phase_rad), read_only(growth), onward)
        return Channel(propagation, read_only(taps), *paths), uncertainty

    def _correlation(self, motion: Motion, current: np.ndarray) -> np.ndarray:
        """[..., U, E]: between the reported scattering and the coming one."""
        wavelength_m, correlation = self._propagation.wavelength_m, np.empty(motion.slack_m.shape)
        moved_m, slack_m = self._as_if_moved_m(motion) if self._any_doppler else (motion.moved_m, motion.slack_m)
        jakes = jakes_correlation(moved_m, wavelength_m) if self._any_jakes else np.ones(moved_m.shape)
        fading = self._propagation.links.fading
        _correlate(current.shape[:-1], jakes, slack_m, current, correlation, fading, wavelength_m)
        return correlation

    def _as_if_moved_m(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """`moved_m` and `slack_m`, where a link with a Doppler shift fades as if its user alone moved, steadily."""
        speed_mps = self._propagation.links.doppler_hz * self._propagation.wavelength_m
        moved_m = (speed_mps * motion.age_s[..., None])[..., None] * [1, 0]
        steady = speed_mps >= 0
        return (
            np.where(steady[..., None], moved_m, motion.moved_m),
            np.where(steady, speed_mps * motion.hold_s, motion.slack_m),
        )

    def _sight_gain(self, motion: Motion) -> np.ndarray:
        """[..., U, E]: each link's gain with a line of sight, over that without."""
        if not self._propagation.links.random:
            return np.ones(motion.slack_m.shape)
        clear, blocked = (
            line_of_sight.to_users(self._propagation, motion.ends_m, motion.users_m, None, draw)[0].gain
            for draw in (0.0, 1.0)
        )
        return clear / np.maximum(blocked, _LEAST_GAIN)

    def _by_surfaces(
        self, reported: Channel, motion: Motion, current: np.ndarray, gain: np.ndarray, unknown: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The expected `Channel.incident`, and the unknown gain onward from each element, [..., U, E]."""
        centres_m, hops = line_of_sight.between_ends(self._propagation, motion.ends_m)
        incident = line_of_sight.to_surfaces(self._propagation, motion.ends_m, centres_m, hops.gain)[..., None, :, :]
        reflected = unknown if self._surfaces_known else gain * self._correlation_gain
        if self._hop_shadowing is not None:  # a random hop is known only from a report that still holds
            incident = np.where(current[..., None, None], to_numpy(reported.incident), incident)
            reflected = np.where(current[..., None], reflected, gain * self._hop_shadowing)
        return incident, reflected * self._focus


@kernel
def _correlate(
    jakes: np.ndarray,
    slack_m: np.ndarray,
    current: np.ndarray,
    correlation: np.ndarray,
    /,
    fading: np.ndarray,
    wavelength_m: float,
) -> None:
    """`jakes` [U, E, 2] is what the movement of each end of a link leaves."""
    for user in range(fading.shape[0]):
        for end in range(fading.shape[1]):
            if fading[user, end] == _JAKES:
                sure = max(1 - _J0_SLOPE * 2 * math.pi * slack_m[user, end] / wavelength_m, 0.0)
                correlation[user, end] = jakes[user, end, 0] * jakes[user, end, 1] * sure
            else:
                correlation[user, end] = current[user] or fading[user, end] != _REDRAWN


@kernel
def _age(
    reported: np.ndarray,
    gain_then: np.ndarray,
    gain: np.ndarray,
    los_share: np.ndarray,
    correlation: np.ndarray,
    phasors_then: np.ndarray,
    phasors: np.ndarray,
    taps: np.ndarray,
    los_taps: np.ndarray,
    unknown: np.ndarray,
    /,
    end_of_port: np.ndarray,
    port_mask: np.ndarray,
    error: float,
) -> None:
    """From `reported` to `taps` and `los_taps`, [U, K, M] each, and the gain that stays `unknown`, [U, E]."""
    (users, count, ports), ends = taps.shape, gain.shape[1]
    los_then, los, kept = np.empty(ends), np.empty(ends), np.empty(ends)
    kept_at_port = np.empty(ports)
    for user in range(users):
        for end in range(ends):
            share, rho = los_share[user, end], correlation[user, end]
            before, after = gain_then[user, end], gain[user, end]
            scattered = before * (1 - share)
            trust = scattered / max(scattered + error * before, _LEAST_GAIN)  # as a Wiener filter would
            los_then[end], los[end] = np.sqrt(before * share), np.sqrt(after * share)
            kept[end] = rho * trust * np.sqrt(after / max(before, _LEAST_GAIN))
            unknown[user, end] = after * (1 - share) * max(1 - rho**2 * trust, 0.0)
        for port, end in enumerate(end_of_port):
            kept_at_port[port] = kept[end] * port_mask[port]
            los_taps[user, 0, port] = scaled(phasors[user, port], los[end] * port_mask[port])
            scatter = reported[user, 0, port] - scaled(phasors_then[user, port], los_then[end])
            taps[user, 0, port] = los_taps[user, 0, port] + scaled(scatter, kept_at_port[port])
        for tap in range(1, count):
            for port in range(ports):
                taps[user, tap, port] = scaled(reported[user, tap, port], kept_at_port[port])


@kernel
def _add_reflected(incident: np.ndarray, reflected: np.ndarray, variance: np.ndarray, /) -> None:
    """The unknown gain by way of the surfaces: [1 or U, R N, S A], [U, E] -> [S, U]."""
    (stations, users), (rows, all_elements, all_antennas) = variance.shape, incident.shape
    surfaces = reflected.shape[1] - stations
    elements, antennas = all_elements // surfaces, all_antennas // stations
    for station in range(stations):
        for surface in range(surfaces):
            hop_gain = 0.0
            for user in range(users):
                if user < rows:
                    hop_gain = 0.0
                    for element in range(surface * elements, (surface + 1) * elements):
                        for antenna in range(station * antennas, (station + 1) * antennas):
                            hop_gain += abs2(incident[user, element, antenna])
                variance[station, user] += reflected[user, stations + surface] * hop_gain
