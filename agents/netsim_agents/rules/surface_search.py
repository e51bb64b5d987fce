"""Beyond phases: how a surface with two sides shares its power between them, and how much an active one amplifies."""

import dataclasses
from collections.abc import Callable

import numpy as np

from netsim import Observation, Setup
from netsim.physics.arrays import Array, like, stack, to_numpy, where
from netsim_agents.common.commands import Command
from netsim_agents.guards import Protection
from netsim_agents.rules.phasing import co_phase, co_phased_for, favoured_user
from netsim_agents.rules.worth import worth_of

Radio = Callable[[Observation], Command]  # plans the stations under the issued setting, and changes no state
_BACK_OFF, _MOST_STEPS = 0.25, 20  # on the power gain
_BETTER = 1 + 1e-4  # so that rounding settles no tie


class SurfaceSearch:
    """Co-phases each side for a user, and tries a few shares and gains with the controller's own `radio`."""

    def __init__(self, setup: Setup, guard: Protection) -> None:
        self._setup, self._guard = setup, guard
        surfaces = setup.network.surfaces
        self._two_sided = [surface for surface in setup.surfaces.tolist() if surfaces.sides[surface] > 1]
        self._active = guard.gains.any_active
        self.backed_off = np.ones((*setup.lead, len(surfaces)))  # the share of its highest gain that each was given

    def __call__(self, obs: Observation, priority: Array, radio: Radio) -> Array:
        """[..., R, N]. `priority` [..., U] weighs users."""
        setup, channel = self._setup, self._guard.forecaster.channel(obs)
        phases = co_phase(setup, obs, channel, priority)
        if not (self._two_sided or self._active):
            return phases
        self._radio = radio if setup.stations.size else None
        rows, shares = [phases[..., surface, :] for surface in range(phases.shape[-2])], {}
        for surface in self._two_sided:
            rows[surface], shares[surface] = self._for_each_side(obs, surface, priority)

        def shared_out(shares: dict[int, np.ndarray]) -> Array:
            shape = setup.network.surfaces.shared_out
            return stack([shape(r, row, shares[r]) if r in shares else row for r, row in enumerate(rows)], -2)

        best = self._at_full_gain(obs, shared_out(shares))
        if self._radio is None or not obs.due("surface"):
            return best
        worth = self._worth(obs, best, priority)
        for surface in self._two_sided:
            for share in (1.0, 0.0):
                trial = self._at_full_gain(obs, shared_out(shares | {surface: np.array([share])}))
                better, best, worth = self._kept(obs, trial, best, worth, priority)
                shares[surface] = np.where(better[..., None], share, shares[surface])
        return self._backed_off(obs, best, worth, priority) if self._active else best

    def _for_each_side(self, obs: Observation, surface: int, priority: Array) -> tuple[Array, np.ndarray]:
        """Unit coefficients [..., N], and a first share for the front [..., 1]: equal ones if both sides have users."""
        setup, channel = self._setup, self._guard.forecaster.channel(obs)
        surfaces = setup.network.surfaces
        reach = channel.on_numpy().reach()[..., surface, :]
        front, back = np.moveaxis(surfaces.by_side(surface, reach).sum(-1), -1, 0)
        sides, wanted = [front > back, back > front], []
        for side in sides:
            user = favoured_user(setup, obs, channel, surface, to_numpy(priority) * side)
            wanted.append(co_phased_for(setup, channel, surface, user, obs.serving))
        front, back = ((side & to_numpy(obs.users.active) & setup.network.users.secondary).any(-1) for side in sides)
        share = np.where(back, 0.5 * front, 1.0)[..., None]
        return where(like(surfaces.backward[surface], wanted[0]), wanted[1], wanted[0]), share

    def _at_full_gain(self, obs: Observation, coefficients: Array) -> Array:
        """First for any beams, and then for those that the radio would send."""
        if not self._active:
            return coefficients
        gains = self._guard.gains
        first = gains(obs, coefficients, fill=1.0)
        if self._radio is None:
            return first
        return gains(obs, coefficients, self._radio(obs.after(coefficients=first)), fill=1.0)

    def _backed_off(self, obs: Observation, best: Array, worth: np.ndarray, priority: Array) -> Array:
        """Less gain brings less noise and interference, so lower each while that helps, and then try none."""
        gains, self.backed_off = self._guard.gains, np.ones(self.backed_off.shape)
        if not self._guard.forecaster.surfaces_known:  # a steady gain is safe for beams that are out of step with it
            return best
        for surface in np.flatnonzero(gains.own):
            going, others = np.ones(worth.shape, bool), np.arange(len(gains.own)) != surface
            for _ in range(_MOST_STEPS):
                step = np.where(going[..., None] & ~others, _BACK_OFF, 1.0)
                going, best, worth = self._kept(obs, gains.scaled(best, step), best, worth, priority)
                self.backed_off *= np.where(going[..., None], step, 1.0)
                if not going.any():
                    break
            dark, best, worth = self._kept(obs, gains.scaled(best, 1.0 * others), best, worth, priority)
            self.backed_off *= others | ~dark[..., None]
        return best

    def _kept(
        self, obs: Observation, trial: Array, best: Array, worth: np.ndarray, priority: Array
    ) -> tuple[np.ndarray, Array, np.ndarray]:
        """Where a trial is better, [...]; and the best setting and its worth."""
        tried = self._worth(obs, trial, priority)
        better = np.asarray((tried > worth * _BETTER) | (worth < 0))
        return better, where(like(better[..., None, None], best), trial, best), np.where(better, tried, worth)

    def _worth(self, obs: Observation, coefficients: Array, priority: Array) -> np.ndarray:
        """[...]: the weighted rate under a setting, or -1 if its noise is too much for a primary user."""
        assert self._radio
        obs, guard = obs.after(coefficients=coefficients), self._guard
        command = self._radio(obs)
        if (forecast := guard.forecaster(obs)).coefficients is None:
            forecast = dataclasses.replace(forecast, coefficients=obs.network.surfaces.realise(coefficients))
        value = worth_of(obs, forecast, command, to_numpy(priority))
        return np.where(guard.gains.harmless(obs, command).all(-1), value, -1.0) if self._active else value
