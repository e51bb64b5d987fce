"""The part of the channel that follows from geometry, as operations on arrays or tensors."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from netsim.errors import RunError
from netsim.network.correlation import CorrelatedEnd
from netsim.network.ends import Ends
from netsim.network.layout import Stations, Users
from netsim.network.links import Gains, LinkGrid, UnusedLinkGrid
from netsim.network.own_models import OwnModels
from netsim.network.sides import stated_ports
from netsim.network.streams import Region, regions
from netsim.network.subchannels import as_real_matrix
from netsim.network.surfaces import Surfaces
from netsim.physics.arrays import Array, cast, dot, length, like, read_only, root, take, to_numpy, where
from netsim.physics.geometry import (
    excess_delay_s,
    illumination,
    path_phasor,
)
from netsim.scenario import Scenario
from netsim.scenario.base import OwnModel
from netsim.scenario.channels import LinkClass
from netsim.scenario.models.scattering import Aperture
from netsim.scenario.schema import entry_of


def _distinct(keys: list) -> tuple[list, np.ndarray]:
    """The different keys in order, and each one's place among them. Ends that no override names are all alike."""
    places: dict = {}
    index = np.array([places.setdefault(key, len(places)) for key in keys], int)
    return list(places), index


class Propagation(Ends):
    real: Any  # the NumPy types of channels and beams
    complex: Any

    def __init__(
        self, scenario: Scenario, stations: Stations, surfaces: Surfaces, users: Users, own: OwnModels
    ) -> None:
        super().__init__(scenario, stations, surfaces)
        self._scenario, self.slot_s, self.path_delay = scenario, scenario.time.slot_s, scenario.channels.path_delay
        self.real, self.complex = (np.float32, np.complex64) if scenario.precision == "single" else (float, complex)

        channels, flies = scenario.channels, (self.carrier >= 0).tolist()
        names = [entry_of(name) for name in stations.names + surfaces.names]
        antenna_db = np.array([s.gain_dbi for s in stations.specs] + [0.0] * len(surfaces))
        named = {name for override in channels.overrides.values() for name in override.between}
        groups, rows = _distinct([group if group in named else "" for group in scenario.users])
        senders, columns = _distinct([(end if end in named else "", up) for end, up in zip(names, flies, strict=True)])
        pairs = [[(end, group, flying) for end, flying in senders] for group in groups]
        classes = [[channels.to_users(*pair) for pair in row] for row in pairs]
        each_link = np.ix_(rows[users.group], columns)
        self.links = self._grid(pairs, classes, each_link, users.gain_dbi[:, None] + antenna_db, own)
        self.correlated = self._correlated_ends(names, [*stations.specs, *scenario.surfaces.values()], own)
        self._tabulate_taps(scenario)
        self._split_streams(stations, users)
        self.stated_ports = stated_ports(scenario, surfaces, users)
        self.hops = None
        if surfaces.names:
            ends = range(self.stations, len(names))
            pairs = [[(names[s], names[r], flies[s] or flies[r]) for s in range(self.stations)] for r in ends]
            classes = [
                [channels.hop(*pair, together) for pair, together in zip(row, one_airframe, strict=True)]
                for row, one_airframe in zip(pairs, self.one_airframe.tolist(), strict=True)
            ]
            self.hops = self._grid(pairs, classes, ..., antenna_db[: self.stations], own)

    def _grid(
        self,
        pairs: list[list[tuple[str, str, bool]]],
        links: list[list[LinkClass]],
        each_link: Any,
        antenna_db: np.ndarray,
        own: OwnModels,
    ) -> LinkGrid:
        """`each_link` indexes `pairs` to give the grid."""
        classes: list[LinkClass] = []
        fadings, models, kind = {}, [], np.zeros((len(pairs), len(pairs[0])), int)
        for row, column in np.ndindex(kind.shape):
            link = links[row][column]
            if link not in classes:
                classes.append(link)
                written = self._scenario.channels.written(link.path_loss, *pairs[row][column])
                models.append(own.build(link.path_loss, written, "loss_db"))
                if isinstance(link.fading, OwnModel):
                    written = self._scenario.channels.written(link.fading, *pairs[row][column], "fading")
                    fadings[len(models) - 1] = own.build(link.fading, written, "gains")
            kind[row, column] = classes.index(link)
        make = UnusedLinkGrid if self._scenario.channels.file else LinkGrid
        grid = make(classes, models, kind[each_link], antenna_db, self._scenario.spectrum.carrier_hz)
        grid.own_fading = fadings
        return grid

    def _correlated_ends(self, names: list[str], nodes: list[Any], own: OwnModels) -> list[CorrelatedEnd]:
        ends = []
        for end, (name, node) in enumerate(zip(names, nodes, strict=True)):
            if node.correlation is not None:
                path = "stations" if end < self.stations else "surfaces", name, "correlation"
                ports = np.flatnonzero((self.end_of_port == end) & self.port_mask)
                places = np.resize(np.indices(node.grid).reshape(2, -1).T, (len(ports), 2))
                array = Aperture(self.offset_m[ports] / self.wavelength_m, places)
                model = own.build(node.correlation, path, "matrix")
                ends.append(CorrelatedEnd(model, end, slice(ports[0], ports[-1] + 1), array, self.complex))
        return ends

    def _tabulate_taps(self, scenario: Scenario) -> None:
        """One tap axis for all links: every delay that any class uses, starting with the line of sight's."""
        spectrum = scenario.spectrum
        self.offset_hz = (np.arange(spectrum.subchannels) - (spectrum.subchannels - 1) / 2) * spectrum.subchannel_hz
        if scenario.channels.file:  # each subchannel is a tap of its own
            self.tap_power = np.ones((len(self.links.classes), spectrum.subchannels))
            self._has_tap, self.response = self.tap_power > 0, np.eye(spectrum.subchannels, dtype=self.complex)
            return
        profiles = [link.profile() for link in self.links.classes]
        delays_fs = [np.round(delays_s * 1e15) for delays_s, _, _ in profiles]
        distinct_fs = np.unique(np.concatenate(delays_fs))
        self.tap_power = np.zeros((len(profiles), len(distinct_fs)))  # [class, K]
        self._has_tap = np.array([np.isin(distinct_fs, own_fs) for own_fs in delays_fs])
        for row, own_fs, (_, powers, _) in zip(self.tap_power, delays_fs, profiles, strict=True):
            np.add.at(row, np.searchsorted(distinct_fs, own_fs), powers)
        angle_rad = -2 * math.pi * distinct_fs[:, None] * 1e-15 * self.offset_hz
        self.response = np.exp(1j * angle_rad).astype(self.complex)  # [K, D]
        self.real_response = as_real_matrix(self.response)

    def _split_streams(self, stations: Stations, users: Users) -> None:
        """The regions of each random array: over [U, E], [U, K, M], [R, S] and [R N, 1, S A]."""
        padded = np.where(stations.jammer, stations.antennas, stations.antennas[~stations.jammer].max())
        antennas = [
            owner if antenna < count else None
            for owner, count in zip(stations.owners, padded, strict=True)
            for antenna in range(self.antennas)
        ]
        surfaces, elements = [""] * self.surfaces, [""] * (self.surfaces * self.elements)
        self.link_regions = regions(0, users.owners, stations.owners + surfaces)
        self.tap_regions = []
        for stream, (rows, ports) in regions(0, users.owners, [*antennas, *elements]):
            classes = np.unique(self.links.kind[np.ix_(rows, np.unique(self.end_of_port[ports]))])
            self.tap_regions.append(Region(stream, (rows, np.flatnonzero(self._has_tap[classes].any(0)), ports)))
        self.hop_regions, self.hop_tap_regions = (
            regions(1, surfaces, stations.owners),
            regions(1, elements, [""], antennas),
        )

    @cached_property
    def tap_amplitude(self) -> np.ndarray:
        """[U, K, M]: the root of each tap's share of a link's scattered power, and 0 on padding."""
        amplitude = np.sqrt(self.tap_power).astype(self.real)[self.links.kind[:, self.end_of_port]]
        return read_only(np.ascontiguousarray(amplitude.swapaxes(-1, -2) * self.port_mask))

    def at_ports(self, amplitude: Array) -> Array:
        """An amplitude of each end, at each of its ports, in channel precision: [..., E] -> [..., M]."""
        return take(cast(amplitude, self.real), self.end_of_port, -1) * like(self.port_mask, amplitude)

    def mean_gain(self, ends_m: Array, users_m: Array, shadow: Array = None, los_draw: Array = 0.5) -> Gains:
        """From one port of each end to each user. Without draws it gives the median link.

        [..., 1 or U, E, 3], [..., U, 3] -> [..., U, E]
        """
        apart_m = self.apart_m(users_m, ends_m)
        distance_m = length(apart_m)
        gains = self.with_pattern(self.links.gain(users_m, ends_m, distance_m, shadow, los_draw), apart_m)
        return gains._replace(gain=gains.gain * self.onward_pattern(apart_m)) if self.surfaces else gains

    def with_pattern(self, gains: Gains, apart_m: Array) -> Gains:
        return gains._replace(gain=gains.gain * self.pattern_gain(apart_m)) if self.any_sector else gains

    def phasors(self, ends_m: Array, users_m: Array) -> Array:
        """The line of sight's phase from every port to every user: [..., 1 or U, E, 3], [..., U, 3] -> [..., U, M]."""
        ports_m = self.ports_m(self.seen_from(users_m, ends_m))
        phasors = path_phasor(length(users_m[..., None, :] - ports_m), self.wavelength_m, self.real)
        return phasors * self.facing_ports(self.apart_m(users_m, ends_m)) if self.any_two_sided else phasors

    def delay_s(self, ends_m: Array, users_m: Array) -> Array:
        """How long after a station's direct path its path by way of each surface reaches each user.

        [..., 1 or U, E, 3], [..., U, 3] -> [..., U, R, S]
        """
        distance_m, count = length(self.apart_m(users_m, ends_m)), self.stations
        onward_m, direct_m = distance_m[..., count:, None], distance_m[..., None, :count]
        return excess_delay_s(length(self.hops_m(ends_m)), onward_m, direct_m) * self.path_delay

    def hop_gain(self, ends_m: Array, shadow: Array = None) -> tuple[Array, Gains]:
        """The distance and gain between the centres of each surface and station: [..., E, 3] -> [..., R, S]."""
        assert self.hops is not None
        stations_m, surfaces_m = ends_m[..., None, : self.stations, :], ends_m[..., self.stations :, :]
        hops_m = self.hops_m(ends_m)
        centres_m = length(hops_m)
        return centres_m, self.with_pattern(self.hops.gain(surfaces_m, stations_m, centres_m, shadow, 0.0), hops_m)

    def incident(self, ends_m: Array) -> Array:
        """The median line of sight from every antenna to every element: [..., E, 3] -> [..., R N, S A]."""
        centres_m, gains = self.hop_gain(ends_m)
        return self.illuminated(ends_m, centres_m, gains.gain)

    def illuminated(self, ends_m: Array, centres_m: Array, hop_gain: Array) -> Array:
        """`incident`, given each hop's length and gain, [..., R, S]."""
        split, end = self.station_ports, self.end_of_port
        across_m = self.offset_m[split:, None] - self.offset_m[:split]
        hop_m = take(take(self.hops_m(ends_m), end[split:] - self.stations, -3), end[:split], -2)
        way_m = hop_m + like(across_m, ends_m)
        normal, peak, isotropic = (
            like(x[end[split:], None], ends_m) for x in (self.normal, self.peak_gain, self.isotropic)
        )
        # To an isotropic element, a station's antennas are all on the side that its centre is.
        apart_m, ahead_m = length(way_m), -dot(where(isotropic[..., None], hop_m, way_m), normal)
        reach_m = self.at_hop_ports(centres_m), self.at_hop_ports(like(self.near_field_m, ends_m))
        gain = self.at_hop_ports(hop_gain) * illumination(apart_m, ahead_m, *reach_m, peak, isotropic)
        exists = like(self.port_mask[split:, None] & self.port_mask[:split], gain)
        return cast(root(gain), self.real) * exists * path_phasor(apart_m, self.wavelength_m, self.real)

    def require_setting(self, coefficients: Array) -> None:
        if coefficients.shape[-2:] != (self.surfaces, self.elements):
            expected = f"[..., {self.surfaces}, {self.elements}]: a row of elements for each surface"
            raise RunError(f"coefficients have shape {tuple(coefficients.shape)}; expected {expected}")

    def require_passive(self, incident: Array) -> None:
        """Refuse a geometry in which some beam would make a surface catch more than a station sends."""
        at_fronts = to_numpy(incident) * ~self.backward[self.station_ports :, None]
        by_hop = at_fronts.reshape(-1, self.surfaces, self.elements, self.stations, self.antennas)
        caught = np.linalg.norm(by_hop.swapaxes(2, 3), 2, axis=(-2, -1)).max(0) ** 2
        if caught.max() > 1:
            surface, station = np.unravel_index(caught.argmax(), caught.shape)
            scenario = self._scenario
            sender = list(scenario.each_station())[station]
            reason = f"it would catch {caught.max():.2f} times the power that {sender} sends"
            path = ("surfaces", list(scenario.surfaces)[surface])
            raise scenario.fault(path, f"{reason}; move them apart, lower gain_dbi or raise the path loss")
