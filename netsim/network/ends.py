"""Where the stations and surfaces are, and which way they face, as operations on arrays or tensors.

An *end* is a station or a surface (E = S + R). A *port* is one of their padded antennas or elements
(M = S A + R N). Treating both alike lets one array hold every link to every user.
"""

import math

import numpy as np

from netsim.compiled import kernel
from netsim.errors import InputError
from netsim.network.layout import Stations
from netsim.network.surfaces import Surfaces
from netsim.physics.arrays import Array, at_least, dot, length, like, take, to_numpy, where
from netsim.physics.geometry import IN_PLANE, axes_of, element_gain, grid_offsets_m, sector_gain
from netsim.physics.hexagons import nearest_site
from netsim.physics.units import LIGHT_MPS
from netsim.scenario import Scenario
from netsim.scenario.nodes import Station
from netsim.scenario.surfaces import Surface


class Ends:
    def __init__(self, scenario: Scenario, stations: Stations, surfaces: Surfaces) -> None:
        self.wavelength_m = LIGHT_MPS / scenario.spectrum.carrier_hz
        self.stations, self.antennas = stations.antenna_mask.shape
        self.surfaces, self.elements = surfaces.element_mask.shape
        self.station_ports = self.stations * self.antennas
        nodes: list[Station | Surface] = [*stations.specs, *scenario.surfaces.values()]
        masks = [*stations.antenna_mask, *surfaces.element_mask]
        self.end_of_port = np.repeat(np.arange(len(nodes)), [len(mask) for mask in masks])
        self.port_mask = np.concatenate(masks)

        self.carrier = np.concatenate([stations.uav, surfaces.uav])
        self._base_m = np.array(
            [node.offset_m if node.mount else node.position_m or (0, 0, 0) for node in nodes], float
        )
        self._rides = (self.carrier[:, None] == np.arange(len(scenario.uavs))).astype(float)
        self._portable = np.append(stations.portable, np.zeros(self.surfaces, bool))
        self._carried = np.eye(len(nodes), self.stations) * stations.portable if stations.any_portable else None
        self._period_m = scenario.wrap_period_m
        self.wraps = bool(self._period_m)

        facings = np.array([node.facing for node in nodes], float)
        self.normal = facings / np.linalg.norm(facings, axis=-1, keepdims=True)
        elements = [surface.element for surface in scenario.surfaces.values()]
        self.peak_gain = np.array([1.0] * self.stations + [element.peak_gain for element in elements])  # [E]
        self.isotropic = np.array([True] * self.stations + [element.isotropic for element in elements])
        spacings = [0.5] * self.stations + [element.spacing for element in elements]
        sides = [1] * self.stations + surfaces.sides.tolist()
        self.two_sided, self.any_two_sided = np.array(sides) > 1, surfaces.any_two_sided
        self.backward = np.append(np.zeros(self.station_ports, bool), surfaces.backward)  # [M]: see `Surfaces`
        # [R N]: the port whose `incident` each one shares, since both sides pass on what the front catches.
        self.front_port = (surfaces.element_of_port + self.elements * np.arange(self.surfaces)[:, None]).ravel()
        self.offset_m = np.zeros((len(self.port_mask), 3))
        self.offset_m[self.port_mask] = np.concatenate(
            [
                np.tile(grid_offsets_m(*node.grid, facing, self.wavelength_m * spacing), (count, 1))
                for node, facing, spacing, count in zip(nodes, facings, spacings, sides, strict=True)
            ]
        )
        self.sector = np.array(
            [getattr(node, "pattern", "") == "sector" for node in nodes[: self.stations]] + [False] * self.surfaces
        )
        self.any_sector = bool(self.sector.any())
        self._axes = np.stack([axes_of(facing) for facing in facings], 1) if self.any_sector else np.zeros((3, 0, 3))
        self.site = self._sites(np.concatenate([stations.jammer, np.zeros(self.surfaces, bool)]))

        # [R, S]. A hop is in the near field within the surface's Fraunhofer distance, or on one airframe.
        self.one_airframe = (surfaces.uav[:, None] == stations.uav) & (stations.uav >= 0)
        fraunhofer_m = np.array([surface.near_field_m(self.wavelength_m) for surface in scenario.surfaces.values()])
        self.near_field_m = np.where(self.one_airframe, np.inf, fraunhofer_m[:, None])

    def _sites(self, jammer: np.ndarray) -> np.ndarray:
        """For each end, the first that is no jammer on the same UAV, or among the sectors of one mast; or itself."""
        on_mast = self.sector & (self.carrier < 0) & ~self._portable
        one_mast = (self._base_m[:, None] == self._base_m).all(-1) & on_mast[:, None] & on_mast
        mates = ((self.carrier[:, None] == self.carrier) & (self.carrier >= 0) | one_mast) & ~jammer
        return np.where(mates.any(1), mates.argmax(1), np.arange(len(jammer)))

    def ends_m(self, uavs_m: Array, portable_m: Array = None) -> Array:
        """Where the stations and surfaces are: [..., V, 3], and [..., S, 3] if any are portable -> [..., E, 3]."""
        ends_m = like(self._base_m, uavs_m) + like(self._rides, uavs_m) @ uavs_m
        if self._carried is None:
            return ends_m
        if portable_m is None:
            raise InputError(
                "it needs stations that are fixed or fly, but some are portable (`obs.ends_m` has them all)"
            )
        return ends_m + like(self._carried, uavs_m) @ like(portable_m, uavs_m)

    def ports_m(self, ends_m: Array) -> Array:
        """[..., E, 3] -> [..., M, 3]"""
        return take(ends_m, self.end_of_port, -2) + like(self.offset_m, ends_m)

    def seen_from(self, points_m: Array, ends_m: Array) -> Array:
        """With wraparound, the copy of each end that is nearest to each point: [..., X, 3], [..., 1 or X, Y, 3]."""
        if not self.wraps:
            return ends_m
        apart_m = to_numpy(points_m)[..., None, :] - to_numpy(ends_m)
        shifts_m = np.zeros((math.prod(apart_m.shape[:-1]), 3))
        _wrap((), np.ascontiguousarray(apart_m).reshape(-1, 3), shifts_m, self._period_m)
        return ends_m + like(shifts_m.reshape(apart_m.shape), ends_m)

    def apart_m(self, points_m: Array, ends_m: Array) -> Array:
        """The shortest way from each end to each point: [..., X, 3], [..., 1 or X, Y, 3] -> [..., X, Y, 3]."""
        return points_m[..., None, :] - self.seen_from(points_m, ends_m)

    def hops_m(self, ends_m: Array) -> Array:
        """The way from each station to each surface: [..., E, 3] -> [..., R, S, 3]."""
        return self.apart_m(ends_m[..., self.stations :, :], ends_m[..., None, : self.stations, :])

    def pattern_gain(self, apart_m: Array) -> Array:
        """Of the sectors among the first Y ends, and 1 for the rest: [..., Y, 3] -> [..., Y]. Only if `any_sector`."""
        count = apart_m.shape[-2]
        gain = sector_gain(*(dot(apart_m, like(axis[:count], apart_m)) for axis in self._axes))
        return where(like(self.sector[:count], gain), gain, 1.0)

    def element_gain(self, cosine: Array, ends: np.ndarray) -> Array:
        """The gain of these ends' elements, at these cosines from their normals. `ends` broadcasts with `cosine`."""
        return element_gain(cosine, like(self.peak_gain[ends], cosine), like(self.isotropic[ends], cosine))

    def onward_pattern(self, apart_m: Array) -> Array:
        """Of each surface's elements towards a point, on whichever side they serve it, and 1 for stations.

        [..., E, 3] -> [..., E]
        """
        cosine, ends = self._cosine(apart_m), np.arange(len(self.carrier))
        cosine = where(like(self.two_sided, cosine), abs(cosine), cosine)
        return where(like(ends >= self.stations, cosine), self.element_gain(cosine, ends), 1.0)

    def facing_ports(self, apart_m: Array) -> Array:
        """All ports but those on the far side of a surface that has two: [..., E, 3] -> [..., M]."""
        behind = (self._cosine(apart_m) < -IN_PLANE) & like(self.two_sided, apart_m)
        return take(behind, self.end_of_port, -1) == like(self.backward, apart_m)

    def _cosine(self, apart_m: Array) -> Array:
        return dot(apart_m, like(self.normal, apart_m)) / at_least(length(apart_m), 1e-9)

    def at_hop_ports(self, values: Array) -> Array:
        """[..., R, S] -> [..., R N, S A]"""
        split = self.station_ports
        return take(take(values, self.end_of_port[split:] - self.stations, -2), self.end_of_port[:split], -1)


@kernel
def _wrap(apart_m: np.ndarray, shifts_m: np.ndarray, /, period_m: complex) -> None:
    """A point's copies lie on a hexagonal grid of their own, whose step is the period."""
    for link in range(len(apart_m)):
        shift_m = nearest_site(complex(apart_m[link, 0], apart_m[link, 1]) / period_m) * period_m
        shifts_m[link, 0], shifts_m[link, 1] = shift_m.real, shift_m.imag
