"""What every reader produces: timed points in the file's own units."""

import math
from array import array

import numpy as np
from numpy.typing import NDArray

from netsim.movement.content import MAX_NODES, MAX_POINTS, check_limit


class Points:
    """The points of a file, in the order that they were read."""

    def __init__(self, *, lasting: bool = False, degrees: bool = False) -> None:
        self.lasting = lasting  # nodes stay after their last point
        self.degrees = degrees  # x is longitude and y is latitude
        self.above_sea = False  # z is an elevation, not a height over the ground
        self.time_unit_s = 1.0
        self.first_time = math.inf  # where the file's clock starts before its first point
        self.skipped = 0  # records without a time or a position
        self.ids: dict[str, int] = {}
        self._values = array("d")

    def add(self, node: str, time: float, x: float, y: float, z: float = math.nan, joined: bool = True) -> None:
        """Add a point. `joined` says that the node is present between its previous point and this one."""
        self._values.extend((self.ids.setdefault(node, len(self.ids)), time, x, y, z, joined))
        check_limit(len(self._values) // 6, MAX_POINTS, "points")
        check_limit(len(self.ids), MAX_NODES, "nodes")

    def arrays(self) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
        """Node index [P], time [P], position [P, 3] and joined [P], by node and then by time."""
        values = np.frombuffer(self._values).reshape(-1, 6)
        values = values[np.lexsort((values[:, 1], values[:, 0]))]
        return values[:, 0].astype(np.int64), values[:, 1], values[:, 2:5], values[:, 5] > 0
