"""A trace as the controllers of a replay: it gives its commands again, and compares what comes of them."""

import math
from collections.abc import Iterator

import numpy as np

from netsim.control import Action, Controller, Observation
from netsim.control.action import FIELDS
from netsim.control.assignment import Assignment
from netsim.control.slot import Rows, Slot
from netsim.errors import RunError, note
from netsim.network import Network
from netsim.physics.arrays import rows_where
from netsim.scenario import PARTS
from netsim.scenario.draws import Seeds
from netsim.trace import Trace
from netsim.trace.format import APPLIED, AS_STORED, NOT_SENT

TOLERANCE = 1e-4
_BLOCK_BYTES = 2**22


class Mismatch(RunError):
    """A replay differs from its trace."""


class Tape:
    """The rows of the episodes under way, read in blocks.

    A difference is put down to the `faults`, and ends the run with `verify`.
    """

    def __init__(self, trace: Trace, network: Network, verify: bool, faults: list[str]) -> None:
        self._trace, self.network, self._verify, self._faults = trace, network, verify, faults
        self._seeds, self._slots = Seeds(0), 0
        self._blocks: dict[str, tuple[int, np.ndarray]] = {}
        self._devices = {part: list(network.devices(part).values()) for part in PARTS}
        self._devices["radio"] += network.jammers().values()
        self._by_episode, self._by_device = self._patterns()

    def _patterns(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Checksums of the slots in which commands were sent: for each episode, and for each device of each part."""
        episodes, slots = self._trace.sizes["E"], self._trace.sizes["T"]
        rng, by_episode, by_device = np.random.default_rng(0), np.zeros(episodes, np.uint64), {}
        for part in (part for part in PARTS if self._devices[part]):
            count = self._trace.datasets[f"commands/{part}"].shape[2]
            by_device[part], step = np.zeros(count, np.uint64), max(1, _BLOCK_BYTES // (8 * slots * count))
            of_episode, of_slot, of_device = (
                rng.integers(2**63, size=n, dtype=np.uint64) | 1 for n in (episodes, slots, count)
            )
            for some in (slice(first, first + step) for first in range(0, episodes, step)):
                sent = of_slot @ (self._trace.read(f"commands/{part}", some) != NOT_SENT)
                by_episode[some] += sent @ of_device
                by_device[part] += of_episode[some] @ sent
        return by_episode, by_device

    def batches(self, seed: int, done: np.ndarray, finished: np.ndarray, most: int) -> Iterator[tuple[Seeds, int]]:
        """Finished episodes run together if they are as long, and sent their commands in the same slots."""
        count, patterns = len(done), self._by_episode[: len(done)]
        alike = (np.diff(done) == 0) & (np.diff(patterns) == 0) & finished[1:count] & finished[: count - 1]
        for episodes in np.split(np.arange(count), 1 + np.flatnonzero(~alike)):
            for first in range(0, len(episodes), most):
                numbers = episodes[first : first + most].tolist()
                self._seeds = Seeds(seed, range(numbers[0], numbers[-1] + 1) if len(numbers) > 1 else numbers[0])
                self._slots, self._blocks = int(done[numbers[0]]), {}
                yield self._seeds, max(self._slots, 1)

    def players(self) -> list[Assignment]:
        """One for each set of devices that were always commanded in the same slots."""
        nothing, players = dict.fromkeys(PARTS, np.zeros(0, int)), []
        for part, patterns in self._by_device.items():
            devices = np.sort(self._devices[part])
            for pattern in dict.fromkeys(patterns[devices].tolist()):
                own = devices[patterns[devices] == pattern]
                players.append(Assignment(_Player(self, part, own), nothing | {part: own}))
        return players

    def row(self, name: str, slot: int) -> np.ndarray:
        """With the batch's leading axes."""
        first, block = self._blocks.get(name, (0, ()))
        if not first <= slot < first + len(block):
            numbers = self._seeds.numbers
            step = max(1, _BLOCK_BYTES // (16 * len(numbers) * math.prod(self._trace.datasets[name].shape[2:])))
            block = self._trace.read(name, slice(numbers[0], numbers[-1] + 1), slice(slot, slot + step))
            first, block = self._blocks[name] = slot, block.swapaxes(0, 1) if self._seeds.lead else block[0]
        return block[slot - first]

    def record(self, slot: Slot) -> None:
        if not (self._verify or self._faults):
            return
        found: tuple[int, str] | None = None
        if np.all(slot.running):
            found = self._difference(slot.index, slot.rows)
        elif slot.index < self._slots:
            found = int(np.argmin(slot.running)), "slots_done differs: a battery ran out"
        if found:
            text = "\n".join([f"episode {self._seeds.numbers[found[0]]}, slot {slot.index}: {found[1]}", *self._faults])
            if self._verify:
                raise Mismatch(text)
            note(text)
            self._faults = []

    def _difference(self, slot: int, rows: Rows) -> tuple[int, str] | None:
        """The place in the batch of an episode that differs, and how it does."""
        for name in rows:
            if name not in self._trace or name == "control/decision_time_s" or name.startswith("metrics/"):
                continue
            stored, again = np.asarray(self.row(name, slot)), np.asarray(rows[name])
            if not np.count_nonzero(stored != again):
                continue
            stored, again = (x if self._seeds.lead else x[None] for x in (stored, np.broadcast_to(again, stored.shape)))
            wrong = stored != again if stored.dtype.kind in "iu" else ~self._close(name, stored, again)
            if wrong.any():
                index = tuple(np.argwhere(wrong)[0].tolist())
                values = f"the trace has {stored[index]:.7g}, and the replay gives {again[index]:.7g}"
                return index[0], f"{name}{list(index[1:]) or ''} differs: {values}"
        return None

    def _close(self, name: str, stored: np.ndarray, again: np.ndarray) -> np.ndarray:
        """Values that are tiny beside their neighbours in an episode, or beside the noise, are rounding."""
        size = abs(stored)
        floor = 1e-6 * size.max(tuple(range(1, size.ndim)), initial=0, keepdims=True, where=np.isfinite(size))
        floor += name.endswith("interference_w") and 1e-3 * self.network.users.noise_w.min()
        return np.isclose(again, stored, TOLERANCE, floor, equal_nan=True)


class _Player(Controller):
    batched = True

    def __init__(self, tape: Tape, part: str, devices: np.ndarray) -> None:
        self._tape, self._part, self._first = tape, part, devices[0]
        self.controls, self.label = (part,), f"recorded {part}"
        self._orders = list(tape.network.order_limits()) if part == "radio" else []

    def act(self, obs: Observation) -> Action:
        row = self._tape.row
        state = row(f"commands/{self._part}", obs.slot)
        fields = {name: row(f"commands/{name}", obs.slot) for name in self._orders}
        for name in FIELDS[self._part] if state[..., self._first].flat[0] != NOT_SENT else ():
            fields[name] = applied = row(APPLIED[name], obs.slot)
            if (stored := state == AS_STORED).any():
                fields[name] = rows_where(stored, row(f"commands/{name}", obs.slot), applied)
        return Action(**fields)
