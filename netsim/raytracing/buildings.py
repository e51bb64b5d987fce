"""A scene's walls as seen from above, for maps."""

from collections import defaultdict

import numpy as np

_LOWEST_WALL_M = 1.0
Corner = tuple[float, float]


def outlines_m(triangles_m: np.ndarray) -> list[np.ndarray]:
    """[X, 3, 3] -> lines of [n, 3], whose z is the top of their walls. That of a whole building ends where it began."""
    normals = np.cross(triangles_m[:, 1] - triangles_m[:, 0], triangles_m[:, 2] - triangles_m[:, 0])
    upright = abs(normals[:, 2]) < 0.02 * np.linalg.norm(normals, axis=-1)
    above_ground_m = np.ptp(triangles_m[..., 2].clip(0), axis=1)
    walls_m = triangles_m[upright & (above_ground_m >= _LOWEST_WALL_M)]
    ground_m = walls_m[..., :2].astype(float).round(2)
    widest = np.linalg.norm(ground_m - np.roll(ground_m, -1, 1), axis=-1).argmax(1)
    tops_m: dict[Corner, dict[Corner, float]] = defaultdict(dict)  # of the wall between two corners
    for corners_m, side, top_m in zip(ground_m.tolist(), widest, walls_m[..., 2].max(1).tolist(), strict=True):
        here, there = tuple(corners_m[side]), tuple(corners_m[(side + 1) % 3])
        if here != there:
            tops_m[here][there] = tops_m[there][here] = max(top_m, tops_m[here].get(there, top_m))
    lines_m = []
    for start in sorted(tops_m, key=lambda corner: len(tops_m[corner]) % 2 == 0):  # loose ends first
        while tops_m[start]:
            lines_m.append(_followed(tops_m, start))
    return lines_m


def _followed(tops_m: dict[Corner, dict[Corner, float]], start: Corner) -> np.ndarray:
    """It removes the walls that it follows."""
    corners, top_m = [start], -np.inf
    while tops_m[corners[-1]] and (len(corners) == 1 or corners[-1] != start):
        there, height_m = tops_m[corners[-1]].popitem()
        del tops_m[there][corners[-1]]
        corners.append(there)
        top_m = max(top_m, height_m)
    return np.array([(*corner, top_m) for corner in corners])


def is_indoors(place_m: np.ndarray, lines_m: list[np.ndarray]) -> bool:
    from matplotlib.path import Path

    closed = (line_m for line_m in lines_m if (line_m[0] == line_m[-1]).all() and place_m[2] < line_m[0, 2])
    return any(Path(line_m[:, :2]).contains_point((place_m[0], place_m[1])) for line_m in closed)
