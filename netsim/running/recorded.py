"""Stands in for a trace's nodes, so that it replays without their code."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from netsim.control.clock import Process
from netsim.control.node import Node
from netsim.trace import Trace


class RecordedNodes(Node):
    """Switches users and stations as they were switched, and logs what was logged. `row` reads the trace."""

    batched = True

    def __init__(self, trace: Trace, row: Callable[[str, int], np.ndarray]) -> None:
        self._row, self._switched = row, "stations/on" in trace
        self.logs = {name[4:]: one.shape[2:] for name, one in trace.datasets.items() if name.startswith("log/")}

    def __deepcopy__(self, _: Any) -> Self:
        return self  # it keeps nothing from one episode to the next

    def run(self) -> Process:
        switches = self.world.switches
        for slot in range(self.network.slots):
            if self._switched:
                switches.users[:], switches.stations[:] = self._row("users/on", slot), self._row("stations/on", slot)
            for name in self.logs:
                self.log(name, self._row(f"log/{name}", slot))
            yield self.env.timeout(self.network.timing.slot_ns)
