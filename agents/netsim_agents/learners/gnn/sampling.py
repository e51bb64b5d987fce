"""The allocations that the network makes, turn by turn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from netsim import Network
from netsim_agents.learners.gnn.graph import Turn, next_turn
from netsim_agents.learners.gnn.policy import Layers, logits
from netsim_agents.rules.allocation import Allocation
from netsim_agents.rules.link_gains import LinkGains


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
