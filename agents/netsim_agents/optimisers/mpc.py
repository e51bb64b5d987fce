"""`mpc`: model predictive control, which takes `ao`'s steps from the reports that have arrived."""

import math

import numpy as np

from netsim import Action, InputError, Observation, Setup
from netsim.errors import require_whole
from netsim_agents.common.commands import Command
from netsim_agents.common.link import OWN_MODEL, THRESHOLD, note_ignored
from netsim_agents.common.requirements import require_no_link_cap
from netsim_agents.guards import ChannelForecast
from netsim_agents.guards.channel_forecast import RISK
from netsim_agents.optimisers.coverage import Coverage
from netsim_agents.optimisers.forecast_tuning import divided, water_filled
from netsim_agents.optimisers.objectives import Objective, checked_objective
from netsim_agents.optimisers.refinement import can_refine, refined
from netsim_agents.optimisers.replanning import Replanning
from netsim_agents.optimisers.tuning import favourites, tunable
from netsim_agents.optimisers.wmmse import Wmmse
from netsim_agents.rules.greedy import Greedy
from netsim_agents.rules.phasing import co_phased_for
from netsim_agents.rules.quotas import has_quotas
from netsim_agents.rules.worth import worth_of

_MOST_SPANS = 100  # into which the rest of the mission is cut, to share it among the users


class Mpc(Greedy):
    """Plans the rest of the flight from the newest reports, and tunes the surfaces and powers in every slot.

    It plans again once a user has moved `moved_m`, come or gone, or a UAV is off course, but at most every `replan_s`.
    `objective` is efficiency, sum-rate, min-rate or fair. Surfaces take `phase_steps` gradient steps.
    `margin` and `risk` are as `greedy`'s.
    """

    batched = False

    def __init__(
        self,
        objective: str = "efficiency",
        replan_s: float = 5.0,
        moved_m: float = 15.0,
        phase_steps: int = 4,
        margin: bool = True,
        risk: float = RISK,
    ) -> None:
        super().__init__(margin, risk)
        for name, value in (("replan_s", replan_s), ("moved_m", moved_m)):
            if not 0 <= value < math.inf:
                raise InputError(f"{name} must be a finite number, at least 0, not {value}")
        require_whole("phase_steps", phase_steps, 0, 1000)
        self._aim = checked_objective(objective)
        self._replan_s, self._moved_m, self._phase_steps = replan_s, moved_m, phase_steps

    def reset(self, setup: Setup) -> None:
        if setup.device is not None:
            raise InputError("it works in NumPy, and passes no gradient; use greedy on torch")
        setup.network.surfaces.require_plain("it")
        super().reset(setup)
        network = setup.network
        self._objective, self._bits = Objective(network, self._aim), np.zeros(len(network.users))
        self._counted_to = 0  # the slot up to which `_bits` are
        self.replanning = Replanning(setup, self._objective, self._replan_s, self._moved_m)
        self._refines = self._phase_steps > 0 and can_refine(setup, self._guard)
        self._tunable = [station for station in tunable(network) if station in setup.stations]
        require_no_link_cap(network, self._tunable)
        layered = (network.stations.layers[self._tunable] > 1).any() and not any(
            network.stations.secondary[station] for station in self._levelled
        )
        self._wmmse = Wmmse(margin=self._margin, risk=self._risk) if layered else None
        if self._wmmse:
            self._wmmse.setup = setup
            self._wmmse.reset(setup)
        # A whole slot is a coarse step in the least rate, so the last few are divided, unless quotas are in the way.
        divisible = self._aim == "min-rate" and network.subchannels > 1 and not layered
        self._divisible = [s for s in self._tunable if divisible and not has_quotas(network, s)]
        if setup.uavs.size:
            note_ignored(network, "mpc plans flights", THRESHOLD, OWN_MODEL)
        if self._tunable:
            note_ignored(network, "mpc proposes powers and phases", OWN_MODEL)

    def act(self, obs: Observation) -> Action:
        if self._objective.balances:
            self._balance(obs)
        self._layered = self._wmmse.act(obs) if self._wmmse else None
        return super().act(obs)

    def _balance(self, obs: Observation) -> None:
        """Set the users' priorities from what each has got, and what the rest of the flight can give it."""
        network, slot_s = obs.network, obs.network.scenario.time.slot_s
        self._bits += obs.users.rate_bps * ((obs.slot - self._counted_to) * slot_s)
        self._counted_to, spans = obs.slot, min(obs.slots_left, _MOST_SPANS)
        slots = obs.slot + ((np.arange(spans) + 0.5) * obs.slots_left / spans).astype(int)
        coverage = Coverage(
            network, obs.users.position_m[None], self.replanning.wanting(obs)[None], True, obs.portable_m
        )
        bits = coverage.alone_bps(self._path_m(obs, slots)) * (obs.slots_left * slot_s / spans)
        self._objective.balance(bits, self._bits)
        self._priority, self._shares = self._objective.priority.copy(), self._objective.shares(bits[0])

    def _path_m(self, obs: Observation, slots: np.ndarray) -> np.ndarray:
        return self.replanning.path_m(obs.uavs.position_m, slots)

    def flight(self, obs: Observation) -> np.ndarray:
        return self.replanning(obs, self._bits)

    def surface(self, obs: Observation) -> np.ndarray:
        """The best of `greedy`'s setting, co-phasing for each of the strongest users, and steps up the gradient."""
        if self._layered:
            return self._layered.coefficients
        setup, forecaster, best = self.setup, self._guard.forecaster, super().surface(obs)
        if not (self._tunable and forecaster.surfaces_known and obs.due("surface") and obs.due("radio")):
            return best  # the beams will not follow the setting, so there is nothing to judge it by
        most, schedule = self._tried(obs, best)

        def consider(trial: np.ndarray) -> None:
            nonlocal best, most, schedule
            if (tried := self._tried(obs, trial))[0] > most:
                best, (most, schedule) = trial, tried

        for surface in setup.surfaces.tolist():
            for user in favourites(setup.network, obs.users.gain, obs.users.active, surface):
                trial = best.copy()
                trial[surface] = co_phased_for(setup, forecaster.channel(obs), surface, np.array(user))
                consider(trial)
        if self._refines and (users := schedule[self._tunable[0], :, 0]).max() >= 0:
            users = np.where(users >= 0, users, users.max())
            consider(refined(setup, self._guard, obs.after(coefficients=best), users, self._phase_steps))
        return best

    def radio(self, obs: Observation) -> Command:
        """`greedy`'s users, with equal power or water-filling, or `wmmse`'s layers: whichever the forecast favours."""
        guard, forecast = self._guard, self._guard.forecaster(obs)
        commands = [self._allocate(obs, forecast)]
        if ending := [s for s in self._divisible if obs.slots_left < len(obs.network.stations.members[s])]:
            command = divided(obs, forecast, commands[0], ending, self._shares)
            commands = [water_filled(obs, guard, forecast, command, self._tunable)]
        elif self._tunable and obs.due("radio"):
            commands.append(water_filled(obs, guard, forecast, commands[0], self._tunable))
        if self._layered:
            commands.append((self._layered.schedule, self._layered.beams))
        return guard.in_any_mix(obs, forecast, *max(commands, key=lambda one: self._worth(obs, forecast, one)))

    def _tried(self, obs: Observation, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """The worth and the schedule of `greedy`'s radio under this setting."""
        obs = obs.after(coefficients=coefficients)
        forecast = self._guard.forecaster(obs)
        command = self._allocate(obs, forecast)
        return self._worth(obs, forecast, command), command[0]

    def _worth(self, obs: Observation, forecast: ChannelForecast, command: Command) -> float:
        return float(worth_of(obs, forecast, command, self._priority))
