"""The network, on NumPy for acting and on torch for gradients, and the allocations that it makes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from netsim import Network
from netsim.compiled import kernel
from netsim.physics.arrays import Array, at_least, is_numpy, join, namespace
from netsim_agents.learners.gnn.edges import BITS
from netsim_agents.learners.gnn.graph import (
    HOLDER_FEATURES,
    OPTION_FEATURES,
    RIVAL_FEATURES,
    Graph,
    Turn,
    next_turn,
)
from netsim_agents.rules.allocation import Allocation
from netsim_agents.rules.link_gains import LinkGains

Layers = dict[str, Array]  # [inputs + 1, outputs] each; the last row is the bias
MASKED = -1e9  # a logit; -inf would put NaN in the entropy's gradient
_PRIOR = 0.7 * BITS  # the logit of a unit of immediate gain


def layer_shapes(width: int) -> dict[str, tuple[int, int]]:
    inputs = {
        "rivals": RIVAL_FEATURES,
        "rival_messages": width,
        "holders": HOLDER_FEATURES,
        "options": OPTION_FEATURES + 2 * width,
        "states": 2 * width,
        "compare": 2 * width,
    }
    return {name: (count + 1, 2 * width if name == "options" else width) for name, count in inputs.items()} | {
        "score": (width + 1, 1)
    }


def logits(layers: Layers, graph: Graph) -> Array:
    """[T, O]. Messages go from neighbours to options, from options to their user, and back.

    The network corrects each option's immediate gain, so with a last layer of zero the likeliest option is greedy's.
    """
    xp = namespace(graph.options)

    def dense(name: str, x: Array) -> Array:
        return _rectified(x @ layers[name][:-1], layers[name])

    def summed(edges: Array, *names: str) -> Array:
        messages = edges.reshape(-1, edges.shape[-1])
        for name in names:
            messages = dense(name, messages)
        return (edges[:, None, :, 0] / 2 @ messages.reshape(*edges.shape[:2], -1))[:, 0]

    heard = [graph.options, summed(graph.rivals, "rivals", "rival_messages"), summed(graph.holders, "holders")]
    allowed = graph.rows >= 0
    rows = xp.where(allowed, graph.rows, graph.rows[:, -1:])  # repeats of passing leave the maximum as it is
    states = dense("states", dense("options", join(heard, -1)))[rows]  # [T, O, H]
    width, compare = states.shape[-1], layers["compare"]
    compared = states @ compare[:width] + xp.max(states, axis=1, keepdims=True) @ compare[width:-1]
    score = _rectified(compared.reshape(-1, width), compare) @ layers["score"][:-1, 0] + layers["score"][-1]
    return xp.where(allowed, score.reshape(rows.shape) + graph.options[rows, 0] * _PRIOR, MASKED)


def _rectified(products: Array, layer: Array) -> Array:
    """[N, outputs]: with the layer's bias, and no lower than 0. It may use up `products`."""
    if not is_numpy(products):
        return at_least(products + layer[-1], 0.0)
    _rectify((), products, layer)
    return products


@kernel
def _rectify(products: np.ndarray, layer: np.ndarray) -> None:
    for row in range(products.shape[0]):
        for column in range(products.shape[1]):
            products[row, column] = at_least(products[row, column] + layer[-1, column], np.float32(0))


@dataclass(frozen=True)
class Samples:
    """N allocations for each of B episodes, those of an episode together."""

    allocation: Allocation
    value: np.ndarray  # [B, N]: the weighted sum of secondary spectral efficiency
    choices: list[tuple[Turn, np.ndarray]]  # every turn and the options taken, if they were kept


def allocate(
    layers: Layers,
    network: Network,
    stations: np.ndarray,
    gains: LinkGains,
    count: int,
    noise: Callable[[int, np.ndarray, int], np.ndarray],
    keep: bool = False,
) -> Samples:
    """`noise(turn number, rows of B N, O)` -> [rows, O] joins the logits: Gumbel to sample, or 0 for the likeliest."""
    allocation, choices, number = Allocation(network, stations, gains, copies=count), [], 0
    allocation.open()
    weight = network.users.weight / network.users.weight[network.users.secondary].mean()
    while turn := next_turn(allocation, weight):
        scores = logits(layers, turn.graph)
        option = (scores + noise(number, turn.episode, scores.shape[1])).argmax(1)
        place, level = np.divmod(option, allocation.levels_w.shape[1])
        allocation.add(turn.episode, turn.subchannels[np.arange(len(place)), place], turn.user, level)
        if keep:
            choices.append((turn, option))
        number += 1
    value = (allocation.efficiency() * network.users.weight[allocation.user]).sum((1, 2))
    return Samples(allocation, value.reshape(-1, count), choices)
