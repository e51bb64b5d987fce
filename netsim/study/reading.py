"""A running task's inputs, as its record lists them."""

import json
import os
from pathlib import Path

from netsim.study.folder import TRAINING
from netsim.study.inputs import PRESENT, InputNames, Inputs
from netsim.study.mirror import Mirror
from netsim.study.watching import Watch, unwatched


class Reading:
    """What a task has read, under the names that its record gives those files."""

    def __init__(self, watch: Watch, output: Path, mirror: Mirror | None) -> None:
        self.watch, self._original = watch, mirror.original_of if mirror else str
        self._names = InputNames(self._original(os.getcwd()), self._original(str(output / TRAINING)))
        self._earlier: dict[str, str | None] = {}

    def inputs(self) -> Inputs:
        now = {self._names.key(self._original(path)): seen for path, seen in self.watch.inputs().items()}
        return now | {key: seen for key, seen in self._earlier.items() if seen != PRESENT or key not in now}

    def go_on_from(self, path: Path) -> bool:
        """Take over the inputs that an interrupted attempt listed there, if it did and they are still the same."""
        with unwatched():
            earlier = json.loads(path.read_bytes()) if path.is_file() else None
            if earlier is None or not self._names.unchanged(earlier):
                return False
        self._earlier = earlier
        return True
