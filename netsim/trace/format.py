"""Format version 1: every dataset's axes, type and unit."""

import math
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from netsim.engine.totals import FIGURES
from netsim.scenario.draws import Purpose, Seeds

FORMAT_VERSION = 1
AXES = {
    "E": "episode",
    "T": "slot",
    "S": "station",
    "U": "user",
    "V": "uav",
    "R": "surface",
    "N": "element",
    "D": "subchannel",
    "L": "layer",
    "A": "antenna",
    "3": "xyz",
    "M": "events/message",
    "K": "movement/sample",
    "X": "movement/node",
}
NOT_SENT, AS_APPLIED, AS_STORED = range(3)  # the values of commands/flight, commands/surface and commands/radio
APPLIED = {
    "acceleration_mps2": "uavs/acceleration_mps2",
    "coefficients": "surfaces/coefficients",
    "schedule": "radio/schedule",
    "beams": "radio/beams",
}


class Field(NamedTuple):
    axes: str
    dtype: str  # "real" and "complex" follow the scenario's precision
    units: str = "1"
    fill: float = 0


def unit_of(figure: str) -> str:
    units = {"_bit_per_j": "bit/J", "_bps": "bit/s", "_j": "J", "_m": "m", "_s": "s"}
    return next((unit for suffix, unit in units.items() if figure.endswith(suffix)), "1")


FIELDS = {
    "slots_done": Field("E", "i8"),
    "episodes/finished": Field("E", "u1"),
    "episodes/draws_checksum": Field("E", "u4"),
    "stations/name": Field("S", "text"),
    "stations/primary": Field("S", "u1"),
    "stations/max_power_w": Field("S", "f8", "W"),
    "stations/position_m": Field("ETS3", "f8", "m"),
    "stations/consumed_w": Field("ETS", "f8", "W"),
    "users/name": Field("U", "text"),
    "users/station": Field("U", "i4"),
    "users/noise_w": Field("U", "f8", "W"),
    "users/max_interference_w": Field("U", "f8", "W"),
    "users/min_sinr": Field("U", "f8"),
    "users/position_m": Field("ETU3", "f8", "m"),
    "users/present": Field("ETU", "u1"),
    "users/active": Field("ETU", "u1"),
    "uavs/name": Field("V", "text"),
    "uavs/position_m": Field("ETV3", "f8", "m"),
    "uavs/velocity_mps": Field("ETV3", "f8", "m/s"),
    "uavs/acceleration_mps2": Field("ETV3", "f8", "m/s^2"),
    "uavs/power_w": Field("ETV", "f8", "W"),
    "uavs/mechanical_power_w": Field("ETV", "f8", "W"),
    "surfaces/name": Field("R", "text"),
    "surfaces/position_m": Field("ETR3", "f8", "m"),
    "surfaces/coefficients": Field("ETRN", "complex"),
    "channels/effective": Field("ETSUDA", "complex"),
    "radio/schedule": Field("ETSDL", "i2", fill=-1),
    "radio/beams": Field("ETSDLA", "complex", "W^0.5"),
    "users/rate_bps": Field("ETU", "f8", "bit/s"),
    "radio/sinr": Field("ETSDL", "real"),
    "radio/secondary_interference_w": Field("ETSDL", "real", "W"),
    "primary/transmissions": Field("ET", "i4"),
    "primary/violations": Field("ET", "i4"),
    "traffic/queue_bits": Field("ETU", "f8", "bit"),
    "traffic/delivered_bits": Field("ETU", "f8", "bit"),
    "traffic/dropped_packets": Field("ETU", "i8"),
    "traffic/delay_s": Field("ETU", "f8", "s"),
    "control/cuts": Field("ET", "i4"),
    "control/decision_time_s": Field("ET", "f8", "s"),
    "commands/flight": Field("ETV", "u1"),
    "commands/surface": Field("ETR", "u1"),
    "commands/radio": Field("ETS", "u1"),
    "commands/acceleration_mps2": Field("ETV3", "f8", "m/s^2"),
    "commands/coefficients": Field("ETRN", "complex"),
    "commands/schedule": Field("ETSDL", "i2"),
    "commands/beams": Field("ETSDLA", "complex", "W^0.5"),
    "events/count": Field("", "i8"),
    "events/episode": Field("M", "i4"),
    "events/slot": Field("M", "i4"),
    "events/kind": Field("M", "u1"),
    "events/sender": Field("M", "i2"),
    "events/receiver": Field("M", "i2"),
    "events/sent_ns": Field("M", "i8", "ns"),
    "events/arrived_ns": Field("M", "i8", "ns"),
    "movement/owner": Field("X", "text"),
    "movement/id": Field("X", "text"),
    "movement/position_m": Field("KX3", "f8", "m"),
    "movement/present": Field("KX", "u1"),
} | {f"summary/{figure}": Field("E", "f8", unit_of(figure), math.nan) for figure in FIGURES}
EVENTS = [name for name, field in FIELDS.items() if field.axes == "M"]
_CHUNK_BYTES = 2**16


def draws_checksum(seed: int, episode: int) -> int:
    """A fingerprint of an episode's first random numbers."""
    return zlib.crc32(Seeds(seed, episode).draws(Purpose.FADING).words(16).astype("<u4").tobytes())


def create_file(path: Path, attributes: dict[str, Any], sizes: dict[str, int], types: dict[str, np.dtype]) -> h5py.File:
    """A trace with every dataset in `types` in place, and nothing written. Unwritten chunks take no space."""
    # This format version is what lets a killed writer lose nothing that it had flushed. Without a chunk cache, a
    # block goes straight to the file and memory stays flat.
    file = h5py.File(path, "w", libver=("v110", "v110"), rdcc_nbytes=0)
    file.attrs.update(attributes)
    scales = {}
    for axis in dict.fromkeys("".join(FIELDS[name].axes for name in types)):
        labels = (
            np.array([b"x", b"y", b"z"]) if axis == "3" else np.arange(sizes[axis], dtype="i8" if axis == "M" else "i4")
        )
        growing = {"maxshape": (None,), "chunks": (2048,)} if axis == "M" else {}
        scales[axis] = file.create_dataset(AXES[axis], data=labels, **growing)
        scales[axis].make_scale(AXES[axis].rpartition("/")[2])
        scales[axis].attrs["units"] = np.bytes_("1")
    for name, dtype in types.items():
        axes, _, units, fill = FIELDS[name]
        shape = tuple(sizes[axis] for axis in axes)
        options: dict[str, Any] = {"fillvalue": fill} if fill else {}
        if axes == "M":
            options |= {"maxshape": (None,), "chunks": (2048,)}
        elif axes.startswith("E"):
            options["chunks"] = _chunks(shape, dtype.itemsize)
        dataset = file.create_dataset(name, shape, dtype, **options)
        dataset.attrs["units"] = units
        for position, axis in enumerate(axes):
            h5py.h5ds.attach_scale(dataset.id, scales[axis].id, position)
    return file


def _chunks(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    if len(shape) == 1:
        return (min(shape[0], 512),)
    rows = max(1, _CHUNK_BYTES // (math.prod(shape[2:]) * itemsize))
    slots = math.ceil(shape[1] / math.ceil(shape[1] / rows))  # equal parts, so that the last wastes little
    return min(shape[0], max(1, rows // shape[1])), slots, *shape[2:]


def append_events(file: h5py.File, first: int, columns: dict[str, np.ndarray]) -> None:
    end = first + len(columns["events/kind"])
    for name, values in (columns | {AXES["M"]: np.arange(first, end)}).items():
        file[name].resize((end,))
        file[name][first:end] = values
