"""Shadowing, and the draw that decides a line of sight, as both ends of a link move."""

import math

import numpy as np

from netsim.network.links import LinkGrid
from netsim.physics.arrays import Array, exp, like, root, to_numpy, where
from netsim.scenario.draws import Draws


class Shadowing:
    """Two Gaussian fields over a grid of links, each with Gudmundson's exponential correlation.

    Transmitters with the same `site` [Y] ride one UAV, and are shadowed alike.
    """

    def __init__(self, links: LinkGrid, site: np.ndarray, draws: Draws) -> None:
        self._links, self._site, self._draws = links, site, draws
        self._shadow: Array = None
        self._sight: Array = None

    def next(self, receivers_step_m: Array, transmitters_step_m: Array, blocked: Array) -> tuple[Array, Array]:
        """A standard normal for the shadowing and a uniform for the line of sight, [..., X, Y] each.

        The steps [..., X] and [..., Y] are since the last slot, in which the `blocked` links had no line of sight.
        """
        from scipy.special import ndtr

        links, moved_m = self._links, receivers_step_m[..., :, None] + transmitters_step_m[..., None, :]
        fresh = self._draws.complex_normal(*links.kind.shape).take(self._site, -1).astype(complex) * math.sqrt(2)
        decorrelation_m = where(
            blocked, like(links.nlos_decorrelation_m, moved_m), like(links.los_decorrelation_m, moved_m)
        )
        self._shadow = _moved_on(self._shadow, like(fresh.real, moved_m), moved_m / decorrelation_m)
        self._sight = _moved_on(self._sight, fresh.imag, to_numpy(moved_m) / links.sight_decorrelation_m)
        return self._shadow, like(ndtr(self._sight), moved_m)


def _moved_on(field: Array | None, fresh: Array, lengths: Array) -> Array:
    """After so many decorrelation lengths."""
    if field is None:
        return fresh
    kept = exp(-lengths)
    return kept * field + root(1 - kept * kept) * fresh
