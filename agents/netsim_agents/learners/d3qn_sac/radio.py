"""What the station knows when it schedules, and the command that a choice of users and beams becomes."""

from functools import cached_property

import numpy as np

from netsim import Observation
from netsim.physics.arrays import TINY, Array, abs2, dot, like, norm2, to_numpy
from netsim.physics.beams import limited_beam, limited_gain_w
from netsim_agents.common.commands import pick, with_station
from netsim_agents.guards import Protection
from netsim_agents.rules.victims import most_at_risk, within_margin


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.sqrt(norm2(vector) + TINY)[..., None]


class Radio:
    """One decision, under the surface setting just issued. A choice [..., D] is 0 for idle, or 1 + a user's row."""

    def __init__(self, guard: Protection, guarded: bool, station: int, obs: Observation) -> None:
        self._guard, self._guarded, self._station, self._obs = guard, guarded, station, obs
        network = guard.network
        self.members, self.total_w = network.stations.members[station], float(network.stations.max_power_w[station])
        self.antennas, self.each_w = int(network.stations.antennas[station]), self.total_w / network.subchannels
        self._forecast = guard.forecaster(obs)
        self._budget_w = guard.budget_w(obs, self._forecast, obs.issued.schedule, obs.issued.beams)
        to_avoid = to_numpy(self._forecast.to_avoid())
        victims = most_at_risk(self._forecast, to_avoid, station, guard.victims, self._budget_w)
        _, victim, self.limit_w, self.spread = victims
        self.victim = victim[..., : self.antennas]
        self.channels = to_numpy(self._forecast.mean)[..., station, self.members, :, : self.antennas]
        self.noise_w = network.users.noise_w[self.members, None].astype(np.float32)
        self.allowed = (to_numpy(obs.users.active) & to_numpy(obs.users.known))[..., None, self.members]  # [..., 1, K]

    def random_choice(self, rng: np.random.Generator) -> np.ndarray:
        """Idle or an allowed user on each subchannel, all equally likely."""
        open_to = np.insert(self.allowed, 0, True, -1)
        return (rng.random((*self.limit_w.shape, open_to.shape[-1])) * open_to).argmax(-1)

    def choice(self, schedule: Array) -> np.ndarray:
        """The choice that an Action's schedule holds."""
        user = to_numpy(schedule)[..., self._station, :, 0]
        return np.where(user >= 0, 1 + np.searchsorted(self.members, user), 0)

    def channel(self, choice: np.ndarray) -> np.ndarray:
        return pick(self.channels, (choice - 1).clip(0))

    def closed_form(self, choice: np.ndarray) -> np.ndarray:
        """[..., D, A]: the best beams under the limit, with equal power on the subchannels in use."""
        used = (choice > 0).astype(self.limit_w.dtype)
        share_w = self.total_w / np.maximum(used.sum(-1, keepdims=True), 1)
        power_w, known_w = within_margin(share_w, self.limit_w, self.spread)
        return limited_beam(self.channel(choice), self.victim, power_w * used, known_w)

    def command(self, choice: np.ndarray, asked: np.ndarray) -> tuple[Array, Array]:
        """The schedule and beams, scaled into the power budget and, if guarded, the interference limits."""
        issued = self._obs.issued
        beam = np.zeros((*asked.shape[:-1], issued.beams.shape[-1]), self.victim.dtype)
        beam[..., : self.antennas] = asked / np.sqrt(np.maximum(self.load(asked), 1))[..., None]
        user, beam = like(np.append(-1, self.members)[choice], issued.beams), like(beam, issued.beams)
        schedule, beams = with_station(issued.schedule, issued.beams, self._station, user, beam)
        if not self._guarded:
            return schedule, beams
        return self._guard.limit(self._forecast, schedule, beams, self._budget_w)

    def load(self, asked: np.ndarray) -> np.ndarray:
        return norm2(asked).sum(-1, keepdims=True) / self.total_w

    def penalties(self, asked: np.ndarray) -> dict[str, np.ndarray]:
        """Eqs. 20 and 24 on the reported channel, [..., D] each. The excess power is shared out as it was asked for."""
        load, budget_w = self.load(asked), to_numpy(self._budget_w)
        victims = to_numpy(self._obs.channels())[..., self._station, self._guard.victims, :, : self.antennas]
        leak = abs2(dot(victims, asked[..., None, :, :])) / np.where(budget_w > 0, budget_w, np.inf)
        return {
            "power": (load - 1).clip(0) * norm2(asked) / (self.each_w * np.maximum(load, 1)),
            "interference": leak.max(-2, initial=1) - 1,
        }

    @cached_property
    def noise_and_interference_w(self) -> np.ndarray:
        """[..., K, D]"""
        return to_numpy(self._obs.users.interference_w)[..., self.members, :] + self.noise_w

    @cached_property
    def most_leak(self) -> np.ndarray:
        """[..., D]: what an equal share of the power would leak if aimed at the victim, over the limit."""
        return norm2(self.victim) * self.each_w / np.maximum(self.limit_w, 1e-25)

    @cached_property
    def efficiency(self) -> np.ndarray:
        """[..., K, D]: each link's bit/s/Hz with the closed-form beam, and equal power on every subchannel."""
        limits = (x[..., None, :] for x in within_margin(self.each_w, self.limit_w, self.spread))
        with np.errstate(over="ignore"):  # with no victim the limit is boundless
            signal_w = limited_gain_w(self.channels, self.victim[..., None, :, :], *limits)
        return self._guard.network.link.spectral_efficiency(signal_w / self.noise_and_interference_w)
