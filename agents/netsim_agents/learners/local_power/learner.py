"""Trains `local-power` centrally, by gradient ascent of the whole network's rate through the rate formula."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from netsim import Action, Controller, InputError, Network, Observation
from netsim.errors import require_whole
from netsim.learning import Learner, Task
from netsim_agents.learners.descent import descend
from netsim_agents.learners.local_power.agent import (
    NAME,
    NEIGHBOURS,
    WIDTH,
    LocalPower,
    first_layers,
    power_share,
    require_fit,
)
from netsim_agents.learners.local_power.news import Reported
from netsim_agents.rules.link_scheduler import Links

_LINKS_A_STEP, _LINKS_AN_UPDATE = 64_000, 2_000


class _Slots(NamedTuple):
    """N slots of experience."""

    features: Tensor  # [N, U, D, F]
    sender: Tensor  # [N, U, D]
    full_w: Tensor  # [N, U, D]
    gain: Tensor  # [N, U, D, S]: over the floor, in the slot in which the decision acts


class _Recorded(LocalPower):
    """Keeps what it decides from. It names its stations, so that no view gives each cell a copy."""

    def __init__(self, weights: dict[str, Any], network: Network) -> None:
        super().__init__(weights)
        self.devices = tuple(network.devices("radio"))
        self._kept: list[tuple[np.ndarray, ...]] = []

    def act(self, obs: Observation) -> Action:
        self._report_age = obs.slot - int(obs.users.slot.max())
        return super().act(obs)

    def decide(self, links: Links, features: np.ndarray, now: Reported) -> np.ndarray:
        self._kept.append((features, links.sender, links.full_w.astype(np.float32), now.gain.astype(np.float32)))
        return super().decide(links, features, now)

    def slots(self, device: str) -> _Slots:
        """Where reports or commands are late, a decision is judged by the later report of the slot that it governed."""
        network = self.setup.network
        late = self._report_age + network.timing.command_lag("radio")[1]
        late = round(late / network.scenario.time.every(network.scenario.part("radio").period_s))
        if late >= len(self._kept):
            raise InputError("an episode ends before any decision's slot is reported; lengthen time.duration_s")
        pairs = [(*decided[:-1], later[-1]) for decided, later in zip(self._kept, self._kept[late:], strict=False)]
        return _Slots(*(torch.as_tensor(np.concatenate(column), device=device) for column in zip(*pairs, strict=True)))


def mean_efficiency(network: Network, power_w: Tensor, sender: Tensor, gain: Tensor) -> Tensor:
    """The weighted bit/s/Hz of a user on a subchannel, on average: [N, U, D] twice, [N, U, D, S]."""
    own = sender[..., None] == torch.arange(gain.shape[-1], device=gain.device)
    station_w = (power_w[..., None] * own).sum(1, keepdim=True)
    direct, beside_w = (gain * own).sum(-1), ((station_w * own).sum(-1) - power_w).clamp(min=0)
    sinr = direct * power_w / (1 + direct * beside_w + (gain * ~own * station_w).sum(-1))
    weight = torch.tensor(network.users.weight / network.users.weight.mean(), dtype=gain.dtype, device=gain.device)
    return (weight[:, None] * network.link.spectral_efficiency(sinr)).mean()


class LocalPowerLearner(Learner):
    """A step runs the present policy on new drops, and then passes once over their slots in random order.

    Each user has `neighbours` stations to exchange news with. The learning rate fades to 0 over the budget.
    """

    trains = NAME
    default_steps = 200

    def __init__(self, width: int = WIDTH, neighbours: int = NEIGHBOURS, learning_rate: float = 3e-3) -> None:
        require_whole("width", width, 1, 1024)
        require_whole("neighbours", neighbours, 0, 512)
        if not 0 < learning_rate <= 1:
            raise InputError("learning_rate must be above 0 and at most 1")
        self._width, self._neighbours, self._learning_rate = width, neighbours, learning_rate

    def start(self, task: Task) -> None:
        for network in task.networks:
            require_fit(network)
            if network.users.primary.any():
                raise InputError(f"{NAME} learns a rate with no limit on it, so train it without primary users")
        layers = first_layers(self._width, task.rng)
        self._layers = [torch.tensor(x, dtype=torch.float32, device=task.device, requires_grad=True) for x in layers]
        self._optimiser = torch.optim.Adam(self._layers, self._learning_rate)

    def step(self, task: Task) -> dict[str, float]:
        network = task.draw_network()
        links, policy = len(network.users) * network.subchannels, _Recorded(self.weights(), network)
        task.rollout(policy, int(np.clip(_LINKS_A_STEP // (links * network.slots), 1, 64)), network=network)
        slots, rewards = policy.slots(task.device), []
        order = torch.as_tensor(task.rng.permutation(len(slots.gain)), device=task.device)
        for chosen in order.split(max(_LINKS_AN_UPDATE // links, 1)):
            features, sender, full_w, gain = (column[chosen] for column in slots)
            power_w = full_w * power_share(self._layers, features.flatten(0, 2)).view(full_w.shape)
            reward = mean_efficiency(network, power_w, sender, gain)
            descend(self._optimiser, -reward, self._learning_rate * (1 - task.progress), clip=True)
            rewards.append(reward.item())
        return {"reward": float(np.mean(rewards))}

    def controller(self) -> Controller:
        return LocalPower(self.weights())

    def weights(self) -> dict[str, Any]:
        return {"layers": [layer.detach().cpu().clone() for layer in self._layers], "neighbours": self._neighbours}

    def state(self) -> dict[str, Any]:
        return self.weights() | {"optimiser": self._optimiser.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        for layer, saved in zip(self._layers, state["layers"], strict=True):
            layer.data.copy_(saved)
        self._optimiser.load_state_dict(state["optimiser"])
