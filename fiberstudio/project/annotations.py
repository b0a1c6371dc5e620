"""What a user marks in the viewer to teach a model. It is kept in the project, and saved and recovered with it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from fiberstudio.core.errors import InputError, describe
from fiberstudio.core.tiles import Box, box_between
from fiberstudio.project.store import Project

_EXTRA = "annotations"
_Place = Annotated[float, Field(ge=-2e6, le=2e6)]


class _Mark(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Stroke(_Mark):
    """A `trace` is a centerline. A `brush` paints fibers, and `background` paints what is no fiber."""

    kind: Literal["trace", "brush", "background"] = "trace"
    z: int = Field(ge=0)
    points: tuple[tuple[_Place, _Place], ...] = Field(min_length=2)
    """(y, x) voxel indices."""
    radius: float = Field(default=0.5, gt=0, le=500)
    from_model: bool = False
    """It was copied from a model's fibers, so it is no evidence for that model."""

    def dense_points(self) -> np.ndarray:
        """(y, x), at most a pixel apart."""
        points = np.array(self.points)
        along = np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])
        places = np.linspace(0, along[-1], max(int(np.ceil(along[-1])) + 1, 2))
        return np.column_stack([np.interp(places, along, axis) for axis in points.T])

    def kept(self, points: np.ndarray, keep: np.ndarray) -> list[Self]:
        """The runs of `points` that are kept, as strokes like this one."""
        if keep.all():
            return [self]
        edges = np.flatnonzero(np.diff(keep, prepend=False, append=False)).reshape(-1, 2)
        runs = [points[start:stop].round(2).tolist() for start, stop in edges if stop - start > 1]
        return [self.model_copy(update={"points": tuple(map(tuple, run))}) for run in runs]


class CompleteRegion(_Mark):
    """A rectangle of one slice in which every fiber is marked. `bottom` and `right` lie just outside it."""

    z: int = Field(ge=0)
    top: int = Field(ge=0)
    left: int = Field(ge=0)
    bottom: int
    right: int

    @property
    def box(self) -> Box:
        return box_between((self.z, self.top, self.left), (self.z + 1, self.bottom, self.right))

    def holds(self, points: np.ndarray) -> np.ndarray:
        """For (y, x) points."""
        return ((points + 0.5 >= (self.top, self.left)) & (points + 0.5 < (self.bottom, self.right))).all(axis=-1)

    def outside(self, other: Self) -> Iterator[Self]:
        """The rectangles that are left of this one without the other."""
        top, bottom = max(self.top, other.top), min(self.bottom, other.bottom)
        if self.z != other.z or top >= bottom or max(self.left, other.left) >= min(self.right, other.right):
            yield self
            return
        band = {"top": top, "bottom": bottom}
        for change in {"bottom": top}, {"top": bottom}, {**band, "right": other.left}, {**band, "left": other.right}:
            piece = self.model_copy(update=change)
            if piece.top < piece.bottom and piece.left < piece.right:
                yield piece


class Annotations(_Mark):
    """Of one time point and channel of one volume. Nothing is known outside the regions and the strokes."""

    format_version: Literal[1] = 1
    strokes: tuple[Stroke, ...] = ()
    regions: tuple[CompleteRegion, ...] = ()

    def with_strokes(self, strokes: Iterable[Stroke]) -> Self:
        return self.model_copy(update={"strokes": (*self.strokes, *strokes)})

    def with_corrections(self, strokes: Iterable[Stroke]) -> Self:
        """With those parts that lie outside the regions. Inside one, its own marks say what is a fiber."""
        outside: list[Stroke] = []
        for stroke in strokes:
            points = stroke.dense_points()
            inside = [region.holds(points) for region in self.regions if region.z == stroke.z]
            outside += stroke.kept(points, ~np.any([np.zeros(len(points), bool), *inside], axis=0))
        return self.with_strokes(outside)

    def with_marks(self, other: Self) -> Self:
        """With those of the other that it does not have yet."""
        strokes, regions = dict.fromkeys(self.strokes + other.strokes), dict.fromkeys(self.regions + other.regions)
        return self.model_copy(update={"strokes": tuple(strokes), "regions": tuple(regions)})

    def with_region(self, region: CompleteRegion) -> Self:
        return self.model_copy(update={"regions": (*self.regions, region)})

    def without_regions_at(self, z: int, y: float, x: float) -> Self:
        kept = [region for region in self.regions if region.z != z or not region.holds(np.array([y, x]))]
        return self.model_copy(update={"regions": tuple(kept)})

    def without_own_regions(self) -> Self:
        """With only the regions that hold some of a model's fibers."""
        copied = [(stroke.z, np.array(stroke.points)) for stroke in self.strokes if stroke.from_model]
        kept = [each for each in self.regions if any(z == each.z and each.holds(line).any() for z, line in copied)]
        return self.model_copy(update={"regions": tuple(kept)})

    def erased(self, eraser: Stroke) -> Self:
        """Without the parts of strokes that the eraser passed over."""
        from scipy.spatial import KDTree

        path = KDTree(eraser.dense_points())
        strokes: list[Stroke] = []
        for stroke in self.strokes:
            if stroke.z != eraser.z:
                strokes.append(stroke)
                continue
            points = stroke.dense_points()
            strokes += stroke.kept(points, np.isinf(path.query(points, distance_upper_bound=eraser.radius)[0]))
        return self.model_copy(update={"strokes": tuple(strokes)})

    @property
    def has_lone_strokes(self) -> bool:
        """Whether any stroke lies wholly outside the regions."""
        return not all(
            any(region.z == stroke.z and region.holds(np.array(stroke.points)).any() for region in self.regions)
            for stroke in self.strokes
        )

    def unmarked_regions(self) -> list[CompleteRegion]:
        def is_marked(region: CompleteRegion) -> bool:
            return any(
                region.holds(np.array(stroke.points)).mean() > 0.5 for stroke in self.strokes if stroke.z == region.z
            )

        return [region for region in self.separate_regions() if not is_marked(region)]

    def separate_regions(self) -> list[CompleteRegion]:
        """The same area with no overlap, so that nothing counts twice."""
        separate: list[CompleteRegion] = []
        for region in self.regions:
            pieces = [region]
            for earlier in separate:
                pieces = [rest for piece in pieces for rest in piece.outside(earlier)]
            separate += pieces
        return separate


def annotation_key(project: Project, entry_id: str, channel: int | None = None) -> str:
    """Marks on one series, time point or channel (from 1) say nothing about another.

    Version 0.1 stored marks without a channel. Those belong to the one that is analysed.
    """
    recipe = project.recipe_for(entry_id)
    return f"{entry_id}/{recipe.series}/{recipe.time}" + (f"/{channel}" if channel else "")


def marked_channels(project: Project, entry_id: str) -> list[int | None]:
    """None stands for marks without a channel."""
    key, stored = annotation_key(project, entry_id), _stored(project)
    numbers = [other.removeprefix(f"{key}/") for other in stored if other.startswith(f"{key}/")]
    return [*([None] if key in stored else []), *(int(number) for number in numbers if number.isdecimal())]


@contextmanager
def _checked(project: Project) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{project.path}: its annotations are damaged ({describe(error)}). Open a backup.") from None


def _stored(project: Project) -> dict[str, dict]:
    with _checked(project):
        return TypeAdapter(dict[str, dict]).validate_python(project.extra(_EXTRA) or {})


def load_annotations(project: Project, key: str) -> Annotations:
    with _checked(project):
        return Annotations.model_validate(_stored(project).get(key, {}))


def save_annotations(project: Project, key: str, annotations: Annotations, former_key: str | None = None) -> None:
    """With a `former_key`, they move from there."""
    others = {other: marks for other, marks in _stored(project).items() if other != former_key}
    project.set_extra(_EXTRA, {**others, key: annotations.model_dump(mode="json")})
