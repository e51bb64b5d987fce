"""Controller processes."""

import copy
import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Any

import simpy

from netsim.control import Action, Controller, Observation, Setup
from netsim.control.action import FIELDS, initial_action
from netsim.control.assignment import Assignment
from netsim.control.controller import label_of
from netsim.engine.clock import Phase, Process, SlotClock
from netsim.engine.devices import Device
from netsim.engine.messages import Link, Post
from netsim.errors import InputError, RunError
from netsim.network import Network
from netsim.physics.arrays import Array, read_only, stack
from netsim.physics.units import to_ns
from netsim.plugins import FAULTS, described
from netsim.scenario import PARTS
from netsim.scenario.draws import Purpose, Seeds


class Remote(Controller):
    """Stands for code outside the run, which `Simulation.next_decision` and `Simulation.answer` let decide."""

    batched = True

    def __init__(self, controls: tuple[str, ...]) -> None:
        self.controls = controls


class Switchboard:
    """Carries commands to devices, and remembers the newest one issued to each."""

    def __init__(self, post: Post, network: Network, seeds: Seeds, device: Any) -> None:
        self.issued = initial_action(network, seeds.lead, device)
        self.devices: dict[str, dict[int, Device]] = {part: {} for part in PARTS}
        self._clock, self._episodes = post.clock, (slice(None),) * len(seeds.lead)
        scenario, shapes = network.scenario, network.command_shapes()
        self._latency_ns = {part: to_ns(scenario.part(part).latency_s) for part in PARTS}
        self._links = {
            part: Link(
                post, part, scenario.delivery(part), shapes[FIELDS[part][0]][0], seeds.draws(Purpose.LOSS, 1 + turn)
            )
            for turn, part in enumerate(PARTS)
        }

    def rows(self, fields: dict[str, Array], part: str, index: int) -> tuple[Array, ...]:
        """One device's rows of an Action's fields."""
        where = (*self._episodes, index)
        return tuple([fields[name][where] for name in FIELDS[part]])

    def issue(self, sender: int, parts: list[str], setup: Setup, action: Action) -> None:
        """Send the fields that `action` gives for these parts."""
        given, fields, slot = vars(action), vars(self.issued).copy(), self._clock.slot
        for part in parts:
            names, link = FIELDS[part], self._links[part]
            if given[names[0]] is None:
                continue
            for name in names:  # merging also copies, so a controller may go on writing to its own arrays
                fields[name] = read_only(setup.merged(part, given[name], fields[name]))
            for index in setup.indices(part).tolist():
                receiver, command = self.devices[part][index], (slot, self.rows(fields, part, index))
                link.send(index, sender, index, command, receiver.deliver, self._latency_ns[part], receiver.busy_ns)
        self.issued = Action(**fields)


class Decider:
    """One controller's process. It acts at its last part's turn, in slots in which any of its parts is due."""

    def __init__(
        self, number: int, assignment: Assignment, after: list[Assignment], network: Network, seeds: Seeds, device: Any
    ) -> None:
        self._number, self._network = number, network
        controller, self._name = assignment.controller, label_of(assignment.controller)
        self._parts = assignment.parts
        self._unowned = [
            name
            for part in PARTS
            if part not in {*type(controller).controls, *controller.controls}
            for name in FIELDS[part]
        ]
        self._together = controller.batched or not seeds.lead
        each = [seeds] if self._together else [dataclasses.replace(seeds, episodes=one) for one in seeds.numbers]
        self._copies = [controller if controller.batched else _copied(controller) for _ in each]
        self.remote = isinstance(controller, Remote)
        self.wall_s = 0.0
        # The stream follows the first device, so it does not depend on who else takes part.
        first = self._parts[0]
        stream = int(assignment.indices[first][0]) * len(PARTS) + PARTS.index(first)
        uavs, surfaces, stations = (assignment.indices[part] for part in PARTS)
        later = {part: {index for other in after for index in other.indices[part].tolist()} for part in PARTS}
        self._setup = Setup(network, uavs, surfaces, stations, later, device, seeds, stream, controller.oracle)
        for own, own_seeds in zip(self._copies, each, strict=True):
            own.setup = dataclasses.replace(self._setup, _seeds=own_seeds)
            self._call("before slot 0", own.reset, own.setup)

    def _call(self, when: str, method: Any, argument: Any) -> Any:
        start_s = time.perf_counter()
        try:
            return method(argument)
        except InputError as error:
            raise InputError(f"{self._name}: {error}") from None
        except RunError as error:
            raise RunError(f"{when}: {self._name}: {error}") from error
        except FAULTS as error:
            raise RunError(f"{when}: {self._name} raised {described(error, method.__self__)}") from error
        finally:
            self.wall_s += time.perf_counter() - start_s

    def run(
        self,
        clock: SlotClock,
        observe: Callable[[], Observation],
        board: Switchboard,
        ask: Callable[[Observation], simpy.Event],
    ) -> Process:
        scenario = self._network.scenario
        every = {part: scenario.time.every(scenario.part(part).period_s) for part in self._parts}
        turn = Phase[self._parts[-1].upper()]
        while True:
            slot = yield clock.until(turn)
            due = [part for part, period in every.items() if slot % period == 0]
            if not due:
                continue
            obs = observe()
            if self._together:
                (own,) = self._copies
                answer = (yield ask(obs)) if self.remote else self._call(f"slot {slot}", own.act, obs)
                action = self._checked(slot, own, answer)
            else:
                action = self._one_by_one(obs)
            board.issue(self._number, due, self._setup, action)

    def _checked(self, slot: int, own: Controller, answer: Any) -> Action:
        try:
            action = own.setup.checked(answer)
            for name in self._unowned:
                if getattr(action, name) is not None:
                    raise RunError(f"it returned {name}, whose part is not in its `controls`")
        except RunError as error:
            raise RunError(f"slot {slot}: {self._name}: {error}") from None
        return action

    def _one_by_one(self, obs: Observation) -> Action:
        """One Action for the whole batch, from a copy of the controller for each episode."""
        when, fields = f"slot {obs.slot}", {}
        actions = [
            self._checked(obs.slot, own, self._call(when, own.act, obs.episode(index)))
            for index, own in enumerate(self._copies)
        ]
        for name in vars(actions[0]):
            values = [getattr(action, name) for action in actions if getattr(action, name) is not None]
            if 0 < len(values) < len(actions):
                reason = f"{name} is None in some episodes of the batch but not all; use a batch of 1"
                raise RunError(f"{when}: {self._name}: {reason}")
            fields[name] = stack(values, -values[0].ndim - 1) if values else None
        return Action(**fields)


def deciders(assignments: Sequence[Assignment], network: Network, seeds: Seeds, device: Any) -> list[Decider]:
    """In the order in which they decide. Within a turn, what others must plan round comes first."""

    def place(number: int) -> tuple[int, bool, bool, bool]:
        one = assignments[number]
        has_primary = network.stations.primary[one.indices["radio"]].any()
        # A Remote answers only once the others of its turn have acted.
        return (
            PARTS.index(one.parts[-1]),
            isinstance(one.controller, Remote),
            not has_primary,
            not len(one.indices["surface"]),
        )

    order = sorted(range(len(assignments)), key=place)
    return [
        Decider(
            number, assignments[number], [assignments[other] for other in order[rank + 1 :]], network, seeds, device
        )
        for rank, number in enumerate(order)
    ]


def _copied(controller: Controller) -> Controller:
    try:
        return copy.deepcopy(controller)
    except Exception as error:
        reason = f"each episode needs a deep copy of it, which failed: {error}"
        raise InputError(f"{label_of(controller)}: {reason}; open such resources in reset") from error
