"""Where a trace goes. One process writes a path at a time, and a trace that is replaced can still be put back."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from netsim.files import numbered
from netsim.locks import lock_file


class Destination:
    """`output`, or else a numbered file under traces/. Nothing there changes until `take`."""

    def __init__(self, output: Path | None, stem: str) -> None:
        self._output, self._stem = output, stem
        self._locks = ExitStack()
        self._replacing = False

    def reserve(self) -> None:
        if self._output:
            self._locks.enter_context(lock_file(self._output))

    def release(self) -> None:
        self._locks.close()

    def take(self) -> Path:
        """The path to write, with any earlier file set aside."""
        if self._output is None:
            path = numbered("traces", self._stem, ".h5")
            self._locks.enter_context(lock_file(path))
            return path
        if os.path.lexists(self._output):
            self._output.replace(_set_aside(self._output))
            self._replacing = True
        return self._output

    def keep(self, path: Path) -> None:
        """The new trace is whole, so the earlier one can go."""
        _set_aside(path).unlink(missing_ok=True)

    def give_back(self, path: Path, has_slots: bool) -> Path | None:
        """The new trace could not be written. Restore the earlier one, and give the place of any slots that were."""
        if not self._replacing:
            if not has_slots:
                path.unlink(missing_ok=True)
            return path if has_slots else None
        partial = None
        if has_slots:
            with suppress(OSError):  # the disk may not have room even for a name
                partial = path.replace(numbered(path.parent, f"{path.stem}-partial", path.suffix))
        _set_aside(path).replace(path)
        return partial


def _set_aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.replaced")
