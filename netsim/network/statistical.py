"""Channels drawn from the scenario's models of path loss, shadowing and fading."""

from typing import NamedTuple

import numpy as np

from netsim.network import line_of_sight
from netsim.network.channel import Channel
from netsim.network.correlation import correlated
from netsim.network.links import FADINGS
from netsim.network.own_fading import OwnFading
from netsim.network.propagation import Propagation
from netsim.network.scatter import scatter_for
from netsim.network.shadowing import Shadowing
from netsim.network.source import Recording, TrueChannel
from netsim.network.streams import draws_for
from netsim.network.taps import rician_taps
from netsim.physics.arrays import Array, cast, length, like, read_only, root, take, to_numpy
from netsim.scenario.draws import Purpose, Seeds


class _LargeScale(NamedTuple):
    """What follows from where everything is."""

    gain: Array  # [..., U, E]
    los_share: Array  # [..., U, E]
    phasors: Array  # [..., U, M]
    delay_s: Array  # [..., U, R, S]
    roots: list[np.ndarray]  # of the correlation at each end that has one


class _Odometer:
    """How far each of some points has moved: in the last step, and in all."""

    def __init__(self) -> None:
        self._points_m: Array = None
        self.step_m: Array = 0.0
        self.total_m: Array = 0.0

    def move_to(self, points_m: Array) -> None:
        self.step_m = 0 * points_m[..., 0] if self._points_m is None else length(points_m - self._points_m)
        self._points_m, self.total_m = points_m, self.total_m + self.step_m


class StatisticalChannels:
    """A ChannelSource. With `still`, nothing ever moves, so the large scale is worked out once."""

    def __init__(self, propagation: Propagation, seeds: Seeds, still: bool) -> None:
        self._propagation, links = propagation, propagation.links
        fading, doppler_hz = links.fading[:, propagation.end_of_port], links.doppler_hz[:, propagation.end_of_port]
        self._scatter = scatter_for(
            propagation, fading, doppler_hz, len(propagation.response), seeds, propagation.tap_regions
        )
        self._own_fading = None
        if links.own_fading:
            users, taps = np.arange(len(fading)), len(propagation.response)
            self._own_fading = OwnFading(links, users, taps, _ends(propagation), propagation.slot_s, seeds, "links")
        draws = draws_for(seeds, Purpose.SHADOWING, propagation.link_regions)
        self._shadowing = Shadowing(links, propagation.site, draws) if links.random else None
        self._hops = _Hops(propagation, seeds) if propagation.surfaces else None
        self._users, self._ends = _Odometer(), _Odometer()
        self._needs_travel = links.random or self._scatter.moves or (self._hops and self._hops.needs_travel)
        self._still = still
        grids = links, propagation.hops or links
        self._constant = still and all(grid.fading.max() <= FADINGS.index("fixed") for grid in grids)
        self._last: TrueChannel | None = None
        self.rows: Recording = {}
        self._large_scale: _LargeScale | None = None
        self._blocked: Array = False

    def next(self, ends_m: Array, users_m: Array) -> TrueChannel:
        if self._last is None or not self._constant:
            self._last = self._drawn(ends_m, users_m)
        return self._last

    def _drawn(self, ends_m: Array, users_m: Array) -> TrueChannel:
        propagation = self._propagation
        if self._needs_travel:
            self._users.move_to(users_m)
            self._ends.move_to(ends_m)
        if self._large_scale is None or not self._still:
            self._large_scale = self._at(ends_m, users_m)
        gain, los_share, phasors, delay_s, roots = self._large_scale
        ports_moved_m = take(self._ends.total_m, propagation.end_of_port, -1) if self._scatter.moves else None
        scatter = self._scatter.next(self._users.total_m, ports_moved_m)
        if self._own_fading:
            scatter = self._own_fading.next(scatter)
        if roots:
            scatter = correlated(scatter, [end.span for end in propagation.correlated], roots)
        taps = rician_taps(propagation, scatter, gain, los_share, phasors)
        taps = read_only(taps * (phasors != 0)[..., None, :] if propagation.any_two_sided else taps)  # its far side
        if self._hops is None:
            return TrueChannel(Channel(propagation, taps), ends_m, gain, los_share)
        return TrueChannel(
            Channel(propagation, taps, self._hops.next(ends_m, self._ends), delay_s), ends_m, gain, los_share
        )

    def _at(self, ends_m: Array, users_m: Array) -> _LargeScale:
        draws = self._shadowing.next(self._users.step_m, self._ends.step_m, self._blocked) if self._shadowing else ()
        (gain, los_share, self._blocked), phasors, delay_s = line_of_sight.to_users(
            self._propagation, ends_m, users_m, *draws
        )
        if los_share.shape != gain.shape:  # the same in every episode and slot
            los_share = self._large_scale.los_share if self._large_scale else los_share + 0 * gain
        roots = [end.roots(self._propagation, ends_m, users_m) for end in self._propagation.correlated]
        return _LargeScale(read_only(gain), read_only(los_share), phasors, read_only(delay_s), roots)


def _ends(propagation: Propagation) -> np.ndarray:
    """[M]: each port's end, or -1 for padding."""
    return np.where(propagation.port_mask, propagation.end_of_port, -1)


class _Hops:
    """The channel from every antenna to every element."""

    def __init__(self, propagation: Propagation, seeds: Seeds) -> None:
        assert propagation.hops is not None
        self._propagation, hops = propagation, propagation.hops
        self._scatter = self._shadowing = None
        if hops.fading.any():
            fading, doppler_hz = map(propagation.at_hop_ports, (hops.fading, hops.doppler_hz))
            self._scatter = scatter_for(propagation, fading, doppler_hz, 1, seeds, propagation.hop_tap_regions)
        self._own_fading = None
        if hops.own_fading:
            antennas, elements = np.split(_ends(propagation), [propagation.station_ports])
            surfaces = np.maximum(elements - propagation.stations, -1)
            self._own_fading = OwnFading(hops, surfaces, 1, antennas, propagation.slot_s, seeds, "hops")
        if hops.typical_shadowing_db.any():
            site = propagation.site[: propagation.stations]
            site = np.where(
                site < len(site), site, np.arange(len(site))
            )  # a jammer may share a UAV with a surface alone
            self._shadowing = Shadowing(hops, site, draws_for(seeds, Purpose.SHADOWING, propagation.hop_regions))
        self.needs_travel = bool(self._scatter or self._shadowing)
        self._too_near_m = np.where(propagation.one_airframe, 0, propagation.near_field_m)

    def next(self, ends_m: Array, ends: _Odometer) -> Array:
        """[..., 1, R N, S A]"""
        propagation, stations, shadow = self._propagation, self._propagation.stations, None
        if self._shadowing:
            shadow = self._shadowing.next(ends.step_m[..., stations:], ends.step_m[..., :stations], False)[0]
        centres_m, (gain, los_share, _) = line_of_sight.between_ends(propagation, ends_m, shadow)
        incident = line_of_sight.to_surfaces(propagation, ends_m, centres_m, gain)
        if shadow is None and np.count_nonzero(to_numpy(centres_m) < self._too_near_m):
            propagation.require_passive(incident)  # a UAV may have flown up to a surface
        if self._scatter:
            moved_m, split = take(ends.total_m, propagation.end_of_port, -1), propagation.station_ports
            scatter = self._scatter.next(moved_m[..., split:], moved_m[..., :split])
            scatter = (self._own_fading.next(scatter) if self._own_fading else scatter)[..., 0, :]
            scatter = like(self._correlated(scatter, ends_m) if propagation.correlated else scatter, incident)
            share = cast(propagation.at_hop_ports(los_share), propagation.real)
            incident = root(share) * incident + root(1 - share) * abs(incident) * scatter
        if propagation.any_two_sided:
            incident = take(incident, propagation.front_port, -2)
        return read_only(incident[..., None, :, :])

    def _correlated(self, scatter: Array, ends_m: Array) -> Array:
        """[..., R N, S A], by the Kronecker model: mixed over each station's antennas, then each surface's elements."""
        propagation, lead = self._propagation, scatter.shape[:-2]
        stations, split = propagation.stations, propagation.station_ports
        for end in propagation.correlated:
            if end.end < stations:
                by_surface = scatter.reshape(*lead, propagation.surfaces, -1, split)
                by_surface = correlated(
                    by_surface, [end.span], [end.roots(propagation, ends_m, ends_m[..., stations:, :])]
                )
                scatter = by_surface.reshape(scatter.shape)
            else:
                by_station = scatter.mT.reshape(*lead, stations, propagation.antennas, -1)
                span = slice(end.span.start - split, end.span.stop - split)
                by_station = correlated(by_station, [span], [end.roots(propagation, ends_m, ends_m[..., :stations, :])])
                scatter = by_station.reshape(*lead, split, -1).mT
        return scatter
