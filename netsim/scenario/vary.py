"""`KEY=V1,V2`: scenario keys that take several values, in a sweep or in training."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from netsim.errors import InputError
from netsim.scenario.load import Overrides, parse_overrides, parse_value

Vary: TypeAlias = Mapping[str, Sequence[Any]] | Iterable[str]


def parse_vary(vary: Vary) -> dict[str, list[Any]]:
    """`["a.b=1,2", "c=[4,4],[8,8]"]` -> {"a.b": [1, 2], "c": [[4, 4], [8, 8]]}. A mapping is only checked."""
    pairs = vary.items() if isinstance(vary, Mapping) else map(_pair, [vary] if isinstance(vary, str) else vary)
    varied: dict[str, list[Any]] = {}
    for key, given in pairs:
        if key in varied:
            raise InputError(f"--vary {key}: the key is given twice; list all its values once")
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
            raise InputError(f"--vary {key}: expected a list of values, not {given!r}")
        varied[key] = given.tolist() if hasattr(given, "tolist") else list(given)
        if not varied[key]:
            raise InputError(f"--vary {key}: no values")
        if len(set(map(repr, varied[key]))) < len(varied[key]):
            raise InputError(f"--vary {key}: a value is given twice")
    return varied


def _pair(text: str) -> tuple[str, list[Any]]:
    key, _, values = (part.strip() for part in text.partition("="))
    if not key or not values:
        raise InputError(f"--vary {text}: expected KEY=V1,V2, such as time.duration_s=40,60")
    try:
        return key, parse_value(f"[{values}]")
    except InputError:
        raise InputError(f"--vary {text}: expected values between commas, each a number, a word or a [list]") from None


def combinations(varied: Mapping[str, Sequence[Any]], limit: int) -> list[dict[str, Any]]:
    """Every choice of one value for each key, the last key changing fastest. No keys give one empty choice."""
    count = math.prod(map(len, varied.values()))
    if count > limit:
        raise InputError(f"--vary gives {count:,} combinations, past the limit of {limit:,}")
    return [dict(zip(varied, values, strict=True)) for values in itertools.product(*varied.values())]


def with_choice(overrides: Overrides, choice: Mapping[str, Any]) -> dict[str, Any]:
    """The overrides for one combination, as `load_scenario` takes them."""
    fixed = parse_overrides(overrides)
    for key in fixed.keys() & choice.keys():
        raise InputError(f"{key} is given to both --set and --vary")
    return fixed | dict(choice)
