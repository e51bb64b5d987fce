"""Users send CSI reports; an inbox keeps each one's newest for the controllers."""

import dataclasses
from typing import Any

import numpy as np

from netsim.control import Reports
from netsim.engine.clock import Phase, Process, SlotClock
from netsim.engine.medium import Medium
from netsim.engine.messages import EVERYONE, Link
from netsim.network import Channel, Network
from netsim.physics.arrays import Array, like, namespace, put, read_only


def user_process(clock: SlotClock, index: int, every: int, medium: Medium, link: Link, inbox: "Inbox") -> Process:
    deliver = inbox.deliver
    while True:
        slot = yield clock.until(Phase.MEASURE)
        if slot % every == 0:
            link.send(index, index, EVERYONE, (slot, medium.measurement()), deliver)


class Inbox:
    """A report carries the whole slot's measurement, and counts only for its sender's rows."""

    def __init__(self, clock: SlotClock, network: Network, lead: tuple[int, ...], device: Any) -> None:
        self._network, self._lead, self._device = network, lead, device
        self._measured: Any = -1  # the slot of each held report, as one number while all are the same
        self._latest = -1
        self._held: Reports | None = None
        self._arrived: dict[int, tuple[Reports, list[int], list[np.ndarray | None]]] = {}
        clock.on_slot.append(self._merge)  # so that nothing piles up between slow decisions

    def deliver(self, user: int, content: tuple[int, Reports], arrives: np.ndarray | None) -> None:
        slot, reports = content
        _, users, masks = self._arrived.get(slot) or self._arrived.setdefault(slot, (reports, [], []))
        users.append(user)
        masks.append(arrives)

    def newest(self) -> Reports:
        self._merge()
        return self._held or self._nothing()

    def _merge(self) -> None:
        for slot, (reports, users, masks) in self._arrived.items():
            if masks[0] is None and len(users) == len(self._network.users) and slot > self._latest:
                self._measured, self._held, self._latest = slot, reports, slot
                continue
            newer, self._latest = np.zeros((*self._lead, len(self._network.users)), bool), max(self._latest, slot)
            newer[..., users] = True if masks[0] is None else np.stack(masks, -1)  # type: ignore[arg-type]
            newer &= self._measured < slot  # of two reports, the one measured later wins
            self._measured = np.where(newer, slot, self._measured)
            self._held = reports if newer.all() else _mixed(newer, reports, self._held or self._nothing())
        self._arrived.clear()

    def _nothing(self) -> Reports:
        network, propagation = self._network, self._network.propagation
        users, (ends, ports) = len(network.users), (len(propagation.carrier), len(propagation.port_mask))

        def zeros(*shape: int, dtype: type = float) -> Array:
            return read_only(put(np.zeros(self._lead + shape, dtype), self._device))

        split = propagation.station_ports
        incident = zeros(1, ports - split, split, dtype=propagation.complex) if network.surfaces else None
        channel = Channel(
            propagation, zeros(users, len(propagation.response), ports, dtype=propagation.complex), incident
        )
        vector, number, heard_w = (
            zeros(users, 3),
            zeros(users),
            zeros(users, network.subchannels, dtype=propagation.real),
        )
        never, by_end = zeros(users, dtype=int) - 1, zeros(users, ends)
        self._held = Reports(
            never,
            vector,
            vector,
            never > 0,
            number,
            by_end,
            by_end,
            zeros(1, ends, 3),
            channel,
            number,
            heard_w,
            heard_w,
        )
        return self._held


def _mixed(newer: np.ndarray, new: Any, old: Any) -> Any:
    """Field by field, the rows of `new` where `newer` [..., U] holds."""
    if dataclasses.is_dataclass(new):
        names = [field.name for field in dataclasses.fields(new) if field.init]
        return type(new)(*(_mixed(newer, getattr(new, name), getattr(old, name)) for name in names))  # type: ignore[misc]
    if not hasattr(new, "ndim"):
        return new
    mask = newer.reshape(newer.shape + (1,) * (new.ndim - newer.ndim))
    return read_only(namespace(new).where(like(mask, new), new, old))
