"""The start and the steps of gradient descent, as every learner takes them."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Networks that are made within start from this seed, and torch's own stream stays where it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor, learning_rate: float, clip: bool = False) -> None:
    """One step. With `clip`, a gradient longer than 1 is cut to that length."""
    (group,) = optimiser.param_groups
    group["lr"] = learning_rate
    optimiser.zero_grad()
    loss.backward()
    if clip:
        torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
    optimiser.step()
