"""The guided form's training, on batches of episodes."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from netsim.learning import Task
from netsim.physics.arrays import to_numpy
from netsim_agents.learners.d3qn_sac.guided.agent import Guided
from netsim_agents.learners.d3qn_sac.guided.experience import Explorer
from netsim_agents.learners.d3qn_sac.guided.policy import of_chosen
from netsim_agents.learners.d3qn_sac.heads import Components, D3qn, Sac
from netsim_agents.learners.d3qn_sac.replay import Replay, Rows
from netsim_agents.learners.d3qn_sac.training import FormLearner, adam, loss_curves, shown_figures
from netsim_agents.learners.descent import descend
from netsim_agents.rules.greedy import LEAST_EFFICIENCY

_STATE = ("mission", "elements", "links", "allowed")
_ITEMS = 512  # the most elements, or subchannels, in a minibatch of split rewards


class GuidedLearner(FormLearner):
    form = Guided
    default_steps = 20

    def fixed_sizes(self) -> list[str]:
        settings = self.settings
        return (
            ["antennas", "users"]
            + ["elements"] * (not settings.compact)
            + ["subchannels"] * (not settings.split_reward)
        )

    def start(self, task: Task) -> None:
        super().start(task)
        settings = self.settings
        self.d3qn = D3qn(self.policy.schedule)
        self.sac = Sac(self.policy.actors, settings.temperature, settings.target_entropy)
        self.model = nn.ModuleDict({"policy": self.policy, "d3qn": self.d3qn, "sac": self.sac}).to(task.device)
        self.optimiser = adam(self.model, settings.learning_rate)
        self.replay = Replay(settings.replay, task.device)
        self.usual_bps = torch.zeros(len(task.networks), device=task.device)  # each scenario's unit of reward
        self.kept = {name: getattr(self, name) for name in ("model", "optimiser", "replay", "usual_bps")}

    def step(self, task: Task) -> dict[str, float]:
        settings, before = self.settings, self.replay.added
        curves = self._collect(task)
        updates = math.ceil((self.replay.added - before) * settings.updates_per_slot)
        curves |= loss_curves([self._update(task) for _ in range(updates)])
        return curves | {f"temperature_{name}": x.exp().item() for name, x in self.sac.log_temperature.items()}

    def _collect(self, task: Task) -> dict[str, float]:
        network = task.draw_network()
        index, count = task.networks.index(network), self.settings.episodes
        warming = task.episodes < self.settings.warm_episodes
        explorer = Explorer(self.settings, self.policy, demonstrate=warming)
        rollout = task.rollout(explorer, count if network.scenario.in_step else 1, network=network)
        rows = explorer.transitions(rollout)
        self.replay.add(rows | {"scenario": np.full(len(rows["goes_on"]), index)})
        figures = {name: float(to_numpy(values).mean()) for name, values in rollout.summary.items()}
        weight = min(count / 256, 1) if self.usual_bps[index] else 1
        floor_bps = LEAST_EFFICIENCY * network.scenario.spectrum.bandwidth_hz
        self.usual_bps[index] += weight * (max(figures["sum_rate_bps"], floor_bps) - self.usual_bps[index])
        if warming:
            return {}  # these figures are greedy's
        # The reward that is learnt from changes its unit, so the curve has a fixed one: Mbit/J.
        reward = figures["energy_efficiency_bit_per_j"] / 1e6 - float(rows["penalty"].mean())
        return {"reward": reward} | shown_figures(rollout)

    def _reward(self, rows: Rows, rate_bps: Tensor, penalty: Tensor, pays: bool) -> Tensor:
        """Eq. 26 or its difference form, about 0 in a usual slot. Only flight `pays` for the power in the latter."""
        rate = rate_bps / self.usual_bps[rows["scenario"], None]
        if self.settings.reward == "ratio":
            return rate / rows["power"] - 1 - penalty
        return rate - (rows["power"] if pays else 1) - penalty

    def _update(self, task: Task) -> Tensor:
        rows, after = self.replay.sample(self.settings.minibatch, _STATE)
        losses = self._split_losses if self.settings.split_reward else self._joint_losses
        d3qn_loss, critic_loss, actor_loss = losses(rows, after)
        descend(self.optimiser, d3qn_loss + critic_loss + actor_loss, self.learning_rate(task))
        self.d3qn.follow(self.settings.polyak)
        self.sac.follow(self.settings.polyak)
        return torch.stack([d3qn_loss, critic_loss]).detach()

    def _joint_losses(self, rows: Rows, after: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """Lines 16 to 23: both heads learn from the slot's whole reward."""
        policy, d3qn, sac = self.policy, self.d3qn, self.sac

        def encoded(state: Rows) -> tuple[Components, Tensor]:
            mission = policy.encode(state["mission"])
            z = {"flight": mission, "surface": policy.surface(state["elements"], mission)}
            return z, policy.links(state["links"], mission)

        with torch.no_grad():
            next_z, next_links = encoded(after)
            next_choice, next_q = d3qn.best(next_links, after["allowed"])
        z, links = encoded(rows)
        if not self.settings.compact:
            z["beams"], next_z["beams"] = of_chosen(links, rows["choice"]), of_chosen(next_links, next_choice)
        reward = self._reward(rows, rows["rate_bps"], rows["penalty"], pays=True)
        discount = self.settings.discount * rows["goes_on"]
        return (
            d3qn.loss(links, rows["allowed"], rows["choice"], reward + discount * next_q),
            sac.critic_loss(z, rows, reward + discount * sac.soft_value(next_z)),
            sac.actor_loss(z),
        )

    def _split_losses(self, rows: Rows, after: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """Flight learns from the whole return. Phases and beams change nothing later, so they learn from one slot."""
        policy, d3qn, sac, settings = self.policy, self.d3qn, self.sac, self.settings
        mission = policy.encode(rows["mission"])
        with torch.no_grad():
            next_mission = policy.encode(after["mission"])
        reward = self._reward(rows, rows["rate_bps"], rows["penalty"], pays=True)
        wanted = reward + settings.discount * rows["goes_on"] * sac.soft_value({"flight": next_mission})
        lessons = [({"flight": mission}, rows, wanted)]

        few = _first(rows, _ITEMS // rows["elements"].shape[1])
        elements = policy.surface(few["elements"], mission[: len(few["elements"])])
        lessons.append(({"surface": elements}, few, self._reward(few, few["rate_bps"], few["surface_penalty"], False)))

        count = max(_ITEMS // rows["links"].shape[1:3].numel(), 1)
        few, later = _first(rows, count), _first(after, count)
        links = policy.links(few["links"], mission[:count])
        with torch.no_grad():
            _, next_q = d3qn.best(policy.links(later["links"], next_mission[:count]), later["allowed"])
        reward = self._reward(few, few["own_rate_bps"], few["own_penalty"], pays=False)
        if not settings.compact:
            lessons.append(({"beams": of_chosen(links, few["choice"])}, few, reward))
        wanted = reward + settings.schedule_discount * few["goes_on"] * next_q
        return (
            d3qn.loss(links, few["allowed"], few["choice"], wanted),
            torch.stack([sac.critic_loss(*lesson) for lesson in lessons]).sum(),
            torch.stack([sac.actor_loss(z) for z, _, _ in lessons]).sum(),
        )


def _first(rows: Rows, count: int) -> Rows:
    return {name: values[: max(count, 1)] for name, values in rows.items()}
