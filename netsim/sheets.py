"""CSV files in which names stay text when a spreadsheet opens them."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from netsim.files import atomic

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def sheet_cell(value: object) -> object:
    """NaN becomes an empty cell, and text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value


def sheet_text(cell: str) -> str:
    """The text that `sheet_cell` was given."""
    return cell[1:] if cell.startswith("'") and sheet_cell(cell[1:]) == cell else cell


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """The file appears whole or not at all. `rows` may be a generator."""
    with atomic(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(sheet_cell, columns))
        writer.writerows(map(sheet_cell, row) for row in rows)
