"""Users' own code, loaded by name."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from netsim.errors import InputError
from netsim.registration import register_environment

FAULTS = (Exception, SystemExit)  # of a user's code; a call of exit() must not pass for a finished run
_PREFIX = "netsim_plugin_"
PLUG_IN_FOLDERS: set[str] = set()  # those that were put on sys.path for the sake of a file in them


def described(error: BaseException, code: Any) -> str:
    """An exception in a user's code, with the last line that it passed in the file of `code`, an object or a path."""
    source = code if isinstance(code, str) else getattr(inspect.getmodule(type(code)), "__file__", None)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == source]
    return f"{type(error).__name__}: {error}" + (f" ({source}:{lines[-1]})" if lines else "")


def load_object(reference: str) -> Any:
    """The object that `file.py:Name` or `module:Name` names. This runs the file."""
    register_environment()
    source, _, name = reference.rpartition(":")
    if source.endswith(".py") and not Path(source).is_file():
        raise InputError(f"{source}: no such file")
    try:
        module = _run_file(Path(source).resolve()) if source.endswith(".py") else importlib.import_module(source)
    except FAULTS as error:
        raise InputError(f"cannot load {source}: {described(error, str(Path(source).resolve()))}") from error
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise InputError(f"{source} has no {name!r}; it defines: {', '.join(own) or 'nothing'}")
    return getattr(module, name)


def _run_file(path: Path) -> Any:
    # Named by place and content, so that an edited file is run again and two files of one name stay apart.
    code = path.read_bytes()
    name = f"{_PREFIX}{hashlib.sha256(bytes(path) + code).hexdigest()[:16]}"
    if name not in sys.modules:
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None, origin=str(path)))
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # its neighbours import as they would for a script
            PLUG_IN_FOLDERS.add(str(path.parent))
        sys.modules[name] = module
        try:
            exec(compile(code, str(path), "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


@contextmanager
def own_neighbours() -> Iterator[None]:
    """Afterwards, forget the plug-in files loaded inside and the modules beside them.

    Otherwise two controllers in different folders, each with its own helpers.py, would share the first.
    """
    path, modules = list(sys.path), set(sys.modules)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        folders = [Path(folder) for folder in sys.path if folder not in path]
        for name in set(sys.modules) - modules:
            top = name.partition(".")[0]
            file = Path(vars(sys.modules[name]).get("__file__") or "") if folders else Path()
            beside = any(file == folder / f"{top}.py" or folder / top in file.parents for folder in folders)
            if name.startswith(_PREFIX) or (beside and not top.startswith("netsim")):
                del sys.modules[name]
        sys.path[:] = path
