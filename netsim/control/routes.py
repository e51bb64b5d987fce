"""Routes that delay and lose messages, and the mailboxes that they end in."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import simpy

from netsim.control.action import ORDERS
from netsim.control.slot import Envelope
from netsim.physics.units import to_ns
from netsim.scenario.schema import Delivery

EVERYONE = -1


class MessageKind(NamedTuple):
    """`senders` and `receivers` say what a message's indices count, such as "users" or "controllers"."""

    name: str
    senders: str
    receivers: str

    @classmethod
    def between_plug_ins(cls, name: str) -> "MessageKind":
        """Its indices count the controllers, then the scenario's nodes."""
        return cls(name, "plug-ins", "plug-ins")


def order_kind(field: str) -> MessageKind:
    return MessageKind(f"{field} order", "controllers", "stations")


_SOURCES = {"report": "users", "flight": "uavs", "surface": "surfaces", "radio": "stations"}
RELAYED = {name: MessageKind(f"relayed {name}", senders, "controllers") for name, senders in _SOURCES.items()}
RESERVED_KINDS = ("slot", *_SOURCES, *(kind.name for kind in (*RELAYED.values(), *map(order_kind, ORDERS))))


class Log(Protocol):
    """Where a route notes what it carries, such as a Slot."""

    index: int
    messages: list[Envelope]


class Receiver(Protocol):
    def put(self, envelope: Envelope, /) -> None: ...


class Mailbox:
    """A plain list: a SimPy Store would cost two more events a message."""

    def __init__(self) -> None:
        self._messages: list[Envelope] = []

    def put(self, message: Envelope) -> None:
        self._messages.append(message)

    def take(self) -> list[Envelope]:
        """What has arrived since the last call, in the order of arrival."""
        messages, self._messages = self._messages, []
        return messages


class Route:
    """Carries one kind of message, in a lane per user or device. A lane has its luck in every slot, used or not."""

    def __init__(
        self,
        env: simpy.Environment,
        kind: MessageKind,
        delivery: Delivery,
        lanes: int,
        draws: Any,
        episode: int | None = None,
    ) -> None:
        self.kind, self.delivery, self._episode = kind, delivery, episode
        self.random = bool(delivery.loss or delivery.jitter_s)
        self._env, self._draws, self._least_ns = env, draws, to_ns(delivery.delay_s)
        self.delay_ns = [self._least_ns] * lanes  # in this slot
        self.arrives: np.ndarray | None = None  # [..., lane], in this slot; None if nothing is ever lost

    def draw_luck(self) -> None:
        """Called as each slot opens, if the route is `random`."""
        luck = self._draws.uniform(2, len(self.delay_ns))
        if self.delivery.loss:
            self.arrives = luck[..., 0, :] >= self.delivery.loss
        if self.delivery.jitter_s:
            jitter_ns = (luck[..., 1, :].ravel() * to_ns(self.delivery.jitter_s)).astype(np.int64)
            self.delay_ns = (self._least_ns + jitter_ns).tolist()

    def bundles(self, lanes: range) -> list[range]:
        """Messages that leave together travel together, unless jitter gives each its own time of arrival."""
        return [range(lane, lane + 1) for lane in lanes] if self.delivery.jitter_s else [lanes] * bool(lanes)

    def send(
        self,
        slot: Log,
        lanes: range,
        senders: range,
        receiver: int,
        payload: Any,
        mailboxes: Sequence[Receiver],
        latency_ns: int = 0,
        busy_ns: int = 0,
        held: np.ndarray | None = None,
    ) -> None:
        """The message leaves `latency_ns` from now, and can be read `busy_ns` after it arrives.

        `held` [..., lane] is for one that is passed on: it is false where the first leg had already lost it.
        """
        now_ns = int(self._env.now)
        arrival_ns = now_ns + latency_ns + self.delay_ns[lanes.start]
        arrives = None if self.arrives is None else self.arrives[..., lanes.start : lanes.stop]
        if held is not None:
            arrives = held if arrives is None else arrives & held
        message = Envelope(
            self.kind.name,
            senders,
            receiver,
            slot.index,
            now_ns + latency_ns,
            arrival_ns,
            arrives,
            self._episode,
            payload,
        )
        slot.messages.append(message)
        if arrives is not None and not arrives.any():
            return
        if arrival_ns + busy_ns == now_ns:
            _deliver(message, mailboxes)
        else:
            self._env.timeout(arrival_ns + busy_ns - now_ns).callbacks.append(lambda _: _deliver(message, mailboxes))


def _deliver(message: Envelope, mailboxes: Sequence[Receiver]) -> None:
    for mailbox in mailboxes:
        mailbox.put(message)
