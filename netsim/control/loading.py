"""From `name`, `file.py:Class`, `module:Class` or a training folder, with `,key=value` options, to a controller."""

import inspect
import json
import os
import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeAlias

from netsim.control.controller import Controller
from netsim.errors import InputError, suggestion
from netsim.files import sha256
from netsim.plugins import FAULTS, load_object
from netsim.scenario import parse_value

ControllerSource: TypeAlias = str | Path | Controller
MANIFEST = "controller.json"  # in a training folder: {"controller": name, "options": {...}, "weights": file}
_OPTION = re.compile(r",\s*(?=\w+\s*=)")


@cache
def registered(group: str = "netsim.controllers") -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group=group))}


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """`name,a=1,b=[2,3]` -> ("name", {"a": 1, "b": [2, 3]})."""
    starts = [text[: match.start()] for match in _OPTION.finditer(text)] + [text]
    name = starts[0]
    if name not in registered():  # a comma may belong to the path of a training folder or a file
        name = next(filter(_on_disk, reversed(starts)), name)
    if "," in name and not _on_disk(name):
        raise InputError(f"{text}: no such training folder or file, and options take the form ,key=value")
    pairs = (item.split("=", 1) for item in _OPTION.split(text[len(name) :])[1:])
    return name.strip(), {key.strip(): parse_value(value) for key, value in pairs}


def _on_disk(name: str) -> bool:
    file, _, class_name = name.rpartition(":")
    return os.path.isfile(file if file and class_name.isidentifier() else os.path.join(name, MANIFEST))


def find_class(name: str, group: str = "netsim.controllers") -> Any:
    """A registered name, `file.py:Class` or `module:Class`."""
    known = registered(group)
    if name in known:
        return known[name].load() if known[name].module.startswith("netsim_agents.") else load_object(known[name].value)
    if ":" in name:
        return load_object(name)
    if name.endswith(".py"):
        raise InputError(f"{name}: name the class too, as in {name}:MyClass")
    hint = suggestion(name, known, f"installed: {', '.join(known)}")
    raise InputError(f"{name}: not one of the {group.partition('.')[2]}, a file.py:Class or a folder; {hint}")


def load_controller(source: ControllerSource, **more_options: Any) -> Controller:
    """Make a controller from what `-c` takes: a name, `file.py:Class` or a training folder, with any options.

    Every controller also takes `controls=flight+surface` and `devices=uav1+sbs1`, which narrow what it commands.
    """
    if isinstance(source, Controller):
        return source
    if not isinstance(source, str | Path):
        raise InputError(f"expected a controller's name or an instance of netsim.Controller, not {source!r}")
    name, options = split_options(str(source))
    options |= more_options
    narrowing = {key: _names(options.pop(key)) for key in ("controls", "devices") if key in options}
    if name not in registered() and Path(name).is_dir():
        name, options = _trained(Path(name), options)
    controller_class = find_class(name)
    if not (isinstance(controller_class, type) and issubclass(controller_class, Controller)):
        raise InputError(f"{name} is not a subclass of netsim.Controller")
    controller = construct(controller_class, name, options)
    if not set(narrowing.get("controls", ())) <= set(controller.controls):
        raise InputError(f"{name} controls only {' and '.join(controller.controls)}")
    vars(controller).update(narrowing, label=str(source))
    return controller


def construct(target: Any, name: str, options: dict[str, Any]) -> Any:
    """Call a class with options from the command line, with clear errors."""
    parameters = inspect.signature(target).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in options.keys() - parameters.keys():
            raise InputError(f"{name} has no option {key}; it takes {', '.join(parameters) or 'none'}")
    for key, value in options.items():
        default = parameters[key].default if key in parameters else None
        if isinstance(default, bool) and not isinstance(value, bool):
            raise InputError(f"{name}: {key} must be true or false, not {value!r}")
        if isinstance(default, int | float) and not isinstance(value, int | float):
            raise InputError(f"{name}: {key} must be a number, not {value!r}")
    try:
        return target(**options)
    except InputError:
        raise
    except FAULTS as error:
        raise InputError(f"cannot make {name}: {type(error).__name__}: {error}") from error


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list) else tuple(str(value).split("+"))


def _trained(folder: Path, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        weights = folder / options.get("weights", manifest["weights"])
        name = manifest["controller"]
        return str(folder / name) if ".py:" in name else name, manifest["options"] | options | {"weights": str(weights)}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a training folder: cannot read {MANIFEST} ({error})") from None


def source_files(controller: Controller) -> tuple[Path, ...]:
    """The file that defines a controller's class, and its `files`."""
    source = getattr(inspect.getmodule(type(controller)), "__file__", None)
    return tuple(Path(path) for path in (source, *controller.files) if path and Path(path).is_file())


def file_hashes(controller: Controller) -> dict[str, str]:
    return {path.name: sha256(path) for path in source_files(controller)}
