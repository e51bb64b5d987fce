"""What a trace holds before its first slot."""

import json
import os
import platform
import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from netsim.control.assignment import Assignment
from netsim.control.controller import label_of
from netsim.control.dataset import Dataset, axis_sizes
from netsim.control.loading import file_hashes
from netsim.files import portable_name, sha256
from netsim.network import Network
from netsim.trace.format import FORMAT_VERSION, MAX_KINDS

# In a controller's label, a path opens the text or follows one of these words, and runs to the next option or label.
_ABSOLUTE = re.compile(r"(^|=\s*| \+ |replay of )((?:/|[A-Za-z]:[/\\]).*?)(?=,\s*\w+\s*=| \+ |$)")


@cache
def _versions() -> str:
    libraries = ("netsim-spectrum", "numba", "numpy", "scipy", "simpy", "h5py", "torch")
    return json.dumps({"python": platform.python_version()} | {name: version(name) for name in libraries})


def attributes(
    network: Network, assignments: Sequence[Assignment], label: str, earlier_controllers: Sequence[str]
) -> dict[str, Any]:
    scenario = network.scenario
    hashes = {path.name: sha256(path) for path in network.model_files}
    for assignment in assignments:
        hashes |= file_hashes(assignment.controller)
    stored = _portable_values(json.loads(scenario.model_dump_json(exclude_none=True)))
    return {
        "format_version": FORMAT_VERSION,
        "scenario": json.dumps(stored, ensure_ascii=False, separators=(",", ":")),
        "controller": _portable(label),
        "controllers": json.dumps(
            [*(_portable(label_of(one.controller)) for one in assignments), *earlier_controllers]
        ),
        "slot_s": scenario.time.slot_s,
        "subchannel_hz": scenario.spectrum.subchannel_hz,
        "data_fraction": network.timing.data_fraction,
        "versions": _versions(),
        "hashes": json.dumps(hashes),
    }


def _portable_values(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _portable_values(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_portable_values(item, key) for item in value]
    if not isinstance(value, str) or key in ("name", "description"):
        return value
    if key == "controller":
        return _portable(value)
    # A model's own option may name a file too.
    is_file = os.path.isabs(value) and (key in ("path", "model") or os.path.exists(value))
    return portable_name(Path(value)) if is_file else value


def _portable(label: str) -> str:
    """A controller's name and options, without absolute paths."""

    def shortened(match: re.Match[str]) -> str:
        name = portable_name(Path(match[2]))
        return match[1] + "./" * bool(re.fullmatch(r"[\w-]+", name)) + name  # a bare word is an installed controller

    return _ABSOLUTE.sub(shortened, label)


def constants(network: Network) -> dict[str, tuple[Dataset, Any]]:
    """The datasets that have no episode axis, with their values."""
    stations, users, tracks = network.stations, network.users, network.tracks
    named = {"stations": "S", "users": "U", "uavs": "V", "surfaces": "R"}
    values = {f"{kind}/name": _text(axis, getattr(network, kind).names) for kind, axis in named.items()} | {
        "stations/primary": (Dataset("S", "u1"), stations.primary),
        "stations/jammer": (Dataset("S", "u1"), stations.jammer),
        "stations/max_power_w": (Dataset("S", "f8", "W"), stations.max_power_w),
        "users/station": (Dataset("U", "i4"), users.home),
        "users/noise_w": (Dataset("U", "f8", "W"), users.noise_w),
        "users/max_interference_w": (Dataset("U", "f8", "W"), users.max_interference_w),
        "users/min_sinr": (Dataset("U", "f8"), users.min_sinr),
    }
    if network.surfaces.any_two_sided:
        values["surfaces/sides"] = Dataset("R", "u1"), network.surfaces.sides
    if tracks:
        values["movement/owner"] = _text("X", [".".join(owner) for owner, track in tracks.items() for _ in track.ids])
        values["movement/id"] = _text("X", [node for track in tracks.values() for node in track.ids])
        for name, dataset in (("position_m", Dataset("KX3", "f8", "m")), ("present", Dataset("KX", "u1"))):
            values[f"movement/{name}"] = dataset, np.concatenate([getattr(one, name) for one in tracks.values()], 1)
    for name, array in network.channel_file.constants.items() if network.channel_file else ():
        values[f"channels/{name}"] = Dataset("F", array.dtype.str, shape=array.shape), array[None]
    return {name: constant for name, constant in values.items() if len(constant[1])}


def _text(axis: str, texts: list[str]) -> tuple[Dataset, Any]:
    encoded = np.array([text.encode() for text in texts], "S")
    return Dataset(axis, encoded.dtype.str), encoded


def file_sizes(network: Network, episodes: int) -> dict[str, int]:
    """Of every axis."""
    nodes = sum(len(track.ids) for track in network.tracks.values())
    return axis_sizes(network) | {
        "E": episodes,
        "T": network.slots,
        "M": 0,
        "K": network.slots + 2,
        "X": nodes,
        "C": MAX_KINDS,
        "F": 1,
    }
