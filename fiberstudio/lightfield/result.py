"""A light field once the networks have seen it, and once its objects are numbered and measured."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from fiberstudio.core.errors import InputError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.volume import Spacing
from fiberstudio.lightfield.evidence import deconvolved
from fiberstudio.lightfield.labels import number_objects, on_planes
from fiberstudio.lightfield.levels import measure_levels
from fiberstudio.lightfield.objects import Objects, depth_map, measure_objects, object_columns
from fiberstudio.lightfield.record import LightFieldRun, ObjectEdit
from fiberstudio.lightfield.settings import MEASURING, LightFieldSettings, parse_disparities
from fiberstudio.lightfield.shade import as_bright
from fiberstudio.lightfield.survey import usual_threshold
from fiberstudio.lightfield.views import LightField
from fiberstudio.lightfield.working_grid import resampled


@dataclass(frozen=True)
class WorkingVolume:
    """The networks' answer on the planes that they worked on, where objects are found and measured."""

    probability: np.ndarray
    """Bytes (plane, y, x); 255 is certain."""
    disparities: np.ndarray
    step: float
    inside: np.ndarray
    """(y, x): the field of view."""
    view_count: int

    @classmethod
    def of(cls, probability: np.ndarray, disparities: np.ndarray, step: float, field: LightField | None) -> Self:
        """Without whatever lies where most of the views see nothing."""
        inside = field.seen.mean(axis=0) > 0.5 if field else np.ones(probability.shape[1:], bool)
        return cls(probability * inside, disparities, step, inside, len(field.views) if field else 0)


@dataclass(frozen=True)
class Prediction:
    """All that costs time. Volumes are (plane, y, x), as seen from the middle of the array."""

    name: str
    field: LightField | None
    """None for a ready focal stack, and for a result that was read from its folder."""
    focal_stack: np.ndarray
    working: WorkingVolume
    networks: dict[str, np.ndarray]
    """Bytes: the answers of F, H and V where they ran."""
    run: LightFieldRun

    @property
    def disparities(self) -> np.ndarray | None:
        text = self.run.settings.disparity
        return parse_disparities(text) if text else None

    @property
    def planes(self) -> np.ndarray:
        return self.run.settings.planes(len(self.focal_stack))

    @property
    def spacing(self) -> Spacing:
        return self.run.spacing

    @cached_property
    def probability(self) -> np.ndarray:
        return resampled(self.working.probability, self.working.disparities, self.planes)

    def deconvolved(self, *, progress: Progress = SILENT) -> np.ndarray:
        """Richardson-Lucy over the views, in the camera's units above the background."""
        if self.field is None:
            raise InputError(f"{self.name}: deconvolution needs the views, not a focal stack.")
        field = as_bright(self.field) if self.run.settings.shade == "dark" else self.field
        levels = measure_levels(field)
        return deconvolved(field, self.planes, levels, progress=progress) * np.float32(levels.bright)


@dataclass(frozen=True)
class Reconstruction(Prediction):
    labels: np.ndarray
    """Each object's number, on the planes of the focal stack."""
    objects: Objects
    depths: np.ndarray
    """(y, x), in pixels of disparity."""
    lapsed: int
    """The corrections that found no object."""

    @cached_property
    def mask(self) -> np.ndarray:
        return self.labels > 0

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        known = self.disparities is not None
        return object_columns(
            self.objects, self.labels, self.focal_stack, self.planes, self.run.scale, has_disparity=known
        )

    def edit(self, action: str, row: int) -> ObjectEdit:
        """The correction that deletes or splits the object of this row."""
        disparity, y, x = self.objects.anchors[row].tolist()
        return ObjectEdit.model_validate({"action": action, "disparity": disparity, "y": y, "x": x})


def find_objects(
    prediction: Prediction, settings: LightFieldSettings, edits: Iterable[ObjectEdit] = ()
) -> Reconstruction:
    """With the threshold, the scale and the other `settings` that need no network."""
    working, run, edits = prediction.working, prediction.run, tuple(edits)
    wanted = {name: getattr(settings, name) for name in MEASURING}
    if settings.disparity != (run.asked or run.settings).disparity:
        del wanted["z_step"]  # It is that of other planes.
    threshold = settings.threshold or usual_threshold(run.settings.route, working.view_count)
    used = run.settings.model_copy(update=wanted | {"threshold": threshold})
    asked = (run.asked or run.settings).model_copy(update=wanted)
    level = int(threshold * 255)
    own, lapsed = number_objects(
        working.probability > level, working.disparities, min_voxels=used.min_voxels, split=used.split, edits=edits
    )
    kept: dict[str, Any] = {part.name: getattr(prediction, part.name) for part in fields(Prediction)}
    kept["run"] = run.model_copy(update={"settings": used, "asked": asked, "edits": edits})
    return Reconstruction(
        **kept,
        labels=on_planes(own, working.probability, level, working.disparities, prediction.planes),
        objects=measure_objects(own, working.disparities, working.step, working.inside),
        depths=depth_map(own, working.probability, working.disparities),
        lapsed=lapsed,
    )
