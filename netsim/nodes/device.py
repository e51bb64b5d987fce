"""What UAVs, IRS controllers and stations have in common: each keeps the newest command that has reached it."""

from typing import Any, ClassVar

import numpy as np

from netsim.control.action import FIELDS, initial_action
from netsim.control.dataset import Dataset
from netsim.control.node import Node, World
from netsim.control.slot import Slot
from netsim.physics.arrays import Array, every, rows_where

Command = tuple[Array, ...]  # one device's rows of its part's fields in an Action


class Device(Node):
    part: ClassVar[str]
    busy_ns = 0  # from a command's arrival to its effect
    datasets: ClassVar = {"control/cuts": Dataset("ET", "i4")}

    def __init__(self, world: World, index: int) -> None:
        self.join(world)
        self.index = index
        self.place = (*(slice(None),) * len(self.lead), index)  # of its entries in a row or an Action
        idle = initial_action(self.network, self.lead, world.device)
        self.command: Command = tuple(getattr(idle, name)[self.place] for name in FIELDS[self.part])
        self._issued: Any = -1  # the slot in which `command` was issued, [...]

    def within_limits(self, slot: Slot, command: Command) -> tuple[Command, Any]:
        """The command as this device can carry it out, and in which episodes that is a cut."""
        return command, False

    def read_commands(self, slot: Slot) -> None:
        for message in self.mailbox.take():
            command, cut = self.within_limits(slot, message.payload)
            newer = message.slot > self._issued  # jitter can reorder commands
            if message.arrives is not None:
                newer = newer & message.arrives[..., 0]
            slot.add("control/cuts", newer * cut)
            if every(newer):
                self.command, self._issued = command, message.slot
            else:
                self.command = tuple(
                    rows_where(newer, new, old) for new, old in zip(command, self.command, strict=True)
                )
                self._issued = np.where(newer, message.slot, self._issued)
