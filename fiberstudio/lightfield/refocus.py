"""The focal stack: views shifted and averaged."""

from collections.abc import Iterable

import numpy as np

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.lightfield.shifts import Shifts
from fiberstudio.lightfield.views import LightField


def focal_stack(field: LightField, disparities: np.ndarray, *, progress: Progress = SILENT) -> np.ndarray:
    """float32 (plane, y, x): for each disparity, the mean of the views that see a voxel, or 0 if none does."""
    shifts = Shifts(field.positions, disparities, field.shape)
    views, seen, stack = shifts.pad(field.views), shifts.pad(field.seen), np.empty(shifts.shape, np.float32)

    def average(rows: slice) -> None:
        progress.check()
        np.divide(shifts.summed(views, rows), np.maximum(shifts.summed(seen, rows), 1e-6), out=stack[:, rows])

    shifts.for_bands(average)
    return stack


def refocused(field: LightField, disparities: np.ndarray, *, dense: bool, progress: Progress = SILENT) -> np.ndarray:
    """The focal stack of the recorded views, or of dense views that are reconstructed from them."""
    if not dense:
        return focal_stack(field, disparities, progress=progress)
    from fiberstudio.lightfield.densify import densify

    views = densify(field, disparities[0], disparities[-1], progress=progress.part(0, 0.4))
    return streamed_focal_stack(views.stream(progress.part(0.4, 1)), field.shape, disparities, progress=progress)


def streamed_focal_stack(
    parts: Iterable[LightField], shape: tuple[int, int], disparities: np.ndarray, *, progress: Progress = SILENT
) -> np.ndarray:
    """The focal stack of a light field that arrives a few views at a time."""
    total, coverage = np.zeros((2, len(disparities), *shape), np.float32)
    for part in parts:
        _add_part(part, disparities, total, coverage, progress)
    return total / np.maximum(coverage, 1e-6, out=coverage)


def _add_part(
    part: LightField, disparities: np.ndarray, total: np.ndarray, coverage: np.ndarray, progress: Progress
) -> None:
    shifts = Shifts(part.positions, disparities, part.shape)
    views, seen = shifts.pad(part.views), shifts.pad(part.seen)

    def add(rows: slice) -> None:
        progress.check()
        total[:, rows] += shifts.summed(views, rows)
        coverage[:, rows] += shifts.summed(seen, rows)

    shifts.for_bands(add)
