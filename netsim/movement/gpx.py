"""GPX 1.0 and 1.1: each track is a node."""

import io
import math
from collections import Counter
from datetime import UTC, datetime
from xml.sax.saxutils import XMLGenerator
from xml.sax.xmlreader import AttributesImpl

from netsim.errors import InputError
from netsim.movement.content import check_limit, number, quoted
from netsim.movement.markup import walk
from netsim.movement.points import Points
from netsim.movement.source import MovementFile

MAX_GPX_POINTS = 200_000
TRACK_POINT = ("gpx", "trk", "trkseg", "trkpt")
WANTED = {TRACK_POINT[:depth] for depth in (1, 2, 3, 4)} | {
    ("gpx", "trk", "name"),
    (*TRACK_POINT, "ele"),
    (*TRACK_POINT, "time"),
}


class _Tracks(XMLGenerator):
    """Writes out a document's tracks alone, so that a flaw in a waypoint or an extension does no harm."""

    def __init__(self, out: io.StringIO) -> None:
        super().__init__(out)
        self.path: tuple[str, ...] = ()

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self.path += (name,)
        if self.path in WANTED:
            super().startElement(name, AttributesImpl({key: attrs[key] for key in ("lat", "lon") if key in attrs}))

    def endElement(self, name: str) -> None:
        if self.path in WANTED:
            super().endElement(name)
        self.path = self.path[:-1]

    def characters(self, content: str) -> None:
        if self.path in WANTED and self.path[-1] in ("name", "ele", "time"):
            super().characters(content if self.path[-1] == "name" else content.strip())


def read_gpx(data: bytes, source: MovementFile) -> Points:
    import gpxpy
    from gpxpy.gpx import GPXException, GPXTrackPoint

    counts: Counter[str] = Counter()
    point_lines: list[int] = []
    time_lines: dict[int, int] = {}  # by the index of the point

    def visit(path: list[str], attributes: AttributesImpl, line_number: int) -> None:
        if tuple(path) in WANTED:
            counts[path[-1]] += 1
            check_limit(counts[path[-1]], MAX_GPX_POINTS, f"<{path[-1]}> elements")
        if tuple(path) == TRACK_POINT:
            number(attributes.get("lat", ""), line_number)
            number(attributes.get("lon", ""), line_number)
            point_lines.append(line_number)
        elif tuple(path) == (*TRACK_POINT, "time"):
            time_lines[len(point_lines) - 1] = line_number

    tracks = io.StringIO()
    walk(data, visit, _Tracks(tracks))
    try:
        document = gpxpy.parse(tracks.getvalue())
    except (GPXException, ValueError) as error:
        raise InputError(f"is not valid GPX ({str(error)[:200]})") from None

    points = Points(degrees=True)
    points.above_sea = True
    rows: list[tuple[str, datetime, float, float, float, bool]] = []
    names: set[str] = set()
    for position, track in enumerate(document.tracks, 1):
        name = " ".join((track.name or "").split()) or str(position)
        while name in names:
            name = f"{name} ({position})"
        names.add(name)
        for segment in track.segments:
            timed: list[tuple[datetime, GPXTrackPoint]] = []
            for point in segment.points:
                index = len(rows) + len(timed) + points.skipped
                if point.time is not None:
                    timed.append((_utc(point.time, time_lines[index]), point))
                elif index in time_lines:
                    raise InputError(f"line {time_lines[index]}: the time in track {quoted(name)} is not ISO 8601")
                else:
                    points.skipped += 1
            for order, (time, point) in enumerate(sorted(timed, key=lambda pair: pair[0])):
                elevation_m = math.nan if point.elevation is None else point.elevation
                rows.append((name, time, point.longitude, point.latitude, elevation_m, order > 0))
    if not rows:
        raise InputError("has no track points with a time; waypoints and routes are not movement")
    first = min(row[1] for row in rows)
    for name, time, lon, lat, elevation_m, joined in rows:
        points.add(name, (time - first).total_seconds(), lon, lat, elevation_m, joined)
    return points


def _utc(time: datetime, line_number: int) -> datetime:
    try:
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(f"line {line_number}: the time or its zone is out of range") from None
