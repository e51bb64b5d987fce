"""`greedy`: causal rules for every part."""

import numpy as np

from netsim import Action, InputError, Network, Observation, Setup
from netsim.physics.arrays import Array, read_only, to_numpy
from netsim_agents.common.commands import silence
from netsim_agents.common.link import OWN_MODEL, note_ignored, note_unused_sic
from netsim_agents.common.sequence import InSequence
from netsim_agents.guards import Arrival, ChannelForecast, Protection
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.rules.allocation import Allocation
from netsim_agents.rules.beaming import Beaming
from netsim_agents.rules.flying import Pursuit
from netsim_agents.rules.link_gains import LinkGains, as_commands, levelled
from netsim_agents.rules.surface_search import SurfaceSearch

LEAST_EFFICIENCY = 1e-7  # bit/s/Hz: stands in for a rate of 0 that is divided by


class Greedy(InSequence):
    """Best user and closed-form beam on each subchannel, a co-phased surface, and a fast flight to the users.

    `margin=False` trusts late or inexact reports; `risk` is otherwise the chance of a violation that it accepts.
    `fair=True` divides each user's rate by its mean over about `memory` decisions (proportional fairness).
    """

    controls = ("flight", "surface", "radio")
    batched = True

    def __init__(self, margin: bool = True, risk: float = RISK, fair: bool = False, memory: float = 10) -> None:
        if not memory >= 1:
            raise InputError(f"memory must be at least 1, not {memory}")
        self._margin, self._risk, self._fair, self._memory = margin, checked_risk(risk), fair, memory

    def reset(self, setup: Setup) -> None:
        network = setup.network
        self._pursuit, self._arrival = Pursuit(setup), Arrival(setup)
        self._guard = Protection(setup, self._margin, self._risk, own_users=True)
        self._levelled, self._smooth_primaries, self._beaming = network.shared(_turns, tuple(setup.stations.tolist()))
        self._search = SurfaceSearch(setup, self._guard)
        _note_link_model(setup, self._levelled)
        self._floor_bps = LEAST_EFFICIENCY * network.scenario.spectrum.bandwidth_hz
        self._mean_bps = np.full((*setup.lead, len(network.users)), self._floor_bps)
        self._weight = self._priority = np.full(self._mean_bps.shape, network.users.weight, float)

    def act(self, obs: Observation) -> Action:
        if self._fair:
            self._mean_bps += (to_numpy(obs.users.rate_bps) - self._mean_bps) / self._memory
            self._priority = self._weight / np.maximum(self._mean_bps / self._floor_bps, 1.0)
        return super().act(obs)

    def flight(self, obs: Observation) -> Array:
        """Accelerations [..., V, 3] towards the users, and home in time."""
        return self._arrival(obs, self._pursuit(obs))

    def surface(self, obs: Observation) -> Array:
        """Coefficients [..., R, N] that co-phase each surface for one user."""
        return self._search(obs, self._priority, lambda obs: self._allocate(obs, self._guard.forecaster(obs)))

    def radio(self, obs: Observation) -> tuple[Array, Array]:
        """The schedule [..., S, D, L] and the beams [..., S, D, L, A], within protection."""
        forecast = self._guard.forecaster(obs)
        return self._guard.in_any_mix(obs, forecast, *self._allocate(obs, forecast))

    def _allocate(self, obs: Observation, forecast: ChannelForecast) -> tuple[Array, Array]:
        """Primary stations of continuous power first, then stations with levels, then the other secondary ones."""
        guard, priority = self._guard, self._priority
        schedule, beams = silence(obs)
        if self._smooth_primaries.size:
            schedule, beams = guard.serve_primaries(obs, forecast, schedule, beams, self._smooth_primaries)
        if self._levelled.size:
            planned = (schedule, beams) if self._smooth_primaries.size else None
            gains = LinkGains.of(guard, obs, forecast, planned)
            allocation = Allocation(guard.network, self._levelled, gains, last=self._beaming is None)
            allocation.link_by_link(priority.reshape(-1, priority.shape[-1]))
            schedule, beams = as_commands(forecast, allocation.user, allocation.power_w, schedule, beams)
        if self._beaming is None:
            return schedule, beams
        budget_w = left_w = guard.budget_w(obs, forecast, schedule, beams)
        if self._levelled.size:
            left_w = read_only((budget_w - guard.leak_w(forecast, beams).sum(-3)).clip(0))
        schedule, beams = self._beaming(obs, forecast, schedule, beams, left_w, priority)
        return guard.limit(forecast, schedule, beams, budget_w)


def _note_link_model(setup: Setup, with_levels: np.ndarray) -> None:
    """These steps compare rates inside kernels, which cannot call a user's own model."""
    network = setup.network
    if setup.surfaces.size:
        note_ignored(network, "greedy picks the user that a surface helps", OWN_MODEL)
    if with_levels.size:
        note_ignored(network, "greedy picks users and power levels", OWN_MODEL)
    elif network.stations.secondary[setup.stations].sum() > 1:
        note_ignored(network, "greedy weighs the harm between stations", OWN_MODEL)
    note_unused_sic(setup, "greedy")


def _turns(network: Network, stations: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, Beaming | None]:
    """The stations with levels, the primary ones of continuous power, and what plans the rest, if any have users."""
    with_levels = levelled(network, np.array(stations, int))
    smooth = [s for s in stations if s not in with_levels and len(network.stations.candidates[s])]
    primaries = tuple(s for s in smooth if network.stations.primary[s])
    secondaries = tuple(s for s in smooth if s not in primaries)
    beaming = Beaming(network, secondaries, (*primaries, *with_levels.tolist())) if secondaries else None
    return with_levels, np.array(primaries, int), beaming
