"""The three arrays of a channel file, checked against the network and put in netsim's order of axes."""

import math
from pathlib import Path

import numpy as np

from netsim.errors import InputError, suggestion
from netsim.network.array_files import Arrays, reading
from netsim.physics.units import from_db
from netsim.scenario import Scenario
from netsim.scenario.channel_file import AXES, AXIS_NAMES

_LARGEST = 1e9  # so that powers still fit single precision
_LIKE_DECIBELS = 10  # real gains that are all larger than this, in size


class Variable:
    """`role` is "direct", "incident" or "reflected". `sizes` has the network's length of each axis but T."""

    def __init__(self, scenario: Scenario, arrays: Arrays, role: str, sizes: dict[str, int]) -> None:
        assert scenario.channels.file is not None
        self._scenario, self._role, self._path = scenario, role, Path(scenario.channels.file.path)
        self._spec = spec = getattr(scenario.channels.file, role)
        self.name, self._axes = (spec.name or role).strip("/"), AXES[role] if spec.axes is None else spec.axes
        if self.name not in arrays:
            hint = suggestion(self.name, arrays, f"say which in channels.file.{role}")
            raise self._fault(f"is missing; the file holds {', '.join(list(arrays)[:12]) or 'nothing'}; {hint}")
        with reading(self._path):
            self._stored = stored = arrays[self.name]()
        if stored.dtype.kind not in "cfiu":
            raise self._fault(
                f"must hold numbers, but holds {'Python objects' if stored.dtype.hasobject else stored.dtype}"
            )
        self._shape = shape = stored.shape
        if stored.from_matlab and math.prod(shape[len(self._axes) :]) == 1:
            self._shape = (*shape, *[1] * len(self._axes))[: len(self._axes)]
        self._require_shape(sizes)
        found = dict(zip(self._axes, self._shape, strict=True))
        self.samples, *self.shape = (found.get(axis, 1) for axis in AXES[role])  # a length of 1 is repeated

    def _fault(self, reason: str) -> InputError:
        return self._scenario.fault(("channels", "file", self._role), f"{self.name} in {self._path.name} {reason}")

    def _require_shape(self, sizes: dict[str, int]) -> None:
        expected = ", ".join(axis if axis == "T" else f"{axis}={sizes[axis]}" for axis in self._axes)
        problem = f"has shape {list(self._stored.shape)}, but [{expected}] was expected"
        if len(self._shape) == len(self._axes) + 1 and self._shape[-1] == 2 and self._stored.dtype.kind != "c":
            raise self._fault(f"{problem}; if the last axis is real and imaginary parts, store complex numbers")
        if len(self._shape) != len(self._axes):
            raise self._fault(f"{problem}; state its own axes, as in {self._role}: {{axes: {AXES[self._role][::2]}}}")
        for axis, length in zip(self._axes, self._shape, strict=True):
            if not length or length not in (1, sizes.get(axis, length)):
                one_side = axis == "N" and self._role == "reflected" and 2 * length == sizes[axis]
                hint = "; for a STAR surface, give both sides, or say who is behind it in channels.file.behind"
                raise self._fault(f"{problem}: its {AXIS_NAMES[axis]} axis has length {length}{hint * one_side}")

    def require_samples(self, count: int, why: str) -> None:
        if 1 < self.samples < count:
            raise self._fault(f"has {self.samples:,} samples, but {why} {count:,}")

    def read(self, first: int, count: int) -> np.ndarray:
        """[count, *shape], or [1, *shape] if it has one sample."""
        first, count = (0, 1) if self.samples == 1 else (first, count)
        where = [slice(first, first + count) if axis == "T" else slice(None) for axis in self._axes]
        where = (where + [slice(None)] * len(self._stored.shape))[: len(self._stored.shape)]
        with reading(self._path):
            values = np.asarray(self._stored.read(tuple(where)))
        if not (sound := abs(values) < _LARGEST).all():
            index = np.argwhere(~sound)[0]
            found, place = values[tuple(index)], (index + [part.start or 0 for part in where]).tolist()
            raise self._fault(f"holds {found} at {place}, counted from 0; finite gains were expected")
        if values.dtype.kind != "c" and not self._spec.gain_db and abs(values).min() > _LIKE_DECIBELS:
            remedy = "convert it with 10 ** (gain_db / 20), or store it as complex numbers if it holds amplitudes"
            raise self._fault(f"holds real numbers such as {values.flat[0]:.4g}, which look like decibels; {remedy}")
        lengths = [count if axis == "T" else length for axis, length in zip(self._axes, self._shape, strict=True)]
        order = [self._axes.index(axis) for axis in AXES[self._role] if axis in self._axes]
        values = values.reshape(lengths).transpose(order).reshape(count, *self.shape)
        values = values.conj() if self._spec.conjugate else values
        return values * math.sqrt(from_db(self._spec.gain_db)) if self._spec.gain_db else values
