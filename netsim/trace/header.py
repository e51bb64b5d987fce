"""What a trace holds before its first slot."""

import json
import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from netsim.control.assignment import Assignment
from netsim.control.controller import label_of
from netsim.control.loading import file_hashes
from netsim.files import sha256
from netsim.network import Network
from netsim.trace.format import FIELDS, FORMAT_VERSION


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
    return {
        "format_version": FORMAT_VERSION,
        "scenario": scenario.model_dump_json(exclude_none=True),
        "controller": label,
        "controllers": json.dumps([label_of(assignment.controller) for assignment in assignments]),
        "oracle": int(oracle),
        "seed": seed,
        "slot_s": scenario.time.slot_s,
        "subchannel_hz": scenario.spectrum.subchannel_hz,
        "data_fraction": network.timing.data_fraction,
        "versions": _versions(),
        "hashes": json.dumps(hashes),
    }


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
