"""The two ways in which netsim fails on purpose."""


class InputError(ValueError):
    """A file, option or combination that netsim cannot use. Commands exit 2."""


class RunError(RuntimeError):
    """A run that started and could not finish. Commands exit 1."""
