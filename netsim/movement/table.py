"""Tables of one position a row, separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from netsim.errors import InputError
from netsim.movement import content
from netsim.movement.cells import BLANKS, Column, clock_seconds, decimal_mark, node_ids, numbers, plain_times
from netsim.movement.content import MAX_LINE_BYTES, MAX_POINTS, check_limit, quoted
from netsim.movement.header import ANGLE_UNITS, LENGTH_UNITS_M, NAMES, TIME_UNITS_S, Heading, assign, candidates
from netsim.movement.points import Points
from netsim.movement.source import MovementFile, Role

DELIMITERS = "\t;,| "
HEADER_WITHIN_ROWS = 100
MAX_COLUMNS = 2000
SAME_PLACE_M = 50.0  # a coarse clock stamps neighbouring fixes with one time
# Between spaces, a cell is a quotation, a date with its time, or a word with its bracketed unit.
SPACED_CELL = re.compile(r'"([^"]*)"|(\d{1,4}[-/.]\d\d?[-/.]\d{1,4} \d\d?:\S+|\S+(?: [(\[][^\s()\[\]]{1,20}[)\]])?)')


def read_table(data: bytes, source: MovementFile) -> Points:
    delimiter, header_line, headings = _find_header(data, source)
    roles = assign(headings, source)
    columns, skipped = _read_columns(data, delimiter, header_line, headings, roles)
    x_role, y_role = list(roles)[1:3]
    points = Points(degrees=x_role == "lon" or source.coordinates == "degrees")
    points.degrees |= source.coordinates is None and headings[roles[x_role]].unit in ANGLE_UNITS

    clock = columns["time"]
    is_clock = source.time_format is not None or clock.is_clock()
    axes: list[Role] = [x_role, y_role, "z"] if "z" in roles else [x_role, y_role]
    mark = source.decimal or decimal_mark([columns[role] for role in axes] + ([] if is_clock else [clock]), delimiter)
    if is_clock:
        if "date" in columns and not re.search(r"\d{4}-|/", clock.cells[0]):
            clock.cells = [f"{date} {time}" for date, time in zip(columns["date"].cells, clock.cells, strict=True)]
        times = clock_seconds(clock, source.time_format)
    else:
        times = plain_times(clock, mark, bool(source.time_scale or headings[roles["time"]].unit))
        points.time_unit_s = source.time_scale or _unit(headings[roles["time"]], TIME_UNITS_S, "set time_scale")
    xyz = np.full((len(times), 3), np.nan)
    for axis, role in enumerate(axes):
        in_degrees = points.degrees and role != "z"
        unit = 1.0 if in_degrees else _unit(headings[roles[role]], LENGTH_UNITS_M, "convert it to metres")
        xyz[:, axis] = numbers(columns[role], mark) * unit

    # A receiver without a fix logs latitude 0, longitude 0.
    no_fix = ~xyz[:, :2].any(axis=1) & (points.degrees and np.abs(xyz[:, :2]).max() > 1)
    points.skipped = skipped + int(no_fix.sum())
    points.lasting = bool(times.min() == times.max())  # a list of fixed places
    ids = node_ids(columns["id"]) if "id" in columns else ["0"] * len(times)
    for row in np.flatnonzero(~no_fix).tolist():
        points.add(ids[row], times[row], *xyz[row].tolist())

    if "id" not in (source.columns or {}):
        steps = np.diff(times)
        if "id" not in roles and len(headings) > len(roles) and (steps < 0).any() and (steps > 0).any():
            raise clock.fault(
                int((steps < 0).argmax()) + 1,
                "goes back in time. If a column tells nodes apart, name it as id in columns; if not, set id to null",
            )
        if len(points.ids) == len(times) > 1 and not points.lasting:
            raise columns["id"].fault(0, "and every other id occur once; name the nodes' column as id, or set it null")
    _check_one_place_at_a_time(points)
    return points


def _rows(data: bytes, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row."""
    if delimiter == " ":
        for line_number, line in enumerate(content.lines(data), 1):
            cells = islice(SPACED_CELL.finditer(line), MAX_COLUMNS + 1)
            yield line_number, [cell[1] or cell[2] or "" for cell in cells]
        return
    size = 0

    def lines() -> Iterator[str]:
        nonlocal size
        for line in content.lines(data):
            check_limit(size := size + len(line), MAX_LINE_BYTES, "characters in a row")
            yield "\n" if line.startswith("# ") and line.count('"') % 2 else line  # a comment's quote opens nothing
        if size:  # the reader wants more of a row that it has begun
            raise csv.Error("the file ends inside it")

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for row in reader:
            size = 0
            yield line_number, row
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {line_number}: a quotation mark is not closed, or a cell is too long ({error})"
        ) from None


def _find_header(data: bytes, source: MovementFile) -> tuple[str, int, list[Heading]]:
    """The delimiter, line number (0 without a header) and headings of the row that names the most roles."""
    mapping = source.columns or {}
    numbered = {role: column for role, column in mapping.items() if isinstance(column, int)}
    by_number = "time" in numbered and not any(isinstance(column, str) and column for column in mapping.values())
    best_score = 0
    best: tuple[str, int, list[Heading]] | None = None
    for delimiter in DELIMITERS:
        with suppress(InputError):  # a wrong delimiter can leave a quotation open
            for line_number, row in islice(_rows(data[:MAX_LINE_BYTES], delimiter), HEADER_WITHIN_ROWS):
                if delimiter == " " and row[:1] in (["#"], ["%"]):
                    row = row[1:]
                if not 3 <= len(row) <= MAX_COLUMNS:
                    continue
                if by_number:
                    cells = [row[column - 1].strip() for role, column in numbered.items() if 0 < column <= len(row)]
                    if len(cells) == len(numbered) and sum(bool(re.match(r"[-+.]?\d", cell)) for cell in cells) >= 3:
                        return delimiter, line_number - 1, [Heading(str(n + 1), "", "") for n in range(len(row))]
                    continue
                headings = [Heading.parse(cell.strip()) for cell in row]
                score = sum(bool(candidates(role, headings, source)) for role in NAMES if role not in numbered)
                if not score and delimiter != " " and not best and all(heading.name for heading in headings):
                    best = delimiter, line_number, headings
                # Of equal rows the later wins, since a title or a comment may also name the columns.
                if score > best_score or (score and score == best_score and best and _is_title(best, delimiter, row)):
                    best_score, best = score, (delimiter, line_number, headings)
    if best is None:
        raise InputError(
            "is not an ns-2, BonnMotion, SUMO FCD or GPX file, or a table whose header names time and x and y, or lat "
            "and lon. For a table with other headers or none, give columns by name or number"
        )
    return best


def _is_title(earlier: tuple[str, int, list[Heading]], delimiter: str, row: list[str]) -> bool:
    return earlier[0] == delimiter and [heading.text for heading in earlier[2]] != [cell.strip() for cell in row]


def _read_columns(
    data: bytes, delimiter: str, header_line: int, headings: list[Heading], roles: dict[Role, int]
) -> tuple[dict[Role, Column], int]:
    """The cells of each role, and the number of rows left out for want of a time or a position."""
    check_limit(len(re.findall(rb"\d[^\n\r]*+()", data)) - header_line, MAX_POINTS, "rows")
    line_numbers: list[int] = []
    columns = {role: Column(headings[column].text, [], line_numbers) for role, column in roles.items()}
    header = [column.heading for column in columns.values()]
    width, skipped, short_line = len(headings), 0, 0
    for line_number, row in _rows(data, delimiter):
        if line_number <= header_line or not "".join(row).strip():
            continue
        if row[0].startswith("#") and (roles.get("id") != 0 or len(row) != width or row[0][1:2] in ("", " ")):
            continue
        if delimiter == " " and len(row) < width and "date" in roles:
            row[roles["date"] : roles["date"] + 1] = " ".join(row[roles["date"] : roles["date"] + 1]).split()
        short_line = line_number if len(row) < width else 0
        if "".join(row[width:]).strip() or (
            short_line and (delimiter == " " or len(row) <= max(list(roles.values())[:3]))
        ):
            raise InputError(
                f"line {line_number}: {quoted(delimiter.join(row))} has {len(row)} cells where the table has {width}"
            )
        cells = [row[column].strip() if column < len(row) else "" for column in roles.values()]
        if cells == header:
            continue
        if any(cell.casefold() in BLANKS for cell in cells[:3]):
            skipped += 1
            continue
        line_numbers.append(line_number)
        for column, cell in zip(columns.values(), cells, strict=True):
            column.cells.append(cell)
    if short_line and not data.endswith((b"\n", b"\r")):
        raise InputError(f"line {short_line}: the last row is cut short")
    if not line_numbers:
        raise InputError("has no row with a time and a position")
    return columns, skipped


def _unit(heading: Heading, units: dict[str, float], remedy: str) -> float:
    if heading.unit and heading.unit not in units:
        raise InputError(f"the unit of column {quoted(heading.text)} is not known; {remedy}")
    return units.get(heading.unit, 1.0)


def _check_one_place_at_a_time(points: Points) -> None:
    node, times, xyz, _ = points.arrays()
    apart_m = np.linalg.norm(np.diff(xyz[:, :2], axis=0), axis=1) * (1e5 if points.degrees else 1)
    clash = (np.diff(node) == 0) & (np.diff(times) == 0) & (apart_m > (SAME_PLACE_M if points.degrees else 0.5))
    if clash.any():
        row = clash.argmax()
        raise InputError(
            f"node {quoted(list(points.ids)[node[row]])} is in two places at time {times[row]:g}; "
            "check that columns names the id column, and the finest clock as time"
        )
