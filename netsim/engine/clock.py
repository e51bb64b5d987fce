"""Integer time, and the order of events within one instant."""

from collections.abc import Generator
from enum import IntEnum
from typing import Any

import simpy

from netsim.scenario.timing import Timing

Process = Generator[simpy.Event, Any, None]


class Phase(IntEnum):
    """SimPy priorities. Its own are 0 and 1, so a process that was woken always runs before the next phase."""

    DELIVER = 2
    SLOT = 3
    MOVE = 4
    FADE = 5
    SELF_RUN = 6
    MEASURE = 7
    FLIGHT = 8
    SURFACE = 9
    RADIO = 10
    STEER = 11  # this and the next come `control_s` into the slot
    TRANSMIT = 12


class Moment(simpy.Event):
    """A timeout with a priority."""

    def __init__(self, env: simpy.Environment, delay_ns: float, phase: Phase, value: Any) -> None:
        self.env, self.callbacks, self._ok, self._value = env, [], True, value
        env.schedule(self, int(phase), delay_ns)  # type: ignore[arg-type]


class SlotClock:
    """Sends the slot event, as one event for each phase that some process waits for."""

    def __init__(self, env: simpy.Environment, timing: Timing) -> None:
        self.env, self.slot, self.start_ns = env, -1, 0
        self._control_ns, self._slot_ns, self._decide_ns = timing.transmit_ns, timing.slot_ns, timing.decide_ns
        self._next: dict[Phase, Moment] = {}
        self._counts = dict.fromkeys(Phase, 0)
        self.on_slot: list[Any] = []  # called at the slot event itself
        env.process(self._tick())

    def until(self, phase: Phase) -> simpy.Event:
        """The next time that this phase comes round, with the slot as its value. Wait for it in every slot."""
        event = self._next.get(phase)
        if event is None or event.callbacks is None:
            slot = self._counts[phase]
            self._counts[phase] = slot + 1
            due_ns = slot * self._slot_ns + (
                self._control_ns if phase >= Phase.STEER else self._decide_ns * (phase >= Phase.FLIGHT)
            )
            event = self._next[phase] = Moment(self.env, due_ns - self.env.now, phase, slot)
        return event

    def _tick(self) -> Process:
        while True:
            self.slot = yield self.until(Phase.SLOT)
            self.start_ns = self.slot * self._slot_ns
            for callback in self.on_slot:
                callback()
