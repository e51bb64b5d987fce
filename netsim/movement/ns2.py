"""ns-2 movement scripts. The Tcl is matched line by line and never executed."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from netsim.errors import InputError
from netsim.movement.content import MAX_POINTS, check_limit, number, quoted, statements
from netsim.movement.points import Points
from netsim.movement.source import MovementFile

TIMED = re.compile(r'\$ns_?\s+at\s+(\S+)\s+(?:"([^"]*)"|\{([^}]*)\})')
MOVE = re.compile(r"\\?\$(?:\w+\((\w+)\)|(\w+))\s+(?:set\s+([XYZ])_\s+(\S+)|setdest((?:\s+\S+){3,4}))")
# Hop counts for the routing oracle, and the line that turns ns-2's own random motion off.
HARMLESS = re.compile(r"\\?\$god_?\s+set-dist\s[\d\s]+|set\s+god_\s+\[God instance\]|\$\S+\s+random-motion\s+0")
INITIAL = -1.0  # the time of an untimed `set`, which comes before every timed command


class Command(NamedTuple):
    time: float
    line_number: int
    axis: str | None  # X, Y or Z for `set`; None for `setdest`
    values: tuple[float, ...]


def read_ns2(data: bytes, source: MovementFile) -> Points:
    commands: dict[str, list[Command]] = defaultdict(list)
    check_limit(data.count(b"setdest") + data.count(b"X_"), MAX_POINTS, "points")
    check_limit(data.count(b";"), MAX_POINTS, "commands")
    count = 0
    for line_number, line in statements(data):
        for statement in line.partition("#")[0].split(";"):
            if found := _parse(statement.strip(), line_number):
                commands[found[0]].append(found[1])
                check_limit(count := count + 1, MAX_POINTS, "commands")
    points = Points(lasting=True)
    points.first_time = 0.0
    for node in sorted(commands, key=lambda name: (len(name), name)):
        for point in _follow(node, sorted(commands[node], key=lambda command: command.time)):
            points.add(node, point[0], point[1], point[2], point[3])
    return points


def _parse(statement: str, line_number: int) -> tuple[str, Command] | None:
    timed = TIMED.fullmatch(statement)
    body = (timed[2] or timed[3] or "").strip() if timed else statement
    move = MOVE.fullmatch(body)
    if not move and (not body or HARMLESS.fullmatch(body)):
        return None
    if not move or re.search(r"[$\[]", (move[4] or move[5]) + (timed[1] if timed else "")):
        raise InputError(
            f"line {line_number}: {quoted(statement)} is not a complete `set X_` or `setdest` with plain numbers. "
            "Tcl is never executed, so loops, variables and expressions must be written out"
        )
    values = tuple(number(word, line_number) for word in (move[4] or move[5]).split())
    time = number(timed[1], line_number) if timed else INITIAL if move[3] else 0.0
    if (timed and time < 0) or (move[5] and values[-1] < 0):
        raise InputError(f"line {line_number}: a time or a speed is negative")
    return move[1] or move[2], Command(time, line_number, move[3], values)


def _follow(node: str, commands: list[Command]) -> list[tuple[float, ...]]:
    """The corners (t, x, y, z) of a node's path: it heads for each target until it arrives or is interrupted."""
    corners: list[tuple[float, ...]] = []
    here = [math.nan, math.nan, 0.0]
    for time, line_number, axis, values in commands:
        time = max(time, 0.0)
        if corners and corners[-1][0] > time:
            (arrival, *target), departure = corners.pop(), corners[-1][0]
            share = (time - departure) / (arrival - departure)
            here = [start + share * (end - start) for start, end in zip(corners[-1][1:], target, strict=True)]
        if corners and corners[-1][0] < time:
            corners.append((time, *here))
        if axis:
            here["XYZ".index(axis)] = values[0]
            if (len(corners) > 1 and corners[-2][0] == time) or (len(corners) == 1 and corners[0][0] == time):
                corners.pop()  # X_, Y_ and Z_ at one time make one jump
            if not math.isnan(here[0] + here[1]):
                corners.append((time, *here))
        elif not corners:
            raise InputError(f"line {line_number}: node {node} moves before `set X_` and `set Y_` have placed it")
        elif values[-1] > 0:
            target = [*values[:-1], here[2]][:3]
            corners.append((time + math.dist(here, target) / values[-1], *target))
            here = target
    if not corners:
        raise InputError(f"line {commands[0].line_number}: node {node} needs both `set X_` and `set Y_`")
    return corners
