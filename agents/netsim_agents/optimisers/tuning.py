"""The radio and surface steps. With the flight fixed, slots are independent, so all are improved at once."""

from dataclasses import dataclass

import numpy as np

from netsim import Action, Network, Setup
from netsim.network.reception import at_scheduled_users_w
from netsim.physics.signal import received_w, violates
from netsim_agents.common.link import link_constants
from netsim_agents.common.phases import StepSize, ascend
from netsim_agents.optimisers.known_links import fill_beams, fill_budgets, pick_users, pick_victims
from netsim_agents.optimisers.phase_gradient import phase_pull
from netsim_agents.optimisers.plan_evaluation import Plan
from netsim_agents.optimisers.water_filling import allotted_w
from netsim_agents.rules.phasing import co_phased_for

_MOST_FAVOURED = 3  # users for whom a surface is co-phased, as starts
_MOST_CLIMBS, _SETTLED = 3, 3e-4  # another climb follows one whose last two steps gained more than this share
_STEP = StepSize(2.0, after_gain=1.5, after_loss=0.3)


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
        self._wanting, self._stations = plan.rows["users/active"].copy(), tunable(network)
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

        totals = [best.worth.sum()]

        def gains(trial: np.ndarray) -> np.ndarray:
            better = best.take(self._served(trial))
            totals.append(best.worth.sum())
            return better

        for _ in range(_MOST_CLIMBS):
            ascend(setup, best.coefficients, lambda _: (best.coefficients, best.pull), iterations, _STEP, gains)
            if totals[-1] - totals[-3:][0] <= _SETTLED * abs(totals[-1]):
                break

    def _channels(self, coefficients: np.ndarray) -> np.ndarray:
        return self._air.channel.effective(self._network.surfaces.realise(coefficients))

    def _served(self, coefficients: np.ndarray) -> _Setting:
        """These coefficients, with each station in turn at its best."""
        channels, schedule, beams = self._channels(coefficients), self._best.schedule.copy(), self._best.beams.copy()
        pull = np.zeros_like(coefficients)
        for station in self._stations:
            beams[:, station] = 0
            pull += self._serve(station, channels, schedule, beams).reshape(pull.shape)
        return _Setting(coefficients, schedule, beams, self._worth(channels, schedule, beams), pull)

    def _serve(self, station: int, channels: np.ndarray, schedule: np.ndarray, beams: np.ndarray) -> np.ndarray:
        """Fill one station's rows, which must be silent, and give its phase pull."""
        network, users, members = self._network, self._network.users, self._network.stations.members[station]
        slots, _, subchannels, _, antennas = beams.shape
        lead, total_w = (slots,), float(network.stations.max_power_w[station])
        heard_w = np.ascontiguousarray(received_w(channels, beams[..., :1, :])[:, :, 0])  # [T, S, U, D]
        holders = np.ascontiguousarray(schedule[..., 0][:, self._primary])
        budget_w, limits = np.empty(holders.shape), (users.noise_w, users.max_interference_w, users.min_sinr)
        fill_budgets(lead, budget_w, holders, heard_w, self._primary, network.stations.secondary, *limits)

        ends = np.zeros((slots, 2, subchannels), int)  # the user served and the victim
        paths = np.zeros((*ends.shape, antennas), channels.dtype)
        ends[:, 0], (noise_w, limit_w) = schedule[:, station, :, 0], np.empty((2, slots, subchannels))
        pick_victims(lead, ends, paths, limit_w, channels, holders, budget_w, station)
        candidates = np.array([] if self._tied[members].any() else members, int)
        given = limit_w, channels, heard_w.sum(1) + users.noise_w[:, None], self._wanting
        pick_users(lead, ends, paths, noise_w, *given, station, candidates, total_w / subchannels, self._alone)

        power_w, beam = allotted_w(paths[:, 0], paths[:, 1], limit_w, noise_w, total_w, self._link), paths[:, 0].copy()
        fill_beams(lead, beam, paths, power_w, limit_w, channels, holders, budget_w, station)
        schedule[:, station, :, 0], beams[:, station, :, 0] = np.where(power_w > 0, ends[:, 0], -1), beam
        if not network.surfaces:
            return np.zeros(0)
        return phase_pull(self._air.channel, station, ends, paths, beam, self._link[0] * noise_w)

    def _worth(self, channels: np.ndarray, schedule: np.ndarray, beams: np.ndarray) -> np.ndarray:
        """[T]: the secondary sum of spectral efficiency, less far more than it can reach for each violation."""
        users, primary = self._network.users, self._network.stations.primary
        heard_w = at_scheduled_users_w(channels, schedule, beams, self._network.stations.secondary, True)
        signal_w, others_w, secondary_w = heard_w.swapaxes(0, 1)
        sinr = signal_w / (others_w + secondary_w + users.noise_w[schedule])
        broken = violates(secondary_w, sinr, users.max_interference_w[schedule], users.min_sinr[schedule])
        each = np.where(primary[:, None, None], broken * -1e9, self._network.link.spectral_efficiency(sinr))
        return (each * (schedule >= 0)).sum((1, 2, 3))
