"""The controller's process: it reads the reports that have arrived, decides, and sends commands to its devices."""

from typing import ClassVar

import numpy as np
import simpy

from netsim.control import Action, Observation
from netsim.control.action import FIELDS
from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.message import Message
from netsim.control.node import Node, World
from netsim.control.observation import each_array, observation
from netsim.control.routes import MessageKind
from netsim.control.slot import Slot
from netsim.control.view import View
from netsim.network import Network
from netsim.nodes.decider import Decider
from netsim.nodes.device import Device
from netsim.nodes.inbox import Inbox
from netsim.nodes.relay import Relay
from netsim.physics.arrays import copied, read_only
from netsim.physics.units import to_ns
from netsim.scenario import PARTS

COMMANDS = {
    "flight": MessageKind("flight", "controllers", "uavs"),
    "surface": MessageKind("surface", "controllers", "surfaces"),
    "radio": MessageKind("radio", "controllers", "stations"),
}


class ControllerNode(Node):
    """It acts at its last part's turn, in the slots in which any of its parts is due."""

    datasets: ClassVar = {"control/decision_time_s": Dataset("ET", "f8", "s")}

    def __init__(self, world: World, decider: Decider, devices: dict[str, list[Device]], relay: Relay | None) -> None:
        """`relay` has the news of other cells. Without one, the view is shared."""
        self.join(world)
        self.decider, self._board, self._inbox = decider, world.board, Inbox(self.network, self.lead, world.device)
        scenario, setup, self._relay = self.network.scenario, decider.setup, relay
        if relay:
            self._view = self.network.shared(_view, *(tuple(setup.indices(part).tolist()) for part in PARTS))
        self._devices = {part: [devices[part][index] for index in setup.indices(part)] for part in setup.parts}
        self._latency_ns = {part: to_ns(scenario.part(part).latency_s) for part in setup.parts}
        self._sender = range(decider.number, decider.number + 1)
        self._heard: list[Message] = []
        world.backhaul.parties[decider.number].listeners.append(self._heard.append)
        self.question, self.answer = self.env.event(), self.env.event()  # with code outside the run

    def run(self) -> Process:
        turn = Step[self.decider.setup.parts[-1].upper()]
        while True:
            slot = yield self.clock.until(turn)
            if self._board.awaited:
                yield self._board.awaited
            self._inbox.read(self.mailbox.take())
            due = [part for part in self._devices if self.network.timing.due(part, slot.index)]
            if not due:
                continue
            obs = self.observe(slot)
            self._heard.clear()
            if self.decider.remote:
                action = self.decider.checked(slot.index, (yield self._ask(obs)))
                self._board.awaited = None
            else:
                action = self.decider.act(obs)
            slot.add("control/decision_time_s", self.decider.spent_s())
            self._issue(slot, due, action)

    def observe(self, slot: Slot) -> Observation:
        obs = observation(self.network, slot, self._inbox.reports, self._board.issued, tuple(self._heard))
        self.overview = obs  # for an environment's global state
        if self._relay:
            obs = self._view(obs, self._relay.heard())
        # A tensor cannot be locked, so a controller gets copies.
        return obs if self.world.device is None else each_array(copied, obs)

    def _ask(self, obs: Observation) -> simpy.Event:
        self.question.succeed(obs)
        self.question, self.answer = self.env.event(), self.env.event()
        self._board.awaited = self.answer
        return self.answer

    def _issue(self, slot: Slot, parts: list[str], action: Action) -> None:
        """Send each of its devices their rows of the fields that `action` gives."""
        given, issued = vars(action), vars(self._board.issued).copy()
        for part in parts:
            names, route = FIELDS[part], self.world.routes[part]
            if given[names[0]] is None:
                continue
            for name in names:  # merging also copies, so a controller may go on writing to its own arrays
                issued[name] = read_only(self.decider.setup.merged(part, given[name], issued[name]))
            for device in self._devices[part]:
                command, lane = [issued[name][device.place] for name in names], range(device.index, device.index + 1)
                waits_ns = self._latency_ns[part], device.busy_ns
                route.send(slot, lane, self._sender, device.index, command, (device.mailbox,), *waits_ns)
        self._board.issued = Action(**issued)
        for name, orders in self.world.orders.items():
            if given[name] is not None and "radio" in parts:
                orders.send(slot, self._sender, self.decider.setup.stations, given[name])


def _view(network: Network, *indices: tuple[int, ...]) -> View:
    return View(network, {part: np.array(own, int) for part, own in zip(PARTS, indices, strict=True)})
