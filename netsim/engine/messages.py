"""Links that delay and lose messages."""

from collections.abc import Callable
from typing import Any

import numpy as np

from netsim.engine.clock import Moment, Phase, SlotClock
from netsim.physics.units import to_ns
from netsim.scenario.draws import Draws
from netsim.scenario.schema import Delivery

KINDS = ("slot", "report", "flight", "surface", "radio")
EVERYONE = -1


# A kind (an index into KINDS); a sender (a user or a controller); a receiver (a UAV, surface or station); the times of
# sending and arrival in ns; and the episodes [...] in which it arrives, or None for all.
Message = tuple[int, int, int, int, int, np.ndarray | None]


class Link:
    """Carries one kind of message for `count` users or devices. Each has its luck in every slot, used or not."""

    def __init__(
        self, clock: SlotClock, kind: str, delivery: Delivery, count: int, draws: Draws, log: list[Message]
    ) -> None:
        self._clock, self._kind, self._delivery, self._log = clock, KINDS.index(kind), delivery, log
        self._count, self._draws = count, draws
        self._delay_ns = to_ns(delivery.delay_s)
        self._arrives: np.ndarray | None = None
        self._jitter_ns = [0] * count
        self._due_ns = -1
        self._together: list[tuple] = []
        self._delivery_event: Any = None
        if delivery.loss or delivery.jitter_s:
            clock.on_slot.append(self._draw)

    def _draw(self) -> None:
        luck = self._draws.uniform(2, self._count)
        if self._delivery.loss:
            self._arrives = luck[..., 0, :] >= self._delivery.loss
        if self._delivery.jitter_s:
            self._jitter_ns = (luck[..., 1, :].ravel() * to_ns(self._delivery.jitter_s)).astype(np.int64).tolist()

    def send(
        self,
        index: int,
        sender: int,
        receiver: int,
        content: Any,
        deliver: Callable[[int, Any, np.ndarray | None], None],
        wait_ns: int = 0,
        busy_ns: int = 0,
    ) -> None:
        """On arrival, `deliver` is called with `index`, `content` and the episodes that it reached (None for all).

        The message leaves `wait_ns` after the slot's start, and takes effect `busy_ns` after it arrives.
        """
        arrives = None if self._arrives is None else self._arrives[..., index]
        now_ns = self._clock.start_ns
        sent_ns = now_ns + wait_ns
        arrival_ns = sent_ns + self._delay_ns + self._jitter_ns[index]
        self._log.append((self._kind, sender, receiver, sent_ns, arrival_ns, arrives))
        if arrives is not None and not arrives.any():
            return
        # Messages that arrive together share one event.
        if self._due_ns != arrival_ns + busy_ns or self._delivery_event.callbacks is None:
            self._due_ns, self._together = arrival_ns + busy_ns, []
            self._delivery_event = Moment(self._clock.env, self._due_ns - now_ns, Phase.DELIVER, self._together)
            self._delivery_event.callbacks.append(_deliver_all)
        self._together.append((deliver, index, content, arrives))


def _deliver_all(event: Any) -> None:
    for deliver, index, content, arrives in event.value:
        deliver(index, content, arrives)
