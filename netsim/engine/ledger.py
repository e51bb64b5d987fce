"""Scores what was sent, a block of slots at a time.

A slot's rates affect later slots only through reports, queues and batteries. Until one of those asks, slots wait, and
are then scored together along one more leading axis: the same arithmetic in a fraction of the NumPy calls.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from netsim.control import Action
from netsim.engine.batteries import Batteries
from netsim.engine.messages import Message
from netsim.engine.queues import Queues
from netsim.engine.scoring import Scorer
from netsim.engine.totals import Totals
from netsim.network import Network
from netsim.physics.arrays import (
    Array,
    at_least,
    dot,
    gather,
    like,
    namespace,
    over_slots,
    read_only,
    stack,
    to_numpy,
    where,
)
from netsim.physics.energy import across

_BLOCK_S = 0.25


@dataclass(frozen=True)
class Slots:
    """What happened in n consecutive slots. Arrays are [n, ...], with the batch axis second."""

    first: int
    rows: dict[str, Array]  # by trace dataset; zero in episodes that have ended
    running: np.ndarray  # the episodes that have not
    issued: list[Action]
    messages: list[list[Message]]


class Recorder(Protocol):
    def record(self, slots: Slots) -> None: ...


@dataclass(eq=False)
class Sent:
    """One slot as it went on the air, and, once scored, what later observations need of it."""

    index: int
    rows: dict[str, Array]
    states: list[tuple[Array, ...]]  # of each station
    issued: Action
    messages: list[Message]
    rate_bps: Array = None
    used_j: Array = None


class Ledger:
    def __init__(
        self,
        network: Network,
        lead: tuple[int, ...],
        device: Any,
        stations: Sequence[Any],
        queues: Queues,
        recorders: Sequence[Recorder],
    ) -> None:
        self._network, self._stations, self._recorders = network, stations, recorders
        self._queues = queues if network.users.queued.any() else None
        self._scorer, self.totals, self.batteries = Scorer(network), Totals(network), Batteries(network, lead, device)
        self._most = 1  # a slot that waited here would be missing from the trace if a controller hung
        self._waiting: list[Sent] = []
        self._settled_s = time.monotonic()
        self.running = True  # whether any episode goes on

    def enter(self, sent: Sent) -> None:
        self._waiting.append(sent)
        if len(self._waiting) >= self._most or time.monotonic() - self._settled_s > _BLOCK_S:
            self.settle()

    def scored(self, sent: Sent) -> Sent:
        if sent.rate_bps is None:
            self.settle()
        return sent

    def settle(self) -> None:
        """Score the slots that wait, and hand them to the recorders."""
        block, self._waiting, self._settled_s = self._waiting, [], time.monotonic()
        if not block:
            return
        rows = self._rows(block)
        used_j, running = self.batteries.pay(rows, len(block))
        if not running.all():
            rows = {name: _blanked(name, row, running) for name, row in rows.items()}
        if self._queues:
            traffic = self._queues.serve(block[0].index, to_numpy(rows["users/rate_bps"][0]), running[0])
            rows |= {name: _blanked(name, row[None], running) for name, row in traffic.items()}
        self.totals.add(rows, running)
        self.running = bool(running[-1].any())
        slots = Slots(block[0].index, rows, running, [sent.issued for sent in block], [sent.messages for sent in block])
        for sent, rate_bps, so_far_j in zip(block, read_only(rows["users/rate_bps"]), used_j, strict=True):
            sent.rate_bps, sent.used_j, sent.rows, sent.states = rate_bps, so_far_j, {}, []
        for recorder in self._recorders:
            recorder.record(slots)

    def _rows(self, block: list[Sent]) -> dict[str, Array]:
        network = self._network
        rows = {name: over_slots([sent.rows[name] for sent in block]) for name in block[0].rows}
        sending = [
            station.transmission(*map(over_slots, zip(*(sent.states[index] for sent in block), strict=True)))
            for index, station in enumerate(self._stations)
        ]
        schedule, beams = stack([one[0] for one in sending], -3), stack([one[1] for one in sending], -4)
        active, ends_m = rows["users/active"], rows.pop("ends_m")
        if not network.users.always_active:  # nothing is sent to a user who is absent, off, or has no data
            wanted = gather(active, at_least(schedule, 0).reshape(*schedule.shape[:-3], -1), -1).reshape(schedule.shape)
            schedule, beams = where(wanted, schedule, -1), beams * wanted[..., None]
        rows |= self._scorer.rows(rows["channels/effective"], schedule, beams, active) | {
            "radio/schedule": schedule,
            "radio/beams": beams,
            "stations/position_m": ends_m[..., : len(network.stations), :],
            "stations/consumed_w": self.batteries.consumed_w(beams),
        }
        if network.surfaces:
            rows["surfaces/position_m"] = ends_m[..., len(network.stations) :, :]
        return (
            rows | self._propulsion(rows["uavs/velocity_mps"], rows["uavs/acceleration_mps2"]) if network.uavs else rows
        )

    def _propulsion(self, velocity_mps: Array, acceleration_mps2: Array) -> dict[str, Array]:
        """In the mechanical form, only the turning part of an acceleration costs drag; the rest is kinetic energy."""
        network, slot_s = self._network, self._network.scenario.time.slot_s

        def power_w(acceleration_mps2: Array) -> Array:
            each = range(len(network.uavs))
            return stack(
                [network.propulsion_w(v, velocity_mps[..., v, :], acceleration_mps2[..., v, :]) for v in each], -1
            )

        mass_kg = like(np.array([getattr(model, "mass_kg", 0.0) for model in network.airframes], float), velocity_mps)
        kinetic_w = mass_kg * dot(acceleration_mps2, velocity_mps + acceleration_mps2 * (slot_s / 2))
        mechanical_w = power_w(across(acceleration_mps2, velocity_mps)) + kinetic_w
        return {"uavs/power_w": power_w(acceleration_mps2), "uavs/mechanical_power_w": mechanical_w}


def _blanked(name: str, row: Array, running: np.ndarray) -> Array:
    mask = like(running.reshape(running.shape + (1,) * (row.ndim - running.ndim)), row)
    return where(mask, row, namespace(row).full_like(row, -1 if name == "radio/schedule" else 0))
