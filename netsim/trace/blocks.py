"""Slots gathered into arrays that are ready to write."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from netsim.control.action import FIELDS as COMMAND_FIELDS
from netsim.engine import KINDS, Slots
from netsim.physics.arrays import join
from netsim.trace.format import APPLIED, AS_APPLIED, AS_STORED, EVENTS


@dataclass(frozen=True)
class Block:
    """Consecutive slots of consecutive episodes."""

    episode: int
    slot: int
    rows: dict[str, np.ndarray]  # [B, n, ...]
    events: dict[str, np.ndarray]  # [M]
    running: np.ndarray  # [B, n]


def gather_block(episode: int, pieces: list[Slots], parts: list[str]) -> Block:
    batched = pieces[0].running.ndim > 1

    def episodes_first(array: np.ndarray) -> np.ndarray:
        return array.swapaxes(0, 1) if batched else array[None]

    running = episodes_first(np.concatenate([piece.running for piece in pieces]))
    rows = {name: episodes_first(join([piece.rows[name] for piece in pieces], 0)) for name in pieces[0].rows}
    actions = [action for piece in pieces for action in piece.issued]
    by_slot = [messages for piece in pieces for messages in piece.messages]
    *columns, masks = zip(*chain.from_iterable(by_slot), strict=True)
    kind, sender, receiver, sent_ns, arrival_ns = (np.fromiter(column, np.int64, len(masks)) for column in columns)
    step = np.repeat(np.arange(len(by_slot)), list(map(len, by_slot)))

    for part in parts:
        applied = {name: rows[APPLIED[name]] for name in COMMAND_FIELDS[part]}
        issued = {
            name: episodes_first(np.concatenate([getattr(action, name)[None] for action in actions]))
            for name in applied
        }
        sent = np.zeros(next(iter(applied.values())).shape[:3], bool)
        mine = kind == KINDS.index(part)
        sent[:, step[mine], receiver[mine]] = True
        sent &= running[..., None]
        differs = sent & np.any(
            [(issued[name] != applied[name]).any(tuple(range(3, issued[name].ndim))) for name in applied], 0
        )
        rows[f"commands/{part}"] = np.where(differs, AS_STORED, sent * AS_APPLIED)
        if differs.any():
            for name, values in issued.items():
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
