"""REINFORCE with a baseline, apart from any world."""

import numpy as np
import torch
from torch import Tensor

from netsim.physics.arrays import Array


def returns_to_go(rewards: np.ndarray, discount: float) -> np.ndarray:
    """G[t] = r[t] + discount G[t + 1]: [T, ...] -> [T, ...]."""
    returns = rewards.astype(float)
    for slot in reversed(range(len(rewards) - 1)):
        returns[slot] += discount * returns[slot + 1]
    return returns


def advantages(returns: np.ndarray, repeats: int) -> np.ndarray:
    """Each return less the mean of the tries in its world, over their spread: [T, worlds x repeats] -> the same.

    A world's luck is common to its tries, so it cancels, and no critic is needed.
    """
    by_world = returns.reshape(len(returns), -1, repeats)
    ahead = (by_world - by_world.mean(-1, keepdims=True)).reshape(returns.shape)
    return ahead / (ahead.std() + 1e-3 * abs(returns).mean() + 1e-12)


def head_terms(logits: Tensor, chosen: np.ndarray, allowed: Array) -> tuple[Tensor, Tensor, Tensor]:
    """A softmax's log-probability of the choice, its entropy, and its mean log-probability over what is allowed.

    The last is the bonus for exploring. Unlike the entropy's, its gradient lasts when a choice has all but died out.
    [..., N], [...], [..., N] -> [...] each
    """
    mask = torch.as_tensor(allowed, device=logits.device)
    log_p = logits.masked_fill(~mask, -1e4).log_softmax(-1)
    picked = log_p.gather(-1, torch.as_tensor(chosen[..., None], device=logits.device))[..., 0]
    return picked, -(log_p.exp() * log_p).sum(-1), (log_p * mask).sum(-1) / mask.sum(-1)
