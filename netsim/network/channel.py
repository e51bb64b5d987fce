"""A channel at one instant, under any setting of the surfaces."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from netsim.network import subchannels
from netsim.network.propagation import Propagation
from netsim.physics.arrays import Array, abs2, cast, cis, copied, gather, is_numpy, like, namespace, read_only, to_numpy


@dataclass(frozen=True, eq=False)
class Channel:
    """Cascades stay in the tap domain until the last step, which is far less work than one for each subchannel."""

    propagation: Propagation
    taps: Array  # [..., U, K, M]: every antenna, then every element, to every user
    incident: Array | None = None  # [..., 1 or U, R N, S A]: antennas to elements, as each user measured it
    delay_s: Array | None = None  # [..., U, R, S]: of each reflected path, after its station's direct one
    _last: list[Array] = field(default_factory=list, init=False, repr=False)  # a setting, and its channel

    @classmethod
    def blank(cls, propagation: Propagation, lead: tuple[int, ...], users: int) -> Self:
        """All zeros, on NumPy."""
        ports, antennas = len(propagation.port_mask), propagation.station_ports
        paths = [np.zeros((*lead, users, len(propagation.response), ports), propagation.complex)]
        if propagation.surfaces:
            paths.append(np.zeros((*lead, 1, ports - antennas, antennas), propagation.complex))
            paths.append(np.zeros((*lead, users, propagation.surfaces, propagation.stations)))
        return cls(propagation, *map(read_only, paths))

    @property
    def paths(self) -> list[Array]:
        """Its arrays, in the order in which the class takes them."""
        return [x for x in (self.taps, self.incident, self.delay_s) if x is not None]

    def narrowband(self) -> "Channel":
        """With an `incident` that holds for the whole band, as this one's does."""
        return self

    def effective(self, coefficients: Array = None, stations: np.ndarray | None = None) -> Array:
        """Direct plus reflected paths: [..., R, N] -> [..., S, U, D, A], from every station or from those listed.

        Without coefficients, the surfaces are left out.
        """
        if self.incident is None:
            coefficients = None
        elif coefficients is not None:
            coefficients = cast(like(coefficients, self.taps), self.taps.dtype)
            self.propagation.require_setting(coefficients)
        if not is_numpy(self.taps) or (coefficients is not None and coefficients.shape[:-2] != self.taps.shape[:-3]):
            everyone = self._by_broadcasting(coefficients)
            return everyone if stations is None else everyone[..., stations, :, :, :]
        if stations is not None:
            return self._by_loop(coefficients, np.arange(self.propagation.stations)[stations])
        # A controller and then the engine ask for the same setting.
        if not self._last or not _same(self._last[0], coefficients):
            setting = None if coefficients is None else coefficients.copy()
            self._last[:] = setting, read_only(self._by_loop(setting, np.arange(self.propagation.stations)))
        return self._last[1]

    def on_numpy(self) -> "Channel":
        """This channel without gradients."""
        if is_numpy(self.taps):
            return self
        return type(self)(self.propagation, *(read_only(to_numpy(x)) for x in self.paths))

    def turn(self) -> Array:
        """[..., U, R, S, D]: the phase that each reflected path's delay adds on each subchannel."""
        angle_rad = self.delay_s[..., None] * like(-2 * math.pi * self.propagation.offset_hz, self.taps)  # type: ignore[index]
        return cis(cast(angle_rad, self.propagation.real))

    def band_mean(self, user: Array) -> tuple[Array, Array]:
        """One user's direct path and cascades, averaged over the band: [...] -> [..., S, A], [..., R N, S, A]."""
        propagation, user = self.propagation, user[..., None, None, None]
        taps, response = gather(self.taps, user, -3)[..., 0, :, :], like(propagation.response, self.taps)
        direct, onward = self._split(taps)
        incident = self.incident if self.incident.shape[-3] == 1 else gather(self.incident, user, -3)  # type: ignore[union-attr]
        weights = gather(self.turn(), user[..., None], -4)[..., 0, :, :, :] @ response.T / response.shape[1]
        onward = (weights @ onward.swapaxes(-2, -3)).mT.reshape(*taps.shape[:-2], -1, propagation.stations, 1)
        direct = (response.mean(-1)[:, None, None] * direct).sum(-3)
        return direct, onward * incident[..., 0, :, :].reshape(*onward.shape[:-1], -1)  # type: ignore[index]

    def onward(self) -> Array:
        """[..., U, D, R, N]: from each element to each user, but for the delay that all of a surface's share."""
        return self._split(like(self.propagation.response, self.taps).T @ self.taps)[1]

    @cached_property
    def onward_gain(self) -> Array:
        """[..., R, U, D, N]: the power gain of `onward`. It is kept, since many settings are tried on one channel."""
        gain = abs2(self.onward())
        return read_only(copied(namespace(gain).moveaxis(gain, -2, -4)))

    def reach(self) -> Array:
        """[..., U, R, N]: the power of all taps from each element to each user, and so 0 on a surface's far side."""
        return abs2(self._split(self.taps)[1]).sum(-3)

    def hops(self) -> Array:
        """`incident` as [..., 1 or U, 1 or D, R, N, S, A]."""
        return self._by_surface()[..., None, :, :, :, :]

    def slope(self, by_path: np.ndarray, stations: np.ndarray) -> np.ndarray:
        """The derivative of sum(`by_path` times these stations' effective channel) in each coefficient.

        [..., X, U, D, A] -> [..., R, N]
        """
        propagation, lead = self.propagation, self.taps.shape[:-3]
        slope = np.zeros((*lead, propagation.surfaces, propagation.elements), by_path.dtype)
        paths = self.taps, self.incident, self.delay_s, np.ascontiguousarray(by_path)
        subchannels.add_slope(lead, *paths, slope, stations, propagation.response, propagation.offset_hz)
        return slope

    def _split(self, taps: Array) -> tuple[Array, Array]:
        """[..., M] -> [..., S, A] and [..., R, N]"""
        propagation, lead = self.propagation, taps.shape[:-1]
        return (
            taps[..., : propagation.station_ports].reshape(*lead, propagation.stations, propagation.antennas),
            taps[..., propagation.station_ports :].reshape(*lead, propagation.surfaces, propagation.elements),
        )

    def _by_surface(self) -> Array:
        """`incident` as [..., 1 or U, R, N, S, A]."""
        assert self.incident is not None
        sizes = self.propagation
        return self.incident.reshape(*self.incident.shape[:-2], sizes.surfaces, -1, sizes.stations, sizes.antennas)

    def _by_broadcasting(self, coefficients: Array | None) -> Array:
        """For tensors, and for several settings at once."""
        direct, onward = self._split(self.taps)
        einsum, response = namespace(direct).einsum, like(self.propagation.response, direct)
        spectrum = einsum("...uksa,kd->...suda", direct, response)
        if coefficients is None:
            return spectrum
        lit = coefficients[..., None, :, :, None, None] * self._by_surface()
        cascade = onward.swapaxes(-2, -3) @ lit.reshape(*lit.shape[:-2], -1)  # [..., U, R, K, S A]
        reflected = (response.T @ cascade).reshape(*cascade.shape[:-2], -1, *direct.shape[-2:])
        return spectrum + einsum("...urdsa,...ursd->...suda", reflected, self.turn())

    def _by_loop(self, coefficients: np.ndarray | None, stations: np.ndarray) -> np.ndarray:
        propagation, lead = self.propagation, self.taps.shape[:-3]
        shape = (*lead, len(stations), self.taps.shape[-3], len(propagation.offset_hz), propagation.antennas)
        effective, response = np.empty(shape, self.taps.dtype), propagation.real_response
        if coefficients is None:
            subchannels.direct(lead, self.taps, effective, stations, response)
        else:
            paths = self.taps, self.incident, self.delay_s, coefficients
            subchannels.with_surfaces(lead, *paths, effective, stations, response, propagation.offset_hz)
        return effective


def _same(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    return first is second or (first is not None and second is not None and not np.count_nonzero(first != second))
