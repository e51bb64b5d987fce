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
from netsim.movement.content import MAX_MAGNITUDE, ONE_BOUNDS, listed, quoted
from netsim.movement.fcd import read_fcd
from netsim.movement.frame import heights_m, project
from netsim.movement.gpx import read_gpx
from netsim.movement.markup import root_name
from netsim.movement.ns2 import read_ns2
from netsim.movement.paths import TOLERANCE_S, Movement
from netsim.movement.points import Points
from netsim.movement.source import Format, MovementFile

READERS = {"ns2": read_ns2, "bonnmotion": read_bonnmotion, "fcd": read_fcd, "gpx": read_gpx}
XML_ROOTS: dict[str, Format] = {"fcd-export": "fcd", "gpx": "gpx"}
FORMATS_OF_OPTION = {
    "columns": ["table"],
    "decimal": ["table"],
    "time_format": ["table"],
    "dimensions": ["bonnmotion", "ns2"],
    "coordinates": ["table", "fcd"],
}


def read_movement(source: MovementFile) -> Movement:
    """Read a movement file. Whatever is wrong with it, and every doubt about its meaning, raises one InputError."""
    points = Points()
    try:
        data = content.load(Path(source.path))
        kind = source.format or _recognise(data, source)
        for option, kinds in FORMATS_OF_OPTION.items():
            if getattr(source, option) is not None and kind not in kinds:
                raise InputError(f"{option} applies to the format {' or '.join(kinds)}, but this is {kind}")
        with np.errstate(over="ignore", invalid="ignore"):  # the range checks refuse what overflows
            if kind == "table":
                from netsim.movement.table import read_table  # it loads pandas

                read_table(data, source, points)
            elif source.coordinates in ("ned", "degrees-e7"):
                raise InputError(f"coordinates {source.coordinates} applies to a table, but this is {kind}")
            else:
                READERS[kind](data, source, points)
            return _assemble(points, kind, source)
    except InputError as error:
        causes = list(dict.fromkeys([*points.doubts, *error.args]))
        count = [f"{len(causes)} things need settling:"] if len(causes) > 1 else []
        raise InputError(f"{source.path}: " + "\n  - ".join(count + causes)) from None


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
    bare = source.columns is None and re.fullmatch(r"[-+.\deE\s]+", head[0])
    return "bonnmotion" if bare and not ONE_BOUNDS.fullmatch("\n".join(head[:2])) else "table"


def _assemble(points: Points, kind: Format, source: MovementFile) -> Movement:
    if not points.ids:
        raise InputError("holds no timed positions")
    node, times, xyz, joined, _ = points.arrays()
    unit_s = source.time_scale or points.time_unit_s
    times_s = times * unit_s
    first_s = times_s.min() if points.first_time is None else points.first_time * unit_s
    start_s = first_s if source.start_s is None else source.start_s
    if not max(np.abs(times_s).max(), abs(start_s)) <= MAX_MAGNITUDE:
        digits = int(np.searchsorted([1e14, 1e17], np.abs(times).max()))  # of a count since 1970
        unit, scale = [("milli", "0.001"), ("micro", "1e-6"), ("nano", "1e-9")][digits]
        points.doubts.append(
            f"has a time beyond {MAX_MAGNITUDE:g} s; if it counts {unit}seconds, set time_scale to {scale}"
        )
    # The ground and the default origin come from the whole file, so that two selections from it share one frame.
    # GPX elevations count from the first point's even beside origin_m, whose z then raises or lowers them all.
    levels = source.model_copy(update={"origin_m": None}) if kind == "gpx" else source
    z_m = heights_m(points, node, times_s, xyz[:, 2], levels) - ((source.ground_m or 0) - (levels.ground_m or 0))
    origin_deg = _origin_deg(xyz[np.argsort(times, kind="stable")], points, source)
    if points.doubts:
        raise InputError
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
    xy_m = (project(xyz[kept, :2], *origin_deg) if origin_deg else xyz[kept, :2]) - (source.origin_m or (0, 0))[:2]
    points_m = np.column_stack([xy_m, z_m[kept]])
    if (np.abs(points_m) > MAX_MAGNITUDE).any() or np.isnan(xy_m).any():
        raise InputError(f"has a position over {MAX_MAGNITUDE:g} m from the origin")
    recorded = bool(np.nan_to_num(xyz[kept, 2]).any())
    levelled = bool(source.ground_m or (source.origin_deg or ())[2:])  # a 0 in origin_m may only fill the third place
    duration_s = max(times_s[kept].max() - start_s, 0.0)
    movement = Movement(
        ids=ids,
        format=kind,
        has_height=bool((xyz[kept, 2] != 0)[~np.isnan(z_m[kept])].any()),
        elevations=points.datum in ("sea", "road") and source.heights and recorded and not levelled,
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
    return replace(movement, points_m=np.column_stack([points_m[:, :2], _filled_m(movement)]))


def _select(index: dict[str, int], in_window: set[int], source: MovementFile) -> tuple[str, ...]:
    if source.nodes is None:
        return tuple(name for name, node in index.items() if node in in_window)
    for name in source.nodes:
        if name not in index:
            raise InputError(f"has no node {quoted(name)}; its nodes are {listed(list(index))}")
        if index[name] not in in_window:
            raise InputError(f"node {quoted(name)} does not appear between start_s and end_s")
    return source.nodes


def _origin_deg(xyz: NDArray[np.float64], points: Points, source: MovementFile) -> tuple[float, float] | None:
    """The origin's latitude and longitude, for a file in degrees whose positions in time order are `xyz` [P, 3]."""
    if not points.degrees:
        if source.origin_deg and not points.doubts:
            raise InputError("is in metres, so it takes origin_m and not origin_deg")
        return None
    for lon, lat, _ in xyz[~(np.abs(xyz[:, :2]) <= (360, 90)).all(axis=1)][:1]:
        raise InputError(f"latitude {lat:g}, longitude {lon:g} is not a place on Earth")
    lat, lon, *_ = source.origin_deg or (float(xyz[0, 1]), float(xyz[0, 0]))
    return lat, lon


def _filled_m(movement: Movement) -> NDArray[np.float64]:
    """[P] Heights, with each gap filled from the node's own neighbouring points. 0 where a node has none."""
    z_m = movement.points_m[:, 2].copy() if movement.has_height else np.zeros(len(movement.node))
    for node in np.unique(movement.node[np.isnan(z_m)]):
        own = slice(*movement.bounds[node : node + 2])
        times_s, own_m = movement.times_s[own], z_m[own]
        gaps = np.isnan(own_m)
        own_m[gaps] = 0.0 if gaps.all() else np.interp(times_s[gaps], times_s[~gaps], own_m[~gaps])
    return z_m
