"""A sweep's folder: its manifest, its table, and a record of each finished task."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from netsim.errors import InputError
from netsim.files import atomic
from netsim.locks import lock_folder
from netsim.running.result import MARKS, merged_units
from netsim.sheets import sheet_text, write_csv
from netsim.study.results import Results, Run, as_cell, columns, episode_table, figures_in, labelled
from netsim.trace import Trace
from netsim.trace.completion import completed

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
MANIFEST, TABLE = "sweep.json", "results.csv"
CELLS, TRACES, TRAINING = "cells", "traces", "training"


@dataclass(frozen=True)
class Sweep(Results):
    """The Results of a sweep, with its folder."""

    folder: Path  #: where it is stored
    manifest: dict[str, Any]  #: the contents of sweep.json

    @property
    def failures(self) -> list[dict[str, Any]]:
        """The manifest's entries for the trainings and cells that failed."""
        return [entry for entry in self.manifest["trainings"] + self.manifest["cells"] if entry["status"] == "failed"]

    def trainings(self, where: Mapping[str, Any] | None = None) -> dict[str, list[Path]]:
        """The finished training folders of each method, which differ only in seed.

        A method trained at each point has an entry for each that has the values in `where`, named by its other values.
        """
        where = where or {}
        folders: dict[str, list[Path]] = {}
        for entry in self.manifest["trainings"]:
            values = entry["values"]
            if entry["status"] == "done" and all(where.get(key, value) == value for key, value in values.items()):
                label = labelled(entry["controller"], {key: values[key] for key in values if key not in where})
                folders.setdefault(label, []).append(self.folder / entry["folder"])
        return folders


def open_sweep(folder: str | Path) -> Sweep:
    """Read the folder of a sweep, a study or a kept comparison, without running anything."""
    import pandas as pd

    folder = Path(folder)
    manifest = _manifest(folder)
    try:
        values = (pair for cell in manifest["cells"] for pair in cell["values"].items())
        worded = {key for key, value in values if isinstance(as_cell(value), str)}  # or pandas would guess at `true`
        figures = figures_in(pd.read_csv(folder / TABLE, nrows=0))
        frame = pd.read_csv(
            folder / TABLE,
            converters=dict.fromkeys(("cell", "controller", "training", "trace", *worded), sheet_text),
            keep_default_na=False,
            na_values={name: [""] for name in figures},
        )
        frame = frame.assign(**{mark: 0 for mark in MARKS if mark not in frame})  # release 0.1.0 recorded only `oracle`
        frame = frame[columns(manifest["keys"], figures)].astype(dict.fromkeys(figures, float))
        if figures and "completed" not in figures:
            frame.insert(len(frame.columns) - 1, "completed", _completed(frame, folder))
        frame.attrs["units"] = dict(manifest.get("units", {}))
        return Sweep(manifest["scenario"], manifest["keys"], frame, folder, manifest)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder}: cannot read {TABLE} ({error}); running the sweep again rewrites it") from None


def _completed(frame: "pd.DataFrame", folder: Path) -> np.ndarray:
    """For a table of release 0.1.0. Only a flight can fail, and only its trace says what it had to do."""
    values = np.where(frame["energy_j"].isna(), 1.0, np.nan)
    for name, rows in frame[np.isnan(values)].groupby("trace"):
        with suppress(InputError), Trace(folder / name) as trace:
            values[rows.index] = completed(trace)[rows["episode"]]
    return values


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = int(manifest["format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a sweep's folder: cannot read {MANIFEST} ({error})") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder}: sweep format {version} is newer than this netsim reads; upgrade netsim")
    return manifest


@contextmanager
def occupied(folder: Path, force: bool) -> Iterator[None]:
    """Keep other sweeps out of a folder that is new, empty or a sweep's, and clear what a killed one left."""
    if (folder / MANIFEST).exists() and not force:
        _manifest(folder)
    elif any(not path.name.startswith(".") for path in folder.glob("*")) and not force:
        raise InputError(f"{folder} holds other files; choose another folder, or pass --force to write there")
    with lock_folder(folder, f"another sweep is running in {folder}"):
        for part in (".", CELLS, TRACES):
            for leftover in (folder / part).glob(".*.[0-9]*.part.*"):
                leftover.unlink()
        yield


def write_json(path: Path, content: dict[str, Any], indent: int | None = None) -> None:
    path.parent.mkdir(exist_ok=True)
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(content, indent=indent))


def finished(folder: Path, record: str) -> dict[str, Any] | None:
    """A task's record, if it and the files that it lists are whole."""
    try:
        content = json.loads((folder / record).read_bytes())
        whole = all((folder / name).stat().st_size == size for name, size in content["files"].items())
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return content if whole else None


def write_index(folder: Path, manifest: dict[str, Any]) -> None:
    """The manifest, and the table of its finished cells."""
    runs, units = [], []
    for cell in manifest["cells"]:
        if cell["status"] == "done" and (record := finished(folder, f"{CELLS}/{cell['id']}.json")):
            figures = {name: np.array(values, float) for name, values in record["figures"].items()}
            trace = next(iter(record["files"]), "")
            runs.append(Run(cell, {mark: record.get(mark, False) for mark in MARKS}, figures, trace))
            units.append(record["units"])
    write_json(folder / MANIFEST, {"format_version": FORMAT_VERSION, "units": merged_units(units)} | manifest, indent=1)
    write_csv(folder / TABLE, *episode_table(manifest["keys"], runs))


def prune(folder: Path, manifest: dict[str, Any]) -> None:
    """Delete the finished cells and trainings that the manifest does not list."""
    wanted = {entry["id"] for entry in manifest["cells"] + manifest["trainings"]}
    for record in [*(folder / CELLS).glob("*.json"), *(folder / TRAINING).glob("*.json")]:
        if record.stem not in wanted and finished(folder, str(record.relative_to(folder))):
            (folder / TRACES / f"{record.stem}.h5").unlink(missing_ok=True)
            shutil.rmtree(folder / TRAINING / record.stem, ignore_errors=True)
            record.unlink()
