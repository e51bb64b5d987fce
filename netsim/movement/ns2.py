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
MOVE = re.compile(r"\\?\$(?:\w+\(([^\s()$\[]+)\)|(\w+))\s+(?:set\s+([XYZ])_\s+(\S+)|setdest((?:\s+\S+){3,4}))")
# Hop counts for the routing oracle, and the line that turns ns-2's own random motion off.
HARMLESS = re.compile(r"\\?\$god_?\s+set-dist\s[\d\s]+|set\s+god_\s+\[God instance\]|\$\S+\s+random-motion\s+0")
INITIAL = -math.inf  # the time of an untimed `set`, which comes before every timed command


class Command(NamedTuple):
    time: float
    line_number: int
    axis: str | None  # X, Y or Z for `set`; None for `setdest`
    values: tuple[float, ...]


def read_ns2(data: bytes, source: MovementFile, points: Points) -> None:
    commands: dict[str, list[Command]] = defaultdict(list)
    check_limit(data.count(b"setdest") + data.count(b"X_"), MAX_POINTS, "points")
    check_limit(data.count(b";"), MAX_POINTS, "commands")
    count = 0
    for line_number, line in statements(data):
        for statement in line.partition("#")[0].split(";"):
            if found := _parse(statement.strip(), line_number):
                commands[found[0]].append(found[1])
                check_limit(count := count + 1, MAX_POINTS, "commands")
    points.lasting, points.first_time = True, 0.0  # what happens before 0 is a warm-up
    every = [command for own in commands.values() for command in own]
    placed = min([0.0, *(command.time for command in every if command.time > INITIAL)])
    dimensions = source.dimensions or _dimensions(every, points.doubts)
    for node in sorted(commands, key=lambda name: (len(name), name)):
        for time, x, y, z in _follow(
            node, sorted(commands[node], key=lambda command: command.time), placed, dimensions
        ):
            points.add(node, time, x, y, z)


def _dimensions(commands: list[Command], doubts: list[str]) -> int:
    """Whether four numbers are `x y z speed`, or `x y speed status` as BonnMotion writes a DisasterArea."""
    fourths = {command.values[3] for command in commands if len(command.values) == 4}
    if fourths and fourths != {0} and fourths <= {0, 1, 2} and not any(command.axis == "Z" for command in commands):
        doubts.append("setdest could be `x y speed status` or `x y z speed`; set dimensions to 2 or 3")
    return 2 if fourths == {0} else 3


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
    if move[5] and values[-1] < 0:
        raise InputError(f"line {line_number}: the speed is negative")
    return move[1] or move[2], Command(time, line_number, move[3], values)


def _follow(node: str, commands: list[Command], placed: float, dimensions: int) -> list[tuple[float, ...]]:
    """The corners (t, x, y, z) of a node's path: it heads for each target until it arrives or is interrupted."""
    corners: list[tuple[float, ...]] = []
    here = [math.nan, math.nan, 0.0]
    for time, line_number, axis, values in commands:
        time, values = max(time, placed), values[: dimensions + 1]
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
