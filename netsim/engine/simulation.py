"""One episode, or a batch of them in lock step."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import simpy

from netsim.control import Action, Observation
from netsim.control.assignment import Assignment
from netsim.control.backhaul import Backhaul
from netsim.control.clock import Clock, Process, Step
from netsim.control.dataset import Declarations
from netsim.control.node import World
from netsim.control.routes import EVERYONE, MessageKind
from netsim.control.slot import Envelope, Recorder, Rows, Slot
from netsim.engine.air import Air
from netsim.engine.cast import Cast, blank_rows, parties
from netsim.errors import InputError, RunError
from netsim.metrics import Totals
from netsim.network import Network
from netsim.nodes.environment import Environment
from netsim.physics.arrays import every, namespace, read_only, rows_where
from netsim.scenario import PARTS
from netsim.scenario.draws import Seeds

SLOT_EVENT, _THE_CLOCK = MessageKind("slot", "clock", "everyone"), range(-1, 0)


class Simulation:
    """`device` is a torch device, or None for NumPy. `slots` stops it before the mission's end."""

    def __init__(
        self,
        network: Network,
        assignments: Sequence[Assignment],
        seeds: Seeds,
        recorders: Sequence[Recorder] = (),
        device: Any = None,
        slots: int | None = None,
    ) -> None:
        if math.prod(seeds.lead) > 1 and not network.scenario.in_step:
            raise InputError("with jitter, episodes cannot stay in step; use a batch of 1")
        self.network, self.env = network, Environment()
        backhaul = Backhaul(network, seeds, self.env, parties(network, assignments))
        self.world = World(network, seeds, device, self.env, Clock(self.env), backhaul)
        self.cast = Cast(self.world, assignments)
        self._channels, self._air = network.channel_source(seeds), network.shared(Air, network.timing.data_fraction)
        self._totals = Totals(network, seeds.lead, device)
        self._recorders = recorders
        self._blank = network.shared(blank_rows, seeds.lead, device)
        self._random_routes = [route for route in self.world.routes.values() if route.random]
        for node in self.cast.nodes:
            self.env.process(node.run())
        for node in self.cast.own:
            self.env.process(self.env.watched(node, node.run()))
        backhaul.started = True
        self._mission = self.env.process(self._play(slots or network.slots))

    def _play(self, slots: int) -> Process:
        """Whatever arrives at an instant is delivered before any step of that instant."""
        announce, timing = self.world.clock.announce, self.network.timing
        before, running = self._blank, np.ones(self.world.seeds.lead, bool)[()]
        for index in range(slots):
            start_ns = index * timing.slot_ns
            slot = self._open(index, start_ns, before, running)
            decide_ns, transmit_ns = start_ns + timing.decide_ns, start_ns + timing.transmit_ns

            yield from announce(Step.MOVE, slot, start_ns)  # UAVs and users move, and packets arrive
            self._fade(slot)
            yield from announce(Step.JOIN, slot, start_ns)  # users are handed over
            yield from announce(Step.AIM, slot, start_ns)  # stations that run themselves go on the air
            if timing.sensing_ns:
                slot.quiet = self.network.shared(Air, timing.sensing_fraction).while_sensing(slot)
                yield from announce(Step.SENSE, slot, start_ns)  # secondary users listen
            yield from announce(Step.MEASURE, slot, start_ns + timing.sensing_ns)  # users send their reports
            for turn in (Step.FLIGHT, Step.SURFACE, Step.RADIO):  # controllers decide, and send commands
                yield from announce(turn, slot, decide_ns)
            yield from announce(Step.SHARE, slot, decide_ns)  # cells tell each other what they decided
            yield from announce(Step.TRANSMIT, slot, transmit_ns)  # surfaces and stations carry them out
            self._air.receive(slot)
            yield from announce(Step.STEER, slot, transmit_ns)  # UAVs steer, and draw on their batteries
            yield from announce(Step.RECEIVE, slot, transmit_ns)  # queues are served
            if self.cast.own:
                yield from self.world.clock.end(slot, start_ns + timing.slot_ns)  # the user's nodes see what happened

            self._last, before, running = slot, slot.rows, slot.running
            if not self._record(slot):
                return

    def _open(self, index: int, start_ns: int, before: Rows, running: np.ndarray) -> Slot:
        for route in self._random_routes:
            route.draw_luck()
        counts = {name: self._blank[name] for name in ("control/cuts", "control/decision_time_s")}
        event = Envelope(SLOT_EVENT.name, _THE_CLOCK, EVERYONE, index, start_ns, start_ns, None, None, None)
        return Slot(index, before, running, self._blank, counts, [event])

    def _fade(self, slot: Slot) -> None:
        if slot.index == 0 or "uavs/position_m" in slot.rows or "portable/position_m" in slot.rows:
            uavs_m = slot.rows.get("uavs/position_m", slot.blank["uavs/position_m"])
            self._ends_m = read_only(self.network.propagation.ends_m(uavs_m, slot.rows.get("portable/position_m")))
        slot.truth = self._channels.next(self._ends_m, slot.rows["users/position_m"])
        slot.rows |= self._channels.rows

    def _record(self, slot: Slot) -> bool:
        """Returns whether any episode goes on."""
        slot.issued = self.world.board.issued
        self.world.backhaul.close_slot(slot.rows, slot.messages)
        self._totals.measure(slot)
        if every(slot.running):
            for recorder in (self._totals, *self._recorders):
                recorder.record(slot)
            return True
        fills = {name: dataset.fill for name, dataset in self.declarations().datasets.items()}
        self._totals.record(_blanked(slot, dict.fromkeys(fills, 0)))
        for recorder in self._recorders:
            recorder.record(_blanked(slot, fills))
        return bool(slot.running.any())

    def declarations(self) -> Declarations:
        """Complete once slot 0 has been played, which shows the shapes of the metrics' values."""
        routes = {name: self.world.routes[name] for name in ("report", *PARTS)} | self.world.routes  # the usual first
        kinds = [SLOT_EVENT, *(route.kind for route in routes.values())]
        datasets = self.cast.datasets | self.world.backhaul.datasets() | self._totals.datasets
        return Declarations(datasets, kinds, {name: str(metric.units) for name, metric in self._totals.metrics.items()})

    def run(self) -> Rows:
        """Run to the end, and give the figures that apply, [...] each."""
        self._run_until(self.env.event())
        self.env.close()
        return self.summary()

    def summary(self) -> Rows:
        return self._totals.figures(
            {name: total for node in (*self.cast.own, *self.cast.nodes) for name, total in node.totals().items()}
        )

    def next_decision(self) -> Observation | None:
        """Run until the Remote controller must decide, and give its observation; None once the mission is over."""
        question = self.cast.remote.question
        self._run_until(question)
        return question.value if question.triggered else None

    def answer(self, action: Action) -> None:
        """Give the waiting Remote controller its decision."""
        self.cast.remote.answer.succeed(action)

    def last_observation(self) -> Observation:
        """What the Remote controller sees once the mission is over."""
        return self.cast.remote.observe(dataclasses.replace(self._last, before=self._last.rows))

    def _run_until(self, event: simpy.Event) -> None:
        """Or until the mission is over."""
        try:
            while not (event.triggered or self._mission.processed):
                self.env.step()
        except (InputError, RunError) as error:
            raise error.__cause__ or error from getattr(error.__cause__, "__cause__", None)  # SimPy raises a copy


def _blanked(slot: Slot, fills: dict[str, float]) -> Slot:
    """With these values in the rows of the episodes that have ended."""
    rows = {
        name: rows_where(slot.running, row, namespace(row).full_like(row, fills[name]))
        for name, row in slot.rows.items()
    }
    return dataclasses.replace(slot, rows=rows)
