"""`overlay`: send on the subchannels that the users' detectors find idle."""

import numpy as np

from netsim import Action, Controller, InputError, Observation, Setup
from netsim.physics.arrays import TINY, Array, cast, like, norm2, read_only, to_numpy, where
from netsim_agents.common.commands import silence
from netsim_agents.guards import Protection
from netsim_agents.guards.channel_forecast import RISK, checked_risk
from netsim_agents.guards.unheard import safe_power_w
from netsim_agents.rules.beaming import Beaming

# Whether a subchannel counts as busy, from how many reports say so and how many sensed it.
FUSIONS = {
    "or": lambda busy, voters: busy > 0,
    "and": lambda busy, voters: busy == voters,
    "majority": lambda busy, voters: 2 * busy >= voters,
}


class Overlay(Controller):
    """Fuses the users' sensing results, and serves the best user on each subchannel that seems idle.

    `hybrid=True` also sends on the rest, within the primary users' limits but for a chance of `risk`.
    A result counts for `max_age_s`; by default, until the user's next report should have arrived.
    """

    controls = ("radio",)
    batched = True

    def __init__(
        self, fusion: str = "or", hybrid: bool = False, max_age_s: float | None = None, risk: float = RISK
    ) -> None:
        if str(fusion).lower() not in FUSIONS:
            raise InputError(f"fusion is one of {', '.join(FUSIONS)}, not {fusion!r}")
        if not isinstance(hybrid, bool):
            raise InputError(f"hybrid is true or false, not {hybrid!r}")
        if not (max_age_s is None or (isinstance(max_age_s, int | float) and max_age_s >= 0)):
            raise InputError(f"max_age_s must be 0 or more, not {max_age_s!r}")
        self._fusion, self._hybrid, self._max_age_s, self._risk = fusion.lower(), hybrid, max_age_s, checked_risk(risk)

    def reset(self, setup: Setup) -> None:
        network, time = setup.network, setup.scenario.time
        if not network.detectors:
            raise InputError("it needs secondary users with `sensing`, and time.sensing_s")
        self._guard = guard = Protection(setup, risk=self._risk, notes=False)
        secondaries = tuple(s for s in guard.secondaries.tolist() if len(network.stations.candidates[s]))
        self._beaming = network.shared(Beaming, secondaries, tuple(guard.primaries.tolist())) if secondaries else None
        self._weight = np.full((*setup.lead, len(network.users)), network.users.weight, float)
        usual = network.timing.report_lag()[1] + time.every(setup.scenario.csi.period_s) - 1
        self._max_age = usual if self._max_age_s is None else self._max_age_s / time.slot_s + 1e-9

    def act(self, obs: Observation) -> Action:
        return Action(None, None, *self.radio(obs, self.fused(obs)[0]))

    def fused(self, obs: Observation) -> tuple[np.ndarray, np.ndarray]:
        """[..., D] each: whether it seems idle, and the slot of the newest result that counts, or else -1."""
        measured = to_numpy(obs.users.slot)[..., None]
        votes = to_numpy(obs.users.sensed) & (obs.slot - measured <= self._max_age)
        voters, busy = votes.sum(-2), (votes & to_numpy(obs.users.busy)).sum(-2)
        return (voters > 0) & ~FUSIONS[self._fusion](busy, voters), np.where(votes, measured, -1).max(-2)

    def radio(self, obs: Observation, idle: np.ndarray) -> tuple[Array, Array]:
        guard, forecast, (schedule, beams) = self._guard, self._guard.forecaster(obs), silence(obs)
        if guard.primaries.size:
            schedule, beams = guard.serve_primaries(obs, forecast, schedule, beams, guard.primaries)
            idle = np.where((to_numpy(schedule) >= 0).any((-3, -1)), False, idle)
        if self._beaming is None:
            return schedule, beams
        budget_w = np.full((*idle.shape[:-1], len(guard.victims), idle.shape[-1]), np.inf, obs.network.propagation.real)
        usable: Array = idle
        if self._hybrid:
            np.copyto(budget_w, to_numpy(guard.budget_w(obs, forecast, schedule, beams)), where=~idle[..., None, :])
            unheard = (budget_w < np.inf) & ~to_numpy(obs.users.known)[..., guard.victims, None]
            budget_w[unheard], most_w = np.inf, self._most_w(unheard)
            usable = (most_w[..., guard.secondaries, :] > 0).any(-2)
        budget_w = like(read_only(budget_w), beams)
        schedule, beams = self._beaming(obs, forecast, schedule, beams, budget_w, self._weight, usable)
        if self._hybrid:
            schedule, beams = self._underlaid(schedule, beams, idle[..., None, :], most_w)
        return guard.limit(forecast, schedule, beams, budget_w)

    def _most_w(self, unheard: np.ndarray) -> np.ndarray:
        """[..., Y, D] -> [..., S, D]: what each station may send where primary users of unknown channels listen."""
        network = self.setup.network
        safe_w = network.shared(safe_power_w, self._risk) if unheard.any() else np.zeros((len(network.stations), 1))
        return np.where(unheard[..., None, :, :], safe_w[..., None], np.inf).min(-2, initial=np.inf)

    def _underlaid(self, schedule: Array, beams: Array, idle: np.ndarray, most_w: np.ndarray) -> tuple[Array, Array]:
        """Cut secondary stations' powers to `most_w` [..., S, D], and give what is left to the idle subchannels."""
        network, asked_w = self.setup.network, to_numpy(norm2(beams).sum(-1)).astype(float)
        power_w = np.minimum(asked_w, most_w)
        left_w = network.stations.max_power_w[:, None] - (power_w * ~idle).sum(-1, keepdims=True)
        boost = np.maximum(left_w, 0) / np.maximum((power_w * idle).sum(-1, keepdims=True), TINY)
        power_w = np.minimum(power_w * np.where(idle, boost, 1.0), network.stations.max_link_w[:, None])
        scale = power_w / np.maximum(asked_w, TINY)
        scale = np.where(network.stations.secondary[:, None], scale, 1.0)[..., None]
        amplitude = cast(like(np.sqrt(scale), beams), network.propagation.real)
        return where(amplitude > 0, schedule, -1), beams * amplitude[..., None]
