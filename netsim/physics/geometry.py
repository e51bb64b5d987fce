"""Arrays of antennas or elements, and the waves between them."""

import math

import numpy as np
from scipy.special import j0

from netsim.physics.arrays import Array, at_least, cast, cis, is_numpy, root


def grid_offsets_m(rows: int, columns: int, normal: np.ndarray, spacing_m: float) -> np.ndarray:
    """A planar grid about its centre, row by row: [rows * columns, 3].

    A row runs horizontally, and along x if the grid faces up, down or along y.
    """
    normal = normal / np.linalg.norm(normal)
    across = np.array([normal[1], -normal[0], 0.0]) if np.hypot(*normal[:2]) > 1e-9 else np.array([1.0, 0.0, 0.0])
    across /= np.linalg.norm(across)
    row, column = np.indices((rows, columns)).reshape(2, -1, 1)
    return spacing_m * ((column - (columns - 1) / 2) * across + (row - (rows - 1) / 2) * np.cross(across, normal))


def distances_m(rows_m: Array, columns_m: Array) -> Array:
    """Every distance between two sets of points: [..., X, 3], [..., Y, 3] -> [..., X, Y]."""
    rows_m, columns_m = rows_m.mT[..., :, :, None], columns_m.mT[..., :, None, :]
    if not is_numpy(rows_m):
        return root(((rows_m - columns_m) ** 2).sum(-3))
    # NumPy is fast only along a long innermost axis: the columns, or else the batch.
    if columns_m.shape[-1] < 16 < math.prod(rows_m.shape[:-3]) and rows_m.ndim == columns_m.ndim:
        order = (-3, -2, -1, *range(rows_m.ndim - 3))
        rows_m, columns_m = (np.ascontiguousarray(x.transpose(order)) for x in (rows_m, columns_m))
        squared_m2 = np.square(rows_m[0] - columns_m[0])
        for axis in (1, 2):
            squared_m2 += np.square(rows_m[axis] - columns_m[axis])
        return np.ascontiguousarray(np.sqrt(squared_m2, squared_m2).transpose(*range(2, squared_m2.ndim), 0, 1))
    apart_m = np.subtract(rows_m, columns_m, order="C")
    return np.sqrt(np.add.reduce(np.square(apart_m, apart_m), -3))


def path_phasor(distance_m: Array, wavelength_m: float, dtype: type) -> Array:
    """exp(-j 2 pi d / wavelength). Whole turns are dropped first, so single precision loses nothing."""
    turns = distance_m * (-1 / wavelength_m)
    return cis(cast(turns - (np.rint(turns) if is_numpy(turns) else turns.round()), dtype) * (2 * math.pi))


def element_gain(cosine: Array) -> Array:
    """Gain of a half-wavelength surface element: pi cos(angle from the normal), and none from behind."""
    return math.pi * at_least(cosine, 0.0)


def jakes_correlation(moved_m: Array, wavelength_m: float) -> np.ndarray:
    """Correlation J0(2 pi d / wavelength) of isotropic scattering after one end has moved by d. NumPy only."""
    return j0(2 * math.pi * np.asarray(moved_m) / wavelength_m)
