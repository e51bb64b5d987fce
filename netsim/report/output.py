"""A report's file appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netsim.errors import RunError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the file if the disk refuses it, and on any failure remove the empty file that reserved its name."""
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if path.is_file() and not path.stat().st_size:
            path.unlink()
