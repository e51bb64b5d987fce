"""The files that a run reads, which its trace must not replace."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from netsim.control.assignment import Assignment
from netsim.control.controller import label_of
from netsim.control.loading import MANIFEST, source_files, split_options
from netsim.network import Network


def input_files(network: Network, assignments: Sequence[Assignment]) -> Iterator[str | Path]:
    """Some of these names may be no file."""
    yield from network.scenario.files
    yield from texts_in(network.scenario.model_dump())  # a model's own options
    for assignment in assignments:
        yield from source_files(assignment.controller)
        if assignment.controller.label:
            yield from _named_by(label_of(assignment.controller))
    # Models, and whatever they and the controllers import.
    yield from filter(None, (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())))


def _named_by(label: str) -> Iterator[str | Path]:
    """A training folder's manifest, and the values of the options."""
    try:
        name, options = split_options(label)
    except ValueError:  # a label of the user's own wording
        return
    yield Path(name, MANIFEST)
    yield from texts_in(options)


def texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
