"""The secondary sum rate to be expected with the UAVs at given places: a smooth stand-in for the trajectory step.

The true rate changes with every wavelength that a UAV moves, so its slope says nothing about where to fly. This
model keeps what changes slowly: path loss, the surfaces' co-phased gain, and the cost of nulling a primary user who
lies in the same direction as the user served.
"""

import math
from collections.abc import Iterator

import numpy as np

from netsim import Network
from netsim.physics.arrays import TINY, Array, abs2, at_least, at_most, cis, dot, length, like, namespace, root
from netsim.physics.signal import link_efficiency
from netsim_agents.common.link import (
    link_constants,
)

_MOST_VICTIMS = 8
_SHARPNESS = 4.0  # per bit/s/Hz. Fading makes the choice between two nearly equal users a soft one.


class Coverage:
    """`users_m` [..., X, U, 3] and `wanting` [..., X, U] hold the users in X slots, and `portable_m` such stations."""

    def __init__(
        self, network: Network, users_m: Array, wanting: Array, reflects: bool = True, portable_m: Array = None
    ) -> None:
        self._network, self._users_m, self._wanting = network, users_m, wanting
        self._portable_m = portable_m
        stations, scenario = network.stations, network.scenario
        self._reflects = reflects and bool(network.surfaces)
        self._each_w = stations.subchannel_w
        self._serving = [int(s) for s in np.flatnonzero(stations.secondary) if len(stations.members[s])]
        self._members = [members.copy() for members in stations.members]  # torch indexes only by writable arrays
        self._victims = np.flatnonzero(np.isfinite(network.users.max_interference_w))[:_MOST_VICTIMS]
        self._usable_hz = scenario.spectrum.bandwidth_hz * network.timing.data_fraction
        gap, _, cap = link_constants(network)
        self._link = gap, 0.0, cap  # below a threshold there would be no slope to follow
        propagation = network.propagation
        ends_m = network.start_ends_m()
        ports_m = propagation.ports_m(ends_m)
        offsets_m = ports_m[: propagation.station_ports].reshape(len(stations), -1, 3) - ends_m[: len(stations), None]
        self._offsets_rad = offsets_m * (2 * math.pi / propagation.wavelength_m)
        if self._reflects:
            self._normals = propagation.normal[len(stations) :, None]
            by_surface = propagation.incident(ends_m).reshape(len(self._normals), -1, len(stations), network.antennas)
            # A near surface is lit by several modes, and a beam can feed only the strongest.
            modes = np.linalg.svd(by_surface.swapaxes(1, 2), full_matrices=False)
            self._lit_near = abs(modes.U[..., 0]).sum(-1).astype(float) * modes.S[..., 0]
            self._together = (network.surfaces.uav[:, None] == stations.uav) & (stations.uav >= 0)

    def __call__(self, uavs_m: Array, weight: np.ndarray | None = None) -> Array:
        """[..., X, V, 3] -> [..., X], in bit/s. `weight` [U], of at most 1, weighs the users' rates."""
        total = 0 * uavs_m.sum((-2, -1))
        for members, efficiency in self._efficiencies(uavs_m):
            if weight is not None:
                efficiency = efficiency * weight[members, None]
            if self._reflects:  # a surface has one setting, so it favours one user on every subchannel
                total = total + _soft_best(efficiency.mean(-1), -1)
            else:
                total = total + _soft_best(efficiency, -2).mean(-1)
        return total * self._usable_hz

    def alone_bps(self, uavs_m: np.ndarray) -> np.ndarray:
        """Each user's rate if its station served no other: [..., X, V, 3] -> [..., X, U]."""
        rate_bps = np.zeros((*uavs_m.shape[:-2], len(self._network.users)))
        for members, efficiency in self._efficiencies(uavs_m):
            rate_bps[..., members] = efficiency.mean(-1) * self._usable_hz
        return rate_bps

    def _efficiencies(self, uavs_m: Array) -> Iterator[tuple[np.ndarray, Array]]:
        """Each secondary station's n users, and their spectral efficiency on each victim's subchannels [..., n, Y]."""
        network, count = self._network, len(self._network.stations)
        ends_m = network.propagation.ends_m(uavs_m, self._portable_m)
        gain, share, _ = network.propagation.mean_gain(ends_m[..., None, :, :], self._users_m)
        share = share + 0 * gain
        reflected = root(gain[..., count:]) @ self._lit(ends_m) if self._reflects else None
        for station in self._serving:
            members, others_w = self._members[station], self._each_w * (np.arange(count) != station)
            noise_and_interference_w = gain[..., members, :count] @ like(others_w, gain) + like(
                network.users.noise_w[members], gain
            )
            snr = (self._wanting[..., members] * float(self._each_w[station]) / noise_and_interference_w)[..., None]
            direct = self._direct(station, ends_m[..., station, None, :], gain[..., station], share[..., station])
            amplitude = direct if reflected is None else direct + reflected[..., members, station, None]
            yield members, link_efficiency(amplitude**2 * snr, self._link)

    def _direct(self, station: int, station_m: Array, gain: Array, share: Array) -> Array:
        """[..., n, Y]: each member's amplitude for a beam of unit power, on each victim's subchannels."""
        network, victims = self._network, self._victims
        members, antennas = self._members[station], int(network.stations.antennas[station])
        if not victims.size:
            return root(gain[..., members, None] * antennas)
        apart_m = network.propagation.apart_m(self._users_m, station_m[..., None, :])[..., 0, :]
        towards = apart_m / at_least(length(apart_m), 1e-9)[..., None]
        steering = cis(towards @ like(self._offsets_rad[station, :antennas].T, gain))
        overlap = abs2(steering[..., members, :] @ steering[..., victims, :].conj().mT) / antennas
        along = 1 + (overlap - 1) * share[..., members, None] * share[..., None, victims]
        limit = like(network.users.max_interference_w[victims] / self._each_w[station] / antennas, gain)
        sent = at_most(along / antennas, (limit / at_least(gain[..., victims], TINY))[..., None, :])
        return root(gain[..., members, None]) * (root(along * sent) + root((antennas - along) * (1 - sent)))

    def _lit(self, ends_m: Array) -> Array:
        """[..., R, S]: the sum over each surface's elements of the amplitude that a beam of unit power gives them."""
        network, near = self._network, like(self._lit_near, ends_m)
        if self._together[:, self._serving].all():
            return near
        distance_m, (gain, _, _) = network.propagation.hop_gain(ends_m)
        cosine = -dot(network.propagation.hops_m(ends_m), like(self._normals, ends_m)) / at_least(distance_m, 1e-9)
        ports = like(network.surfaces.elements[:, None] * np.sqrt(network.stations.antennas), gain)
        pattern = network.propagation.element_gain(
            cosine, len(network.stations) + np.arange(len(self._normals))[:, None]
        )
        return namespace(gain).where(like(self._together, gain), near, root(gain * pattern) * ports)


def _soft_best(rates: Array, axis: int) -> Array:
    """A smooth maximum, which is 0 where every rate is."""
    xp = namespace(rates)
    return xp.log1p(xp.expm1(at_most(rates * _SHARPNESS, 600.0)).sum(axis)) / _SHARPNESS
