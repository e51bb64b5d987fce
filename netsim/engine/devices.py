"""Stations, IRS controllers and UAVs: processes that keep their last command and enforce their limits."""

from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np

from netsim.engine.clock import Phase, Process, SlotClock
from netsim.network import Network
from netsim.physics.arrays import (
    ROUNDING,
    Array,
    at_least,
    every,
    like,
    namespace,
    norm2,
    put,
    root,
    tally,
    to_numpy,
    where,
)
from netsim.physics.kinematics import feasible_acceleration
from netsim.physics.signal import level_scale, radiated_w
from netsim.physics.surface import passive


class Device:
    """Holds `state`, the fields of its last command. `cuts` [...] counts the commands that it had to cut."""

    busy_ns = 0

    def __init__(self, clock: SlotClock, state: tuple[Array, ...]) -> None:
        self.state = state
        self.cuts: Any = 0
        self._env, self._mail_arrives = clock.env, clock.env.event()
        self._mail: list[tuple[Any, np.ndarray | None]] = []
        clock.env.process(self._listen())

    def deliver(self, _: int, content: Any, arrives: np.ndarray | None) -> None:
        if not self._mail:
            self._mail_arrives.succeed()
        self._mail.append((content, arrives))

    def limited(self, *command: Array) -> tuple[tuple[Array, ...], Any]:
        """The command within this device's limits, and in which episodes that is a cut."""
        return command, False

    def _listen(self) -> Process:
        newest: Any = -1
        while True:
            yield self._mail_arrives
            mail, self._mail, self._mail_arrives = self._mail, [], self._env.event()
            for (slot, command), arrives in mail:
                taken = slot > newest if arrives is None else (slot > newest) & arrives  # jitter can reorder commands
                newest = where(taken, slot, newest)
                state, cut = self.limited(*command)
                self.cuts = self.cuts + (taken & cut)
                self.state = state if every(taken) else tuple(map(partial(_where, taken), state, self.state))


def _where(episodes: np.ndarray, new: Array, old: Array) -> Array:
    mask = np.reshape(episodes, np.shape(episodes) + (1,) * (new.ndim - np.ndim(episodes)))
    return namespace(new).where(like(np.asarray(mask), new), new, old)


class CommandedStation(Device):
    """Its state is a schedule [..., D, L] and beams [..., D, L, A]."""

    def __init__(self, clock: SlotClock, network: Network, index: int, state: tuple[Array, ...]) -> None:
        super().__init__(clock, state)
        stations, users = network.stations, network.users
        self._own = np.append(users.station == index, False)  # -1 lands on the last entry
        self._most = np.append(2**30, users.max_subchannels)
        self._holds_limited = (
            users.max_subchannels[stations.members[index]] < network.subchannels * network.layers
        ).any()
        self._exists = stations.layer_mask[index, :, None] & stations.antenna_mask[index]
        self._padded = not self._exists.all()
        self._budget_w, self._levels_w = float(stations.max_power_w[index]), stations.levels_w[index]
        self._only_budget = not (self._padded or self._holds_limited or self._levels_w.size)
        most_w = self._levels_w.max(initial=0) * network.subchannels * stations.layers[index]
        self._budget_binds = not 0 < most_w <= self._budget_w

    def limited(self, *command: Array) -> tuple[tuple[Array, ...], Any]:
        asked, beams = command
        kept = like(self._own, asked).take(asked.mT).mT  # subchannels stay innermost in memory
        if self._only_budget and every(kept) and every(radiated_w(beams) <= self._budget_w * (1 + ROUNDING)):
            return command, False
        xp, asked_w = namespace(beams), norm2(beams)
        if self._padded:
            kept, beams = kept & like(self._exists[:, 0], kept), beams * like(self._exists, beams)
        power_w = (norm2(beams) if self._padded else asked_w) * kept
        if self._within_limits(to_numpy(asked), to_numpy(asked_w), to_numpy(kept), to_numpy(power_w)):
            return command, False
        if self._holds_limited:
            kept = kept & like(self._strongest(to_numpy(xp.where(kept, asked, -1)), to_numpy(power_w)), kept)
            power_w = power_w * kept
        total_w = power_w.sum((-2, -1))[..., None, None]
        over = total_w > self._budget_w * (1 + ROUNDING)
        scale = xp.where(over, self._budget_w / at_least(total_w, self._budget_w), 1.0) * kept
        if self._levels_w.size:
            scale = scale * level_scale(power_w * scale, self._levels_w)
            kept = kept & (scale > 0)
        schedule = xp.where(kept, asked, -1)
        cut = (schedule != asked) | (power_w * scale < asked_w * (1 - ROUNDING))
        return (schedule, beams * root(scale)[..., None]), to_numpy(cut).any((-2, -1))

    def _within_limits(self, user: np.ndarray, asked_w: np.ndarray, kept: np.ndarray, power_w: np.ndarray) -> bool:
        """Most commands need no cut, and finding that out is much less work than cutting."""
        if not every((kept == (user >= 0)) & (power_w == asked_w)):
            return False
        flat = (*user.shape[:-2], -1)
        if self._budget_binds and not every(
            np.add.reduce(power_w.reshape(flat), -1) <= self._budget_w * (1 + ROUNDING)
        ):
            return False
        at_levels = (abs(power_w - level_w) < level_w * ROUNDING / 2 for level_w in self._levels_w.tolist())
        if self._levels_w.size and not every(reduce(or_, at_levels) == kept):
            return False
        return not self._holds_limited or every(tally(user.reshape(flat) + 1, len(self._most)) <= self._most)

    def transmission(self, schedule: Array, beams: Array) -> tuple[Array, Array]:
        return schedule, beams

    def _strongest(self, schedule: np.ndarray, power_w: np.ndarray) -> np.ndarray:
        """Which transmissions stay, when a user may hold only so many: [..., D, L] each."""
        user = schedule.reshape(*schedule.shape[:-2], -1) + 1
        order = np.lexsort((-power_w.reshape(user.shape), user))
        ordered, place = np.take_along_axis(user, order, -1), np.arange(user.shape[-1])
        first = np.maximum.accumulate(np.where(np.diff(ordered, prepend=-1) != 0, place, 0), -1)
        stays = np.empty(user.shape, bool)
        np.put_along_axis(stays, order, place - first < self._most[ordered], -1)
        return stays.reshape(schedule.shape)


class IrsController(Device):
    """Its state is the coefficients [..., N] that its hardware applies."""

    def __init__(self, clock: SlotClock, network: Network, index: int, state: tuple[Array, ...]) -> None:
        self._surfaces, self._index = network.surfaces, index
        super().__init__(clock, self.limited(*state)[0])
        self.busy_ns = round(network.scenario.surfaces[network.surfaces.names[index]].switching_s * 1e9)

    def limited(self, *command: Array) -> tuple[tuple[Array, ...], Any]:
        (asked,) = command
        applied = passive(asked)
        return (self._surfaces.realise_one(self._index, applied),), applied is not asked and to_numpy(
            applied != asked
        ).any(-1)


class Uav(Device):
    """Its state is the commanded acceleration [..., 3], which is cut afresh for each slot's velocity."""

    def __init__(
        self,
        clock: SlotClock,
        network: Network,
        index: int,
        state: tuple[Array, ...],
        device: Any,
    ) -> None:
        super().__init__(clock, state)
        spec, self._slot_s = network.uavs.specs[index], network.scenario.time.slot_s
        self._limits = spec.limits
        track = network.tracks.get(("uavs", network.uavs.names[index]))
        self._path_m = None if track is None else put(track.position_m[:, 0], device)
        self.acceleration_mps2 = zero = state[0]
        self.position_m = zero + put(network.start_m()[index], device)
        start_mps = put(np.array(spec.start_velocity_mps), device) if track is None else self._recorded_mps(0)
        self.velocity_mps = zero + start_mps
        clock.env.process(self._fly(clock))

    def _recorded_mps(self, slot: int) -> Array:
        assert self._path_m is not None
        return (self._path_m[slot + 1] - self._path_m[slot]) / self._slot_s

    def _fly(self, clock: SlotClock) -> Process:
        while True:
            if (yield clock.until(Phase.MOVE)) > 0:
                self.position_m = self.position_m + self.velocity_mps * self._slot_s
                self.velocity_mps = self.velocity_mps + self.acceleration_mps2 * self._slot_s
            slot = yield clock.until(Phase.STEER)
            if self._path_m is None:
                (asked,) = self.state
                applied = feasible_acceleration(asked, self.position_m, self.velocity_mps, self._limits, self._slot_s)
                if applied is not asked:
                    self.cuts = self.cuts + (to_numpy(abs(applied - asked)).max(-1) > ROUNDING)
            else:
                applied = (self._recorded_mps(slot + 1) - self.velocity_mps) / self._slot_s
            self.acceleration_mps2 = applied
