"""For code that wants exactly one batch axis."""

import math

import numpy as np

from netsim.physics.arrays import Array, to_numpy


def flattened(x: Array, lead: tuple[int, ...]) -> np.ndarray:
    """On NumPy, with its leading axes made into one: [*lead, ...] -> [B, ...]."""
    return to_numpy(x).reshape(math.prod(lead), *x.shape[len(lead) :])


def as_batch(x: np.ndarray, lead: tuple[int, ...], dtype: type | None = None) -> np.ndarray:
    """A `flattened` copy in C order, so that one compiled loop does for every caller."""
    return np.array(flattened(x, lead), dtype, order="C")
