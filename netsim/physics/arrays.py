"""The few operations that NumPy, torch and a kernel's plain numbers spell differently."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from netsim.compiled import formula, in_kernels

Array: TypeAlias = Any  # a NumPy array or a torch tensor
TINY = 1e-30  # keeps a division finite in single precision
ROUNDING = 2e-5  # a value this far past a limit, in relative terms, counts as within it
_TRUTHS = (bool, np.bool_)
_NUMPY = (np.ndarray, np.generic, float, int, complex)


def is_numpy(x: Array) -> bool:
    return isinstance(x, _NUMPY)


def namespace(x: Array) -> Any:
    """The array-API namespace of `x`. NumPy is its own."""
    if isinstance(x, _NUMPY):
        return np
    from array_api_compat import array_namespace

    return array_namespace(x)


def to_numpy(x: Array) -> np.ndarray:
    if type(x) is np.ndarray:
        return x
    return x.detach().resolve_conj().cpu().numpy() if hasattr(x, "detach") else np.asarray(x)


def put(x: Array, device: Any) -> Array:
    """`x` as a tensor on a torch device, or as a NumPy array if `device` is None."""
    if device is None:
        return x if type(x) is np.ndarray else to_numpy(x)
    import torch

    return x.to(device) if isinstance(x, torch.Tensor) else torch.as_tensor(np.array(x), device=device)


def like(x: Array, other: Array) -> Array:
    """`x` on the back end and device of `other`, with its own type kept."""
    if type(x) is type(other) is np.ndarray:
        return x
    if isinstance(other, _NUMPY):
        return x if isinstance(x, _NUMPY) else to_numpy(x)
    return put(x, other.device)


def cast(x: Array, dtype: Any) -> Array:
    """`x` in a NumPy dtype, or in the dtype of an array of its own back end."""
    if isinstance(x, _NUMPY):
        return np.asarray(x, dtype)
    return x.to(dtype if type(dtype).__module__ == "torch" else getattr(namespace(x), np.dtype(dtype).name))


def copied(x: Array) -> Array:
    """A writable copy in C order, which gradients pass through."""
    return x.copy() if isinstance(x, np.ndarray) else x.clone().contiguous()


def read_only(x: Array) -> Array:
    """Lock an array that the engine shares with controllers."""
    if type(x) is np.ndarray:
        x.setflags(False)  # type: ignore[call-arg]
    return x


@in_kernels(lambda condition, x, y: x if condition else y)
def where(condition: Array, x: Array, y: Array) -> Array:
    if type(condition) is bool:
        return x if condition else y
    return (np if type(condition) is np.ndarray else namespace(condition)).where(condition, x, y)


def rows_where(chosen: Array, new: Array, old: Array) -> Array:
    """`where`, for a NumPy mask over the leading axes of `new`."""
    mask = np.asarray(chosen)
    mask = mask.reshape(mask.shape + (1,) * (new.ndim - mask.ndim))
    return where(like(mask, new), new, old)


@in_kernels(lambda condition: condition)
def every(condition: Array) -> bool:
    """Whether all of some booleans are true."""
    if type(condition) is np.ndarray:
        return np.count_nonzero(condition) == condition.size  # `all` has four times the overhead
    return bool(condition if isinstance(condition, _TRUTHS) else condition.all())


@in_kernels(lambda x, floor: x if x > floor else floor)
def at_least(x: Array, floor: Array) -> Array:
    return np.maximum(x, floor) if isinstance(x, _NUMPY) else x.clamp(min=floor)


@in_kernels(lambda x, ceiling: x if x < ceiling else ceiling)
def at_most(x: Array, ceiling: Array) -> Array:
    return np.minimum(x, ceiling) if isinstance(x, _NUMPY) else x.clamp(max=ceiling)


@in_kernels(lambda x: np.sqrt(abs(x) * (x > 0)))
def root(x: Array) -> Array:
    """Square root of the positive part, with gradient 0 at 0."""
    if isinstance(x, _NUMPY):
        return np.sqrt(np.maximum(x, 0.0))
    positive = x > 0
    return x.where(positive, 1).sqrt() * positive


def smallest(x: Array, axis: int) -> Array:
    return np.minimum.reduce(x, axis) if isinstance(x, _NUMPY) else x.amin(axis)


@in_kernels(lambda x: x.real * x.real + x.imag * x.imag)
def abs2(x: Array) -> Array:
    """Squared modulus of a complex array."""
    if type(x) is np.ndarray:
        return np.square(np.abs(x))
    return x.real * x.real + x.imag * x.imag


def dot(x: Array, y: Array) -> Array:
    """Sum of products over the last axis, with no conjugate: [..., A], [..., A] -> [...]."""
    return np.einsum("...a,...a->...", x, y) if isinstance(x, np.ndarray) else (x * y).sum(-1)


def norm2(x: Array) -> Array:
    """Squared length of complex vectors: [..., A] -> [...]."""
    return dot(x, x.conj()).real


def length(x: Array) -> Array:
    """Length of real vectors: [..., 3] -> [...]."""
    return np.sqrt(dot(x, x)) if isinstance(x, _NUMPY) else root(dot(x, x))


@in_kernels(lambda angle_rad: complex(np.cos(angle_rad), np.sin(angle_rad)))
def cis(angle_rad: Array) -> Array:
    """exp(j angle), in the angle's precision."""
    if not isinstance(angle_rad, _NUMPY):
        return angle_rad.cos() + 1j * angle_rad.sin()
    angle_rad = np.asarray(angle_rad)
    out = np.empty(angle_rad.shape, np.complex64 if angle_rad.dtype == np.float32 else np.complex128)
    np.cos(angle_rad, out.real)
    np.sin(angle_rad, out.imag)
    return out


@in_kernels(lambda x: np.sqrt(np.float64(x.real) ** 2 + np.float64(x.imag) ** 2))
def modulus(x: Array) -> Array:
    """|x| of a complex number. Inside a kernel it is much quicker than `abs`."""
    return abs(x)


@in_kernels(lambda x: x.conjugate())
def conjugate(x: Array) -> Array:
    return x.conj()


@formula
def phase_of(x: Array) -> Array:
    """x / |x|, and 1 where x is 0."""
    x = x + (x == 0)
    return x / modulus(x)


@in_kernels(lambda x: math.atan2(x.imag, x.real))
def angle_rad(x: Array) -> Array:
    """The argument of a complex number, and 0 for 0."""
    unit = phase_of(x)
    return namespace(unit).atan2(unit.imag, unit.real)


def _sum_of_products(x: np.ndarray, y: np.ndarray) -> Any:
    total = x[0] * y[0].conjugate()
    for index in range(1, len(x)):
        total += x[index] * y[index].conjugate()
    return total


@in_kernels(_sum_of_products)
def inner(x: Array, y: Array) -> Array:
    """The sum of x times the conjugate of y, over the first axis: [A, ...], [A, ...] -> [...]."""
    return (x * y.conj()).sum(0)


def _elementwise(name: str) -> Callable[[Array], Array]:
    def apply(x: Array) -> Array:
        return getattr(namespace(x), name)(x)

    ufunc = getattr(np, name)
    return in_kernels(lambda x: ufunc(x))(apply)


exp, log, log1p, log10, sin, asin = map(_elementwise, ("exp", "log", "log1p", "log10", "sin", "asin"))


@in_kernels(lambda x: np.rint(x))
def nearest_whole(x: Array) -> Array:
    return namespace(x).round(x)


@in_kernels(lambda x, factor: complex(x.real * factor, x.imag * factor))
def scaled(x: Array, factor: Array) -> Array:
    """A complex number times a real one, which a kernel would otherwise make complex first."""
    return x * factor


@cache
def _new_axis(axis: int) -> tuple[Any, ...]:
    return (..., None) + (slice(None),) * (-axis - 1)


def stack(arrays: Sequence[Array], axis: int) -> Array:
    """Stack along a negative axis."""
    expand = _new_axis(axis)
    return arrays[0][expand] if len(arrays) == 1 else join([x[expand] for x in arrays], axis)


def join(arrays: Sequence[Array], axis: int) -> Array:
    return arrays[0] if len(arrays) == 1 else namespace(arrays[0]).concat(list(arrays), axis=axis)


def take(x: Array, index: np.ndarray, axis: int) -> Array:
    """The same entries along one axis, for a fixed list of them."""
    return x.take(index, axis) if isinstance(x, np.ndarray) else x.index_select(axis, like(index, x))


def as_slice(index: np.ndarray) -> slice | np.ndarray:
    """Rising indices as a slice where they leave no gap, since a view is cheaper than a copy."""
    return slice(int(index[0]), int(index[-1]) + 1) if len(index) and index[-1] - index[0] < len(index) else index


def gather(x: Array, index: Array, axis: int) -> Array:
    """Pick along one axis, by indices from 0; the other axes of `x` and `index` broadcast."""
    return np.take_along_axis(x, index, axis) if isinstance(x, np.ndarray) else x.take_along_dim(index.long(), axis)
