"""Validation errors in the words of a scenario file."""

import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from netsim.errors import InputError, suggestion
from netsim.scenario.base import NAME, OwnModel
from netsim.scenario.schema import Key, Places, Scenario


def blocks_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """Every kind of block that a key of this type can hold."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from blocks_in(argument)


def explain(error: ValidationError, places: Places, root: type[BaseModel] = Scenario) -> InputError:
    # A misspelt key also leaves the right one missing, and the misspelling is the better message.
    problem = min(error.errors(), key=lambda item: (item["type"] != "extra_forbidden", -len(item["loc"])))
    path, known = _walk(root, problem["loc"])
    given = problem["input"]
    if problem["type"] == "extra_forbidden":
        reason = _unknown(path[-1], known)
    elif problem["type"] == "missing":
        reason = "the list is too short" if isinstance(path[-1], int) else "this key is required"
    elif problem["type"] in ("model_type", "dict_type") or (problem["type"] == "model" and not isinstance(given, dict)):
        reason = f"expected a block of keys, such as {{{'model: ...' if problem['type'] == 'model' else 'key: value'}}}"
    elif "[key]" in problem["loc"]:
        word = "up to 60 letters, digits and underscores" if path[:1] == ("metrics",) else None
        reason = f"a name has {word or '1 to 80 characters and no full stop'}"
    elif problem.get("ctx", {}).get("pattern") == NAME and "." in given:
        reason = f"it cannot be one member, as {given} is; name the whole group, {given.partition('.')[0]}"
    else:
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should").replace("Tuple", "list")
        reason = reason.replace("tuple", "list") + ("" if isinstance(given, dict) else f", got {given!r:.60}")
    return places.fault(path, reason)


def _unknown(name: str | int, known: list[str]) -> str:
    return "unknown key; " + suggestion(str(name).lower(), known, f"this block takes {', '.join(known)}", 0.5)


def require_key(scenario: Scenario, path: Key) -> None:
    """For a null that found nothing to remove: refuse it if it is misspelt, since what it meant would stay."""
    block: Any = scenario
    for name in path[:-1]:
        block = block.get(name) if isinstance(block, dict) else getattr(block, str(name), None)
    known = list(dict(block)) if isinstance(block, dict | BaseModel) and not isinstance(block, OwnModel) else None
    if known and path[-1] not in known:
        raise scenario.fault(path, _unknown(path[-1], known))


def _walk(root: type[BaseModel], location: Key) -> tuple[Key, list[str]]:
    """The keys in pydantic's location, without its labels for the arms of a union, and the last block's keys."""
    path: list[str | int] = []
    known: list[str] = []
    blocks, named = [root], False
    for step in location:
        if isinstance(step, int) or named:
            path.append(step)
            named = False
        elif step.startswith("<") and step.endswith(">"):
            blocks = [block for block in blocks if f"<{block.model_fields['model'].default}>" == step]
        elif blocks and step != "[key]":
            path.append(step)
            known = list(blocks[0].model_fields)
            annotation = blocks[0].model_fields[step].annotation if step in known else None
            blocks, named = list(blocks_in(annotation)), typing.get_origin(annotation) is dict
    return tuple(path), known
