"""The training folder: its names, and the rules for starting or resuming in one. Nothing here imports torch."""

import inspect
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from netsim.control.loading import MANIFEST, registered
from netsim.errors import InputError
from netsim.files import atomic
from netsim.learning.curves import CURVES_FILE
from netsim.learning.learner import Learner
from netsim.locks import LOCK, lock_folder
from netsim.scenario.migration import same_file_today

RECORD, STATE, BEST, LATEST = "training.json", "state.pt", "best.pt", "latest.pt"
FOLDER_VERSION = 2
_LEFTOVERS = ".*.part.*"


def read_record(folder: str | Path) -> dict[str, Any]:
    """The settings, the commands and the budget spent, from training.json."""
    try:
        record = json.loads(Path(folder, RECORD).read_bytes())
        version = int(record["netsim_training"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} is not a training folder: cannot read {RECORD}") from None
    if version > FOLDER_VERSION:
        raise InputError(f"{folder}: version {version} is newer than this netsim reads; upgrade netsim")
    return record


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2) + "\n")


def earlier_record(folder: Path, settings: dict[str, Any], resume: bool, force: bool) -> dict[str, Any] | None:
    """The record to go on from, or None for a new start. Changes nothing, and refuses what would lose work."""
    if resume and force:
        raise InputError("--resume continues a training and --force replaces it; give one of them")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder name")
    if force or not set(folder.glob("*")) - {*folder.glob(f"{LOCK}*"), *folder.glob(_LEFTOVERS)}:
        return None
    if not resume:
        choice = "--resume to continue it or " * (folder / RECORD).exists()
        raise InputError(f"{folder} exists; choose another name, or pass {choice}--force to replace it")
    record = read_record(folder)
    if record.get("spent") and not (folder / STATE).exists():
        raise InputError(f"cannot resume {folder}: {STATE} is missing, and starting again would replace its weights")
    today = json.loads(json.dumps(settings))
    stored = record.get("settings")
    if record["netsim_training"] == 1 and isinstance(stored, dict):
        with suppress(KeyError, ValueError):  # a damaged record then shows as a difference
            stored = stored | {"scenario": same_file_today(stored["scenario"], today["scenario"])}
    for key, before, now in _differences(stored, today):
        raise InputError(f"cannot resume {folder} with other settings: {key} was {before}, and is now {now}")
    return record


def _differences(before: Any, now: Any, key: str = "") -> Iterator[tuple[str, str, str]]:
    if isinstance(before, dict) and isinstance(now, dict):
        for name in before | now:
            yield from _differences(before.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif before != now:
        was, is_now = ("not given" if value is None else json.dumps(value) for value in (before, now))
        yield key, was, is_now


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder for one trainer, and clear what a killed one left."""
    with lock_folder(folder, f"{folder} is in use by another training"):
        for leftover in folder.glob(_LEFTOVERS):
            leftover.unlink()
        yield


def begin(folder: Path, record: dict[str, Any], learner: Learner) -> None:
    """Remove an earlier training's results, and nothing else, and say what the new one is."""
    for name in (STATE, MANIFEST, BEST, LATEST, CURVES_FILE):
        (folder / name).unlink(missing_ok=True)
    write_json(folder / RECORD, record)
    copy_source(learner, folder)


def own_file(plug_in: object) -> Path | None:
    """A learner's or a metric's file, if it cannot be imported by name."""
    source = getattr(inspect.getmodule(type(plug_in)), "__file__", None)
    loose = type(plug_in).__module__.startswith(("__main__", "netsim_plugin_"))
    return Path(source) if source and loose else None


def controller_name(learner: Learner) -> str:
    """How the folder's manifest names the controller."""
    trains, module, source = getattr(learner, "trains", None), inspect.getmodule(type(learner)), own_file(learner)
    if isinstance(trains, str) and (trains in registered() or ":" in trains):
        return trains
    if module is None or not isinstance(trains, str) or not hasattr(module, trains):
        raise InputError(
            f"{type(learner).__name__}.trains must name a registered controller or a class in the same file, "
            f"not {trains!r}"
        )
    return f"{source.name if source else module.__name__}:{trains}"


def copy_source(learner: Learner, folder: Path) -> None:
    if source := own_file(learner):
        with atomic(folder / source.name) as temporary:
            shutil.copyfile(source, temporary)
