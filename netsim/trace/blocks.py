"""Slots gathered into arrays that are ready to write."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from netsim.control.action import FIELDS, Action
from netsim.control.slot import Rows
from netsim.trace.format import APPLIED, AS_APPLIED, AS_STORED, EVENTS, Stored


class Waiting(NamedTuple):
    """What a trace keeps of a Slot."""

    slot: int
    rows: Rows
    running: np.ndarray
    issued: Action
    messages: list[tuple]  # Envelopes without their payloads


@dataclass(frozen=True)
class Block:
    """Consecutive slots of consecutive episodes."""

    episode: int
    slot: int
    rows: dict[str, np.ndarray]  # [B, n, ...]
    events: dict[str, np.ndarray]  # [M]
    running: np.ndarray  # [B, n]


def gather_block(episode: int, slots: list[Waiting], kinds: list[str], datasets: dict[str, Stored]) -> Block:
    """`kinds` lists the kinds of message."""
    episodes, axis = slots[0].running.size, slots[0].running.ndim

    def gathered(name: str, rows: list[Any]) -> np.ndarray:
        shape, dtype = datasets[name].shape[2:], datasets[name].dtype
        block = np.concatenate(rows, axis, dtype=dtype, casting="unsafe") if shape else np.array(rows, dtype).T
        return block.reshape(episodes, len(slots), *shape)

    running = np.array([slot.running for slot in slots]).reshape(len(slots), episodes).T
    rows = {name: gathered(name, [slot.rows[name] for slot in slots]) for name in slots[0].rows}
    events, exists = _events([message for slot in slots for message in slot.messages], kinds, episodes)
    step = events["events/slot"] - slots[0].slot

    for part, names in FIELDS.items():
        mine = events["events/kind"] == kinds.index(part)
        if not mine.any():
            continue
        sent = np.zeros((episodes, len(slots), datasets[f"commands/{part}"].shape[2]), bool)
        sent[:, step[mine], events["events/receiver"][mine]] = True
        sent &= running[..., None]
        issued = {name: gathered(f"commands/{name}", [getattr(slot.issued, name) for slot in slots]) for name in names}
        unequal = [_unequal(values, rows[APPLIED[name]], sent.shape) for name, values in issued.items()]
        differs = sent & np.any(unequal, 0)
        rows[f"commands/{part}"] = np.where(differs, AS_STORED, sent * AS_APPLIED)
        for name, values in issued.items() if differs.any() else ():
            values[~differs] = 0
            rows[f"commands/{name}"] = values

    member, message = np.nonzero(running[:, step] & exists)
    columns = {
        name: column[member, message] if column.ndim == 2 else column[message] for name, column in events.items()
    }
    return Block(episode, slots[0].slot, rows, columns | {"events/episode": episode + member}, running)


def _unequal(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Whether each entry of these leading axes differs. Real and imaginary parts compare far faster as reals."""
    first, second = (x.reshape(*shape, -1).view(x.real.dtype) for x in (first, second))
    return (first != second).any(-1)


def _events(messages: list[tuple], kinds: list[str], episodes: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A row for each sender of each message, [M], and the episodes [B, M] in which it was sent.

    Arrival times are [B, M], with -1 where it was lost.
    """
    kind, senders, receiver, slot, sent_ns, arrival_ns, arrives, episode = zip(*messages, strict=True)
    counts = np.array(list(map(len, senders)))
    shared = {"slot": slot, "kind": list(map(kinds.index, kind)), "receiver": receiver, "sent_ns": sent_ns}
    events = {f"events/{name}": np.repeat(column, counts) for name, column in shared.items()}
    events["events/sender"] = np.fromiter(chain.from_iterable(senders), int, counts.sum())
    events["events/arrived_ns"] = arrived_ns = np.tile(np.repeat(arrival_ns, counts), (episodes, 1))
    if masks := [np.broadcast_to(mask, (episodes, mask.shape[-1])) for mask in arrives if mask is not None]:
        lossy = np.repeat([mask is not None for mask in arrives], counts)
        arrived_ns[:, lossy] = np.where(np.concatenate(masks, 1), arrived_ns[:, lossy], -1)
    only = np.repeat([-1 if place is None else place for place in episode], counts)
    return events, (only < 0) | (only == np.arange(episodes)[:, None])


def joined(blocks: list[Block]) -> list[Block]:
    """Merge neighbours that cover the same slots of adjoining episodes, since a write costs more than a copy."""
    runs: list[list[Block]] = []
    for block in blocks:
        if runs and _adjoins(runs[-1][-1], block):
            runs[-1].append(block)
        else:
            runs.append([block])
    return [run[0] if len(run) == 1 else _concatenated(run) for run in runs]


def _adjoins(first: Block, second: Block) -> bool:
    same_slots = first.slot == second.slot and first.running.shape[1] == second.running.shape[1]
    return (
        same_slots and first.episode + len(first.running) == second.episode and first.rows.keys() == second.rows.keys()
    )


def _concatenated(run: list[Block]) -> Block:
    rows = {name: np.concatenate([block.rows[name] for block in run]) for name in run[0].rows}
    events = {name: np.concatenate([block.events[name] for block in run]) for name in EVENTS}
    return Block(run[0].episode, run[0].slot, rows, events, np.concatenate([block.running for block in run]))
