"""SUMO's floating car data: vehicles, persons and containers, listed at each time step."""

import math
import re
from xml.sax.xmlreader import AttributesImpl

from netsim.errors import InputError
from netsim.movement.content import number, quoted
from netsim.movement.markup import walk
from netsim.movement.points import Points
from netsim.movement.source import MovementFile

MOVERS = ("vehicle", "person", "container")
# SUMO copies its options into the head of the file.
GEO_OPTION = re.compile(rb"<fcd-output\.geo\s+value=.(?:true|1)", re.IGNORECASE)


def read_fcd(data: bytes, source: MovementFile) -> Points:
    reader = _Reader()
    walk(data, reader.visit)
    if source.coordinates:
        reader.points.degrees = source.coordinates == "degrees"
    else:
        # A degree is about 100 km, so x and y in degrees change far less than the speeds say.
        barely_moved = reader.could_be_degrees and 0 < reader.moved < 1e-3 * reader.driven_m
        reader.points.degrees = barely_moved or bool(GEO_OPTION.search(data, 0, 2**16))
    return reader.points


class _Reader:
    def __init__(self) -> None:
        self.points = Points()
        self.step = 0
        self.time = -math.inf
        self.kinds: dict[str, str] = {}  # the kind of mover that first used each id
        self.seen: dict[str, tuple[int, float, float, float]] = {}  # each node's last step, time, x and y
        self.moved = 0.0  # in the file's coordinates
        self.driven_m = 0.0  # by the file's speeds
        self.could_be_degrees = True

    def visit(self, path: list[str], attributes: AttributesImpl, line_number: int) -> None:
        try:
            if path[1:] == ["timestep"]:
                self._next_step(_seconds(attributes["time"], line_number), line_number)
            # A passenger that is listed inside its vehicle may have no position of its own.
            elif path[-1] in MOVERS and path[1:2] == ["timestep"] and (len(path) == 3 or "x" in attributes):
                self._add(path[-1], attributes, line_number)
        except KeyError as error:
            raise InputError(f"line {line_number}: <{path[-1]}> has no attribute {error}") from None

    def _next_step(self, time: float, line_number: int) -> None:
        if time < self.time:
            raise InputError(f"line {line_number}: time goes back from {self.time:g} to {time:g}")
        self.step += time > self.time
        self.time = time
        self.points.first_time = min(self.points.first_time, time)

    def _add(self, kind: str, attributes: AttributesImpl, line_number: int) -> None:
        node = attributes["id"]
        if self.kinds.setdefault(node, kind) != kind:  # SUMO lets a person and a vehicle share an id
            node = f"{kind}:{node}"
        x, y = number(attributes["x"], line_number), number(attributes["y"], line_number)
        z = number(attributes["z"], line_number) if "z" in attributes else math.nan
        step, time, last_x, last_y = self.seen.get(node, (-1, 0.0, x, y))
        if step == self.step:
            raise InputError(f"line {line_number}: {quoted(node)} appears twice at time {self.time:g}")
        joined = step == self.step - 1
        self.could_be_degrees &= abs(x) <= 180 and abs(y) <= 90
        if self.could_be_degrees and joined and "speed" in attributes:
            self.moved += math.hypot(x - last_x, y - last_y)
            self.driven_m += number(attributes["speed"], line_number) * (self.time - time)
        self.seen[node] = self.step, self.time, x, y
        self.points.add(node, self.time, x, y, z, joined)


def _seconds(time: str, line_number: int) -> float:
    """Seconds, or the [days:]hours:minutes:seconds that SUMO's --human-readable-time writes."""
    if time.count(":") not in (2, 3):
        return number(time, line_number)
    parts = reversed(time.split(":"))
    return sum(number(part, line_number) * unit_s for part, unit_s in zip(parts, (1, 60, 3600, 86400), strict=False))
