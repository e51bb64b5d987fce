"""A margin for late reports where there is no geometry to work one out from: how far earlier ones drifted."""

import numpy as np

from netsim import Network, Observation
from netsim.network import Channel
from netsim.physics.arrays import dot, phase_of, read_only, to_numpy
from netsim_agents.guards.channel_forecast import Uncertainty, error_share

_MEMORY = 20  # reports, over which covariances are averaged
_WORTH_KEEPING = 0.25  # of a channel's power: past so much drift, a report says too little of the coming channel


class Drift:
    """It compares each user's report with the one before. Drift is taken to grow at most in proportion to time.

    A common turn of all antennas changes no received power, so it does not count.
    """

    def __init__(self, network: Network, lead: tuple[int, ...], risk: float, surfaces_known: bool) -> None:
        self._network, self._risk, self._surfaces_known = network, risk, surfaces_known
        csi, links = network.scenario.csi, (*lead, len(network.stations), len(network.users))
        self._period = network.scenario.time.every(csi.period_s)
        self._error = error_share(network)
        # Covariances over the antennas, [..., S, U, A, A]: of the channel, and of its change from report to report.
        self._power, self._change = np.zeros((2, *links, network.antennas, network.antennas), complex)
        self._count = np.zeros((*lead, len(network.users)), int)
        self._measured = self._count - 1
        self._last: Channel | None = None

    def __call__(self, obs: Observation, ahead: int) -> tuple[Channel, Uncertainty]:
        """For a command that governs slots up to `ahead` from now."""
        reported, measured = obs.users.channel.on_numpy(), to_numpy(obs.users.slot)
        self._learn(obs, reported, measured)
        steps = np.ceil((obs.slot + ahead - measured) / self._period)[..., None, :]
        power, change = (np.linalg.eigvalsh(covariance)[..., -1] for covariance in (self._power, self._change))
        drift = change * steps**2 if self._surfaces_known else change * np.maximum(steps, 1) ** 2
        current = (steps == 0) & self._surfaces_known
        small = (drift <= _WORTH_KEEPING * power).all(
            -2, where=self._network.stations.commanded[:, None], keepdims=True
        )
        kept = current | (small & (self._count > 1)[..., None, :])
        seen = np.clip(self._count[..., None, :] - kept, 1, 2 * _MEMORY)
        # A variance that is judged from n values needs a wider bound, which tends to -ln(risk).
        spread2 = np.where(kept, drift, power) * seen * (self._risk ** (-1 / seen) - 1)
        spread2 -= np.log(self._risk) * self._error * self._mean_gain(obs, reported)
        real = self._network.propagation.real
        channel = type(reported)(
            reported.propagation, read_only(reported.taps * kept[..., 0, :, None, None]), reported.incident
        )
        margins = np.sqrt(spread2).astype(real), np.zeros(measured.shape, real), np.ones(spread2.shape, real)
        onward = to_numpy(obs.users.gain)[..., len(self._network.stations) :] * (self._error + ~current.mT)
        return channel, Uncertainty(channel, *map(read_only, (*margins, onward)))

    def _learn(self, obs: Observation, reported: Channel, measured: np.ndarray) -> None:
        new = measured > self._measured
        self._count, self._measured = self._count + new, measured
        setting = to_numpy(self._network.surfaces.realise(obs.issued.coefficients))
        now = reported.effective(setting)
        self._power += (_covariance(now) - self._power) * self._weight(new, self._count)
        if self._last is not None:
            before = self._last.effective(setting if self._surfaces_known else None)
            moved = now - before * phase_of(dot(now, before.conj()))[..., None]
            compared = new & (self._count > 1)
            self._change += (_covariance(moved) - self._change) * self._weight(compared, self._count - 1)
        self._last = reported

    def _weight(self, counts: np.ndarray, count: np.ndarray) -> np.ndarray:
        return (counts / np.clip(count, 1, _MEMORY))[..., None, :, None, None]

    def _mean_gain(self, obs: Observation, reported: Channel) -> np.ndarray | float:
        """[..., S, U]: what the error of an estimate is relative to, with surfaces adding power."""
        if not self._error:
            return 0.0
        sizes, gain = reported.propagation, to_numpy(obs.users.gain)
        total = gain[..., : sizes.stations]
        if reported.incident is not None:
            lit = (abs(reported.incident) ** 2).mean(-3)
            lit = lit.reshape(*lit.shape[:-2], sizes.surfaces, -1, sizes.stations, sizes.antennas).sum((-3, -1))
            total = total + (gain[..., sizes.stations :, None] * lit).sum(-2)
        return total.mT


def _covariance(channels: np.ndarray) -> np.ndarray:
    """Over the subchannels: [..., D, A] -> [..., A, A]."""
    return channels.conj().mT @ channels / channels.shape[-2]
