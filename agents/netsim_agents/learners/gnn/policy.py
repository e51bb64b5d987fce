"""The network, on NumPy for acting and on torch for gradients, and the allocations that it makes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from netsim import Network
from netsim.physics.arrays import Array, at_least, join, namespace
from netsim_agents.learners.gnn.graph import (
    BITS,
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

    def linear(name: str, x: Array) -> Array:
        return (x.reshape(-1, x.shape[-1]) @ layers[name][:-1] + layers[name][-1]).reshape(*x.shape[:-1], -1)

    def dense(name: str, x: Array) -> Array:
        return at_least(linear(name, x), 0.0)

    def summed(messages: Array, present: Array) -> Array:
        return (present[:, None, :] @ messages)[:, 0]

    rivals = summed(dense("rival_messages", dense("rivals", graph.rivals)), graph.rivals[..., 0] / 2)
    holders = summed(dense("holders", graph.holders), graph.holders[..., 0] / 2)
    states = dense("states", dense("options", join([graph.options, rivals, holders], -1)))[graph.rows]  # [T, O, H]
    allowed = graph.rows >= 0
    user = xp.max(states * allowed[..., None], axis=1, keepdims=True)
    score = linear("score", dense("compare", join([states, xp.broadcast_to(user, states.shape)], -1)))[..., 0]
    return xp.where(allowed, score + graph.options[:, 0][graph.rows] * _PRIOR, MASKED)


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
    gains = gains.rows(np.repeat(np.arange(len(gains.gain)), count))
    allocation, choices, number = Allocation(network, stations, gains), [], 0
    allocation.open()
    while turn := next_turn(network, gains, allocation):
        scores = logits(layers, turn.graph)
        option = (scores + noise(number, turn.episode, scores.shape[1])).argmax(1)
        passes = option == scores.shape[1] - 1
        allocation.room[turn.episode[passes], turn.user[passes]] = 0
        if (adds := np.flatnonzero(~passes)).size:
            place, level = np.divmod(option[adds], allocation.levels_w.shape[1])
            allocation.add(turn.episode[adds], turn.subchannels[adds, place], turn.user[adds], level)
        if keep:
            choices.append((turn, option))
        number += 1
    value = (allocation.efficiency() * network.users.weight[allocation.user]).sum((1, 2))
    return Samples(allocation, value.reshape(-1, count), choices)
