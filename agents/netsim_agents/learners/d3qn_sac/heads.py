"""The two heads and their losses, for any features. Equation numbers are the paper's."""

import copy
import itertools
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Components = dict[str, Tensor]  # for each component of the action, [B, n, ...]: n items that share weights


def perceptron(*sizes: int) -> nn.Sequential:
    layers = [layer for pair in itertools.pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Head(nn.Module):
    """A network that learns, and a target that trails it."""

    def __init__(self, online: nn.Module) -> None:
        super().__init__()
        self.online: Any = online
        self.target: Any = copy.deepcopy(online).requires_grad_(False)
        self._pairs: tuple[list[Tensor], list[Tensor]] = list(self.target.parameters()), list(online.parameters())

    @torch.no_grad()
    def follow(self, rate: float) -> None:
        """Polyak averaging."""
        torch._foreach_lerp_(*self._pairs, rate)


class DuelingQ(nn.Module):
    """Q = V + A - mean A (eq. 27), over idle and each user."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.advantage, self.value_and_idle = perceptron(features, width, 1), perceptron(features, width, 2)

    def forward(self, z: Tensor, allowed: Tensor) -> Tensor:
        """[..., K, F], [..., K] -> [..., 1 + K], with idle first and -inf where a user is masked."""
        value, idle = self.value_and_idle(z.mean(-2)).split(1, -1)
        advantage = torch.cat([idle, self.advantage(z)[..., 0]], -1)
        allowed = functional.pad(allowed, (1, 0), value=True)
        mean = (advantage * allowed).sum(-1, keepdim=True) / allowed.sum(-1, keepdim=True)
        return torch.where(allowed, value + advantage - mean, -math.inf)

    def choose(self, z: Tensor, allowed: Tensor) -> Tensor:
        """The argmax of `forward`, for less work."""
        idle = self.value_and_idle(z.mean(-2))[..., 1:]
        return torch.cat([idle, self.advantage(z)[..., 0].masked_fill(~allowed, -math.inf)], -1).argmax(-1)


class D3qn(Head):
    """Double Q-learning for a DuelingQ."""

    @torch.no_grad()
    def best(self, z: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """The online network's choice, and the target network's value of it (eq. 28): [...] each."""
        choice = self.online(z, allowed).argmax(-1, keepdim=True)
        return choice[..., 0], self.target(z, allowed).gather(-1, choice)[..., 0]

    def loss(self, z: Tensor, allowed: Tensor, choice: Tensor, wanted: Tensor) -> Tensor:
        """Eq. 29."""
        return _error(self.online(z, allowed).gather(-1, choice[..., None])[..., 0], wanted)


def squashed_gaussian(mean: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 30: [..., n] twice -> a draw [..., n] and its log density [...]."""
    noise = torch.randn_like(mean)
    free = mean + log_std.exp() * noise
    log_slope = 2 * (math.log(2) - free - functional.softplus(-2 * free))  # of tanh, without cancellation
    return free.tanh(), -(noise**2 / 2 + log_std + log_slope + math.log(2 * math.pi) / 2).sum(-1)


class Actor(nn.Module):
    """A Gaussian through tanh (eq. 30)."""

    def __init__(self, features: int, width: int, size: int) -> None:
        super().__init__()
        self.features, self.width, self.size = features, width, size
        self.layers = perceptron(features, width, width, 2 * size)

    def mode(self, z: Tensor) -> Tensor:
        return self.layers(z)[..., : self.size].tanh()

    def sample(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """[..., F] -> an action [..., size] and its log density [...]."""
        mean, spread = self.layers(z).chunk(2, -1)
        return squashed_gaussian(mean, 3 * (spread + 0.3).tanh() - 2)


class TwinCritic(nn.Module):
    """Two perceptrons, worked out in one product."""

    def __init__(self, inputs: int, width: int, smooth: bool = False) -> None:
        super().__init__()
        self._activation = functional.silu if smooth else functional.relu
        pairs = list(itertools.pairwise((inputs, width, width, 1)))
        self.weights = nn.ParameterList((2 * torch.rand(2, *pair) - 1) / math.sqrt(pair[0]) for pair in pairs)
        self.biases = nn.ParameterList(torch.zeros(2, 1, size) for _, size in pairs)
        self._layers = list(zip(self.weights, self.biases, strict=True))  # a ParameterList is slow to walk

    def forward(self, z: Tensor, action: Tensor, frozen: bool = False) -> Tensor:
        """[..., F], [..., size] -> [2, ...]. If `frozen`, no gradient reaches the weights."""
        x = torch.cat([z, 2 * action], -1).flatten(0, -2).expand(2, -1, -1)
        return self.each(x, frozen).reshape(2, *z.shape[:-1])

    def each(self, x: Tensor, frozen: bool = False) -> Tensor:
        """Each on inputs of its own: [2, B, inputs] -> [2, B, 1]."""
        for layer, (weight, bias) in enumerate(self._layers):
            x = self._activation(x) if layer else x
            x = torch.baddbmm(bias.detach(), x, weight.detach()) if frozen else torch.baddbmm(bias, x, weight)
        return x


class Sac(Head):
    """Soft actor-critic for an action in components. Q is the sum, over those given, of the mean over their items."""

    def __init__(
        self, actors: dict[str, Actor], temperature: float, target_entropy: float, smooth: bool = False
    ) -> None:
        critics = {name: TwinCritic(a.features + a.size, a.width, smooth) for name, a in actors.items()}
        super().__init__(nn.ModuleDict(critics))
        self._actors, self.target_entropy = actors, target_entropy
        self.log_temperature = nn.ParameterDict({name: torch.tensor(math.log(temperature)) for name in actors})

    @torch.no_grad()
    def soft_value(self, z: Components) -> Tensor:
        """[B, 1]: the bracket of eq. 31."""
        return self._sampled_value(self.target, z)[0]

    def critic_loss(self, z: Components, action: Components, wanted: Tensor) -> Tensor:
        """Eq. 32. `wanted` is [B, 1], or [B, n] if each item of a single component has a reward of its own."""
        values = [self.online[name](z[name], action[name]) for name in z]
        value = values[0] if wanted.shape[-1] > 1 else _pooled(values)
        return 2 * _error(value, wanted)

    def actor_loss(self, z: Components) -> Tensor:
        """Eqs. 33 and 34. The encoder learns from the critics alone."""
        value, log_densities = self._sampled_value(self.online, {name: x.detach() for name, x in z.items()})
        loss = -value.mean()
        for name, log_density in log_densities.items():
            shortfall = log_density.detach().mean() / self._actors[name].size + self.target_entropy
            loss = loss - self.log_temperature[name] * shortfall
        return loss

    def _sampled_value(self, critics: nn.ModuleDict, z: Components) -> tuple[Tensor, Components]:
        values, log_densities = [], {}
        for name, features in z.items():
            action, log_densities[name] = self._actors[name].sample(features)
            temperature = self.log_temperature[name].detach().exp()
            values.append(critics[name](features, action, frozen=True) - temperature * log_densities[name])
        return _pooled(values).min(0).values, log_densities


def _pooled(values: list[Tensor]) -> Tensor:
    first, *others = (value.mean(-1, keepdim=True) for value in values)
    return sum(others, first)


def _error(value: Tensor, wanted: Tensor) -> Tensor:
    """The squared error, continued as a straight line past 1, since the interference penalty has no bound."""
    return 2 * functional.huber_loss(value, wanted.expand_as(value))
