"""The base class of every process in a run, and the world that they share."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import simpy

from netsim.control.clock import Clock, Process
from netsim.control.dataset import Dataset
from netsim.control.messages import Link, Mailbox, MessageKind
from netsim.control.slot import Rows
from netsim.network import Network
from netsim.scenario.draws import Draws, Seeds
from netsim.scenario.schema import Delivery


@dataclass
class World:
    """One episode, or a batch of them in lock step."""

    network: Network
    seeds: Seeds
    device: Any  # a torch device, or None for NumPy
    env: simpy.Environment
    clock: Clock
    links: dict[str, Link] = field(default_factory=dict)

    def declare(self, kind: MessageKind, delivery: Delivery, lanes: int, draws: Draws) -> None:
        """Make the link that carries a kind of message."""
        self.links[kind.name] = Link(self.env, kind, delivery, lanes, draws)


class Node:
    """A SimPy process with a mailbox. It owns its state, and tells others of it by messages and the slot's rows."""

    datasets: ClassVar[dict[str, Dataset]] = {}  # the rows that it writes

    def join(self, world: World) -> None:
        self.world, self.network, self.env, self.clock = world, world.network, world.env, world.clock
        self.lead, self.mailbox = world.seeds.lead, Mailbox()

    def run(self) -> Process:
        raise NotImplementedError

    def totals(self) -> Rows:
        """What it counted over the episode, for the metrics."""
        return {}
