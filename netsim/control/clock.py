"""The steps of a slot, on SimPy's clock. Time is in whole nanoseconds, so events of one instant keep their order."""

from collections.abc import Generator
from enum import IntEnum
from typing import Any

import simpy

from netsim.control.slot import Slot

Process = Generator[simpy.Event, Any, Any]
# Among the events of one instant, the lowest priority goes first. SimPy's timeouts have 1.
URGENT, _BEFORE_TIMEOUTS, _LAST = 0, 0.5, 2


class Step(IntEnum):
    MOVE = 0
    JOIN = 1  # handovers
    AIM = 2  # stations that run themselves
    SENSE = 3
    MEASURE = 4
    FLIGHT = 5  # this and the next two are the controllers' turns
    SURFACE = 6
    RADIO = 7
    SHARE = 8  # cells tell each other what they decided
    TRANSMIT = 9
    STEER = 10
    RECEIVE = 11
    END = 12


class Signal(simpy.Event):
    def trigger_after(self, delay_ns: float, value: Any, priority: float) -> None:
        """As a Timeout does, but with a priority."""
        self._ok, self._value = True, value
        self.env.schedule(self, priority, delay_ns)  # type: ignore[arg-type]


class Clock:
    """Nodes wait for a step with `slot = yield clock.until(step)`, and the simulation announces each in turn."""

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._awaited: dict[Step, Signal] = {}

    def until(self, step: Step) -> simpy.Event:
        """The next time that this step comes round. Its value is the Slot."""
        return self._awaited.get(step) or self._awaited.setdefault(step, Signal(self._env))

    def announce(self, step: Step, slot: Slot, at_ns: int) -> Process:
        """Waits until every node that takes this step has taken it. Whatever arrives at that instant comes first."""
        if announcement := self._awaited.pop(step, None):
            announcement.trigger_after(at_ns - self._env.now, slot, _LAST)
            yield announcement

    def end(self, slot: Slot, at_ns: int) -> Process:
        """Waits until nodes have seen the slot's end, and answered each other. Timeouts fall in the next slot."""
        for signal in (self._awaited.pop(Step.END, None), None):
            signal = signal or Signal(self._env)
            signal.trigger_after(at_ns - self._env.now, slot, _BEFORE_TIMEOUTS)
            yield signal
