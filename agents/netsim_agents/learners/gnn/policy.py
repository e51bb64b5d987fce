"""The network, on NumPy for acting and on torch for gradients."""

import numpy as np

from netsim.compiled import kernel
from netsim.physics.arrays import Array, at_least, is_numpy, join, namespace
from netsim_agents.learners.gnn.edges import BITS
from netsim_agents.learners.gnn.graph import HOLDER_FEATURES, OPTION_FEATURES, RIVAL_FEATURES, Graph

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

    def product(name: str, x: Array) -> Array:
        return x.reshape(-1, x.shape[-1]) @ layers[name][:-1]

    def dense(name: str, x: Array) -> Array:
        return _rectified(product(name, x), layers[name])

    rivals = _summed(product("rival_messages", dense("rivals", graph.rivals)), layers["rival_messages"], graph.rivals)
    holders = _summed(product("holders", graph.holders), layers["holders"], graph.holders)
    states = dense("states", dense("options", join([graph.options, rivals, holders], -1)))
    allowed, width, compare = graph.rows >= 0, states.shape[-1], layers["compare"]
    rows = xp.where(allowed, graph.rows, graph.rows[:, -1:])  # repeats of passing leave the maximum as it is
    user = xp.max(states[rows], axis=1) @ compare[width:-1]
    compared = (states @ compare[:width])[rows] + user[:, None]  # [T, O, H]
    score = product("score", _rectified(compared.reshape(-1, width), compare)) + layers["score"][-1]
    return xp.where(allowed, score.reshape(rows.shape) + graph.options[rows, 0] * _PRIOR, MASKED)


def _rectified(products: Array, layer: Array) -> Array:
    """[N, outputs]: with the layer's bias, and no lower than 0. It may use up `products`."""
    if not is_numpy(products):
        return at_least(products + layer[-1], 0.0)
    _rectify((), products, layer)
    return products


def _summed(products: Array, layer: Array, edges: Array) -> Array:
    """[C, outputs]: half the sum of the `_rectified` messages along each option's edges [C, N, ...], but padding."""
    if not is_numpy(products):
        return (_rectified(products, layer).reshape(*edges.shape[:2], -1) * edges[..., :1]).sum(1) / 2
    totals = np.zeros((len(edges), products.shape[1]), products.dtype)
    _add_messages((), totals, products, layer, edges)
    return totals


@kernel
def _add_messages(totals: np.ndarray, products: np.ndarray, layer: np.ndarray, edges: np.ndarray) -> None:
    for option in range(len(edges)):
        for edge in range(edges.shape[1]):
            row, share = option * edges.shape[1] + edge, edges[option, edge, 0] / np.float32(2)
            for column in range(products.shape[1]):
                totals[option, column] += at_least(products[row, column] + layer[-1, column], np.float32(0)) * share


@kernel
def _rectify(products: np.ndarray, layer: np.ndarray) -> None:
    for row in range(products.shape[0]):
        for column in range(products.shape[1]):
            products[row, column] = at_least(products[row, column] + layer[-1, column], np.float32(0))
