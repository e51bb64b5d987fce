"""Each link's features, and the beams from 2 A numbers a subchannel."""

import numpy as np

from netsim import Observation
from netsim.physics.arrays import Array, abs2, dot, norm2, phase_of, to_numpy
from netsim_agents.guards import Protection
from netsim_agents.learners.d3qn_sac.flight import level
from netsim_agents.learners.d3qn_sac.guided.settings import Settings
from netsim_agents.learners.d3qn_sac.radio import Radio, unit


def link_features(settings: Settings, antennas: int) -> int:
    return 5 if settings.compact or settings.frames else 5 + 4 * antennas


def beam_frame(channel: np.ndarray, victim: np.ndarray) -> list[np.ndarray]:
    """A orthonormal beams, [..., A] each. Only the first reaches the victim, and only the first two the user."""
    axes: list[np.ndarray] = []
    for index, antenna in enumerate(np.eye(channel.shape[-1], dtype=channel.dtype)):
        # A little of one antenna keeps an axis defined where a channel is zero.
        axis = unit((victim, channel)[index]).conj() + 1e-4 * antenna if index < 2 else antenna + 0 * channel
        for earlier in axes:
            axis = axis - dot(axis, earlier.conj())[..., None] * earlier
        axes.append(unit(axis))
    axes[0] = axes[0] * phase_of(dot(channel, axes[0])).conj()[..., None]
    return axes


class FramedRadio(Radio):
    def __init__(self, guard: Protection, settings: Settings, station: int, obs: Observation) -> None:
        super().__init__(guard, settings.guard, station, obs)
        self._settings = settings

    def features(self) -> np.ndarray:
        """[..., D, K, F]: SINRs along and across the victim's channel, and the leak of a beam aimed at the victim."""
        per_gain = self.each_w / self.noise_and_interference_w
        direction = unit(self.victim)[..., None, :, :]
        whole, along = norm2(self.channels) * per_gain, abs2(dot(self.channels, direction.conj())) * per_gain
        leak = self.most_leak[..., None, :]
        across = level((whole - along).clip(0))
        columns = [level(whole) - 1, level(along) - 1, across - 1, 2 * (across - across.max(-2, keepdims=True))]
        features = np.stack(np.broadcast_arrays(*columns, level(leak)), -1)
        if not (self._settings.compact or self._settings.frames):
            vectors = np.concatenate(np.broadcast_arrays(unit(self.channels), direction), -1)
            features = np.concatenate([features, 2 * vectors.real, 2 * vectors.imag], -1)
        return features.swapaxes(-2, -3).astype(np.float32)

    def _axes(self, choice: np.ndarray) -> list[np.ndarray]:
        if self._settings.frames:
            return beam_frame(self.channel(choice), self.victim)
        return list(np.eye(self.antennas, dtype=self.victim.dtype))

    def asked(self, choice: np.ndarray, raw: np.ndarray) -> np.ndarray:
        """[..., D, 2 A] -> [..., D, A]. A vector of length 1 asks for an equal share of the power."""
        weights = (raw[..., : self.antennas] + 1j * raw[..., self.antennas :]) * (choice > 0)[..., None]
        return self.each_w**0.5 * sum(weights[..., index, None] * axis for index, axis in enumerate(self._axes(choice)))

    def raw(self, choice: np.ndarray, beams: Array) -> np.ndarray:
        """The inverse of `asked`, from an Action's beams."""
        beam = to_numpy(beams)[..., self._station, :, 0, : self.antennas] / self.each_w**0.5
        weights = np.stack([dot(beam, axis.conj()) for axis in self._axes(choice)], -1)
        return np.concatenate([weights.real, weights.imag], -1)
