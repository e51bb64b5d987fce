"""The process that carries out the switching of the user's nodes."""

from typing import ClassVar

from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import Node, World
from netsim.physics.arrays import read_only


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
