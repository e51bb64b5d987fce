"""From a name, file or mapping, with overrides, to a validated Scenario."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from netsim.errors import InputError, suggestion
from netsim.scenario.base import OwnModel
from netsim.scenario.channel_file import with_places
from netsim.scenario.checks import check
from netsim.scenario.explain import explain, require_key
from netsim.scenario.merging import anchored, merged
from netsim.scenario.plausibility import check_plausible
from netsim.scenario.schema import Places, Scenario
from netsim.scenario.yamlfile import parse_yaml, read_yaml

ScenarioSource: TypeAlias = str | Path | Mapping[str, Any] | Scenario
Overrides: TypeAlias = Mapping[str, Any] | Iterable[str]
_NAMED = ("stations", "users", "uavs", "surfaces")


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
    hint = suggestion(str(name).lower(), known, f"shipped: {', '.join(known)}")
    raise InputError(f"{name}: no such file or shipped scenario; {hint}")


def parse_value(text: str) -> Any:
    """A value typed on the command line, read as it would be in a file."""
    return parse_yaml(text, f"the value {text!r}")[0]


def load_scenario(source: ScenarioSource, overrides: Overrides = ()) -> Scenario:
    """Read and validate a scenario. `overrides` maps dotted keys to values, or lists `KEY=VALUE` texts."""
    changes = parse_overrides(overrides)
    if isinstance(source, Scenario):
        if not changes:
            return source
        data, places = source.as_data(), Places(source.name, dict(source.places.lines), files=source.files)
    elif isinstance(source, Mapping):
        places = Places()
        data = _extended(dict(source), Path(), places, ())
    else:
        path = find_scenario(source)
        places = Places(str(path))
        data = _read(path, places, ())
    new_entries = {}
    for dotted, value in changes.items():
        kind, *names = dotted.split(".")
        entries = data.get(kind, {})
        if kind in _NAMED and len(names) > 1 and isinstance(entries, dict) and names[0] not in entries:
            new_entries[f"{kind}.{names[0]}"] = ", ".join(entries) or "none"
        data = _with_setting(data, dotted, value, places)
    try:
        return validated(data, places)
    except InputError as error:
        hints = [
            f" (--set made {entry}; before, there were: {known})"
            for entry, known in new_entries.items()
            if f": {entry}" in str(error)
        ]
        raise InputError(str(error) + "".join(hints)) from None


def _with_setting(data: dict[str, Any], dotted: str, value: Any, places: Places) -> dict[str, Any]:
    keys = tuple(dotted.split("."))
    for size in range(1, len(keys)):
        places.lines.setdefault(keys[:size], f"--set {dotted}")
    for written in [written for written in places.lines if written[: len(keys)] == keys]:
        del places.lines[written]
    places.lines[keys] = f"--set {dotted}"
    for name in reversed(keys):
        value = {name: value}
    return merged(data, anchored(value, Path()), places)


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
        check_plausible(scenario)
    return scenario


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
    return dict(overrides) if isinstance(overrides, Mapping) else dict(map(_parse_setting, overrides))


def _parse_setting(text: str) -> tuple[str, Any]:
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
    return merged(base, anchored(data, folder), places)
