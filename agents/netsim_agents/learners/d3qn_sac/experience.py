"""What the presets that train on batches of episodes have in common."""

from typing import Any

import numpy as np

from netsim.physics.arrays import to_numpy

Table = dict[str, np.ndarray]


def until_next(values: Any, decided_at: list[int]) -> np.ndarray:
    """Sums over the slots that each decision governs: [B, T, ...] -> [B, decisions, ...]."""
    return np.add.reduceat(to_numpy(values).astype(np.float32), decided_at, 1)


def rows_of(table: Table, chosen: np.ndarray) -> Table:
    """One row for each place that `chosen` marks along the leading axes, in single precision."""
    return {name: x[chosen].astype(np.float32 if x.dtype.kind == "f" else x.dtype) for name, x in table.items()}
