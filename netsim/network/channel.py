"""A channel at one instant, under any setting of the surfaces."""

from dataclasses import dataclass, field

import numpy as np

from netsim.network.propagation import Propagation
from netsim.physics.arrays import Array, gather, is_numpy, like, namespace, read_only


@dataclass(eq=False)
class Channel:
    """Cascades stay in the tap domain until the last step, which is far less work than one for each subchannel."""

    propagation: Propagation
    taps: Array  # [..., U, K, M]: every antenna, then every element, to every user
    incident: Array | None  # [..., 1 or U, R N, S A]: antennas to elements, as each user measured it
    _last: tuple[bytes, Array] | None = field(default=None, init=False, repr=False)

    def effective(self, coefficients: Array = None) -> Array:
        """Direct plus reflected paths: [..., R, N] -> [..., S, U, D, A]. None leaves the surfaces out."""
        if coefficients is None or self.incident is None:
            coefficients, identity = None, b""
        elif is_numpy(self.taps):
            coefficients = np.asarray(coefficients, self.taps.dtype)
            identity = coefficients.tobytes() + bytes(coefficients.ndim)
        else:
            return self._on_subchannels(self._through(like(coefficients, self.taps).to(self.taps.dtype)))
        if self._last is None or self._last[0] != identity:  # a slot asks for the same setting several times
            self._last = identity, read_only(self._on_subchannels(self._through(coefficients)))
        return self._last[1]

    def _through(self, coefficients: Array) -> Array:
        split = self.propagation.station_ports
        if coefficients is None:
            return self.taps[..., :split]
        lit = coefficients.reshape(*coefficients.shape[:-2], 1, -1, 1) * self.incident
        reflected = self.taps[..., split:]
        if lit.shape[-3] > 1:
            return self.taps[..., :split] + reflected @ lit
        *lead, users, taps, _ = reflected.shape
        product = reflected.reshape(*lead, users * taps, -1) @ lit[..., 0, :, :]
        return self.taps[..., :split] + product.reshape(*product.shape[:-2], users, taps, split)

    def _on_subchannels(self, taps: Array) -> Array:
        """[..., U, K, S A] -> [..., S, U, D, A], as a view with D innermost in memory, where NumPy is fastest."""
        propagation = self.propagation
        *lead, users, count, _ = taps.shape
        subchannels = propagation.response.shape[1]
        shape = (*lead, users, propagation.stations, propagation.antennas, subchannels)
        if count == 1:
            spectrum = namespace(taps).broadcast_to(taps.reshape(*shape[:-1], 1), shape)
        else:
            spectrum = (taps.swapaxes(-1, -2).reshape(*lead, -1, count) @ like(propagation.response, taps)).reshape(
                shape
            )
        return spectrum.swapaxes(-3, -4).swapaxes(-1, -2)

    def band_mean(self, user: Array) -> tuple[Array, Array]:
        """One user's direct path and cascades, averaged over the band: [...] -> [..., S, A], [..., R N, S, A]."""
        assert self.incident is not None
        propagation, user = self.propagation, user[..., None, None, None]
        mean = like(propagation.response.mean(-1), self.taps) @ gather(self.taps, user, -3)[..., 0, :, :]
        incident = self.incident if self.incident.shape[-3] == 1 else gather(self.incident, user, -3)
        cascade = mean[..., propagation.station_ports :, None] * incident[..., 0, :, :]
        direct, shape = mean[..., : propagation.station_ports], (propagation.stations, propagation.antennas)
        return direct.reshape(*direct.shape[:-1], *shape), cascade.reshape(*cascade.shape[:-1], *shape)
