"""The shared encoder, with the parts of both heads that act."""

import torch
from torch import Tensor, nn

from netsim_agents.learners.d3qn_sac.flight import MISSION_FEATURES
from netsim_agents.learners.d3qn_sac.guided.beams import link_features
from netsim_agents.learners.d3qn_sac.guided.settings import Settings
from netsim_agents.learners.d3qn_sac.guided.surface import SURFACE_FEATURES
from netsim_agents.learners.d3qn_sac.heads import Actor, DuelingQ


class _Local(nn.Module):
    """Encodes each link or element with the same weights, in the light of the mission."""

    def __init__(self, features: int, mission: int, width: int) -> None:
        super().__init__()
        self.own, self.context = nn.Linear(features, width), nn.Linear(mission, width, bias=False)
        self.size = features + width
        self.context.weight.data *= 0.1

    def forward(self, x: Tensor, mission: Tensor) -> Tensor:
        """[B, ..., F], [B, 1, M] -> [B, ..., size]"""
        context = self.context(mission).reshape(len(x), *[1] * (x.ndim - 2), -1)
        return torch.cat([x, (self.own(x) + context).relu()], -1)


class Policy(nn.Module):
    """No weight belongs to one user, subchannel or element, so their numbers may change after training."""

    def __init__(self, settings: Settings, antennas: int) -> None:
        super().__init__()
        width, local = settings.width, settings.local_width
        size = MISSION_FEATURES + local
        self.mission = nn.Sequential(nn.Linear(MISSION_FEATURES, local), nn.LayerNorm(local), nn.ReLU())
        self.surface = _Local(SURFACE_FEATURES, size, local)
        self.links = _Local(link_features(settings, antennas), size, local)
        self.schedule = DuelingQ(self.links.size, local)
        self.actors = {"flight": Actor(size, width, 2), "surface": Actor(self.surface.size, local, 2)}
        if not settings.compact:
            self.actors["beams"] = Actor(self.links.size, local, 2 * antennas)
        self._registered = nn.ModuleDict(self.actors)

    def encode(self, mission: Tensor) -> Tensor:
        """[B, F] -> [B, 1, M]"""
        return torch.cat([mission, self.mission(mission)], -1)[:, None]


def of_chosen(links: Tensor, choice: Tensor) -> Tensor:
    """The scheduled link's features, or zeros where idle: [B, D, K, F], [B, D] -> [B, D, F]."""
    row = (choice - 1).clamp(min=0)[..., None, None]
    return links.take_along_dim(row, -2)[..., 0, :] * (choice > 0)[..., None]
