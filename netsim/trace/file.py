"""Reads a trace a piece at a time, also while its run is still writing. It never runs code that a trace names."""

import bisect
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from netsim.control.routes import MessageKind
from netsim.errors import InputError
from netsim.interrupts import uninterrupted
from netsim.network.tracks import Track, Tracks
from netsim.scenario import Scenario
from netsim.scenario.load import validated
from netsim.scenario.migration import as_it_ran
from netsim.scenario.schema import Places
from netsim.trace.format import DIMENSIONS, EVENTS, FORMAT_VERSION, Stored
from netsim.trace.opening import open_hdf5

_ATTRIBUTES = ("scenario", "controller", "controllers", "oracle", "seed", "slot_s", "subchannel_hz", "data_fraction")
_REQUIRED = (
    "slots_done",
    "episodes/finished",
    "episodes/draws_checksum",
    "users/rate_bps",
    "radio/beams",
    "events/count",
)
_AXIS_LIMITS = {"E": 10**7, "T": 10**7, "M": 2**62, "K": 10**7 + 2, "N": 2**16, "A": 2**16}  # 10,064 for the rest
_EVENT_ROWS = 2**18
_VERSION_1_KINDS = """[["slot", "clock", "everyone"], ["report", "users", "controllers"],
    ["flight", "controllers", "uavs"], ["surface", "controllers", "surfaces"], ["radio", "controllers", "stations"]]"""
_AXIS_OF = {dimension: axis for axis, dimension in DIMENSIONS.items()}


def _described(node: h5py.Dataset | h5py.Group) -> Stored | None:
    """None for a group, a dimension scale, or something that another program added."""
    if not isinstance(node, h5py.Dataset) or node.is_scale or "units" not in node.attrs:
        return None
    axes = "".join(_AXIS_OF.get(scale, "") for dimension in node.dims for scale in dimension.keys()[:1])
    fill = node.fillvalue if node.dtype.kind in "if" else 0
    return Stored(axes, node.shape, node.dtype, str(node.attrs["units"]), fill) if axes or not node.shape else None


class TraceFile:
    """It finds its datasets, with their axes and units, in the file itself."""

    @uninterrupted()
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise InputError(f"{path} is a folder, not a trace" if self.path.is_dir() else f"{path}: no such file")
        try:
            self.file = open_hdf5(self.path)
        except OSError as error:
            raise InputError(f"{path}: not a netsim trace, or a truncated one ({error})") from None
        try:
            self._inspect()
        except InputError:
            self.close()
            raise
        except (OSError, RuntimeError, KeyError, ValueError, TypeError, AttributeError) as error:
            self.close()
            raise self._damaged(error) from None

    @property
    def untrained(self) -> bool:
        """Whether an untrained network acted. Release 0.1.0 did not record it."""
        return bool(self.attrs.get("untrained"))

    def _damaged(self, cause: object) -> InputError:
        return InputError(f"{self.path}: the trace is truncated or damaged ({cause})")

    def _inspect(self) -> None:
        self.attrs: dict[str, Any] = dict(self.file.attrs)
        version = self.attrs.get("format_version")
        if not isinstance(version, int | np.integer) or version < 1:
            raise InputError(f"{self.path}: an HDF5 file, but not a netsim trace")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path}: format version {version} is newer than this netsim reads ({FORMAT_VERSION}); "
                "upgrade netsim"
            )
        links: dict[str, Any] = {}
        self.file.visititems_links(links.__setitem__)
        for name, link in links.items():
            node = self.file[name] if isinstance(link, h5py.HardLink) else None
            if node is None or (isinstance(node, h5py.Dataset) and (node.external or node.is_virtual)):
                raise InputError(f"{self.path}: {name} links to data elsewhere, which netsim does not follow")
        described = {name: _described(self.file[name]) for name in links}
        self.datasets = {name: dataset for name, dataset in described.items() if dataset}
        for name in ({*_ATTRIBUTES} - self.attrs.keys()) | ({*_REQUIRED, *EVENTS} - self.datasets.keys()):
            raise self._damaged(f"{name} is missing")
        self.sizes: dict[str, int] = {"3": 3}
        for name, dataset in self.datasets.items():
            for axis, size in zip(dataset.axes, dataset.shape, strict=False):
                if axis != "M" and (self.sizes.setdefault(axis, size) != size or size > _AXIS_LIMITS.get(axis, 10_064)):
                    raise self._damaged(f"{name} has shape {dataset.shape}")
        self._settled = bool(self.file["episodes/finished"][()].all())
        if not ((self.slots_done >= 0) & (self.slots_done <= self.sizes["T"])).all():
            raise self._damaged("slots_done is out of range")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @uninterrupted()
    def close(self) -> None:
        self.file.close()

    def __contains__(self, name: str) -> bool:
        return name in self.datasets

    @uninterrupted()
    def read(self, name: str, *index: Any) -> np.ndarray:
        """Part of a dataset, as in `read("users/rate_bps", episode, slice(0, 10))`."""
        if name not in self.datasets:
            raise InputError(f"{self.path} has no dataset {name}; it has {', '.join(self.datasets)}")
        if not self.file:
            raise InputError(f"{self.path} has been closed; call .load() on an array that must outlive its trace")
        try:
            # HDF5 breaks a dataset that is refreshed while it is open twice, so none is kept open. A finished run needs
            # no refresh, which leaves its `file` safe to use as well.
            dataset = self.file[name]
            if not self._settled:
                dataset.refresh()
            return dataset[index]
        except (OSError, RuntimeError) as error:
            raise self._damaged(error) from None

    def matching(self, name: str) -> list[str]:
        """The dataset of this name, or those of this group."""
        found = [key for key in self.datasets if name in (key, key.partition("/")[0])]
        if not found:
            group = name.partition("/")[0]
            near = [key for key in self.datasets if key.startswith(f"{group}/")]
            known = near or dict.fromkeys(key.partition("/")[0] for key in self.datasets)
            hint = "; run with --record channels" * (group == "channels" and not near)
            raise InputError(f"{self.path} has no {name!r}; it has {', '.join(known)}{hint}")
        return found

    @property
    def slots_done(self) -> np.ndarray:
        """[E]: the slots that each episode has recorded, read afresh each time."""
        return self.read("slots_done")

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario as it ran."""
        try:
            data = json.loads(self.attrs["scenario"])
        except (ValueError, TypeError, RecursionError) as error:
            raise self._damaged(f"its stored scenario is not JSON: {error}") from None
        scenario = validated(data, Places(f"{self.path} (its stored scenario)"), stored=True)
        return as_it_ran(scenario) if self.attrs["format_version"] == 1 else scenario

    @property
    def kinds(self) -> list[MessageKind]:
        """What `events/kind` indexes."""
        declared = [MessageKind(*kind) for kind in json.loads(self.attrs.get("message_kinds", _VERSION_1_KINDS))]
        return declared + [MessageKind.between_plug_ins(name) for name in self.names("messages") if name]

    @property
    def controllers(self) -> list[str]:
        """What `events/sender` indexes, for a command."""
        return json.loads(self.attrs["controllers"])

    def names(self, kind: str) -> list[str]:
        """The names of the "stations", "users", "uavs" or "surfaces"."""
        return self.texts(f"{kind}/name") if f"{kind}/name" in self else []

    def texts(self, name: str) -> list[str]:
        return [text.decode(errors="replace") for text in self.read(name).flat]

    def figures(self) -> dict[str, np.ndarray]:
        """Each figure of the finished episodes; NaN where it does not apply."""
        finished = self.read("episodes/finished") > 0
        return {
            name.partition("/")[2]: self.read(name)[finished] for name in self.datasets if name.startswith("summary/")
        }

    def units(self, group: str = "summary") -> dict[str, str]:
        """The unit of each dataset in a group; by default, of each figure."""
        start = f"{group}/"
        return {name.removeprefix(start): one.units for name, one in self.datasets.items() if name.startswith(start)}

    @property
    def own_datasets(self) -> list[str]:
        """The slot values of the user's metrics, and then the logs."""
        return [f"{group}/{name}" for group in ("metrics", "log") for name in self.units(group)]

    def require(self, episode: int, slot: int | None = None) -> int:
        """An episode's number of slots, or an InputError if it, or this slot of it, was not recorded."""
        done = self.slots_done
        if not 0 <= episode < len(done):
            raise InputError(f"{self.path} has episodes 0 to {len(done) - 1}, not {episode}")
        if not done[episode]:
            raise InputError(f"{self.path} holds no slot of episode {episode}")
        if not 0 <= (slot or 0) < done[episode]:
            raise InputError(f"episode {episode} of {self.path} has {done[episode]} slots, numbered from 0")
        return int(done[episode])

    def message_count(self, done: np.ndarray) -> int:
        """How many messages belong to the slots in `done` [E]. Those of the next block may be stored after them."""

        def beyond(row: int) -> bool:
            return bool(self.read("events/slot", row) >= done[self.read("events/episode", row)])

        count = int(self.read("events/count"))
        try:
            return bisect.bisect(range(count), False, key=beyond) if count and beyond(count - 1) else count
        except IndexError:
            raise self._damaged("its messages do not fit events/count or its episodes") from None

    def event_blocks(self, done: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
        """The messages of the slots in `done` [E], by dataset, in at least one block of bounded size."""
        count = self.message_count(done)
        for first in range(0, count or 1, _EVENT_ROWS):
            yield {name: self.read(name, slice(first, min(first + _EVENT_ROWS, count))) for name in EVENTS}

    def tracks(self) -> Tracks:
        """The stored movement, in place of the files that it came from."""
        wanted = [
            (kind, name)
            for kind in ("users", "stations", "uavs")
            for name, node in getattr(self.scenario, kind).items()
            if node.movement
        ]
        if not wanted:
            return {}
        owners, ids = np.array(self.texts("movement/owner")), np.array(self.texts("movement/id"))
        position_m, present = self.read("movement/position_m"), self.read("movement/present") > 0
        masks = {owner: owners == ".".join(owner) for owner in wanted}
        return {
            owner: Track(tuple(ids[mask].tolist()), position_m[:, mask], present[:, mask])
            for owner, mask in masks.items()
        }
