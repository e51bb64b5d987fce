"""From a file to a Movement: recognise the format, read it, and apply the window, selection and origin."""

import math
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from netsim.errors import InputError
from netsim.movement import content
from netsim.movement.bonnmotion import read_bonnmotion
from netsim.movement.content import MAX_MAGNITUDE, listed, quoted
from netsim.movement.fcd import read_fcd
from netsim.movement.gpx import read_gpx
from netsim.movement.markup import root_name
from netsim.movement.ns2 import read_ns2
from netsim.movement.paths import TOLERANCE_S, Movement
from netsim.movement.points import Points
from netsim.movement.source import Format, MovementFile
from netsim.movement.table import read_table

READERS = {"ns2": read_ns2, "bonnmotion": read_bonnmotion, "fcd": read_fcd, "gpx": read_gpx, "table": read_table}
XML_ROOTS: dict[str, Format] = {"fcd-export": "fcd", "gpx": "gpx"}
FORMATS_OF_OPTION = {
    "columns": ["table"],
    "decimal": ["table"],
    "time_format": ["table"],
    "dimensions": ["bonnmotion"],
    "coordinates": ["table", "fcd"],
}
MAX_REACH_M = 1e6  # further from the origin, the Earth is not usefully flat


def read_movement(source: MovementFile) -> Movement:
    """Read a movement file. Whatever is wrong with it raises InputError."""
    try:
        data = content.load(Path(source.path))
        kind = source.format or _recognise(data, source)
        for option, kinds in FORMATS_OF_OPTION.items():
            if getattr(source, option) is not None and kind not in kinds:
                raise InputError(f"{option} applies to the format {' or '.join(kinds)}, but this is {kind}")
        with np.errstate(over="ignore", invalid="ignore"):  # the range checks refuse what overflows
            return _assemble(READERS[kind](data, source), kind, source)
    except InputError as error:
        raise InputError(f"{source.path}: {error}") from None


def _recognise(data: bytes, source: MovementFile) -> Format:
    if re.match(rb"(?:\xef\xbb\xbf)?\s*<[?!A-Za-z]", data):
        root = root_name(data)
        if root not in XML_ROOTS:
            raise InputError(f"is XML with the root {quoted(root)}, not SUMO FCD ('fcd-export') or GPX ('gpx')")
        return XML_ROOTS[root]
    head = [line[:500] for _, line in islice(content.statements(data), 200)]
    if not head:
        raise InputError("is empty, or holds only comments")
    if any(re.search(r"\$(node|ns|god)_?[\s(]|\ssetdest\s|\sset\s+[XYZ]_\s", line) for line in head):
        return "ns2"
    return "bonnmotion" if source.columns is None and re.fullmatch(r"[-+.\deE\s]+", head[0]) else "table"


def _assemble(points: Points, kind: Format, source: MovementFile) -> Movement:
    if not points.ids:
        raise InputError("holds no timed positions")
    node, times, xyz, joined = points.arrays()
    unit_s = source.time_scale or points.time_unit_s
    times_s = times * unit_s
    start_s = min(times_s.min(), points.first_time * unit_s) if source.start_s is None else source.start_s
    if not max(np.abs(times_s).max(), abs(start_s)) <= MAX_MAGNITUDE:
        raise InputError(f"has a time beyond {MAX_MAGNITUDE:g} s; if it counts milliseconds, set time_scale to 0.001")
    closes_s = math.inf if source.end_s is None else source.end_s - start_s

    last = np.append(node[1:] != node[:-1], True)
    stays = np.where(last, points.lasting, np.roll(joined, -1))
    until_s = np.where(stays, np.where(last, math.inf, np.roll(times_s, -1)), times_s)
    in_window = (until_s - start_s >= -TOLERANCE_S) & (times_s - start_s <= closes_s + TOLERANCE_S) & (closes_s >= 0)
    ids = _select(points.ids, set(node[in_window].tolist()), source)
    if not ids:
        raise InputError(f"no node appears in the window; the file runs from {times_s.min():g} to {times_s.max():g} s")

    place = np.full(len(points.ids), -1)
    place[[points.ids[name] for name in ids]] = np.arange(len(ids))
    kept = np.flatnonzero(place[node] >= 0)
    kept = kept[np.argsort(place[node[kept]], kind="stable")]
    # The default origin comes from the whole file, so that two selections from it share one frame.
    points_m, origin_deg = _to_metres(xyz[kept], xyz[np.argsort(times, kind="stable")], points, source)
    duration_s = max(times_s[kept].max() - start_s, 0.0)
    movement = Movement(
        ids=ids,
        format=kind,
        has_height=source.heights and bool(np.nan_to_num(xyz[kept, 2]).any()),
        start_s=float(start_s),
        duration_s=float(closes_s if points.lasting and source.end_s is not None else min(duration_s, closes_s)),
        closes_s=float(closes_s),
        origin_deg=origin_deg,
        skipped=points.skipped,
        node=place[node[kept]],
        times_s=times_s[kept] - start_s,
        points_m=points_m,
        stays=stays[kept],
    )
    return replace(movement, points_m=np.column_stack([points_m[:, :2], _heights_m(movement)]))


def _select(index: dict[str, int], in_window: set[int], source: MovementFile) -> tuple[str, ...]:
    if source.nodes is None:
        return tuple(name for name, node in index.items() if node in in_window)
    for name in source.nodes:
        if name not in index:
            raise InputError(f"has no node {quoted(name)}; its nodes are {listed(list(index))}")
        if index[name] not in in_window:
            raise InputError(f"node {quoted(name)} does not appear between start_s and end_s")
    return source.nodes


def _to_metres(
    xyz: NDArray[np.float64], whole: NDArray[np.float64], points: Points, source: MovementFile
) -> tuple[NDArray[np.float64], tuple[float, float] | None]:
    """Positions [P, 3] relative to the origin, and its latitude and longitude. `whole` is the file in time order."""
    origin_deg = None
    if points.degrees:
        from pyproj import Proj

        outside = ~(np.abs(whole[:, :2]) <= (360, 90)).all(axis=1)
        if outside.any():
            lon, lat, _ = whole[outside.argmax()]
            raise InputError(f"latitude {lat:g}, longitude {lon:g} is not a place on Earth")
        lat, lon, *ground_m = source.origin_deg or (float(whole[0, 1]), float(whole[0, 0]))
        origin_deg = lat, lon
        if points.above_sea and not ground_m:
            ground_m = whole[~np.isnan(whole[:, 2]), 2][:1].tolist()
        plane = Proj(proj="aeqd", lat_0=round(lat, 12), lon_0=round(lon, 12), ellps="WGS84")
        xyz = np.column_stack([*plane(xyz[:, 0].tolist(), xyz[:, 1].tolist()), xyz[:, 2] - sum(ground_m)])
        if not (np.hypot(xyz[:, 0], xyz[:, 1]) <= MAX_REACH_M).all():
            raise InputError(
                f"has a point over {MAX_REACH_M / 1e3:,.0f} km from the origin at latitude {lat:g}, longitude {lon:g}; "
                "check origin_deg, and which column is which"
            )
    elif source.origin_deg:
        raise InputError("is in metres, so it takes origin_m and not origin_deg")
    xyz = xyz - (*(source.origin_m or ()), 0, 0, 0)[:3]
    if (np.abs(xyz) > MAX_MAGNITUDE).any() or np.isnan(xyz[:, :2]).any():
        raise InputError(f"has a position over {MAX_MAGNITUDE:g} m from the origin")
    return xyz, origin_deg


def _heights_m(movement: Movement) -> NDArray[np.float64]:
    """[P] Heights, with each gap filled from the node's own neighbouring points. 0 where a node has none."""
    z_m = movement.points_m[:, 2].copy() if movement.has_height else np.zeros(len(movement.node))
    for node in np.unique(movement.node[np.isnan(z_m)]):
        own = slice(*movement.bounds[node : node + 2])
        times_s, own_m = movement.times_s[own], z_m[own]
        gaps = np.isnan(own_m)
        own_m[gaps] = 0.0 if gaps.all() else np.interp(times_s[gaps], times_s[~gaps], own_m[~gaps])
    return z_m
