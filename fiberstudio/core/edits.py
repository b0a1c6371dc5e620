"""The corrections that a user makes to a tracing."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Point = tuple[float, float, float]
"""(z, y, x) voxel indices."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Delete(_Part):
    action: Literal["delete"] = "delete"
    fibers: tuple[int, ...] = Field(min_length=1)


class Split(_Part):
    """The piece before `at` keeps the fiber's id."""

    action: Literal["split"] = "split"
    fiber: int
    at: Point


class Join(_Part):
    """The two nearest ends are joined; the whole keeps the first id."""

    action: Literal["join"] = "join"
    fibers: tuple[int, int]


class Draw(_Part):
    action: Literal["draw"] = "draw"
    points: tuple[Point, ...] = Field(min_length=2)


Edit = Annotated[Delete | Split | Join | Draw, Field(discriminator="action")]


class PlacedEdit(_Part):
    """A correction by where it lies instead of by the ids of fibers, so that it can be made to another tracing."""

    action: Literal["delete", "split", "join", "draw"]
    lines: tuple[tuple[Point, ...], ...]
    """The fibers that were deleted, split, joined or drawn."""
    at: Point
    """The cut, the middle of the join, or else the middle of the first line."""
    part: tuple[int, int, int]
    """The series, time point and channel that it was made in."""
    position: int = 0
    """How many of the corrections that do apply were made before it."""
