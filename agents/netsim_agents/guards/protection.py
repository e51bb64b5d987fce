"""Keeps primary users within their limits, allowing for the age and error of their reports."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from netsim import Network, Observation, Setup
from netsim.errors import note
from netsim.physics.arrays import Array, at_least, cast, every, like, to_numpy, where
from netsim_agents.common.commands import Command, silence
from netsim_agents.guards.amplifier_gain import GainGuard
from netsim_agents.guards.budget import Budget
from netsim_agents.guards.channel_forecast import RISK, ChannelForecast
from netsim_agents.guards.command_history import CommandHistory
from netsim_agents.guards.forecaster import Forecaster
from netsim_agents.guards.matched_stations import from_matched_w
from netsim_agents.guards.placement import least_favourable_gain
from netsim_agents.guards.scaling import Scaling
from netsim_agents.guards.serving import serve


class Protection:
    """The guard that keeps primary users' limits. Make it in `reset`, and call it with each radio decision.

    Arrays over Y are over `victims`, the primary users. `own_users` is as for its `forecaster`.
    """

    def __init__(
        self, setup: Setup, margin: bool = True, risk: float = RISK, notes: bool = True, own_users: bool = False
    ) -> None:
        self.network = network = setup.network
        self.forecaster = Forecaster(setup, margin, risk, own_users=own_users)
        self._history = CommandHistory(network, self.forecaster.hold if margin else 0)
        self.out_of_step = self._history.out_of_step
        stations = tuple(setup.stations.tolist())
        view = network.scenario.control.view
        undecided = setup.later["radio"] if margin or view == "shared" else ()  # else it trusts its last news of them
        self._budget = budget = network.shared(Budget, stations, frozenset(undecided))
        self._scaling = network.shared(Scaling, stations)
        self.primaries, self.secondaries, self.victims = budget.primaries, self._scaling.secondaries, budget.victims
        self.decided = budget.decided  # the primary stations of controllers that decide earlier in a slot
        if notes and self.secondaries.size and self.victims.size:
            self._note_unheard()
        self.gains = GainGuard(setup, self.forecaster, margin, risk)
        self._steady_w: Array = None
        self._jammed = bool(network.shared(Network.jammers) and self.primaries.size)

    def _note_unheard(self) -> None:
        users, outcome = self.network.users, "so guarded stations keep off their subchannels"
        if self.network.scenario.control.view == "local" and not self.primaries.size:
            note(f"under a local view no primary user's report arrives, {outcome}")
        elif (~users.reports & ((users.max_interference_w < np.inf) | (users.min_sinr > 0))).any():
            note(f"some protected primary users never report, {outcome}; `overlay` senses when those are idle")

    def __call__(self, obs: Observation, schedule: Array, beams: Array) -> tuple[Array, Array]:
        """Serve every primary user of this controller's stations, then turn secondary beams down as far as needed."""
        schedule, beams = like(schedule, obs.issued.beams), cast(like(beams, obs.issued.beams), obs.issued.beams.dtype)
        forecast = self.forecaster(obs)
        if self.primaries.size:
            schedule, beams = self.serve_primaries(obs, forecast, schedule, beams, self.primaries)
        budget_w = self.budget_w(obs, forecast, schedule, beams)
        return self.in_any_mix(obs, forecast, *self.limit(forecast, schedule, beams, budget_w))

    def surface(
        self, obs: Observation, coefficients: Array, command: Command | None = None, fill: Array = None
    ) -> Array:
        """Turn active surfaces down until their noise is safe for primary users. Call it before the radio.

        `command` and `fill` are as for `GainGuard`.
        """
        coefficients = self.gains(obs, coefficients, command, fill)
        if not (self.gains.any_active and self.primaries.size):
            return coefficients
        under = obs.after(coefficients=coefficients)  # primary users who are yet to be served will hear it too
        served = self.serve_primaries(under, self.forecaster(under), *(command or silence(obs)), self.primaries)
        return self.gains(obs, coefficients, served)

    def serve_primaries(
        self, obs: Observation, forecast: ChannelForecast, schedule: Array, beams: Array, stations: np.ndarray
    ) -> Command:
        """Give each unserved user of these stations the quietest subchannel to be had, and raise powers that are low.

        Where commands can be out of step, it starts from the last one, so that users stay put and no power falls.
        """
        network, plan, sent = self.network, to_numpy(schedule).copy(), to_numpy(beams).copy()
        if self.out_of_step:
            last_plan, last_sent = to_numpy(obs.issued.schedule), to_numpy(obs.issued.beams)
            begun = (self._rows(stations, plan) & (last_plan >= 0)).any((-2, -1))
            plan[begun], sent[begun] = last_plan[begun], last_sent[begun]
        floor_w = self.interference_w(obs, forecast) + network.users.noise_w[:, None]
        secondary_w = np.zeros(floor_w.shape)
        if self.secondaries.size:
            secondary_w[..., self.victims, :] = to_numpy(self.leak_w(forecast, beams)).sum(-3)
        channels, gain, wanting = (
            np.ascontiguousarray(to_numpy(x))
            for x in (forecast.mean, least_favourable_gain(network, forecast), self.may_be_active(obs))
        )
        serve(network, stations, plan, sent, channels, gain, floor_w, secondary_w, wanting, self.out_of_step)
        return like(plan, beams), where(self._rows(stations, beams)[..., None], like(sent, beams), beams)

    def in_any_mix(self, obs: Observation, forecast: ChannelForecast, schedule: Array, beams: Array) -> Command:
        """The last step of every decision: keep the limits whichever of the recent commands each station holds."""
        if not (self.out_of_step and self.secondaries.size and self.victims.size):
            return schedule, beams
        if earlier := self._history.earlier(obs):
            lingering_w = reduce(at_least, (self.leak_w(forecast, sent) for _, sent in earlier))
            budget_w = self.budget_w(obs, forecast, schedule, beams, earlier)
            schedule, beams = self.limit(forecast, schedule, beams, budget_w, lingering_w)
        self._history.add(obs, *self.with_others(obs, schedule, beams))
        return schedule, beams

    def with_others(self, obs: Observation, schedule: Array, beams: Array) -> tuple[Array, Array]:
        """With the rows of the primary stations that other controllers have already decided."""
        if not self.decided.size:
            return schedule, beams
        theirs = self._rows(self.decided, beams)
        return where(theirs, obs.issued.schedule, schedule), where(theirs[..., None], obs.issued.beams, beams)

    def _rows(self, stations: np.ndarray, other: Array) -> Array:
        """[S, 1, 1]: true for these stations, on the back end of `other`."""
        rows = np.zeros((len(self.network.stations), 1, 1), bool)
        rows[stations] = True
        return like(rows, other)

    def budget_w(
        self,
        obs: Observation,
        forecast: ChannelForecast,
        schedule: Array,
        beams: Array,
        earlier: Sequence[Command] = (),
    ) -> Array:
        """[..., Y, D]: what this controller's secondary stations may leak; inf where nobody listens.

        Each primary station may hold this command or any of the `earlier` ones.
        """
        steady = self._budget.steady and every(obs.users.known)
        if steady and self._steady_w is not None and self._steady_w.shape[:-2] == beams.shape[:-4]:
            return self._steady_w
        commands = [self.with_others(obs, schedule, beams), *earlier]
        budget_w = like(self._budget(obs, forecast, to_numpy(self.forecaster.current(obs)), commands), beams)
        self._steady_w = budget_w if steady else None
        return budget_w

    def interference_w(self, obs: Observation, forecast: ChannelForecast) -> np.ndarray:
        """[..., U, D], as forecast. Jamming and amplifiers' noise may be more, so primary users get their bounds."""
        interference_w = to_numpy(forecast.interference_w(obs))
        if self._jammed or (forecast.most_noise_w is not None and self.primaries.size):
            interference_w, current = interference_w.copy(), to_numpy(self.forecaster.current(obs))
            interference_w[..., self.victims, :] = from_matched_w(obs, forecast, current, self.victims)[1]
            if forecast.most_noise_w is not None:
                interference_w[..., self.victims, :] += forecast.most_noise_w[..., self.victims, :, :].sum(-1)
        return interference_w

    def may_be_active(self, obs: Observation) -> Array:
        """[..., U]: all but those whose report says that they are idle, and still holds."""
        return obs.users.active | ~self.forecaster.current(obs)

    def leak_w(self, forecast: ChannelForecast, beams: Array) -> Array:
        """[..., X, Y, D]: an upper bound on what each of this controller's secondary stations leaks."""
        return self._scaling.leak_w(forecast, beams)

    def limit(
        self,
        forecast: ChannelForecast,
        schedule: Array,
        beams: Array,
        budget_w: Array,
        lingering_w: Array | None = None,
    ) -> Command:
        """Scale each secondary station's subchannels into the budget, and into those of its own active surfaces.

        `lingering_w` [..., X, Y, D] is what each may leak anyway, by an earlier command. Only the rest is shared out.
        """
        beams = self.gains.trimmed(forecast, beams)
        if not (self.secondaries.size and self.victims.size):
            return schedule, beams
        return self._scaling(forecast, schedule, beams, budget_w, lingering_w)
