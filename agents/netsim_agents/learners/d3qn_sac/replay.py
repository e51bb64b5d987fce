"""The replay buffer."""

from typing import Any

import torch
from torch import Tensor

from netsim import InputError

MAX_REPLAY_BYTES = 4 * 2**30
Rows = dict[str, Tensor]


class Replay:
    """The newest transitions, in a ring. A row's next state is in the next row."""

    def __init__(self, capacity: int, device: str) -> None:
        self._capacity, self._device = capacity, device
        self._columns: dict[str, Tensor] = {}
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, rows: dict[str, Any]) -> None:
        new = {name: torch.as_tensor(values, device=self._device)[-self._capacity :] for name, values in rows.items()}
        if not self._columns:
            row_bytes = sum(values.shape[1:].numel() * values.element_size() for values in new.values())
            if row_bytes * self._capacity > MAX_REPLAY_BYTES:
                raise InputError(
                    f"the replay buffer would pass 4 GiB; set replay={MAX_REPLAY_BYTES // row_bytes} or less"
                )
            self._columns = {name: x.new_empty((self._capacity, *x.shape[1:])) for name, x in new.items()}
        count = len(next(iter(new.values())))
        places = torch.arange(self.added, self.added + count, device=self._device) % self._capacity
        for name, values in new.items():
            self._columns[name][places] = values
        self.added += count

    def sample(self, count: int, following: tuple[str, ...] = (), unfinished: bool = False) -> tuple[Rows, Rows]:
        """Random rows, and the `following` columns of the rows after them. An `unfinished` newest row is left out."""
        places = torch.randint(len(self) - unfinished, (count,)).to(self._device)
        if unfinished:
            places = (places + self.added) % len(self)
        after = (places + 1) % len(self)
        rows = {name: values.index_select(0, places) for name, values in self._columns.items()}
        return rows, {name: self._columns[name].index_select(0, after) for name in following}

    def state_dict(self) -> dict[str, Any]:
        return {"added": self.added, "rows": {name: x[: len(self)].clone() for name, x in self._columns.items()}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["rows"]:
            self.add(state["rows"])
        self.added = state["added"]
