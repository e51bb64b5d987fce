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


class Post:
    """Delivers messages at their times, and keeps the `log` of all that were sent."""

    def __init__(self, clock: SlotClock) -> None:
        self.clock = clock
        self.log: list[Message] = []
        self._due_ns, self._event = -1, clock.env.event()
        self._parcels: list[tuple] = []
        clock.on_slot.append(self._log_slot)

    def _log_slot(self) -> None:
        self.log.append((0, EVERYONE, EVERYONE, self.clock.start_ns, self.clock.start_ns, None))

    def deliver_at(self, due_ns: int, parcel: tuple) -> None:
        """Call the first item of `parcel` with the other three. Parcels that arrive together share one event."""
        if self._due_ns != due_ns or self._event.callbacks is None:
            self._due_ns, self._parcels = due_ns, []
            self._event = Moment(self.clock.env, due_ns - self.clock.env.now, Phase.DELIVER, self._parcels)
            self._event.callbacks.append(_deliver_all)
        self._parcels.append(parcel)


class Link:
    """Carries one kind of message for `count` users or devices. Each has its luck in every slot, used or not."""

    def __init__(self, post: Post, kind: str, delivery: Delivery, count: int, draws: Draws) -> None:
        self._post, self._kind, self._delivery = post, KINDS.index(kind), delivery
        self._count, self._draws = count, draws
        self._delay_ns = to_ns(delivery.delay_s)
        self._arrives: np.ndarray | None = None
        self._jitter_ns = [0] * count
        if delivery.loss or delivery.jitter_s:
            post.clock.on_slot.append(self._draw)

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

        The message leaves `wait_ns` from now, and takes effect `busy_ns` after it arrives.
        """
        arrives = None if self._arrives is None else self._arrives[..., index]
        post = self._post
        sent_ns = int(post.clock.env.now) + wait_ns
        arrival_ns = sent_ns + self._delay_ns + self._jitter_ns[index]
        post.log.append((self._kind, sender, receiver, sent_ns, arrival_ns, arrives))
        if arrives is None or arrives.any():
            post.deliver_at(arrival_ns + busy_ns, (deliver, index, content, arrives))


def _deliver_all(event: Any) -> None:
    for deliver, index, content, arrives in event.value:
        deliver(index, content, arrives)
