"""Integer time, and the order of events within one instant."""

from collections.abc import Generator
from enum import IntEnum
from typing import Any

import simpy

from netsim.physics.units import to_ns
from netsim.scenario.schema import Time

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

    def start(self, delay_ns: int, phase: Phase, value: Any = None) -> "Moment":
        self._ok, self._value = True, value
        self.env.schedule(self, phase, delay_ns)  # type: ignore[arg-type]
        return self


class SlotClock:
    """Sends the slot event, as one event for each phase that a process can wait for."""

    def __init__(self, env: simpy.Environment, time: Time) -> None:
        self.env, self.slot = env, -1
        self._control_ns, self._slot_ns = to_ns(time.control_s), time.slot_ns
        self._next = {phase: Moment(env) for phase in Phase if phase > Phase.SLOT}
        self._current = self._next
        self.on_slot: list[Any] = []  # called at the slot event itself
        env.process(self._tick(time.slots))

    def until(self, phase: Phase) -> simpy.Event:
        """The next time that this phase comes round."""
        event = self._current[phase]
        return self._next[phase] if event.callbacks is None else event

    def _tick(self, slots: int) -> Process:
        for slot in range(slots):
            yield Moment(self.env).start(self._slot_ns if slot else 0, Phase.SLOT)
            self.slot = slot
            self._current, self._next = self._next, {phase: Moment(self.env) for phase in self._next}
            for phase, event in self._current.items():
                event.start(self._control_ns if phase >= Phase.STEER else 0, phase, slot)
            for callback in self.on_slot:
                callback()
