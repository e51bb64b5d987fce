"""A check for the options of the trainer, and of what it trains or imitates."""

from netsim.errors import InputError


def require_whole(name: str, value: object, least: int, most: int) -> None:
    """Refuses `true` and `false` too, which Python counts as integers."""
    if not (type(value) is int and least <= value <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
