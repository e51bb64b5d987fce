"""The radio and surface steps. With the flight fixed, slots are independent, so all are improved at once."""

from dataclasses import dataclass

import numpy as np

from netsim import Action, Network, Setup
from netsim.physics.arrays import TINY, abs2, gather
from netsim.physics.beams import limited_beam, limited_gain_w
from netsim.physics.signal import link_powers_w, received_w, violates
from netsim_agents.common.limits import AMPLE_W, interference_budget_w, tightest_victims
from netsim_agents.common.link import (
    link_constants,
)
from netsim_agents.common.phases import StepSize, ascend
from netsim_agents.optimisers.links import allotted_w, phase_pull
from netsim_agents.optimisers.plan_evaluation import Plan
from netsim_agents.rules.beaming import pick
from netsim_agents.rules.phasing import co_phased_for

_MOST_FAVOURED = 3  # users for whom a surface is co-phased, as starts
_STEP = StepSize(1.0, after_gain=1.5, after_loss=0.3)


def tunable(network: Network) -> list[int]:
    """The secondary stations whose power is continuous. The others keep `greedy`'s choices."""
    stations = network.stations
    return [
        int(station)
        for station in np.flatnonzero(stations.commanded & stations.secondary)
        if len(stations.members[station]) and not stations.levels_w[station].size
    ]


def favourites(network: Network, gain: np.ndarray, wanting: np.ndarray, surface: int) -> np.ndarray:
    """The few secondary users whom a surface reaches best: [..., U, E], [..., U] -> [few, ...]."""
    secondary = wanting & network.users.secondary
    nearest = np.argsort(-gain[..., len(network.stations) + surface] * secondary)
    return nearest.T[: min(_MOST_FAVOURED, secondary.sum(-1).max())]


@dataclass
class _Setting:
    """Every slot's commands, their worth, and the gradient of that worth over the coefficients."""

    coefficients: np.ndarray  # [T, R, N], as commanded
    schedule: np.ndarray  # [T, S, D, 1]
    beams: np.ndarray  # [T, S, D, 1, A]
    worth: np.ndarray  # [T]
    pull: np.ndarray  # [T, R, N]

    def take(self, other: "_Setting") -> np.ndarray:
        """Adopt the other's slots where they are better, and say which."""
        better = other.worth > self.worth
        for name, values in vars(self).items():
            values[better] = getattr(other, name)[better]
        return better


class Tuning:
    """Starts from a plan's commands. No step lowers any slot's rate, or adds a violation."""

    def __init__(self, setup: Setup, plan: Plan) -> None:
        self._setup, self._network, self._plan = setup, setup.network, plan
        network, users, commands = setup.network, setup.network.users, plan.commands
        path_m = plan.rows.get("uavs/position_m", np.zeros((network.slots, 0, 3))).copy()
        path_m[~plan.rows["running"]] = network.start_m()
        self._air = setup.future.along(path_m)
        self._wanting, self._stations = plan.rows["users/active"], tunable(network)
        self._primary, self._link = np.flatnonzero(network.stations.primary), link_constants(network)
        # Queues and limits on holdings tie subchannels or slots together, so there greedy's choice of users stays.
        self._tied = users.queued | (users.max_subchannels < network.subchannels)
        self._alone = network.stations.secondary.sum() == 1
        coefficients = np.zeros((network.slots, 0, 0)) if commands.coefficients is None else commands.coefficients
        schedule, beams = commands.schedule.copy(), commands.beams.copy()
        worth = self._worth(self._channels(coefficients), schedule, beams)
        self._best = _Setting(coefficients.copy(), schedule, beams, worth, np.zeros_like(coefficients))

    @property
    def commands(self) -> Action:
        best = self._best
        coefficients = best.coefficients if self._network.surfaces else None
        return Action(self._plan.commands.acceleration_mps2, coefficients, best.schedule, best.beams)

    def radio_step(self) -> None:
        """The best user and beam on each subchannel, with water-filling across them."""
        tuned = self._served(self._best.coefficients)
        self._best.take(tuned)
        self._best.pull = tuned.pull

    def surface_step(self, iterations: int) -> None:
        """Try co-phasing for each of the strongest users, then climb the gradient with a step for each slot."""
        setup, best = self._setup, self._best
        for surface in setup.surfaces.tolist():
            for user in favourites(self._network, self._air.gain, self._wanting, surface):
                coefficients = best.coefficients.copy()
                coefficients[:, surface] = co_phased_for(setup, self._air.channel, surface, user)
                best.take(self._served(coefficients))

        def gains(trial: np.ndarray) -> np.ndarray:
            return best.take(self._served(trial))

        ascend(setup, best.coefficients, lambda _: (best.coefficients, best.pull), iterations, _STEP, gains)

    def _channels(self, coefficients: np.ndarray) -> np.ndarray:
        return self._air.channel.effective(self._network.surfaces.realise(coefficients))

    def _served(self, coefficients: np.ndarray) -> _Setting:
        """These coefficients, with each station in turn at its best."""
        channels, schedule, beams = self._channels(coefficients), self._best.schedule.copy(), self._best.beams.copy()
        pull = np.zeros_like(coefficients)
        for station in self._stations:
            beams[:, station] = 0
            heard_w = received_w(channels, beams)[:, :, 0]
            pull += self._serve(station, channels[:, station], heard_w, schedule, beams).reshape(pull.shape)
        return _Setting(coefficients, schedule, beams, self._worth(channels, schedule, beams), pull)

    def _serve(
        self, station: int, channels: np.ndarray, heard_w: np.ndarray, schedule: np.ndarray, beams: np.ndarray
    ) -> np.ndarray:
        """Fill one station's rows, given what users hear of the others [T, S, U, D], and give its phase pull."""
        network, members = self._network, self._network.stations.members[station]
        total_w, noise_and_interference_w = (
            float(network.stations.max_power_w[station]),
            heard_w.sum(1) + network.users.noise_w[:, None],
        )
        holders, budget_w = self._budgets_w(heard_w, schedule)
        exposed = gather(channels, holders[..., None], 1) * np.isfinite(budget_w)[..., None]  # [T, Y, D, A]
        budget_w = np.minimum(budget_w, AMPLE_W)
        tightest = tightest_victims(exposed, budget_w)
        victim, limit_w = pick(exposed, tightest), pick(budget_w[..., None], tightest)[..., 0].astype(heard_w.dtype)

        user = schedule[:, station, :, 0]
        if not self._tied[members].any():
            gain_w = limited_gain_w(
                channels[:, members], victim[:, None], total_w / network.subchannels, limit_w[:, None]
            )
            sinr = gain_w / noise_and_interference_w[:, members] * self._wanting[:, members, None]
            user = np.where((sinr.max(1) > 0) & (self._alone | (user >= 0)), members[sinr.argmax(1)], -1)
        row = np.maximum(user, 0)
        channel, noise_and_interference_w = (
            pick(channels, row) * (user >= 0)[..., None],
            pick(noise_and_interference_w[..., None], row)[..., 0],
        )
        power_w = allotted_w(channel, victim, limit_w, noise_and_interference_w, total_w, self._link)
        power_w = power_w.astype(heard_w.dtype)
        beam = limited_beam(channel, victim, power_w, limit_w)
        leak_w = abs2((exposed * beam[:, None]).sum(-1))  # the closed form keeps only the tightest limit
        beam *= np.sqrt(np.minimum(budget_w / np.maximum(leak_w, TINY), 1).min(1))[..., None]
        schedule[:, station, :, 0], beams[:, station, :, 0] = np.where(power_w > 0, user, -1), beam
        if not network.surfaces:
            return np.zeros(0)
        ends = np.stack([row, pick(holders[..., None], tightest)[..., 0]], 1)
        paths, gap = np.stack([channel, victim], 1), self._link[0]
        return phase_pull(self._air.channel, station, ends, paths, beam, gap * noise_and_interference_w)

    def _budgets_w(self, heard_w: np.ndarray, schedule: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each primary station's user on each subchannel, and the further interference that it can take: [T, Y, D]."""
        users, primary, secondary = self._network.users, self._primary, self._network.stations.secondary
        if not primary.size:
            return 0 * schedule[:, :1, :, 0], np.full(schedule[:, :1, :, 0].shape, np.inf)
        served = schedule[..., 0][:, primary]
        holders = np.maximum(served, 0)
        at_holders_w = gather(heard_w, holders[:, None], 2).astype(float)  # [T, S, Y, D]
        signal_w = at_holders_w[:, primary, np.arange(len(primary))]
        floor_w = users.noise_w[holders] + (at_holders_w[:, ~secondary].sum(1) - signal_w)
        budget_w = interference_budget_w(signal_w, floor_w, users.max_interference_w[holders], users.min_sinr[holders])
        budget_w -= at_holders_w[:, secondary].sum(1)
        return holders, np.where(served >= 0, np.maximum(budget_w, 0), np.inf)

    def _worth(self, channels: np.ndarray, schedule: np.ndarray, beams: np.ndarray) -> np.ndarray:
        """[T]: the secondary sum of spectral efficiency, less far more than it can reach for each violation."""
        users, primary = self._network.users, self._network.stations.primary
        signal_w, others_w = link_powers_w(channels, schedule, beams)
        sinr = signal_w / (others_w.sum(1) + users.noise_w[schedule])
        secondary_w = others_w[:, self._network.stations.secondary].sum(1)
        broken = violates(secondary_w, sinr, users.max_interference_w[schedule], users.min_sinr[schedule])
        each = np.where(primary[:, None, None], broken * -1e9, self._network.link.spectral_efficiency(sinr))
        return (each * (schedule >= 0)).sum((1, 2, 3))
