"""What `netsim train` needs of a learner, and what it gives one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from netsim.control import Controller
from netsim.control.assignment import Controllers
from netsim.network import Network
from netsim.running import Result, Rollout, rollout
from netsim.running.result import broke_airspace

_FAILED_WORTH = 1e-3  # of a completed mission; above zero, so that checkpoints which complete none are still ranked


@dataclass
class Task:
    """The training worlds. The trainer saves and restores its counters and `rng`, and torch's random state."""

    networks: Sequence[Network]  #: one for each combination of the varied keys
    seed: int  #: the training's seed
    device: str  #: where the learner keeps its tensors
    rng: np.random.Generator  #: the learner's random stream, which resuming restores
    progress: float = 0.0  #: the share of the budget that is spent, for schedules
    episodes: int = 0  #: training episodes handed out so far
    slots: int = 0  #: slots simulated so far, over all episodes

    def draw_network(self) -> Network:
        """One of `networks`, at random."""
        return self.networks[int(self.rng.integers(len(self.networks)))]

    def rollout(
        self,
        controller: Controllers,
        batch: int,
        *,
        repeats: int = 1,
        gradients: bool = False,
        network: Network | None = None,
        watch: Callable[[dict[str, Any]], None] | None = None,
    ) -> Rollout:
        """Run `batch` new episodes, each `repeats` times in a row, in `network` or else a freshly drawn one.

        The engine runs on the torch device if `gradients` is set, and otherwise compiled on the CPU, which is faster.
        """
        network = network or self.draw_network()
        numbers = np.repeat(np.arange(self.episodes, self.episodes + batch), repeats).tolist()
        self.episodes, self.slots = self.episodes + batch, self.slots + len(numbers) * network.slots
        device = self.device if gradients else None
        return rollout(network, controller, episodes=numbers, seed=self.seed, device=device, watch=watch)


class Learner:
    """A training algorithm for `netsim train`. Its constructor takes the options, as keywords with defaults."""

    trains: str  #: the controller that loads the weights: a registered name, or a class in the learner's own file
    default_steps: int | None = None  #: the budget when the user gives none; None means 10 minutes

    def start(self, task: Task) -> None:
        """Build networks and optimisers. Raise netsim.InputError if the scenarios do not fit."""
        raise NotImplementedError

    def step(self, task: Task) -> dict[str, float]:
        """One round of experience and updates, a few seconds at most. What it returns joins the learning curves."""
        raise NotImplementedError

    def controller(self) -> Controller:
        """The current policy as it would be evaluated."""
        raise NotImplementedError

    def weights(self) -> dict[str, Any]:
        """What the controller loads from its `weights=` file: tensors, numbers, strings, lists and dicts only."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """All that resuming needs, such as optimisers and buffers, in the same plain types."""
        raise NotImplementedError

    def restore(self, state: dict[str, Any]) -> None:
        """Called after `start`, when resuming."""
        raise NotImplementedError

    def score(self, result: Result) -> float:
        """Picks the best checkpoint. By default: efficiency, or else rate, less violations and failed missions."""
        summary = result.summary
        value = summary["energy_efficiency_bit_per_j"] or summary["sum_rate_bps"]
        completed = summary["completed"] + _FAILED_WORTH * (1 - summary["completed"])
        lawful = 1 - (1 - _FAILED_WORTH) * float(broke_airspace(result.figures).mean())
        return value * (1 - (summary["pu_violation_rate"] or 0)) * completed * lawful
