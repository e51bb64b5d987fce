"""A channel that is known on each subchannel, as one from a file is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from netsim.compiled import formula, kernel
from netsim.network.channel import Channel
from netsim.network.propagation import Propagation
from netsim.network.source import TrueChannel
from netsim.physics.arrays import Array, abs2, cast, gather, like, namespace, read_only


@dataclass(frozen=True, eq=False)
class SpectralChannel(Channel):
    """Each "tap" is a subchannel: `taps` is [..., U, D, M], and `incident` is [..., 1 or U, 1 or D, R N, S A].

    Every delay is already in their phases, so there is no `delay_s`.
    """

    @classmethod
    def blank(cls, propagation: Propagation, lead: tuple[int, ...], users: int) -> Self:
        whole = super().blank(propagation, lead, users)
        if whole.incident is None:
            return whole
        *rows, elements, antennas = whole.incident.shape
        shape = (*rows, len(propagation.offset_hz), elements, antennas)
        return cls(propagation, whole.taps, read_only(np.zeros(shape, propagation.complex)))

    def narrowband(self) -> Channel:
        """Its centre subchannel. A mean over the band would cancel itself, since delays count from the transmitter."""
        centre = self.taps.shape[-2] // 2
        incident = None if self.incident is None else self.incident[..., centre % self.incident.shape[-3], :, :] + 0
        return Channel(self.propagation, self.taps[..., centre : centre + 1, :] + 0, incident)

    def of_user(self, user: Array) -> tuple[Array, Array]:
        """One user's direct paths and cascades: [...] -> [..., D, S, A], [..., D, R N, S, A]."""
        assert self.incident is not None
        user = user[..., None, None, None]
        direct, onward = self._split(gather(self.taps, user, -3)[..., 0, :, :])
        incident = self.incident if self.incident.shape[-4] == 1 else gather(self.incident, user[..., None], -4)
        cascade = onward.reshape(*onward.shape[:-2], -1, 1) * incident[..., 0, :, :, :]
        return direct, cascade.reshape(*cascade.shape[:-1], *direct.shape[-2:])

    def band_mean(self, user: Array) -> tuple[Array, Array]:
        """The centre subchannel stands for the band."""
        direct, cascade = self.of_user(user)
        return direct[..., direct.shape[-3] // 2, :, :], cascade[..., direct.shape[-3] // 2, :, :, :]

    def onward(self) -> Array:
        return self._split(self.taps)[1]

    def hops(self) -> Array:
        return self._by_surface()

    def slope(self, by_path: np.ndarray, stations: np.ndarray) -> np.ndarray:
        assert self.incident is not None
        sizes, onward = self.propagation, self._split(self.taps)[1]
        incident = self.incident.reshape(*self.incident.shape[:-1], sizes.stations, sizes.antennas)[..., stations, :]
        by_antenna = np.moveaxis(by_path, -4, -2).reshape(*onward.shape[:-2], -1, 1)  # [..., U, D, X A, 1]
        by_element = incident.reshape(*incident.shape[:-2], -1) @ by_antenna
        return (by_element.reshape(onward.shape) * onward).sum((-4, -3))

    def _by_broadcasting(self, coefficients: Array | None) -> Array:
        split, xp = self.propagation.station_ports, namespace(self.taps)
        paths = self.taps[..., :split]
        if coefficients is not None:
            assert self.incident is not None
            onward = self.taps[..., split:] * coefficients.reshape(*coefficients.shape[:-2], 1, 1, -1)
            if self.incident.shape[-4] == 1:  # one product for all users is much quicker
                paths = paths + (onward.swapaxes(-2, -3) @ self.incident[..., 0, :, :, :]).swapaxes(-2, -3)
            else:
                paths = paths + (onward[..., None, :] @ self.incident)[..., 0, :]
        return xp.moveaxis(paths.reshape(*paths.shape[:-1], self.propagation.stations, -1), -2, -4)

    def _by_loop(self, coefficients: np.ndarray | None, stations: np.ndarray) -> np.ndarray:
        if coefficients is None:
            return self._by_broadcasting(None).take(stations, -4)
        (*lead, users, subchannels, _), sizes = self.taps.shape, self.propagation
        effective = np.empty((*lead, len(stations), users, subchannels, sizes.antennas), self.taps.dtype)
        paths = np.ascontiguousarray(self.taps), self.incident
        _with_surfaces(tuple(lead), *paths, coefficients, effective, stations, sizes.port_mask)
        return effective


@kernel
def _with_surfaces(
    taps: np.ndarray,
    incident: np.ndarray,
    coefficients: np.ndarray,
    effective: np.ndarray,
    /,
    stations: np.ndarray,
    port_mask: np.ndarray,
) -> None:
    """[U, D, M], [1 or U, 1 or D, R N, S A], [R, N] -> [X, U, D, A]"""
    (_, users, subchannels, antennas), (elements, split) = effective.shape, incident.shape[2:]
    setting, lit = coefficients.ravel(), np.empty((2, elements), taps.dtype)
    by_part, onward = lit.view(taps.real.dtype), taps.view(taps.real.dtype)
    for d in range(subchannels):
        for x, station in enumerate(stations):
            for antenna in range(antennas):
                port = station * antennas + antenna
                for user in range(users):
                    effective[x, user, d, antenna] = taps[user, d, port]
                    if not port_mask[port]:
                        continue
                    if user < len(incident):
                        caught = incident[user, d % incident.shape[1], :, port]
                        for element in range(elements):
                            leaving = setting[element] * caught[element]
                            lit[0, element], lit[1, element] = leaving.conjugate(), complex(leaving.imag, leaving.real)
                    effective[x, user, d, antenna] += _two_sums(onward[user, d, 2 * split :], by_part)


@formula
def _two_sums(values: np.ndarray, weights: np.ndarray) -> complex:
    """A sum of complex products, as two sums of real ones, which run much faster: [2 N], [2, 2 N]."""
    real = imaginary = values.dtype.type(0)
    for entry in range(len(values)):
        real += values[entry] * weights[0, entry]
        imaginary += values[entry] * weights[1, entry]
    return complex(real, imaginary)


def mean_gain(propagation: Propagation, taps: Array) -> Array:
    """Over the subchannels, and the ports of each end: [..., U, D, M] -> [..., U, E]."""
    belongs = (propagation.end_of_port[:, None] == np.arange(len(propagation.carrier))) & propagation.port_mask[:, None]
    count = belongs[~propagation.backward].sum(0)  # an element with two sides counts once
    return cast(abs2(taps).mean(-2), float) @ like(belongs / count, taps)


def true_channel(
    propagation: Propagation, ends_m: Array, taps: Array, incident: Array, gain: Array = None, los_share: Array = None
) -> TrueChannel:
    """From [..., U, D, M] and [..., 1 or D, R N, S A]. By default the gain is the taps' own, with no line of sight."""
    gain = mean_gain(propagation, taps) if gain is None else gain
    los_share = 0 * gain if los_share is None else los_share
    taps, gain, los_share = (read_only(like(x, ends_m)) for x in (taps, gain, los_share))
    incident = None if incident is None else read_only(like(incident[..., None, :, :, :], ends_m))
    return TrueChannel(SpectralChannel(propagation, taps, incident), ends_m, gain, los_share)
