"""A trace as labelled arrays, tables and messages."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from netsim.errors import InputError
from netsim.trace.file import TraceFile
from netsim.trace.selection import ALL, select

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Trace(TraceFile):
    """A recorded run, from `open_trace`. Use it in a `with` block.

    `file` is the h5py file; there, trust `slots_done`, never a dataset's length.
    """

    def __getitem__(self, name: str) -> "xr.DataArray | xr.Dataset":
        """A dataset such as "users/rate_bps", or a group such as "users", with labelled axes. Nothing is read yet."""
        from netsim.trace.arrays import labelled

        return labelled(select(self), name)

    def frame(self, table: str = "slots", episode: int | None = None, slots: slice = ALL) -> "pd.DataFrame":
        """A table, in memory: "episodes", "figures", "slots", "users", "stations", "uavs", "transmissions", "messages",
        or that of one "log/NAME" or "metrics/NAME".
        """
        import pandas as pd

        return pd.concat(self.frames(table, episode, slots), ignore_index=True)

    def frames(self, table: str = "slots", episode: int | None = None, slots: slice = ALL) -> Iterator["pd.DataFrame"]:
        """The same table in pieces of bounded size."""
        from netsim.trace.frames import frames

        if table in ("episodes", "figures") and slots != ALL:
            raise InputError(f"the {table} table has the figures of whole episodes, so slots cannot be chosen")
        return frames(select(self, episode, slots), table)

    def messages(self, episode: int, slot: int | None = None) -> dict[str, np.ndarray]:
        """The messages of an episode, or of one slot of it, by column. `arrived_ns` is -1 for a lost one."""
        blocks = list(select(self, episode, ALL if slot is None else slice(slot, slot + 1)).messages())
        return {name: np.concatenate([block[name] for block in blocks], dtype=int) for name in blocks[0]}


def open_trace(path: str | Path) -> Trace:
    """Open a finished, running or killed trace. Only what is asked for is read."""
    return Trace(path)
