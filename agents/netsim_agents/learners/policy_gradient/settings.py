"""The learners' options."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from netsim import InputError

Width = Annotated[int, Field(ge=1, le=1024)]
_UNAIDED = {
    "learning_rate": 1e-5,
    "explore": 0.0,
    "anneal": False,
    "guard": False,
    "nearest_first": False,
    "sharing": False,
}
_ALGORITHM_1 = {"baseline": "running", "batch": 1, "repeats": 1, "horizon": 0}
PRESETS: dict[str, dict[str, Any]] = {"tuned": {}, "paper": _UNAIDED | _ALGORITHM_1}


def first_release(name: str, preset: str = "tuned") -> dict[str, Any]:
    """A preset as release 0.1.0 meant it, which its checkpoints and training folders keep."""
    return (_UNAIDED if preset == "paper" else {}) | {"distances": name != "gcn-pg"}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    learning_rate: float = Field(3e-3, gt=0)
    widths: list[Width] = Field([32, 64], min_length=1, max_length=8)  # of the encoder's layers
    hidden: Width = 64  # of the dense layers
    discount: float = Field(0.995, ge=0, le=1)
    penalty: float = Field(1.0, ge=0)  # for each primary user wronged, in bit/s/Hz of one block
    forfeit: bool = False  # a request that the guard had to mend also loses the slot's rate
    explore: float = Field(0.04, ge=0)  # weight of the bonus for keeping every choice alive
    anneal: bool = True  # that bonus and the learning rate fall to 0 over the budget
    batch: int = Field(16, ge=1, le=4096)  # worlds in a step
    repeats: int = Field(8, ge=1, le=256)  # tries in each world
    baseline: Literal["tries", "running"] = "tries"  # the mean of a world's tries, or of the rewards so far
    horizon: int = Field(2, ge=0)  # decisions in a training episode; 0 for the whole mission
    guard: bool = True
    nearest_first: bool = True
    sharing: bool = True  # a link sees which blocks the links before it took
    distances: bool = True  # a link sees its row of eq. 19's distances between users
    edges: bool = True  # of gcn-pg's graph

    @classmethod
    def of(cls, name: str, preset: str, options: dict[str, Any]) -> Self:
        if not isinstance(preset, str) or preset not in PRESETS:
            raise InputError(f"{name}: preset must be {' or '.join(PRESETS)}, not {preset!r}")
        for key in options.keys() - cls.model_fields.keys():
            raise InputError(f"{name} has no option {key}; it takes preset, {', '.join(cls.model_fields)}")
        try:
            settings = cls(**PRESETS[preset] | options)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{name}: {fault['loc'][0]}: {fault['msg'].lower()}, not {fault['input']!r}") from None
        if settings.baseline == "tries" and settings.repeats < 2:
            raise InputError(f"{name}: repeats must be at least 2 for a baseline of tries; or set baseline=running")
        if not settings.edges and name != "gcn-pg":
            raise InputError(f"{name} has no graph to take the edges from")
        return settings
