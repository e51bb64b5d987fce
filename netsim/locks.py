"""One writer at a time to a folder or a file. filelock is slow to import, so only a writer does."""

import errno
from contextlib import AbstractContextManager
from pathlib import Path

from netsim.errors import InputError, RunError

LOCK = ".lock"  # every file that locking leaves has a name that starts so
LEASE_S = 20.0


def lock_folder(folder: Path, refusal: str) -> AbstractContextManager:
    """Make the folder and hold it, until the `with` block on the result or this process ends."""
    from filelock import Timeout

    try:
        folder.mkdir(parents=True, exist_ok=True)
        return _acquire(folder)
    except Timeout:
        raise InputError(refusal) from None
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None


def _acquire(folder: Path) -> AbstractContextManager:
    from filelock import FileLock, SoftFileLease

    try:
        return FileLock(folder / LOCK).acquire(blocking=False)
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    # A cluster's file system may have no locks. A lease lapses when its holder, on whichever host, stops renewing it.
    return SoftFileLease(folder / f"{LOCK}.lease", lease_duration=LEASE_S).acquire(timeout=1.25 * LEASE_S)


def lock_file(path: Path) -> AbstractContextManager:
    """Likewise, a path. The lock is a plain file that goes when it is released, so nothing stays beside a trace."""
    from filelock import SoftFileLock, Timeout

    marker = path.with_name(f".{path.name}.lock")
    try:
        return SoftFileLock(marker, thread_local=False).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"another run is writing {path}; choose another name. If it was killed on another machine, delete {marker}"
        ) from None
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from None
