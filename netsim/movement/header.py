"""Which column of a table holds what."""

import re
from dataclasses import dataclass

from netsim.errors import InputError
from netsim.movement.content import listed, quoted
from netsim.movement.fcd import MOVERS
from netsim.movement.points import Datum
from netsim.movement.source import MovementFile, Role

# A role's own name comes first, and wins over the others.
NAMES: dict[Role, tuple[str, ...]] = {
    "time": ("time", "t", "timestamp", "datetime", "date time", "time stamp", "timestep", "seconds"),
    "date": ("date",),
    "id": ("id", "node", "nodeid", "vehicle", "vehicleid", "user", "userid", "uav", "ue"),
    "x": ("x", "east", "easting"),
    "y": ("y", "north", "northing"),
    "z": ("z", "height", "altitude", "alt", "elevation", "ele"),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "lng", "long"),
}
TIME_UNITS_S = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "utc"], 1.0),
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "μs", "usec", "microsecond", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
    **dict.fromkeys(["h", "hours"], 3600.0),
}
LENGTH_UNITS_M = {
    **dict.fromkeys(["m", "metre", "metres", "meter", "meters"], 1.0),
    **dict.fromkeys(["ft", "feet"], 0.3048),
    "km": 1e3,
    "cm": 1e-2,
    "mm": 1e-3,
}
ANGLE_UNITS = ("deg", "degrees", "°")
# Words that make a column describe something other than the node, such as `HOME.latitude` or `altitude_accuracy`.
ELSEWHERE = re.compile(r"\b(home|ref|target|max|min|accuracy|acc|error|err|valid|speed|velocity|rate|angle)\b")
HEIGHT = "(height|altitude|alt|elevation|ele)"
OVER_GROUND = (
    rf"rel(ative)? ?{HEIGHT}|({HEIGHT} |z )?agl|agl {HEIGHT}|"
    rf"({HEIGHT}|z) (rel|relative|(above|over) ?(ground|take ?off|home|launch)( ?level)?)"
)
OVER_SEA = rf"({HEIGHT} |z |h)?(a?msl|asl|(above|over) ?(mean )?sea( ?level)?)|a?msl {HEIGHT}"
OVER_ELLIPSOID = rf"{HEIGHT} (above )?(ellipsoid|wgs ?84)|ellipsoid(al)? {HEIGHT}"


@dataclass(frozen=True)
class Heading:
    """A header cell, such as `OSD.height [m]`, as the name `osd height` and the unit `m`."""

    text: str
    name: str
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Heading":
        spaced = re.sub(r"(?<=[Tt]ime)(?=[UM][Ss]$)", " ", text[:200])  # ArduPilot's `TimeUS`
        name, *rest = re.split(r"[(\[]", spaced.casefold(), maxsplit=1)
        words = re.findall(r"[^\W_]+", name)
        unit = "".join(rest).strip(" )]")
        if not unit and len(words) > 1 and words[-1] in (*TIME_UNITS_S, *LENGTH_UNITS_M, *ANGLE_UNITS):
            unit = words.pop()
        return cls(text, " ".join(words), unit)


def candidates(role: Role, headings: list[Heading], source: MovementFile) -> list[int]:
    """The columns that match a role equally well."""
    mapping = source.columns or {}
    names = NAMES[role]
    if role not in mapping:
        tests = [
            [heading.name == names[0] for heading in headings],
            [heading.name in names for heading in headings],
            [h.name.rpartition(" ")[2] in names and not ELSEWHERE.search(h.name) for h in headings],
            [h.name.rpartition(" ")[2] in names for h in headings],
            [role == "time" and h.name.endswith(("flytime", "time boot")) and h.unit != "" for h in headings],
        ]
    elif isinstance(wanted := mapping[role], int):
        tests = [[column == wanted - 1 for column in range(len(headings))]]
    elif wanted:
        parsed = Heading.parse(wanted)
        tests = [
            [heading.text == wanted for heading in headings],
            [heading.text.casefold() == wanted.casefold() for heading in headings],
            [heading.name == parsed.name and parsed.unit in ("", heading.unit) for heading in headings],
        ]
    else:
        tests = []
    return next(([column for column, hit in enumerate(hits) if hit] for hits in tests if any(hits)), [])


def layouts(headings: list[Heading], source: MovementFile, doubts: list[str]) -> dict[str, dict[Role, int]]:
    """The column of each role, for each kind of mover: SUMO gives vehicles and persons columns of their own."""
    kinds = [kind for kind in MOVERS if any(heading.name == f"{kind} x" for heading in headings)]
    if len(kinds) < 2 or {"x", "y"} & (source.columns or {}).keys():
        return {"": _assign(headings, source, doubts)}
    hidden = {kind: tuple(f"{other} " for other in kinds if other != kind) for kind in kinds}
    own = {kind: [Heading("", "", "") if h.name.startswith(hidden[kind]) else h for h in headings] for kind in kinds}
    return {kind: _assign(own[kind], source, doubts) for kind in kinds}


def _assign(headings: list[Heading], source: MovementFile, doubts: list[str]) -> dict[Role, int]:
    mapping = {role: name for role, name in (source.columns or {}).items() if role != "z" or source.heights}
    found = {role: candidates(role, headings, source) for role in NAMES}
    taken = {column for role in mapping for column in found[role]}
    found |= {role: [column for column in found[role] if column not in taken] for role in NAMES if role not in mapping}
    if not found["time"] and "time" not in mapping:
        found["time"], found["date"] = found["date"], []

    if mapping.get("x") or mapping.get("y"):
        degrees = False
    elif mapping.get("lat") or mapping.get("lon"):
        degrees = True
    else:
        degrees = bool(found["lat"] or found["lon"]) and (
            source.coordinates in ("degrees", "degrees-e7")
            or not (found["x"] and found["y"])
            or headings[found["x"][0]].name not in NAMES["x"]  # such as `velocity x`
        )
    plane: list[Role] = ["lon", "lat"] if degrees else ["x", "y"]
    if not source.heights:
        found["z"] = []
    elif "z" not in mapping and found[plane[0]]:
        free = {column: heading for column, heading in enumerate(headings) if column not in taken}
        found["z"] = _height_columns(free, headings[found[plane[0]][0]], source, doubts)

    roles: list[Role] = ["time", *plane, "z", "id", "date"]
    missing = []
    for role in roles:
        how = f"name it in columns, as {{{role}: NAME}} in a scenario or --column {role}=NAME"
        if len(found[role]) > 1:
            choices = listed([headings[column].text for column in found[role]])
            doubts.append(f"{role} could be any of the columns {choices}; {how}")
        if not found[role] and (role in roles[:3] or mapping.get(role) not in (None, "")):
            asked = f" {quoted(str(mapping[role]))}" if mapping.get(role) is not None else ""
            missing.append(f"has no column{asked} for {role} among {listed([h.text for h in headings])}; {how}")
    if missing:
        raise InputError(*missing)
    columns = {role: found[role][0] for role in roles if found[role]}
    if len(set(columns.values())) < len(columns):
        raise InputError("one column is given two meanings; check columns")
    return columns


def _height_columns(headings: dict[int, Heading], x: Heading, source: MovementFile, doubts: list[str]) -> list[int]:
    """The columns that best give the height above the ground, or above the sea if the ground's level is given."""
    local = [OVER_GROUND, "height", *["(z )?(up|down)"] * x.name.endswith("east")]
    sea = ["altitude|alt|elevation|ele", OVER_SEA, OVER_ELLIPSOID]
    prefix = re.escape(x.name.rpartition(" ")[0])  # `vehicle_z` goes with `vehicle_x`, but `gyro_z` not with `x`
    for pattern in ["z", *(sea + local if source.ground_m else local + sea)]:
        if found := [n for n, heading in headings.items() if re.fullmatch(f"({prefix} )?({pattern})", heading.name)]:
            return found
    others = [h.text for h in headings.values() if re.search(rf"\b{HEIGHT}\b", h.name) and not ELSEWHERE.search(h.name)]
    if others:
        doubts.append(f"{listed(others)} could be the height; name it as z in columns, or set heights to false")
    return []


def datum(z: Heading, headings: list[Heading], on_earth: bool) -> Datum:
    """What a column of heights is measured from, going by its name. `on_earth` says that x and y are a map's."""
    label = f"{z.name} {z.unit}".strip()
    if re.search(rf"\b({OVER_GROUND})\b", label):
        return "ground"
    if re.search(rf"\b({OVER_SEA}|{OVER_ELLIPSOID})\b", label):
        return "sea"
    if re.search(r"\bele(vation)?\b", label):
        return "sea" if on_earth else "unknown"
    # Beside an altitude, a `height` is over the ground in a drone's log and over the ellipsoid in a receiver's.
    rivals = headings if "height" in label else [z]
    return "unknown" if on_earth and any(re.search(r"\balt(itude)?\b", h.name) for h in rivals) else "ground"
