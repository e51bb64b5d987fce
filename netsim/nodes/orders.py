"""Orders from controllers to users, such as to change station. They travel as radio commands do."""

import numpy as np

from netsim.control.dataset import Dataset
from netsim.control.node import World
from netsim.control.routes import Mailbox, order_kind
from netsim.control.slot import Slot
from netsim.network.streams import own_stream
from netsim.physics.arrays import Array, rows_where, to_numpy
from netsim.physics.units import to_ns
from netsim.scenario.draws import Purpose

NO_ORDER = -1


class Orders:
    """Carries one field of an Action, [..., U, ...], by way of each user's station. The slot keeps what was sent."""

    def __init__(self, world: World, field: str) -> None:
        network, kind = world.network, order_kind(field)
        self._row, self._mailbox = f"commands/{field}", Mailbox()
        shape = network.order_limits()[field].shape
        self.datasets = {self._row: Dataset("ETU", "i2", fill=NO_ORDER, shape=shape[1:])}
        self._nothing = np.full(world.seeds.lead + shape, NO_ORDER)
        draws = world.seeds.draws(Purpose.LOSS, own_stream(field))
        world.declare(kind, network.scenario.delivery("radio"), len(network.stations), draws)
        self._route, self._latency_ns = world.routes[kind.name], to_ns(network.scenario.part("radio").latency_s)

    def send(self, slot: Slot, sender: range, stations: np.ndarray, given: Array) -> None:
        """Only the rows of the users whom these stations serve."""
        serving, given = to_numpy(slot.rows["users/serving"]), to_numpy(given)
        for station in stations.tolist():
            served = serving == station
            own, lane = rows_where(served, given, NO_ORDER), range(station, station + 1)
            slot.rows[self._row] = rows_where(served, own, slot.rows[self._row])
            self._route.send(slot, lane, sender, station, own, (self._mailbox,), self._latency_ns)

    def receive(self, slot: Slot) -> np.ndarray:
        """What has arrived since the last slot, of which the latest to arrive counts. Call it early in every slot."""
        slot.rows[self._row] = arrived = self._nothing
        for message in self._mailbox.take():
            own = message.payload if message.arrives is None else rows_where(message.arrives, message.payload, NO_ORDER)
            arrived = np.where(own != NO_ORDER, own, arrived)
        return arrived
