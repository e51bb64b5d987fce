"""The channel that a controller expects, and bounds on how far the true one may be from it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from netsim import InputError, Network, Observation
from netsim.compiled import kernel
from netsim.network import Channel
from netsim.physics.arrays import TINY, Array, abs2, cis, dot, is_numpy, like, norm2, read_only, root, scaled, to_numpy
from netsim_agents.common.commands import layers_in_use
from netsim_agents.guards.bounds import Known, bounds_w, fill_bounds_w, fill_exact_w, fill_gain_bounds

RISK = 0.004  # the default chance that one transmission passes its bound
STEEPEST = 2.0  # amplitude falls no faster than distance to this power


def checked_risk(risk: float) -> float:
    if not 0 < risk < 1:
        raise InputError(f"risk must be between 0 and 1, not {risk}")
    return risk


def error_share(network: Network) -> float:
    """The power of a report's estimation error, over the link's mean gain."""
    error_db = network.scenario.csi.error_db
    return 0.0 if error_db is None else 10 ** (error_db / 10)


@dataclass(frozen=True)
class Uncertainty:
    """How far the channel may be from the forecast, as C-contiguous NumPy arrays."""

    los: Channel
    spread: np.ndarray  # [..., S, U]: a bound on the unknown amplitude, for a beam of unit power
    phase_rad: np.ndarray  # [..., U]: how far the line of sight may have turned against the scattering
    growth: np.ndarray  # [..., S, U]: the factor by which the amplitude may have grown or shrunk
    onward: Array = None  # [..., U, R]: the unknown gain from one element of each surface


@dataclass
class ChannelForecast:
    """The expected channel under one surface setting. With fresh and exact reports, it is the reported one."""

    channel: Channel
    coefficients: Array | None  # as applied; None where the surfaces' state is not known
    uncertainty: Uncertainty | None
    # These are None unless some surface is active.
    most_noise_w: Array = None  # [..., U, D, R]: a bound on each surface's noise at each user
    amplified_w: Array = None  # [..., U, D]: the expected noise of surfaces, plus stations that run themselves
    foreign_w: Array = None  # [..., R, N, S]: the most that ports catch of a station that another controller has

    def interference_w(self, obs: Observation) -> Array:
        """[..., U, D]: what users hear whatever the commanded stations send."""
        return (
            obs.users.interference_w if self.amplified_w is None else like(self.amplified_w, obs.users.interference_w)
        )

    @cached_property
    def mean(self) -> Array:
        """[..., S, U, D, A]"""
        return self.channel.effective(self.coefficients)

    @property
    def margins(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The uncertainty's `spread`, `phase_rad` and `growth`; or 0, 0 and 1 if there is none."""
        if self.uncertainty is None:
            return _no_margins(tuple(self.mean.shape[:-2]), self.channel.propagation.real)
        return self.uncertainty.spread, self.uncertainty.phase_rad, self.uncertainty.growth

    @cached_property
    def _known(self) -> Known:
        mean = np.ascontiguousarray(to_numpy(self.mean))
        los = mean if self.uncertainty is None else self.uncertainty.los.effective(self.coefficients)
        return mean, los, *self.margins

    @property
    def expected(self) -> Array:
        """[..., S, U, D, A]: a channel to aim at, which is the mean with the power of the unknown part added.

        Where nothing is known of its direction, any will do, and users get different ones.
        """
        return self.mean if self.uncertainty is None else self._with_unknown_power

    @cached_property
    def _with_unknown_power(self) -> Array:
        (mean, _, spread, _, _), propagation = self._known, self.channel.propagation
        expected = np.empty_like(mean)
        _add_unknown_power(mean.shape[:-4], mean, spread, expected, propagation.port_mask)
        return like(read_only(expected), self.mean)

    def to_avoid(self) -> Array:
        """[..., S, U, D, A]: the direction to null. Scattering counts only while its phase is known."""
        if self.uncertainty is None:
            return self.mean
        mean, los, _, phase_rad, _ = self._known
        direction = np.empty_like(mean)
        _fade_scattering(mean.shape[:-4], mean, los, phase_rad, direction)
        return like(read_only(direction), self.mean)

    def gain(self, most: bool) -> Array:
        """[..., S, U, D]: a bound on the power gain of a beam matched to the forecast, and so of any beam."""
        if self.uncertainty is None:
            return norm2(self.mean)
        return like(self._gain_bounds[1 if most else 0], self.mean)

    @cached_property
    def _gain_bounds(self) -> np.ndarray:
        bounds = np.empty((2, *self.mean.shape[:-1]), self.channel.propagation.real)
        fill_gain_bounds(bounds.shape[1:-3], *self._known, *bounds)
        return bounds

    def heard_w(self, stations: np.ndarray, users: np.ndarray, schedule: np.ndarray, beams: np.ndarray) -> np.ndarray:
        """[2, ..., X, Y, D]: the least signal, and the most interference, that these users get from these stations."""
        lead = schedule.shape[:-3]
        heard_w = np.zeros((2, *lead, len(stations), len(users), schedule.shape[-2]), self.channel.propagation.real)
        fill_bounds_w(lead, *self._known, schedule, beams, heard_w[0], heard_w[1], stations, users)
        return heard_w

    def most_received_w(self, stations: np.ndarray, users: np.ndarray, beams: Array) -> Array:
        """An upper bound on what these users get from these stations' beams: [..., S, D, L, A] -> [..., X, Y, D]."""
        if not is_numpy(beams):
            return self._most_received_on_torch_w(stations, users, beams)
        if self.uncertainty is not None:
            return self.heard_w(stations, users, np.full(beams.shape[:-1], -1), beams)[1]
        lead = beams.shape[:-4]
        received_w = np.zeros((*lead, len(stations), len(users), beams.shape[-3]), self.channel.propagation.real)
        fill_exact_w(lead, self.mean, beams, received_w, stations, users)
        return received_w

    def _most_received_on_torch_w(self, stations: np.ndarray, users: np.ndarray, beams: Array) -> Array:
        rows, columns = like(stations[:, None], beams), like(users, beams)
        sent = beams[..., like(layers_in_use(beams), beams), :][..., rows, :, :, :]  # [..., X, 1, D, L, A]
        mean = dot(self.mean[..., rows, columns, :, None, :], sent)
        if self.uncertainty is None:
            return abs2(mean).sum(-1)
        los, spread, phase_rad, growth = (like(x, beams) for x in self._known[1:])
        los = dot(los[..., rows, columns, :, None, :], sent)
        unknown = spread[..., rows, columns, None, None] * root(norm2(sent))
        phase_rad, growth = phase_rad[..., None, columns, None, None], growth[..., rows, columns, None, None]
        return bounds_w(abs(mean), abs(los), abs(mean - los), unknown, phase_rad, growth)[1].sum(-1)


@lru_cache(16)
def _no_margins(links: tuple[int, ...], real: type) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    users = links[:-2] + links[-1:]
    return read_only(np.zeros(links, real)), read_only(np.zeros(users, real)), read_only(np.ones(links, real))


@kernel
def _add_unknown_power(mean: np.ndarray, spread: np.ndarray, expected: np.ndarray, /, port_mask: np.ndarray) -> None:
    stations, users, subchannels, antennas = mean.shape
    anywhere = np.empty(antennas, mean.dtype)
    for station in range(stations):
        count = 0
        for antenna in range(antennas):
            count += port_mask[station * antennas + antenna]
        for user in range(users):
            unknown = spread[station, user] ** 2 / -math.log(RISK)
            for antenna in range(antennas):
                anywhere[antenna] = cis(2 * math.pi * user * antenna / count) if antenna < count else 0j
            for d in range(subchannels):
                known = 0.0
                for antenna in range(antennas):
                    known += abs2(mean[station, user, d, antenna])
                has_direction = known > 1e-6 * unknown
                scale = np.sqrt((known + unknown) / (max(known, TINY) if has_direction else count))
                for antenna in range(antennas):
                    aim = mean[station, user, d, antenna] if has_direction else anywhere[antenna]
                    expected[station, user, d, antenna] = scaled(aim, scale)


@kernel
def _fade_scattering(mean: np.ndarray, los: np.ndarray, phase_rad: np.ndarray, direction: np.ndarray, /) -> None:
    stations, users, subchannels, antennas = mean.shape
    for station in range(stations):
        for user in range(users):
            kept = 1 / (1 + phase_rad[user] ** 2)
            for d in range(subchannels):
                for antenna in range(antennas):
                    scatter = mean[station, user, d, antenna] - los[station, user, d, antenna]
                    direction[station, user, d, antenna] = los[station, user, d, antenna] + scaled(scatter, kept)
