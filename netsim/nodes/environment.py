"""SimPy's environment, with a watch on the processes of the user's nodes."""

import weakref
from typing import Any

import simpy

from netsim.control.clock import Process
from netsim.control.node import Node
from netsim.errors import InputError, RunError
from netsim.plugins import FAULTS, described


class Environment(simpy.Environment):
    """It knows which of the user's nodes each process belongs to, so that a fault can be named."""

    def __init__(self) -> None:
        super().__init__()
        self._acting: Node | None = None
        self._generators: weakref.WeakSet[Process] = weakref.WeakSet()

    def process(self, generator: Process) -> simpy.Process:
        generator = generator if self._acting is None else self.watched(self._acting, generator)
        self._generators.add(generator)
        return simpy.Process(self, generator)

    def close(self) -> None:
        """End every process. A waiting one is a cycle, whose arrays would stay until a full garbage collection."""
        for generator in list(self._generators):
            generator.close()
        self._queue.clear()

    def watched(self, node: Node, generator: Process) -> Process:
        resume: Any = generator.send
        value = None
        while True:
            self._acting = node
            try:
                node.voice.count_step()
                event = resume(value)
                if not isinstance(event, simpy.Event):
                    raise RunError(f"it yielded {event!r:.60}, which is no SimPy event")
            except StopIteration as end:
                return end.value
            except FAULTS as error:
                what = f": {error}" if isinstance(error, RunError | InputError) else f" raised {described(error, node)}"
                raise RunError(f"slot {node.world.backhaul.index}: the node {node.name}{what}") from error
            finally:
                self._acting = None
            try:
                resume, value = generator.send, (yield event)
            except Exception as error:  # such as an interrupt, which is the node's to handle
                resume, value = generator.throw, error
