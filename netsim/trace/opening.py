"""Opens an HDF5 file that may be finished, still being written, left by a killed writer, or damaged."""

import ctypes
import os
from pathlib import Path

import h5py

# A live reader retries a failed checksum, doubling its wait from 1 ns. HDF5's own 100 tries would never end.
_READ_ATTEMPTS = 29


def open_hdf5(path: Path) -> h5py.File:
    # Locking is tried first because HDF5 wants one setting for a file in a process, where h5py may have it open too.
    try:
        return _opened(path, locking=True)
    except OSError:  # some cluster file systems have no locks
        return _opened(path, locking=False)


def _opened(path: Path, locking: bool) -> h5py.File:
    access, flags = h5py.h5p.create(h5py.h5p.FILE_ACCESS), h5py.h5f.ACC_RDONLY
    if not locking:
        access.set_file_locking(False, ignore_when_disabled=False)
    if _marked_as_open(path):
        flags |= h5py.h5f.ACC_SWMR_READ
        if os.name == "posix":  # h5py does not wrap this setting, and only here can its library be asked directly
            ctypes.CDLL(h5py.h5p.__file__).H5Pset_metadata_read_attempts(ctypes.c_int64(access.id), _READ_ATTEMPTS)
    return h5py.File(h5py.h5f.open(os.fsencode(path), flags, access))


def _marked_as_open(path: Path) -> bool:
    """A writer sets the superblock's twelfth byte until it closes. Its file may then be shorter than it says."""
    with path.open("rb") as file:
        return file.read(12)[11:] > b"\0"
