"""The learners' options."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from netsim import InputError

Width = Annotated[int, Field(ge=1, le=1024)]
PRESETS: dict[str, dict[str, Any]] = {
    "tuned": {},
    "paper": {
        "learning_rate": 1e-5,
        "explore": 0.0,
        "anneal": False,
        "guard": False,
        "nearest_first": False,
        "sharing": False,
    },
}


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
    repeats: int = Field(8, ge=2, le=256)  # tries in each world, which are one another's baseline
    horizon: int = Field(2, ge=0)  # decisions in a training episode; 0 for the whole mission
    guard: bool = True
    nearest_first: bool = True
    sharing: bool = True  # a link sees which blocks the links before it took

    @classmethod
    def of(cls, name: str, preset: str, options: dict[str, Any]) -> Self:
        if not isinstance(preset, str) or preset not in PRESETS:
            raise InputError(f"{name}: preset must be {' or '.join(PRESETS)}, not {preset!r}")
        for key in options.keys() - cls.model_fields.keys():
            raise InputError(f"{name} has no option {key}; it takes preset, {', '.join(cls.model_fields)}")
        try:
            return cls(**PRESETS[preset] | options)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{name}: {fault['loc'][0]}: {fault['msg'].lower()}, not {fault['input']!r}") from None
