"""The users: they move, queue their packets, measure their channels and report them."""

from typing import ClassVar

import numpy as np

from netsim.control.clock import Process, Step
from netsim.control.dataset import Dataset
from netsim.control.node import Node, World
from netsim.control.observation import Reports
from netsim.control.routes import EVERYONE, MessageKind, Receiver
from netsim.control.slot import Rows, Slot
from netsim.network import Network, amplifiers
from netsim.network.crowd import crowds
from netsim.network.reception import heard_from_matched_w, interference_by_station_w
from netsim.network.streams import Region, draws_for, regions
from netsim.network.taps import rayleigh_taps
from netsim.nodes.inbox import some_reports
from netsim.nodes.queues import Queues
from netsim.nodes.sensing import sensing_reports
from netsim.physics.arrays import Array, copied, put, read_only, stack
from netsim.scenario.draws import Purpose

REPORT = MessageKind("report", "users", "controllers")


def _lanes(network: Network) -> list[Region]:
    return regions(0, network.users.owners)


def _reporting(network: Network) -> list[range]:
    """The runs of neighbouring users who send reports."""
    edges = np.flatnonzero(np.diff(network.users.reports, prepend=False, append=False)).tolist()
    return list(map(range, edges[::2], edges[1::2]))


class Users(Node):
    """All are stepped as one array, [..., U]. Each has its own position and queue, and its own delay and loss."""

    datasets: ClassVar = {
        "users/position_m": Dataset("ETU3", "f8", "m"),
        "users/present": Dataset("ETU", "u1"),
        "users/active": Dataset("ETU", "u1"),
        "users/serving": Dataset("ETU", "i2"),
        "users/listening": Dataset("ETU", "u1", recorded=False),
    }

    def __init__(self, world: World, controllers: list[Receiver]) -> None:
        self.join(world)
        network, seeds, self._controllers = self.network, world.seeds, controllers
        scenario, each = network.scenario, (*self.lead, len(network.users))
        world.declare(REPORT, scenario.csi, len(network.users), draws_for(seeds, Purpose.LOSS, network.shared(_lanes)))
        self._crowds, self._error_draws = (
            crowds(network, seeds),
            draws_for(seeds, Purpose.CSI_ERROR, network.propagation.tap_regions),
        )
        self._report_every, self._reporting = scenario.time.every(scenario.csi.period_s), network.shared(_reporting)
        self.queues = Queues(network, seeds) if network.users.any_queued else None
        self.serving = self._shown(np.zeros(each, int) + network.users.home)
        self._full_buffers_bits, self._slot_zero = self._shown(np.full(each, np.inf)), np.zeros(each, int)
        self._served = ~network.users.listener if network.users.listener.any() else None
        self._matched = np.flatnonzero(~network.stations.commanded)
        self._silence_w = self._shown(np.zeros((*each, network.subchannels), network.propagation.real))

    def run(self) -> Process:
        while True:
            slot = yield self.clock.until(Step.MOVE)
            self._move(slot)

            slot = yield self.clock.until(Step.MEASURE)
            if slot.index % self._report_every == 0:
                self._report(slot, self._measure(slot))

            if self.queues:
                slot = yield self.clock.until(Step.RECEIVE)
                slot.rows |= self.queues.serve(slot.index, slot.rows["users/rate_bps"], slot.running)

    def totals(self) -> Rows:
        return self.queues.totals() if self.queues else {}

    def _shown(self, values: np.ndarray) -> Array:
        return put(read_only(values), self.world.device)

    def _move(self, slot: Slot) -> None:
        """Users take their next positions, and this slot's packets join their queues."""
        self.crowd = crowd = next(self._crowds)
        active = crowd.on & slot.rows["users/on"] if "users/on" in slot.rows else crowd.on
        if self._served is not None:
            slot.rows["users/listening"], active = active & ~self._served, active & self._served
        if self.queues:
            slot.rows |= self.queues.fill(slot.index, active)
            active = active & (slot.rows["traffic/queue_bits"] > 0)
        slot.rows["users/position_m"], slot.rows["users/present"] = self._shown(crowd.position_m), crowd.present
        slot.rows["users/active"], slot.rows["users/serving"] = self._shown(active), self.serving

    def _measure(self, slot: Slot) -> Reports:
        truth, rows, error_db = slot.truth, slot.rows, self.network.scenario.csi.error_db
        channel = truth.channel
        signal_w = interference_w = self._silence_w
        setting, amplified_w = rows.get("surfaces/coefficients"), None
        if (surfaces := self.network.surfaces).any_active:
            setting = amplifiers.within_budgets(
                surfaces, channel, copied(setting), copied((slot.blank | rows)["radio/beams"])
            )[0]
            amplified_w = read_only(amplifiers.noise_by_surface_w(surfaces, channel, setting).sum(-1))
        if self._matched.size:
            on_air = setting, rows["radio/schedule"], rows["radio/beams"]
            signal_w, interference_w = heard_from_matched_w(channel, self._matched, *on_air)
        if error_db is not None:
            error = self._error_draws.complex_normal(*channel.taps.shape[-3:])
            estimate = channel.taps + rayleigh_taps(channel.propagation, error, truth.gain * 10 ** (error_db / 10))
            if surfaces.any_two_sided:  # a user knows which side it is on
                estimate = estimate * (channel.taps != 0)
            channel = type(channel)(channel.propagation, read_only(estimate), *channel.paths[1:])
        heard = {"interference_w": interference_w}
        if self.network.detectors:
            heard = sensing_reports(rows, interference_w, self.network.users.primary, self.network.users.noise_w)
        return Reports(
            slot=self._shown(self._slot_zero + slot.index),
            position_m=rows["users/position_m"],
            velocity_mps=self._shown(self.crowd.velocity_mps),
            active=rows["users/active"],
            queue_bits=self._shown(rows["traffic/queue_bits"]) if self.queues else self._full_buffers_bits,
            gain=truth.gain,
            los_share=truth.los_share,
            ends_m=truth.ends_m[..., None, :, :],
            channel=channel,
            rate_bps=slot.before["users/rate_bps"],
            signal_w=signal_w,
            interference_by_station_w=self._interference_w(slot) if self.network.scenario.csi.interference else None,
            amplifier_noise_w=amplified_w,
            **heard,
        )

    def _interference_w(self, slot: Slot) -> Array:
        """[..., U, S, D]. Commanded stations have yet to transmit in this slot, so it is that of the slot before."""
        if slot.index == 0:
            return read_only(stack([self._silence_w] * len(self.network.stations), -2))
        before = slot.before
        return interference_by_station_w(before["channels/effective"], before["radio/schedule"], before["radio/beams"])

    def _report(self, slot: Slot, reports: Reports) -> None:
        route, everyone = self.world.routes[REPORT.name], range(len(self.network.users))
        for users in self._reporting:
            for senders in route.bundles(users):
                rows = reports if senders == everyone else some_reports(reports, senders, len(self.lead))
                route.send(slot, senders, senders, EVERYONE, rows, self._controllers)
