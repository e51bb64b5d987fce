"""The controllers, after "A Graph Convolutional Network-Based Deep Reinforcement Learning Approach for Resource
Allocation in a Cognitive Radio Network"."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from netsim import Action, Controller, InputError, Network, Observation, Setup
from netsim.learning.checkpoint import load_checkpoint
from netsim.physics.arrays import like, to_numpy
from netsim_agents.common.weights import chosen_weights
from netsim_agents.guards import Protection
from netsim_agents.learners.descent import seeded
from netsim_agents.learners.policy_gradient.networks import PolicyNetwork
from netsim_agents.learners.policy_gradient.settings import Settings, first_release
from netsim_agents.learners.policy_gradient.state import Shape, observe
from netsim_agents.learners.policy_gradient.survey import Survey
from netsim_agents.rules.link_gains import level_table_w


@dataclass(frozen=True)
class Choice:
    """One decision, by vertex."""

    logits: tuple[torch.Tensor, ...]  # for blocks [B, U, D + 1], given the earlier links' choices, and levels [B, U, K]
    allowed: np.ndarray  # [B, U, D + 1]
    block: np.ndarray  # [B, U]; D is idle
    level: np.ndarray  # [B, U]
    asked: Action  # before the guard


class Fitted(NamedTuple):
    """A network, and what it was made for."""

    policy: PolicyNetwork
    shape: Shape
    settings: Settings


class PolicyAgent(Controller):
    """Gives every user a block and a level. Without `weights` or `trained` it draws from an untrained network.

    `guard` and `sample` default to the training's guard and the likeliest action; untrained, both default to true.
    """

    controls = ("radio",)
    batched = True
    kind = "policy gradient"  # the name of a subclass, and of its checkpoints

    def __init__(
        self, weights: str | None = None, guard: bool | None = None, sample: bool | None = None, trained: bool = False
    ) -> None:
        if not all(value is None or isinstance(value, bool) for value in (guard, sample, trained)):
            raise InputError(f"{self.kind}: guard, sample and trained must be true or false")
        if path := chosen_weights(self.kind, weights, trained):
            # Weights are tied to one shape, so several ship.
            self.files = (path, *sorted(path.parent.glob(f"{path.stem}-*.pt"))) if trained else (path,)
        self._guarded, self._samples = guard, path is None if sample is None else sample
        self._trained, self.untrained = [self._load(file) for file in self.files], path is None

    def _load(self, file: Path) -> Fitted:
        content = load_checkpoint(file, self.kind)
        try:
            settings, shape = Settings(**first_release(self.kind) | content["settings"]), Shape(**content["shape"])
            policy = new_policy(self.kind, shape, settings)
            policy.load_state_dict(content["parameters"])
        except (KeyError, TypeError, RuntimeError):
            raise InputError(f"{file}: its contents are not those of a {self.kind} checkpoint") from None
        return Fitted(policy, shape, settings)

    def use(self, policy: PolicyNetwork, shape: Shape, settings: Settings) -> None:
        """Act by this network, which is not copied."""
        self._trained, self.untrained = [Fitted(policy, shape, settings)], False

    def _fitted(self, network: Network) -> Fitted:
        shape = Shape.of(network)
        for fitted in self._trained or [Fitted(new_policy(self.kind, shape, Settings()), shape, Settings())]:
            if fitted.shape == shape:
                return fitted
        known = " and for ".join(str(fitted.shape) for fitted in self._trained)
        raise InputError(f"it was trained for {known}, but {network.scenario.name} has {shape}")

    def reset(self, setup: Setup) -> None:
        network = setup.network
        self._policy, _, self._settings = self._fitted(network)
        if set(network.devices("radio").values()) - set(setup.stations.tolist()):
            raise InputError("it is one central controller, and must command every station")
        self._station = np.sort(network.users.station[~network.users.listener])  # of each vertex
        self._amplitudes = np.sqrt(level_table_w(network, np.flatnonzero(network.stations.commanded)))
        self._guard = None
        if self._settings.guard if self._guarded is None else self._guarded:
            self._guard = Protection(setup)
            self._guard.forecaster = Survey(setup)

    def act(self, obs: Observation) -> Action:
        with torch.no_grad():
            return self.guarded(obs, self.choose(obs).asked)

    def uniform(self, *shape: int) -> np.ndarray:
        return self.setup.draws.uniform(*shape)

    def choose(self, obs: Observation) -> Choice:
        state = observe(obs, self._settings.nearest_first)
        logits = self._policy(state)
        block_scores, level_scores = map(self._scores, logits[:2])
        block, allowed, taken = self._hand_out(block_scores, to_numpy(logits[2]), state.wanting)
        level = level_scores.argmax(-1)
        block_logits = logits[0] + logits[2] @ torch.as_tensor(taken, device=logits[0].device)
        return Choice((block_logits, logits[1]), allowed, block, level, self.command(obs, state.user, block, level))

    def command(self, obs: Observation, user: np.ndarray, block: np.ndarray, level: np.ndarray) -> Action:
        """From each vertex's user, block and level, [B, U] each."""
        network = obs.network
        # Idle links land on one more block, which is then cut off.
        shape = len(block), len(network.stations), network.subchannels + 1
        schedule, beams = np.full(shape, -1), np.zeros((*shape, network.antennas), network.propagation.complex)
        places = np.arange(len(block))[:, None], self._station, block
        schedule[places], beams[*places, 0] = user, self._amplitudes[self._station, level]
        schedule, beams = (
            like(array[:, :, :-1].reshape(issued.shape), issued)
            for array, issued in ((schedule, obs.issued.schedule), (beams, obs.issued.beams))
        )
        return Action(schedule=schedule, beams=beams)

    def guarded(self, obs: Observation, asked: Action) -> Action:
        if self._guard is None:
            return asked
        schedule, beams = self._guard(obs, asked.schedule, asked.beams)
        return Action(schedule=schedule, beams=beams)

    def _scores(self, logits: torch.Tensor) -> np.ndarray:
        """With Gumbel noise added, the highest score among any of the choices is a draw from their softmax."""
        scores = to_numpy(logits)
        return scores - np.log(-np.log(self.uniform(*scores.shape[1:]))) if self._samples else scores

    def _hand_out(self, scores: np.ndarray, sharing: np.ndarray, wanting: np.ndarray) -> tuple[np.ndarray, ...]:
        """Links choose in turn among their station's free blocks. A primary one idles only if none is left."""
        stations, rows = self.setup.network.stations, np.arange(len(scores))
        block, allowed = np.empty(wanting.shape, int), np.empty(scores.shape, bool)
        free = np.ones((len(stations), len(scores), scores.shape[-1]), bool)
        taken = np.zeros(scores.shape, np.float32)
        for vertex, station in enumerate(self._station):
            own = scores[:, vertex] + (sharing[:, vertex, None] @ taken)[:, 0]
            options = free[station] & wanting[:, vertex, None]
            options[:, -1] = ~options[:, :-1].any(1) if stations.primary[station] else True
            allowed[:, vertex], block[:, vertex] = options, np.where(options, own, -np.inf).argmax(1)
            free[station, rows, block[:, vertex]] = False
            taken[rows, vertex, block[:, vertex]] = block[:, vertex] < scores.shape[-1] - 1
        return block, allowed, taken


def new_policy(kind: str, shape: Shape, settings: Settings, seed: int = 0) -> PolicyNetwork:
    with seeded(seed):
        return PolicyNetwork(kind, shape, settings)


class GcnPg(PolicyAgent):
    """Blocks and power levels from a graph network over the links, learnt by policy gradient."""

    kind = "gcn-pg"


class MlpPg(PolicyAgent):
    """As gcn-pg, with dense layers in place of the graph's."""

    kind = "mlp-pg"


class CnnPg(PolicyAgent):
    """As gcn-pg, with image convolutions in place of the graph's layers."""

    kind = "cnn-pg"
