"""The air: it moves the users, fades, and carries what the stations send."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from netsim.control import Reports
from netsim.engine.clock import Phase, Process, SlotClock
from netsim.engine.devices import IrsController, Uav
from netsim.engine.queues import Queues
from netsim.network import Channel, Network
from netsim.network.crowd import Crowd, crowds
from netsim.network.fading import Air, Fading
from netsim.physics.arrays import (
    Array,
    abs2,
    cast,
    dot,
    like,
    namespace,
    over_slots,
    put,
    read_only,
    stack,
    take,
    where,
)
from netsim.physics.beams import matched_beam
from netsim.scenario.draws import Purpose, Seeds

_AHEAD_SLOTS = 25
_AHEAD_TAPS = 20_000


class Medium:
    crowd: Crowd
    air: Air
    users_m: Array  # [..., U, 3]
    uavs_m: Array  # [..., V, 3]
    uavs_mps: Array  # [..., V, 3]
    active: Array  # [..., U]: present, switched on, and with data

    def __init__(
        self,
        clock: SlotClock,
        network: Network,
        seeds: Seeds,
        device: Any,
        uavs: list[Uav],
        surfaces: list[IrsController],
    ) -> None:
        self._clock, self._network, self._device, self._lead = clock, network, device, seeds.lead
        self._uavs, self._surfaces = uavs, surfaces
        self._crowds, self._fading = crowds(network, seeds), Fading(network, seeds)
        # A velocity fixes a UAV's next position, but not the one after.
        taps = math.prod(seeds.lead) * network.propagation.tap_amplitude.size
        self._ahead = max(1, min(2 if uavs else _AHEAD_SLOTS, _AHEAD_TAPS // taps))
        steps = np.arange(self._ahead).reshape(-1, *(1,) * len(seeds.lead), 1, 1)
        self._ahead_s = put(steps * network.scenario.time.slot_s, device)
        self._error_draws = seeds.draws(Purpose.CSI_ERROR)
        self._measured: tuple[int, Reports] | None = None
        self._silence_w = self._zeros(len(network.users), network.subchannels, dtype=network.propagation.real)
        self._slot_zero = self._zeros(len(network.users), dtype=int)
        self._no_uavs = self._zeros(0, 3)
        self.queues = Queues(network, seeds)
        self.self_run: list[MatchedStation] = []
        no_rates = self._zeros(len(network.users))
        self.last_rates: Callable[[], Array] = lambda: no_rates
        self._share: tuple[Array, Array] = None, None
        clock.env.process(self._run())

    def _zeros(self, *shape: int, dtype: type = float) -> Array:
        return read_only(put(np.zeros(self._lead + shape, dtype), self._device))

    def of_uavs(self, name: str) -> Array:
        """One vector of every UAV: [..., V, 3]."""
        if len(self._uavs) == 1:
            return read_only(getattr(self._uavs[0], name)[..., None, :])
        return read_only(stack([getattr(uav, name) for uav in self._uavs], -2)) if self._uavs else self._no_uavs

    def coefficients(self) -> Array | None:
        """[..., R, N], as applied now."""
        return stack([surface.state[0] for surface in self._surfaces], -2) if self._surfaces else None

    def _run(self) -> Process:
        has_queues = self._network.users.queued.any()
        coming: Iterator[tuple[Crowd, Array, Air]] = iter(())
        while True:
            slot = yield self._clock.until(Phase.FADE)
            self.uavs_m, self.uavs_mps = self.of_uavs("position_m"), self.of_uavs("velocity_mps")
            if slot % self._ahead == 0:
                coming = self._look_ahead(min(self._ahead, self._network.slots - slot))
            self.crowd, self.users_m, self.air = next(coming)
            self.queues.fill(slot, self.crowd.on)
            self.active = put(self.crowd.on & (self.queues.bits > 0) if has_queues else self.crowd.on, self._device)

    def _look_ahead(self, slots: int) -> Iterator[tuple[Crowd, Array, Air]]:
        """The channel of this slot and the next few, which no command can change any more, in one pass."""
        coming = list(islice(self._crowds, slots))
        users_m = read_only(put(over_slots([crowd.position_m for crowd in coming]), self._device))
        uavs_m = self.uavs_m + self.uavs_mps * self._ahead_s[:slots]
        return zip(coming, users_m, self._fading.next(uavs_m, users_m), strict=True)

    def measurement(self) -> Reports:
        """What every user measures in this slot, worked out once for all of them."""
        slot, air = self._clock.slot, self.air
        if self._measured is None or self._measured[0] != slot:
            channel, error_db = air.channel, self._network.scenario.csi.error_db
            if error_db is not None:
                error = cast(self._error_draws.complex_normal(*channel.taps.shape[-3:]), channel.propagation.complex)
                taps = channel.taps + put(error, self._device) * self._fading.spread(air.gain * 10 ** (error_db / 10))
                channel = Channel(channel.propagation, read_only(taps), channel.incident)
            if self._share[0] is not air.los_share:
                self._share = air.los_share, namespace(air.gain).broadcast_to(air.los_share, air.gain.shape)
            heard_w = self._heard_w(air.channel, self.coefficients(), [station.state for station in self.self_run])
            reports = Reports(
                self._slot_zero + slot,
                self.users_m,
                put(self.crowd.velocity_mps, self._device),
                read_only(self.active),
                put(read_only(self.queues.bits), self._device),
                air.gain,
                self._share[1],
                air.ends_m[..., None, :, :],
                channel,
                self.last_rates,
                lambda: heard_w()[0],
                lambda: heard_w()[1],
            )
            self._measured = slot, reports
        return self._measured[1]

    def _heard_w(
        self, channel: Channel, coefficients: Array, states: list[tuple[Array, ...]]
    ) -> Callable[[], list[Array]]:
        """Signal and interference from the stations that run themselves, [..., U, D] each, once asked for."""
        heard: list[Array] = []

        def work_out() -> list[Array]:
            if not heard:
                signal_w = interference_w = self._silence_w
                for station, state in zip(self.self_run, states, strict=True):
                    beams = station.transmission(*state)[1][..., None, :, 0, :]
                    power_w = abs2(dot(channel.effective(coefficients)[..., station.index, :, :, :], beams))
                    own_w = power_w * like(station.holds, power_w)
                    signal_w, interference_w = signal_w + own_w, interference_w + (power_w - own_w)
                heard.extend([read_only(signal_w), read_only(interference_w)])
            return heard

        return work_out


class MatchedStation:
    """A station that runs itself: fixed subchannels, equal power, and beams matched to the true direct channel.

    Its state is what it measured: its direct taps [..., U, K, A], and who is active [..., U].
    """

    state: tuple[Array, ...]

    def __init__(self, clock: SlotClock, network: Network, index: int, medium: Medium) -> None:
        self.index, self._network = index, network
        user, self._members = network.stations.fixed_user[index], network.stations.members[index]
        self.holds = user == np.arange(len(network.users))[:, None]  # [U, D]
        self._holder, self._user = np.maximum(user, 0), np.where(np.arange(network.layers) == 0, user[:, None], -1)
        # Row (u, k) is tap k's response on the subchannels that user u holds.
        self._response = (self.holds[self._members, None, :] * network.propagation.response).reshape(-1, len(user))
        self._power_w = float(network.stations.max_power_w[index]) / len(user)
        medium.self_run.append(self)
        clock.env.process(self._run(clock, medium, index * network.antennas + np.arange(network.antennas)))

    def _run(self, clock: SlotClock, medium: Medium, ports: np.ndarray) -> Process:
        while True:
            yield clock.until(Phase.SELF_RUN)
            self.state = take(medium.air.channel.taps, ports, -1), medium.active  # a view would keep all taps alive

    def transmission(self, taps: Array, active: Array) -> tuple[Array, Array]:
        """Its schedule [..., D, L] and beams [..., D, L, A]."""
        taps = take(taps, self._members, -3).reshape(*taps.shape[:-3], len(self._response), taps.shape[-1])
        channel, user = (taps.mT @ like(self._response, taps)).mT, like(self._user, taps)
        sending = (user >= 0) & take(active, self._holder, -1)[..., None]
        power_w = cast(sending, self._network.propagation.real) * self._power_w
        return where(sending, user, -1), matched_beam(channel[..., None, :], power_w)
