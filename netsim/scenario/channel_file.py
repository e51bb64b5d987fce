"""The `channels.file` block of a scenario."""

from typing import Any

from pydantic import model_validator

from netsim.scenario.base import Decibels, Name, Section, key

AXES = {"direct": "TSUDA", "incident": "TSRDNA", "reflected": "TRUDN"}
AXIS_NAMES = {
    "T": "sample",
    "S": "station",
    "U": "user",
    "D": "subchannel",
    "A": "antenna",
    "R": "surface",
    "N": "element",
}


class Variable(Section):
    """One array of complex amplitude gains. A plain word in its place is its `name`."""

    name: str | None = key("in the file, if it is not this key's; in HDF5, a path such as run1/h", None, min_length=1)
    axes: str | None = key(
        "a letter for each of its axes in order, such as UAT; those left out have length 1", None, pattern="^[A-Z]*$"
    )
    conjugate: bool = key("true if a user receives its conjugate times the beam, as in h^H w", False)
    gain_db: Decibels = key("added to its power, as for a path loss that the file leaves out", 0.0)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, keys: Any) -> Any:
        return {"name": keys} if isinstance(keys, str) else keys


class ChannelFile(Section):
    """Channels from a file, in place of the link classes. A plain word in its place is its `path`."""

    path: str = key("arrays in .npz, .h5 or .mat, or the paths that `netsim raytrace` wrote")
    direct: Variable = key("stations to users; by default its axes are TSUDA", Variable())
    incident: Variable = key("stations to surfaces; by default TSRDNA", Variable())
    reflected: Variable = key("surfaces to users; by default TRUDN", Variable())
    behind: dict[Name, tuple[str, ...]] = key(
        "for each STAR surface, the groups or users behind it; if absent, `reflected` has an entry for each side", {}
    )
    held_out_episodes: int = key("so many episodes at the start of the file are never trained on", 0, ge=0)

    @model_validator(mode="after")
    def _own_axes(self) -> "ChannelFile":
        for name, known in AXES.items():
            axes = getattr(self, name).axes or ""
            if len({*axes}) < len(axes) or not {*axes} <= {*known}:
                letters = ", ".join(f"{axis} {AXIS_NAMES[axis]}" for axis in known)
                raise ValueError(f"{name}.axes is {axes}, but it takes each of these at most once: {letters}")
        return self


def with_places(data: dict[str, Any]) -> dict[str, Any]:
    """Arrays need no geometry, so whatever a scenario with a channel file leaves unplaced stands at the origin."""
    if not (isinstance(data.get("channels"), dict) and "file" in data["channels"]):
        return data
    nowhere: dict[str, dict[str, Any]] = {
        "stations": {"position_m": [0, 0, 0]},
        "surfaces": {"position_m": [0, 0, 0], "normal": [0, 0, 1]},
        "users": {"area_m": {"x": [0, 0], "y": [0, 0]}},
    }
    placing = {"position_m", "positions_m", "mount", "layout", "area_m", "ring", "cells", "movement"}
    return data | {
        kind: {
            name: default | one if isinstance(one, dict) and not placing & one.keys() else one
            for name, one in data[kind].items()
        }
        for kind, default in nowhere.items()
        if isinstance(data.get(kind), dict)
    }
