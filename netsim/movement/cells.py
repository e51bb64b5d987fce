"""A table's cells as numbers and as times. Where they read two ways, the user is asked."""

import math
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from netsim.errors import InputError
from netsim.movement.content import quoted

BLANKS = frozenset(["", "-", "na", "n/a", "#n/a", "nan", "null", "none"])
NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019\xa0\u202f]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
TO_PLAIN = {
    mark: str.maketrans({mark: ".", "\u2212": "-", **dict.fromkeys(group + " '\u2019\xa0\u202f")})
    for mark, group in (".,", ",.")
}
FLOAT = re.compile(r"\d{1,15}\.\d+(?:[eE]\+\d\d)?")
TIME_OF_DAY = re.compile(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)\s*(?:([AP])M)?", re.IGNORECASE)
YEAR_LAST = re.compile(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b,?")
DAY_S = 86400


@dataclass
class Column:
    heading: str
    cells: list[str]
    line_numbers: list[int]

    def fault(self, row: int, reason: str) -> InputError:
        return InputError(
            f"line {self.line_numbers[row]}: {quoted(self.cells[row])} in column {quoted(self.heading)} {reason}"
        )

    def is_clock(self) -> bool:
        return not any(pattern.fullmatch(self.cells[0]) for pattern in NUMBER.values())


def decimal_mark(columns: Iterable[Column], delimiter: str) -> str:
    """The mark that the first telling cell shows. `1,234` tells nothing, and nor does `1.234` between semicolons."""
    doubt = None
    for column in columns:
        for row, cell in enumerate(column.cells):
            if "," in cell or "." in cell:
                marks = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell)]
                if len(marks) == 1:
                    return marks[0]
                if marks and not doubt and ("," in cell or delimiter == ";"):
                    doubt = column.fault(row, "could have a decimal mark or a thousands mark; set decimal to . or ,")
    if doubt:
        raise doubt
    return "."


def numbers(column: Column, mark: str) -> NDArray[np.float64]:
    """[rows], NaN where a cell is blank."""
    values = np.full(len(column.cells), math.nan)
    for row, cell in enumerate(column.cells):
        if NUMBER[mark].fullmatch(cell):
            values[row] = float(cell.translate(TO_PLAIN[mark]))
        elif cell.casefold() not in BLANKS:
            raise column.fault(row, f"is not a number with the decimal mark '{mark}'")
    return values


def node_ids(column: Column) -> list[str]:
    """The cells, with `7.0` and `7.000e+00` as `7`: a program that saves only floats writes ids so."""
    if "" in column.cells:
        raise column.fault(column.cells.index(""), "is blank, so the row belongs to no node")
    names = {cell: " ".join(cell.split()) for cell in set(column.cells)}
    if all(FLOAT.fullmatch(cell) and float(cell).is_integer() for cell in names):
        names = {cell: str(int(float(cell))) for cell in names}
    return [names[cell] for cell in column.cells]


def plain_times(column: Column, mark: str, unit_is_known: bool) -> NDArray[np.float64]:
    """[rows] Times that are numbers, unless they look like the day counts that a spreadsheet keeps dates as."""
    times = numbers(column, mark)
    if not unit_is_known and times.min() > 30_000 and times.max() < 60_000 and 0 < np.ptp(times) < 1:
        raise column.fault(0, "could be seconds or a spreadsheet's days; set time_scale to 1 or 86400")
    return times


def clock_seconds(column: Column, time_format: str | None) -> NDArray[np.float64]:
    """[rows] Seconds since the earliest of a column's dates and times."""
    if time_format:
        return _calendar(column, column.cells, time_format)
    if TIME_OF_DAY.fullmatch(column.cells[0]):
        return _times_of_day(column)
    for row, cell in enumerate(column.cells):
        if len(cell) > 60 or not re.search(r"\d{4}|\d[./-]\d+[./-]\d", cell) or not re.search(r"\d:\d|\dT\d", cell):
            raise column.fault(row, "is not a number, h:m:s, or a date with a time; describe it with time_format")
    cells = [re.sub(r"(:\d\d),(\d)", r"\1.\2", cell) for cell in column.cells]
    if not any(YEAR_LAST.match(cell) for cell in cells):
        return _calendar(column, cells, "mixed")

    readings, faults = [], []
    for day, month in ((1, 2), (2, 1)):
        try:
            readings.append(_calendar(column, [_year_first(cell, day, month) for cell in cells], "mixed"))
        except InputError as fault:
            faults.append(fault)
    if not readings:
        raise faults[0]
    if not np.array_equal(readings[0], readings[-1]):
        raise column.fault(0, "could have the day or the month first; set time_format, such as '%d/%m/%Y %H:%M:%S'")
    return readings[0]


def _year_first(cell: str, day: int, month: int) -> str:
    date = YEAR_LAST.match(cell)
    if not date:
        return cell
    if int(date[month]) > 12:
        return ""  # or pandas would swap it with the day
    year = date[3] if len(date[3]) == 4 else "20" + date[3]
    return f"{year}-{date[month]:0>2}-{date[day]:0>2}{cell[date.end() :]}"


def _calendar(column: Column, cells: list[str], time_format: str) -> NDArray[np.float64]:
    import pandas as pd

    parts = []
    for start in range(0, len(cells), 10_000):  # in parts, because failing on each cell of a long column is slow
        try:
            with warnings.catch_warnings(action="ignore"):
                part = pd.to_datetime(cells[start : start + 10_000], format=time_format, utc=True, errors="coerce")
        except (ValueError, OverflowError, re.error) as error:
            raise InputError(f"column {quoted(column.heading)} cannot be read as times ({error})") from None
        if part.hasnans:
            reason = "is not a valid date and time" if time_format == "mixed" else f"does not match {time_format!r}"
            raise column.fault(start + int(part.isna().argmax()), reason)
        parts.append(part.as_unit("us").asi8)
    micros = np.concatenate(parts)
    return (micros - micros.min()) / 1e6


def _times_of_day(column: Column) -> NDArray[np.float64]:
    seconds = np.empty(len(column.cells))
    for row, cell in enumerate(column.cells):
        if not (time := TIME_OF_DAY.fullmatch(cell)):
            raise column.fault(row, "is not h:m:s like the first row's time")
        hours = int(time[1]) % 12 + 12 * (time[4].upper() == "P") if time[4] else int(time[1])
        seconds[row] = hours * 3600 + int(time[2]) * 60 + float(time[3].replace(",", "."))
    steps = np.diff(seconds)
    if seconds.max() < DAY_S and (steps < -0.75 * DAY_S).any():
        raise column.fault(int(steps.argmin()) + 1, "could be earlier or past midnight; add the date")
    return seconds - seconds.min()
