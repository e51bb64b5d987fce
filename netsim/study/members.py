"""The controllers of one method, which a pattern such as `runs/gcn-*` stands for."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from netsim.control.loading import MANIFEST, registered
from netsim.errors import InputError


def members(sources: Iterable[str]) -> dict[str, str | None]:
    """The controllers of one method, each with its entry in the `training` column."""
    found = [member for source in sources for member in _folders(source)]
    return {one: one if len(found) > 1 or os.path.isfile(Path(one, MANIFEST)) else None for one in found}


def _folders(source: str) -> list[str]:
    """`runs/gcn-*` or `runs/a+runs/b`, with any options, as one source a training folder; anything else as it is."""
    # A comma may belong to a folder's name, so the longest reading that names folders wins.
    ends = [len(source), *(index for index in reversed(range(len(source))) if source[index] == ",")]
    first = source[: ends[-1]]
    if first in registered():
        return [source]
    for end in ends:
        if folders := _matching(source[:end]):
            return [folder + source[end:] for folder in dict.fromkeys(folders)]
    if any(sign in first for sign in "*?[+") and not os.path.exists(first) and ":" not in source:
        unmatched = (pattern for pattern in first.split("+") if not _globbed(pattern))
        raise InputError(f"{next(unmatched)} matches no training folder")
    return [source]


def _globbed(text: str) -> list[str]:
    """The training folders that match. `[` is first read as part of a name."""
    for pattern in (glob.escape(text), text.replace("[", "[[]"), text):
        if matches := sorted(match for match in glob.glob(pattern) if Path(match, MANIFEST).is_file()):
            return matches
    return []


def _matching(text: str) -> list[str]:
    """The training folders of one pattern, or of several joined by `+`; none unless each of those has some."""
    if matches := _globbed(text):
        return matches
    for plus in (index for index, sign in enumerate(text) if sign == "+"):
        if (first := _globbed(text[:plus])) and (rest := _matching(text[plus + 1 :])):
            return first + rest
    return []
