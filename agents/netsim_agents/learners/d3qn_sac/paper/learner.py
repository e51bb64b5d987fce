"""Algorithm 1 of the IRS paper. Line numbers are its own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from netsim import Action, Observation, Result
from netsim.learning import Task
from netsim.physics.arrays import to_numpy
from netsim_agents.learners.d3qn_sac.flight import missed_share
from netsim_agents.learners.d3qn_sac.heads import Head
from netsim_agents.learners.d3qn_sac.paper.agent import Paper
from netsim_agents.learners.d3qn_sac.paper.networks import Encoded, JointCritics, Policy
from netsim_agents.learners.d3qn_sac.paper.reward import mean_reward, slot_reward
from netsim_agents.learners.d3qn_sac.paper.settings import Settings
from netsim_agents.learners.d3qn_sac.paper.state import STATE
from netsim_agents.learners.d3qn_sac.replay import Replay, Rows
from netsim_agents.learners.d3qn_sac.training import FormLearner, adam, loss_curves, shown_figures
from netsim_agents.learners.descent import descend


class Explorer(Paper):
    """The agent in one training episode. It hands each transition to `learn` before it decides again."""

    def __init__(self, settings: Settings, policy: Policy, learn: Callable[[dict[str, Any]], None]) -> None:
        super().__init__(settings, policy)
        self._learn, self._reward = learn, 0.0
        self._row: dict[str, np.ndarray] = {}

    def act(self, obs: Observation) -> Action:
        if self._row:
            self.close(goes_on=True)
        return super().act(obs)

    def watch(self, rows: dict[str, Any]) -> None:
        self._reward += slot_reward(self.settings, self.setup.network, rows).item()

    def close(self, goes_on: bool, last_penalty: float = 0.0) -> None:
        reward = np.float32(self._reward - self.charged[-1] - last_penalty)
        self._learn(self._row | {"reward": reward, "goes_on": np.array([goes_on])})
        self._row, self._reward = {}, 0.0

    def _tensor(self, name: str, features: np.ndarray) -> Tensor:
        self._row[name] = features
        return super()._tensor(name, features)

    def _choose(self, z: Encoded, allowed: Tensor) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        raw = {part: to_numpy(values) for part, values in self._policy.actor.sample(z)[0].items()}
        if self.setup.rng.random() < self.settings.epsilon:
            choice = self._radio.random_choice(self.setup.rng)
        else:
            choice = to_numpy(self._policy.schedule(z, allowed).argmax(-1))
        self._row |= raw | {"choice": choice}
        return choice, raw


class PaperLearner(FormLearner):
    form = Paper
    default_steps = 320

    def fixed_sizes(self) -> list[str]:
        return ["antennas", "users", "elements", "subchannels"]

    def start(self, task: Task) -> None:
        """Line 2."""
        super().start(task)
        settings, policy = self.settings, self.policy
        self.d3qn, self.critics = Head(policy.schedule), Head(JointCritics(policy.action_sizes, *policy.widths))
        self.model = nn.ModuleDict({"policy": policy, "d3qn": self.d3qn, "critics": self.critics})
        self.model.register_parameter("log_temperature", nn.Parameter(torch.tensor(math.log(settings.temperature))))
        self.optimiser = adam(self.model.to(task.device), settings.learning_rate)
        self.replay = Replay(settings.replay, task.device)
        self.kept = {"model": self.model, "optimiser": self.optimiser, "replay": self.replay}

    def step(self, task: Task) -> dict[str, float]:
        self._rate = self.learning_rate(task)
        self._losses: list[Tensor] = []
        episodes = [self._episode(task) for _ in range(self.settings.episodes)]
        curves = {name: float(np.mean([one.get(name, np.nan) for one in episodes])) for name in episodes[0]}
        return curves | loss_curves(self._losses) | {"temperature": self._temperature().item()}

    def _temperature(self) -> Tensor:
        return self.model.get_parameter("log_temperature").exp()

    def _episode(self, task: Task) -> dict[str, float]:
        """Lines 4 to 27."""
        network, explorer = task.draw_network(), Explorer(self.settings, self.policy, self._learn)
        rollout = task.rollout(explorer, 1, network=network, watch=explorer.watch)
        explorer.close(False, self.settings.arrival_penalty * missed_share(network, rollout).item())
        reward = mean_reward(self.settings, network, rollout, explorer.charged).item()
        return {"reward": reward} | shown_figures(rollout)

    def _learn(self, row: dict[str, Any]) -> None:
        """Lines 13 to 25."""
        replay, each = self.replay, self.settings.updates_per_slot
        replay.add(row)
        if len(replay) < 2:
            return
        for _ in range(math.floor(replay.added * each) - math.floor((replay.added - 1) * each)):
            losses = self.losses(*replay.sample(self.settings.minibatch, STATE, bool(row["goes_on"][0])))
            descend(self.optimiser, losses.sum(), self._rate)
            self.d3qn.follow(self.settings.polyak)
            self.critics.follow(self.settings.polyak)
            self._losses.append(losses[:2].detach())

    def losses(self, rows: Rows, after: Rows) -> Tensor:
        """Eqs. 29, 32, 33 and 34. The first two also teach the encoder."""
        policy, d3qn, critics, temperature = self.policy, self.d3qn, self.critics, self._temperature()
        z, discount = policy.encoder(rows), self.settings.discount * rows["goes_on"]
        with torch.no_grad():
            next_z = policy.encoder(after)
            next_choice = d3qn.online(next_z, after["allowed"]).argmax(-1)
            d3qn_wanted = rows["reward"] + discount * _of(d3qn.target(next_z, after["allowed"]), next_choice)
            next_action, next_log_density = policy.actor.sample(next_z)
            soft_value = critics.target(next_z, next_action).amin(0) - temperature * next_log_density
            critic_wanted = rows["reward"] + discount * soft_value
        action, log_density = policy.actor.sample(z.detach())
        target_entropy = self.settings.target_entropy * sum(x[0].numel() for x in action.values())
        return torch.stack(
            [
                (d3qn_wanted - _of(d3qn.online(z, rows["allowed"]), rows["choice"])).square().mean(),
                (critic_wanted - critics.online(z, rows)).square().mean(-1).sum(),
                (temperature.detach() * log_density - critics.online(z.detach(), action, True).amin(0)).mean(),
                -temperature * (log_density.detach() + target_entropy).mean(),
            ]
        )

    def score(self, result: Result) -> float:
        """As for the other presets, but few flights arrive, so one that does by chance must not decide."""
        summary = {name: value or 0 for name, value in result.summary.items()}
        kept = (1 - summary["pu_violation_rate"]) * 0.5 ** (summary["arrival_error_m"] / 200)
        return summary["energy_efficiency_bit_per_j"] * kept


def _of(values: Tensor, choice: Tensor) -> Tensor:
    """A schedule's Q: [B, D, 1 + K], [B, D] -> [B]."""
    return values.gather(-1, choice[..., None])[..., 0].mean(-1)
