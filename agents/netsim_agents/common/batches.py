"""For code that wants exactly one batch axis."""

import math

import numpy as np

from netsim.physics.arrays import Array, to_numpy


def flattened(x: Array, lead: tuple[int, ...]) -> np.ndarray:
    """On NumPy, with its leading axes made into one: [*lead, ...] -> [B, ...]."""
    return to_numpy(x).reshape(math.prod(lead), *x.shape[len(lead) :])
