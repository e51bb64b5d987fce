"""The base class of every process in a run, and the world that they share."""

import zlib
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import simpy

from netsim.control.action import Action, initial_action
from netsim.control.backhaul import Backhaul, Speaker, Voice
from netsim.control.clock import URGENT, Clock, Process, Signal, Step
from netsim.control.dataset import Dataset
from netsim.control.message import Message
from netsim.control.routes import Mailbox, MessageKind, Route
from netsim.control.slot import Rows
from netsim.control.switches import Switches
from netsim.network import Network
from netsim.physics.arrays import read_only, to_numpy
from netsim.scenario.draws import Draws, Purpose, Seeds
from netsim.scenario.schema import Delivery


@dataclass
class Board:
    """The newest command issued to every device. Under a shared view, all controllers see it at once."""

    issued: Action
    awaited: simpy.Event | None = None  # the answer of code outside the run, which later controllers wait for


@dataclass
class World:
    """One episode, or a batch of them in lock step."""

    network: Network
    seeds: Seeds
    device: Any  # a torch device, or None for NumPy
    env: simpy.Environment
    clock: Clock
    backhaul: Backhaul
    routes: dict[str, Route] = field(default_factory=dict)
    orders: dict[str, Any] = field(default_factory=dict)  # by field of an Action, what carries it to the users

    def declare(self, kind: MessageKind, delivery: Delivery, lanes: int, draws: Any) -> None:
        """Make the route that carries a kind of message."""
        self.routes[kind.name] = Route(self.env, kind, delivery, lanes, draws)

    @cached_property
    def board(self) -> Board:
        return Board(initial_action(self.network, self.seeds.lead, self.device))

    @cached_property
    def switches(self) -> Switches:
        return Switches(self.network, self.seeds.lead)


class Node(Speaker):
    """A SimPy process. Subclass it and write `run`; `self.env` counts nanoseconds."""

    batched = False  #: True: one instance sees arrays with any leading axes; False: each episode gets a deep copy
    datasets: ClassVar[dict[str, Dataset]] = {}  #: rows that it writes straight into the Slot, as built-in nodes do
    _arrival: Signal | None = None

    def run(self) -> Process:
        """The process: a generator that yields SimPy events, such as `slot_end()` and `receive()`."""
        raise NotImplementedError(f"{type(self).__name__} must define run(self)")

    def slot_end(self) -> simpy.Event:
        """The end of the slot under way. Its value is that slot's true rows, by dataset, as read-only NumPy arrays."""
        ended = Signal(self.env)
        self.clock.until(Step.END).callbacks.append(
            lambda end: ended.trigger_after(0, self._own(end.value.rows), URGENT)
        )
        return ended

    def receive(self) -> simpy.Event:
        """The next Message. One that arrives while nothing waits is kept."""
        if self._arrival is None or self._arrival.triggered:
            self._arrival = Signal(self.env)
        if self._messages:
            self._arrival.trigger_after(0, self._messages.popleft(), URGENT)
        return self._arrival

    def switch(self, name: str, on: Any) -> None:
        """Turn a station, a group of users or one user on or off, from the next slot that starts."""
        self.voice.count_step()
        self.world.switches.set(name, on, self._episode)

    @cached_property
    def rng(self) -> np.random.Generator:
        """Its own random stream. In a batch it is the first episode's; `draws` has one for each."""
        return self._seeds.generator(self._seeds.numbers[0], Purpose.NODE, zlib.crc32(self.name.encode()), 0)

    @cached_property
    def draws(self) -> Draws:
        """Random arrays with the leading axes, which give an episode the same values in any batch."""
        return self._seeds.draws(Purpose.NODE, zlib.crc32(self.name.encode()))

    def totals(self) -> Rows:
        """What it counted over the episode, for the metrics."""
        return {}

    def join(self, world: World) -> None:
        self.world, self.network, self.env, self.clock = world, world.network, world.env, world.clock
        self.lead, self.mailbox = world.seeds.lead, Mailbox()

    def plug_in(self, world: World, party: int, episode: int | None) -> None:
        """Join as one of a scenario's `nodes`, for the whole batch or for one episode of it."""
        self.join(world)
        self._episode, self._seeds = episode, world.seeds.of(episode)
        self.name, self.lead = world.backhaul.parties[party].name, self._seeds.lead
        self._voice = Voice(world.backhaul, party, self._seeds, episode)
        self._messages: deque[Message] = deque()
        world.backhaul.parties[party].listeners.append(self._hear)

    @property
    def voice(self) -> Voice:
        return self._voice

    def _hear(self, message: Message) -> None:
        own = message if self._episode is None else message.in_episode(self._episode)
        if own and self._arrival and self._arrival.callbacks and not self._arrival.triggered:
            self._arrival.trigger_after(0, own, URGENT)
        elif own:
            self._messages.append(own)

    def _own(self, rows: Rows) -> Rows:
        shown = plain_rows(rows)
        return shown if self._episode is None else {name: row[self._episode] for name, row in shown.items()}


def plain_rows(rows: Rows) -> Rows:
    """For a user's code: on NumPy, and read-only."""
    return {name: read_only(to_numpy(row)) for name, row in rows.items()}
