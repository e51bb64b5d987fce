"""Tables of one position a row: what their columns mean, also where only the program that wrote them tells."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from netsim.errors import InputError
from netsim.movement.cells import NUMBER, clock_seconds, decimal_mark, fault, is_blank, node_ids, numbers
from netsim.movement.content import MAX_NODES, check_limit, quoted
from netsim.movement.frame import recognise_degrees
from netsim.movement.header import ANGLE_UNITS, LENGTH_UNITS_M, TIME_UNITS_S, Heading, datum, layouts
from netsim.movement.points import Points
from netsim.movement.rows import find_header, read_cells
from netsim.movement.source import MovementFile

SAME_PLACE_M = 50.0  # a coarse clock stamps neighbouring fixes with one time
# Columns that show who wrote a table.
SUMO = "timestep time"
PX4_LOCAL = {"xy valid", "z valid"}
PX4 = PX4_LOCAL | {"timestamp sample", "time utc"}
AUTOPILOT = PX4 | {"fix type", "time boot", "relative alt", "eph"}
# An id of one of these is a node's. Any other may number the sensors, laps or cells of a single node.
MOVER_ID = re.compile(r"(^|\b(node|user|ue|uav|drone|vehicle|car|bus|taxi|person|agent|track|trip|flight) )\w+$")


def read_table(data: bytes, source: MovementFile, points: Points) -> None:
    delimiter, header_line, headings = find_header(data, source)
    table, heads = _read(data, delimiter, header_line, headings, source, points.doubts)
    names = {heading.name for heading in headings}
    plane = ["lon", "lat"] if "lon" in heads else ["x", "y"]
    axes = plane + ["z"] * ("z" in heads)

    def column(role: str) -> pd.Series:
        return table[role].rename(heads[role].text)

    timed = ~is_blank(table["time"])
    placed = timed & ~is_blank(table[plane[0]]) & ~is_blank(table[plane[1]])
    if not placed.any():
        raise InputError("has no row with a time and a position")
    # SUMO lists every time step, also those with nobody in them.
    steps = placed.copy()
    if "id" in heads:
        steps[~placed] = (table["id"][~placed] == "") & table["time"][~placed].str.match(r"-?\d")
    points.skipped = table.index.nunique() - table.index[steps].nunique()
    table, placed = table[steps], placed[steps]

    clock = column("time")
    is_clock = source.time_format is not None or not any(form.fullmatch(clock.iloc[0]) for form in NUMBER.values())
    mark = source.decimal or decimal_mark(map(column, axes + ["time"] * (not is_clock)), delimiter, points.doubts)
    if is_clock:
        if "date" in heads and not re.search(r"\d{4}-|/", clock.iloc[0]):
            clock = (table["date"] + " " + clock).rename(clock.name)
        times = clock_seconds(clock, source.time_format, points.doubts)
    else:
        times = numbers(clock, mark)
        points.time_unit_s = source.time_scale or _time_unit_s(clock, times, heads["time"], names, points.doubts)
    if SUMO in names:
        points.steps = np.unique(times).tolist()
    if not placed.all():
        points.first_time = times.min()
    table, times = table[placed], times[placed]

    xyz = np.full((len(table), 3), np.nan)
    xyz[:, : len(axes)] = np.column_stack([numbers(column(role), mark) for role in axes])
    xyz = _in_frame(xyz, [heads[role] for role in axes], "lon" in heads, headings, source, points)
    # A receiver without a fix logs latitude 0, longitude 0.
    fixed = xyz[:, :2].any(axis=1) | (not points.degrees or np.abs(xyz[:, :2]).max() <= 1)
    points.skipped += int((~fixed).sum())
    table, times, xyz = table[fixed], times[fixed], xyz[fixed]
    points.lasting = bool(times.min() == times.max()) and len(points.steps) < 2  # a list of fixed places

    ids = node_ids(column("id")) if "id" in heads else pd.Series("0", table.index)
    if "id" not in (source.columns or {}):
        if "id" in heads and SUMO not in names and not points.lasting:
            ids = _whole_nodes(ids, times, heads["id"], names, points.doubts)
        back = np.diff(times, prepend=times[0])
        if "id" not in heads and len(headings) > len(heads) and (back < 0).any() and (back > 0).any():
            reason = (
                "goes back in time. If a column tells nodes apart, name it as id in columns; if not, set id to null"
            )
            points.doubts.append(fault(column("time"), (back < 0).argmax(), reason))
    node, distinct = pd.factorize(ids)
    check_limit(len(distinct), MAX_NODES, "nodes")
    points.ids = {name: index for index, name in enumerate(distinct)}
    unlabelled = not (points.degrees or source.coordinates or heads[plane[0]].unit or names & PX4_LOCAL)
    unlabelled &= bool((np.abs(xyz[:, :2]) <= (180, 90)).all())
    speeds = pd.to_numeric(table["speed"].str.replace(",", "."), errors="coerce") if unlabelled else 0 * times
    points.values.frombytes(np.column_stack([node, times, xyz, np.ones(len(node)), speeds]).tobytes())
    if unlabelled:
        recognise_degrees(points)
    if not points.doubts:
        _check_one_place_at_a_time(points)


def _read(
    data: bytes, delimiter: str, header_line: int, headings: list[Heading], source: MovementFile, doubts: list[str]
) -> tuple[pd.DataFrame, dict[str, Heading]]:
    """The cells of each role and of the speed, by line number, and their headings."""
    parts: list[pd.DataFrame] = []
    taken: set[str] = set()
    heads: dict[str, Heading] = {}
    for kind, roles in layouts(headings, source, doubts).items():
        heads |= {role: headings[column] for role, column in roles.items()}
        speed = [n for n, h in enumerate(headings) if h.name.startswith(kind) and h.name.endswith("speed")][:1]
        cells = read_cells(data, delimiter, header_line, len(headings), roles, speed)
        part = cells[[*roles.values()]].set_axis([*roles], axis=1).assign(speed=cells[speed[0]] if speed else "")
        if heads["time"].name:  # the header may be repeated
            part = part[part["time"] != heads["time"].text]
        if kind and "id" in part:  # SUMO lets a person and a vehicle share an id
            part.loc[part["id"].isin(taken), "id"] = kind + ":" + part["id"]
            taken |= set(part["id"]) - {""}
        parts.append(part)
    return pd.concat(parts).fillna("").sort_index(kind="stable"), heads


def _time_unit_s(clock: pd.Series, times: NDArray, heading: Heading, names: set[str], doubts: list[str]) -> float:
    if heading.unit:
        return _unit(heading, TIME_UNITS_S, "set time_scale", doubts)
    if heading.name == "timestamp" and np.ptp(times) > 0:
        step = np.median(np.diff(np.unique(times)))
        if names & PX4 and step >= 500 and times.max() < 1e11:
            return 1e-6
        if step >= 1e5 and times.max() < 1e11:
            doubts.append(
                fault(clock, 0, "is days from the next time, or counts microseconds; set time_scale to 1 or 1e-6")
            )
    if times.min() > 30_000 and times.max() < 60_000 and 0 < np.ptp(times) < 1:
        doubts.append(fault(clock, 0, "could be seconds or a spreadsheet's days; set time_scale to 1 or 86400"))
    return 1.0


def _in_frame(
    xyz: NDArray, axes: list[Heading], lon_lat: bool, headings: list[Heading], source: MovementFile, points: Points
) -> NDArray:
    """[rows, 3] East and north in metres or degrees, and up in metres."""
    names, frame = {heading.name for heading in headings}, source.coordinates
    if not frame and lon_lat and (xyz[:, :2] % 1 == 0).all() and np.abs(xyz[:, :2]).max() > 1e6:
        frame = "degrees-e7"
        if not (names & AUTOPILOT or axes[0].unit == "dege7"):
            points.doubts.append(
                "lat and lon are too large for degrees; if they are times 1e7, set coordinates to degrees-e7"
            )
    elif not frame and not lon_lat and names & PX4_LOCAL:
        frame = "ned"
    points.degrees = lon_lat or frame in ("degrees", "degrees-e7") or (not frame and axes[0].unit in ANGLE_UNITS)
    scaled = frame == "degrees-e7"
    for axis, heading in enumerate(axes):
        if points.degrees and axis < 2:
            xyz[:, axis] /= 1e7 if scaled else 1
        elif heading.unit:
            xyz[:, axis] *= _unit(heading, LENGTH_UNITS_M, "convert it to metres", points.doubts)
        elif scaled:
            xyz[:, axis] /= 1e3
    if frame == "ned" and not axes[0].name.endswith(("east", "y")):
        xyz = xyz[:, [1, 0, 2]]
    if len(axes) == 3:
        z = xyz[:, 2]
        points.datum = "road" if SUMO in names else datum(axes[2], headings, points.degrees or "easting" in names)
        if scaled and points.datum == "unknown":  # MAVLink's `alt`
            points.datum = "sea"
        if frame == "ned" or axes[2].name.endswith("down"):
            z[:] = 0 - z
        elif (
            not (frame or points.degrees or SUMO in names or source.ground_m) and (z < -2).any() and not (z >= 1).any()
        ):
            points.doubts.append("z is under the ground or points down; set coordinates to ned or metres")
    return xyz


def _unit(heading: Heading, units: dict[str, float], remedy: str, doubts: list[str]) -> float:
    if heading.unit not in units:
        doubts.append(f"the unit of column {quoted(heading.text)} is not known; {remedy}")
    return units.get(heading.unit, 1.0)


def _whole_nodes(ids: pd.Series, times: NDArray, heading: Heading, names: set[str], doubts: list[str]) -> pd.Series:
    """The ids, unless they split one node's path into parts."""
    spans = pd.Series(times).groupby(ids.to_numpy()).agg(["min", "max"]).sort_values("min").to_numpy()
    in_turn = len(spans) > 1 and (spans[1:, 0] > spans[:-1, 1]).all()
    if heading.name == "device id" and len(spans) > 1 and names & (AUTOPILOT if in_turn else PX4):  # its sensors
        return pd.Series("0", ids.index)
    if len(spans) == len(ids):
        doubts.append(fault(ids, 0, "and every other id occur once; name the nodes' column as id, or set it null"))
    elif in_turn and not MOVER_ID.search(heading.name):
        reason = (
            "and the other ids follow one another, like parts of one path; in columns, name it as id or set id to null"
        )
        doubts.append(fault(ids, 0, reason))
    return ids


def _check_one_place_at_a_time(points: Points) -> None:
    node, times, xyz, *_ = points.arrays()
    apart_m = np.linalg.norm(np.diff(xyz[:, :2], axis=0), axis=1) * (1e5 if points.degrees else 1)
    clash = (np.diff(node) == 0) & (np.diff(times) == 0) & (apart_m > (SAME_PLACE_M if points.degrees else 0.5))
    if clash.any():
        row = clash.argmax()
        raise InputError(
            f"node {quoted(list(points.ids)[node[row]])} is in two places at time {times[row]:g}; "
            "check that columns names the id column, and the finest clock as time"
        )
