"""A trace file open for writing.

It goes through h5py's low-level interface, which makes a short run's many small datasets several times faster.
"""

import math
import os
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5ds, h5p, h5s, h5t

from netsim.errors import WriteError
from netsim.trace.format import AXES, Stored

_CHUNK_BYTES, _SHARED_CHUNK_BYTES = 2**18, 2**16  # of one episode, and of several short ones
_CHUNK_MESSAGES = 2048
_CHUNK_LAYERS = 4  # where there are over twice as many; those that stay idle are never written, and take no space
REFUSALS = (OSError, RuntimeError)  # what h5py raises when the disk takes no more
_ABANDONED: list[object] = []  # held, so that collecting them does not close them


class Storage:
    """Opens with every dataset in place, and nothing written. Unwritten chunks take no space."""

    def __init__(
        self, path: Path, attributes: dict[str, Any], sizes: dict[str, int], datasets: dict[str, Stored]
    ) -> None:
        # This format version is what lets a killed writer lose nothing that it had flushed. Without a chunk cache, a
        # block goes straight to the file and memory stays flat. HDF5's own lock fails on some cluster file systems.
        self.file = h5py.File(path, "w", libver=("v110", "v110"), rdcc_nbytes=0, locking=False)
        self.file.attrs.update(attributes)
        self.datasets: dict[str, Stored] = {}
        self._datasets: dict[str, h5d.DatasetID] = {}
        self._sizes = sizes
        for group in dict.fromkeys(name.partition("/")[0] for name in datasets if "/" in name):
            self.file.create_group(group)
        scales = {axis: self._scale(axis) for axis in dict.fromkeys("".join(one.axes for one in datasets.values()))}
        for name, stored in datasets.items():
            dataset = self._create(name, stored._replace(shape=(0,)) if stored.axes == "M" else stored, _chunks(stored))
            for position, axis in enumerate(stored.axes):
                h5ds.attach_scale(dataset, scales[axis], position)

    def _scale(self, axis: str) -> h5d.DatasetID:
        name, growing = AXES[axis], axis == "M"
        labels = (
            np.array(list("xyz"), "S") if axis == "3" else np.arange(self._sizes[axis], dtype="i8" if growing else "i4")
        )
        scale = self._create(
            name, Stored(axis, labels.shape, labels.dtype, "1", 0), (_CHUNK_MESSAGES,) if growing else None
        )
        h5ds.set_scale(scale, name.rpartition("/")[2].encode())
        self.write(name, labels)
        return scale

    def _create(self, name: str, stored: Stored, chunks: tuple[int, ...] | None) -> h5d.DatasetID:
        options = h5p.create(h5p.DATASET_CREATE)
        options.set_obj_track_times(False)
        if chunks:
            options.set_chunk(chunks)
        if stored.fill:
            options.set_fill_value(np.array(stored.fill))
        space = h5s.create_simple(stored.shape, (h5s.UNLIMITED,) if stored.axes == "M" else None)
        dataset = h5d.create(self.file.id, name.encode(), _stored_as(stored.dtype), space, dcpl=options)
        units = np.array(stored.units, h5py.string_dtype())
        h5a.create(dataset, b"units", _stored_as(units.dtype), h5s.create(h5s.SCALAR)).write(units)
        self._datasets[name], self.datasets[name] = dataset, stored
        return dataset

    def write(self, name: str, values: Any, *start: int) -> None:
        """Write a block whose corner is at `start`, and at 0 along the remaining axes."""
        dataset, block = self._datasets[name], np.asarray(values, self.datasets[name].dtype, order="C")
        if _split_by_layer(self.datasets[name]):
            block = _without_idle_layers(block, self.datasets[name])
        place = dataset.get_space()
        if block.ndim:
            place.select_hyperslab(start + (0,) * (block.ndim - len(start)), block.shape)
        dataset.write(h5s.create_simple(block.shape), place, block, _stored_as(block.dtype))

    def append_events(self, first: int, columns: dict[str, np.ndarray]) -> None:
        end = first + len(columns["events/kind"])
        for name, values in (columns | {AXES["M"]: np.arange(first, end)}).items():
            self._datasets[name].set_extent((end,))
            self.write(name, values, first)


def abandon(storage: Storage | None, path: str | Path, error: Exception) -> WriteError:
    """Leave a file open for good after a failed write. Closing would write more, and could half update its metadata."""
    _ABANDONED.append((storage, error))  # the error's traceback holds a file that was still being set up
    number = getattr(error, "errno", None)
    guess = "out of memory" if isinstance(error, MemoryError) else "the disk is full or refuses it"
    return WriteError(f"cannot write {path}: {os.strerror(number) if number else guess}")


@cache
def _stored_as(dtype: np.dtype) -> h5t.TypeID:
    return h5t.py_create(dtype, logical=True)


def _split_by_layer(stored: Stored) -> bool:
    return "L" in stored.axes and stored.shape[stored.axes.index("L")] > 2 * _CHUNK_LAYERS


def _without_idle_layers(block: np.ndarray, stored: Stored) -> np.ndarray:
    """Up to the last layer that holds anything but the fill value."""
    axis = stored.axes.index("L")
    used = (block != stored.fill).reshape(-1, *block.shape[axis:]).any(0).reshape(block.shape[axis], -1).any(1)
    return block.take(range(np.flatnonzero(used).max(initial=0) + 1), axis)


def _chunks(stored: Stored) -> tuple[int, ...] | None:
    if not stored.axes.startswith("ET"):
        return (min(*stored.shape, 512),) if stored.axes == "E" else (_CHUNK_MESSAGES,) if stored.axes == "M" else None
    episodes, slots, *row = stored.shape
    if _split_by_layer(stored):
        row[stored.axes.index("L") - 2] = _CHUNK_LAYERS
    row_bytes = math.prod(row) * stored.dtype.itemsize
    parts = math.ceil(slots / max(1, _CHUNK_BYTES // row_bytes))  # equal ones, so that the last wastes little
    return min(episodes, max(1, _SHARED_CHUNK_BYTES // (slots * row_bytes))), math.ceil(slots / parts), *row
