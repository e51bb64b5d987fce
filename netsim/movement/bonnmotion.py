"""BonnMotion's own format: one line a node, of `t x y` or `t x y z` waypoints."""

import re
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from netsim.errors import InputError
from netsim.movement.content import MAX_NODES, MAX_POINTS, check_limit, number, statements
from netsim.movement.points import Points
from netsim.movement.source import MovementFile

Rows = dict[int, NDArray[np.float64]]  # by line number


def read_bonnmotion(data: bytes, source: MovementFile, points: Points) -> None:
    rows: Rows = {}
    count = 0
    for line_number, line in islice(statements(data), MAX_NODES + 1):
        words = line.split()
        check_limit((count := count + len(words)) // 4, MAX_POINTS, "points")
        rows[line_number] = np.array([number(word, line_number) for word in words])

    same_length = len({len(row) for row in rows.values()}) == 1
    if not (source.format or source.dimensions) and same_length and len({row[0] for row in rows.values()}) > 1:
        raise InputError(
            "could be a table without a header or BonnMotion; give columns by number, or set format to bonnmotion"
        )
    check_limit(len(rows), MAX_NODES, "nodes; if it is a table without a header, give columns by number")
    declared = 3 if re.match(rb"(?:\xef\xbb\xbf)?\s*#\s*3D", data) else None
    width = 1 + _dimensions(rows, source.dimensions or declared)
    points.lasting = True
    for node, row in enumerate(rows.values()):
        for time, x, y, *z in row.reshape(-1, width).tolist():
            points.add(str(node), time, x, y, sum(z))


def _dimensions(rows: Rows, declared: int | None) -> int:
    """The one number of dimensions under which every line is whole waypoints in time order."""
    misfits = {
        dimensions: [line for line, row in rows.items() if not _fits(row, dimensions + 1)]
        for dimensions in ([declared] if declared else [2, 3])
    }
    fitting = [dimensions for dimensions, lines in misfits.items() if not lines]
    if len(fitting) > 1 and rows:
        raise InputError("reads both as `t x y` and as `t x y z` waypoints; set dimensions to 2 or 3")
    if not fitting:
        dimensions = min(misfits, key=lambda dimensions: len(misfits[dimensions]))
        raise InputError(
            f"line {misfits[dimensions][0]}: not whole BonnMotion waypoints `{'t x y z'[: 2 * dimensions + 1]}` in "
            "time order. The file may be cut short; if it is a table without a header, give columns by number"
        )
    return fitting[0]


def _fits(row: NDArray[np.float64], width: int) -> bool:
    return len(row) % width == 0 and bool((np.diff(row[::width]) >= 0).all())
