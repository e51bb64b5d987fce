"""How plug-ins, whether controllers or nodes, log values and message each other."""

import copy
import re
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import simpy

from netsim.control.dataset import Dataset
from netsim.control.message import Message, is_array
from netsim.control.observation import Observation
from netsim.control.routes import RESERVED_KINDS, MessageKind, Route
from netsim.control.slot import Envelope, Rows
from netsim.errors import InputError, RunError
from netsim.network import Network
from netsim.physics.arrays import copied, read_only, to_numpy
from netsim.scenario.base import WORD
from netsim.scenario.draws import Purpose, Seeds

MAX_LOGGED = 1_000_000  # values under one name in one slot
_MOST_AT_ONCE = 50_000  # steps of one plug-in at one instant


class Party(NamedTuple):
    """A controller or a node."""

    name: str
    addresses: tuple[str, ...]  # what a sender may call it
    listeners: list[Callable[[Message], None]]


class Backhaul:
    """All that a run's plug-ins share. `parties` lists the controllers, then the nodes."""

    def __init__(self, network: Network, seeds: Seeds, env: simpy.Environment, parties: list[Party]) -> None:
        self.network, self.seeds, self.env, self.parties = network, seeds, env, parties
        self.index = 0  # of the slot under way
        self.messages: list[Envelope] = []  # sent in it
        self.started = False  # from then on, no more logs can be declared
        self.relayed: Callable[[], Observation] | None = None  # the cells' news of each other; see `control.view`
        self.logged: dict[tuple[int, str], np.ndarray] = {}  # in it, by party and name
        self.shapes: dict[tuple[int, str], tuple[int, ...]] = {}  # likewise, as declared
        self._datasets: dict[tuple[int, str], str] = {}

    def declare(self, party: int, logs: Any) -> None:
        for name, given in logs.items() if isinstance(logs, Mapping) else ():
            shape = tuple(given) if isinstance(given, tuple | list) else (given,)
            if not (isinstance(name, str) and re.fullmatch(WORD, name)):
                raise InputError(f"cannot log {name!r}: a name has up to 60 letters, digits and underscores")
            if (
                not all(isinstance(size, int | np.integer) and size > 0 for size in shape)
                or np.prod(shape, dtype=float) > MAX_LOGGED
            ):
                raise InputError(f"cannot log {name}: {given!r} is not a shape of 1 to {MAX_LOGGED:,} values")
            if self.shapes.setdefault((party, name), shape) != shape:
                raise InputError(f"cannot log {name}: its shape must be the same in every episode")

    def datasets(self) -> dict[str, Dataset]:
        """Where several plug-ins log one name, each one's own name follows it."""
        uses = Counter(name for _, name in self.shapes)
        self._datasets = {
            (party, name): f"log/{name}" + (f"_{self.parties[party].name.replace('/', '_')}" if uses[name] > 1 else "")
            for party, name in self.shapes
        }
        return {self._datasets[key]: Dataset("ET", "f8", "", np.nan, shape) for key, shape in self.shapes.items()}

    def blank(self, key: tuple[int, str]) -> np.ndarray:
        return np.full(self.seeds.lead + self.shapes[key], np.nan)

    def close_slot(self, rows: Rows, messages: list[Envelope]) -> None:
        """Move what was logged and sent into a slot's record. What was not logged is NaN."""
        if self.shapes:
            if not self._datasets:
                self.datasets()
            rows |= {
                name: self.logged.pop(key) if key in self.logged else self.blank(key)
                for key, name in self._datasets.items()
            }
        messages += self.messages
        self.index, self.messages = self.index + 1, []


class Voice:
    """One plug-in's end of the backhaul. `episode` is its place in the batch, if it is a copy that sees one episode."""

    def __init__(self, backhaul: Backhaul, party: int, seeds: Seeds, episode: int | None) -> None:
        self._backhaul, self._party, self._seeds, self._episode = backhaul, party, seeds, episode
        self._name = backhaul.parties[party].name
        self._draws = seeds.draws(Purpose.BACKHAUL, zlib.crc32(self._name.encode()))
        self._instant_ns, self._steps = -1.0, 0

    def __reduce__(self) -> tuple:
        return type(None), ()  # a copy of a controller is no part of this run

    def count_step(self) -> None:
        now_ns = self._backhaul.env.now
        self._instant_ns, self._steps = now_ns, self._steps + 1 if now_ns == self._instant_ns else 0
        if self._steps > _MOST_AT_ONCE:
            raise RunError(f"it took {_MOST_AT_ONCE:,} steps without letting time pass; wait for slot_end or a timeout")

    def relayed(self) -> Observation | None:
        news = self._backhaul.relayed() if self._backhaul.relayed else None
        return news if news is None or self._episode is None else news.episode(self._episode)

    def log(self, declared: Any, name: str, value: Any) -> None:
        backhaul, key = self._backhaul, (self._party, name)
        self.count_step()
        if key not in backhaul.shapes and not backhaul.started:
            backhaul.declare(self._party, declared)  # it is logging in `reset`
        if key not in backhaul.shapes:
            known = ", ".join(own for party, own in backhaul.shapes if party == self._party) or "nothing"
            raise RunError(f"it logged {name!r}, but before slot 0 its `logs` declared {known}")
        values, shape = to_numpy(value), self._seeds.lead + backhaul.shapes[key]
        if values.dtype.kind not in "biuf":
            raise RunError(f"it logged {name} as {values.dtype}; a log holds real numbers")
        if values.shape not in (shape, backhaul.shapes[key]):
            raise RunError(f"it logged {name} with shape {values.shape}; expected {shape}")
        row = backhaul.logged.get(key)
        if row is None:
            row = backhaul.logged[key] = backhaul.blank(key)
        row[... if self._episode is None else self._episode] = values

    def send(self, receiver: str, kind: str, payload: dict[str, Any]) -> None:
        backhaul = self._backhaul
        self.count_step()
        if not (isinstance(kind, str) and re.fullmatch(r"[\w -]{1,60}", kind, re.ASCII)):
            raise RunError(f"a message's kind is up to 60 plain letters, not {kind!r}")
        if kind in RESERVED_KINDS:
            raise RunError(f"a message's kind cannot be {kind!r}, which is one of the engine's own")
        receivers = [number for number, party in enumerate(backhaul.parties) if receiver in party.addresses]
        if not receivers and receiver != "controllers":
            known = ", ".join(dict.fromkeys(address for party in backhaul.parties for address in party.addresses))
            raise RunError(f"it sent a message to {receiver!r}; the receivers are: {known}")
        payload = {name: read_only(copied(x)) if is_array(x) else copy.deepcopy(x) for name, x in payload.items()}
        for name, value in payload.items():
            if is_array(value) and value.shape[: len(self._seeds.lead)] != self._seeds.lead:
                reason = (
                    f"a batched sender's arrays begin with the batch's axes, {self._seeds.lead}; send a list otherwise"
                )
                raise RunError(f"it sent {name} with shape {tuple(value.shape)}, but {reason}")
        for number in receivers:
            if number != self._party or receiver != "controllers":
                self._send_to(number, receiver, kind, payload)

    def _send_to(self, receiver: int, address: str, kind: str, payload: dict[str, Any]) -> None:
        backhaul, lead = self._backhaul, self._backhaul.seeds.lead
        delivery = backhaul.network.scenario.control.backhaul
        route = Route(backhaul.env, MessageKind.between_plug_ins(kind), delivery, 1, self._draws, self._episode)
        if route.random:
            route.draw_luck()
        reached = np.ones(lead, bool) if self._episode is None else np.arange(lead[0]) == self._episode
        if route.arrives is not None:
            reached = reached & route.arrives[..., 0]
        message = Message(
            kind, self._name, backhaul.env.now / 1e9, dict(payload), reached, bool(self._seeds.lead), address
        )
        sender = range(self._party, self._party + 1)
        route.send(backhaul, range(1), sender, receiver, message, [_Listeners(backhaul.parties[receiver].listeners)])


class _Listeners(NamedTuple):
    """A mailbox that hands each message on at once."""

    listeners: list[Callable[[Message], None]]

    def put(self, envelope: Envelope) -> None:
        for listener in self.listeners:
            listener(envelope.payload)


class Speaker:
    """What a Controller and a Node have in common."""

    logs: Mapping[str, Any] = {}  #: the name and shape of each value that it logs

    @property
    def voice(self) -> Voice:
        raise NotImplementedError

    def log(self, name: str, value: Any) -> None:
        """Keep a value in this slot's row of the dataset `log/NAME`. A later one in the same slot replaces it."""
        self.voice.log(self.logs, name, value)

    def send(self, receiver: str, kind: str, /, **payload: Any) -> None:
        """Message a node, a device's controller, or all "controllers", over the scenario's `control.backhaul`."""
        self.voice.send(receiver, kind, payload)
