"""The nodes that a scenario takes from a user's own code, and the process that carries out their switching."""

import copy
import inspect
from typing import Any, ClassVar

import simpy

from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import Node, World
from netsim.errors import InputError, RunError
from netsim.network import Network
from netsim.physics.arrays import read_only
from netsim.plugins import FAULTS, described


class Switchgear(Node):
    """As each slot starts, it notes who is switched on. Users and stations read that."""

    datasets: ClassVar = {"users/on": Dataset("ETU", "u1"), "stations/on": Dataset("ETS", "u1")}

    def __init__(self, world: World) -> None:
        self.join(world)

    def run(self) -> Process:
        switches = self.world.switches
        while True:
            slot = yield self.clock.until(Step.MOVE)
            slot.rows["users/on"], slot.rows["stations/on"] = map(
                read_only, (switches.users.copy(), switches.stations.copy())
            )


class Environment(simpy.Environment):
    """It knows which of the user's nodes each process belongs to, so that a fault can be named."""

    _acting: Node | None = None

    def process(self, generator: Process) -> simpy.Process:
        return simpy.Process(self, generator if self._acting is None else self.watched(self._acting, generator))

    def watched(self, node: Node, generator: Process) -> Process:
        resume: Any = generator.send
        value = None
        while True:
            self._acting = node
            try:
                node.voice.count_step()
                event = resume(value)
                if not isinstance(event, simpy.Event):
                    raise RunError(f"it yielded {event!r:.60}, which is no SimPy event")
            except StopIteration as end:
                return end.value
            except FAULTS as error:
                what = f": {error}" if isinstance(error, RunError | InputError) else f" raised {described(error, node)}"
                raise RunError(f"slot {node.world.backhaul.index}: the node {node.name}{what}") from error
            finally:
                self._acting = None
            try:
                resume, value = generator.send, (yield event)
            except Exception as error:  # such as an interrupt, which is the node's to handle
                resume, value = generator.throw, error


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
