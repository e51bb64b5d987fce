"""A table's header and cells, separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from operator import itemgetter

import numpy as np
import pandas as pd

from netsim.errors import InputError
from netsim.movement import content
from netsim.movement.content import MAX_LINE_BYTES, MAX_POINTS, ONE_BOUNDS, check_limit, quoted
from netsim.movement.header import NAMES, Heading, candidates
from netsim.movement.source import MovementFile, Role

DELIMITERS = "\t;,| "
HEADER_WITHIN_ROWS = 100
MAX_COLUMNS = 2000
# Between spaces, a cell is a quotation, a date with its time, or a word with its bracketed unit.
SPACED_CELL = re.compile(r'"([^"]*)"|(\d{1,4}[-/.]\d\d?[-/.]\d{1,4} \d\d?:\S+|\S+(?: [(\[][^\s()\[\]]{1,20}[)\]])?)')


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


def find_header(data: bytes, source: MovementFile) -> tuple[str, int, list[Heading]]:
    """The delimiter, line number (0 without a header) and headings of the row that names the most roles."""
    head = dict(islice(content.statements(data), 2))
    if ONE_BOUNDS.fullmatch("\n".join(head.values())):
        return " ", min(head), [Heading.parse(name) for name in ("time", "id", "x", "y")]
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


def read_cells(
    data: bytes, delimiter: str, header_line: int, width: int, roles: dict[Role, int], others: list[int]
) -> pd.DataFrame:
    """The text in the roles' columns and some others, by line number and column number."""
    check_limit(len(re.findall(rb"\d[^\n\r]*+()", data)) - header_line, MAX_POINTS, "rows")
    wanted = sorted({*roles.values(), *others})
    pick, needed = itemgetter(*wanted), width if delimiter == " " else max([*roles.values()][:3]) + 1
    cells: list[str] = []
    line_numbers, short_line = [], 0
    for line_number, row in _rows(data, delimiter):
        if line_number <= header_line or not any(map(str.strip, row)):
            continue
        if row[0].startswith("#") and (roles.get("id") != 0 or len(row) != width or row[0][1:2] in ("", " ")):
            continue
        if delimiter == " " and len(row) < width and "date" in roles:
            row[roles["date"] : roles["date"] + 1] = " ".join(row[roles["date"] : roles["date"] + 1]).split()
        short_line = line_number if len(row) < width else 0
        if len(row) != width:
            if "".join(row[width:]).strip() or len(row) < needed:
                raise InputError(f"line {line_number}: {quoted(delimiter.join(row))} has {len(row)} cells, not {width}")
            row += [""] * (width - len(row))
        line_numbers.append(line_number)
        cells.extend(map(str.strip, pick(row)))
    if short_line and not data.endswith((b"\n", b"\r")):
        raise InputError(f"line {short_line}: the last row is cut short")
    return pd.DataFrame(np.array(cells, object).reshape(-1, len(wanted)), line_numbers, wanted, object)
