"""What every block of a scenario file has in common."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    ValidationInfo,
    field_validator,
)

NAME = r"^[^.\x00-\x1f]+$"
Name = Annotated[str, StringConstraints(pattern=NAME, max_length=80)]
WORD = r"[A-Za-z_][A-Za-z0-9_]{0,59}"  # a name that is a dataset, a column and a MATLAB field
Word = Annotated[str, StringConstraints(pattern=f"^{WORD}$")]
Metres = Annotated[float, Field(ge=-1e7, le=1e7)]
Point = tuple[Metres, Metres, Metres]
Decibels = Annotated[float, Field(ge=-200, le=200)]
Seconds = Annotated[float, Field(ge=0, le=1e8)]
Positive = Annotated[float, Field(gt=0, le=1e15)]
NotNegative = Annotated[float, Field(ge=0, le=1e15)]


def key(description: str, default: Any = ..., **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _no_booleans(cls, value: Any, info: ValidationInfo) -> Any:
        # Python would read true as the number 1.
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("true and false mean nothing here")
        return value


class OwnModel(Section):
    """A model from your own file. Every other key goes to its constructor."""

    model_config = ConfigDict(extra="allow")
    model: str = key("`file.py:Class` or `module:Class`", pattern=":")


def one_of(*choices: type[Section]) -> Any:
    """The type of a block whose `model` key picks a built-in class (the first, if absent) or a user's own."""
    names = [choice.model_fields["model"].default for choice in choices]

    def pick(value: Any) -> str:
        name = str(value.get("model", names[0]) if isinstance(value, dict) else getattr(value, "model", value))
        return "<own>" if ":" in name else f"<{name}>"

    union: Any = Annotated[OwnModel, Tag("<own>")]
    for choice, name in zip(choices, names, strict=True):
        union = union | Annotated[choice, Tag(f"<{name}>")]
    message = f"the model must be one of {', '.join(names)}, or file.py:Class"
    return Annotated[union, Discriminator(pick, custom_error_type="model", custom_error_message=message)]
