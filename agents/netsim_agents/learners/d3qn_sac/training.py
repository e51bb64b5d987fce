"""What every preset's learner has in common."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from netsim import Controller, InputError, Result, Rollout
from netsim.learning import Learner, Task
from netsim.physics.arrays import to_numpy
from netsim_agents.learners.d3qn_sac.form import Form, sizes_of

_SHOWN = ("energy_efficiency_bit_per_j", "throughput_bps", "pu_violation_rate", "arrival_error_m")


def adam(model: nn.Module, learning_rate: float) -> torch.optim.Adam:
    return torch.optim.Adam([one for one in model.parameters() if one.requires_grad], learning_rate, fused=True)


def shown_figures(rollout: Rollout) -> dict[str, float]:
    """The exploring episodes' means, for the learning curves."""
    return {name: float(to_numpy(rollout.summary[name]).mean()) for name in _SHOWN if name in rollout.summary}


def loss_curves(losses: list[Tensor]) -> dict[str, float]:
    """From each update's pair of the D3QN's and the critics' losses."""
    if not losses:
        return {}
    d3qn_loss, critic_loss = torch.stack(losses).mean(0).tolist()
    return {"loss": d3qn_loss + critic_loss, "d3qn_loss": d3qn_loss, "critic_loss": critic_loss}


class FormLearner(Learner):
    trains = "d3qn-sac"
    form: ClassVar[type[Form]]
    kept: dict[str, Any]  # for resuming: tensors, and anything with a `state_dict`

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def fixed_sizes(self) -> list[str]:
        """The entries of `sizes_of` that must be the same in every training scenario."""
        raise NotImplementedError

    def start(self, task: Task) -> None:
        sizes = [sizes_of(network) for network in task.networks]
        if not all(network.uavs.commanded.all() for network in task.networks):
            raise InputError("d3qn-sac learns to fly, so its UAV cannot follow a movement file")
        for name in self.fixed_sizes():
            if len({one[name] for one in sizes}) > 1:
                counted = "secondary users" if name == "users" else name
                raise InputError(f"d3qn-sac cannot vary the number of {counted} within one training")
        self.policy = self.form.new_policy(self.settings, sizes[0], task.seed)

    def learning_rate(self, task: Task) -> float:
        """It falls to a twentieth over the second half of the budget."""
        return self.settings.learning_rate * min(1, 2.05 - 2 * task.progress)

    def controller(self) -> Controller:
        return self.form(self.settings, self.policy)

    def weights(self) -> dict[str, Any]:
        about = {"preset": self.form.preset, "form": self.settings.form()}
        return about | self.policy.sizes | {"policy": self.policy.state_dict()}

    def state(self) -> dict[str, Any]:
        parts = {name: part if isinstance(part, Tensor) else part.state_dict() for name, part in self.kept.items()}
        return parts | {"preset": self.form.preset}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self.kept.items():
            (part.copy_ if isinstance(part, Tensor) else part.load_state_dict)(state[name])

    def score(self, result: Result) -> float:
        """Without the guard a flight can gain by staying away, so every 100 m of miss halves the score."""
        miss_m = result.summary["arrival_error_m"] or 0
        return super().score(result) * 0.5 ** (miss_m / 100)
