"""Algorithm 1 of the CRN paper, over batches of episodes."""

from typing import Any

import numpy as np
import torch

from netsim import Controller, InputError, Network, Rollout, load_scenario
from netsim.learning import Learner, Task
from netsim.physics.arrays import to_numpy
from netsim_agents.guards.timing import lag_slots
from netsim_agents.learners.descent import descend
from netsim_agents.learners.policy_gradient.agent import PolicyAgent, new_policy
from netsim_agents.learners.policy_gradient.experience import Explorer
from netsim_agents.learners.policy_gradient.settings import Settings, first_release
from netsim_agents.learners.policy_gradient.state import Shape
from netsim_agents.learners.reinforce import advantages, head_terms, returns_to_go

MAX_LINK_SLOTS = 2_000_000  # in one step; their activations are all kept
_FORGETTING = 0.05  # the newest step's share of the running baseline


class PolicyGradient(Learner):
    """Options are the fields of `Settings`, over a `preset`."""

    default_steps = 300

    def __init__(self, preset: str = "tuned", **options: Any) -> None:
        self.settings = Settings.of(self.trains, preset, options)
        self._as_first_released = first_release(self.trains, preset) | options
        self._mean_reward: float | None = None

    def start(self, task: Task) -> None:
        self._task = task
        settings, self._shape = self.settings, Shape.of(task.networks[0])
        self._worlds = {id(network): self._world(network) for network in task.networks}
        self._policy = new_policy(self.trains, self._shape, settings, task.seed).to(task.device)
        self._optimiser = torch.optim.Adam(self._policy.parameters(), settings.learning_rate, fused=True)

    def _world(self, network: Network) -> Network:
        """Where every slot is like every other, short episodes give more drops for the time."""
        settings, scenario = self.settings, network.scenario
        if (shape := Shape.of(network)) != self._shape:
            raise InputError(f"one {self.trains} policy cannot serve both {self._shape} and {shape}")
        if not scenario.in_step:
            raise InputError(f"{self.trains} trains on batches, which jitter rules out; train without jitter_s")
        period = scenario.time.every(scenario.part("radio").period_s)
        first_report = network.timing.report_lag()[0]
        slots = first_report + settings.horizon * period + lag_slots(network, "radio")
        if lag_slots(network, "radio") >= network.slots:
            raise InputError(f"no command takes effect before {scenario.name} ends")
        if settings.horizon and slots < network.slots and network.users.always_active and not network.uavs:
            network = Network(load_scenario(scenario, {"time.duration_s": slots * scenario.time.slot_s}))
        size = settings.batch * settings.repeats * network.slots * len(network.users)
        if size > MAX_LINK_SLOTS:
            raise InputError(
                f"batch x repeats x slots x users is {size:,}, past the limit of {MAX_LINK_SLOTS:,}; lower one of them"
            )
        return network

    def step(self, task: Task) -> dict[str, float]:
        settings, network = self.settings, self._worlds[id(task.draw_network())]
        explorer = Explorer(task.rng)
        explorer.use(self._policy, self._shape, settings)
        rollout = task.rollout(explorer, settings.batch, repeats=settings.repeats, network=network)

        lag = lag_slots(network, "radio")
        rewards, violations = self._rewards(network, rollout, explorer, lag)
        choices = {slot + lag: choice for slot, choice in explorer.choices.items() if slot + lag < len(rewards)}
        weights = self._weights_of_choices(network, rewards, list(choices))

        block, level, allowed = (
            np.stack([getattr(choice, name) for choice in choices.values()]) for name in ("block", "level", "allowed")
        )
        block_logits, level_logits = (torch.stack([one.logits[head] for one in choices.values()]) for head in (0, 1))
        block_log_p, block_entropy, block_bonus = head_terms(block_logits, block, allowed)
        level_log_p, level_entropy, level_bonus = head_terms(level_logits, level, np.ones(level_logits.shape, bool))
        sending = torch.as_tensor(block < self._shape.blocks, device=task.device)  # an idle link's level does nothing
        log_p, entropy = (block_log_p + level_log_p * sending).sum(-1), (block_entropy + level_entropy).sum(-1).mean()
        loss = -(log_p * torch.as_tensor(weights, dtype=log_p.dtype, device=task.device)).mean()

        left = 1 - task.progress if settings.anneal else 1.0
        bonus = settings.explore * left * (block_bonus + level_bonus).sum(-1).mean()
        descend(self._optimiser, loss - bonus, settings.learning_rate * min(1.0, 3 * left))
        return {
            "reward": rewards[lag:].mean(),
            "loss": loss.item(),
            "entropy": entropy.item(),
            "sum_rate_bps": to_numpy(rollout.summary["sum_rate_bps"]).mean(),
            "penalised_share": (violations[lag:] > 0).mean(),
        }

    def _weights_of_choices(self, network: Network, rewards: np.ndarray, slots: list[int]) -> np.ndarray:
        """What multiplies each log-probability in the loss's mean: [T, B] -> [len(slots), B]."""
        settings = self.settings
        if settings.baseline == "tries":
            return advantages(returns_to_go(rewards, settings.discount)[slots], settings.repeats)
        # Eqs. 36 and 37, which sum over an episode's decisions. The unit is 1 bit/s/Hz of one block.
        rewards = rewards / network.scenario.spectrum.subchannel_hz
        newest = float(rewards[slots[0] :].mean())
        baseline = newest if self._mean_reward is None else self._mean_reward
        self._mean_reward = baseline + _FORGETTING * (newest - baseline)
        return len(slots) * returns_to_go(rewards - baseline, settings.discount)[slots]

    def _rewards(self, network: Network, rollout: Rollout, explorer: Explorer, lag: int) -> tuple[np.ndarray, ...]:
        """[T, B] each: the reward in bit/s, and the violations that it charges for."""
        rate_bps = to_numpy(rollout["users/rate_bps"])[..., network.users.secondary].sum(-1).T
        violations = np.zeros(rate_bps.shape)
        if self.settings.guard:  # what the guard mends is still the request's fault, while that stays in force
            for slot, count in explorer.wronged.items():
                violations[slot + lag :] = count
        elif network.users.primary.any():
            violations = to_numpy(rollout["primary/violations"]).T
        penalty_bps = self.settings.penalty * network.scenario.spectrum.subchannel_hz
        if self.settings.forfeit or not self.settings.guard:  # a rate won by a real violation is never paid
            rate_bps = rate_bps * (violations == 0)
        return rate_bps - penalty_bps * violations, violations

    def controller(self) -> Controller:
        agent = PolicyAgent(sample=False)
        agent.label = self.trains
        agent.use(self._policy, self._shape, self.settings)
        return agent

    def weights(self) -> dict[str, Any]:
        parameters = dict(self._policy.state_dict())
        return {"settings": self.settings.model_dump(), "shape": self._shape._asdict(), "parameters": parameters}

    def state(self) -> dict[str, Any]:
        return self.weights() | {"optimiser": self._optimiser.state_dict(), "mean_reward": self._mean_reward}

    def restore(self, state: dict[str, Any]) -> None:
        self.settings = Settings(**state.get("settings", self._as_first_released))
        self.start(self._task)
        self._mean_reward = state.get("mean_reward")
        self._policy.load_state_dict(state["parameters"])
        self._optimiser.load_state_dict(state["optimiser"])


class GcnPgLearner(PolicyGradient):
    """Graph layers over the links, trained by REINFORCE."""

    trains = "gcn-pg"


class MlpPgLearner(PolicyGradient):
    """Dense layers over the same state, trained by REINFORCE."""

    trains = "mlp-pg"


class CnnPgLearner(PolicyGradient):
    """Image convolutions over the same state, trained by REINFORCE."""

    trains = "cnn-pg"
