"""The part of the channel that follows from geometry.

An *end* is a station or a surface (E = S + R). A *port* is one of their padded antennas or elements
(M = S A + R N). Treating both alike lets one array hold every link to every user.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from netsim.network.layout import Stations, Surfaces, Users
from netsim.network.links import LinkGrid
from netsim.network.own_models import OwnModels
from netsim.physics.arrays import Array, at_least, cast, dot, every, length, like, root, take, to_numpy, where
from netsim.physics.geometry import distances_m, element_gain, grid_offsets_m, path_phasor
from netsim.physics.units import LIGHT_MPS, from_db
from netsim.scenario import Scenario
from netsim.scenario.channels import LinkClass
from netsim.scenario.nodes import Station, Surface
from netsim.scenario.schema import Key


class Propagation:
    real: Any  # the NumPy types of channels and beams
    complex: Any

    def __init__(
        self, scenario: Scenario, stations: Stations, surfaces: Surfaces, users: Users, own: OwnModels
    ) -> None:
        self._scenario = scenario
        self.wavelength_m = LIGHT_MPS / scenario.spectrum.carrier_hz
        self.real, self.complex = (np.float32, np.complex64) if scenario.precision == "single" else (float, complex)
        self.stations, self.antennas = stations.antenna_mask.shape
        self.station_ports = self.stations * self.antennas
        self._lay_out(scenario, stations, surfaces)

        names, airborne = stations.names + surfaces.names, self.carrier >= 0
        antenna_db = np.array([s.gain_dbi for s in scenario.stations.values()] + [0.0] * len(surfaces))
        to_groups = [
            [(end, group, flying) for end, flying in zip(names, airborne, strict=True)] for group in scenario.users
        ]
        self.links = self._grid(to_groups, users.group, users.gain_dbi[:, None] + antenna_db, own, hop=False)
        self._tabulate_taps(scenario)
        self.hops = None
        self._hop_normal = self._normal[self.stations :, None]
        if surfaces.names:
            ends = range(self.stations, len(names))
            hops = [[(names[s], names[r], airborne[s] or airborne[r]) for s in range(self.stations)] for r in ends]
            self.hops = self._grid(hops, np.arange(len(surfaces)), antenna_db[: self.stations], own, hop=True)
            self._friis_m2 = from_db(self.hops.fixed_gain_db) * (self.wavelength_m / (4 * math.pi)) ** 2

    def _lay_out(self, scenario: Scenario, stations: Stations, surfaces: Surfaces) -> None:
        nodes: list[Station | Surface] = [*scenario.stations.values(), *scenario.surfaces.values()]
        masks = [*stations.antenna_mask, *surfaces.element_mask]
        self.carrier = np.concatenate([stations.uav, surfaces.uav])
        self.end_of_port = np.repeat(np.arange(len(nodes)), [len(mask) for mask in masks])
        self.port_mask = np.concatenate(masks)
        self._base_m = np.array([node.offset_m if node.mount else node.position_m for node in nodes], float)
        self._rides = (self.carrier[:, None] == np.arange(len(scenario.uavs))).astype(float)
        normals = np.array([node.normal or (0, 0, -1) for node in nodes], float)
        self._normal = normals / np.linalg.norm(normals, axis=-1, keepdims=True)
        self._is_surface = np.arange(len(nodes)) >= self.stations
        self._padded = not self.port_mask.all()
        grids = [node.grid for node in nodes]
        self._offset_m = np.zeros((len(self.port_mask), 3))
        self._offset_m[self.port_mask] = np.concatenate(
            [grid_offsets_m(*grid, normal, self.wavelength_m / 2) for grid, normal in zip(grids, normals, strict=True)]
        )
        # A hop is close within the surface's Fraunhofer distance, or on one airframe.
        aperture_m = np.array([math.hypot(*grid) for grid in grids[self.stations :]]) * self.wavelength_m / 2
        self._together = (surfaces.uav[:, None] == stations.uav) & (stations.uav >= 0)
        self._close_m = np.where(self._together, np.inf, np.maximum(2 * aperture_m**2 / self.wavelength_m, 1)[:, None])

    def _grid(
        self,
        pairs: list[list[tuple[str, str, bool]]],
        rows: np.ndarray,
        antenna_db: np.ndarray,
        own: OwnModels,
        hop: bool,
    ) -> LinkGrid:
        channels = self._scenario.channels
        classes: list[LinkClass] = []
        kind = np.zeros((len(pairs), len(pairs[0])), int)
        for index in np.ndindex(kind.shape):
            link = channels.between(*pairs[index[0]][index[1]], hop=hop)
            if link not in classes:
                classes.append(link)
            kind[index] = classes.index(link)
        written: list[tuple[Key, object]] = [
            ((name,), getattr(channels, name).path_loss) for name in ("air_ground", "ground_ground")
        ]
        written += [(("overrides", name), override.path_loss) for name, override in channels.overrides.items()]
        paths = [next(path for path, model in written if model == link.path_loss) for link in classes]
        models = [
            own.build(link.path_loss, ("channels", *path, "path_loss"), "loss_db")
            for link, path in zip(classes, paths, strict=True)
        ]
        return LinkGrid(classes, models, kind[rows], antenna_db, self._scenario.spectrum.carrier_hz)

    def _tabulate_taps(self, scenario: Scenario) -> None:
        """One tap axis for all links: every delay that any class uses, starting with the line of sight's."""
        flat = np.zeros(1), np.ones(1)
        tables = [flat if link.fading == "none" else link.taps.table()[:2] for link in self.links.classes]
        delays_fs = [np.round(delays_s * 1e15) for delays_s, _ in tables]
        distinct_fs = np.unique(np.concatenate(delays_fs))
        self.tap_power = np.zeros((len(tables), len(distinct_fs)))  # [class, K]
        for row, own_fs, (_, powers) in zip(self.tap_power, delays_fs, tables, strict=True):
            np.add.at(row, np.searchsorted(distinct_fs, own_fs), powers)
        spectrum = scenario.spectrum
        offset_hz = (np.arange(spectrum.subchannels) - (spectrum.subchannels - 1) / 2) * spectrum.subchannel_hz
        self.response = np.exp(-2j * np.pi * distinct_fs[:, None] * 1e-15 * offset_hz).astype(self.complex)  # [K, D]

    @cached_property
    def tap_amplitude(self) -> np.ndarray:
        """[U, K, M]: the root of each tap's share of a link's scattered power, and 0 on padding."""
        amplitude = np.sqrt(self.tap_power).astype(self.real)[self.links.kind[:, self.end_of_port]]
        return np.ascontiguousarray(amplitude.swapaxes(-1, -2) * self.port_mask)

    def ends_m(self, uavs_m: Array) -> Array:
        """Where the stations and surfaces are: [..., V, 3] -> [..., E, 3]."""
        return like(self._base_m, uavs_m) + like(self._rides, uavs_m) @ uavs_m

    def ports_m(self, ends_m: Array) -> Array:
        """[..., E, 3] -> [..., M, 3]"""
        return take(ends_m, self.end_of_port, -2) + like(self._offset_m, ends_m)

    def at_ports(self, amplitude: Array) -> Array:
        """An amplitude of each end, at each of its ports, in channel precision: [..., E] -> [..., M]."""
        spread = take(cast(amplitude, self.real), self.end_of_port, -1)
        return spread * like(self.port_mask, spread) if self._padded else spread

    def mean_gain(
        self, ends_m: Array, users_m: Array, shadow: Array = None, los_draw: Array = 0.5
    ) -> tuple[Array, Array]:
        """Mean power gain from one port of each end to each user, and the line of sight's share of it.

        Without draws it gives the median link. [..., 1 or U, E, 3], [..., U, 3] -> [..., U, E] each
        """
        if self.hops is None and ends_m.shape[-3] == 1:
            return self.links.gain(users_m, ends_m, distances_m(users_m, ends_m[..., 0, :, :]), shadow, los_draw)
        apart_m = users_m[..., None, :] - ends_m
        distance_m = length(apart_m)
        gain, share = self.links.gain(users_m, ends_m, distance_m, shadow, los_draw)
        if self.hops is None:
            return gain, share
        cosine = dot(apart_m, like(self._normal, ends_m)) / at_least(distance_m, 1e-9)
        return gain * where(like(self._is_surface, gain), element_gain(cosine), 1.0), share

    def to_users(
        self, ends_m: Array, ports_m: Array, users_m: Array, shadow: Array = None, los_draw: Array = 0.5
    ) -> tuple[Array, Array, Array]:
        """`mean_gain` and `phasors`, which share their distances where every end is one antenna."""
        ends_m = ends_m[..., None, :, :]
        if self.hops or self.antennas > 1:
            return *self.mean_gain(ends_m, users_m, shadow, los_draw), self.phasors(ports_m, users_m)
        distance_m = distances_m(users_m, ports_m)
        gain, share = self.links.gain(users_m, ends_m, distance_m, shadow, los_draw)
        return gain, share, path_phasor(distance_m, self.wavelength_m, self.real)

    def phasors(self, ports_m: Array, users_m: Array) -> Array:
        """The line of sight's phase from every port to every user: [..., M, 3], [..., U, 3] -> [..., U, M]."""
        return path_phasor(distances_m(users_m, ports_m), self.wavelength_m, self.real)

    def incident(self, ends_m: Array, ports_m: Array, scatter: Array = None) -> Array:
        """The channel from every antenna to every element: [..., E, 3], [..., M, 3] -> [..., R N, S A]."""
        assert self.hops is not None
        split, station = self.station_ports, self.end_of_port[: self.station_ports]
        surfaces_m, stations_m = ends_m[..., self.stations :, :], ends_m[..., : self.stations, :]
        antennas_m = ports_m[..., :split, :]
        centre_m = length(stations_m[..., None, :, :] - surfaces_m[..., None, :])
        far_gain, share = self.hops.gain(surfaces_m, stations_m[..., None, :, :], centre_m, None, 0.0)
        close = centre_m < like(self._close_m, centre_m)
        # Each gain is c (ahead / d) / d^2 if close and c (ahead / d) if not, as [..., R, S A, N].
        ahead_m = dot(antennas_m[..., None, :, :] - surfaces_m[..., None, :], like(self._hop_normal, ends_m))
        factor = take(where(close, like(self._friis_m2, ends_m), far_gain), station, -1) * element_gain(ahead_m)
        distance_m = at_least(distances_m(antennas_m, ports_m[..., split:, :]), 1e-6)
        distance_m = distance_m.reshape(*distance_m.shape[:-1], surfaces_m.shape[-2], -1).swapaxes(-2, -3)
        near_m = cast(distance_m, self.real)
        divisor = where(take(close, station, -1)[..., None], near_m * near_m * near_m, near_m) ** 0.5
        wave = path_phasor(distance_m, self.wavelength_m, self.real)
        if scatter is not None:
            share = cast(take(share, station, -1), self.real)[..., None]
            wave = root(share) * wave + root(1 - share) * scatter.reshape(wave.mT.shape).mT
        channel = (wave * (cast(root(factor), self.real)[..., None] / divisor)).mT.reshape(*close.shape[:-2], -1, split)
        if self._padded:
            channel = channel * like(self.port_mask[split:, None] & self.port_mask[:split], channel)
        if scatter is None and self._rides.size and not every(close == like(self._together, close)):
            self.require_passive(channel)  # a UAV may have flown up to a surface
        return channel

    def require_passive(self, incident: Array) -> None:
        """Refuse a geometry in which some beam would make a surface catch more than a station sends."""
        names = list(self._scenario.surfaces)
        blocks = to_numpy(incident).reshape(
            -1, len(names), incident.shape[-2] // len(names), self.stations, self.antennas
        )
        caught = np.linalg.norm(blocks.swapaxes(2, 3), 2, axis=(-2, -1)).max(0) ** 2
        if caught.max() > 1:
            surface, station = np.unravel_index(caught.argmax(), caught.shape)
            reason = (
                f"it would catch {caught.max():.2f} times the power that {list(self._scenario.stations)[station]} sends"
            )
            raise self._scenario.fault(("surfaces", names[surface]), f"{reason}; move them apart or lower gain_dbi")
