"""Scattering from a user's own fading models."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from netsim.network.links import LinkGrid
from netsim.network.own_models import stream
from netsim.network.streams import own_stream
from netsim.physics.arrays import Array, cast, copied, like
from netsim.scenario.draws import Purpose, Seeds
from netsim.scenario.models.scattering import FadingLinks


class OwnFading:
    """For taps [..., X, K, Y]. `rows` [X] and `columns` [Y] index the grid, and are -1 on padding."""

    def __init__(
        self, grid: LinkGrid, rows: np.ndarray, taps: int, columns: np.ndarray, slot_s: float, seeds: Seeds, name: str
    ) -> None:
        self._streams: list[tuple[Any, Iterator[np.ndarray]]] = []
        for kind, model in grid.own_fading.items():
            for column in np.flatnonzero((grid.kind == kind).any(0)).tolist():
                receivers = np.flatnonzero((grid.kind[rows, column] == kind) & (rows >= 0))
                ports = np.flatnonzero(columns == column)
                draws = seeds.draws(Purpose.FADING, own_stream(f"{name} {kind} {column}"))
                links = FadingLinks((len(receivers), taps, len(ports)), slot_s, draws)
                place = (..., *np.ix_(receivers, np.arange(taps), ports))
                self._streams.append((place, stream(model, "gains", links, seeds.lead + links.shape)))

    def next(self, scatter: Array) -> Array:
        """This slot's Gaussian taps, with those of the user's models in place."""
        scatter = copied(scatter)
        for place, gains in self._streams:
            scatter[place] = cast(like(next(gains) + 0j, scatter), scatter.dtype)
        return scatter
