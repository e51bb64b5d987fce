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
from netsim.control.loading import file_hashes
from netsim.files import sha256
from netsim.network import Network
from netsim.trace.format import FIELDS, FORMAT_VERSION

# In a controller's label, a path opens the text or follows one of these words, and runs to the next option or label.
_ABSOLUTE = re.compile(r"(^|=\s*| \+ |replay of )((?:/|[A-Za-z]:[/\\]).*?)(?=,\s*\w+\s*=| \+ |$)")


@cache
def _versions() -> str:
    libraries = ("netsim-spectrum", "numpy", "scipy", "simpy", "h5py", "torch")
    return json.dumps({"python": platform.python_version()} | {name: version(name) for name in libraries})


def attributes(
    network: Network, assignments: Sequence[Assignment], label: str, seed: int, oracle: bool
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
        "controllers": json.dumps([_portable(label_of(assignment.controller)) for assignment in assignments]),
        "oracle": int(oracle),
        "seed": seed,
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
    return _relative(Path(value)) if is_file else value


def _portable(label: str) -> str:
    """A controller's name and options, without absolute paths."""

    def shortened(match: re.Match[str]) -> str:
        name = _relative(Path(match[2]))
        return match[1] + "./" * bool(re.fullmatch(r"[\w-]+", name)) + name  # a bare word is an installed controller

    return _ABSOLUTE.sub(shortened, label)


def _relative(path: Path) -> str:
    """From the working folder, or else the name alone: a trace is shared, and must not tell where its files were."""
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name


def constants(network: Network) -> dict[str, np.ndarray]:
    """The datasets that have no episode axis."""
    stations, users, tracks = network.stations, network.users, network.tracks
    values: dict[str, Any] = {
        f"{kind}/name": getattr(network, kind).names for kind in ("stations", "users", "uavs", "surfaces")
    }
    values |= {f"stations/{name}": getattr(stations, name) for name in ("primary", "max_power_w")}
    values |= {
        f"users/{name}": getattr(users, name) for name in ("station", "noise_w", "max_interference_w", "min_sinr")
    }
    if tracks:
        values["movement/owner"] = [".".join(owner) for owner, track in tracks.items() for _ in track.ids]
        values["movement/id"] = [node for track in tracks.values() for node in track.ids]
        for name in ("position_m", "present"):
            values[f"movement/{name}"] = np.concatenate([getattr(track, name) for track in tracks.values()], 1)
    return {
        name: np.char.encode(value, "utf-8") if FIELDS[name].dtype == "text" else np.asarray(value, FIELDS[name].dtype)
        for name, value in values.items()
        if len(value)
    }


def axis_sizes(network: Network, episodes: int) -> dict[str, int]:
    counts = {"S": network.stations, "U": network.users, "V": network.uavs, "R": network.surfaces}
    return {axis: len(members) for axis, members in counts.items()} | {
        "E": episodes,
        "T": network.slots,
        "N": network.elements,
        "D": network.subchannels,
        "L": network.layers,
        "A": network.antennas,
        "3": 3,
        "M": 0,
        "K": network.slots + 2,
        "X": sum(len(track.ids) for track in network.tracks.values()),
    }
