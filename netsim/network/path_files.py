"""The file of paths that `netsim raytrace` writes.

A *site* is a regular grid of points, or a single one. A *link* joins two sites, of which at most one is a grid, and
has a *cell* for each of that grid's points.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netsim.errors import InputError
from netsim.physics.arrays import read_only
from netsim.scenario.channel_file import PATHS_FORMAT

FORMAT_VERSION = 1
PREFIX = "path_"  # of its datasets' names under a trace's channels/
MIRROR_ONE = 127  # what 1 is in `mirror`
UNTRACED = -1
MAX_BYTES = 2**32


class Paths(NamedTuple):
    """The file's datasets. Paths are stored cell after cell, and cells link after link."""

    format_version: np.ndarray
    carrier_hz: np.ndarray
    method: np.ndarray  # one line on the scene and the tracer's settings
    name: np.ndarray  # of stations, surfaces, users and groups
    site_of_name: np.ndarray
    origin_m: np.ndarray  # each site's first point
    step_m: np.ndarray  # 0 along an axis on which nothing may move
    points: np.ndarray  # along x, y and z; z changes fastest from cell to cell
    link_sites: np.ndarray  # the sender's and the receiver's
    in_cell: np.ndarray  # how many paths each has, or UNTRACED
    gain: np.ndarray  # an amplitude between isotropic antennas, with the carrier's phase
    delay_s: np.ndarray
    departure_rad: np.ndarray  # from +z, and from +x towards +y; it points away from the sender
    arrival_rad: np.ndarray  # likewise, away from the receiver
    interactions: np.ndarray  # 0 for a line of sight
    mirror: np.ndarray  # the product of a path's reflections, which takes its first direction of travel to its last
    outline_m: np.ndarray  # the corners of walls, with the height of their top
    outline_corners: np.ndarray  # how many each outline has

    @property
    def cells(self) -> np.ndarray:
        """[L]: how many each link has."""
        return self.points.prod(1)[self.link_sites].max(1)

    @property
    def summary(self) -> str:
        pairs, dark = np.count_nonzero(self.in_cell >= 0), np.count_nonzero(self.in_cell == 0)
        method = self.method.item().decode(errors="replace")
        return f"{len(self.gain):,} paths between {pairs:,} pairs of points, {dark:,} of them with no path ({method})"


# Each dataset's type and axes. Those that share a letter have one length.
_STORED: dict[str, tuple[str, tuple[str | int, ...]]] = {
    "format_version": ("i8", ()),
    "carrier_hz": ("f8", ()),
    "method": ("S", ()),
    "name": ("S", ("X",)),
    "site_of_name": ("i8", ("X",)),
    "origin_m": ("f8", ("G", 3)),
    "step_m": ("f8", ("G", 3)),
    "points": ("i8", ("G", 3)),
    "link_sites": ("i8", ("L", 2)),
    "in_cell": ("i4", ("C",)),
    "gain": ("c8", ("P",)),
    "delay_s": ("f4", ("P",)),
    "departure_rad": ("f4", ("P", 2)),
    "arrival_rad": ("f4", ("P", 2)),
    "interactions": ("u1", ("P",)),
    "mirror": ("i1", ("P", 3, 3)),
    "outline_m": ("f4", ("O", 3)),
    "outline_corners": ("i4", ("B",)),
}


def paths_of(**arrays: object) -> Paths:
    """In the types that are stored."""
    given = arrays | {"format_version": FORMAT_VERSION}
    return checked({name: np.asarray(given[name], dtype) for name, (dtype, _) in _STORED.items()})


def kept_paths(arrays: Mapping[str, np.ndarray]) -> Paths:
    """From a trace, which leaves out the datasets that are empty."""
    empty = {name: np.zeros((0, *axes[1:]), dtype) for name, (dtype, axes) in _STORED.items() if axes}  # type: ignore[type-var]
    try:
        return checked(empty | {name.removeprefix(PREFIX): array[0, ...] for name, array in arrays.items()})
    except InputError as error:
        raise InputError(f"the trace's ray-traced paths are damaged: {error}") from None


def write_paths(paths: Paths, path: Path) -> None:
    import h5py

    with h5py.File(path, "w", locking=False) as file:
        file.attrs["format"] = PATHS_FORMAT
        for name, array in paths._asdict().items():
            packing = {"compression": "gzip", "shuffle": True, "fletcher32": True} if array.size > 1 else {}
            file.create_dataset(name, data=array, **packing)


def read_paths(path: Path) -> Paths:
    """Nothing is followed to another file, and sizes are looked at before anything is read."""
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            nodes = {name: file[name] for name in _STORED if isinstance(file.get(name, getlink=True), h5py.HardLink)}
            own = {
                name: node
                for name, node in nodes.items()
                if isinstance(node, h5py.Dataset) and node.shape is not None and not (node.is_virtual or node.external)
            }
            if (size := sum(math.prod(node.shape) * node.dtype.itemsize for node in own.values())) > MAX_BYTES:
                raise InputError(f"it claims {size / 2**30:,.0f} GiB, and the limit is {MAX_BYTES // 2**30}")
            return checked({name: np.asarray(node[()]) for name, node in own.items() if node.dtype.kind != "O"})
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: cannot be used as a file of paths: {error}") from None


def checked(arrays: Mapping[str, np.ndarray]) -> Paths:
    """Kernels do not check indices, so every one is checked here."""
    sizes: dict[str | int, int] = {}
    for name, (dtype, axes) in _STORED.items():
        if name not in arrays:
            raise InputError(f"it has no dataset {name}")
        array = arrays[name]
        expected = [
            sizes.setdefault(a, n) if isinstance(a, str) else a for a, n in zip(axes, array.shape, strict=False)
        ]
        fits = array.ndim == len(axes) and list(array.shape) == expected
        if not fits or (array.dtype.kind != "S" if dtype == "S" else array.dtype != dtype):
            raise InputError(f"its {name} is {array.dtype} of shape {array.shape}, which does not fit the rest")
        if array.dtype.kind in "fc" and not np.isfinite(array).all():
            raise InputError(f"its {name} holds a NaN or an infinity")
        if name == "format_version" and array != FORMAT_VERSION:
            raise InputError(f"its format version is {array}, and this netsim reads {FORMAT_VERSION}; upgrade netsim")
    paths = Paths(**{name: read_only(np.asarray(arrays[name], order="C")) for name in _STORED})
    _within(paths, "site_of_name", 0, sizes["G"] - 1)
    _within(paths, "link_sites", 0, sizes["G"] - 1)
    _within(paths, "points", 1, 2**20)
    _within(paths, "origin_m", -1e8, 1e8)
    _within(paths, "step_m", 0, 1e8)
    _within(paths, "in_cell", UNTRACED, sizes["P"])
    _within(paths, "delay_s", 0, 1)
    _within(paths, "outline_corners", 2, sizes["O"])
    _require(abs(paths.gain).max(initial=0) <= 1e3, "its gain is out of range")
    _require((paths.points.prod(1)[paths.link_sites].min(1) == 1).all(), "one of its links has a grid at both ends")
    _require(sum(paths.cells.tolist()) == sizes["C"], "its in_cell does not cover each point of each link")
    _require(paths.in_cell.clip(0).sum() == sizes["P"], "its in_cell does not add up to its paths")
    _require(paths.outline_corners.sum() == sizes["O"], "its outline_corners do not add up to its outline_m")
    return paths


def _within(paths: Paths, name: str, least: float, most: float) -> None:
    array = getattr(paths, name)
    _require(((array >= least) & (array <= most)).all(), f"its {name} is out of range")


def _require(holds: object, reason: str) -> None:
    if not holds:
        raise InputError(reason)
