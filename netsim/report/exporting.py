"""A trace for other tools: one table as CSV, or the arrays as a MATLAB file."""

import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.files import atomic, claim, writing
from netsim.sheets import write_csv
from netsim.trace import Trace
from netsim.trace.format import EVENTS
from netsim.trace.selection import ALL, Selection, select

MAX_MAT_BYTES = 2**29  # a MAT-file is put together in memory


def export(
    trace: str | Path,
    output: str | Path,
    *,
    table: str | None = None,
    only: Sequence[str] = (),
    episode: int | None = None,
    slots: slice = ALL,
    force: bool = False,
) -> Path:
    """Write `table` ("slots" by default) to a .csv file, or the groups and datasets in `only` to a .mat file."""
    suffix = Path(output).suffix.lower()
    if suffix not in (".csv", ".mat"):
        raise InputError(f"{output}: an export's name ends in .csv or .mat")
    if (suffix == ".csv" and only) or (suffix == ".mat" and table):
        raise InputError("--table chooses what a .csv file holds, and --only what a .mat file holds")
    with Trace(trace) as opened, writing(path := claim(output, force, [trace])):
        if suffix == ".mat":
            _write_mat(select(opened, episode, slots), only, path)
        else:
            frames = opened.frames(table or "slots", episode, slots)
            first = next(frames)
            # Flags become 0 and 1, which every tool reads as such.
            flags = dict.fromkeys(first.select_dtypes(bool), int)
            rows = (
                frame.astype(flags).itertuples(index=False, name=None) for frame in itertools.chain([first], frames)
            )
            write_csv(path, list(first), itertools.chain.from_iterable(rows))
    return path


def _write_mat(part: Selection, only: Sequence[str], path: Path) -> None:
    from scipy.io import savemat

    trace = part.trace
    wanted = [name for group in only for name in trace.matching(group)]
    wanted = wanted or [name for name in trace.datasets if not name.startswith(("commands/", "movement/"))]
    labels = ["slots_done", *(name for name in trace.datasets if name.endswith("/name"))]
    names = [name for name in dict.fromkeys([*labels, *wanted]) if name != "events/count"]
    events = [name for name in names if name in EVENTS]
    messages = sum(len(block["kind"]) for block in part.messages()) if events else 0
    size = sum(
        (messages if name in events else math.prod(part.shape(name))) * trace.datasets[name].dtype.itemsize
        for name in names
    )
    if size > MAX_MAT_BYTES:
        raise InputError(
            f"these arrays take {size / 2**20:,.0f} MiB, and a .mat export holds {MAX_MAT_BYTES / 2**20:,.0f} MiB; "
            "choose less with --only, --episode or --slots, or read the trace itself with MATLAB's h5read"
        )

    content: dict[str, Any] = {
        "info": trace.attrs
        | {
            "controllers": np.array(trace.controllers, object),
            "kinds": np.array([kind.name for kind in trace.kinds], object),
        },
        "episode": np.arange(part.episodes.start, part.episodes.stop),
        "slot": np.arange(part.slots.start, part.slots.stop),
        "time_s": part.time_s,
    }
    for name, field in _fields(names).items():
        stored = trace.datasets[name]
        if name in events:
            values = np.concatenate([block[name.partition("/")[2]] for block in part.messages()])
        else:
            values = np.array(trace.texts(name), object) if stored.dtype.kind == "S" else part.read(name)
        _put(content, field, values)
        _put(content, f"units/{field}", stored.units)
        _put(content, f"dims/{field}", " ".join(stored.dimensions))
    with atomic(path) as temporary:
        savemat(temporary, content, appendmat=False, long_field_names=True, oned_as="column")


def _fields(names: list[str]) -> dict[str, str]:
    """The datasets' names as MATLAB takes them: a letter, then up to 62 letters, digits and underscores."""
    fields: dict[str, str] = {}
    for name in names:
        group, slash, leaf = name.rpartition("/")
        plain = re.sub(r"^_", "x_", re.sub(r"\W", "_", leaf, flags=re.ASCII))
        choices = (plain[:63] if number == 1 else f"{plain[:58]}_{number}" for number in itertools.count(1))
        taken = {*names, *fields.values()} - {name}
        fields[name] = next(field for choice in choices if (field := group + slash + choice) not in taken)
    return fields


def _put(structs: dict[str, Any], name: str, value: Any) -> None:
    *groups, leaf = name.split("/")
    for group in groups:
        structs = structs.setdefault(group, {})
    structs[leaf] = value
