"""Trains `gnn` by REINFORCE, with the other samples of the same drop as each one's baseline."""

import math
from typing import Any

import numpy as np
import torch

from netsim import Action, Controller, InputError, Observation, Setup
from netsim.errors import require_whole
from netsim.learning import Learner, Task
from netsim.physics.arrays import put, to_numpy
from netsim_agents.guards import Protection
from netsim_agents.learners.descent import descend
from netsim_agents.learners.gnn.agent import Gnn, allocated_stations
from netsim_agents.learners.gnn.graph import Graph
from netsim_agents.learners.gnn.policy import layer_shapes, logits
from netsim_agents.learners.gnn.sampling import Samples, allocate
from netsim_agents.learners.reinforce import advantages, head_terms
from netsim_agents.rules.link_gains import LinkGains


class _Observer(Controller):
    """Sends nothing, and keeps the newest problem that the reports pose."""

    controls = ("radio",)
    batched = True
    gains: LinkGains

    def reset(self, setup: Setup) -> None:
        self._guard = Protection(setup)

    def act(self, obs: Observation) -> Action:
        self.gains = LinkGains.of(self._guard, obs, self._guard.forecaster(obs))
        return Action()


class GnnLearner(Learner):
    """A step takes new drops with about `links` secondary links in all, and allocates each `samples` times.

    The learning rate and the `entropy` bonus fade to 0 over the budget.
    """

    trains = "gnn"
    default_steps = 1000

    def __init__(
        self, width: int = 32, links: int = 64, samples: int = 8, learning_rate: float = 3e-3, entropy: float = 0.2
    ) -> None:
        require_whole("width", width, 1, 1024)
        require_whole("links", links, 1, 1024)
        require_whole("samples", samples, 2, 1024)
        if not (0 < learning_rate <= 1 and 0 <= entropy < math.inf):
            raise InputError("learning_rate must be above 0 and at most 1, and entropy at least 0")
        self._width, self._links, self._samples = width, links, samples
        self._learning_rate, self._entropy = learning_rate, entropy

    def start(self, task: Task) -> None:
        for network in task.networks:
            allocated_stations(network, np.flatnonzero(network.stations.commanded))
        self._layers = {}
        for name, shape in layer_shapes(self._width).items():
            layer = torch.randn(shape) * math.sqrt(2 / shape[0]) * (name != "score")
            layer[-1] = 0
            self._layers[name] = layer.to(task.device).requires_grad_()
        self._optimiser = torch.optim.Adam(self._layers.values(), self._learning_rate)

    def step(self, task: Task) -> dict[str, float]:
        network, observer = task.draw_network(), _Observer()
        stations = allocated_stations(network, np.flatnonzero(network.stations.commanded))
        users = network.users
        by_station = np.bincount(users.station[users.secondary], users.max_subchannels[users.secondary])
        links = by_station.clip(0, network.subchannels).sum()
        task.rollout(observer, math.ceil(self._links / links), network=network)
        samples = allocate(
            {name: to_numpy(layer) for name, layer in self._layers.items()},
            network,
            stations,
            observer.gains,
            self._samples,
            lambda _, rows, options: task.rng.gumbel(size=(len(rows), options)),
            keep=True,
        )
        curves = {"reward": float(samples.value.mean())}
        return curves | self._update(samples, task) if samples.choices else curves

    def _update(self, samples: Samples, task: Task) -> dict[str, float]:
        turns, taken = zip(*samples.choices, strict=True)
        advantage = advantages(samples.value.reshape(1, -1), self._samples)[0]
        credit = put(advantage[np.concatenate([turn.episode for turn in turns])].astype(np.float32), task.device)
        graph = Graph.joined([turn.graph for turn in turns], task.device)
        chosen, entropy, _ = head_terms(logits(self._layers, graph), np.concatenate(taken), graph.rows >= 0)
        left = 1 - task.progress
        # Noise in the gradient grows as the root of the turns; this keeps large and small networks on a par.
        loss = -(credit * chosen + self._entropy * left * entropy).sum() / math.sqrt(len(chosen) * len(advantage))
        descend(self._optimiser, loss, self._learning_rate * left, clip=True)
        return {"loss": loss.item(), "entropy": entropy.mean().item()}

    def controller(self) -> Controller:
        """With one sample, so that the curves and the best checkpoint judge the network and not the search."""
        return Gnn(self.weights(), samples=1)

    def weights(self) -> dict[str, Any]:
        return {name: layer.detach().cpu().clone() for name, layer in self._layers.items()}

    def state(self) -> dict[str, Any]:
        return {"layers": self.weights(), "optimiser": self._optimiser.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, layer in self._layers.items():
            layer.data.copy_(state["layers"][name])
        self._optimiser.load_state_dict(state["optimiser"])
