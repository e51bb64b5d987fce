"""The flight policy's network. torch trains it, and a kernel runs the same formula on a frozen copy of its weights."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from netsim.compiled import formula, in_kernels, lean_formula
from netsim.physics.arrays import Array, put, to_numpy
from netsim.physics.kinematics import clipped
from netsim_agents.learners.planner.features import AIM_FEATURES, FLIGHT_FEATURES, PLACE_FEATURES, View, spare, tanh

_LOOP = 2 * math.pi  # the time that the tightest loop takes


class FrozenPolicy(NamedTuple):
    layers: tuple[np.ndarray, ...]  # [inputs + 1, outputs] each, with the bias in the last row
    aimed: bool


class Policy(nn.Module):
    """Gives the push along the velocity and across it, as shares of the acceleration limit: View -> [B, 2].

    `trim` corrects the trunk once there is no time left for a loop. It alone is tuned by gradients, which say nothing
    useful about how many loops to fly, and would spoil long missions if they could change that.
    """

    def __init__(self, width: int, aimed: bool = False) -> None:
        super().__init__()
        self.aimed, half, own = aimed, width // 2, FLIGHT_FEATURES + aimed * AIM_FEATURES
        self.user = _layers(PLACE_FEATURES, half, half)
        self.context = nn.Linear(own, half)
        self.trunk = _layers(own + 2 * half, width, width, width, 2)
        self.trim = _layers(own + 2 * half, half, 2)
        self.layers = tuple(layer for layer in self.modules() if isinstance(layer, nn.Linear))
        for values in self.layers[-1].parameters():
            nn.init.zeros_(values)

    def forward(self, view: View) -> Tensor:
        weight = self.context.weight
        own, users, wanting = (put(x, weight.device).to(weight.dtype) for x in view)
        trunk, trim = heads(self.layers, own, users, wanting)
        return push(trunk, trim, own.T[..., None])

    def frozen(self) -> FrozenPolicy:
        """The arrays keep torch's alignment in memory, which speeds their loops."""
        tables = (torch.vstack([layer.weight.T, layer.bias]).float().contiguous() for layer in self.layers)
        return FrozenPolicy(tuple(map(to_numpy, tables)), self.aimed)


def _layers(*sizes: int) -> nn.ModuleDict:
    """Checkpoints know them by even numbers."""
    return nn.ModuleDict({str(2 * index): nn.Linear(*pair) for index, pair in enumerate(pairwise(sizes))})


@formula
def heads(layers: Any, own: Array, users: Array, wanting: Array) -> tuple[Array, Array]:
    """The trunk's and the trim's outputs, [B, 2] each, from a `View`'s fields."""
    user_in, user_out, context, first, second, third, last, trim_in, trim_out = layers
    each = _dense(_silu(_dense(users.reshape(-1, PLACE_FEATURES), user_in)), user_out)
    seen = _pooled(own, each.reshape(len(own), -1, each.shape[1]), _dense(own, context), wanting)
    trunk = _dense(_silu(_dense(_silu(_dense(_silu(_dense(seen, first)), second)), third)), last)
    return trunk, _dense(_silu(_dense(seen, trim_in)), trim_out)


def _dense_loop(x: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """On so few rows, this takes a third of the time of BLAS, which first repacks the weights."""
    y, inputs = np.empty((len(x), layer.shape[1]), x.dtype), x.shape[1]
    for row in range(len(y)):
        for unit in range(y.shape[1]):
            y[row, unit] = layer[inputs, unit]
    for first in range(0, inputs - 7, 8):
        _add_inputs(y, x, layer, first, 8)
    for first in range(inputs - inputs % 8, inputs):
        _add_inputs(y, x, layer, first, 1)
    return y


@lean_formula
def _add_inputs(y: np.ndarray, x: np.ndarray, layer: np.ndarray, first: int, count: int) -> None:
    for row in range(len(y)):
        values, weights = x[row, first:], layer[first:]
        for unit in range(y.shape[1]):
            total = y[row, unit]
            for index in range(count):
                total += values[index] * weights[index, unit]
            y[row, unit] = total


@in_kernels(_dense_loop)
def _dense(x: Tensor, layer: nn.Linear) -> Tensor:
    return layer(x)


def _silu_loop(x: np.ndarray) -> np.ndarray:
    """In place. exp(-x) is a short series to the power of 64, which vectorises as a call of `exp` does not."""
    values = x.reshape(-1)
    for index in range(len(values)):
        small = clipped(values[index] / -64, -0.5, 0.5)
        values[index] /= 1 + (1 + small * (1 + small * (1 / 2 + small * (1 / 6 + small / 24)))) ** 64
    return x


@in_kernels(_silu_loop)
def _silu(x: Tensor) -> Tensor:
    return nn.functional.silu(x)


def _pooled_loop(own: np.ndarray, each: np.ndarray, context: np.ndarray, wanting: np.ndarray) -> np.ndarray:
    features, units = own.shape[1], context.shape[1]
    seen = np.zeros((len(own), features + 2 * units), own.dtype)
    for row in range(len(own)):
        for feature in range(features):
            seen[row, feature] = own[row, feature]
        most, mean, share = seen[row, features:], seen[row, features + units :], 1 / wanting[row].sum()
        for user in range(wanting.shape[1]):
            for unit in range(units if wanting[row, user] else 0):
                value = max(each[row, user, unit] + context[row, unit], 0)
                most[unit], mean[unit] = max(most[unit], value), mean[unit] + share * value
    return seen


@in_kernels(_pooled_loop)
def _pooled(own: Tensor, each: Tensor, context: Tensor, wanting: Tensor) -> Tensor:
    """`own`, and then each unit's maximum and mean over the users who want data."""
    each = (each + context[:, None]).relu() * wanting[..., None]
    return torch.cat([own, each.max(1).values, each.sum(1) / wanting.sum(1, keepdim=True).clamp(min=1)], 1)


@formula
def push(trunk: Array, trim: Array, own: Array) -> Array:
    """From one output of each head, and the features [F, ...]."""
    return tanh(trunk + clipped(_LOOP - spare(own), 0.0, 1.0) * trim)
