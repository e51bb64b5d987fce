"""Arrays of antennas or elements, and the waves between them."""

import math

import numpy as np

from netsim.compiled import formula
from netsim.physics.arrays import Array, angle_rad, at_least, at_most, cast, cis, length, nearest_whole, root, where
from netsim.physics.units import LIGHT_MPS, from_db

SECTOR_PEAK_DBI, SECTOR_DEPTH_DB, SECTOR_WIDTH_RAD = 8.0, 30.0, math.radians(65)
IN_PLANE = 1e-6  # a direction whose cosine from the normal is this small lies in the plane, to rounding


def axes_of(normal: np.ndarray) -> np.ndarray:
    """[3, 3]: unit vectors ahead of an array that faces this way, along its rows, and up its columns."""
    normal = normal / np.linalg.norm(normal)
    across = np.array([normal[1], -normal[0], 0.0]) if np.hypot(*normal[:2]) > 1e-9 else np.array([1.0, 0.0, 0.0])
    across /= np.linalg.norm(across)
    return np.array([normal, across, np.cross(across, normal)])


def grid_offsets_m(rows: int, columns: int, normal: np.ndarray, spacing_m: float) -> np.ndarray:
    """A planar grid about its centre, row by row: [rows * columns, 3].

    A row runs horizontally, and along x if the grid faces up, down or along y.
    """
    _, across, up = axes_of(normal)
    row, column = np.indices((rows, columns)).reshape(2, -1, 1)
    return spacing_m * ((column - (columns - 1) / 2) * across + (row - (rows - 1) / 2) * up)


def distances_m(rows_m: Array, columns_m: Array) -> Array:
    """Every distance between two sets of points: [..., X, 3], [..., Y, 3] -> [..., X, Y]."""
    return length(rows_m[..., :, None, :] - columns_m[..., None, :, :])


@formula
def distance_m(here_m: tuple, there_m: tuple) -> float:
    """Between two points."""
    x, y, z = here_m[0] - there_m[0], here_m[1] - there_m[1], here_m[2] - there_m[2]
    return math.sqrt(x * x + y * y + z * z)


@formula
def path_angle_rad(length_m: Array, wavelength_m: float) -> Array:
    """The phase of a path, -2 pi length / wavelength. Whole turns are dropped, so single precision can hold it."""
    turns = length_m * (-1 / wavelength_m)
    return (turns - nearest_whole(turns)) * (2 * math.pi)


def path_phasor(length_m: Array, wavelength_m: float, dtype: type) -> Array:
    """exp(j `path_angle_rad`), in the precision of the real `dtype`."""
    return cis(cast(path_angle_rad(length_m, wavelength_m), dtype))


@formula
def element_gain(cosine: Array, peak: Array, isotropic: Array) -> Array:
    """A surface element's power gain in a direction, given by the cosine of its angle from the normal.

    It is `peak` times that cosine; or, if `isotropic`, `peak` as far as the surface's own plane. There is none behind.
    """
    return where(isotropic, peak * (cosine >= -IN_PLANE), peak * at_least(cosine, 0.0))


@formula
def sector_gain(ahead_m: Array, across_m: Array, up_m: Array) -> Array:
    """Gain of TR 38.901's sector element (table 7.3-1) towards a point, given along the antenna's own axes."""
    level_m = root(ahead_m**2 + across_m**2)
    off_rad2 = angle_rad(ahead_m + 1j * across_m) ** 2 + angle_rad(level_m + 1j * up_m) ** 2
    return from_db(SECTOR_PEAK_DBI - at_most(12 / SECTOR_WIDTH_RAD**2 * off_rad2, SECTOR_DEPTH_DB))


@formula
def illumination(
    apart_m: Array, ahead_m: Array, centres_m: Array, near_field_m: Array, peak: Array, isotropic: Array
) -> Array:
    """The gain from one antenna to one element, over that between the centres of the station and the surface.

    The two are `apart_m` apart, and the antenna is `ahead_m` in front of the surface. In the near field, the closer
    elements catch more.
    """
    inverse = 1 / at_least(apart_m, 1e-6)
    nearness = where(centres_m < near_field_m, (centres_m * inverse) ** 2, 1.0)
    return element_gain(ahead_m * inverse, peak, isotropic) * nearness


@formula
def excess_delay_s(to_surface_m: Array, from_surface_m: Array, direct_m: Array) -> Array:
    """How long after the direct path a reflected one arrives."""
    return (to_surface_m + from_surface_m - direct_m) * (1 / LIGHT_MPS)


def jakes_correlation(moved_m: Array, wavelength_m: float) -> np.ndarray:
    """Correlation J0(2 pi d / wavelength) of isotropic scattering after one end has moved by d. NumPy only."""
    from scipy.special import j0

    return j0(2 * math.pi * np.asarray(moved_m) / wavelength_m)
