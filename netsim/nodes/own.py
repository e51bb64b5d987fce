"""The nodes that a scenario takes from a user's own code."""

import copy
import inspect

from netsim.control.node import Node, World
from netsim.errors import InputError
from netsim.network import Network
from netsim.plugins import FAULTS


def check_nodes(network: Network) -> None:
    for name, node in network.nodes.items():
        if not (isinstance(node, Node) and inspect.isgeneratorfunction(node.run)):
            reason = f"{type(node).__name__} must be a subclass of netsim.Node whose `run` yields events"
            raise network.scenario.fault(("nodes", name), reason)


def own_nodes(world: World, first_party: int) -> list[Node]:
    """A fresh copy of each for the batch, or for each episode of it."""
    network, nodes = world.network, []
    network.shared(check_nodes)
    for party, (name, original) in enumerate(network.nodes.items(), first_party):
        for episode in world.seeds.places(original.batched):
            try:
                nodes.append(node := copy.deepcopy(original))
                node.plug_in(world, party, episode)
                world.backhaul.declare(party, node.logs)
            except FAULTS as error:
                reason = (
                    str(error) if isinstance(error, InputError) else f"each episode needs a deep copy of it: {error}"
                )
                raise network.scenario.fault(("nodes", name), reason) from error
    return nodes
