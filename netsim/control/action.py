"""What a controller commands."""

from dataclasses import dataclass

import numpy as np

from netsim.errors import RunError
from netsim.network import Network
from netsim.physics.arrays import Array, cast, is_numpy, put

FIELDS = {"flight": ("acceleration_mps2",), "surface": ("coefficients",), "radio": ("schedule", "beams")}
_LARGEST = 1e15  # its square still fits single precision


@dataclass(frozen=True)
class Action:
    """Arrays cover every device; rows of devices that the controller does not command are ignored.

    A field left as None sends nothing, and its devices keep their last command.
    """

    acceleration_mps2: Array = None  # [..., V, 3]
    coefficients: Array = None  # [..., R, N], complex, modulus up to 1
    schedule: Array = None  # [..., S, D, L], an index into the users, or -1 for idle
    beams: Array = None  # [..., S, D, L, A], complex, in square-root watts


def field_types(network: Network) -> dict[str, type]:
    complex_type = network.propagation.complex
    return {"acceleration_mps2": float, "coefficients": complex_type, "schedule": np.int64, "beams": complex_type}


def initial_action(network: Network, lead: tuple[int, ...], device: object) -> Action:
    """What devices do before any command: fly straight, reflect with coefficient 1, and stay silent."""
    values, types = {"acceleration_mps2": 0, "coefficients": 1, "schedule": -1, "beams": 0}, field_types(network)
    shapes = network.command_shapes()
    return Action(**{name: put(np.full(lead + shapes[name], values[name], types[name]), device) for name in shapes})


def checked_action(action: object, network: Network, lead: tuple[int, ...], device: object) -> Action:
    if not isinstance(action, Action):
        raise RunError(f"act must return a netsim.Action, not {type(action).__name__}")
    if (action.schedule is None) != (action.beams is None):
        raise RunError("schedule and beams must be given together")
    shapes, types, users = network.command_shapes(), field_types(network), len(network.users)
    given = {name: value for name, value in vars(action).items() if value is not None}
    return Action(
        **{
            name: _checked(name, value, lead + shapes[name], types[name], users, device)
            for name, value in given.items()
        }
    )


def _checked(name: str, value: Array, shape: tuple[int, ...], dtype: type, users: int, device: object) -> Array:
    try:
        value = put(value, device)
    except (TypeError, ValueError) as error:
        raise RunError(f"{name} is not an array of numbers: {error}") from None
    if tuple(value.shape) != shape:
        raise RunError(f"{name} has shape {tuple(value.shape)}; expected {shape}")
    kind = value.dtype.kind if is_numpy(value) else value.new_zeros((), device="cpu").numpy().dtype.kind
    if kind not in {"schedule": "iu", "acceleration_mps2": "iuf"}.get(name, "iufc"):
        raise RunError(f"{name} cannot hold values of type {value.dtype}")
    if name == "schedule":
        if value.min() < -1 or value.max() >= users:
            raise RunError(f"schedule holds an index outside -1 to {users - 1}")
    elif 0 not in shape and not abs(value).max() < _LARGEST:
        raise RunError(f"{name} holds NaN, infinity or a value past {_LARGEST:g}")
    return cast(value, dtype)
