"""A picture of where tracings agree with the truth and where they do not."""

from collections.abc import Mapping
from io import BytesIO

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from fiberstudio.core.frame import Frame
from fiberstudio.core.tiles import Shape
from fiberstudio.core.volume import Color
from fiberstudio.export.canvas import INK, Canvas

FOUND: Color = (240, 240, 240)
MISSED: Color = (60, 160, 255)
FALSE: Color = (255, 140, 30)

_SIDE = 760
_GAP = 12
_HEADER = 34


def error_overlay(
    image: np.ndarray, shape: Shape, frame: Frame, truth: np.ndarray, traced: Mapping[str, np.ndarray]
) -> bytes:
    """A PNG with a panel for each titled tracing. `image` covers `shape`, in which the points are (n, 3) positions."""
    zoom = _SIDE / max(shape[1:])
    size = max(round(shape[2] * zoom), 1), max(round(shape[1] * zoom), 1)
    grey = Image.fromarray((image.clip(0, 1) ** 2 * 170).astype(np.uint8)).resize(size).convert("RGB")
    pitch, per_row = max(size[0], 330) + _GAP, min(len(traced), 2 if len(traced) == 4 else 3)
    rows = -(-len(traced) // per_row)
    canvas = Canvas(per_row * pitch + _GAP, rows * (size[1] + _HEADER) + _HEADER)
    for index, (title, points) in enumerate(traced.items()):
        row, column = divmod(index, per_row)
        left, top = _GAP + column * pitch, _HEADER + row * (size[1] + _HEADER)
        pixels, right = np.array(grey), _near(points, truth, frame)
        for chosen, color in (
            (truth[~_near(truth, points, frame)], MISSED),
            (points[~right], FALSE),
            (points[right], FOUND),
        ):
            _dot(pixels, chosen, shape, color)
        canvas.image.paste(Image.fromarray(pixels), (left, top))
        canvas.text((left, top - 10), title, 15, INK, room=pitch - _GAP)
    for place, (words, color) in enumerate([("found", FOUND), ("missed", MISSED), ("not in the truth", FALSE)]):
        canvas.text((_GAP + 80 * place, canvas.image.height - 12), words, 14, color, bold=True)
    encoded = BytesIO()
    canvas.image.save(encoded, "PNG", compress_level=3)
    return encoded.getvalue()


def _near(points: np.ndarray, others: np.ndarray, frame: Frame) -> np.ndarray:
    """By the distances that centerline F1 allows."""
    scale, reach = np.array(frame.voxel) / frame.voxel[2], 2.0 if frame.planar else 4.0
    if frame.planar:
        scale[0] = 2 * reach
    return np.isfinite(KDTree(others * scale).query(points * scale, distance_upper_bound=reach)[0])


def _dot(pixels: np.ndarray, points: np.ndarray, shape: Shape, color: Color) -> None:
    inside = points[((points > -0.5) & (points < np.array(shape) - 0.5)).all(axis=1)]
    size = np.array(pixels.shape[:2])
    places = (inside[:, 1:] + 0.5) * size / shape[1:]
    width = max(round(0.8 * size[0] / shape[1]), 1) + (size[0] >= shape[1])
    for offset in np.ndindex(width, width):
        pixels[*(places + offset - (width - 1) / 2).astype(int).clip(0, size - 1).T] = color
