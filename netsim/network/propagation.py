"""The part of the channel that follows from geometry, as operations on arrays or tensors.

An *end* is a station or a surface (E = S + R). A *port* is one of their padded antennas or elements
(M = S A + R N). Treating both alike lets one array hold every link to every user.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from netsim.errors import RunError
from netsim.network.layout import Stations, Surfaces, Users
from netsim.network.links import Gains, LinkGrid
from netsim.network.own_models import OwnModels
from netsim.network.streams import Region, regions
from netsim.network.subchannels import as_real_matrix
from netsim.physics.arrays import Array, at_least, cast, dot, length, like, read_only, root, take, to_numpy, where
from netsim.physics.geometry import (
    distances_m,
    element_gain,
    excess_delay_s,
    grid_offsets_m,
    illumination,
    path_phasor,
)
from netsim.physics.units import LIGHT_MPS
from netsim.scenario import Scenario
from netsim.scenario.channels import LinkClass
from netsim.scenario.nodes import Station, Surface
from netsim.scenario.schema import entry_of


class Propagation:
    real: Any  # the NumPy types of channels and beams
    complex: Any

    def __init__(
        self, scenario: Scenario, stations: Stations, surfaces: Surfaces, users: Users, own: OwnModels
    ) -> None:
        self._scenario = scenario
        self.wavelength_m = LIGHT_MPS / scenario.spectrum.carrier_hz
        self.slot_s = scenario.time.slot_s
        self.real, self.complex = (np.float32, np.complex64) if scenario.precision == "single" else (float, complex)
        self.stations, self.antennas = stations.antenna_mask.shape
        self.surfaces, self.elements = surfaces.element_mask.shape
        self.station_ports = self.stations * self.antennas
        self._lay_out(scenario, stations, surfaces)

        channels, flies = scenario.channels, (self.carrier >= 0).tolist()
        names = [entry_of(name) for name in stations.names + surfaces.names]
        antenna_db = np.array([s.gain_dbi for s in stations.specs] + [0.0] * len(surfaces))
        pairs = [[(end, group, flying) for end, flying in zip(names, flies, strict=True)] for group in scenario.users]
        classes = [[channels.to_users(*pair) for pair in row] for row in pairs]
        self.links = self._grid(pairs, classes, users.group, users.gain_dbi[:, None] + antenna_db, own)
        self._tabulate_taps(scenario)
        self._split_streams(stations, users)
        self.hops = None
        if surfaces.names:
            ends = range(self.stations, len(names))
            pairs = [[(names[s], names[r], flies[s] or flies[r]) for s in range(self.stations)] for r in ends]
            classes = [
                [channels.hop(*pair, together) for pair, together in zip(row, one_airframe, strict=True)]
                for row, one_airframe in zip(pairs, self.one_airframe.tolist(), strict=True)
            ]
            self.hops = self._grid(pairs, classes, np.arange(len(surfaces)), antenna_db[: self.stations], own)

    def _lay_out(self, scenario: Scenario, stations: Stations, surfaces: Surfaces) -> None:
        nodes: list[Station | Surface] = [*stations.specs, *scenario.surfaces.values()]
        masks = [*stations.antenna_mask, *surfaces.element_mask]
        self.carrier = np.concatenate([stations.uav, surfaces.uav])
        # For each end, the first one on the same UAV that is no jammer, or itself.
        usual = np.concatenate([~stations.jammer, np.ones(len(surfaces), bool)])
        mates = (self.carrier[:, None] == self.carrier) & (self.carrier >= 0) & usual
        self.site = np.where(mates.any(1), mates.argmax(1), np.arange(len(nodes)))
        self.end_of_port = np.repeat(np.arange(len(nodes)), [len(mask) for mask in masks])
        self.port_mask = np.concatenate(masks)
        self._base_m = np.array([node.offset_m if node.mount else node.position_m for node in nodes], float)
        self._rides = (self.carrier[:, None] == np.arange(len(scenario.uavs))).astype(float)
        normals = np.array([node.normal or (0, 0, -1) for node in nodes], float)
        self.normal = normals / np.linalg.norm(normals, axis=-1, keepdims=True)
        grids = [node.grid for node in nodes]
        self.offset_m = np.zeros((len(self.port_mask), 3))
        self.offset_m[self.port_mask] = np.concatenate(
            [grid_offsets_m(*grid, normal, self.wavelength_m / 2) for grid, normal in zip(grids, normals, strict=True)]
        )
        # [R, S]. A hop is in the near field within the surface's Fraunhofer distance, or on one airframe.
        self.one_airframe = (surfaces.uav[:, None] == stations.uav) & (stations.uav >= 0)
        fraunhofer_m = np.array([surface.near_field_m(self.wavelength_m) for surface in scenario.surfaces.values()])
        self.near_field_m = np.where(self.one_airframe, np.inf, fraunhofer_m[:, None])
        self.path_delay = scenario.channels.path_delay

    def _grid(
        self,
        pairs: list[list[tuple[str, str, bool]]],
        links: list[list[LinkClass]],
        rows: np.ndarray,
        antenna_db: np.ndarray,
        own: OwnModels,
    ) -> LinkGrid:
        classes: list[LinkClass] = []
        models, kind = [], np.zeros((len(pairs), len(pairs[0])), int)
        for row, column in np.ndindex(kind.shape):
            link = links[row][column]
            if link not in classes:
                classes.append(link)
                written = self._scenario.channels.written(link.path_loss, *pairs[row][column])
                models.append(own.build(link.path_loss, written, "loss_db"))
            kind[row, column] = classes.index(link)
        return LinkGrid(classes, models, kind[rows], antenna_db, self._scenario.spectrum.carrier_hz)

    def _tabulate_taps(self, scenario: Scenario) -> None:
        """One tap axis for all links: every delay that any class uses, starting with the line of sight's."""
        profiles = [link.profile() for link in self.links.classes]
        delays_fs = [np.round(delays_s * 1e15) for delays_s, _, _ in profiles]
        distinct_fs = np.unique(np.concatenate(delays_fs))
        self.tap_power = np.zeros((len(profiles), len(distinct_fs)))  # [class, K]
        self._has_tap = np.array([np.isin(distinct_fs, own_fs) for own_fs in delays_fs])
        for row, own_fs, (_, powers, _) in zip(self.tap_power, delays_fs, profiles, strict=True):
            np.add.at(row, np.searchsorted(distinct_fs, own_fs), powers)
        spectrum = scenario.spectrum
        self.offset_hz = (np.arange(spectrum.subchannels) - (spectrum.subchannels - 1) / 2) * spectrum.subchannel_hz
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

    def ends_m(self, uavs_m: Array) -> Array:
        """Where the stations and surfaces are: [..., V, 3] -> [..., E, 3]."""
        return like(self._base_m, uavs_m) + like(self._rides, uavs_m) @ uavs_m

    def ports_m(self, ends_m: Array) -> Array:
        """[..., E, 3] -> [..., M, 3]"""
        return take(ends_m, self.end_of_port, -2) + like(self.offset_m, ends_m)

    def at_ports(self, amplitude: Array) -> Array:
        """An amplitude of each end, at each of its ports, in channel precision: [..., E] -> [..., M]."""
        return take(cast(amplitude, self.real), self.end_of_port, -1) * like(self.port_mask, amplitude)

    def mean_gain(self, ends_m: Array, users_m: Array, shadow: Array = None, los_draw: Array = 0.5) -> Gains:
        """From one port of each end to each user. Without draws it gives the median link.

        [..., 1 or U, E, 3], [..., U, 3] -> [..., U, E]
        """
        apart_m = users_m[..., None, :] - ends_m
        distance_m = length(apart_m)
        gains = self.links.gain(users_m, ends_m, distance_m, shadow, los_draw)
        if not self.surfaces:
            return gains
        cosine = dot(apart_m, like(self.normal, ends_m)) / at_least(distance_m, 1e-9)
        is_surface = like(np.arange(len(self.carrier)) >= self.stations, cosine)
        return gains._replace(gain=gains.gain * where(is_surface, element_gain(cosine), 1.0))

    def phasors(self, ports_m: Array, users_m: Array) -> Array:
        """The line of sight's phase from every port to every user: [..., M, 3], [..., U, 3] -> [..., U, M]."""
        return path_phasor(distances_m(users_m, ports_m), self.wavelength_m, self.real)

    def delay_s(self, ends_m: Array, users_m: Array) -> Array:
        """[..., U, R, S]: how long after a station's direct path its path by way of each surface reaches each user."""
        stations_m, surfaces_m = ends_m[..., : self.stations, :], ends_m[..., self.stations :, :]
        hop_m, onward_m = (
            distances_m(surfaces_m, stations_m)[..., None, :, :],
            distances_m(users_m, surfaces_m)[..., None],
        )
        return excess_delay_s(hop_m, onward_m, distances_m(users_m, stations_m)[..., None, :]) * self.path_delay

    def hop_gain(self, ends_m: Array, shadow: Array = None) -> tuple[Array, Gains]:
        """The distance and gain between the centres of each surface and station: [..., E, 3] -> [..., R, S]."""
        assert self.hops is not None
        stations_m, surfaces_m = ends_m[..., None, : self.stations, :], ends_m[..., self.stations :, :]
        centres_m = length(stations_m - surfaces_m[..., None, :])
        return centres_m, self.hops.gain(surfaces_m, stations_m, centres_m, shadow, 0.0)

    def incident(self, ends_m: Array) -> Array:
        """The median line of sight from every antenna to every element: [..., E, 3] -> [..., R N, S A]."""
        centres_m, gains = self.hop_gain(ends_m)
        return self.illuminated(self.ports_m(ends_m), centres_m, gains.gain)

    def illuminated(self, ports_m: Array, centres_m: Array, hop_gain: Array) -> Array:
        """`incident`, from [..., M, 3] and each hop's length and gain, [..., R, S]."""
        split = self.station_ports
        antennas_m, elements_m = ports_m[..., :split, :], ports_m[..., split:, :]
        apart_m, normal = distances_m(elements_m, antennas_m), like(self.normal[self.end_of_port[split:]], ports_m)
        ahead_m = normal @ antennas_m.mT - dot(elements_m, normal)[..., None]
        near_field_m = self.at_hop_ports(like(self.near_field_m, ports_m))
        gain = self.at_hop_ports(hop_gain) * illumination(apart_m, ahead_m, self.at_hop_ports(centres_m), near_field_m)
        exists = like(self.port_mask[split:, None] & self.port_mask[:split], gain)
        return cast(root(gain), self.real) * exists * path_phasor(apart_m, self.wavelength_m, self.real)

    def at_hop_ports(self, values: Array) -> Array:
        """[..., R, S] -> [..., R N, S A]"""
        split = self.station_ports
        return take(take(values, self.end_of_port[split:] - self.stations, -2), self.end_of_port[:split], -1)

    def require_setting(self, coefficients: Array) -> None:
        if coefficients.shape[-2:] != (self.surfaces, self.elements):
            expected = f"[..., {self.surfaces}, {self.elements}]: a row of elements for each surface"
            raise RunError(f"coefficients have shape {tuple(coefficients.shape)}; expected {expected}")

    def require_passive(self, incident: Array) -> None:
        """Refuse a geometry in which some beam would make a surface catch more than a station sends."""
        by_hop = to_numpy(incident).reshape(-1, self.surfaces, self.elements, self.stations, self.antennas)
        caught = np.linalg.norm(by_hop.swapaxes(2, 3), 2, axis=(-2, -1)).max(0) ** 2
        if caught.max() > 1:
            surface, station = np.unravel_index(caught.argmax(), caught.shape)
            scenario = self._scenario
            sender = list(scenario.each_station())[station]
            reason = f"it would catch {caught.max():.2f} times the power that {sender} sends"
            path = ("surfaces", list(scenario.surfaces)[surface])
            raise scenario.fault(path, f"{reason}; move them apart, lower gain_dbi or raise the path loss")
