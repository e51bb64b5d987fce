"""A movement file's bytes and lines, within the stated limits."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from netsim.errors import InputError

MAX_BYTES = 128 * 2**20
MAX_LINES = 2_000_000
MAX_LINE_BYTES = 4 * 2**20
MAX_POINTS = 1_000_000
MAX_NODES = 100_000
MAX_MAGNITUDE = 1e11  # of a time in seconds or a coordinate in metres
# The ONE simulator opens with the bounds of time, x and y. Rows of time, id, x and y follow.
ONE_BOUNDS = re.compile(r"(?:[-+.\deE]+[ \t]+){5}[-+.\deE]+\n[-+.\deE]+[ \t]+\S+(?:[ \t]+[-+.\deE]+){2}")


def load(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    try:
        if not path.is_file():
            raise InputError("not a file" if path.exists() else "no such file")
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            data = stream.read(MAX_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the gzip data is cut short or damaged ({error})") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    if len(data) > MAX_BYTES:
        raise InputError(f"holds more than the limit of {MAX_BYTES >> 20} MiB")
    if b"\0" in data:
        raise InputError("is not UTF-8 text; save a workbook or a UTF-16 file as UTF-8 CSV, and unpack an archive")
    check_limit(max(data.count(b"\n"), data.count(b"\r")), MAX_LINES, "lines")
    return data


def text(data: bytes) -> io.TextIOWrapper:
    """`data` as text. A stray byte in a comment or an unused column does no harm."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="backslashreplace")


def lines(data: bytes) -> Iterator[str]:
    stream = text(data)
    while line := stream.readline(MAX_LINE_BYTES + 1):
        check_limit(len(line), MAX_LINE_BYTES, "characters in a line")
        yield line


def statements(data: bytes) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is neither blank nor a `#` comment."""
    for line_number, line in enumerate(lines(data), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield line_number, line


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"has more than the limit of {limit:,} {what}")


def quoted(words: str) -> str:
    """Part of a file, short and printable enough for a message."""
    return repr(words if len(words) <= 60 else words[:57] + "...")


def listed(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(quoted, names[:20])) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")


def number(word: str, line_number: int) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"line {line_number}: {quoted(word)} is not a finite number")
    return value
