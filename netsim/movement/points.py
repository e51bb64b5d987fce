"""What every reader fills: timed points in the file's own units, and what is known or in doubt about them."""

from array import array
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from netsim.movement.content import MAX_NODES, MAX_POINTS, check_limit

# What z is measured from. `road` is the sea, for nodes that keep to the terrain; `unknown` is the ground or the sea.
Datum = Literal["ground", "sea", "road", "unknown"]


class Points:
    """The points of a file, in the order that they were read."""

    def __init__(self) -> None:
        self.lasting = False  # nodes stay after their last point
        self.degrees = False  # x is longitude and y is latitude
        self.datum: Datum = "ground"
        self.time_unit_s = 1.0
        self.first_time: float | None = None  # where the file's clock starts, if not at its first point
        self.steps: list[float] = []  # times at which the file lists every node that is present
        self.skipped = 0  # records without a time or a position
        self.doubts: list[str] = []  # a reader goes on with its likeliest reading, so that one refusal lists them all
        self.ids: dict[str, int] = {}
        self.values = array("d")  # node, time, x, y, z, joined and speed of each point

    def add(
        self, node: str, time: float, x: float, y: float, z: float, joined: bool = True, speed: float = 0.0
    ) -> None:
        """Add a point. `joined` says that the node is present between its previous point and this one."""
        self.values.extend((self.ids.setdefault(node, len(self.ids)), time, x, y, z, joined, speed))
        check_limit(len(self.values) // 7, MAX_POINTS, "points")
        check_limit(len(self.ids), MAX_NODES, "nodes")

    def arrays(self) -> tuple[NDArray[np.int64], NDArray, NDArray, NDArray[np.bool_], NDArray]:
        """Node index [P], time [P], position [P, 3], joined [P] and speed [P], by node and then by time."""
        values = np.frombuffer(self.values).reshape(-1, 7)
        values = values[np.lexsort((values[:, 1], values[:, 0]))]
        step = np.searchsorted(np.unique(self.steps), values[:, 1])
        joined = (values[:, 5] > 0) & (np.diff(step, prepend=0) <= 1)
        return values[:, 0].astype(np.int64), values[:, 1], values[:, 2:5], joined, values[:, 6]
