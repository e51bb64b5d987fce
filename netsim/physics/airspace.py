"""How near a straight flight comes to a point. Between two UAVs, the flight is one's motion as the other sees it."""

import numpy as np

from netsim.compiled import formula
from netsim.physics.arrays import Array, abs2, at_least, dot, root
from netsim.physics.kinematics import clipped


@formula
def closest_m(start_m: Array, step_m: Array, above_m: Array = 0.0, rise_m: Array = 0.0) -> Array:
    """The least distance from the origin during one step. The first two are horizontal, as complex numbers."""
    closing_m2 = -(start_m.real * step_m.real + start_m.imag * step_m.imag + above_m * rise_m)
    share = clipped(closing_m2 / at_least(abs2(step_m) + rise_m**2, 1e-18), 0.0, 1.0)
    return root(abs2(start_m + share * step_m) + (above_m + share * rise_m) ** 2)


def share_within(start_m: np.ndarray, step_m: np.ndarray, radius_m: np.ndarray | float) -> np.ndarray:
    """The share of a step in which any of X flights is within its radius of the origin: [..., X, axes] -> [...]."""
    length_m2 = np.maximum(dot(step_m, step_m), 1e-18)
    middle = -dot(start_m, step_m) / length_m2
    half = root(middle**2 + (radius_m**2 - dot(start_m, start_m)) / length_m2)
    # Entries and exits can be sorted apart without changing the union. A span then overlaps only the one before it.
    enters, leaves = (np.sort(np.clip(middle + side * half, 0, 1), -1) for side in (-1, 1))
    enters[..., 1:] = np.maximum(enters[..., 1:], leaves[..., :-1])
    return (leaves - enters).sum(-1)
