"""On a cluster's worker: copies of the files of the machine that runs the sweep, fetched when they are first used."""

import importlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from netsim.study.inputs import names_in, within

Content: TypeAlias = bytes | Sequence[str] | None  # of a file, of a folder, or of neither


def content_of(path: str) -> Content:
    try:
        return names_in(path) if os.path.isdir(path) else Path(path).read_bytes() if os.path.isfile(path) else None
    except OSError:
        return None


class Mirror:
    """The copy of /a/b is `root`/a/b. `ask` gives the content of an original."""

    def __init__(self, root: str, ask: Callable[[str], Content]) -> None:
        self._root, self._ask = root, ask
        self._asked: set[tuple[str, bool]] = set()

    def copy_of(self, original: str | Path) -> Path:
        return Path(f"{self._root}{original}")

    def original_of(self, path: str) -> str:
        return path.removeprefix(self._root) or os.sep if within(path, self._root) else path

    def put(self, original: str, content: Content) -> None:
        copy = self.copy_of(original)
        if isinstance(content, bytes):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        elif content is not None:
            copy.mkdir(parents=True, exist_ok=True)

    def fetch(self, path: str, entries: bool = False) -> None:
        """Make the copy at `path` if it has an original. With `entries`, also those of all that a folder lists."""
        if not within(path, self._root) or (path, entries) in self._asked:
            return
        self._asked.add((path, entries))
        if entries or not os.path.exists(path):
            self.fetch(os.path.dirname(path))
            content = self._ask(self.original_of(path))
            self.put(self.original_of(path), content)
            if content is not None:
                importlib.invalidate_caches()
            for name in content if entries and content and not isinstance(content, bytes) else ():
                self.fetch(os.path.join(path, name))

    def moved(self, value: Any) -> Any:
        """A task's values, with each absolute path that has a copy pointing to it."""
        if isinstance(value, dict):
            return {key: self.moved(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.moved, value))
        if not isinstance(value, str):
            return value

        def prefix(match: re.Match[str]) -> str:
            paths = (match[1][: end.start()] for end in re.finditer("[,:]|$", match[1]))
            return self._root * any(os.path.exists(self.copy_of(path)) for path in paths)

        return re.sub(r"(?<![^=])(?=(/[^,:].*))", prefix, value)  # a whole value, or one of a controller's options
