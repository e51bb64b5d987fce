"""The steps of a slot, on SimPy's clock. Time is in whole nanoseconds, so events of one instant keep their order."""

from collections.abc import Generator
from enum import IntEnum
from typing import Any

import simpy

from netsim.control.slot import Slot

Process = Generator[simpy.Event, Any, Any]
_LAST = 2  # SimPy's own priorities are 0 and 1, so whatever arrives at an instant is delivered before a step


class Step(IntEnum):
    MOVE = 0
    AIM = 1  # stations that run themselves
    MEASURE = 2
    FLIGHT = 3  # this and the next two are the controllers' turns
    SURFACE = 4
    RADIO = 5
    TRANSMIT = 6
    STEER = 7
    RECEIVE = 8
    END = 9


class _Announcement(simpy.Event):
    def trigger_after(self, delay_ns: float, slot: Slot) -> None:
        """As a Timeout does, but behind every other event of that instant."""
        self._ok, self._value = True, slot
        self.env.schedule(self, _LAST, delay_ns)  # type: ignore[arg-type]


class Clock:
    """Nodes wait for a step with `slot = yield clock.until(step)`, and the simulation announces each in turn."""

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._awaited: dict[Step, _Announcement] = {}

    def until(self, step: Step) -> simpy.Event:
        """The next time that this step comes round. Its value is the Slot."""
        return self._awaited.get(step) or self._awaited.setdefault(step, _Announcement(self._env))

    def announce(self, step: Step, slot: Slot, at_ns: int) -> Process:
        """Waits until every node that takes this step has taken it."""
        if announcement := self._awaited.pop(step, None):
            announcement.trigger_after(at_ns - self._env.now, slot)
            yield announcement
