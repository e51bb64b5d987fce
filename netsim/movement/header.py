"""Which column of a table holds what."""

import re
from dataclasses import dataclass

from netsim.errors import InputError
from netsim.movement.content import listed, quoted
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


@dataclass(frozen=True)
class Heading:
    """A header cell, such as `OSD.height [m]`, as the name `osd height` and the unit `m`."""

    text: str
    name: str
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Heading":
        name, *rest = re.split(r"[(\[]", text[:200].casefold(), maxsplit=1)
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
            [heading.name.rpartition(" ")[2] in names for heading in headings],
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


def assign(headings: list[Heading], source: MovementFile) -> dict[Role, int]:
    """The column of each role that the table has."""
    mapping = source.columns or {}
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
            source.coordinates == "degrees"
            or not (found["x"] and found["y"])
            or headings[found["x"][0]].name not in NAMES["x"]  # such as `velocity x`
        )
    plane: list[Role] = ["lon", "lat"] if degrees else ["x", "y"]
    if "z" not in mapping and found[plane[0]]:
        # `vehicle_z` goes with `vehicle_x`, but `velocity_z` does not go with `x`.
        prefix = headings[found[plane[0]][0]].name.rpartition(" ")[0]
        found["z"] = [column for column in found["z"] if headings[column].name.rpartition(" ")[0] in ("", prefix)]

    roles: list[Role] = ["time", *plane, "z", "id", "date"]
    for role in roles:
        if len(found[role]) > 1:
            choices = listed([headings[column].text for column in found[role]])
            raise InputError(f"{role} could be any of the columns {choices}; choose one in columns")
        if not found[role] and (role in roles[:3] or mapping.get(role) not in (None, "")):
            asked = f" {quoted(str(mapping[role]))}" if mapping.get(role) is not None else ""
            raise InputError(
                f"has no column{asked} for {role} among {listed([heading.text for heading in headings])}; "
                f"name it in columns, as {{{role}: NAME}} in a scenario or --column {role}=NAME"
            )
    columns = {role: found[role][0] for role in roles if found[role]}
    if len(set(columns.values())) < len(columns):
        raise InputError("one column is given two meanings; check columns")
    return columns
