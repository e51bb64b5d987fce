"""The record of one slot, which the nodes fill."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from netsim.control.action import Action
from netsim.network.source import TrueChannel
from netsim.physics.arrays import Array, copied

Rows = dict[str, Array]  # by dataset, each with the batch's leading axes and without E and T


class Envelope(NamedTuple):
    """A message on its way. Those that leave and arrive together, as reports do, share one, with a row for each."""

    kind: str
    senders: range  # indices among those who send this kind
    receiver: int  # an index among those who receive it, or -1 for all of them
    slot: int  # in which it was sent
    sent_ns: int
    arrival_ns: int
    arrives: np.ndarray | None  # [..., sender]: False where it is lost; None if it cannot be
    episode: int | None  # the one place in the batch where it was sent, or None for all
    payload: Any


@dataclass(slots=True)
class Slot:
    index: int
    before: Rows  # of the slot before; zero in slot 0
    running: np.ndarray  # [...]: the episodes that no flat battery has ended
    blank: Rows  # what a row holds until a node writes to it
    rows: Rows
    messages: list[Envelope]  # those sent in this slot
    truth: TrueChannel = None  # type: ignore[assignment]  # the true channel, once everything has moved
    issued: Action = None  # type: ignore[assignment]  # the newest command to each device, when the slot ends
    quiet: Rows = None  # type: ignore[assignment]  # the rows of the time for sensing, if there is one

    def write(self, name: str, place: tuple, value: Array) -> None:
        """Fill one device's part of a row."""
        row = self.rows.get(name)
        if row is None:
            row = self.rows[name] = copied(self.blank[name])
        row[place] = value

    def add(self, name: str, value: Array) -> None:
        """Add to a count that several nodes keep."""
        self.rows[name] = self.rows[name] + value


class Recorder(Protocol):
    def record(self, slot: Slot) -> None:
        """Called as each slot ends. In episodes that are not running, each row holds its dataset's fill."""
