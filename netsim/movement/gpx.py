"""GPX 1.0 and 1.1: each track is a node. Only tracks are read, so a flaw in a waypoint or an extension does no harm."""

import math
from collections import Counter
from datetime import UTC, datetime
from xml.sax.xmlreader import AttributesImpl

from netsim.errors import InputError
from netsim.movement.content import check_limit, number, quoted
from netsim.movement.markup import walk
from netsim.movement.points import Points
from netsim.movement.source import MovementFile

MAX_GPX_POINTS = 200_000
POINT = "gpx/trk/trkseg/trkpt"


def read_gpx(data: bytes, source: MovementFile, points: Points) -> None:
    counts: Counter[str] = Counter()
    names: list[list[str]] = []  # the text of each track's name
    fixes: list[tuple[int, int, float, float, dict[str, tuple[int, list[str]]]]] = []  # track, segment, x, y, children

    def visit(path: list[str], attributes: AttributesImpl, line_number: int) -> list[str] | None:
        where = "/".join(path)
        if f"{POINT}/".startswith(f"{where}/"):
            counts[path[-1]] += 1
            check_limit(counts[path[-1]], MAX_GPX_POINTS, f"<{path[-1]}> elements")
        if where == "gpx/trk":
            names.append([])
        elif where == POINT:
            lon, lat = (number(attributes.get(key, ""), line_number) for key in ("lon", "lat"))
            fixes.append((len(names) - 1, counts["trkseg"], lon, lat, {}))
        elif where in (f"{POINT}/ele", f"{POINT}/time") and path[-1] not in fixes[-1][4]:
            return fixes[-1][4].setdefault(path[-1], (line_number, []))[1]
        return names[-1] if where == "gpx/trk/name" and not names[-1] else None

    walk(data, visit)
    tracks: dict[str, None] = {}
    for position, parts in enumerate(names, 1):
        name = " ".join("".join(parts).split()) or str(position)
        while name in tracks:
            name = f"{name} ({position})"
        tracks[name] = None
    rows = sorted(
        ((*fix[:2], _time(*fix[4]["time"]), *fix[2:]) for fix in fixes if "time" in fix[4]), key=lambda row: row[:3]
    )
    if not rows:
        raise InputError("has no track points with a time; waypoints and routes are not movement")
    points.degrees, points.datum, points.skipped = True, "sea", len(fixes) - len(rows)
    ids, first, previous = list(tracks), min(row[2] for row in rows), 0
    for track, segment, time, lon, lat, children in rows:
        line_number, parts = children.get("ele", (0, []))
        z = number(text, line_number) if (text := "".join(parts).strip()) and text.lower() != "nan" else math.nan
        points.add(ids[track], (time - first).total_seconds(), lon, lat, z, joined=segment == previous)
        previous = segment


def _time(line_number: int, parts: list[str]) -> datetime:
    from gpxpy.gpx import GPXException
    from gpxpy.gpxfield import parse_time

    text = "".join(parts).strip()
    try:
        time = parse_time(text or "?")
        assert time
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (GPXException, ValueError, OverflowError):
        raise InputError(f"line {line_number}: the time {quoted(text)} is not ISO 8601, or is out of range") from None
