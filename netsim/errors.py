"""The ways in which netsim fails on purpose, and the commonest check of input."""

import warnings


class InputError(ValueError):
    """A file, option or combination that netsim cannot use. Commands exit 2."""


class Note(UserWarning):
    """Valid input that may not do what its author expects. Commands print it, and go on."""


def note(text: str) -> None:
    warnings.warn(text, Note, stacklevel=2)


class RunError(RuntimeError):
    """A run that started and could not finish. Commands exit 1."""


class WriteError(RunError):
    """The disk refused a write to a trace. HDF5 may then crash while Python shuts down, so leave by `os._exit`."""


def require_whole(name: str, value: object, least: int, most: int) -> None:
    """Refuses `true` and `false` too, which Python counts as integers."""
    if not (type(value) is int and least <= value <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
