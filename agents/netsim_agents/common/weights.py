"""The weights that ship with the package."""

from pathlib import Path

from netsim import InputError

SHIPPED = Path(__file__).parents[1] / "weights"


def chosen_weights(name: str, weights: str | Path | None, trained: bool) -> Path | None:
    """The checkpoint that a learner's `weights` and `trained` options ask for; None for an untrained network."""
    if not trained:
        return None if weights is None else Path(str(weights))
    if weights is not None:
        raise InputError("trained=true picks the shipped weights, so it cannot go with weights= or a training folder")
    if not (path := SHIPPED / f"{name}.pt").is_file():
        raise InputError(f"no weights ship for {name}; make some with `netsim train`")
    return path
