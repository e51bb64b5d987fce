"""What a policy chooses for a surface besides its phases: the share for each side, and an amplifier's gain."""

import numpy as np

from netsim.control import Observation
from netsim.network import Network, amplifiers
from netsim.physics.arrays import TINY, abs2, root
from netsim.physics.units import from_db, to_db

_GAIN_SPAN_DB, _SAFE = 20.0, 0.5  # for a unit of the action; and the action whose gain no beams can take past a budget


class SurfaceSettings:
    """For these R surfaces. Each number is in [-1, 1]."""

    def __init__(self, network: Network, indices: np.ndarray) -> None:
        self._network, self._indices, surfaces = network, indices, network.surfaces
        self._active, self._two_sided = surfaces.active[indices], surfaces.sides[indices] > 1
        self._elements = int(surfaces.elements[indices].max(initial=0))

    def shapes(self, count: int) -> dict[str, tuple[int, ...]]:
        """For an agent with so many surfaces. An entry that none of them needs is empty."""
        return {"gain": (count * self._active.any(),), "split": (count * self._two_sided.any(), self._elements)}

    def decode(
        self, obs: Observation, phases: np.ndarray, split: np.ndarray | None, gain: np.ndarray | None
    ) -> np.ndarray:
        """Unit coefficients [..., R, N], `split` [..., R, elements or 1] and `gain` [..., R] -> [..., R, N].

        A split of 1 reflects everything, and -1 passes everything. Without `gain`, each amplifier has its safe one.
        """
        surfaces = self._network.surfaces
        for row in np.flatnonzero(self._two_sided) if split is not None else ():
            index = self._indices[row]
            share = (1 + split[..., row, : surfaces.elements[index]]) / 2  # type: ignore[index]
            phases[..., row, :] = surfaces.shared_out(index, phases[..., row, :], share)
        if not self._active.any():
            return phases
        power = self._safe_gain(obs) * (1.0 if gain is None else from_db((gain - _SAFE) * _GAIN_SPAN_DB))
        return (
            phases * root(np.where(self._active, np.minimum(power, surfaces.max_gain[self._indices]), 1.0))[..., None]
        )

    def encode(self, obs: Observation, coefficients: np.ndarray) -> dict[str, np.ndarray]:
        """The nearest numbers to one episode's commands, [all surfaces, N]."""
        surfaces, parts = self._network.surfaces, {}
        split, gain = np.ones((len(self._indices), self._elements)), np.empty(len(self._indices))
        for row, index in enumerate(self._indices):
            power = abs2(surfaces.by_side(index, coefficients[index]))
            split[row, : power.shape[1]], gain[row] = (
                2 * (power[0] + TINY) / (power.sum(0) + TINY) - 1,
                power.sum(0).mean(),
            )
        if self._two_sided.any():
            parts["split"] = split
        if self._active.any():
            parts["gain"] = _SAFE + to_db(gain / self._safe_gain(obs) + TINY) / _GAIN_SPAN_DB
        return parts

    def facing(self, obs: Observation, users: np.ndarray) -> np.ndarray | None:
        """[..., R] -> [..., R, 1]: the split that gives everything to the side of each surface's user."""
        if not self._two_sided.any():
            return None
        towards = (obs.users.channel.reach() * (1 - 2 * self._network.surfaces.backward)).sum(-1)
        return np.where(np.take_along_axis(towards[..., self._indices].mT, users.clip(0)[..., None], -1) < 0, -1.0, 1.0)

    def _safe_gain(self, obs: Observation) -> np.ndarray:
        """[..., R], by the reports. Before the first, it is 1."""
        surfaces, channel = self._network.surfaces, obs.users.channel
        caught_w = amplifiers.most_caught_w(channel, self._network.stations.max_power_w)
        gain = amplifiers.full_gain(surfaces, amplifiers.input_w(surfaces, channel, caught_w))
        return np.where(obs.users.known.any(-1, keepdims=True), gain, 1.0)[..., self._indices]
