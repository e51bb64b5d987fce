"""YAML to plain data, with the line of every key."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, SequenceNode, YAMLError

from netsim.errors import InputError
from netsim.scenario.schema import Key

MAX_BYTES = 300_000
MAX_VALUES = 100_000  # after aliases are expanded
MAX_DEPTH = 20


def read_yaml(path: Path) -> tuple[dict[str, Any], dict[Key, str]]:
    """A file's mapping, and `file:line` for each key in it."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes")
    data, lines = parse_yaml(content, str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path}:1: expected keys and values, one `key: value` a line")
    return data, lines


def parse_yaml(content: bytes | str, source: str) -> tuple[Any, dict[Key, str]]:
    yaml = YAML(typ="safe", pure=True)
    lines: dict[Key, str] = {}
    values = 0

    def plain(node: Any, path: Key) -> Any:
        nonlocal values
        values += 1
        place = f"{source}:{node.start_mark.line + 1}"
        lines.setdefault(path, place)
        if values > MAX_VALUES or len(path) > MAX_DEPTH:
            raise InputError(f"{place}: expands past the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        if isinstance(node, SequenceNode):
            return [plain(item, (*path, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, MappingNode):
            try:
                return node.value if node.tag.endswith(":timestamp") else yaml.constructor.construct_object(node)
            except (ValueError, KeyError, IndexError):
                raise InputError(f"{place}: cannot read the value {node.value[:40]!r}") from None
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key_node, value_node in node.value:
            name, place = key_node.value, f"{source}:{key_node.start_mark.line + 1}"
            if not isinstance(name, str):
                raise InputError(f"{place}: a key must be a plain name")
            dotted = ".".join(map(str, (*path, name)))
            if value_node.tag.endswith(":null") and value_node.value == "":
                raise InputError(f"{place}: {dotted}: has no value; give one, or write null to remove the key")
            if name in own:
                raise InputError(f"{place}: {dotted}: duplicate key, first given at {lines[(*path, name)]}")
            if name != "<<":
                lines[(*path, name)] = place
                own[name] = plain(value_node, (*path, name))
                continue
            for merged in value_node.value if isinstance(value_node, SequenceNode) else [value_node]:
                if not isinstance(merged, MappingNode):
                    raise InputError(f"{place}: `<<` takes a mapping")
                inherited = plain(merged, path) | inherited
        return inherited | own

    try:
        root = yaml.compose(content)
        return None if root is None else plain(root, ()), lines
    except InputError:  # a ValueError too, but it already names its line
        raise
    except RecursionError:
        raise InputError(f"{source}: nested deeper than the limit of {MAX_DEPTH} levels") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or f"not UTF-8 text ({str(error).splitlines()[0]})"
        hint = "; indent with spaces" if "'\\t'" in reason else ""
        if isinstance(content, bytes) and "\u00a0".encode() in content:
            hint = "; the file holds no-break spaces, which YAML does not count as spaces"
        raise InputError(f"{source}:{mark.line + 1 if mark else 1}: {reason}{hint}") from None
    except (AssertionError, ValueError, OverflowError) as error:  # the parser's own checks of directives and escapes
        raise InputError(f"{source}: not valid YAML: {error}") from None
