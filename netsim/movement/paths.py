"""Piecewise linear paths, and where their nodes are at any time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Slot times are sums of floats, so a time this close to a point counts as that point's.
TOLERANCE_S = 1e-6


@dataclass(frozen=True, eq=False)
class Movement:
    """The paths of n nodes through P points, sorted by node and then by time. Time 0 is the window's start."""

    ids: tuple[str, ...]  #: the nodes' names in the file
    format: str
    has_height: bool
    elevations: bool  #: the file measures from the sea, and the ground's level is not given
    start_s: float  #: time 0 on the file's clock
    duration_s: float  #: to the window's end, or else to the last point
    closes_s: float  #: every node is absent after this; infinite without a window
    origin_deg: tuple[float, float] | None  #: latitude and longitude, for a file in degrees
    skipped: int  #: records of the file without a time or a position
    node: NDArray[np.int64]  #: [P]
    times_s: NDArray[np.float64]  #: [P]
    points_m: NDArray[np.float64]  #: [P, 3]
    stays: NDArray[np.bool_]  #: [P] present from this point until the next, or for ever after the last

    @cached_property
    def bounds(self) -> NDArray[np.intp]:
        """[n + 1] Node i has the points bounds[i]:bounds[i + 1]."""
        return np.searchsorted(self.node, np.arange(len(self.ids) + 1))

    @cached_property
    def _index(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The distinct times, and one exact ascending key a point, so that one search serves every node."""
        distinct_s, rank = np.unique(self.times_s, return_inverse=True)
        return distinct_s, self.node * len(distinct_s) + rank

    def sample(self, times_s: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Positions in metres, and who is present. An absent node is held at its nearest known position.

        [T] -> [T, n, 3], [T, n]
        """
        asked_s = np.asarray(times_s, dtype=np.float64)
        at_s = np.clip(asked_s, 0.0, self.closes_s)
        distinct_s, keys = self._index
        ranks = np.searchsorted(distinct_s, at_s + TOLERANCE_S, side="right")
        reached = np.searchsorted(keys, np.arange(len(self.ids))[:, None] * len(distinct_s) + ranks).T - 1
        first, last = self.bounds[:-1], self.bounds[1:] - 1
        before, after = np.maximum(reached, first), np.minimum(reached + 1, last)

        since_s = at_s[:, None] - self.times_s[before]
        leg_s = self.times_s[after] - self.times_s[before]
        share = np.divide(np.clip(since_s, 0, leg_s), leg_s, out=np.zeros(leg_s.shape), where=leg_s > 0)
        stays = self.stays[before]
        share = np.where(stays, share, share > 0.5)[..., None]
        positions_m = self.points_m[before]
        positions_m += share * (self.points_m[after] - positions_m)

        in_window = np.abs(asked_s - at_s) <= TOLERANCE_S
        return positions_m, (reached >= first) & (stays | (since_s <= TOLERANCE_S)) & in_window[:, None]

    def paths(self) -> Iterator[tuple[NDArray[np.float64], NDArray[np.float64]]]:
        """Each node's times [K] and positions [K, 3] through the window. A NaN position marks an absence."""
        ends_s = np.array([0.0, self.duration_s])
        ends_m, present = self.sample(ends_s)
        for node in range(len(self.ids)):
            own = np.arange(*self.bounds[node : node + 2])
            own = own[(self.times_s[own] >= 0) & (self.times_s[own] <= self.duration_s)]
            rows = np.column_stack([self.times_s[own], self.points_m[own]])
            leaves = np.flatnonzero(~self.stays[own][:-1])
            rows = np.insert(rows, leaves + 1, rows[leaves] * (1, np.nan, np.nan, np.nan), axis=0)
            ends = np.column_stack([ends_s, ends_m[:, node]])
            rows = np.concatenate([ends[:1][present[:1, node]], rows, ends[1:][present[1:, node]]])
            yield rows[:, 0], rows[:, 1:]
