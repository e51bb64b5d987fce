"""One writer at a time in a folder."""

import errno
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, SoftFileLease, Timeout

from netsim.errors import InputError

LOCK = ".lock"  # every file that locking leaves has a name that starts so
LEASE_S = 20.0


def lock_folder(folder: Path, refusal: str) -> AcquireReturnProxy:
    """Make the folder and hold it, until the `with` block on the result or this process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return _acquire(folder)
    except Timeout:
        raise InputError(refusal) from None
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None


def _acquire(folder: Path) -> AcquireReturnProxy:
    try:
        return FileLock(folder / LOCK).acquire(blocking=False)
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    # A cluster's file system may have no locks. A lease lapses when its holder, on whichever host, stops renewing it.
    return SoftFileLease(folder / f"{LOCK}.lease", lease_duration=LEASE_S).acquire(timeout=1.25 * LEASE_S)
