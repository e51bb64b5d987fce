"""A table's cells as numbers, ids and times. A column is a Series of text, named by its header and indexed by line."""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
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
DATE_AND_TIME = r"(?=.*(?:\d{4}|\d[./-]\d+[./-]\d))(?=.*\d[:T]\d)"
YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b,?"
DAY_S = 86400


def fault(column: pd.Series, row: int | np.integer, reason: str) -> str:
    return f"line {column.index[row]}: {quoted(column.iloc[row])} in column {quoted(str(column.name))} {reason}"


def refuse(column: pd.Series, bad: pd.Series | NDArray[np.bool_], reason: str) -> None:
    if bad.any():
        raise InputError(fault(column, bad.argmax(), reason))


def is_blank(column: pd.Series) -> NDArray[np.bool_]:
    return np.array([cell.casefold() in BLANKS for cell in column.tolist()], bool)


def decimal_mark(columns: Iterable[pd.Series], delimiter: str, doubts: list[str]) -> str:
    """The mark that the first telling cell shows. `1,234` tells nothing, and nor does `1.234` between semicolons."""
    doubt: list[str] = []
    for column in columns:
        for row, cell in enumerate(column.tolist()):
            if "," in cell or "." in cell:
                marks = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell)]
                if len(marks) == 1:
                    return marks[0]
                if marks and not doubt and ("," in cell or delimiter == ";"):
                    doubt = [fault(column, row, "could have a decimal mark or a thousands mark; set decimal to . or ,")]
    doubts += doubt
    return "."


def numbers(column: pd.Series, mark: str) -> NDArray[np.float64]:
    """[rows], NaN where a cell is blank."""
    plain = column if mark == "." else [cell.replace(".", "?").replace(",", ".") for cell in column.tolist()]
    values = np.array(pd.to_numeric(plain, errors="coerce"), float)
    rest = ~np.isfinite(values)
    rest[rest] = ~is_blank(column[rest])
    refuse(
        column[rest], column[rest].map(NUMBER[mark].fullmatch).isna(), f"is not a number with the decimal mark '{mark}'"
    )
    values[rest] = column[rest].str.translate(TO_PLAIN[mark]).astype(float)
    return values


def node_ids(column: pd.Series) -> pd.Series:
    """The cells, with `7.0` and `7.000e+00` as `7`: a program that saves only floats writes ids so."""
    refuse(column, column == "", "is blank, so the row belongs to no node")
    names = {cell: " ".join(cell.split()) for cell in column.unique()}
    if all(FLOAT.fullmatch(cell) and float(cell).is_integer() for cell in names):
        names = {cell: str(int(float(cell))) for cell in names}
    return column.map(names)


def clock_seconds(column: pd.Series, time_format: str | None, doubts: list[str]) -> NDArray[np.float64]:
    """[rows] Seconds since the earliest of a column's dates and times."""
    if time_format:
        return _calendar(column, column, time_format)
    if TIME_OF_DAY.fullmatch(column.iloc[0]):
        return _times_of_day(column)
    dated = column.str[:60].str.match(DATE_AND_TIME) & (column.str.len() <= 60)
    refuse(column, ~dated, "is not a number, h:m:s, or a date with a time; describe it with time_format")
    cells = column.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    if not cells.str.match(YEAR_LAST).any():
        return _calendar(column, cells, "mixed")

    readings, faults = [], []
    for day, month in ((1, 2), (2, 1)):
        try:
            readings.append(_calendar(column, _year_first(cells, day, month), "mixed"))
        except InputError as error:
            faults.append(error)
    if not readings:
        raise faults[0]
    if not np.array_equal(readings[0], readings[-1]):
        doubts.append(
            fault(column, 0, "could have the day or the month first; set time_format, such as '%d/%m/%Y %H:%M:%S'")
        )
    return readings[0]


def _year_first(cells: pd.Series, day: int, month: int) -> pd.Series:
    def reordered(date: re.Match[str]) -> str:
        # pandas would swap a month above 12 with the day.
        return "?" if int(date[month]) > 12 else f"{('20' + date[3])[-4:]}-{date[month]:0>2}-{date[day]:0>2}"

    return cells.str.replace(YEAR_LAST, reordered, regex=True)


def _calendar(column: pd.Series, cells: pd.Series, time_format: str) -> NDArray[np.float64]:
    parts = []
    reason = "is not a valid date and time" if time_format == "mixed" else f"does not match {time_format!r}"
    for start in range(0, len(cells), 10_000):  # in parts, because failing on each cell of a long column is slow
        rows = slice(start, start + 10_000)
        try:
            with warnings.catch_warnings(action="ignore"):
                part = pd.to_datetime(cells.iloc[rows].tolist(), format=time_format, utc=True, errors="coerce")
        except (ValueError, OverflowError, re.error) as error:
            raise InputError(f"column {quoted(str(column.name))} cannot be read as times ({error})") from None
        refuse(column.iloc[rows], part.isna(), reason)
        parts.append(part.as_unit("us").asi8)
    micros = np.concatenate(parts)
    return (micros - micros.min()) / 1e6


def _times_of_day(column: pd.Series) -> NDArray[np.float64]:
    seconds = np.empty(len(column))
    for row, cell in enumerate(column.tolist()):
        if not (time := TIME_OF_DAY.fullmatch(cell)):
            raise InputError(fault(column, row, "is not h:m:s like the first row's time"))
        hours = int(time[1]) % 12 + 12 * (time[4].upper() == "P") if time[4] else int(time[1])
        seconds[row] = hours * 3600 + int(time[2]) * 60 + float(time[3].replace(",", "."))
    wraps = (np.diff(seconds, prepend=0) < -0.75 * DAY_S) & (seconds.max() < DAY_S)
    refuse(column, wraps, "could be earlier or past midnight; add the date")
    return seconds - seconds.min()
