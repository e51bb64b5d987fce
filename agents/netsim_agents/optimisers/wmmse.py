"""`wmmse`: beams and powers for the highest weighted sum rate, and surface phases to suit them."""

import dataclasses

import numpy as np

from netsim import Action, Controller, Observation, Setup
from netsim.errors import require_whole
from netsim.physics.arrays import TINY, Array, like, norm2, to_numpy
from netsim_agents.common.batches import flattened
from netsim_agents.common.limits import HEADROOM
from netsim_agents.common.link import CAP, OWN_MODEL, THRESHOLD, link_constants, note_ignored, note_unused_sic
from netsim_agents.common.phases import StepSize, ascend
from netsim_agents.common.requirements import secondary_stations
from netsim_agents.guards import ChannelForecast
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.optimisers.cell import Problem
from netsim_agents.optimisers.downlink import Downlink
from netsim_agents.optimisers.power_control import PowerControl
from netsim_agents.optimisers.rzf import precoded
from netsim_agents.optimisers.stopping import checked_stop
from netsim_agents.optimisers.weighted_mmse import Links, State, slopes, solve, start
from netsim_agents.rules.surface_search import SurfaceSearch

_STEP = StepSize(2.0, after_gain=2.0, after_loss=0.25)
_REFITS = 4  # iterations of the beams for each trial of the phases
_NULL_DEPTH = 0.01  # of a limit: what the forecast may leak, where the rest is needed for its error
_SLIGHT = 0.01  # of a limit's amplitude: a margin below this asks for a shallower null


class Wmmse(Controller):
    """Starts from `rzf`'s users and beams, and co-phased surfaces. It works in NumPy, so no gradient passes through.

    Beams are iterated at most `iterations` times, or until the rest promise under `tolerance` of the value.
    Single antennas with a cap on each link, or `layers: all`, start from every link at full power instead.
    Otherwise surfaces take `surface_steps` trial steps up the gradient.
    `margin=False` trusts late or inexact reports; `risk` is otherwise the chance of a violation that it accepts.
    """

    controls = ("surface", "radio")
    batched = True

    def __init__(
        self,
        iterations: int = 100,
        tolerance: float = 1e-4,
        surface_steps: int = 6,
        margin: bool = True,
        risk: float = RISK,
    ) -> None:
        require_whole("surface_steps", surface_steps, 0, 100_000)
        (self._iterations, self._tolerance), self._surface_steps = checked_stop(iterations, tolerance), surface_steps
        self._margin, self._risk = margin, checked_risk(risk)

    def reset(self, setup: Setup) -> None:
        self._downlink = Downlink(setup, self._margin, self._risk)
        if setup.stations.size:
            secondary_stations(setup)
        self._power_control = None
        if self._downlink.cells and _only_powers(setup, [cell.station for cell in self._downlink.cells]):
            self._power_control = PowerControl(setup, self._downlink, False, self._iterations, self._tolerance)
        self._search = SurfaceSearch(setup, self._downlink.guard)
        note_ignored(setup.network, "wmmse optimises", THRESHOLD, CAP, OWN_MODEL)
        note_unused_sic(setup, "wmmse")

    def act(self, obs: Observation) -> Action:
        setup, downlink, coefficients = self.setup, self._downlink, None
        if setup.surfaces.size:
            coefficients = self._search(obs, setup.network.users.weight, self._rough_radio)
            obs = obs.after(coefficients=coefficients)
        if not setup.stations.size:  # another controller has the beams, so there is nothing to refit
            return Action(coefficients=coefficients)
        if not downlink.cells:  # its share of the network has only primary users to serve
            problem = downlink.problem(obs)
            return Action(None, coefficients, *downlink.protected(obs, problem, problem.schedule, problem.beams))
        if self._power_control:
            return Action(None, coefficients, *self._power_control(obs))
        problem, plan, state = self._solved(obs, self._iterations)
        if setup.surfaces.size and self._surface_steps and problem.forecast.coefficients is not None:
            coefficients = self._phases(plan, problem.forecast, coefficients, state)
            if (gains := downlink.guard.gains).any_active:  # new phases and beams bring the surfaces another power
                coefficients = gains(obs, coefficients, plan.commands(problem, state.beams), self._search.backed_off)
            obs = obs.after(coefficients=coefficients)
            problem = downlink.problem(obs)
            if setup.network.surfaces.any_active:
                plan.rescale(problem)
            state = solve(plan.links(problem.forecast), state, self._iterations, self._tolerance)
        schedule, beams = downlink.protected(obs, problem, *plan.commands(problem, state.beams))
        return Action(coefficients=coefficients, schedule=schedule, beams=beams)

    def _solved(self, obs: Observation, iterations: int) -> tuple[Problem, "_Plan", State]:
        problem = self._downlink.problem(obs)
        plan = _Plan(self.setup, self._downlink, problem, *precoded(self._downlink, obs, problem))
        links = plan.links(problem.forecast)
        return problem, plan, solve(links, start(links, plan.first), iterations, self._tolerance)

    def _rough_radio(self, obs: Observation) -> tuple[Array, Array]:
        """Good enough to choose between settings of a surface."""
        problem, plan, state = self._solved(obs, min(self._iterations, _REFITS))
        return self._downlink.guard.limit(problem.forecast, *plan.commands(problem, state.beams), problem.budget_w)

    def _phases(self, plan: "_Plan", forecast: ChannelForecast, first: Array, state: State) -> Array:
        """Step up the gradient, refit the beams, and keep what gains. `state` follows."""
        setup = self.setup

        def under(setting: np.ndarray) -> tuple[Links, np.ndarray]:
            applied = setup.network.surfaces.realise(like(setting, first))
            return plan.links(dataclasses.replace(forecast, coefficients=applied)), to_numpy(applied)

        def gradient_at(setting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            links, applied = under(setting)
            return applied, plan.ascent(forecast, *slopes(links, state)).reshape(applied.shape)

        def gains(trial: np.ndarray) -> np.ndarray:
            tried = solve(under(trial)[0], state, _REFITS, self._tolerance)
            better = tried.value > state.value
            state.take(tried, better)
            return better

        return like(ascend(setup, to_numpy(first), gradient_at, self._surface_steps, _STEP, gains), first)


def _only_powers(setup: Setup, own: list[int]) -> bool:
    """Whether these stations have single antennas, and links that they serve all at once or within caps."""
    stations = setup.network.stations
    by_link = stations.all_layers | (stations.max_link_w < np.inf)
    return bool((stations.antennas[own] == 1).all() and by_link[own].any())


class _Plan:
    """One slot's schedule, and the way between the engine's arrays and the iteration's."""

    def __init__(self, setup: Setup, downlink: Downlink, problem: Problem, schedule: Array, beams: Array) -> None:
        self._network, self._lead, self._gap = setup.network, setup.lead, link_constants(setup.network)[0]
        self._stations = np.array([cell.station for cell in downlink.cells])
        self._root_w = np.sqrt([cell.power_w for cell in downlink.cells])[:, None, None]
        self._cap = np.array([cell.link_w / cell.power_w for cell in downlink.cells])
        self._layers = layers = max(cell.streams for cell in downlink.cells)  # the rest are idle
        self._schedule = self._flat(schedule)[:, self._stations, :, :layers]  # [B, X, D, L]
        self.first = self._flat(beams)[:, self._stations, :, :layers].swapaxes(1, 2) / self._root_w.astype(complex)
        episodes, _, subchannels, _ = self._schedule.shape
        self._where = np.arange(episodes)[:, None, None], np.arange(subchannels)[:, None]
        self._user = user = self._schedule.swapaxes(1, 2).reshape(episodes, subchannels, -1)
        self._weight = self._network.users.weight[user] * (user >= 0)
        self.rescale(problem)

    def rescale(self, problem: Problem) -> None:
        """Take the noise and the limits from this problem. An amplifier's gain changes both."""
        user = self._user
        self._user_scale = self._scale(
            self._flat(problem.noise_and_interference_w).swapaxes(1, 2)[(*self._where, user)]
        )
        self._victim: np.ndarray = user[..., :0]
        limit_w = np.ones(self._victim.shape)
        if problem.victim is not None:
            self._victim, limit_w = (self._flat(x).swapaxes(1, 2) for x in (problem.victim, problem.limit_w))
            silenced = (limit_w == 0).any(-1, keepdims=True)
            self._weight, self.first = self._weight * ~silenced, self.first * ~silenced[..., None, None]
            can_null = self._network.stations.antennas[self._stations].min() > self._victim.shape[-1]
            depth = self._null_depth(problem.forecast, limit_w) if can_null else 1.0
            limit_w = np.where(silenced, np.inf, limit_w * depth * HEADROOM)
        self._victim_scale = self._scale(limit_w)

    def _flat(self, x: Array) -> np.ndarray:
        return flattened(x, self._lead)

    def _null_depth(self, forecast: ChannelForecast, limit_w: np.ndarray) -> np.ndarray | float:
        """[B, D, Y]: the share of each limit to aim for, which is all of it where the forecast needs no margin."""
        if forecast.uncertainty is None:
            return 1.0
        margin = self._flat(forecast.gain(most=True) ** 0.5 - norm2(forecast.mean) ** 0.5)[:, self._stations]
        loudest = (margin * self._root_w).max(1).swapaxes(1, 2)[(*self._where, self._victim)]
        return np.clip(1 - loudest / (_SLIGHT * np.sqrt(limit_w) + TINY), _NULL_DEPTH, 1.0)

    def _scale(self, unit_w: np.ndarray) -> np.ndarray:
        """[B, D, receiver] -> [B, D, X, receiver, 1]"""
        return self._root_w / np.sqrt(unit_w.astype(float))[:, :, None, :, None]

    def _to(self, channels: Array, receiver: np.ndarray) -> np.ndarray:
        by_user = self._flat(channels)[:, self._stations].transpose(0, 3, 2, 1, 4)  # [B, D, U, X, A]
        return by_user[(*self._where, receiver)].swapaxes(2, 3)

    def links(self, forecast: ChannelForecast) -> Links:
        victims = self._to(forecast.to_avoid(), self._victim) * self._victim_scale
        channels = self._to(forecast.expected, self._user) * self._user_scale
        channels, victims, weight = map(np.ascontiguousarray, (channels, victims, self._weight))
        return Links(channels, victims, weight, float(self._gap), self._cap)

    def ascent(self, forecast: ChannelForecast, to_users: np.ndarray, to_victims: np.ndarray) -> np.ndarray:
        """[..., R, N]: the value's steepest ascent in the coefficients, from its slopes in the channels."""
        receiver = np.concatenate([self._user, self._victim], -1)
        slope = np.concatenate([to_users * self._user_scale, to_victims * self._victim_scale], 3)
        whose = receiver[:, :, None, None, :] == np.arange(len(self._network.users))[:, None]
        by_path = np.moveaxis(whose @ slope, 1, -2)  # [B, X, U, D, A]
        by_path = by_path.reshape(*forecast.channel.taps.shape[:-3], *by_path.shape[1:])
        return forecast.channel.on_numpy().slope(by_path, self._stations).conj()

    def commands(self, problem: Problem, found: np.ndarray) -> tuple[Array, Array]:
        """The problem's schedule and beams, with these in the secondary stations' rows. Faded streams are dropped."""
        on = (abs(found).max(4) > 1e-6).swapaxes(1, 2)
        own = np.where(on, self._schedule, -1), (found * self._root_w).swapaxes(1, 2) * on[..., None]
        schedule, beams = self._flat(problem.schedule).copy(), self._flat(problem.beams).copy()
        schedule[:, self._stations, :, : self._layers], beams[:, self._stations, :, : self._layers] = own
        return (
            like(schedule.reshape(problem.schedule.shape), problem.beams),
            like(beams.reshape(problem.beams.shape), problem.beams),
        )
