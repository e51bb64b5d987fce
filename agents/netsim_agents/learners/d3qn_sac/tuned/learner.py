"""The default form's training: a batch of episodes, then updates of each head."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from netsim.learning import Task
from netsim_agents.learners.d3qn_sac.experience import Table
from netsim_agents.learners.d3qn_sac.heads import D3qn, Sac
from netsim_agents.learners.d3qn_sac.replay import Replay, Rows
from netsim_agents.learners.d3qn_sac.training import FormLearner, adam, shown_figures
from netsim_agents.learners.d3qn_sac.tuned.agent import Tuned
from netsim_agents.learners.d3qn_sac.tuned.experience import Explorer
from netsim_agents.learners.descent import descend
from netsim_agents.rules.greedy import LEAST_EFFICIENCY

_RADIO_SHARE = 0.2  # of the flight's updates and replay, for each other head
_EXPLORING = 0.75  # the share of the budget over which the drift and the target entropy fall
_ENTROPY_FALL = 1.5
_USUAL_SPREAD = 3.0  # of the flight's returns, in usual slots; wider ones are scaled down to it


class TunedLearner(FormLearner):
    form = Tuned
    default_steps = 150

    def fixed_sizes(self) -> list[str]:
        return ["users"]

    def start(self, task: Task) -> None:
        super().start(task)
        settings, policy = self.settings, self.policy
        self.d3qn = D3qn(policy.schedule)
        self.sac = {
            name: Sac({name: actor}, settings.temperature, settings.target_entropy, smooth=name == "flight")
            for name, actor in policy.actors.items()
        }
        self.model = nn.ModuleDict({"policy": policy, "d3qn": self.d3qn} | self.sac).to(task.device)
        learnt = {name: nn.ModuleList([sac, policy.actors[name]]) for name, sac in self.sac.items()}
        self.optimisers = {
            name: adam(x, settings.learning_rate) for name, x in (learnt | {"schedule": self.d3qn}).items()
        }
        self.replays = {
            name: Replay(math.ceil(settings.replay * _share(name)), task.device) for name in self.optimisers
        }
        # For each scenario: its batches so far, and its usual bit/s/Hz, watts and relative spread of efficiency.
        self.usual = torch.zeros(len(task.networks), 4, device=task.device)
        self.kept = {"model": self.model, "usual": self.usual}
        for name in self.optimisers:
            self.kept |= {f"{name}_optimiser": self.optimisers[name], f"{name}_replay": self.replays[name]}

    def step(self, task: Task) -> dict[str, float]:
        settings, network, early = self.settings, task.draw_network(), max(1 - task.progress / _EXPLORING, 0)
        explorer = Explorer(settings, self.policy, settings.drift * early)
        rollout = task.rollout(explorer, settings.episodes if network.scenario.in_step else 1, network=network)
        tables, index = explorer.tables(rollout), task.networks.index(network)
        flight, curves = tables["flight"], shown_figures(rollout)
        flight |= {
            name: np.full(len(flight["seen"]), x) for name, x in {"scenario": index, "slots": network.slots}.items()
        }
        self._note_usual(index, flight)
        curves["reward"] = curves["energy_efficiency_bit_per_j"] / 1e6 - float(flight["penalty"][:, 0].mean())
        for sac in self.sac.values():
            sac.target_entropy = settings.target_entropy + _ENTROPY_FALL * early
        for name, table in tables.items():
            self.replays[name].add(table)
            count = math.ceil(len(flight["seen"]) * settings.updates_per_slot * _share(name))
            losses = [self._update(task, name, number) for number in range(count if len(self.replays[name]) else 0)]
            curves[f"{name}_loss"] = sum(losses) / max(len(losses), 1)
        curves["loss"] = sum(curves[f"{name}_loss"] for name in tables)
        return curves | {f"temperature_{name}": x.log_temperature[name].exp().item() for name, x in self.sac.items()}

    def _note_usual(self, index: int, flight: Table) -> None:
        """A running mean that forgets the first, poor episodes."""
        totals = flight["totals"]
        (efficiency, power_w, _), slots = totals[totals[:, 1, 2] == 0, 1].T, totals[:, 0, 2].max()
        efficiency, power_w = np.maximum(efficiency / slots, LEAST_EFFICIENCY), np.maximum(power_w / slots, 1e-9)
        ratio = efficiency / power_w
        spread = max(slots * ratio.std() / ratio.mean() / _USUAL_SPREAD, 1)
        usual = self.usual[index]
        usual[0] += 1
        usual[1:].lerp_(usual.new_tensor([efficiency.mean(), power_w.mean(), spread]), 4 / (usual[0] + 3))

    def _update(self, task: Task, name: str, number: int) -> float:
        rows, _ = self.replays[name].sample(self.settings.minibatch)
        head: D3qn | Sac
        if name == "schedule":
            head, loss = self.d3qn, self._schedule_loss(rows)
            total = loss
        else:
            head, seen = self.sac[name], {name: rows["seen"]}
            total = loss = head.critic_loss(seen, {name: rows["action"]}, self._wanted(name, rows))
            if name != "flight" or number % 2 == 0:  # the flight's critics have more to learn than its actor
                total = loss + head.actor_loss(seen)
        descend(self.optimisers[name], total, self.learning_rate(task))
        if name in ("flight", "schedule"):
            head.follow(self.settings.polyak)
        return loss.item()

    def _schedule_loss(self, rows: Rows) -> Tensor:
        wanted = rows["reward"] / self._usual_efficiency()
        if rows["goes_on"].any():
            later = self.d3qn.best(rows["later_links"], rows["allowed"])[1]
            wanted = wanted + self.settings.schedule_discount * rows["goes_on"] * later
        return self.d3qn.loss(rows["links"], rows["allowed"], rows["choice"], wanted)

    def _usual_efficiency(self) -> Tensor:
        return self.usual[:, 1].max()

    def _wanted(self, name: str, rows: Rows) -> Tensor:
        """A critic's target. Phases and beams change no later channel, so theirs is one slot's reward."""
        if name == "beams":
            return rows["reward"] / self._usual_efficiency().clamp(max=1)
        if name == "surface":
            return (rows["reward"] - self._usual_efficiency()) / self._usual_efficiency().sqrt()
        usual, steps = self.usual[rows["scenario"]], rows["penalty"].shape[1]
        gains = efficiency_gains(rows["totals"], usual[:, 1:2], usual[:, 2:3]) * rows["slots"][:, None]
        rewards = (gains - rows["penalty"]) / usual[:, 3:]
        discounts = self.settings.discount ** torch.arange(steps + 1, device=rewards.device)
        later = self.sac[name].soft_value({name: rows["later"]}) * (rows["totals"][:, -1:, 2] > 0)
        return (torch.cat([rewards, later], -1) @ discounts)[:, None]


def efficiency_gains(totals: Tensor, usual_rate: Tensor, usual_power: Tensor) -> Tensor:
    """The flight's rewards: each decision's change in the mission's efficiency, were the rest of it to be usual.

    So they add up to the ratio of sums, which no sum of ratios does. A usual mission's efficiency is 1.
    `totals` [B, n + 1, 3] holds the sums of rate and power so far, and the slots left -> [B, n]
    """
    rate, power, left = totals.unbind(-1)
    return ((rate / usual_rate + left) / (power / usual_power + left)).diff()


def _share(head: str) -> float:
    return 1 if head == "flight" else _RADIO_SHARE
