"""The code and data that a result depends on, and whether they are still as they were."""

import glob
import hashlib
import importlib.util
import json
import os
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from netsim.files import sha256

Inputs = Mapping[str, str | None]  # by `InputNames.key`: a `fingerprint`, PRESENT, or None for a path that was absent
PRESENT = "present"  # of a file that was only looked for
_IN_SWEEP = "sweep:"
_PRESENTATION = ("cli", "report", "study")  # these cannot change a result


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def fingerprint(path: str) -> str | None:
    """A hash of a file's content or of a folder's names; None if there is neither to read."""
    try:
        return digest(names_in(path)) if os.path.isdir(path) else sha256(path) if os.path.isfile(path) else None
    except OSError:
        return None


def names_in(folder: str) -> list[str]:
    return sorted(name for name in os.listdir(folder) if not name.startswith(".") and name != "__pycache__")


def within(path: str, *folders: str) -> bool:
    return f"{path}{os.sep}".startswith(tuple(f"{folder}{os.sep}" for folder in folders))


class InputNames:
    """Names files from the study's home, or from the sweep's own trainings, so that either folder may move."""

    def __init__(self, home: str, trainings: str) -> None:
        self._home, self._trainings = home, trainings
        self._fingerprint = cache(fingerprint)

    def key(self, path: str) -> str:
        if within(path, self._trainings):
            return _IN_SWEEP + os.path.relpath(path, self._trainings)
        return os.path.relpath(path, self._home)

    def unchanged(self, inputs: Inputs) -> bool:
        """Each file is read once in this object's life."""
        for key, before in inputs.items():
            start = self._trainings if key.startswith(_IN_SWEEP) else self._home
            path = os.path.normpath(os.path.join(start, key.removeprefix(_IN_SWEEP)))
            if not (os.path.exists(path) if before == PRESENT else self._fingerprint(path) == before):
                return False
        return True


@cache
def own_packages() -> tuple[str, ...]:
    """The folders of netsim and of its built-in controllers."""
    specs = map(importlib.util.find_spec, ("netsim", "netsim_agents"))
    return tuple(os.path.dirname(str(spec.origin)) for spec in specs if spec)


@cache
def libraries() -> tuple[str, ...]:
    """The folders that hold Python's own modules and installed packages."""
    entries = {os.path.abspath(entry) for entry in sys.path} - {os.getcwd()}
    folders = {sysconfig.get_path("stdlib"), *(one for one in entries if glob.glob("*.dist-info", root_dir=one))}
    return tuple(folders | set(map(os.path.realpath, folders)))


@cache
def package_hashes(package: str) -> list[str]:
    """Of the code and weights in a package's folder, or of a single module."""
    files = (path for path in (Path(package), *Path(package).rglob("*")) if path.suffix in (".py", ".pt"))
    shown = [os.path.join(own_packages()[0], name) for name in _PRESENTATION]
    return sorted(sha256(path) for path in files if not within(str(path), *shown))


def package_of(path: str) -> str | None:
    """The installed package that a file belongs to."""
    if holders := [folder for folder in own_packages() if within(path, folder)]:
        return holders[0]
    library = max((folder for folder in libraries() if within(path, folder)), key=len, default=None)
    return library and os.path.join(library, Path(path).relative_to(library).parts[0])
