"""The `channels.file` block of a scenario."""

from pathlib import Path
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
PATHS_FORMAT = "netsim paths"
NOWHERE = {"x": (0.0, 0.0), "y": (0.0, 0.0)}  # the area of a group that was given no place
_PLACING = {"position_m", "positions_m", "mount", "layout", "area_m", "ring", "cells", "movement"}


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
        "for each surface, the groups or users behind it; if absent, a STAR's `reflected` has both sides", {}
    )
    held_out_samples: int = key("so many samples at the start of the file are never trained on", 0, ge=0)

    @model_validator(mode="after")
    def _own_axes(self) -> "ChannelFile":
        for name, known in AXES.items():
            axes = getattr(self, name).axes or ""
            if len({*axes}) < len(axes) or not {*axes} <= {*known}:
                letters = ", ".join(f"{axis} {AXIS_NAMES[axis]}" for axis in known)
                raise ValueError(f"{name}.axes is {axes}, but it takes each of these at most once: {letters}")
        return self

    def holds_arrays(self) -> bool:
        """False for paths, and for a file that cannot be read, which is reported when it is opened."""
        try:
            return Path(self.path).is_file() and not holds_paths(Path(self.path))
        except OSError:
            return False


def holds_paths(path: Path) -> bool:
    import h5py

    if not (path.is_file() and h5py.is_hdf5(path)):
        return False
    with h5py.File(path, "r", locking=False) as file:
        return str(file.attrs.get("format")) == PATHS_FORMAT


def with_places(data: dict[str, Any]) -> dict[str, Any]:
    """Arrays need no geometry, so whatever a scenario with a channel file leaves unplaced stands at the origin."""
    if not (isinstance(data.get("channels"), dict) and "file" in data["channels"]):
        return data
    blocks = {kind: data[kind] for kind in ("stations", "surfaces", "users") if isinstance(data.get(kind), dict)}
    grids = [name for name, one in blocks.get("stations", {}).items() if isinstance(one, dict) and "layout" in one]
    return data | {kind: {name: _placed(kind, one, grids) for name, one in blocks[kind].items()} for kind in blocks}


def _placed(kind: str, node: Any, grids: list[str]) -> Any:
    """Users of one of the `grids` already have a place: its cells."""
    if not isinstance(node, dict) or _PLACING & node.keys():
        return node
    if kind == "surfaces":
        return {"position_m": [0, 0, 0], "normal": [0, 0, 1]} | node
    if kind == "stations" and "count" not in node:
        return {"position_m": [0, 0, 0]} | node
    stations = node.get("station")
    entries = {str(name).partition(".")[0] for name in (stations if isinstance(stations, list | tuple) else [stations])}
    over_cells = len(entries) == 1 and entries <= {*grids} and node.get("association") != "paired"
    return node if over_cells else {"area_m": NOWHERE} | node
