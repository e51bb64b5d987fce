"""Sees which files a task uses. Only for a worker's process, since Python cannot remove an audit hook."""

import importlib.util
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from types import FrameType
from typing import Any, Literal, Self

from netsim.study.inputs import PRESENT, fingerprint, libraries, own_packages, within
from netsim.study.mirror import Mirror

Use = Literal["read", "list", "look", "write"]
_CACHES = re.compile(r"(__pycache__|\.egg-info|\.dist-info)($|[/\\])|\.(pyc|nbi|nbc)$")
_SYSTEM = ("/dev", "/proc", "/sys")
_thread = threading.local()
_current: "Watch | None" = None


class Watch:
    """The files that are used inside its `with` block, as each was when first used.

    A file that the block itself changes is its output, and is left out, as are libraries, caches and all in `ignored`.
    """

    def __init__(self, ignored: Iterable[Path] = (), mirror: Mirror | None = None) -> None:
        self._installed = (*libraries(), *own_packages())
        self._ignored, self._mirror = (*self._installed, *_SYSTEM, *map(str, ignored)), mirror
        self._used: dict[str, tuple[str | None, Any]] = {}  # each one's fingerprint and stamp
        self._assumed: dict[str, tuple[str | None, Any]] = {}
        self._written: set[str] = set()

    def __enter__(self) -> Self:
        global _current
        _install()
        _current, self._modules, self._process = self, set(sys.modules), os.getpid()
        return self

    def __exit__(self, *_: object) -> None:
        """Forget users' modules, so that the next task is seen to open them, and whatever they read."""
        global _current
        _current = None
        loaded = set(sys.modules) - self._modules
        own = {name for name in loaded if "." not in name and self._is_users(sys.modules[name])}
        for name in loaded:
            if name.partition(".")[0] in own:
                del sys.modules[name]

    @property
    def activity(self) -> int:
        """Grows when another file is used."""
        return len(self._used) + len(self._written)

    def assume(self, paths: Iterable[str]) -> None:
        """Count these as read unless they change, since C code such as HDF5 reads and writes unseen."""
        with unwatched():
            self._assumed |= {path: (fingerprint(path), _stamp(path)) for path in paths}

    def opened(self) -> dict[str, str | None]:
        """Each absolute path with its fingerprint, PRESENT or None."""
        with unwatched():
            return {
                path: before
                for path, (before, stamp) in list(self._used.items())
                if path not in self._written or _stamp(path) == stamp
            }

    def inputs(self) -> dict[str, str | None]:
        with unwatched():
            assumed = {path: before for path, (before, stamp) in self._assumed.items() if _stamp(path) == stamp}
        return self.opened() | assumed

    def note(self, name: Any, use: Use) -> None:
        if getattr(_thread, "unwatched", False) or os.getpid() != self._process:
            return
        if not isinstance(name, str | bytes | os.PathLike):
            return
        with unwatched():
            path = os.path.abspath(os.fsdecode(name))
            if within(path, *self._ignored) or _CACHES.search(path) or "\0" in path or self._library_is_loading():
                return
            if self._mirror:
                self._mirror.fetch(os.path.dirname(path) if use == "write" else path, entries=use == "list")
            if use == "write":
                self._written |= {path, os.path.dirname(path)}
            elif use == "list" or not os.path.isdir(path):
                self._note_input(path, use)

    def _note_input(self, path: str, use: Use) -> None:
        if path in self._used:
            before, stamp = self._used[path]
            if before == PRESENT and use != "look":
                self._used[path] = fingerprint(path), stamp
        elif path not in self._written or use == "list":
            seen = PRESENT if use == "look" and os.path.isfile(path) else fingerprint(path)
            self._used[path] = seen, _stamp(path)

    def _library_is_loading(self) -> bool:
        """A library that is being imported looks for its own settings and caches."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        return frame is not None and within(frame.f_code.co_filename, *self._installed)

    def _is_users(self, module: Any) -> bool:
        spec = getattr(module, "__spec__", None)
        places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
        return any(os.path.isabs(place) and not within(place, *self._installed) for place in places)


@contextmanager
def unwatched() -> Iterator[None]:
    before, _thread.unwatched = getattr(_thread, "unwatched", False), True
    try:
        yield
    finally:
        _thread.unwatched = before


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@cache
def _install() -> None:
    sys.addaudithook(_audit)
    sys.meta_path.insert(0, _ImportWatcher())
    for name in ("stat", "lstat", "access"):  # asking whether a file exists raises no audit event
        setattr(os, name, _watched(getattr(os, name)))


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _current is None:
        return
    if event == "open":
        path, _, flags = arguments
        if isinstance(path, str) and path.endswith(".pyc") and "__pycache__" in path and not flags & os.O_CREAT:
            path = importlib.util.source_from_cache(path)  # an import reads the bytecode in place of the source
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            _current.note(path, "read")
        if flags & (os.O_WRONLY | os.O_RDWR):
            _current.note(path, "write")
    elif event in ("os.listdir", "os.scandir"):
        if "importlib" not in sys._getframe(1).f_code.co_filename:  # an import depends on only some of the names
            _current.note(arguments[0] or ".", "list")
    elif event in ("os.mkdir", "os.remove", "os.rmdir", "os.rename"):
        for path in arguments[:2]:
            _current.note(path, "write")


def _watched(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def look(path: Any, *arguments: Any, **keywords: Any) -> Any:
        if _current:
            _current.note(path, "look")
        return function(path, *arguments, **keywords)

    return look


class _ImportWatcher:
    """Finds nothing. It notes where a module could be, so that one which appears there later counts as a change."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        if _current and name.partition(".")[0] not in sys.stdlib_module_names:
            leaf = name.rpartition(".")[2]
            for folder in list(path or sys.path):
                for candidate in (f"{leaf}.py", os.path.join(leaf, "__init__.py")):
                    _current.note(os.path.join(folder, candidate), "look")
