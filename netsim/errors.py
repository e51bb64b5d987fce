"""The ways in which netsim fails on purpose, and the commonest check of input."""

import difflib
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """A file, option or combination that netsim cannot use. Commands exit 2."""


class Note(UserWarning):
    """Valid input that may not do what its author expects. Commands print it, and go on."""


def note(text: str) -> None:
    warnings.warn(text, Note, stacklevel=1)  # from one place, so that Python shows a text once whoever repeats it


class RunError(RuntimeError):
    """A run that started and could not finish. Commands exit 1."""


class WriteError(RunError):
    """The disk refused a write to a trace. HDF5 may then crash while Python shuts down, so leave by `os._exit`."""


def suggestion(name: str, known: Iterable[str], otherwise: str, likeness: float = 0.6) -> str:
    """For a message about a name that is not known: the nearest that is, if any is near."""
    close = difflib.get_close_matches(name, known, 1, likeness)
    return f"did you mean {close[0]}?" if close else otherwise


def require_whole(name: str, value: object, least: int, most: int) -> None:
    """Refuses `true` and `false` too, which Python counts as integers."""
    if not (type(value) is int and least <= value <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
