"""From a file's coordinates to metres east, north and above the ground."""

import numpy as np
from numpy.typing import NDArray

from netsim.errors import InputError
from netsim.movement.points import Points
from netsim.movement.source import MovementFile

MAX_REACH_M = 1e6  # further from the origin, the Earth is not usefully flat
NEAR_GROUND_M = 10.0  # a bridge, or a receiver's error in height


def recognise_degrees(points: Points) -> None:
    """Decide whether unlabelled x and y are degrees. One is about 100 km, so they change far less than speeds say."""
    node, times, xyz, joined, speeds = points.arrays()
    legs = (np.diff(node) == 0) & joined[1:]
    moved = np.hypot(*np.diff(xyz[:, :2], axis=0).T)[legs].sum()
    driven_m = np.nansum((speeds[1:] * np.diff(times))[legs]) * points.time_unit_s
    if moved > 0 and (np.abs(xyz[:, :2]) <= (180, 90)).all():
        points.degrees = bool(moved < 1e-4 * driven_m)
        if not driven_m and np.ptp(xyz[:, :2], axis=0).max() < 0.1 and np.abs(xyz[:, :2]).max() > 1:
            points.doubts.append("x and y span less than 0.1, like degrees; set coordinates to degrees or metres")


def project(lon_lat: NDArray, lat: float, lon: float) -> NDArray:
    """[P, 2] Metres east and north of an origin."""
    from pyproj import Proj

    plane = Proj(proj="aeqd", lat_0=round(lat, 12), lon_0=round(lon, 12), ellps="WGS84")
    xy_m = np.column_stack(plane(*lon_lat.T.tolist()))
    if not (np.hypot(*xy_m.T) <= MAX_REACH_M).all():
        raise InputError(
            f"has a point over {MAX_REACH_M / 1e3:,.0f} km from the origin at latitude {lat:g}, longitude {lon:g}; "
            "check origin_deg, and which column is which"
        )
    return xy_m


def heights_m(points: Points, node: NDArray, times_s: NDArray, z_m: NDArray, source: MovementFile) -> NDArray:
    """[P] Heights above the ground, or above the first point where only the sea's level is known. NaN is none."""
    if not source.heights or not np.nan_to_num(z_m).any():
        return np.full(len(z_m), np.nan)
    if points.datum != "ground":
        # Until it has a fix, a receiver logs an elevation that is nowhere on Earth, or a 0 that it then leaps from.
        z_m = np.where((z_m < -450) | (z_m > 50_000) | np.isin(z_m, (9999, 32767)), np.nan, z_m)
        leaps = (np.diff(node) == 0) & (np.abs(np.diff(z_m)) > NEAR_GROUND_M + 30 * np.diff(times_s))
        z_m[(z_m == 0) & (leaps & (z_m[1:] * z_m[:-1] == 0)).any()] = np.nan
    if source.ground_m is not None or np.isnan(z_m).all():
        return z_m - (source.ground_m or 0)
    first_m = z_m[np.where(np.isnan(z_m), np.inf, times_s).argmin()]
    if points.datum == "unknown" and np.nanmin(np.abs(z_m)) > NEAR_GROUND_M:
        points.doubts.append(
            f"heights start at {first_m:g} m, which could be above the sea or above the ground; give the ground's "
            f"level in origin_m, as 0,0,{first_m:g} or 0,0,0, or set heights to false"
        )
    if points.datum == "road" and np.nanmax(np.abs(z_m)) > NEAR_GROUND_M:
        return np.full(len(z_m), np.nan)
    return z_m - first_m * (points.datum == "sea")
