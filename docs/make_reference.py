"""Rewrite the tables of keys in scenarios.md from the schema: python docs/make_reference.py"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from netsim.movement import MovementFile
from netsim.scenario import Scenario
from netsim.scenario.base import OwnModel
from netsim.scenario.channels import Override
from netsim.scenario.explain import blocks_in
from netsim.scenario.nodes import Station
from netsim.scenario.placement import Placement

PAGE = Path(__file__).with_name("scenarios.md")
MARK = "<!-- make_reference.py writes the rest. -->"


def default_of(field: Any) -> str:
    if field.is_required():
        return "required"
    if isinstance(field.default, BaseModel):
        return f"`{field.default.model}`" if hasattr(field.default, "model") else ""
    if isinstance(field.default, float):
        return f"`{field.default:g}`"
    return "" if field.default in (None, {}, (), "") else f"`{json.dumps(field.default).strip(chr(34))}`"


def sections(block: type[BaseModel], path: str, seen: set[type]) -> Iterator[str]:
    fields = {name: field for name, field in block.model_fields.items() if name != "model" and field.description}
    if block is Station:  # these are listed once, under the users
        fields = {name: field for name, field in fields.items() if name not in Placement.model_fields}
    model = block.model_fields.get("model")
    yield f"### `{path}`" + (f" with `model: {model.default}`" if model else "") if path else "### Top level"
    yield (block.__doc__ or "").strip().partition("\n")[0]
    if fields:
        rows = (f"| `{name}` | {default_of(field)} | {field.description} |" for name, field in fields.items())
        yield "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])
    for name, field in fields.items() if block is not Override else ():
        named = ".NAME" if getattr(field.annotation, "__origin__", None) is dict else ""
        label = {"air_ground": "CLASS", "flight": "PART"}.get(name, name)
        for inner in blocks_in(field.annotation):
            if inner not in seen:
                seen.add(inner)
                yield from sections(inner, f"{path}.{label}{named}".lstrip("."), seen)


def page() -> str:
    head = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return head + "\n\n".join([MARK, *sections(Scenario, "", {OwnModel, MovementFile})]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
