"""Which controller commands which device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from netsim.control.cells import cells
from netsim.control.controller import Controller, copied_for, label_of
from netsim.control.loading import ControllerSource, load_controller
from netsim.errors import InputError
from netsim.network import Network
from netsim.scenario import PARTS
from netsim.scenario.schema import entry_of

Controllers = ControllerSource | Sequence[ControllerSource] | None
_FALLBACK = "greedy"
_KINDS = {"flight": "uavs", "surface": "surfaces", "radio": "stations"}


@dataclass(frozen=True)
class Assignment:
    controller: Controller
    indices: dict[str, np.ndarray]  # for every part, the devices that it commands
    copy: bool = False  # whether it is another cell's copy of the controller before it

    @property
    def parts(self) -> list[str]:
        return [part for part in PARTS if len(self.indices[part])]


def listed(controllers: Controllers) -> list[Any]:
    return [] if controllers is None else [*controllers] if isinstance(controllers, list | tuple) else [controllers]


def assign(
    network: Network, controllers: Controllers, load_default: Callable[[str], Controller] = load_controller
) -> list[Assignment]:
    """Each given controller takes what it asks for and is still free; the scenario's own take the rest.

    Unless the view is shared, a controller that does not name its devices is copied for each cell.
    """
    free = {(part, name): index for part in PARTS for name, index in network.devices(part).items()}
    jammers = {("radio", name): index for name, index in network.jammers().items()}
    free |= jammers
    assignments = []

    def take(controller: Controller, wanted: list[tuple[str, str]]) -> None:
        indices = {part: np.sort(np.array([free.pop(key) for key in wanted if key[0] == part], int)) for part in PARTS}
        whole = controller.devices is not None or network.scenario.control.view == "shared"
        for copy, own in enumerate([indices] if whole else _by_cell(network, indices)):
            assignments.append(Assignment(copied_for("cell", controller) if copy else controller, own, bool(copy)))

    for source in listed(controllers):
        controller = load_controller(source)
        named = [key for key in free if key not in jammers or _is_named(key[1], controller.devices or ())]
        wanted = _wanted(network, controller, named)
        if not wanted:
            raise InputError(
                f"{label_of(controller)} controls {' and '.join(controller.controls)}, "
                f"but {network.scenario.name} has nothing of that kind left to command"
            )
        take(controller, wanted)
    for key in jammers.keys() & free.keys():
        if not network.scenario.stations[entry_of(key[1])].controller:
            del free[key]  # it jams steadily
    left_out: set[tuple[str, str]] = set()  # by the scenario's controller, which need not control every part

    def default(key: tuple[str, str]) -> str:
        return _own(network, *key) or (_FALLBACK if key in left_out else network.scenario.control.controller)

    while free:
        source = default(next(iter(free)))
        controller = load_default(source)
        left = [key for key in free if default(key) == source]
        wanted = _wanted(network, controller, left)
        for part, name in set(left) - set(wanted):
            if _own(network, part, name):
                raise InputError(
                    f"the scenario's controller {source} cannot command {name} ({part}); give one that can"
                )
            left_out.add((part, name))
        if wanted:
            take(controller, wanted)
    return assignments


def _by_cell(network: Network, indices: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    cell = {part: network.shared(cells)[part][own] for part, own in indices.items()}
    return [
        {part: own[cell[part] == one] for part, own in indices.items()}
        for one in np.unique(np.concatenate(list(cell.values())))
    ]


def _is_named(device: str, names: Sequence[str]) -> bool:
    return device in names or entry_of(device) in names


def _own(network: Network, part: str, name: str) -> str | None:
    """The controller that the scenario names for this device, or else for its part."""
    scenario = network.scenario
    return getattr(scenario, _KINDS[part])[entry_of(name)].controller or scenario.part(part).controller


def _wanted(network: Network, controller: Controller, free: list[tuple[str, str]]) -> list[tuple[str, str]]:
    controls = controller.controls
    if isinstance(controls, str) or not controls or not set(controls) <= set(PARTS):
        raise InputError(f'{label_of(controller)}: `controls` must be a tuple of some of {PARTS}, such as ("flight",)')
    known = {name for part in PARTS for name in network.devices(part) | network.jammers()}
    for name in set(controller.devices or ()) - known - set(map(entry_of, known)):
        raise InputError(f"{label_of(controller)}: {network.scenario.name} has no commanded device named {name}")
    return [(part, name) for part, name in free if part in controls and _is_named(name, controller.devices or (name,))]
