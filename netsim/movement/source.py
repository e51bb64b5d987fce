"""Which movement file to read, and how."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictInt, field_validator, model_validator

Format = Literal["ns2", "bonnmotion", "fcd", "gpx", "table"]
Role = Literal["time", "date", "id", "x", "y", "z", "lat", "lon"]
Coordinates = Literal["metres", "degrees", "degrees-e7", "ned"]


class MovementFile(BaseModel):
    """A movement file and the part of it to use."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    path: str = Field(min_length=1, description="An ns-2, BonnMotion, SUMO FCD, GPX or table file, gzipped or not.")
    format: Format | None = Field(None, description="The file's format. By default its content decides.")
    nodes: Annotated[tuple[str, ...], Field(min_length=1)] | None = Field(
        None, description="Ids of the nodes to use, in this order. By default, all that appear in the window."
    )
    start_s: float | None = Field(
        None, description="The time on the file's clock that becomes time 0. By default, the file's first."
    )
    end_s: float | None = Field(None, description="The time on the file's clock after which every node is absent.")
    time_scale: float | None = Field(
        None, gt=0, description="Seconds in one unit of the file's time. By default 1, or the unit in a table's header."
    )
    origin_m: Annotated[tuple[float, ...], Field(min_length=2, max_length=3)] | None = Field(
        None, description="The point [x, y] of the file that becomes the origin, then optionally the ground's z."
    )
    origin_deg: Annotated[tuple[float, ...], Field(min_length=2, max_length=3)] | None = Field(
        None,
        description="[latitude, longitude] of the origin, then optionally the ground's elevation in metres. "
        "By default, the file's first point.",
    )
    heights: bool = Field(True, description="Whether to use the file's heights.")
    coordinates: Coordinates | None = Field(
        None,
        description="Metres; degrees of longitude and latitude; degrees times 1e7 with heights in millimetres; "
        "or metres north, east and down. By default the file says.",
    )
    columns: dict[Role, StrictInt | str | None] | None = Field(
        None,
        description="For a table, the header or number (from 1) of the column that holds time, date, id, x, y, z, "
        "lat or lon. Null says that there is none.",
    )
    decimal: Literal[".", ","] | None = Field(None, description="A table's decimal mark, where it could be either.")
    time_format: str | None = Field(
        None, description="A table's clock as a strptime pattern, such as '%d/%m/%Y %H:%M:%S', where it is ambiguous."
    )
    dimensions: Literal[2, 3] | None = Field(
        None, description="Coordinates in each BonnMotion waypoint or ns-2 setdest, where both 2 and 3 would fit."
    )

    @property
    def ground_m(self) -> float | None:
        """The ground's level among the file's heights, if an origin gives it."""
        levels_m = (*(self.origin_deg or ())[2:], *(self.origin_m or ())[2:])
        return sum(levels_m) if levels_m else None

    @field_validator("nodes", mode="before")
    @classmethod
    def _one_node_needs_no_list(cls, nodes: object) -> object:
        return [nodes] if isinstance(nodes, str | int | float) else nodes

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.start_s is not None and self.end_s is not None and self.end_s <= self.start_s:
            raise ValueError("end_s must be later than start_s")
        if self.origin_deg and (abs(self.origin_deg[0]) > 90 or abs(self.origin_deg[1]) > 180):
            raise ValueError("origin_deg needs a latitude within ±90, then a longitude within ±180")
        if self.nodes and len(set(self.nodes)) < len(self.nodes):
            raise ValueError("nodes names a node twice")
        mapped = {role for role, column in (self.columns or {}).items() if column not in (None, "")}
        if mapped & {"x", "y"} and mapped & {"lat", "lon"}:
            raise ValueError("columns takes x and y, or lat and lon, not both")
        return self
