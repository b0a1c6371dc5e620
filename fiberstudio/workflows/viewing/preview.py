"""Analysing only the part in view, quickly enough to try settings."""

import math
from dataclasses import replace

import numpy as np

from fiberstudio.core.errors import SettingError
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box, box_between, box_shape
from fiberstudio.tracing.ridges import CONTEXT
from fiberstudio.workflows.blockwise import PREVIEW_CONTEXT
from fiberstudio.workflows.measure import Analysis, measure
from fiberstudio.workflows.method import method_of
from fiberstudio.workflows.trace import trace
from fiberstudio.workflows.viewing.layers import Preparer

_MOST_VOXELS = 11e6
"""Of the model's, with the context around them."""
_DEPTH_CONTEXT = 4 * CONTEXT[0]
_SIDE_CONTEXT = 2 * (PREVIEW_CONTEXT + 64)
_SMALLEST_SIDE = 192


def _middle(part: slice, size: float) -> slice:
    spare = max(0, part.stop - part.start - round(size))
    return slice(part.start + spare // 2, part.stop - (spare - spare // 2))


def get_ready(preparer: Preparer, recipe: Recipe, *, progress: Progress = SILENT) -> None:
    """All that only the first preview would have to do: the volume's estimates, and loading the model and the code."""
    if method_of(recipe).works_in_blocks:
        middle = np.array(preparer.volume.shape) // 2
        trace(preparer(recipe, progress), box=box_between(middle, middle + 1), progress=progress)


def preview(preparer: Preparer, recipe: Recipe, box: Box, *, progress: Progress = SILENT) -> tuple[Analysis, Box]:
    """The analysis of the box, or of its middle if it is large, and the part that was analysed."""
    if not method_of(recipe).works_in_blocks:
        raise SettingError(f"The {recipe.method} method works on whole slices, so it has no preview. Choose Analyse.")
    prepared = preparer(recipe, progress.part(0, 0.2))
    (depth, height, width), (merge, *shrink) = box_shape(box), prepared.grid.step
    affordable = _MOST_VOXELS / min(depth / merge + _DEPTH_CONTEXT, prepared.grid.shape[0])
    area = max(math.sqrt(affordable) - _SIDE_CONTEXT, _SMALLEST_SIDE) ** 2 * math.prod(shrink)
    if math.prod(prepared.grid.shape[1:]) <= affordable:
        area = height * width
    rows = min(height, max(math.sqrt(area), area / width))
    box = box[0], _middle(box[1], rows), _middle(box[2], area / rows)
    analysis = measure(trace(prepared, box=box, progress=progress.part(0.2, 0.9)), progress=progress.part(0.9, 1))
    if recipe.axis_angle is None and box_shape(box) != prepared.frame.shape:
        # The outline of a part says nothing about the tissue's axis.
        analysis = replace(
            analysis,
            summary={name: None if "axis" in name else value for name, value in analysis.summary.items()},
            fibers=analysis.fibers.drop("angle_to_axis_deg"),
        )
    return analysis, box
