"""One encoder, the D3QN head, one actor and its twin critics. The paper leaves their layers open."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from netsim_agents.learners.d3qn_sac.heads import TwinCritic, perceptron, squashed_gaussian
from netsim_agents.learners.d3qn_sac.paper.settings import Settings
from netsim_agents.learners.d3qn_sac.paper.state import MOTION_FEATURES, item_features

# The range of each part's log standard deviation. One temperature serves all, and would leave flight no exploration.
_LOG_STD = {"flight": (-1.7, 0.0), "beams": (-4.5, -1.5), "surface": (-3.0, 0.0)}
_ITEMS = {"beams": "subcarriers", "surface": "elements"}


class Encoded(NamedTuple):
    whole: Tensor  # [B, W]
    items: dict[str, Tensor]  # users, subcarriers and elements: [B, n, L]

    def detach(self) -> "Encoded":
        return Encoded(self.whole.detach(), {name: x.detach() for name, x in self.items.items()})


class Encoder(nn.Module):
    def __init__(self, features: dict[str, int], width: int, local: int) -> None:
        super().__init__()
        self.items = nn.ModuleDict({name: nn.Linear(size, local) for name, size in features.items()})
        self.whole = nn.Linear(MOTION_FEATURES + len(features) * local, width - MOTION_FEATURES)

    def forward(self, state: dict[str, Tensor]) -> Encoded:
        items = {name: layer(state[name]).relu() for name, layer in self.items.items()}
        pooled = torch.cat([state["motion"], *(x.mean(-2) for x in items.values())], -1)
        return Encoded(torch.cat([state["motion"], self.whole(pooled).relu()], -1), items)


class ScheduleQ(nn.Module):
    """Eq. 27 for a whole schedule, whose advantage is the mean of its subcarriers'. So its argmax is theirs."""

    def __init__(self, width: int, local: int) -> None:
        super().__init__()
        self.value, self.user = perceptron(width, width, 1), nn.Linear(local, local + 1)
        self.user.weight.data *= 0.1

    def forward(self, z: Encoded, allowed: Tensor) -> Tensor:
        """[B, D, 1 + K], with idle first and -inf where a user is masked. A schedule's Q is the mean of its entries."""
        allowed = functional.pad(allowed, (1, 0), value=True)[..., None]
        keys = functional.pad(self.user(z.items["users"]), (0, 0, 1, 0))
        keys = keys - (keys * allowed).sum(-2, keepdim=True) / allowed.sum(-2, keepdim=True)
        offsets = torch.where(allowed, keys[..., :1] + self.value(z.whole)[..., None], -math.inf)
        return offsets.mT + z.items["subcarriers"] @ keys[..., 1:].mT


class JointActor(nn.Module):
    """One Gaussian over the acceleration, every subcarrier's beam and every element's coefficient."""

    def __init__(self, sizes: dict[str, int], width: int, local: int) -> None:
        super().__init__()
        self._sizes = sizes
        self.whole = perceptron(width, width, width, 2 * sum(sizes.values()))
        self.items = nn.ModuleDict({part: nn.Linear(local, sizes[part], bias=False) for part in _ITEMS})
        for weight in self.items.parameters():
            weight.data *= 0.1

    def forward(self, z: Encoded) -> dict[str, tuple[Tensor, Tensor]]:
        """Each part's mean and log standard deviation, [B, n, size]."""
        outputs, found = self.whole(z.whole)[:, None].split([2 * size for size in self._sizes.values()], -1), {}
        for part, output in zip(self._sizes, outputs, strict=True):
            (mean, spread), (low, high) = output.chunk(2, -1), _LOG_STD[part]
            if part in _ITEMS:
                mean = mean + self.items[part](z.items[_ITEMS[part]])
            found[part] = mean, low + (high - low) * spread.sigmoid()
        return found

    def mode(self, z: Encoded) -> dict[str, Tensor]:
        return {part: mean.tanh() for part, (mean, _) in self(z).items()}

    def sample(self, z: Encoded) -> tuple[dict[str, Tensor], Tensor]:
        """An action, and its log density [B], summed over all its numbers."""
        draws = {part: squashed_gaussian(*moments) for part, moments in self(z).items()}
        log_density = torch.cat([density for _, density in draws.values()], -1).sum(-1)
        return {part: action for part, (action, _) in draws.items()}, log_density


class JointCritics(nn.Module):
    """Two critics, each of the whole state and the whole continuous action."""

    def __init__(self, sizes: dict[str, int], width: int, local: int) -> None:
        super().__init__()
        self.items = nn.ModuleDict({part: nn.Linear(local + sizes[part], 2 * local) for part in _ITEMS})
        self.whole = TwinCritic(width + sizes["flight"] + len(_ITEMS) * local, width)

    def forward(self, z: Encoded, action: dict[str, Tensor], frozen: bool = False) -> Tensor:
        """[2, B]. If `frozen`, no gradient reaches the weights."""
        inputs = [torch.cat([z.whole, 2 * action["flight"][:, 0]], -1).expand(2, -1, -1)]
        for part, layer in self.items.items():
            weights = (x.detach() if frozen else x for x in layer.parameters())
            gain = 8 if part == "beams" else 1  # beams that keep the interference limit are small
            x = functional.linear(torch.cat([z.items[_ITEMS[part]], gain * action[part]], -1), *weights)
            inputs.append(x.relu().mean(-2).unflatten(-1, (2, -1)).transpose(0, 1))
        return self.whole.each(torch.cat(inputs, -1), frozen)[..., 0]


class Policy(nn.Module):
    def __init__(self, settings: Settings, antennas: int, users: int) -> None:
        super().__init__()
        self.widths = settings.width + MOTION_FEATURES, settings.local_width
        self.action_sizes = {"flight": 2, "beams": 2 * antennas, "surface": 2}
        self.encoder = Encoder(item_features(antennas, users), *self.widths)
        self.schedule, self.actor = ScheduleQ(*self.widths), JointActor(self.action_sizes, *self.widths)
