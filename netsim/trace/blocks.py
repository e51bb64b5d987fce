"""Slots gathered into arrays that are ready to write."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from netsim.control.action import FIELDS as COMMAND_FIELDS
from netsim.engine import KINDS, Slots
from netsim.physics.arrays import over_slots
from netsim.trace.format import APPLIED, AS_APPLIED, AS_STORED, EVENTS


@dataclass(frozen=True)
class Block:
    """Consecutive slots of consecutive episodes."""

    episode: int
    slot: int
    rows: dict[str, np.ndarray]  # [B, n, ...]
    events: dict[str, np.ndarray]  # [M]
    running: np.ndarray  # [B, n]


def gather_block(episode: int, pieces: list[Slots], parts: list[str], types: dict[str, np.dtype]) -> Block:
    """`types` gives each dataset's type in the file."""
    lead = pieces[0].running.shape[1:]
    by_slot = [messages for piece in pieces for messages in piece.messages]

    def episodes_first(arrays: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
        """Join along slots, in the order and type of the file, with one copy."""
        rows = np.empty((*(lead or [1]), len(by_slot), *arrays[0].shape[1 + len(lead) :]), dtype)
        np.concatenate(arrays, out=rows.swapaxes(0, 1) if lead else rows[0], casting="unsafe")
        return rows

    running = episodes_first([piece.running for piece in pieces], np.dtype(bool))
    rows = {name: episodes_first([piece.rows[name] for piece in pieces], types[name]) for name in pieces[0].rows}
    flat: list[Any] = list(chain.from_iterable(chain.from_iterable(by_slot)))  # quicker than zip
    masks = flat[5::6]
    kind, sender, receiver, sent_ns, arrival_ns = (np.fromiter(flat[at::6], np.int64, len(masks)) for at in range(5))
    step = np.repeat(np.arange(len(by_slot)), list(map(len, by_slot)))

    for part in parts:
        names, mine = COMMAND_FIELDS[part], kind == KINDS.index(part)
        unequal = episodes_first([_unequal(piece, names) for piece in pieces], np.dtype(bool))
        sent = np.zeros_like(unequal)
        sent[:, step[mine], receiver[mine]] = True
        sent &= running[..., None]
        differs = sent & unequal
        rows[f"commands/{part}"] = np.where(differs, AS_STORED, sent * AS_APPLIED)
        for name in names if differs.any() else ():
            values = episodes_first([_issued(piece, name) for piece in pieces], types[f"commands/{name}"])
            values[~differs] = 0
            rows[f"commands/{name}"] = values

    arrived_ns = np.tile(arrival_ns, (len(running), 1))
    lossy = [index for index, mask in enumerate(masks) if mask is not None]
    if lossy:
        arrives = np.array([masks[index] for index in lossy]).reshape(len(lossy), -1).T
        arrived_ns[:, lossy] = np.where(arrives, arrived_ns[:, lossy], -1)
    member, message = np.nonzero(running[:, step])
    fields = [episode + member, *(x[message] for x in (pieces[0].first + step, kind, sender, receiver, sent_ns))]
    events = dict(zip(EVENTS, [*fields, arrived_ns[member, message]], strict=True))
    return Block(episode, pieces[0].first, rows, events, running)


def _issued(piece: Slots, name: str) -> np.ndarray:
    return over_slots([getattr(action, name) for action in piece.issued])


def _unequal(piece: Slots, names: tuple[str, ...]) -> np.ndarray:
    """[n, ..., X]: for each device, whether any of these fields was applied otherwise than it was issued."""
    unequal = np.zeros(piece.rows[APPLIED[names[0]]].shape[: piece.running.ndim + 1], bool)
    for name in names:
        issued, applied = _issued(piece, name), piece.rows[APPLIED[name]]
        if not np.may_share_memory(issued, applied):  # else the device holds the very array that was issued
            unequal |= (issued != applied).any(tuple(range(unequal.ndim, applied.ndim)))
    return unequal


def joined(blocks: list[Block]) -> list[Block]:
    """Merge neighbours that cover the same slots of adjoining episodes, since a write costs more than a copy."""
    runs: list[list[Block]] = []
    for block in blocks:
        last = runs[-1][-1] if runs else None
        fits = last and (last.slot, last.running.shape[1], last.episode + len(last.running)) == (
            block.slot,
            block.running.shape[1],
            block.episode,
        )
        if fits and last and last.rows.keys() == block.rows.keys():
            runs[-1].append(block)
        else:
            runs.append([block])
    return [run[0] if len(run) == 1 else _concatenated(run) for run in runs]


def _concatenated(run: list[Block]) -> Block:
    rows = {name: np.concatenate([block.rows[name] for block in run]) for name in run[0].rows}
    events = {name: np.concatenate([block.events[name] for block in run]) for name in EVENTS}
    return Block(run[0].episode, run[0].slot, rows, events, np.concatenate([block.running for block in run]))
