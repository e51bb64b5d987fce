"""Calls a plug-in Controller: once for a batch or once for each episode, timed, and with its faults named."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

from netsim.compiled import working_time_s
from netsim.control import Action, Controller, Observation, Setup
from netsim.control.action import FIELDS, ORDERS, joined
from netsim.control.assignment import Assignment
from netsim.control.backhaul import Voice
from netsim.control.controller import copied_for, label_of
from netsim.control.node import World
from netsim.errors import InputError, RunError
from netsim.network.streams import stream_numbers
from netsim.plugins import FAULTS, described
from netsim.scenario import PARTS


class Remote(Controller):
    """Stands for code outside the run, which `Simulation.next_decision` and `Simulation.answer` let decide."""

    batched = True

    def __init__(self, controls: tuple[str, ...]) -> None:
        self.controls = controls


class Decider:
    """`after` lists the controllers whose decisions in a slot it cannot know."""

    def __init__(self, world: World, number: int, assignment: Assignment, after: list[Assignment]) -> None:
        controller, seeds = assignment.controller, world.seeds
        self.number, self.remote, self._name = number, isinstance(controller, Remote), label_of(controller)
        self._controller = controller
        owned = {*type(controller).controls, *controller.controls}
        self._unowned = [name for part in PARTS if part not in owned for name in FIELDS[part]]
        self._unowned += [] if "radio" in owned else ORDERS
        self._spent_s, self._episodes = 0.0, len(seeds.numbers)
        # The stream follows the first device, so it does not depend on who else takes part.
        first = assignment.parts[0]
        device = int(assignment.indices[first][0])
        device = stream_numbers(world.network.stations.owners)[device] if first == "radio" else device
        stream = device * len(PARTS) + PARTS.index(first)
        uavs, surfaces, stations = (assignment.indices[part] for part in PARTS)
        later = {part: {index for other in after for index in other.indices[part].tolist()} for part in PARTS}
        self.setup = Setup(
            world.network, uavs, surfaces, stations, later, world.device, seeds, stream, controller.oracle
        )
        self._together = controller.batched or not seeds.lead
        self._copies = []
        for place in seeds.places(controller.batched):
            own, own_seeds = controller if controller.batched else copied_for("episode", controller), seeds.of(place)
            voice = Voice(world.backhaul, number, own_seeds, place)
            own.setup = dataclasses.replace(self.setup, _seeds=own_seeds, voice=voice)
            self._call(None, own.reset, own.setup)
            self._call(None, partial(world.backhaul.declare, number), own.logs)
            self._copies.append(own)

    def act(self, obs: Observation) -> Action:
        if self._together:
            return self.checked(obs.slot, self._call(obs.slot, self._copies[0].act, obs))
        actions = [
            self.checked(obs.slot, self._call(obs.slot, own.act, obs.episode(index)), own.setup)
            for index, own in enumerate(self._copies)
        ]
        try:
            return joined(actions)
        except RunError as error:
            raise RunError(f"slot {obs.slot}: {self._name}: {error}") from None

    def checked(self, slot: int, answer: Any, setup: Setup | None = None) -> Action:
        try:
            action = (setup or self.setup).checked(answer)
            for name in self._unowned:
                if getattr(action, name) is not None:
                    raise RunError(f"it returned {name}, whose part is not in its `controls`")
        except RunError as error:
            raise RunError(f"slot {slot}: {self._name}: {error}") from None
        return action

    def spent_s(self) -> float:
        """Wall time in the controller since the last call, for each episode."""
        spent_s, self._spent_s = self._spent_s, 0.0
        return spent_s / self._episodes

    def _call(self, slot: int | None, method: Any, argument: Any) -> Any:
        start_s = working_time_s()
        try:
            return method(argument)
        except InputError as error:
            raise InputError(f"{self._name}: {error}") from None
        except FAULTS as error:
            when = "before slot 0" if slot is None else f"slot {slot}"
            what = f": {error}" if isinstance(error, RunError) else f" raised {described(error, self._controller)}"
            raise RunError(f"{when}: {self._name}{what}") from error
        finally:
            self._spent_s += working_time_s() - start_s


def deciders(world: World, assignments: Sequence[Assignment]) -> list[Decider]:
    """In the order in which they decide. Within a turn, what others must plan round comes first, and jammers last."""

    def place(number: int) -> tuple[int, bool, bool, bool]:
        one = assignments[number]
        has_primary = world.network.stations.primary[one.indices["radio"]].any()
        only_jams = one.parts == ["radio"] and world.network.stations.jammer[one.indices["radio"]].all()
        return PARTS.index(one.parts[-1]), only_jams, not has_primary, not len(one.indices["surface"])

    order = sorted(range(len(assignments)), key=place)
    shared = world.network.scenario.control.view == "shared"
    unknown = [order[rank + 1 :] if shared else order[:rank] + order[rank + 1 :] for rank in range(len(order))]
    return [
        Decider(world, number, assignments[number], [assignments[other] for other in others])
        for number, others in zip(order, unknown, strict=True)
    ]
