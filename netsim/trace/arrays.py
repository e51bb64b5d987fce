"""A trace's datasets as xarray objects that read from the file only when their values are used."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from netsim.trace.derived import station_roles, user_roles
from netsim.trace.format import AXES, EVENTS
from netsim.trace.selection import Selection

_NAMED = {"station": "stations", "user": "users", "uav": "uavs", "surface": "surfaces"}


class _OnDisk(BackendArray):
    def __init__(self, part: Selection, name: str, shape: tuple[int, ...]) -> None:
        self._part, self._name = part, name
        self.shape, self.dtype = shape, part.trace.datasets[name].dtype

    def __getitem__(self, key: Any) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._read)

    def __deepcopy__(self, _: object) -> "_OnDisk":
        return self  # it never changes, and an open file cannot be copied

    def _read(self, key: tuple) -> np.ndarray:
        # The file may have grown since, so every slice gets an end.
        key = tuple(slice(*k.indices(n)) if isinstance(k, slice) else k for k, n in zip(key, self.shape, strict=True))
        return self._part.read(self._name, *key)


def labelled(part: Selection, name: str) -> xr.DataArray | xr.Dataset:
    """One dataset, or a whole group."""
    names, trace = part.trace.matching(name), part.trace
    messages = trace.message_count(part.done) if set(names) & set(EVENTS) else 0
    variables = {key.rpartition("/")[2]: _variable(part, key, messages) for key in names}
    if name.partition("/")[0] in ("log", "metrics"):  # a user's name must not take the place of a coordinate
        variables = {
            key + "_" * (key in ("episode", "slots_done", "slot", "time_s")): x for key, x in variables.items()
        }
    dimensions = {dimension for variable in variables.values() for dimension in variable.dims}
    coordinates = {key: value for key, value in _coordinates(part).items() if value[0] in dimensions}
    facts = {"scenario": trace.scenario.name, "controller": trace.attrs["controller"], "seed": trace.attrs["seed"]}
    if name == "events":
        facts["kinds"] = tuple(kind.name for kind in trace.kinds)
    # A group's own names and labels, such as events/slot or users/station, are not shadowed.
    dataset = xr.Dataset(variables, {key: coordinates[key] for key in coordinates if key not in variables}, facts)
    return dataset[next(iter(variables))] if names == [name] else dataset


def _variable(part: Selection, name: str, messages: int) -> xr.Variable:
    axes, _, dtype, units, _ = stored = part.trace.datasets[name]
    dimensions = stored.dimensions
    if dtype.kind == "S":
        return xr.Variable(dimensions, np.reshape(part.trace.texts(name), stored.shape))
    on_disk = _OnDisk(part, name, (messages,) if axes == "M" else part.shape(name))
    lazy: Any = indexing.LazilyIndexedArray(on_disk)
    return xr.Variable(dimensions, indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy)), {"units": units})


def _coordinates(part: Selection) -> dict[str, tuple]:
    trace = part.trace
    coordinates: dict[str, tuple] = {AXES[axis]: (AXES[axis], np.arange(trace.sizes.get(axis, 0))) for axis in "NDLA"}
    coordinates |= {axis: (axis, trace.names(kind)) for axis, kind in _NAMED.items()}
    return coordinates | {
        "episode": ("episode", np.arange(len(part.episodes))),
        "slots_done": ("episode", part.done[: len(part.episodes)]),
        "slot": ("slot", np.arange(len(part.slots))),
        "time_s": ("slot", part.time_s, {"units": "s"}),
        "role": ("user", user_roles(trace)),
        "station_role": ("station", station_roles(trace)),
        "xyz": ("xyz", ["x", "y", "z"]),
    }
