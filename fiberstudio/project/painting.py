"""The pixels that annotation strokes cover."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from fiberstudio.core.tiles import Box, box_between
from fiberstudio.project.annotations import Stroke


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
