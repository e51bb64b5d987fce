"""One episode, or a batch of them in lock step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import simpy

from netsim.control import Action, Observation, UavState
from netsim.control.assignment import Assignment
from netsim.engine.batteries import Batteries
from netsim.engine.clock import Phase, Process, SlotClock
from netsim.engine.deciding import Decider, Switchboard
from netsim.engine.devices import CommandedStation, IrsController, Uav
from netsim.engine.medium import MatchedStation, Medium
from netsim.engine.messages import EVERYONE, Link, Message
from netsim.engine.reporting import Inbox, user_process
from netsim.engine.scoring import Scorer
from netsim.engine.totals import Totals
from netsim.errors import InputError, RunError
from netsim.network import Network
from netsim.physics.arrays import Array, gather, like, namespace, stack, to_numpy
from netsim.scenario.draws import Purpose, Seeds


@dataclass(frozen=True)
class Slot:
    """What happened in one slot."""

    index: int
    rows: dict[str, Array]  # by trace dataset, with the leading axes; zero in episodes that have ended
    running: np.ndarray  # [...]: the episodes that have not
    issued: Action
    messages: list[Message]


class Recorder(Protocol):
    def record(self, slot: Slot) -> None: ...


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
        scenario, lead = network.scenario, seeds.lead
        if math.prod(lead) > 1 and not scenario.in_step:
            raise InputError("with jitter, episodes cannot stay in step; use a batch of 1")
        self.network, self._lead, self._device, self._recorders = network, lead, device, recorders
        self.env = simpy.Environment()
        self._clock = clock = SlotClock(self.env, scenario.time)
        self._log: list[Message] = []
        clock.on_slot.append(lambda: self._log.append(Message(0, EVERYONE, EVERYONE, *[int(self.env.now)] * 2, None)))
        self._board = board = Switchboard(clock, network, seeds, device, self._log)

        def idle(part: str, index: int) -> tuple[Array, ...]:
            return board.rows(board.issued, part, index)

        self._uavs = [Uav(clock, network, v, lead, idle("flight", v), device) for v in range(len(network.uavs))]
        surfaces = [IrsController(clock, network, r, lead, idle("surface", r)) for r in range(len(network.surfaces))]
        self._medium = Medium(clock, network, seeds, device, self._uavs, surfaces)
        self._stations = [
            CommandedStation(clock, network, s, lead, idle("radio", s))
            if commanded
            else MatchedStation(clock, network, s, self._medium, idle("radio", s))
            for s, commanded in enumerate(network.stations.commanded)
        ]
        board.devices["flight"], board.devices["surface"] = dict(enumerate(self._uavs)), dict(enumerate(surfaces))
        board.devices["radio"] = {s: one for s, one in enumerate(self._stations) if isinstance(one, CommandedStation)}

        self._inbox = Inbox(clock, network, lead, device)
        uplink = Link(clock, "report", scenario.csi, len(network.users), seeds.draws(Purpose.LOSS), self._log)
        for user in range(len(network.users)):
            self.env.process(
                user_process(clock, user, scenario.time.every(scenario.csi.period_s), self._medium, uplink, self._inbox)
            )
        self._deciders = [Decider(number, one, network, seeds, device) for number, one in enumerate(assignments)]
        for decider in self._deciders:
            self.env.process(decider.run(clock, self.observe, board, self._ask))

        self._scorer, self._totals = Scorer(network), Totals(network, self._uavs)
        self._battery = Batteries(network, lead, device)
        self._cuts: Any = 0
        self._paused, self._answer = self.env.event(), self.env.event()
        self.finished = False
        self.env.process(self._transmit(slots or network.slots))

    def run(self) -> dict[str, Array]:
        """Run to the end, and give the summary."""
        self.next_decision()
        return self.summary()

    def next_decision(self) -> Observation | None:
        """Run until a Remote controller must decide, and give its observation; None once the mission is over."""
        if not self.finished:
            self._paused = self.env.event()
            try:
                return self.env.run(until=self._paused)
            except (InputError, RunError) as error:
                raise error.__cause__ or error from getattr(error.__cause__, "__cause__", None)  # SimPy raises a copy
        return None

    def answer(self, action: Action) -> None:
        """Give the waiting Remote controller its decision."""
        self._answer.succeed(action)

    def _ask(self, obs: Observation) -> simpy.Event:
        self._paused.succeed(obs)
        self._answer = self.env.event()
        return self._answer

    def observe(self) -> Observation:
        """What a controller would see now."""
        vectors = map(self._medium.of_uavs, ("position_m", "velocity_mps", "acceleration_mps2"))
        uavs = UavState(*vectors, self._battery.used_j)  # type: ignore[call-arg]
        return Observation(self.network, self._clock.slot, uavs, self._inbox.newest(), self._board.issued)

    def summary(self) -> dict[str, Array]:
        return self._totals.summary() | (self._medium.queues.summary() if self.network.users.queued.any() else {})

    def _transmit(self, slots: int) -> Process:
        while not self.finished:
            index = yield self._clock.until(Phase.TRANSMIT)
            rows = self._rows()
            running = self._battery.pay(rows)
            if not running.all():
                rows = {name: _blanked(name, row, running) for name, row in rows.items()}
            self._medium.rate_bps = rows["users/rate_bps"]
            if self.network.users.queued.any():
                traffic = self._medium.queues.serve(index, to_numpy(rows["users/rate_bps"]), running)
                rows |= {name: _blanked(name, row, running) for name, row in traffic.items()}
            self._totals.add(rows, running)
            slot = Slot(index, rows, running, self._board.issued, self._log[:])
            self._log.clear()
            for recorder in self._recorders:
                recorder.record(slot)
            self.finished = index + 1 == slots or not running.any()
        self._paused.succeed(None)

    def _rows(self) -> dict[str, Array]:
        network, medium = self.network, self._medium
        schedule = stack([station.state[0] for station in self._stations], -3)
        beams = stack([station.state[1] for station in self._stations], -4)
        if not network.users.always_active:  # nothing is sent to a user who is absent, off, or has no data
            flat = schedule.reshape(*self._lead, -1)
            wanted = gather(medium.active, flat * (flat > 0), -1).reshape(schedule.shape)
            schedule, beams = namespace(schedule).where(wanted, schedule, -1), beams * wanted[..., None]
        coefficients = medium.coefficients()
        channels = medium.air.channel.effective(coefficients)
        cuts = sum(device.cuts for devices in self._board.devices.values() for device in devices.values())
        wall_s = sum(decider.wall_s for decider in self._deciders) / math.prod(self._lead)
        rows = self._scorer.rows(channels, schedule, beams, medium.active) | {
            "radio/schedule": schedule,
            "radio/beams": beams,
            "channels/effective": channels,
            "stations/position_m": medium.air.ends_m[..., : len(network.stations), :],
            "stations/consumed_w": self._battery.consumed_w(beams),
            "users/position_m": medium.users_m,
            "users/present": medium.crowd.present,
            "users/active": medium.active,
            "control/cuts": np.zeros(self._lead, int) + cuts - self._cuts,
            "control/decision_time_s": np.full(self._lead, wall_s),
        }
        self._cuts = cuts
        for decider in self._deciders:
            decider.wall_s = 0.0
        if self._uavs:
            rows |= {
                f"uavs/{name}": medium.of_uavs(name) for name in ("position_m", "velocity_mps", "acceleration_mps2")
            }
            rows["uavs/power_w"] = stack([uav.power_w for uav in self._uavs], -1)
        if coefficients is not None:
            rows["surfaces/coefficients"] = coefficients
            rows["surfaces/position_m"] = medium.air.ends_m[..., len(network.stations) :, :]
        return rows


def _blanked(name: str, row: Array, running: np.ndarray) -> Array:
    mask = like(running.reshape(running.shape + (1,) * (row.ndim - running.ndim)), row)
    xp = namespace(row)
    return xp.where(mask, row, xp.full_like(row, -1 if name == "radio/schedule" else 0))
