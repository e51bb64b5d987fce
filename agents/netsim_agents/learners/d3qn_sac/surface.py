"""Complex numbers as surface settings."""

import numpy as np

from netsim import Observation
from netsim.physics.arrays import Array, like, phase_of


def on_unit_circle(obs: Observation, asked: np.ndarray) -> Array:
    """The projection of constraint C2, as a command: [..., N] -> [..., 1, N]."""
    return like(phase_of(asked)[..., None, :].astype(obs.network.propagation.complex), obs.issued.coefficients)


def modulus_penalty(asked: np.ndarray) -> np.ndarray:
    """Eq. 21: [..., N] -> [..., 1]."""
    return (abs(asked) - 1).clip(0).mean(-1, keepdims=True)
