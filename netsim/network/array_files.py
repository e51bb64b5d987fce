"""Arrays in .npz, HDF5 and MATLAB files, opened so that they can be read in pieces."""

import math
import struct
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netsim.errors import InputError

_KINDS = "an .npz, HDF5 or MATLAB file"


class StoredArray(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[tuple[slice, ...]], np.ndarray]  # takes a slice for each axis
    from_matlab: bool = False  # which drops last axes of length 1, and gives every array at least two


Arrays = Mapping[str, Callable[[], StoredArray]]  # opening one may take time, so each waits until it is wanted


def arrays_in(path: Path) -> Arrays:
    import h5py

    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with reading(path):
        if h5py.is_hdf5(path):
            return _in_hdf5(path)
        if path.suffix.lower() == ".mat":
            return _in_matlab(path)
        if not zipfile.is_zipfile(path):
            raise InputError(f"{path} is not {_KINDS}; in NumPy, write one with np.savez(path, direct=...)")
        with zipfile.ZipFile(path) as archive:
            return {name.removesuffix(".npy"): partial(_in_npz, path, name) for name in archive.namelist()}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, IndexError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as {_KINDS} ({error})") from None


def _in_hdf5(path: Path) -> Arrays:
    """MATLAB's version 7.3 is HDF5 with the axes reversed. Complex numbers may be pairs named real and imag."""
    import h5py

    def read(name: str, matlab: bool, where: tuple[slice, ...]) -> np.ndarray:
        with h5py.File(path, "r", locking=False) as file:
            values = file[name][where[::-1]].T if matlab else file[name][where]
        return values["real"] + 1j * values["imag"] if values.dtype.names else values

    def note(name: str, node: object) -> None:
        if isinstance(node, h5py.Dataset) and not name.startswith("#"):
            matlab, pairs = "MATLAB_class" in node.attrs, node.dtype.names == ("real", "imag")
            shape, dtype = node.shape or (), np.dtype(complex) if pairs else node.dtype
            found[name] = partial(
                StoredArray, shape[::-1] if matlab else shape, dtype, partial(read, name, matlab), matlab
            )

    found: dict[str, Callable[[], StoredArray]] = {}
    with h5py.File(path, "r", locking=False) as file:
        file.visititems(note)
    return found


def _in_matlab(path: Path) -> Arrays:
    """Up to version 7, a variable is under 2 GB and can only be read whole."""
    from scipy.io import matlab

    def opened(name: str) -> StoredArray:
        values = np.asarray(matlab.loadmat(path, variable_names=[name])[name])
        return StoredArray(values.shape, values.dtype, values.__getitem__, from_matlab=True)

    try:
        return {name: partial(opened, name) for name, *_ in matlab.whosmat(path)}
    except matlab.MatReadError as error:
        raise ValueError(error) from None


def _in_npz(path: Path, member: str) -> StoredArray:
    with zipfile.ZipFile(path) as archive:
        entry = archive.getinfo(member)
        if entry.compress_type != zipfile.ZIP_STORED:  # it cannot be read in pieces where it is
            folder = tempfile.TemporaryDirectory(prefix="netsim-")
            stored = _in_npy(Path(archive.extract(entry, folder.name)), 0)
            weakref.finalize(stored.read, folder.cleanup)
            return stored
    with path.open("rb") as file:
        file.seek(entry.header_offset + 26)  # to the lengths of the two texts that end a member's header
        skipped = sum(struct.unpack("<HH", file.read(4)))
        return _in_npy(path, file.tell() + skipped)


def _in_npy(path: Path, start: int) -> StoredArray:
    """Only the header is parsed, so an array of objects is never unpickled."""
    with path.open("rb") as file:
        file.seek(start)
        old = np.lib.format.read_magic(file) == (1, 0)
        shape, fortran, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(
            file
        )
        start = file.tell()

    def read(where: tuple[slice, ...]) -> np.ndarray:
        if not shape:
            return np.fromfile(path, dtype, 1, offset=start).reshape(())
        order = slice(None, None, -1 if fortran else 1)  # in which the axes lie in the file
        (rows, *inner), (outer, *rest) = shape[order], where[order]
        first, end, _ = outer.indices(rows)
        offset = start + first * math.prod(inner) * dtype.itemsize
        values = np.array(np.memmap(path, dtype, "r", offset, (end - first, *inner))[(slice(None), *rest)])
        return values.T if fortran else values

    return StoredArray(shape, dtype, read)
