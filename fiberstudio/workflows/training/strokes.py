"""The centerlines of the strokes that people draw."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.tiles import box_shape, box_start, clip_box
from fiberstudio.project.annotations import Stroke
from fiberstudio.project.painting import paint, stroke_box
from fiberstudio.workflows.training.masks import mask_centerlines


def stroke_centerlines(strokes: Sequence[Stroke], frame: Frame) -> FiberNetwork:
    """Traces as they were drawn. Brushed areas are thinned, since people paint a fiber back and forth."""
    lines = [np.insert(stroke.dense_points(), 0, stroke.z, axis=1) for stroke in strokes if stroke.kind == "trace"]
    brushed = defaultdict(list)
    for stroke in strokes:
        if stroke.kind == "brush":
            brushed[stroke.z].append(stroke)
    for group in brushed.values():
        box = clip_box(stroke_box(group, 4), frame.shape)
        corner, shape = np.array(box_start(box)), box_shape(box)
        if all(shape):
            mask = paint(((np.array(stroke.points) - corner[1:], stroke.radius) for stroke in group), shape[1:])
            thinned = mask_centerlines(mask[None], Frame(shape))
            lines += [thinned.polyline(index) + corner for index in range(len(thinned))]
    return FiberNetwork.from_polylines(frame, lines)
