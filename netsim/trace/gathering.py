"""Turns a run's slots into blocks, and works out what its trace will hold."""

import math
from collections.abc import Callable

import numpy as np

from netsim.control.dataset import Dataset, Declarations, dtype_of
from netsim.control.slot import Slot
from netsim.errors import RunError
from netsim.network import Network
from netsim.trace import header
from netsim.trace.blocks import Block, Waiting, gather_block
from netsim.trace.format import COMMANDS, EVENTS, MAX_KINDS, OWN_KINDS, PROGRESS, Stored

BLOCK_BYTES = 32 * 2**20


class Gathering:
    """`datasets` and `kinds` are known once it has `agree`d to a declaration."""

    def __init__(self, network: Network, episodes: int, channels: bool) -> None:
        self._network, self._channels, self.sizes = network, channels, header.file_sizes(network, episodes)
        self.declared: Declarations | None = None
        self.datasets: dict[str, Stored] = {}
        self.kinds: list[str] = []  # the declared ones, then those that plug-ins have sent
        self.slots: list[Waiting] = []
        self.slot_bytes = 0
        self._kept: list[str] = []
        self._episode = 0

    def begin(self, episode: int, declare: Callable[[], Declarations]) -> None:
        """The next slots belong to the episodes from this one on."""
        self._episode, self._declare = episode, declare

    def add(self, slot: Slot) -> None:
        if slot.index == 0:
            self.agree(self._declare())
        for message in slot.messages:
            if message.kind not in self.kinds:
                self.kind_number(message.kind, slot.index)
        rows, messages = {name: slot.rows[name] for name in self._kept}, [message[:-1] for message in slot.messages]
        self.slots.append(Waiting(slot.index, rows, slot.running, slot.issued, messages))
        if slot.index == 0:  # a waiting slot also holds its commands and messages, and Python's own overhead
            senders = sum(len(message.senders) for message in slot.messages)
            self.slot_bytes = 2 * sum(row.nbytes for row in rows.values()) + 4000 + 100 * senders * slot.running.size

    def take(self) -> list[Block]:
        """The slots so far, as one block, or none."""
        slots, self.slots = self.slots, []
        return [gather_block(self._episode, slots, self.kinds, self.datasets)] if slots else []

    @property
    def own_kinds(self) -> list[str]:
        return self.kinds[len(self.declared.kinds) :] if self.declared else []

    def kind_number(self, kind: str, slot: int) -> int:
        if kind not in self.kinds:
            if len(self.own_kinds) == MAX_KINDS:
                reason = f"{kind} is one more kind of message than the {MAX_KINDS} that a trace holds"
                raise RunError(f"slot {slot}: {reason}")
            self.kinds.append(kind)
        return self.kinds.index(kind)

    def agree(self, declared: Declarations) -> None:
        """The first episode says what the file holds, and the others must fit."""
        if self.declared is None:
            self.declared, self.kinds = declared, [kind.name for kind in declared.kinds]
            rows = [name for name, dataset in declared.datasets.items() if dataset.recorded]
            self._kept = [name for name in rows if self._channels or name != "channels/effective"]
            self._lay_out(declared)
        first, now = ({name: one.shape for name, one in x.datasets.items()} for x in (self.declared, declared))
        for name, _ in first.items() ^ now.items():
            raise RunError(f"{name} must be declared in every episode, with the same shape")

    def _lay_out(self, declared: Declarations) -> None:
        held = PROGRESS | {name: dataset for name, (dataset, _) in header.constants(self._network).items()}
        held |= {name: declared.datasets[name] for name in self._kept} | COMMANDS | EVENTS | OWN_KINDS
        held |= {f"summary/{name}": Dataset("E", "f8", unit, math.nan) for name, unit in declared.figures.items()}
        for name, one in held.items():
            shape, dtype = (
                (*(self.sizes[axis] for axis in one.axes), *one.shape),
                np.dtype(dtype_of(one, self._network)),
            )
            if one.axes == "M" or all(shape):
                self.datasets[name] = Stored(one.axes, shape, dtype, one.units, one.fill)
