"""`mpc`: model predictive control, which takes `ao`'s steps from the reports that have arrived."""

import math

import numpy as np

from netsim import InputError, Observation, Setup
from netsim.errors import require_whole
from netsim_agents.common.link import OWN_MODEL, THRESHOLD, note_ignored
from netsim_agents.guards import ChannelForecast
from netsim_agents.guards.channel_forecast import RISK
from netsim_agents.guards.command_history import Command
from netsim_agents.optimisers.forecast_tuning import water_filled, worth
from netsim_agents.optimisers.refinement import can_refine, refined
from netsim_agents.optimisers.replanning import Replanning
from netsim_agents.optimisers.tuning import favourites, tunable
from netsim_agents.rules.greedy import Greedy
from netsim_agents.rules.phasing import co_phased_for


class Mpc(Greedy):
    """Plans the rest of the flight from the newest reports, and tunes the surfaces and powers in every slot.

    It plans again once a user has moved `moved_m`, come or gone, or a UAV is off course, but at most every `replan_s`.
    Surfaces take `phase_steps` gradient steps. `margin` and `risk` are as `greedy`'s.
    """

    batched = False

    def __init__(
        self,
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
        self._replan_s, self._moved_m, self._phase_steps = replan_s, moved_m, phase_steps

    def reset(self, setup: Setup) -> None:
        if setup.device is not None:
            raise InputError("it works in NumPy, and passes no gradient; use greedy on torch")
        super().reset(setup)
        network = setup.network
        self.replanning = Replanning(setup, self._replan_s, self._moved_m)
        self._refines = self._phase_steps > 0 and can_refine(setup, self._guard)
        self._tunable = [station for station in tunable(network) if station in setup.stations]
        if setup.uavs.size:
            note_ignored(network, "mpc plans flights", THRESHOLD, OWN_MODEL)
        if self._tunable:
            note_ignored(network, "mpc proposes powers and phases", OWN_MODEL)

    def flight(self, obs: Observation) -> np.ndarray:
        return self.replanning(obs)

    def surface(self, obs: Observation) -> np.ndarray:
        """The best of `greedy`'s setting, co-phasing for each of the strongest users, and steps up the gradient."""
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
        """`greedy`'s users, with equal power or water-filling, whichever the forecast favours."""
        guard, forecast = self._guard, self._guard.forecaster(obs)
        commands = [self._allocate(obs, forecast)]
        if self._tunable and obs.due("radio"):
            commands.append(water_filled(obs, guard, forecast, commands[0], self._tunable))
        return guard.in_any_mix(obs, forecast, *max(commands, key=lambda one: self._worth(obs, forecast, one)))

    def _tried(self, obs: Observation, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """The worth and the schedule of `greedy`'s radio under this setting."""
        obs = obs.after(coefficients=coefficients)
        forecast = self._guard.forecaster(obs)
        command = self._allocate(obs, forecast)
        return self._worth(obs, forecast, command), command[0]

    def _worth(self, obs: Observation, forecast: ChannelForecast, command: Command) -> float:
        return worth(obs, forecast, command, self._priority)
