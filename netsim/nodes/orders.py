"""Orders from controllers to users, such as to change station. They travel as radio commands do."""

import numpy as np

from netsim.control.dataset import Dataset
from netsim.control.node import World
from netsim.control.routes import Mailbox, order_kind
from netsim.control.slot import Slot
from netsim.network.streams import own_stream
from netsim.physics.arrays import Array, to_numpy
from netsim.physics.units import to_ns
from netsim.scenario.draws import Purpose

NO_ORDER = -1


class Orders:
    """Carries one field of an Action, [..., U, ...], by way of each user's station. The slot keeps what was sent."""

    def __init__(self, world: World, field: str) -> None:
        network, kind = world.network, order_kind(field)
        self._row, self._mailbox, self._users_axis = f"commands/{field}", Mailbox(), len(world.seeds.lead)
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
            served = self._spread(serving == station)
            own, lane = np.where(served, given, NO_ORDER), range(station, station + 1)
            slot.rows[self._row] = np.where(served, own, slot.rows[self._row])
            self._route.send(slot, lane, sender, station, own, (self._mailbox,), self._latency_ns)

    def receive(self, slot: Slot) -> np.ndarray:
        """What has arrived since the last slot, of which the latest to arrive counts. Call it early in every slot."""
        slot.rows[self._row] = arrived = self._nothing
        for message in self._mailbox.take():
            given = message.payload != NO_ORDER
            if message.arrives is not None:
                given &= self._spread(message.arrives)
            arrived = np.where(given, message.payload, arrived)
        return arrived

    def _spread(self, by_user: np.ndarray) -> np.ndarray:
        return by_user.reshape(by_user.shape + (1,) * (self._nothing.ndim - self._users_axis - 1))
