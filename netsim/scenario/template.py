"""A commented copy of a scenario, and the JSON Schema of scenario files."""

import io
import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap

from netsim.scenario.load import find_scenario, load_scenario
from netsim.scenario.merging import MODEL_KEYS, PLUG_IN_KEYS, anchored, mode_block, starts_afresh
from netsim.scenario.schema import Scenario


def template(path: Path) -> str:
    """The file's text. One that extends another is laid over it, so that every key is there to edit."""
    load_scenario(path)
    yaml, text = YAML(), io.StringIO()
    yaml.width = 120
    yaml.dump(_flattened(yaml, path), text)
    return text.getvalue()


def _flattened(yaml: YAML, path: Path) -> Any:
    own = yaml.load(path)
    for surface in filter(None, (own.get("surfaces") or {}).values()):
        surface.update({name: CommentedMap(block) for name, block in mode_block(surface).items()})
    _anchor_files(own, path.parent)
    parent = own.pop("extends", None)
    if parent is None:
        return own
    base = _flattened(yaml, find_scenario(parent, path.parent))
    _overlay(base, own)
    return base


def _anchor_files(block: Any, folder: Path) -> None:
    for name, value in list(block.items()):
        if name == "channels" and isinstance(value, dict) and isinstance(value.get("file"), str):
            value["file"] = {"path": value["file"]}
        if isinstance(value, dict) and name not in PLUG_IN_KEYS:
            _anchor_files(value, folder)
        elif (moved := anchored(value, folder, name)) != value:
            block[name] = moved


def _overlay(base: Any, change: Any) -> None:
    """As loading merges, but in place, and with each changed line's comment taken from the file that changed it."""
    for name, value in change.items():
        old = base.get(name)
        if value is None:
            base.pop(name, None)
            continue
        merges = isinstance(value, dict) and not starts_afresh(name, old, value)
        if merges:
            _overlay(old, value)
        else:
            base[name] = value
        if not merges or old.fa.flow_style():
            base.ca.items.pop(name, None)
            if merges:
                old.ca.comment = value.ca.comment if value.fa.flow_style() else None
            if name in change.ca.items and not base.fa.flow_style() and (not merges or value.fa.flow_style()):
                base.ca.items[name] = change.ca.items[name]


def schema_json() -> str:
    """Since a file may extend another, no key is required and any may be null."""
    schema = Scenario.model_json_schema()
    for block in (schema, *schema["$defs"].values()):
        if block.get("title") != "OwnModel":
            block.pop("required", None)
        for name, entry in block.get("properties", {}).items():
            if "oneOf" in entry:
                entry["anyOf"] = entry.pop("oneOf")
            for pattern, member in entry.get("patternProperties", {}).items():
                short = {"type": ["null", "string"] if name in PLUG_IN_KEYS else "null"}
                entry["patternProperties"][pattern] = {"anyOf": [member, short]}
            if "patternProperties" in entry:
                entry.setdefault("additionalProperties", False)  # or an editor would pass any other name unchecked
            others = {"type": ["null", "string"] if name in (*MODEL_KEYS, "movement", "mode") else "null"}
            block["properties"][name] = {"description": entry.pop("description", ""), "anyOf": [entry, others]}
    schema["properties"]["extends"] = {
        "description": "a shipped name, or a file, that this one changes",
        "type": "string",
    }
    return json.dumps(schema, indent=1) + "\n"
