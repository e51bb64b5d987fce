"""The process that hands users over from one station to another."""

import math
from typing import ClassVar

import numpy as np

from netsim.compiled import formula, kernel
from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import Node, World
from netsim.control.slot import Slot
from netsim.network import Network
from netsim.nodes.orders import NO_ORDER
from netsim.physics.arrays import dot, length, like, put, read_only, to_numpy
from netsim.physics.units import from_db

_COMMANDED, _MARGIN, _TRIGGER, _INTERRUPTION = range(4)  # of a user's rule; the last two are in slots
_SERVING, _RIVAL, _RIVAL_SINCE, _RESUMES = range(4)  # of a user's state; a serving station of -1 means not yet joined


class Association(Node):
    """It acts once the slot's channel is known, and before anyone measures or decides."""

    datasets: ClassVar = {
        "users/handover": Dataset("ETU", "u1"),
        "users/interrupted": Dataset("ETU", "u1"),
    }

    def __init__(self, world: World) -> None:
        self.join(world)
        users = self.network.users
        self._rules, self._by_strength = self.network.shared(_rules)
        self._state = np.full((*self.lead, len(users), 4), -1)
        self._orders = world.orders.get("serving")

    def run(self) -> Process:
        while True:
            slot = yield self.clock.until(Step.JOIN)
            self._hand_over(slot)

    def _hand_over(self, slot: Slot) -> None:
        rows, each = slot.rows, self._state.shape[:-1]
        ordered = self._orders.receive(slot) if self._orders else np.full(each, NO_ORDER)
        on = rows.get("stations/on", slot.blank["stations/on"])
        serving, changed = np.empty(each, int), np.empty(each, bool)
        given = self._merit(slot), on, rows["users/present"], ordered
        refused = _associate(
            self.lead, *given, self._state, serving, changed, self.network.users.can_join, self._rules, slot.index
        )
        interrupted = self._state[..., _RESUMES] > slot.index
        slot.add("control/cuts", refused)
        rows["users/serving"] = put(read_only(serving), self.world.device)
        rows["users/handover"], rows["users/interrupted"] = changed, interrupted
        rows["users/active"] = read_only(rows["users/active"] & like(~interrupted, rows["users/active"]))

    def _merit(self, slot: Slot) -> np.ndarray:
        """[..., U, S]: the mean power that each station could deliver, or else its nearness."""
        stations = self.network.stations
        strength_w = to_numpy(slot.truth.gain)[..., : len(stations)] * stations.subchannel_w
        if self._by_strength.all():
            return strength_w
        propagation, stations_m = self.network.propagation, to_numpy(slot.truth.ends_m)[..., None, : len(stations), :]
        apart_m = propagation.apart_m(to_numpy(slot.rows["users/position_m"]), stations_m)
        nearness = 1 / (1e-9 + length(apart_m))
        if propagation.any_sector:  # of one mast's sectors, the one that faces the user is a trifle nearer
            nearness *= 1 + 1e-9 * nearness * dot(apart_m, propagation.normal[: len(stations)])
        return np.where(self._by_strength, strength_w, nearness)


def _rules(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """[U, 4], and [U, 1]: who goes by strength."""
    groups, slot_s, group = network.scenario.users.values(), network.scenario.time.slot_s, network.users.group
    rules = [
        (
            one.association == "commanded",
            from_db(one.handover.hysteresis_db) if one.association == "strongest" else 1.0,
            math.ceil(one.handover.time_to_trigger_s / slot_s - 1e-9),
            math.ceil(one.handover.interruption_s / slot_s - 1e-9),
        )
        for one in groups
    ]
    by_strength = np.array([one.association == "strongest" for one in groups])[group] | ~network.users.roams
    return np.array(rules, float)[group], by_strength[:, None]


@kernel
def _associate(
    merit: np.ndarray,
    on: np.ndarray,
    present: np.ndarray,
    ordered: np.ndarray,
    states: np.ndarray,
    serving: np.ndarray,
    changed: np.ndarray,
    /,
    can_join: np.ndarray,
    rules: np.ndarray,
    slot: int,
) -> int:
    """Returns how many orders could not be obeyed. A user who arrives joins its best station, with no handover."""
    refused = 0
    for user in range(len(serving)):
        state, rule, best = states[user], rules[user], _best(merit[user], on, can_join[:, user])
        wanted = current = best if state[_SERVING] < 0 else state[_SERVING]
        if ordered[user] != NO_ORDER and ordered[user] != current:
            allowed = rule[_COMMANDED] > 0 and can_join[ordered[user], user]
            wanted, refused = ordered[user] if allowed else current, refused + (not allowed)
        elif best != current and not rule[_COMMANDED]:
            wanted = _triggered(state, rule, merit[user], on, best, slot)
        if best == current:
            state[_RIVAL] = -1
        serving[user], changed[user] = wanted, wanted != current and present[user]
        state[_SERVING] = wanted if present[user] else -1
        if changed[user]:
            state[_RIVAL], state[_RESUMES] = -1, slot + int(rule[_INTERRUPTION])
    return refused


@formula
def _best(merit: np.ndarray, on: np.ndarray, can_join: np.ndarray) -> int:
    """Of one user's stations, those that are switched on come first. A listener has none, and gets -1."""
    best = -1
    for station in range(len(merit)):
        if can_join[station] and (best < 0 or (on[station], merit[station]) > (on[best], merit[best])):
            best = station
    return best


@formula
def _triggered(state: np.ndarray, rule: np.ndarray, merit: np.ndarray, on: np.ndarray, best: int, slot: int) -> int:
    """The `best` station once it has led by the margin for the time to trigger, and until then the serving one."""
    current = state[_SERVING]
    if not (on[best] and (not on[current] or merit[best] > merit[current] * rule[_MARGIN])):
        state[_RIVAL] = -1
        return current
    if state[_RIVAL] != best:
        state[_RIVAL], state[_RIVAL_SINCE] = best, slot
    return best if slot - state[_RIVAL_SINCE] >= rule[_TRIGGER] else current
