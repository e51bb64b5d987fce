"""Three encoders of the same inputs, under the same three dense layers and two softmax heads."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from netsim_agents.learners.policy_gradient.settings import Settings
from netsim_agents.learners.policy_gradient.state import Shape, State

SHARING_GAIN = 4.0  # so that links learn whom to avoid before they settle on fixed blocks


class GraphLayer(nn.Module):
    """A spectral filter of order 1, relu(x theta_0 + L x theta_1): [B, U, F], [B, U, U] -> [B, U, width]."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.theta = nn.Linear(2 * features, width)

    def forward(self, signal: Tensor, laplacian: Tensor) -> Tensor:
        return self.theta(torch.cat([signal, laplacian @ signal], -1)).relu()


class GraphEncoder(nn.Module):
    def __init__(self, users: int, features: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(GraphLayer, [features, *widths], widths))
        self.size = users * widths[-1]

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        degree = edges.sum(-1)
        laplacian = (degree.diag_embed() - edges) / (1 + degree[..., None])  # scaled, so that size does not grow with U
        for layer in self.layers:
            features = layer(features, laplacian)
        return features.flatten(1)


class DenseEncoder(nn.Module):
    """The state as one vector, through layers as wide as all the graph's vertices together."""

    def __init__(self, users: int, features: int, widths: Sequence[int]) -> None:
        super().__init__()
        sizes = [users * width for width in (features, *widths)]
        self.layers, self.size = _with_relu(map(nn.Linear, sizes, sizes[1:])), sizes[-1]

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        return self.layers(features.flatten(1))


class ImageEncoder(nn.Module):
    """The state as an image with a row for each link, through 3 x 3 convolutions of stride 2."""

    def __init__(self, users: int, features: int, widths: Sequence[int]) -> None:
        super().__init__()
        pairs = zip([1, *widths], widths, strict=False)
        self.layers = _with_relu(nn.Conv2d(before, after, 3, stride=2, padding=1) for before, after in pairs)
        self.size = self.layers(torch.zeros(1, users, features)).numel()

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        return self.layers(features[:, None]).flatten(1)


ENCODERS: dict[str, Any] = {"gcn-pg": GraphEncoder, "mlp-pg": DenseEncoder, "cnn-pg": ImageEncoder}


class PolicyNetwork(nn.Module):
    """State -> each link's logits for its block [B, U, D + 1], the last being idle, and for its level [B, U, K].

    A third output, [B, U, U], is added to link i's logit for the block that an earlier link j has just taken.
    It is zero unless `sharing` is set.
    """

    def __init__(self, kind: str, shape: Shape, settings: Settings) -> None:
        super().__init__()
        self._users, self.settings, hidden = sum(shape.users), settings, settings.hidden
        self._heads = [shape.blocks + 1, shape.levels, self._users]
        self.encoder = ENCODERS[kind](self._users, shape.features + self._users * settings.distances, settings.widths)
        self.dense = _with_relu([nn.Linear(self.encoder.size, hidden), nn.Linear(hidden, hidden)])
        self.output = nn.Linear(hidden, self._users * sum(self._heads))

    def forward(self, state: State) -> tuple[Tensor, ...]:
        settings, device = self.settings, self.output.weight.device
        features = np.concatenate([state.features, state.distances], -1) if settings.distances else state.features
        inputs = (torch.as_tensor(array, device=device) for array in (features, state.edges * settings.edges))
        logits = self.output(self.dense(self.encoder(*inputs)))
        block, level, sharing = logits.unflatten(1, (self._users, -1)).split(self._heads, -1)
        return block, level, sharing.tril(-1) * (SHARING_GAIN * settings.sharing)


def _with_relu(layers: Iterable[nn.Module]) -> nn.Sequential:
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))
