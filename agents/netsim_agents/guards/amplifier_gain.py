"""Keeps active surfaces within their power budgets, and their noise within the primary users' limits."""

import numpy as np

from netsim import Observation, Setup
from netsim.network import amplifiers
from netsim.physics.arrays import TINY, Array, abs2, cast, like, to_numpy
from netsim_agents.common.commands import Command
from netsim_agents.common.limits import HEADROOM
from netsim_agents.guards.amplifier_noise import caught_w, noise_w, steered
from netsim_agents.guards.budget import Budget
from netsim_agents.guards.channel_forecast import ChannelForecast
from netsim_agents.guards.forecaster import Forecaster

_NOISE_SHARE = 0.5  # of what a primary user can take; the rest is left for the stations
_ROUNDS = 3  # what a user with a lowest SINR can take changes with the gain


class GainGuard:
    """For a controller's `own` [R] active surfaces, if it has any."""

    def __init__(self, setup: Setup, forecaster: Forecaster, margin: bool, risk: float) -> None:
        """`forecaster` is the radio's."""
        network, stations = setup.network, tuple(setup.stations.tolist())
        self._network, self._forecaster = network, forecaster
        self.any_active = network.surfaces.any_active and bool(network.surfaces.active[setup.surfaces].any())
        if not self.any_active:
            return
        self.own = np.isin(np.arange(len(network.surfaces)), setup.surfaces) & network.surfaces.active
        own = Forecaster(setup, margin, risk, "surface")  # a setting may stand for longer than beams do
        self._lasting = own if own.lag + own.hold > forecaster.lag + forecaster.hold else forecaster
        self._steered = network.shared(steered, stations)
        self._commanded = np.isin(np.arange(len(network.stations)), stations)[:, None, None]
        self._budget = network.shared(Budget, stations, frozenset(setup.later["radio"]), True)

    def __call__(
        self, obs: Observation, coefficients: Array, command: Command | None = None, fill: Array = None
    ) -> Array:
        """[..., R, N], with each surface turned down as far as needed for this radio command, or for any.

        With `fill` [..., R], each is instead given that share of the highest gain that is allowed.
        """
        if not (self.any_active and obs.due("surface")):
            return coefficients
        surfaces, forecast = self._network.surfaces, self._forecaster(obs.after(coefficients=coefficients))
        if fill is not None:
            top = [
                abs2(surfaces.by_side(r, to_numpy(coefficients)[..., r, :])).sum(-2).max(-1)
                for r in range(len(self.own))
            ]
            coefficients = self.scaled(coefficients, surfaces.max_gain / np.maximum(np.stack(top, -1), TINY))
        coefficients = self._as_cut(coefficients)
        own = self._steered & (command is not None and self._forecaster.surfaces_known)
        radiated_w = self._radiated_w(forecast, coefficients, (command or (None, obs.issued.beams))[1], own).sum(-1)
        coefficients = self.scaled(coefficients, _at_most_one(surfaces.max_power_w * HEADROOM, radiated_w))
        if fill is not None:
            room = self._room(obs.after(coefficients=coefficients), command) if np.any(fill < 1) else 1.0
            coefficients = self.scaled(coefficients, np.where(fill < 1, fill * room, 1.0))
        for _ in range(_ROUNDS):
            room = self._room(obs.after(coefficients=coefficients), command)
            if (room >= HEADROOM).all():
                return coefficients
            coefficients = self.scaled(coefficients, np.where(room >= HEADROOM, 1.0, room))
        return self.scaled(coefficients, 1.0 * self.harmless(obs.after(coefficients=coefficients), command))

    def harmless(self, obs: Observation, command: Command | None) -> np.ndarray:
        """[..., R]: whether each surface's noise, as issued, is within its part of every limit."""
        return self._room(obs, command) >= _NOISE_SHARE

    def scaled(self, coefficients: Array, gain: np.ndarray) -> Array:
        """With this factor [..., R] on the power gain of each of its own surfaces."""
        factor = np.sqrt(np.where(self.own, gain, 1.0))[..., None]
        return cast(coefficients * like(factor, coefficients), coefficients.dtype)

    def trimmed(self, forecast: ChannelForecast, beams: Array) -> Array:
        """Beams, turned down as far as it takes to keep a surface from being cut, which would undo their nulls."""
        if not self.any_active or forecast.coefficients is None:
            return beams
        rest_w, own_w = np.moveaxis(self._radiated_w(forecast, forecast.coefficients, beams, self._steered), -1, 0)
        left_w = self._network.surfaces.max_power_w - rest_w
        scale = np.where(self.own & (left_w > 0), _at_most_one(left_w, own_w), 1.0).min(-1)
        factor = np.where(self._steered, np.sqrt(scale)[..., None], 1.0)[..., None, None, None]
        return cast(beams * like(factor, beams), beams.dtype)

    def _as_cut(self, coefficients: Array) -> Array:
        """Within the limits of each element, so that the applied gain follows any scaling."""
        return self._network.surfaces.within_limits(coefficients, np.flatnonzero(self.own))

    def _radiated_w(self, forecast: ChannelForecast, coefficients: Array, beams: Array, own: np.ndarray) -> np.ndarray:
        """[..., R, 2]: of noise and other stations, and of the `own` ones."""
        surfaces, by_station_w = self._network.surfaces, caught_w(forecast, beams, own)
        ports_w = amplifiers.input_w(surfaces, forecast.channel, by_station_w * ~own), (by_station_w * own).sum(-1)
        applied = to_numpy(surfaces.realise(coefficients))
        return np.stack([amplifiers.radiated_w(applied, one_w) for one_w in ports_w], -1)

    def _room(self, obs: Observation, command: Command | None) -> np.ndarray:
        """[..., R]: the factor, up to 1, on each issued gain that keeps its noise within its share."""
        if not self._budget.victims.size:
            return np.ones((*obs.serving.shape[:-1], len(self.own)))
        forecast, issued, budget = self._lasting(obs), obs.issued, self._budget
        schedule, beams = map(to_numpy, (issued.schedule, issued.beams))
        if command is not None:
            schedule = np.where(self._commanded, to_numpy(command[0]), schedule)
            beams = np.where(self._commanded[..., None], to_numpy(command[1]), beams)
        budget_w = budget(obs, forecast, to_numpy(self._lasting.current(obs)), [(schedule, beams)])
        share_w = budget_w[..., None] * (_NOISE_SHARE / self._network.surfaces.active.sum())
        gain = abs2(to_numpy(self._network.surfaces.realise(issued.coefficients)))
        most_w = noise_w(self._network, forecast, gain, self._lasting.bound)[1]
        # A report that has not arrived says nothing of the noise, and leaves no budget.
        room = _at_most_one(share_w, most_w[..., budget.victims, :, :]) * (share_w > 0)
        noisy = self.own & (self._network.surfaces.noise_w > 0) & gain.any(-1)
        return np.where(noisy, room.min((-3, -2), initial=1.0), 1.0)


def _at_most_one(allowed_w: np.ndarray, asked_w: np.ndarray) -> np.ndarray:
    return np.minimum(allowed_w / np.maximum(asked_w.astype(float), TINY**2), 1.0)
