"""Output files that overwrite nothing by accident, and plug-in files loaded by name."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from netsim.errors import InputError


def claim(path: str | Path, force: bool = False) -> Path:
    """An output path whose folder exists. An existing file is refused unless `force` is set."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name")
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


def sha256(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def described(error: BaseException, code: Any) -> str:
    """An exception in a user's code, with the last line that it passed in the file of `code`, an object or a path."""
    source = code if isinstance(code, str) else getattr(inspect.getmodule(type(code)), "__file__", None)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == source]
    return f"{type(error).__name__}: {error}" + (f" ({source}:{lines[-1]})" if lines else "")


def load_object(reference: str) -> Any:
    """The object that `file.py:Name` or `module:Name` names. This runs the file."""
    source, _, name = reference.rpartition(":")
    if source.endswith(".py") and not Path(source).is_file():
        raise InputError(f"{source}: no such file")
    try:
        module = _run_file(Path(source).resolve()) if source.endswith(".py") else importlib.import_module(source)
    except Exception as error:
        raise InputError(f"cannot load {source}: {described(error, str(Path(source).resolve()))}") from error
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise InputError(f"{source} has no {name!r}; it defines: {', '.join(own) or 'nothing'}")
    return getattr(module, name)


def _run_file(path: Path) -> Any:
    # Named by place and content, so that an edited file is run again and two files of one name stay apart.
    code = path.read_bytes()
    name = f"netsim_plugin_{hashlib.sha256(bytes(path) + code).hexdigest()[:16]}"
    if name not in sys.modules:
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None, origin=str(path)))
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # its neighbours import as they would for a script
        sys.modules[name] = module
        try:
            exec(compile(code, str(path), "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
