"""The process that carries portable stations about."""

from typing import ClassVar

from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import Node, World
from netsim.network.crowd import station_crowds
from netsim.physics.arrays import put, read_only


class Porters(Node):
    """Its rows are 0 for the other stations. One that is outside its movement file's times is switched off."""

    datasets: ClassVar = {
        "portable/position_m": Dataset("ETS3", "f8", "m", recorded=False),
        "portable/velocity_mps": Dataset("ETS3", "f8", "m/s", recorded=False),
    }

    def __init__(self, world: World) -> None:
        self.join(world)

    def run(self) -> Process:
        crowds = station_crowds(self.network, self.world.seeds)
        while True:
            slot = yield self.clock.until(Step.MOVE)
            crowd = next(crowds)
            slot.rows["portable/position_m"] = put(crowd.position_m, self.world.device)
            slot.rows["portable/velocity_mps"] = put(crowd.velocity_mps, self.world.device)
            if "stations/on" in slot.rows:
                slot.rows["stations/on"] = read_only(slot.rows["stations/on"] & crowd.present)
