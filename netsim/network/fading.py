"""The true channel, slot after slot."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from netsim.network.channel import Channel
from netsim.network.network import Network
from netsim.network.scatter import Scatter
from netsim.physics.arrays import Array, cast, length, like, namespace, read_only, root, take, to_numpy
from netsim.scenario.draws import Purpose, Seeds


class Air(NamedTuple):
    """One slot's channel, with its large-scale parts."""

    channel: Channel
    ends_m: Array  # [..., E, 3]
    gain: Array  # [..., U, E]
    los_share: Array  # broadcasts to [..., U, E]


class _LargeScale(NamedTuple):
    """What follows from where everything is, in n slots."""

    ends_m: Array  # [n, ..., E, 3]
    ports_m: Array  # [n, ..., M, 3]
    gain: Array  # [n, ..., U, E]
    los_share: Array
    los: Array  # [n, ..., U, M]
    spread: Array | None  # [n, ..., U, K, M]; None if nothing fades


class Fading:
    """Its draws depend on the seeds alone, wherever the UAVs fly."""

    def __init__(self, network: Network, seeds: Seeds) -> None:
        self._propagation = propagation = network.propagation
        ends, settings = propagation.end_of_port, (propagation.wavelength_m, propagation.complex)
        taps = len(propagation.response)
        self._scatter = Scatter(propagation.links.fading[:, ends], taps, *settings, seeds.draws(Purpose.FADING))
        self._hop_scatter = None
        if propagation.hops is not None and propagation.hops.fading.any():
            split = propagation.station_ports
            fading = propagation.hops.fading[ends[split:, None] - propagation.stations, ends[:split]]
            self._hop_scatter = Scatter(fading, 1, *settings, seeds.draws(Purpose.FADING, 1))
        self._shadow_draws = seeds.draws(Purpose.SHADOWING)
        # Ends on one UAV are shadowed alike.
        carrier = propagation.carrier
        self._site = np.array([end if uav < 0 else (carrier == uav).argmax() for end, uav in enumerate(carrier)])
        self._needs_travel = propagation.links.random or self._scatter.moves or self._hop_scatter is not None
        self._fades, groups = propagation.links.fading.any(), network.scenario.users.values()
        walking = any(group.movement or group.mobility.model != "static" for group in groups)
        self._still = not (network.uavs or walking or self._needs_travel)
        self._last: _LargeScale | None = None
        self._before_m: tuple[Array, Array] | None = None
        self._travelled_m: list[Array] = []
        self._field: Array = None

    def next(self, uavs_m: Array, users_m: Array) -> list[Air]:
        """Advance by n slots, [n, ..., V, 3] and [n, ..., U, 3], in one pass unless each builds on the one before."""
        if self._needs_travel and len(users_m) > 1:
            return [self.next(uavs_m[slot, None], users_m[slot, None])[0] for slot in range(len(users_m))]
        if self._last is None or not self._still or len(self._last.gain) != len(users_m):
            self._last = self._large_scale(uavs_m, users_m)
        ends_m, ports_m, gain, share, los, spread = self._last
        propagation, split = self._propagation, self._propagation.station_ports
        # Where nothing depends on travel, only the shape of these is used.
        users_moved_m, ports_moved_m = self._travelled_m or (users_m[..., 0], ports_m[..., 0])
        if spread is None:
            taps = los[..., None, :]
        else:
            taps = self._scatter.next(users_moved_m, ports_moved_m) * spread
            taps[..., 0, :] += los
        incident = [None] * len(taps)
        if propagation.hops is not None:
            hop = self._hop_scatter and self._hop_scatter.next(ports_moved_m[..., split:], ports_moved_m[..., :split])
            incident = read_only(propagation.incident(ends_m, ports_m, hop)[..., None, :, :])
        read_only(taps)
        return [
            Air(Channel(propagation, taps[n], incident[n]), ends_m[n], gain[n], share[n] if share.ndim > 2 else share)
            for n in range(len(taps))
        ]

    def _large_scale(self, uavs_m: Array, users_m: Array) -> _LargeScale:
        propagation = self._propagation
        ends_m = read_only(propagation.ends_m(uavs_m))
        steps_m = self._travel(users_m, ends_m) if self._needs_travel else None
        shadowing = self._shadowing(steps_m, users_m) if propagation.links.random else ()
        ports_m = propagation.ports_m(ends_m)
        gain, share, phasors = propagation.to_users(ends_m, ports_m, users_m, *shadowing)
        los_gain = read_only(gain) * share
        los = propagation.at_ports(root(los_gain)) * phasors
        return _LargeScale(ends_m, ports_m, gain, share, los, self.spread(gain - los_gain) if self._fades else None)

    def spread(self, gain: Array) -> Array:
        """The amplitude of each tap of scattering with this total gain: [..., U, E] -> [..., U, K, M]."""
        return self._propagation.at_ports(root(gain))[..., None, :] * like(self._propagation.tap_amplitude, gain)

    def _travel(self, *now_m: Array) -> list[Array] | None:
        before_m, self._before_m = self._before_m, (now_m[0], now_m[1])
        if before_m is None:
            self._travelled_m = self._by_port([0 * points_m[..., 0] for points_m in now_m])
            return None
        steps_m = [length(now - before) for now, before in zip(now_m, before_m, strict=True)]
        self._travelled_m = [
            total + step for total, step in zip(self._travelled_m, self._by_port(steps_m), strict=True)
        ]
        return steps_m

    def _by_port(self, moved_m: list[Array]) -> list[Array]:
        return [moved_m[0], take(moved_m[1], self._propagation.end_of_port, -1)]

    def _shadowing(self, steps_m: list[Array] | None, users_m: Array) -> tuple[Array, Array]:
        """Two Gaussian fields with Gudmundson's exponential correlation: one shadows, one decides line of sight."""
        links = self._propagation.links
        fresh = self._shadow_draws.complex_normal(*links.kind.shape)[None, ..., self._site]
        fresh = like(cast(fresh, complex) * math.sqrt(2), users_m)
        if steps_m is not None:
            moved_m = steps_m[0][..., :, None] + steps_m[1][..., None, :]
            kept = namespace(moved_m).exp(-moved_m / like(links.decorrelation_m, moved_m))
            fresh = kept * self._field + root(1 - kept**2) * fresh
        self._field = fresh
        return fresh.real, like(ndtr(to_numpy(fresh.imag)), users_m)
