"""Moving a hand-drawn trace onto the ridge that it follows."""

import numpy as np
from scipy import ndimage

from fiberstudio.core.tiles import box_shape, box_start, clip_box
from fiberstudio.core.volume import Volume
from fiberstudio.project.annotations import Stroke
from fiberstudio.project.painting import stroke_box

_OFFSETS = np.linspace(-1, 1, 21)
"""In fiber widths."""
_BEND = 4.0
_PULL = 0.15
"""The costs of moving sideways between two points, and of lying a width away, in units of the ridge's height."""
_MOST_PIXELS = 2**24


def snapped(stroke: Stroke, volume: Volume, channel: int, time: int, width: float, *, is_dark: bool = False) -> Stroke:
    """The brightest smooth line within a fiber's `width`, in pixels, of the stroke: a Viterbi path across it."""
    box = clip_box(stroke_box([stroke], 3 * width), volume.shape)
    points = stroke.dense_points()
    if not 0 < np.prod(box_shape(box)) <= _MOST_PIXELS or len(points) < 3:
        return stroke
    image = np.nan_to_num(volume.read(box, channel, time)[0].astype(np.float32)) * (-1 if is_dark else 1)
    steps = ndimage.gaussian_filter1d(np.gradient(points, axis=0), width, axis=0, mode="nearest")
    normals = steps[:, ::-1] * (1, -1) / np.linalg.norm(steps, axis=1, keepdims=True).clip(1e-6)
    places = points[:, None] + width * _OFFSETS[:, None] * normals[:, None]
    smooth = ndimage.gaussian_filter(image, width / 3)
    light = ndimage.map_coordinates(smooth, np.moveaxis(places - box_start(box)[1:], 2, 0), order=1, mode="nearest")
    height = np.median(np.ptp(light, axis=1))
    if not height:
        return stroke
    costs = _PULL * _OFFSETS**2 - light / height
    moved = places[np.arange(len(points)), _cheapest_path(costs, _BEND * np.subtract.outer(_OFFSETS, _OFFSETS) ** 2)]
    moved[1:-1] = ndimage.gaussian_filter1d(moved, 1.5, axis=0, mode="nearest")[1:-1]
    return stroke.model_copy(update={"points": tuple(map(tuple, moved.round(2).tolist()))})


def _cheapest_path(costs: np.ndarray, moves: np.ndarray) -> list[int]:
    """A column of `costs` for each of its rows."""
    total, choices = costs[0], []
    for row in costs[1:]:
        ways = total + moves
        choices.append(ways.argmin(axis=1))
        total = row + ways.min(axis=1)
    path = [int(total.argmin())]
    for choice in reversed(choices):
        path.append(int(choice[path[-1]]))
    return path[::-1]
