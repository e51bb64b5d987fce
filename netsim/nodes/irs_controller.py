"""The IRS controller: it sets one surface's elements as nearly as their hardware allows."""

from typing import Any, ClassVar

from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import World
from netsim.control.slot import Slot
from netsim.nodes.device import Command, Device
from netsim.physics.units import to_ns


class IrsController(Device):
    """Its `command` is the coefficients [..., N] that the elements apply."""

    part = "surface"
    datasets: ClassVar = Device.datasets | {"surfaces/coefficients": Dataset("ETRN", "complex")}

    def __init__(self, world: World, index: int) -> None:
        super().__init__(world, index)
        surfaces = self.network.surfaces
        self.busy_ns = to_ns(self.network.scenario.surfaces[surfaces.names[index]].switching_s)
        self.command = (surfaces.applied(index, *self.command)[0],)

    def run(self) -> Process:
        while True:
            for step in (Step.MOVE, Step.TRANSMIT):  # users measure under one setting, and may be served under the next
                slot = yield self.clock.until(step)
                self.read_commands(slot)
                slot.write("surfaces/coefficients", self.place, *self.command)

    def within_limits(self, slot: Slot, command: Command) -> tuple[Command, Any]:
        applied, cut = self.network.surfaces.applied(self.index, *command)
        return (applied,), cut
