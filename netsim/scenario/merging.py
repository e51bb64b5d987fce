"""How one layer of a scenario, be it a file or a setting, is spelt out and laid over those before it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from netsim.scenario.channels import PathLossModel
from netsim.scenario.explain import blocks_in
from netsim.scenario.nodes import ActivityModel, AirframeModel, CorrelationModel, TrafficModel
from netsim.scenario.placement import MobilityModel
from netsim.scenario.schema import Key, LinkChoice, Places

MODEL_KEYS = {
    "path_loss": PathLossModel,
    "mobility": MobilityModel,
    "traffic": TrafficModel,
    "activity": ActivityModel,
    "airframe": AirframeModel,
    "link": LinkChoice,
    "correlation": CorrelationModel,
}
PLUG_IN_KEYS = ("metrics", "nodes")


def starts_afresh(name: str, base: Any, change: Mapping[str, Any]) -> bool:
    """Whether a block replaces what it is laid over: another `model` takes other keys."""
    if not isinstance(base, dict):
        return True
    if "model" in base:
        return bool(change.get("model", base["model"]) != base["model"])
    if name not in MODEL_KEYS or change.get("model") is None:
        return False
    # Only its keys tell whether a block is the default model's, or was meant for the one that is named now.
    _, *built_in = (block.model_fields for block in blocks_in(MODEL_KEYS[name]))
    taken = next((keys for keys in built_in if keys["model"].default == change["model"]), {})
    return any(key in built_in[0] and key not in taken for key in base)


def merged(base: Any, change: Any, places: Places, path: Key = ()) -> Any:
    """Mappings merge, None removes, and anything else replaces."""
    if not isinstance(change, Mapping):
        return change
    block = {} if starts_afresh(str(path[-1]) if path else "", base, change) else dict(base)
    for name, value in change.items():
        if value is not None:
            block[name] = merged(block.get(name), value, places, (*path, name))
        elif block.pop(name, None) is None:
            places.idle_nulls.append((*path, name))
    return block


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
