"""The image with its fibers on top, coloured by their local angle."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from fiberstudio.core.frame import Frame
from fiberstudio.core.result import Result
from fiberstudio.export.colors import angle_colors

Strokes = Iterable[tuple[np.ndarray, np.ndarray]]
"""Batches of (3, n) voxel positions along the fibers, `stroke_spacing` apart, with the angle at each in [0, 180]."""

_FINE = 2
"""Lines are drawn this much larger and then reduced, which smooths them."""
_MOST_STROKES = 12_000_000
_OUTLINE = (150, 159, 176)
_FILL = (53, 39, 90)


def picture_size(frame: Frame, most: tuple[int, int]) -> tuple[int, int]:
    """The (width, height) of the frame in true proportion, as large as fits in `most`."""
    width, height = frame.shape[2] * frame.voxel[2], frame.shape[1] * frame.voxel[1]
    scale = min(most[0] / width, most[1] / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _length_in_pixels(result: Result, size: tuple[int, int]) -> tuple[float, float]:
    """The length of all fibers in pixels of the picture, and the side of one such pixel."""
    frame = result.network.frame
    pixel = max(frame.shape[2] * frame.voxel[2] / size[0], frame.shape[1] * frame.voxel[1] / size[1])
    return float(result.fibers[f"length_{frame.unit}"].sum()) / pixel, pixel


def stroke_spacing(result: Result, size: tuple[int, int]) -> float:
    """In the frame's unit. Where fibers cover the picture many times over, dots look the same as lines."""
    length, pixel = _length_in_pixels(result, size)
    return pixel * max(1 / _FINE, length / _MOST_STROKES) if length < _MOST_STROKES / _FINE else pixel * 8


def _fitted(cells: np.ndarray, result: Result, size: tuple[int, int]) -> Image.Image:
    """A uint8 (y, x) array on the thumbnail's cells, as the picture shows it."""
    (_, height, width), (_, step_y, step_x) = result.network.frame.shape, result.tracing.thumbnail.step
    box = 0, 0, min(width / step_x, cells.shape[1]), min(height / step_y, cells.shape[0])
    return Image.fromarray(cells).resize(size, Image.Resampling.BILINEAR, box)


def _background(result: Result, size: tuple[int, int]) -> Image.Image:
    """The maximum projection, darker outside the analysed tissue, whose edge is drawn. Fill is violet."""
    projection = np.fmax.reduce(result.tracing.thumbnail.voxels)
    fill, projection = np.isnan(projection), np.nan_to_num(projection).clip(0)
    bright = max(float(np.quantile(projection[::3, ::3], 0.997)), 0.25)
    grey = np.asarray(_fitted((np.minimum(projection / bright, 1) ** 0.75 * 190).astype(np.uint8), result, size))
    tissue = np.asarray(_fitted(result.tissue.max(axis=0) * np.uint8(255), result, size)) > 127
    picture = Image.fromarray(np.where(tissue, grey, grey // 2)).convert("RGB")
    picture.paste(_FILL, mask=_fitted(fill * np.uint8(255), result, size))
    edge = np.diff(tissue, axis=0, prepend=tissue[:1]) | np.diff(tissue, axis=1, prepend=tissue[:, :1])
    picture.paste(_OUTLINE, mask=Image.fromarray(edge))
    return picture


def _lines(frame: Frame, strokes: Strokes, size: tuple[int, int], thickness: int) -> Image.Image:
    width, height = size[0] * _FINE, size[1] * _FINE
    padded = np.zeros((height + thickness, width + thickness), np.uint8)
    pen = [(down, right) for down in range(thickness) for right in range(thickness)]
    for (_, y, x), angles in strokes:
        rows = ((y + 0.5) * (height / frame.shape[1]) + 0.5 * (1 - thickness % 2)).astype(np.int32).clip(0, height - 1)
        columns = ((x + 0.5) * (width / frame.shape[2]) + 0.5 * (1 - thickness % 2)).astype(np.int32).clip(0, width - 1)
        places, shades = rows * padded.shape[1] + columns, (angles + 1.5).astype(np.uint8)
        for down, right in pen:
            padded.ravel()[places + (down * padded.shape[1] + right)] = shades
    first = thickness // 2
    lines = Image.fromarray(padded[first : first + height, first : first + width])
    palette = np.column_stack([angle_colors(np.arange(181)), np.full(181, 255, np.uint8)])
    lines.putpalette(bytes(4) + palette.tobytes(), "RGBA")
    return lines.convert("RGBA").reduce(_FINE)


def overlay(result: Result, strokes: Strokes, size: tuple[int, int]) -> Image.Image:
    """The denser the fibers, the thinner their lines."""
    cover = _length_in_pixels(result, size)[0] / (size[0] * size[1])
    lines = _lines(
        result.network.frame, strokes, size, 4 if cover < 0.04 else 3 if cover < 0.12 else 2 if cover < 0.3 else 1
    )
    picture = _background(result, size)
    picture.paste(lines, mask=lines)
    return picture
