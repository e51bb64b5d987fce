"""The few operations that NumPy and torch spell differently, or that need care for gradients."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array or a torch tensor
TINY = 1e-30  # keeps a division finite in single precision
ROUNDING = 2e-5  # a value this far past a limit, in relative terms, counts as within it
_NUMPY = (np.ndarray, np.generic, float, int)


def is_numpy(x: Array) -> bool:
    return isinstance(x, _NUMPY)


def namespace(x: Array) -> Any:
    """The array-API namespace of `x`. NumPy is its own, which spares the hot path a wrapper."""
    if isinstance(x, _NUMPY):
        return np
    from array_api_compat import array_namespace

    return array_namespace(x)


def to_numpy(x: Array) -> np.ndarray:
    return x.detach().resolve_conj().cpu().numpy() if hasattr(x, "detach") else np.asarray(x)


def put(x: Array, device: Any) -> Array:
    """`x` as a tensor on a torch device, or as a NumPy array if `device` is None."""
    if device is None:
        return to_numpy(x)
    import torch

    return x.to(device) if isinstance(x, torch.Tensor) else torch.as_tensor(np.array(x), device=device)


def like(x: Array, other: Array) -> Array:
    """`x` on the back end and device of `other`, with its own type kept."""
    if isinstance(other, _NUMPY):
        return x if isinstance(x, _NUMPY) else to_numpy(x)
    return put(x, other.device)


def cast(x: Array, dtype: Any) -> Array:
    """`x` in a NumPy dtype, or in the dtype of an array of its own back end."""
    if isinstance(x, _NUMPY):
        return np.asarray(x, dtype)
    return x.to(dtype if type(dtype).__module__ == "torch" else getattr(namespace(x), np.dtype(dtype).name))


def read_only(x: Array) -> Array:
    """Lock an array that the engine shares with controllers."""
    if isinstance(x, np.ndarray):
        x.setflags(write=False)
    return x


def at_least(x: Array, floor: Array) -> Array:
    return np.maximum(x, floor) if isinstance(x, _NUMPY) else x.clamp(min=floor)


def at_most(x: Array, ceiling: Array) -> Array:
    return np.minimum(x, ceiling) if isinstance(x, _NUMPY) else x.clamp(max=ceiling)


def root(x: Array) -> Array:
    """Square root of the positive part, with gradient 0 at 0."""
    if isinstance(x, _NUMPY):
        return np.sqrt(np.maximum(x, 0))
    positive = x > 0
    return x.where(positive, 1).sqrt() * positive


def abs2(x: Array) -> Array:
    """Squared modulus of a complex array."""
    return np.square(np.abs(x)) if isinstance(x, _NUMPY) else x.real**2 + x.imag**2


def dot(x: Array, y: Array) -> Array:
    """Sum of products over a short last axis, with no conjugate: [..., A], [..., A] -> [...]."""
    if not isinstance(x, np.ndarray) or x.shape[-1] > 8:
        return (x * y).sum(-1)
    if x.shape[-1] == 3 and x.size < 256 > y.size:
        return np.add.reduce(x * y, -1)  # adds in the same order as the loop, so a batch rounds alike
    total = x[..., 0] * y[..., 0]  # NumPy reduces a short axis far more slowly than it adds slices
    for index in range(1, x.shape[-1]):
        total += x[..., index] * y[..., index]
    return total


def norm2(x: Array) -> Array:
    """Squared length of complex vectors: [..., A] -> [...]."""
    return dot(x, x.conj()).real


def length(x: Array) -> Array:
    """Length of real vectors: [..., 3] -> [...]."""
    return np.sqrt(dot(x, x)) if isinstance(x, _NUMPY) else root(dot(x, x))


def cis(angle_rad: Array) -> Array:
    """exp(j angle), in the angle's precision."""
    if not isinstance(angle_rad, _NUMPY):
        return angle_rad.cos() + 1j * angle_rad.sin()
    angle_rad = np.asarray(angle_rad)
    out = np.empty(angle_rad.shape, np.complex64 if angle_rad.dtype == np.float32 else np.complex128)
    out.real, out.imag = np.cos(angle_rad), np.sin(angle_rad)
    return out


def phase_of(x: Array) -> Array:
    """x / |x|, and 1 where x is 0."""
    x = namespace(x).where(x == 0, 1, x)
    return x / abs(x)


def stack(arrays: Sequence[Array], axis: int) -> Array:
    """Stack along a negative axis."""
    expand = (..., None) + (slice(None),) * (-axis - 1)
    return join([x[expand] for x in arrays], axis)


def join(arrays: Sequence[Array], axis: int) -> Array:
    return arrays[0] if len(arrays) == 1 else namespace(arrays[0]).concat(list(arrays), axis=axis)


def gather(x: Array, index: Array, axis: int) -> Array:
    """Pick along one axis; the other axes of `x` and `index` broadcast."""
    if isinstance(x, _NUMPY):
        return np.take_along_axis(np.asarray(x), index, axis)
    return x.take_along_dim(index.long(), axis)


def scatter_add(values: Array, index: Array, size: int) -> Array:
    """Sum values into bins: [..., X], [..., X] -> [..., size]."""
    lead = values.shape[:-1]
    if not isinstance(values, np.ndarray):
        return values.new_zeros((*lead, size)).scatter_add(-1, index.long(), values)
    rows = values.size // values.shape[-1]
    flat = index.reshape(rows, -1) + np.arange(rows)[:, None] * size if lead else index
    return np.bincount(flat.ravel(), values.ravel(), rows * size).reshape(*lead, size)
