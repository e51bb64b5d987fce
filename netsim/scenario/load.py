"""From a name, file or mapping, with overrides, to a validated Scenario."""

import difflib
import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from netsim.errors import InputError
from netsim.scenario.base import OwnModel
from netsim.scenario.channel_file import with_places
from netsim.scenario.checks import check, check_sense
from netsim.scenario.explain import explain, require_key
from netsim.scenario.schema import Key, Places, Scenario
from netsim.scenario.yamlfile import parse_yaml, read_yaml

ScenarioSource: TypeAlias = str | Path | Mapping[str, Any] | Scenario
Overrides: TypeAlias = Mapping[str, Any] | Iterable[str]
_NAMED = ("stations", "users", "uavs", "surfaces")
MODEL_KEYS = ("path_loss", "mobility", "traffic", "activity", "airframe", "link", "correlation")
PLUG_IN_KEYS = ("metrics", "nodes")


def shipped() -> dict[str, Path]:
    """The scenario files that come with netsim, by name."""
    folder = Path(str(files("netsim_scenarios")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda path: path.stem)}


def find_scenario(name: str | Path, beside: Path = Path()) -> Path:
    """A shipped name, or else a path."""
    known = shipped()
    if str(name) in known:
        return known[str(name)]
    if (beside / name).is_file():
        return beside / name
    close = difflib.get_close_matches(str(name).lower(), known, 1)
    hint = f"did you mean {close[0]}?" if close else f"shipped: {', '.join(known)}"
    raise InputError(f"{name}: no such file or shipped scenario; {hint}")


def parse_value(text: str) -> Any:
    """A value typed on the command line, read as it would be in a file."""
    return parse_yaml(text, f"the value {text!r}")[0]


def load_scenario(source: ScenarioSource, overrides: Overrides = ()) -> Scenario:
    """Read and validate a scenario. `overrides` maps dotted keys to values, or lists `KEY=VALUE` texts."""
    changes = dict(overrides) if isinstance(overrides, Mapping) else dict(map(parse_setting, overrides))
    if isinstance(source, Scenario):
        if not changes:
            return source
        data, places = source.model_dump(mode="json", exclude_none=True), Places(source.name, files=source.files)
    elif isinstance(source, Mapping):
        places = Places()
        data = _extended(dict(source), Path(), places, ())
    else:
        path = find_scenario(source)
        places = Places(str(path))
        data = _read(path, places, ())
    new_entries = {}
    for dotted, value in changes.items():
        keys = tuple(dotted.split("."))
        if (
            len(keys) > 2
            and keys[0] in _NAMED
            and isinstance(entries := data.get(keys[0], {}), dict)
            and keys[1] not in entries
        ):
            new_entries[f"{keys[0]}.{keys[1]}"] = ", ".join(entries) or "none"
        for size in range(1, len(keys)):
            places.lines.setdefault(keys[:size], f"--set {dotted}")
        for written in [written for written in places.lines if written[: len(keys)] == keys]:
            del places.lines[written]
        places.lines[keys] = f"--set {dotted}"
        for name in reversed(keys):
            value = {name: value}
        data = _merged(data, anchored(value, Path()), places)
    try:
        return validated(data, places)
    except InputError as error:
        hints = [
            f" (--set made {entry}; before, there were: {known})"
            for entry, known in new_entries.items()
            if f": {entry}" in str(error)
        ]
        raise InputError(str(error) + "".join(hints)) from None


def metrics_from(changes: Mapping[str, Any]) -> dict[str, OwnModel]:
    """The metrics that some `metrics.NAME` overrides give on their own."""
    least = {
        "time": {"slot_s": 1, "duration_s": 1},
        "spectrum": {"carrier_hz": 1e9, "bandwidth_hz": 1, "subchannels": 1},
        "stations": {"station": {"position_m": [0, 0, 0], "max_power_dbm": 0}},
        "users": {"user": {"station": "station", "positions_m": [[1, 0]]}},
    }
    return load_scenario(least, changes).metrics


def validated(data: dict[str, Any], places: Places, stored: bool = False) -> Scenario:
    """A `stored` scenario has already run, so it need only hang together."""
    try:
        scenario = Scenario.model_validate(with_places(data))
    except ValidationError as error:
        raise explain(error, places) from None
    scenario._places = places
    for null in places.idle_nulls:
        require_key(scenario, null)
    check(scenario)
    if not stored:
        check_sense(scenario)
    return scenario


def parse_setting(text: str) -> tuple[str, Any]:
    dotted, equals, value = text.partition("=")
    if not equals or not value.strip():
        raise InputError(f"--set {text}: expected KEY=VALUE, such as time.duration_s=60")
    return dotted.strip(), parse_value(value)


def _read(path: Path, places: Places, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children:
        raise InputError(f"{path}: extends itself, directly or through other files")
    data, lines = read_yaml(path)
    places.files.append(path.absolute())
    for written, place in lines.items():
        # A list is replaced whole, so its items' lines count only if it is this file's list.
        if not written or isinstance(written[-1], str) or places.lines[written[:-1]] == lines[written[:-1]]:
            places.lines.setdefault(written, place)
    data = {"name": path.stem, "description": None} | data
    return _extended(data, path.parent, places, (*children, path.resolve()), lines.get(("extends",), ""))


def _extended(
    data: dict[str, Any], folder: Path, places: Places, children: tuple[Path, ...], place: str = "scenario"
) -> dict[str, Any]:
    parent, base = data.pop("extends", None), {}
    if parent is not None:
        try:
            path = find_scenario(str(parent), folder)
        except InputError as error:
            raise InputError(f"{place}: extends: {error}") from None
        base = _read(path, places, children)
    return _merged(base, anchored(data, folder), places)


def starts_afresh(base: Any, change: Mapping[str, Any]) -> bool:
    """Whether a block replaces what it is laid over: another `model` takes other keys."""
    return not isinstance(base, dict) or ("model" in base and change.get("model", base["model"]) != base["model"])


def _merged(base: Any, change: Any, places: Places, path: Key = ()) -> Any:
    """Mappings merge, None removes, and anything else replaces."""
    if not isinstance(change, Mapping):
        return change
    merged = {} if starts_afresh(base, change) else dict(base)
    for name, value in change.items():
        if value is not None:
            merged[name] = _merged(merged.get(name), value, places, (*path, name))
        elif merged.pop(name, None) is None:
            places.idle_nulls.append((*path, name))
    return merged


def mode_block(surface: Mapping[str, Any]) -> dict[str, Any]:
    """The long form of a surface's `mode`, if it has the short one. Elsewhere, that key may be a model's option."""
    return {"mode": {"model": surface["mode"]}} if isinstance(surface.get("mode"), str | type) else {}


def anchored(value: Any, folder: Path, name: str = "") -> Any:
    """Make file names absolute, so that they count from the file that gives them, and expand short forms."""
    if isinstance(value, Mapping):
        if name in PLUG_IN_KEYS:
            value = {key: {"model": item} if isinstance(item, str | type) else item for key, item in value.items()}
        if name == "surfaces":
            value = {key: {**one, **mode_block(one)} if isinstance(one, Mapping) else one for key, one in value.items()}
        if name == "channels" and isinstance(value.get("file"), str | Path):
            value = {**value, "file": {"path": value["file"]}}
        return {key: anchored(item, folder, key) for key, item in value.items()}
    if name in (*MODEL_KEYS, "fading") and isinstance(value, type):
        return {"model": anchored(value, folder, "model")}
    if name == "model" and isinstance(value, type):
        return f"{value.__module__}:{value.__qualname__}"
    if name == "path" and isinstance(value, Path):
        value = str(value)
    if not isinstance(value, str):
        return value
    if name == "movement":
        return {"path": anchored(value, folder, "path")}
    if name in MODEL_KEYS or (name == "fading" and ":" in value):
        return {"model": anchored(value, folder, "model")}
    if name == "controller":
        first, *options = re.split(r"(,\s*inner\s*=\s*|,(?=\s*\w+\s*=))", value)
        if ".py:" in first or "/" in first:
            first = anchored(first, folder, "path")
        for index in range(1, len(options), 2):
            options[index] = (
                anchored(options[index], folder, "controller") if "inner" in options[index - 1] else options[index]
            )
        return first + "".join(options)
    return (
        str(folder.absolute() / Path(value).expanduser())
        if name == "path" or (name == "model" and ".py:" in value)
        else value
    )
