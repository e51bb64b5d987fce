"""Learning curves, in HDF5 and for TensorBoard. Nothing here imports torch."""

import io
import math
import time
from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np

from netsim.errors import InputError
from netsim.files import atomic
from netsim.interrupts import uninterrupted
from netsim.trace.opening import open_hdf5

CURVES_FILE = "curves.h5"
CURVES_VERSION = 1
COUNTERS = ("step", "episodes", "slots", "wall_s", "cpu_s")


@uninterrupted()
def read_curves(folder: str | Path) -> dict[str, dict[str, np.ndarray]]:
    """{"train": {name: [step]}, "evaluation": {name: [evaluation]}} from a training folder, or its curves.h5."""
    path = Path(folder, CURVES_FILE) if Path(folder).is_dir() else Path(folder)
    try:
        with open_hdf5(path) as file:
            version = int(file.attrs["netsim_curves"])
            curves = {group: {name: data[()] for name, data in file[group].items()} for group in Curves.GROUPS}
    except (OSError, KeyError):
        raise InputError(f"{folder}: no learning curves here; expected a folder made by `netsim train`") from None
    if version > CURVES_VERSION:
        raise InputError(f"{path}: curves version {version} is newer than this netsim reads; upgrade netsim")
    return curves


@uninterrupted()
def read_units(folder: str | Path) -> dict[str, str]:
    """The declared units of the evaluated figures in a training folder whose curves can be read."""
    with open_hdf5(Path(folder, CURVES_FILE)) as file:
        return {name: data.attrs["units"] for name, data in file["evaluation"].items() if "units" in data.attrs}


class Curves:
    """Columns that grow by a row at a time, with NaN where a row lacks a name."""

    GROUPS = ("train", "evaluation")

    def __init__(self, columns: dict[str, dict[str, list[float]]] | None = None) -> None:
        self.columns = columns or {group: {name: [] for name in COUNTERS} for group in self.GROUPS}
        self._on_board: dict[str, int] = {}  # rows already written for TensorBoard

    def add(self, group: str, counters: Mapping[str, float], values: Mapping[str, float]) -> None:
        columns = self.columns[group]
        rows = len(columns["step"])
        row = {"learner_" * (name in COUNTERS) + name.replace("/", "_"): value for name, value in values.items()}
        row |= counters
        for name in row:
            if name not in columns:
                columns[name] = [math.nan] * rows
        for name, column in columns.items():
            column.append(float(row.get(name, math.nan)))

    def last(self, group: str, name: str) -> float:
        column = self.columns[group].get(name)
        return column[-1] if column else math.nan

    @uninterrupted()
    def write(self, folder: Path, attributes: Mapping[str, str], units: Mapping[str, str] | None = None) -> None:
        """`units` are those of the evaluated figures."""
        content = io.BytesIO()
        with h5py.File(content, "w", track_order=True) as file:
            file.attrs.update(attributes, netsim_curves=CURVES_VERSION)
            for name, columns in self.columns.items():
                group = file.create_group(name, track_order=True)
                for key, column in columns.items():
                    data = group.create_dataset(key, data=np.array(column, int if key in COUNTERS[:3] else float))
                    if name == "evaluation" and units and key in units:
                        data.attrs["units"] = units[key]
                    if key == "step":
                        data.make_scale("step")
                    else:
                        data.dims[0].attach_scale(group["step"])
        with atomic(folder / CURVES_FILE) as temporary:
            temporary.write_bytes(content.getvalue())
        self._write_board(folder / "tensorboard" / "events.out.tfevents.netsim")

    def _write_board(self, path: Path) -> None:
        """Append the new rows. The first call starts the file again, which drops whatever a kill left in it."""
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        path.parent.mkdir(exist_ok=True)
        began_s = time.time() - np.nan_to_num(self.last("train", "wall_s"))
        with path.open("ab" if self._on_board else "wb") as file:
            writer = RecordWriter(file)
            if not self._on_board:
                writer.write(Event(wall_time=began_s, file_version="brain.Event:2").SerializeToString())
            for group, columns in self.columns.items():
                for row in range(self._on_board.get(group, 0), len(columns["step"])):
                    event = Event(wall_time=began_s + columns["wall_s"][row], step=int(columns["step"][row]))
                    for name, column in columns.items():
                        if name not in COUNTERS and not math.isnan(column[row]):
                            event.summary.value.add(tag=f"{group}/{name}", simple_value=column[row])
                    writer.write(event.SerializeToString())
                self._on_board[group] = len(columns["step"])
