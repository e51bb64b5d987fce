"""The base class of everything that decides."""

import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from netsim.control.action import FIELDS, Action, ActionCheck
from netsim.control.backhaul import Speaker, Voice
from netsim.control.observation import Observation
from netsim.errors import InputError
from netsim.network import Future, Network
from netsim.physics.arrays import Array, as_slice, copied
from netsim.scenario import PARTS, Scenario
from netsim.scenario.draws import Draws, Purpose, Seeds


@dataclass(frozen=True)
class Setup:
    """What a controller is told when an episode, or a batch of them, opens."""

    network: Network  #: the scenario as arrays
    uavs: np.ndarray  #: indices of the UAVs that it flies
    surfaces: np.ndarray  #: indices of the surfaces that it sets
    stations: np.ndarray  #: indices of the stations that it commands
    later: dict[str, set[int]]  #: by part, the devices whose commands in a slot it cannot know when it decides
    device: Any  #: the engine's torch device, or None for NumPy
    _seeds: Seeds
    _stream: int
    _oracle: bool
    voice: Voice | None = None  #: for `Controller.log` and `Controller.send`

    @property
    def scenario(self) -> Scenario:
        """The validated scenario."""
        return self.network.scenario

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """Those of flight, surface and radio in which it commands a device."""
        return tuple(part for part in PARTS if len(self.indices(part)))

    def indices(self, part: str) -> np.ndarray:
        return {"flight": self.uavs, "surface": self.surfaces, "radio": self.stations}[part]

    @cached_property
    def lead(self) -> tuple[int, ...]:
        """The leading axes of every array: () or (B,)."""
        return self._seeds.lead

    def relayed(self) -> Observation | None:
        """What every cell has heard of the others by now; None under a shared view."""
        return self.voice.relayed() if self.voice else None

    def checked(self, action: Action) -> Action:
        """An Action on the engine's back end and in its precision, or a RunError that names the faulty field."""
        return self._check(action)

    @cached_property
    def _check(self) -> ActionCheck:
        return self.network.shared(ActionCheck, self.lead, self.device)

    def merged(self, part: str, own: Array, others: Array) -> Array:
        """A new Action field with the rows of this controller's devices from `own`, and the rest from `others`."""
        rows = self._others[part]
        merged = copied(own)
        if rows is not None:
            merged[rows] = others[rows]
        return merged

    @cached_property
    def _others(self) -> dict[str, Any]:
        """For each part, an index of the devices that are not this controller's; None if there are none."""
        rows, shapes = {}, self.network.command_shapes()
        for part in PARTS:
            others = sorted(set(range(shapes[FIELDS[part][0]][0])) - set(self.indices(part).tolist()))
            rows[part] = (*(slice(None),) * len(self.lead), as_slice(np.array(others))) if others else None
        return rows

    @cached_property
    def rng(self) -> np.random.Generator:
        """This controller's random stream. In a batch it is the first episode's; `draws` has one for each."""
        return self._seeds.generator(self._seeds.numbers[0], Purpose.CONTROLLER, self._stream, 0)

    @cached_property
    def draws(self) -> Draws:
        """Random arrays with the leading axes, which give an episode the same values in any batch."""
        return self._seeds.draws(Purpose.CONTROLLER, self._stream)

    @cached_property
    def future(self) -> Future:
        """The episode's walks and channels, in advance. Only a controller with `oracle = True` may read it."""
        if not self._oracle:
            raise InputError("only a controller with `oracle = True` may read setup.future")
        return Future(self.network, self._seeds)


class Controller(Speaker):
    """Decides flights, surface settings or transmissions. Subclass it, set `controls`, and write `act`."""

    controls: tuple[str, ...] = ()  #: any of "flight", "surface", "radio"
    devices: tuple[str, ...] | None = None  #: names of the UAVs, surfaces and stations that it takes; None for all
    batched = False  #: True: one instance sees arrays with any leading axes; False: each episode gets a deep copy
    oracle = False  #: True: it may read `setup.future`, and every table says so
    untrained = False  #: True: its network has learnt nothing, and every table says so
    files: tuple[Path, ...] = ()  #: weights or other files that its results depend on, hashed into traces
    label: str | None = None  #: its name in traces and tables
    setup: Setup  #: set just before `reset`

    @property
    def voice(self) -> Voice:
        assert self.setup.voice is not None
        return self.setup.voice

    def reset(self, setup: Setup) -> None:
        """Called before slot 0. Raise netsim.InputError here if the scenario does not fit."""

    def act(self, obs: Observation) -> Action:
        """Decide from what has arrived, and return an Action. It is called whenever one of its parts is due."""
        raise NotImplementedError(f"{type(self).__name__} must define act(self, obs)")


def label_of(controller: Controller) -> str:
    return controller.label or type(controller).__name__


def copied_for(what: str, controller: Controller) -> Controller:
    """A deep copy for one "episode" or "cell"."""
    try:
        return copy.deepcopy(controller)
    except Exception as error:
        reason = f"each {what} needs a deep copy of it, which failed: {error}"
        raise InputError(f"{label_of(controller)}: {reason}; open such resources in reset") from error
