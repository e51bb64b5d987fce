"""Output files that overwrite nothing by accident, and files' hashes."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from netsim.errors import InputError, RunError


def claim(path: str | Path, force: bool = False, inputs: Iterable[str | Path] = ()) -> Path:
    """An output path whose folder exists. An existing file is refused unless `force` is set, and an input always."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe; give a file name")
    for source in inputs if path.exists() else ():
        if os.path.isfile(source) and path.samefile(source):
            raise InputError(f"{path} would replace {source}, which this command reads; give the output another name")
    if path.exists() and not force:
        raise InputError(f"{path} exists; choose another name, or pass --force to replace it")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path.parent}: {error.strerror}") from None
    return path


def numbered(folder: str | Path, stem: str, suffix: str) -> Path:
    """Create and return the first free `stem-N.suffix`, so that simultaneous runs never share one."""
    number = 1
    while True:
        path = claim(Path(folder, f"{stem}-{number}{suffix}"), force=True)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            number += 1
        else:
            return path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary name that becomes `path` only if the block finishes."""
    temporary = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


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


def portable_name(path: Path) -> str:
    """From the working folder, or else the name alone: what is shared must not tell where its files were."""
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name


def sha256(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
