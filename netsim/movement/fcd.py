"""SUMO's floating car data: vehicles, persons and containers, listed at each time step."""

import math
import re
from xml.sax.xmlreader import AttributesImpl

from netsim.errors import InputError
from netsim.movement.content import number, quoted
from netsim.movement.frame import recognise_degrees
from netsim.movement.markup import walk
from netsim.movement.points import Points
from netsim.movement.source import MovementFile

MOVERS = ("vehicle", "person", "container")
# SUMO copies its options into the head of the file.
GEO_OPTION = re.compile(rb"<fcd-output\.geo\s+value=.(?:true|1)", re.IGNORECASE)


def read_fcd(data: bytes, source: MovementFile, points: Points) -> None:
    kinds: dict[str, str] = {}  # the kind of mover that first used each id
    seen: dict[str, float] = {}  # each node's last time

    def visit(path: list[str], attributes: AttributesImpl, line_number: int) -> None:
        try:
            if path[1:] == ["timestep"]:
                time = _seconds(attributes["time"], line_number)
                if points.steps and time < points.steps[-1]:
                    raise InputError(f"line {line_number}: time goes back from {points.steps[-1]:g} to {time:g}")
                points.steps.append(time)
            # A passenger that is listed inside its vehicle may have no position of its own.
            elif path[-1] in MOVERS and path[1:2] == ["timestep"] and (len(path) == 3 or "x" in attributes):
                add(path[-1], attributes, line_number)
        except KeyError as error:
            raise InputError(f"line {line_number}: <{path[-1]}> has no attribute {error}") from None

    def add(kind: str, attributes: AttributesImpl, line_number: int) -> None:
        node, time = attributes["id"], points.steps[-1]
        if kinds.setdefault(node, kind) != kind:  # SUMO lets a person and a vehicle share an id
            node = f"{kind}:{node}"
        if seen.get(node) == time:
            raise InputError(f"line {line_number}: {quoted(node)} appears twice at time {time:g}")
        seen[node] = time
        x, y = number(attributes["x"], line_number), number(attributes["y"], line_number)
        z = number(attributes["z"], line_number) if "z" in attributes else math.nan
        telling = abs(x) <= 180 and abs(y) <= 90 and "speed" in attributes
        points.add(node, time, x, y, z, speed=number(attributes["speed"], line_number) if telling else 0.0)

    walk(data, visit)
    points.datum, points.first_time = "road", min(points.steps, default=None)
    points.degrees = source.coordinates == "degrees" if source.coordinates else bool(GEO_OPTION.search(data, 0, 2**16))
    if not (source.coordinates or points.degrees):
        recognise_degrees(points)


def _seconds(time: str, line_number: int) -> float:
    """Seconds, or the [days:]hours:minutes:seconds that SUMO's --human-readable-time writes."""
    if time.count(":") not in (2, 3):
        return number(time, line_number)
    parts = reversed(time.split(":"))
    return sum(number(part, line_number) * unit_s for part, unit_s in zip(parts, (1, 60, 3600, 86400), strict=False))
