"""What a controller commands."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from netsim.compiled import kernel
from netsim.errors import RunError
from netsim.network import Network
from netsim.physics.arrays import Array, abs2, cast, is_numpy, namespace, put, read_only, to_numpy
from netsim.physics.signal import level_below_w

FIELDS = {"flight": ("acceleration_mps2",), "surface": ("coefficients",), "radio": ("schedule", "beams")}
# Fields that go to users along with the radio's commands, each with what a scenario needs for it to be obeyed.
ORDERS = {
    "serving": "users with several stations and association: commanded",
    "sensing": "users with sensing.subchannels",
}
_LARGEST = 1e15  # its square still fits single precision


@dataclass(frozen=True)
class Action:
    """A controller's commands for one decision.

    Arrays cover every device; rows of devices that the controller does not command are ignored.
    A field left as None sends nothing, and its devices keep their last command.
    """

    acceleration_mps2: Array = None  #: [..., V, 3]
    coefficients: Array = None  #: [..., R, N], complex; on a passive surface, of modulus up to 1
    schedule: Array = None  #: [..., S, D, L], an index into the users, or -1 for idle
    beams: Array = None  #: [..., S, D, L, A], complex, in square-root watts
    serving: Array = None  #: [..., U], the station to hand each user over to, or -1 to leave it
    sensing: Array = None  #: [..., U, K], the subchannels that each user is to sense next, or -1 to leave one


def joined(actions: Iterable[Action]) -> Action:
    """Each episode's Action, as a batch's."""
    each, fields = [vars(action) for action in actions], {}
    for name in each[0]:
        values = [one[name] for one in each if one[name] is not None]
        if 0 < len(values) < len(each):
            raise RunError(f"{name} is None in some episodes but not all; repeat the last command, or use a batch of 1")
        fields[name] = namespace(values[0]).stack(values) if values else None
    return Action(**fields)


def field_types(network: Network) -> dict[str, type]:
    complex_type = network.propagation.complex
    return {"acceleration_mps2": float, "coefficients": complex_type, "schedule": np.int64, "beams": complex_type}


def initial_action(network: Network, lead: tuple[int, ...], device: object) -> Action:
    """What devices do before any command: fly straight, reflect with coefficient 1, and stay silent.

    A jammer spreads its power evenly over the band, from its first antenna.
    """
    return network.shared(_idle, lead, device)


def _idle(network: Network, lead: tuple[int, ...], device: object) -> Action:
    values, types = {"acceleration_mps2": 0, "coefficients": 1, "schedule": -1, "beams": 0}, field_types(network)
    shapes = network.command_shapes()
    fields: dict[str, Array] = {name: np.full(lead + shapes[name], values[name], types[name]) for name in shapes}
    fields["coefficients"] *= ~network.surfaces.backward
    for jammer in network.jammers().values():
        each_w, levels_w = (
            np.array(network.stations.subchannel_w[jammer]),
            network.stations.levels_w[jammer],
        )
        fields["beams"][..., jammer, :, 0, 0] = np.sqrt(level_below_w(each_w, levels_w) if levels_w.size else each_w)
    return Action(**{name: read_only(put(values, device)) for name, values in fields.items()})


class ActionCheck:
    """Puts an Action on the engine's back end and in its precision, or raises a RunError that names the fault."""

    def __init__(self, network: Network, lead: tuple[int, ...], device: object) -> None:
        self._device, types, orders = device, field_types(network), network.order_limits()
        shapes = network.command_shapes() | {name: limits.shape for name, limits in orders.items()}
        self._expected = [(name, lead + shape, np.dtype(types.get(name, int))) for name, shape in shapes.items()]
        self._choices = {"schedule": len(network.users)} | {name: limits.choices for name, limits in orders.items()}
        self._unheeded = ORDERS.keys() - orders.keys()

    def __call__(self, action: object) -> Action:
        if not isinstance(action, Action):
            raise RunError(f"act must return a netsim.Action, not {type(action).__name__}")
        if (action.schedule is None) != (action.beams is None):
            raise RunError("schedule and beams must be given together")
        for name in self._unheeded:
            if getattr(action, name) is not None:
                raise RunError(f"it returned {name}, which needs {ORDERS[name]}")
        return Action(
            **{name: self._field(getattr(action, name), name, shape, dtype) for name, shape, dtype in self._expected}
        )

    def _field(self, value: Array, name: str, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        if value is None:
            return None
        try:
            value = put(value, self._device)
        except (TypeError, ValueError) as error:
            raise RunError(f"{name} is not an array of numbers: {error}") from None
        if value.shape != shape:
            raise RunError(f"{name} has shape {tuple(value.shape)}; expected {shape}")
        if value.dtype != dtype:
            given = value.dtype if is_numpy(value) else value.new_zeros((), device="cpu").numpy().dtype
            if given.kind == "b" or not np.can_cast(given, dtype, "same_kind"):
                raise RunError(f"{name} cannot hold values of type {given}")
            value = cast(value, dtype)
        if choices := self._choices.get(name):
            if not _within((), to_numpy(value).flatten(), choices):
                raise RunError(f"{name} holds an index outside -1 to {choices - 1}")
        elif not _squared_size(value) < _LARGEST**2:
            raise RunError(f"{name} holds NaN, infinity or a value past {_LARGEST:g}")
        return value


@kernel
def _within(indices: np.ndarray, /, choices: int) -> bool:
    outside = 0
    for index in indices:
        outside += (index < -1) | (index >= choices)
    return outside == 0


def _squared_size(value: Array) -> float:
    if is_numpy(value):
        flat = value.ravel("K")
        return np.vdot(flat, flat).item().real
    return abs2(value + 0j).sum().item()
