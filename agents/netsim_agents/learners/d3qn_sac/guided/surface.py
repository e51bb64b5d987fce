"""The surface's features, and its setting from two numbers an element, or two in all."""

import numpy as np

from netsim import Observation, Setup
from netsim.network import Channel
from netsim.physics.arrays import Array, cis, gather, like, phase_of, to_numpy
from netsim_agents.learners.d3qn_sac.flight import best_users, level
from netsim_agents.learners.d3qn_sac.guided.settings import Settings
from netsim_agents.rules.phasing import co_phased_for, favoured_user

SURFACE_FEATURES = 6


def ranked_users(setup: Setup, obs: Observation, channel: Channel, station: int) -> np.ndarray:
    """[..., RANKED_USERS]: the user that the surface helps most, then the rest by gain."""
    members = setup.network.stations.members[station]
    first = to_numpy(favoured_user(setup, obs, channel, 0, setup.network.users.weight))
    gain = (to_numpy(obs.users.gain)[..., station] * to_numpy(obs.users.active))[..., members]
    return best_users(members, np.where(members == first[..., None], np.inf, gain))


class Surface:
    """One decision. Its items are the n elements, or in the compact form the whole surface (n = 1)."""

    def __init__(
        self, setup: Setup, settings: Settings, obs: Observation, channel: Channel, ranked: np.ndarray
    ) -> None:
        self._compact = settings.compact
        # The phase of each cascade against the direct path, conjugated, for the two most promising users.
        self._first, self._second = (
            to_numpy(co_phased_for(setup, channel, 0, like(ranked[..., place], obs.users.gain))) for place in (0, 1)
        )
        self._frame = self._first if settings.frames else np.ones_like(self._first)
        if self._compact:
            stations = setup.network.stations
            noise_w, each_w = setup.network.users.noise_w, stations.max_power_w[~stations.jammer].max()
            gain = to_numpy(obs.users.gain)
            direct = gain[..., np.arange(len(noise_w)), setup.network.users.station] * each_w / noise_w
            direct, reflected = (level(gather(x, ranked[..., :2], -1)) for x in (direct, gain[..., -1] / 1e-9))
            leads = [4 * (x[..., :1] - x[..., 1:]) for x in (direct, reflected)]
            self.features = np.concatenate([direct - 2, reflected, *leads], -1)[..., None, :].astype(np.float32)
        else:
            before = to_numpy(obs.issued.coefficients)[..., 0, :]
            phasors = np.stack([self._first, self._second, before], -1) * self._frame.conj()[..., None]
            self.features = phasors.astype(np.complex64).view(np.float32)

    def asked(self, raw: np.ndarray) -> np.ndarray:
        """[..., n, 2] -> [..., N]. Compact: a blend of the two users' settings, and a turn of up to a half circle."""
        if not self._compact:
            return (raw[..., 0] + 1j * raw[..., 1]) * self._frame
        blend, turn = raw[..., 0], raw[..., 1]
        return phase_of((1 + blend) * self._first + (1 - blend) * self._second) * cis(np.pi * turn)

    def raw(self, coefficients: Array) -> np.ndarray:
        """The inverse of `asked`. The compact form gives the nearer of its two users' settings."""
        coefficients = to_numpy(coefficients)
        if not self._compact:
            turned = coefficients * self._frame.conj()
            return np.stack([turned.real, turned.imag], -1)
        first, second = ((coefficients * one.conj()).sum(-1, keepdims=True) for one in (self._first, self._second))
        nearer = abs(first) >= abs(second)
        return np.stack([2.0 * nearer - 1, np.angle(np.where(nearer, first, second)) / np.pi], -1)
