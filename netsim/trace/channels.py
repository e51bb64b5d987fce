"""What a trace kept of a channel file, read back for a replay."""

import numpy as np

from netsim.errors import InputError
from netsim.network.channel_files import Kept
from netsim.trace.file import TraceFile


def kept_channels(trace: TraceFile) -> Kept:
    names = [name for name in trace.datasets if name.startswith("channels/") and name != "channels/effective"]
    return {name.removeprefix("channels/"): _Kept(trace, name) for name in names}


class _Kept:
    """A constant, whose first axis has length 1, or a row for each slot."""

    def __init__(self, trace: TraceFile, name: str) -> None:
        self._trace, self._name, dataset = trace, name, trace.datasets[name]
        self._by_slot = dataset.axes.startswith("ET")
        self.samples = max(2, trace.sizes["E"] * trace.sizes["T"]) if self._by_slot else 1
        self.shape = list(dataset.shape[1 + self._by_slot :])

    def require_samples(self, count: int, why: str) -> None:
        """A replay has no more episodes than its trace."""

    def read(self, first: int, count: int) -> np.ndarray:
        if not self._by_slot:
            return self._trace.read(self._name)
        episode, slot = divmod(first, self._trace.sizes["T"])
        # The slot that a battery could not pay for is played too, though nothing of it counts.
        if slot > (done := int(self._trace.slots_done[episode])):
            raise InputError(f"episode {episode} of {self._trace.path} holds the channels of only {done} slots")
        return self._trace.read(self._name, episode, slice(slot, min(slot + count, done + 1)))
