"""The air: it moves the users, fades, and carries what the stations send."""

from typing import Any

import numpy as np

from netsim.control import Reports
from netsim.engine.clock import Phase, Process, SlotClock
from netsim.engine.devices import IrsController, Uav
from netsim.engine.queues import Queues
from netsim.network import Channel, Network
from netsim.network.crowd import Crowd, crowds
from netsim.network.fading import Air, Fading
from netsim.physics.arrays import Array, abs2, cast, dot, like, namespace, put, read_only, stack
from netsim.physics.beams import matched_beam
from netsim.scenario.draws import Purpose, Seeds


class Medium:
    crowd: Crowd
    air: Air
    users_m: Array  # [..., U, 3]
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
        self._error_draws = seeds.draws(Purpose.CSI_ERROR)
        self._measured: tuple[int, Reports] | None = None
        self._silence_w = self._zeros(len(network.users), network.subchannels, dtype=network.propagation.real)
        self._no_uavs = self._zeros(0, 3)
        self.queues = Queues(network, seeds)
        self.self_run: list[MatchedStation] = []
        self.rate_bps = self._zeros(len(network.users))
        clock.env.process(self._run())

    def _zeros(self, *shape: int, dtype: type = float) -> Array:
        return read_only(put(np.zeros(self._lead + shape, dtype), self._device))

    def of_uavs(self, name: str) -> Array:
        """One vector of every UAV: [..., V, 3]."""
        return read_only(stack([getattr(uav, name) for uav in self._uavs], -2)) if self._uavs else self._no_uavs

    def coefficients(self) -> Array | None:
        """[..., R, N], as applied now."""
        return stack([surface.state[0] for surface in self._surfaces], -2) if self._surfaces else None

    def _run(self) -> Process:
        has_queues = self._network.users.queued.any()
        while True:
            slot = yield self._clock.until(Phase.FADE)
            self.crowd = next(self._crowds)
            self.queues.fill(slot, self.crowd.on)
            self.active = put(self.crowd.on & (self.queues.bits > 0) if has_queues else self.crowd.on, self._device)
            self.users_m = put(self.crowd.position_m, self._device)
            self.air = self._fading.next(self.of_uavs("position_m"), self.users_m)

    def measurement(self) -> Reports:
        """What every user measures in this slot, worked out once for all of them."""
        slot, air = self._clock.slot, self.air
        if self._measured is None or self._measured[0] != slot:
            channel, error_db = air.channel, self._network.scenario.csi.error_db
            if error_db is not None:
                error = cast(self._error_draws.complex_normal(*channel.taps.shape[-3:]), channel.propagation.complex)
                taps = channel.taps + put(error, self._device) * self._fading.spread(air.gain * 10 ** (error_db / 10))
                channel = Channel(channel.propagation, read_only(taps), channel.incident)
            reports = Reports(
                put(np.full(self.crowd.on.shape, slot), self._device),
                self.users_m,
                put(self.crowd.velocity_mps, self._device),
                read_only(self.active),
                put(read_only(self.queues.bits), self._device),
                read_only(self.rate_bps),
                *self._heard_w(),
                air.gain,
                namespace(air.gain).broadcast_to(air.los_share, air.gain.shape),
                air.ends_m[..., None, :, :],
                channel,
            )
            self._measured = slot, reports
        return self._measured[1]

    def _heard_w(self) -> tuple[Array, Array]:
        """Power from the stations that run themselves, as signal and as interference: [..., U, D] each."""
        signal_w = interference_w = self._silence_w
        for station in self.self_run:
            channels = self.air.channel.effective(self.coefficients())[..., station.index, :, :, :]
            power_w = abs2(dot(channels, station.state[1][..., None, :, 0, :]))
            own_w = power_w * like(station.holds, power_w)
            signal_w, interference_w = signal_w + own_w, interference_w + (power_w - own_w)
        return read_only(signal_w), read_only(interference_w)


class MatchedStation:
    """A station that runs itself: fixed subchannels, equal power, and beams matched to the true direct channel."""

    def __init__(
        self, clock: SlotClock, network: Network, index: int, medium: Medium, silent: tuple[Array, ...]
    ) -> None:
        self.index, self.state = index, silent
        self.holds = network.stations.fixed_user[index] == np.arange(len(network.users))[:, None]  # [U, D]
        medium.self_run.append(self)
        clock.env.process(self._run(clock, network, medium, *silent))

    def _run(self, clock: SlotClock, network: Network, medium: Medium, idle: Array, silence: Array) -> Process:
        user, propagation = network.stations.fixed_user[self.index], network.propagation
        holder, first_layer = np.maximum(user, 0), np.arange(network.layers) == 0
        serves, power_w = (
            like((user >= 0)[:, None] & first_layer, idle),
            float(network.stations.max_power_w[self.index]) / network.subchannels,
        )
        ports = slice(self.index * network.antennas, (self.index + 1) * network.antennas)
        # Row (u, k) of this matrix is tap k's response on the subchannels that user u holds.
        members = network.stations.members[self.index]
        response = (self.holds[members, None, :] * propagation.response).reshape(-1, network.subchannels)
        response, xp = like(response, silence), namespace(silence)
        while len(members):
            yield clock.until(Phase.SELF_RUN)
            taps = medium.air.channel.taps[..., members, :, ports]
            channel = (taps.reshape(*taps.shape[:-3], -1, network.antennas).mT @ response).mT
            sending = serves & medium.active[..., holder, None]
            beams = matched_beam(channel[..., None, :], cast(sending, propagation.real) * power_w)
            self.state = xp.where(sending, like(user[:, None], idle), idle), beams
