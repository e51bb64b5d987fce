"""The base station: primary, secondary or a jammer, on the ground or on a UAV."""

from typing import Any, ClassVar

import numpy as np

from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import World
from netsim.control.slot import Slot
from netsim.network.matched import matched_command
from netsim.nodes.device import Command, Device
from netsim.nodes.transmitter import Transmitter
from netsim.physics.arrays import like, where
from netsim.physics.units import to_ns


class Station(Device):
    """Its `command` is a schedule [..., D, L] and beams [..., D, L, A]."""

    part = "radio"
    datasets: ClassVar = Device.datasets | {
        "radio/schedule": Dataset("ETSDL", "i2", fill=-1),
        "radio/beams": Dataset("ETSDLA", "complex", "W^0.5"),
        "stations/starting": Dataset("ETS", "?", recorded=False),
    }

    def __init__(self, world: World, index: int) -> None:
        super().__init__(world, index)
        self._transmitter = self.network.shared(Transmitter, index)
        self._first_command_ns: Any = np.inf  # when its first command could have arrived, [...]

    def run(self) -> Process:
        if self.network.stations.jammer[self.index]:
            return self._jam()
        return self._obey() if self.network.stations.commanded[self.index] else self._run_itself()

    def _obey(self) -> Process:
        primary, timing = self.network.stations.primary[self.index], self.network.timing
        starting = primary and (timing.command_lag("radio")[1] or self.world.routes["radio"].delivery.loss)
        while_sensing = primary and timing.sensing_ns
        while True:
            if while_sensing:  # it sends its standing command
                slot = yield self.clock.until(Step.AIM)
                self.read_commands(slot)
                self._transmit(slot)
            slot = yield self.clock.until(Step.TRANSMIT)
            self.read_commands(slot)
            self._transmit(slot)
            starting = starting and self._still_starting(slot)

    def _run_itself(self) -> Process:
        """It is on the air before users measure, so their reports show what they hear of it."""
        while True:
            slot = yield self.clock.until(Step.AIM)
            self.command = matched_command(self.network, self.index, slot.truth.channel, slot.rows["users/active"])
            self._transmit(slot)

    def _jam(self) -> Process:
        """Users measure under its standing command, and may be served under the next."""
        while True:
            for step in (Step.AIM, Step.TRANSMIT):
                slot = yield self.clock.until(step)
                self.read_commands(slot)
                self._transmit(slot)

    def _transmit(self, slot: Slot) -> None:
        schedule, beams = self.command
        if "stations/on" in slot.rows:
            on = like(slot.rows["stations/on"][self.place], schedule)[..., None, None]
            schedule, beams = where(on, schedule, -1), beams * on[..., None]
        slot.write("radio/schedule", self.place, schedule)
        slot.write("radio/beams", self.place, beams)

    def within_limits(self, slot: Slot, command: Command) -> tuple[Command, Any]:
        schedule, beams = command
        if self.network.stations.jammer[self.index]:
            return self._transmitter.jamming(schedule, beams)
        return self._transmitter.limited(schedule, beams, slot.rows["users/serving"])

    def _still_starting(self, slot: Slot) -> bool:
        """A primary station owes its users nothing until a command could have reached it, sent or not."""
        scenario, timing, route = self.network.scenario, self.network.timing, self.world.routes["radio"]
        if timing.due("radio", slot.index):
            sent_ns = slot.index * timing.slot_ns + timing.decide_ns + to_ns(scenario.part("radio").latency_s)
            arrives = True if route.arrives is None else route.arrives[..., self.index]
            arrival_ns = np.where(arrives, sent_ns + route.delay_ns[self.index], np.inf)
            self._first_command_ns = np.minimum(self._first_command_ns, arrival_ns)
        starting = np.broadcast_to(self._first_command_ns > self.env.now, self.lead)
        slot.write("stations/starting", self.place, like(starting, slot.blank["stations/starting"]))
        return bool(starting.any())
