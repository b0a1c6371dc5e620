"""Between the strokes that people draw and fibers: what they paint, and their centerlines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from fiberstudio.core.frame import Frame
from fiberstudio.core.network import FiberNetwork
from fiberstudio.core.tiles import Box, box_between, box_shape, box_start, clip_box
from fiberstudio.metrics.clipping import clip
from fiberstudio.project.annotations import Stroke
from fiberstudio.workflows.training.masks import mask_centerlines

_SEEN_SLICES = 0.9
"""A fiber this near a slice shows in it."""


def paint(lines: Iterable[tuple[np.ndarray, float]], shape: tuple[int, int]) -> np.ndarray:
    """bool (y, x) of polylines, each given as (y, x) points and a radius."""
    picture = Image.new("1", shape[::-1])
    draw = ImageDraw.Draw(picture)
    for points, radius in lines:
        corners = [(x, y) for y, x in np.rint(points).astype(int).tolist()]
        draw.line(corners, 1, max(round(2 * radius), 1))
        for corner in corners if radius >= 1 else ():
            draw.circle(corner, radius - 0.5, 1)
    return np.array(picture)


def stroke_box(strokes: Sequence[Stroke], margin: float) -> Box:
    """Around strokes of one slice. It may reach beyond the image."""
    points = np.concatenate([stroke.points for stroke in strokes])
    reach = margin + max(stroke.radius for stroke in strokes)
    z = strokes[0].z
    return box_between((z, *(points.min(axis=0) - reach)), (z + 1, *(points.max(axis=0) + reach + 1)))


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


def fibers_within(network: FiberNetwork, box: Box, *, flat: bool) -> FiberNetwork:
    """The parts of the fibers in a box. `flat`: the box is one slice, and the fibers that show in it are laid in it."""
    low = np.array(box_start(box), float) - 0.5
    high = low + box_shape(box)
    if flat:
        low[0], high[0] = box[0].start - _SEEN_SLICES, box[0].start + _SEEN_SLICES
    inside = clip(network, lambda points: ((low <= points.T) & (high >= points.T)).all(axis=1)).network
    if flat:
        inside.points[:, 0] = box[0].start
    return inside


def overlap(first: Box, second: Box) -> Box:
    """What two boxes with plain bounds share; it may be empty."""
    start = [max(a.start, b.start) for a, b in zip(first, second, strict=True)]
    return box_between(start, map(max, start, (min(a.stop, b.stop) for a, b in zip(first, second, strict=True))))
