"""One episode, or a batch of them in lock step."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import simpy

from netsim.control import Action, Observation, UavState
from netsim.control.assignment import Assignment
from netsim.engine.clock import Phase, Process, SlotClock
from netsim.engine.deciding import Switchboard, deciders
from netsim.engine.devices import CommandedStation, IrsController, Uav
from netsim.engine.ledger import Ledger, Recorder, Sent
from netsim.engine.medium import MatchedStation, Medium
from netsim.engine.messages import Link, Post
from netsim.engine.reporting import Inbox, user_process
from netsim.errors import InputError, RunError
from netsim.network import Network
from netsim.physics.arrays import Array
from netsim.scenario.draws import Purpose, Seeds

# Freeing one large block teaches glibc to keep freed memory, instead of handing it back and faulting it in again in
# every slot. The block is never touched, so it costs nothing.
np.empty(30 * 2**20, np.uint8)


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
        self.network = network
        self.env = simpy.Environment()
        self._clock = clock = SlotClock(self.env, network.timing)
        self._post = post = Post(clock)
        self._board = board = Switchboard(post, network, seeds, device)

        def idle(part: str, index: int) -> tuple[Array, ...]:
            return board.rows(vars(board.issued), part, index)

        self._uavs = [Uav(clock, network, v, idle("flight", v), device) for v in range(len(network.uavs))]
        surfaces = [IrsController(clock, network, r, idle("surface", r)) for r in range(len(network.surfaces))]
        self._medium = Medium(clock, network, seeds, device, self._uavs, surfaces)
        self._stations = [
            CommandedStation(clock, network, s, idle("radio", s))
            if commanded
            else MatchedStation(clock, network, s, self._medium)
            for s, commanded in enumerate(network.stations.commanded)
        ]
        board.devices["flight"], board.devices["surface"] = dict(enumerate(self._uavs)), dict(enumerate(surfaces))
        board.devices["radio"] = {s: one for s, one in enumerate(self._stations) if isinstance(one, CommandedStation)}

        self._inbox = Inbox(clock, network, lead, device)
        uplink = Link(post, "report", scenario.csi, len(network.users), seeds.draws(Purpose.LOSS))
        for user in range(len(network.users)):
            self.env.process(
                user_process(clock, user, scenario.time.every(scenario.csi.period_s), self._medium, uplink, self._inbox)
            )
        self._deciders = deciders(assignments, network, seeds, device)
        for decider in self._deciders:
            self.env.process(decider.run(clock, self.observe, board, self._ask))

        self._ledger = Ledger(network, lead, device, self._stations, self._medium.queues, recorders)
        self._devices = [device for devices in board.devices.values() for device in devices.values()]
        self._used_j: Any = self._ledger.batteries.used_j
        self._applied_mps2 = self._medium.of_uavs("acceleration_mps2")
        self._zero = np.zeros(lead)[()]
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
            finally:
                self._ledger.settle()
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
        medium = self._medium
        uavs = UavState(medium.uavs_m, medium.uavs_mps, self._applied_mps2, self._used_j)
        return Observation(self.network, self._clock.slot, uavs, self._inbox.newest(), self._board.issued)

    def summary(self) -> dict[str, Array]:
        return self._ledger.totals.summary() | (
            self._medium.queues.summary() if self.network.users.queued.any() else {}
        )

    def _transmit(self, slots: int) -> Process:
        while not self.finished:
            index = yield self._clock.until(Phase.TRANSMIT)
            messages, self._post.log = self._post.log, []
            self._enter(Sent(index, self._rows(), [one.state for one in self._stations], self._board.issued, messages))
            self.finished = index + 1 == slots or not self._ledger.running
        self._paused.succeed(None)

    def _enter(self, sent: Sent) -> None:
        ledger = self._ledger
        self._medium.last_rates, self._used_j = lambda: ledger.scored(sent).rate_bps, lambda: ledger.scored(sent).used_j
        ledger.enter(sent)

    def _rows(self) -> dict[str, Array]:
        medium, coefficients = self._medium, self._medium.coefficients()
        cuts, wall_s = sum([device.cuts for device in self._devices]), 0.0
        for decider in self._deciders:
            wall_s, decider.wall_s = wall_s + decider.wall_s, 0.0
        rows = {
            "channels/effective": medium.air.channel.effective(coefficients),
            "ends_m": medium.air.ends_m,
            "users/position_m": medium.users_m,
            "users/present": medium.crowd.present,
            "users/active": medium.active,
            "control/cuts": self._zero + (cuts - self._cuts),
            "control/decision_time_s": self._zero + wall_s / self._zero.size,
        }
        self._cuts = cuts
        if self._uavs:
            rows["uavs/position_m"], rows["uavs/velocity_mps"] = medium.uavs_m, medium.uavs_mps
            rows["uavs/acceleration_mps2"] = self._applied_mps2 = medium.of_uavs("acceleration_mps2")
        if coefficients is not None:
            rows["surfaces/coefficients"] = coefficients
        return rows
