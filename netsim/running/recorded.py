"""Stands in for a trace's plug-ins, so that it replays without their code."""

from typing import Any, Self

import numpy as np

from netsim.control.clock import Process
from netsim.control.node import Node
from netsim.control.slot import Envelope
from netsim.running.tape import Tape
from netsim.trace import Trace
from netsim.trace.selection import select


class RecordedMessages:
    """What plug-ins sent each other. The new trace lists its own `players` before the old one's plug-ins."""

    def __init__(self, trace: Trace, players: int) -> None:
        self._kinds, self._slots = trace.kinds, trace.sizes["T"]
        own = np.array([kind.senders == "plug-ins" for kind in self._kinds])
        columns = "episode", "slot", "kind", "sender", "receiver", "sent_ns", "arrived_ns"
        blocks = [
            np.column_stack([one[name] for name in columns])[own[one["kind"]]] for one in select(trace).messages()
        ]
        rows = np.concatenate(blocks)
        rows[:, 3:5] += players
        when = rows[:, 0] * self._slots + rows[:, 1]
        self._when, self._rows = np.sort(when), rows[when.argsort(kind="stable"), 2:]

    def sent(self, episode: int, slot: int, place: int | None) -> list[Envelope]:
        """`place` is the episode's in its batch. Nobody receives them, and a lost one keeps its arrival of -1."""
        first, end = self._when.searchsorted(episode * self._slots + slot + np.arange(2))
        return [
            Envelope(
                self._kinds[kind].name,
                range(sender, sender + 1),
                receiver,
                slot,
                sent_ns,
                arrived_ns,
                None,
                place,
                None,
            )
            for kind, sender, receiver, sent_ns, arrived_ns in self._rows[first:end].tolist()
        ]


class RecordedNodes(Node):
    """Switches users and stations as they were switched, logs what was logged, and notes any `messages` again."""

    batched = True

    def __init__(self, trace: Trace, tape: Tape, messages: RecordedMessages | None) -> None:
        self._row, self._switched, self._recorded = tape.row, "stations/on" in trace, messages
        self.logs = {name[4:]: one.shape[2:] for name, one in trace.datasets.items() if name.startswith("log/")}

    def __deepcopy__(self, _: Any) -> Self:
        return self  # it keeps nothing from one episode to the next

    def run(self) -> Process:
        switches, seeds = self.world.switches, self.world.seeds
        for slot in range(self.network.slots):
            if self._switched:
                switches.users[:], switches.stations[:] = self._row("users/on", slot), self._row("stations/on", slot)
            for name in self.logs:
                self.log(name, self._row(f"log/{name}", slot))
            if self._recorded:
                for episode, place in zip(seeds.numbers, seeds.places(together=False), strict=True):
                    self.world.backhaul.messages += self._recorded.sent(episode, slot, place)
            yield self.env.timeout(self.network.timing.slot_ns)
