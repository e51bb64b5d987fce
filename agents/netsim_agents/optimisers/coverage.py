"""The secondary sum rate to be expected with the UAVs at given places: a smooth stand-in for the trajectory step.

The true rate changes with every wavelength that a UAV moves, so its slope says nothing about where to fly. This
model keeps what changes slowly: path loss, the surfaces' co-phased gain, and the cost of nulling a primary user who
lies in the same direction as the user served.
"""

import math
from collections.abc import Iterator

import numpy as np

from netsim import Network
from netsim.compiled import formula, kernel, lean_formula
from netsim.physics.arrays import (
    TINY,
    Array,
    abs2,
    at_least,
    at_most,
    cis,
    dot,
    is_numpy,
    length,
    like,
    namespace,
    root,
)
from netsim.physics.signal import link_efficiency
from netsim_agents.common.link import link_constants

_MOST_VICTIMS = 8
_SHARPNESS = 4.0  # per bit/s/Hz. Fading makes the choice between two nearly equal users a soft one.


class Coverage:
    """`users_m` [..., X, U, 3] and `wanting` [..., X, U] hold the users in X slots, and `portable_m` such stations."""

    def __init__(
        self, network: Network, users_m: Array, wanting: Array, reflects: bool = True, portable_m: Array = None
    ) -> None:
        self._network, self._users_m, self._wanting = network, _slots_innermost(users_m), wanting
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
        ends_m = _slots_innermost(network.propagation.ends_m(uavs_m, self._portable_m))
        gain, share, _ = network.propagation.mean_gain(ends_m[..., None, :, :], self._users_m)
        share = share + 0 * gain
        lit = self._lit(ends_m) if self._reflects else None
        for station in self._serving:
            members, others_w = self._members[station], self._each_w * (np.arange(count) != station)
            own, noise_w = gain[..., members, :], like(network.users.noise_w[members], gain)
            noise_and_interference_w = dot(own[..., :count], like(others_w, gain)) + noise_w
            snr = (self._wanting[..., members] * float(self._each_w[station]) / noise_and_interference_w)[..., None]
            amplitude = self._direct(station, ends_m[..., station, None, :], gain[..., station], share[..., station])
            if lit is not None:
                amplitude = amplitude + dot(root(own[..., count:]), lit[..., None, :, station])[..., None]
            yield members, link_efficiency(amplitude**2 * snr, self._link)

    def _direct(self, station: int, station_m: Array, gain: Array, share: Array) -> Array:
        """[..., n, Y]: each member's amplitude for a beam of unit power, on each victim's subchannels."""
        network, victims = self._network, self._victims
        members, antennas = self._members[station], int(network.stations.antennas[station])
        if not victims.size:
            return root(gain[..., members, None] * antennas)
        apart_m = network.propagation.apart_m(self._users_m, station_m[..., None, :])[..., 0, :]
        offsets_rad = self._offsets_rad[station, :antennas]
        limit = network.users.max_interference_w[victims] / self._each_w[station] / antennas
        if is_numpy(gain):
            lead, users = gain.shape[:-1], gain.shape[-1]
            flat = [np.ascontiguousarray(x, float).reshape(math.prod(lead), users, -1) for x in (apart_m, gain, share)]
            amplitude = np.empty((len(members), len(victims), len(flat[0])))
            _fill_direct((), amplitude, *flat, offsets_rad, members, victims, limit)
            return amplitude.transpose(2, 0, 1).reshape(*lead, *amplitude.shape[:2])
        steering = cis(apart_m / at_least(length(apart_m), 1e-9)[..., None] @ like(offsets_rad.T, gain))
        overlap = steering[..., members, :] @ steering[..., victims, :].conj().mT
        shares = share[..., members, None] * share[..., None, victims]
        most = like(limit, gain) / at_least(gain[..., victims], TINY)
        return root(gain[..., members, None]) * _array_gain(overlap, shares, most[..., None, :], antennas)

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


def _slots_innermost(places_m: Array) -> Array:
    """[..., X, Y, 3], stored so that NumPy's inner loops run along X, and not along 3 coordinates."""
    return np.ascontiguousarray(places_m.swapaxes(-3, -1)).swapaxes(-3, -1) if is_numpy(places_m) else places_m


@formula
def _array_gain(overlap: Array, shares: Array, most: Array, antennas: int) -> Array:
    """In amplitude, for a beam that sends at most the part `most` of its power along a victim's channel.

    `overlap` is the inner product of the two steering vectors, and `shares` the product of the line-of-sight shares.
    """
    along = 1 + (abs2(overlap) / antennas - 1) * shares
    sent = at_most(along / antennas, most)
    return root(along * sent) + root((antennas - along) * (1 - sent))


@kernel
def _fill_direct(
    amplitude: np.ndarray,
    apart_m: np.ndarray,
    gain: np.ndarray,
    share: np.ndarray,
    offsets_rad: np.ndarray,
    members: np.ndarray,
    victims: np.ndarray,
    limit: np.ndarray,
) -> None:
    """[n, Y, P], from [P, U, 3] and [P, U, 1] twice at P places."""
    antennas = len(offsets_rad)
    steering = np.empty((apart_m.shape[1], antennas), np.complex128)
    for at in range(len(apart_m)):
        for users in (members, victims):
            for user in users:
                _steer(steering, apart_m, offsets_rad, at, user)
        for column, victim in enumerate(victims):
            most = limit[column] / at_least(gain[at, victim, 0], TINY)
            for row, member in enumerate(members):
                overlap = 0j
                for antenna in range(antennas):
                    overlap += steering[member, antenna] * steering[victim, antenna].conjugate()
                array_gain = _array_gain(overlap, share[at, member, 0] * share[at, victim, 0], most, antennas)
                amplitude[row, column, at] = root(gain[at, member, 0]) * array_gain


@lean_formula
def _steer(steering: np.ndarray, apart_m: np.ndarray, offsets_rad: np.ndarray, at: int, user: int) -> None:
    """Up to a common phase. Along a row of antennas each phasor is the one before, turned on by the same angle."""
    x_m, y_m, z_m = apart_m[at, user, 0], apart_m[at, user, 1], apart_m[at, user, 2]
    per_m = 1 / at_least(math.sqrt(x_m**2 + y_m**2 + z_m**2), 1e-9)
    phasor, turn, last_rad, turn_rad = 1 + 0j, 1 + 0j, 0.0, 0.0
    for antenna in range(len(offsets_rad)):
        x_rad, y_rad, z_rad = offsets_rad[antenna, 0], offsets_rad[antenna, 1], offsets_rad[antenna, 2]
        angle_rad = (x_m * x_rad + y_m * y_rad + z_m * z_rad) * per_m
        if antenna and abs(angle_rad - last_rad - turn_rad) > 1e-10:
            turn_rad = angle_rad - last_rad
            turn = cis(turn_rad)
        phasor, last_rad = phasor * turn, angle_rad
        steering[user, antenna] = phasor


def _soft_best(rates: Array, axis: int) -> Array:
    """A smooth maximum, which is 0 where every rate is."""
    xp = namespace(rates)
    return xp.log1p(xp.expm1(at_most(rates * _SHARPNESS, 600.0)).sum(axis)) / _SHARPNESS
