"""Exploring episodes, and the transitions that they give."""

from collections import defaultdict
from typing import Any

import numpy as np
from torch import Tensor

from netsim import Action, Observation, Rollout, Setup
from netsim.physics.arrays import to_numpy
from netsim_agents.learners.d3qn_sac.experience import Table, rows_of, until_next
from netsim_agents.learners.d3qn_sac.flight import least_power_w, missed_share
from netsim_agents.learners.d3qn_sac.guided.agent import Guided
from netsim_agents.learners.d3qn_sac.guided.beams import FramedRadio
from netsim_agents.learners.d3qn_sac.guided.policy import Policy
from netsim_agents.learners.d3qn_sac.guided.settings import Settings
from netsim_agents.rules.greedy import Greedy

KEPT_SUBCHANNELS = 4  # of each episode, where each has a reward of its own
_DEMONSTRATION_NOISE = 0.1  # so that the critics see what a small change does
_PER_SUBCHANNEL = ("links", "choice", "beams", "own_rate_bps", "own_penalty")


class Explorer(Guided):
    """The agent as it trains, on a batch. With `demonstrate`, `greedy` chooses, in the agent's own terms."""

    def __init__(self, settings: Settings, policy: Policy, demonstrate: bool = False) -> None:
        super().__init__(settings, policy)
        self._teacher = Greedy() if demonstrate else None

    def reset(self, setup: Setup) -> None:
        super().reset(setup)
        self._slots: list[int] = []
        self._log: dict[str, list[np.ndarray]] = defaultdict(list)
        if self._teacher:
            self._teacher.setup = setup
            self._teacher.reset(setup)

    def act(self, obs: Observation) -> Action:
        self._slots.append(obs.slot)
        self._obs, self._shown = obs, self._teacher.act(obs) if self._teacher else None
        return super().act(obs)

    def _tensor(self, name: str, features: np.ndarray) -> Tensor:
        self._log[name].append(features)
        return super()._tensor(name, features)

    def _continuous(self, component: str, z: Tensor, coding: Any) -> np.ndarray:
        if self._shown is None:
            raw = to_numpy(self._policy.actors[component].sample(z)[0])
        else:
            if component == "flight":
                raw = coding.raw(self._obs, self._shown.acceleration_mps2)
            elif component == "surface":
                raw = coding.raw(self._shown.coefficients[..., 0, :])
            else:
                raw = coding.raw(self._log["choice"][-1], self._shown.beams)
            raw = (
                (raw + _DEMONSTRATION_NOISE * self.setup.rng.standard_normal(raw.shape)).clip(-1, 1).astype(np.float32)
            )
        self._log[component].append(raw)
        return raw

    def _discrete(self, links: Tensor, allowed: Tensor, radio: FramedRadio) -> Tensor:
        best = radio.choice(self._shown.schedule) if self._shown else to_numpy(super()._discrete(links, allowed, radio))
        rng, drawn = self.setup.rng, radio.random_choice(self.setup.rng)
        return self._tensor("choice", np.where(rng.random(best.shape) < self.settings.epsilon, drawn, best))

    def _charge(self, penalties: Any) -> None:
        for name, values in penalties().items():
            self._log[f"{name}_penalty"].append(getattr(self.settings, f"{name}_penalty") * values)

    def transitions(self, rollout: Rollout) -> Table:
        """A row for each decision, episode after episode, so that a row's next state is in the next row."""
        network, settings = self.setup.network, self.settings
        rows = {name: np.stack(values, 1) for name, values in self._log.items()}  # [B, T, ...]
        slots = until_next(rollout["running"], self._slots)
        counted = np.maximum(slots, 1)[..., None]
        sinr = rollout["radio/sinr"][:, :, self._station, :, 0]
        band_hz = network.scenario.spectrum.bandwidth_hz * network.timing.data_fraction
        # Each subchannel's rate, as if the whole band did as well.
        rate_bps = until_next(network.link.spectral_efficiency(sinr), self._slots) * band_hz / counted
        power_w = until_next(rollout["uavs/power_w"], self._slots) / counted

        penalties = {name: rows.pop(name) for name in list(rows) if name.endswith("_penalty")}
        running = slots > 0
        goes_on = np.pad(running[:, 1:], ((0, 0), (0, 1)))
        miss = settings.arrival_penalty * missed_share(network, rollout)[:, None] * ~goes_on
        rows |= {
            "own_rate_bps": rate_bps,
            "own_penalty": penalties["power_penalty"] + penalties["interference_penalty"],
            "surface_penalty": penalties["modulus_penalty"],
            "rate_bps": rate_bps.mean(-1, keepdims=True),
            "power": np.maximum(power_w / least_power_w(network), 1e-3),
            "penalty": (sum(values.mean(-1) for values in penalties.values()) + miss)[..., None],
            "goes_on": goes_on[..., None],
        }
        if settings.split_reward:
            kept = self.setup.rng.integers(network.subchannels, size=(len(slots), 1, KEPT_SUBCHANNELS))
            for name in rows.keys() & _PER_SUBCHANNEL:
                rows[name] = np.take_along_axis(rows[name], kept.reshape(kept.shape + (1,) * (rows[name].ndim - 3)), 2)
        return rows_of(rows, running)
