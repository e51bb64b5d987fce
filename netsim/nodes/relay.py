"""The process that carries each cell's news to the other cells, over the backhaul."""

from dataclasses import replace

import numpy as np

from netsim.control.action import FIELDS, initial_action
from netsim.control.clock import Process, Step
from netsim.control.node import Node, World
from netsim.control.observation import Observation, PortableState, UavState, observation
from netsim.control.routes import EVERYONE, RELAYED, Mailbox
from netsim.control.slot import Envelope, Slot
from netsim.control.view import with_devices
from netsim.network.streams import own_stream
from netsim.nodes.inbox import Inbox, part_of
from netsim.physics.arrays import put, read_only
from netsim.scenario.draws import Purpose


class Relay(Node):
    """It holds what is known of a cell outside it. Under a local view, that is only how the scenario starts."""

    def __init__(self, world: World) -> None:
        self.join(world)
        network, scenario = self.network, self.network.scenario
        self._inbox, self._far_reports = Inbox(network, self.lead, world.device), Mailbox()
        self._heard, shapes = self._at_the_start(), network.command_shapes()
        self._sent_in = {part: np.full((*self.lead, shapes[names[0]][0]), -1) for part, names in FIELDS.items()}
        self._relays = scenario.control.view == "delayed"
        for name, kind in RELAYED.items() if self._relays else ():
            lanes = len(network.users) if name == "report" else self._sent_in[name].shape[-1]
            world.declare(kind, scenario.control.backhaul, lanes, world.seeds.draws(Purpose.BACKHAUL, own_stream(name)))

    def run(self) -> Process:
        """Once every controller has decided, each device tells the others its command and state."""
        while self._relays:
            slot = yield self.clock.until(Step.SHARE)
            news = observation(self.network, slot, self._heard.users, self.world.board.issued)
            for part, sent_in in self._sent_in.items():
                self._send_status(slot, part, sent_in.shape[-1], news)

    def _send_status(self, slot: Slot, part: str, devices: int, news: Observation) -> None:
        route = self.world.routes[RELAYED[part].name]
        for senders in route.bundles(range(devices)):
            route.send(slot, senders, senders, EVERYONE, (part, news), (self.mailbox,))

    def put(self, report: Envelope) -> None:
        """A report that reaches its own cell is passed on at once."""
        if not self._relays:
            return
        route = self.world.routes[RELAYED["report"].name]
        for senders in route.bundles(report.senders):
            one = part_of(report, senders, len(self.lead))
            route.send(self.world.backhaul, senders, senders, EVERYONE, one, (self._far_reports,), held=one.arrives)

    def heard(self) -> Observation:
        """All the news that has arrived."""
        self._inbox.read([one.payload._replace(arrives=one.arrives) for one in self._far_reports.take()])
        for message in self.mailbox.take():
            part, news = message.payload
            sent_in, senders = self._sent_in[part], slice(message.senders.start, message.senders.stop)
            newer = np.zeros(sent_in.shape, bool)
            newer[..., senders] = (sent_in[..., senders] < message.slot) & (message.arrives is None or message.arrives)
            sent_in[newer] = message.slot
            self._heard = with_devices(self._heard, news, part, newer)
        return replace(self._heard, users=self._inbox.reports)

    def _at_the_start(self) -> Observation:
        network, device, users = self.network, self.world.device, self.network.users

        def shown(values: np.ndarray) -> np.ndarray:
            return put(read_only(np.broadcast_to(values, self.lead + values.shape).copy()), device)

        start_m = network.start_m()
        start_mps = np.array([uav.start_velocity_mps for uav in network.uavs.specs]).reshape(-1, 3)
        uavs = UavState(*map(shown, (start_m, start_mps, 0 * start_m, 0 * start_m[:, 0])))
        on, serving = shown(np.ones(len(network.stations), bool)), shown(np.where(users.roams, -1, users.home))
        nowhere_m, portable = shown(np.zeros((len(network.stations), 3))), None
        if network.stations.any_portable:
            portable = PortableState(shown(np.full(len(network.stations), -1)), nowhere_m, nowhere_m)
        idle = initial_action(network, self.lead, device)
        return Observation(network, 0, uavs, self._inbox.reports, idle, (), on, serving, portable)
