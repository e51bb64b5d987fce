"""Each link's features, and the beams from 2 A numbers a subchannel, or in closed form."""

import numpy as np

from netsim import Observation
from netsim.physics.arrays import TINY, Array, abs2, dot, like, norm2, phase_of, to_numpy
from netsim.physics.beams import limited_beam
from netsim_agents.guards import Protection
from netsim_agents.learners.d3qn_sac.flight import level
from netsim_agents.learners.d3qn_sac.settings import Settings
from netsim_agents.rules.beaming import pick, with_station
from netsim_agents.rules.victims import most_at_risk, within_margin


def link_features(settings: Settings, antennas: int) -> int:
    return 5 if settings.compact or settings.frames else 5 + 4 * antennas


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.sqrt(norm2(vector) + TINY)[..., None]


def beam_frame(channel: np.ndarray, victim: np.ndarray) -> list[np.ndarray]:
    """A orthonormal beams, [..., A] each. Only the first reaches the victim, and only the first two the user."""
    axes: list[np.ndarray] = []
    for index, antenna in enumerate(np.eye(channel.shape[-1], dtype=channel.dtype)):
        # A little of one antenna keeps an axis defined where a channel is zero.
        axis = _unit((victim, channel)[index]).conj() + 1e-4 * antenna if index < 2 else antenna + 0 * channel
        for earlier in axes:
            axis = axis - dot(axis, earlier.conj())[..., None] * earlier
        axes.append(_unit(axis))
    axes[0] = axes[0] * phase_of(dot(channel, axes[0])).conj()[..., None]
    return axes


class Radio:
    """One decision, under the surface setting just issued. A choice [..., D] is 0 for idle, or 1 + a user's row."""

    def __init__(self, guard: Protection, settings: Settings, station: int, obs: Observation) -> None:
        self._guard, self._settings, self._station, self._obs = guard, settings, station, obs
        network = guard.network
        self._members, self._total_w = network.stations.members[station], float(network.stations.max_power_w[station])
        self._antennas, self._each_w = int(network.stations.antennas[station]), self._total_w / network.subchannels
        self._forecast = guard.forecaster(obs)
        self._budget_w = guard.budget_w(obs, self._forecast, obs.issued.schedule, obs.issued.beams)
        to_avoid = to_numpy(self._forecast.to_avoid())
        victims = most_at_risk(self._forecast, to_avoid, station, guard.victims, self._budget_w)
        _, victim, self._limit_w, self._spread = victims
        self._victim = victim[..., : self._antennas]
        self._channels = to_numpy(self._forecast.mean)[..., station, self._members, :, : self._antennas]
        self.allowed = (to_numpy(obs.users.active) & to_numpy(obs.users.known))[..., None, self._members]  # [..., 1, K]

    def features(self) -> np.ndarray:
        """[..., D, K, F]: SINRs along and across the victim's channel, and the leak of a beam aimed at the victim."""
        noise_w = self._guard.network.users.noise_w[self._members, None].astype(np.float32)
        per_gain = self._each_w / (to_numpy(self._obs.users.interference_w)[..., self._members, :] + noise_w)
        direction = _unit(self._victim)[..., None, :, :]
        whole, along = norm2(self._channels) * per_gain, abs2(dot(self._channels, direction.conj())) * per_gain
        leak = (norm2(self._victim) * self._each_w / np.maximum(self._limit_w, 1e-25))[..., None, :]
        across = level((whole - along).clip(0))
        columns = [level(whole) - 1, level(along) - 1, across - 1, 2 * (across - across.max(-2, keepdims=True))]
        features = np.stack(np.broadcast_arrays(*columns, level(leak)), -1)
        if not (self._settings.compact or self._settings.frames):
            vectors = np.concatenate(np.broadcast_arrays(_unit(self._channels), direction), -1)
            features = np.concatenate([features, 2 * vectors.real, 2 * vectors.imag], -1)
        return features.swapaxes(-2, -3).astype(np.float32)

    def _channel(self, choice: np.ndarray) -> np.ndarray:
        return pick(self._channels, (choice - 1).clip(0))

    def _axes(self, choice: np.ndarray) -> list[np.ndarray]:
        if self._settings.frames:
            return beam_frame(self._channel(choice), self._victim)
        return list(np.eye(self._antennas, dtype=self._victim.dtype))

    def closed_form(self, choice: np.ndarray) -> np.ndarray:
        """[..., D, A]: the best beams under the limit, with equal power on the subchannels in use."""
        used = (choice > 0).astype(self._limit_w.dtype)
        share_w = self._total_w / np.maximum(used.sum(-1, keepdims=True), 1)
        power_w, known_w = within_margin(share_w, self._limit_w, self._spread)
        return limited_beam(self._channel(choice), self._victim, power_w * used, known_w)

    def asked(self, choice: np.ndarray, raw: np.ndarray) -> np.ndarray:
        """[..., D, 2 A] -> [..., D, A]. A vector of length 1 asks for an equal share of the power."""
        weights = (raw[..., : self._antennas] + 1j * raw[..., self._antennas :]) * (choice > 0)[..., None]
        return self._each_w**0.5 * sum(
            weights[..., index, None] * axis for index, axis in enumerate(self._axes(choice))
        )

    def choice(self, schedule: Array) -> np.ndarray:
        user = to_numpy(schedule)[..., self._station, :, 0]
        return np.where(user >= 0, 1 + np.searchsorted(self._members, user), 0)

    def raw(self, choice: np.ndarray, beams: Array) -> np.ndarray:
        """The inverse of `asked`, from an Action's beams."""
        beam = to_numpy(beams)[..., self._station, :, 0, : self._antennas] / self._each_w**0.5
        weights = np.stack([dot(beam, axis.conj()) for axis in self._axes(choice)], -1)
        return np.concatenate([weights.real, weights.imag], -1)

    def command(self, choice: np.ndarray, asked: np.ndarray) -> tuple[Array, Array]:
        """The schedule and beams, scaled into the power budget and, if guarded, the interference limits."""
        issued = self._obs.issued
        beam = np.zeros((*asked.shape[:-1], issued.beams.shape[-1]), self._victim.dtype)
        beam[..., : self._antennas] = asked / np.sqrt(np.maximum(self._load(asked), 1))[..., None]
        user, beam = like(np.append(-1, self._members)[choice], issued.beams), like(beam, issued.beams)
        schedule, beams = with_station(issued.schedule, issued.beams, self._station, user, beam)
        if not self._settings.guard:
            return schedule, beams
        return self._guard.limit(self._forecast, schedule, beams, self._budget_w)

    def _load(self, asked: np.ndarray) -> np.ndarray:
        return norm2(asked).sum(-1, keepdims=True) / self._total_w

    def penalties(self, asked: np.ndarray) -> dict[str, np.ndarray]:
        """Eqs. 20 and 24 on the reported channel, [..., D] each. The excess power is shared out as it was asked for."""
        load, budget_w = self._load(asked), to_numpy(self._budget_w)
        victims = to_numpy(self._obs.channels())[..., self._station, self._guard.victims, :, : self._antennas]
        leak = abs2(dot(victims, asked[..., None, :, :])) / np.where(budget_w > 0, budget_w, np.inf)
        return {
            "power": (load - 1).clip(0) * norm2(asked) / (self._each_w * np.maximum(load, 1)),
            "interference": leak.max(-2, initial=1) - 1,
        }
