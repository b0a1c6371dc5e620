"""A model's answer for a single image, averaged over turned views of it (test-time augmentation).

The network treats quarter turns and mirrors alike, but not other angles, nor shifts by less than its stride. A stack
averages that out over its slices. One image needs these views, which halve what a turn or a shift does to its numbers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image

from fiberstudio.core.field import COS, FIELD_CELL, FIELD_CHANNELS, SIN, VIEW_TURNS

_OFF_TIES = 2.0**-12
"""Pixels. A diagonal would sample exactly between two pixels, where rounding errors decide the byte."""

Area = tuple[slice, slice]


@dataclass(frozen=True)
class TurnedViews:
    """Of an image of this `shape`, for a network with this stride and margin.

    Each view's lattice starts at the image's centre, so the answer is the same for any part, and for a mirror image.
    """

    shape: tuple[int, int]
    multiple: int
    margin: int

    @property
    def reach(self) -> int:
        """Pixels around a place that its answer depends on."""
        return math.ceil((self.margin + self.multiple) * math.sqrt(2)) + 2 * FIELD_CELL

    def answer(
        self, network: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], plane: np.ndarray, seen: Area, area: Area
    ) -> tuple[np.ndarray, np.ndarray]:
        """The centerline map and the field for the equalized `plane`, which lies at `seen`. They hold within `area`."""
        image = Image.fromarray(plane)
        corner = np.array([seen[1].start, seen[0].start]) - np.array(self.shape[::-1]) / 2
        ridge = np.zeros(plane.shape, np.float32)
        field = np.zeros((FIELD_CHANNELS, *(-(-size // FIELD_CELL) for size in plane.shape)), np.float32)
        for turn in VIEW_TURNS:
            to_image = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
            start, stop = self._canvas(to_image, area)
            view = _resampled(image, (stop - start)[::-1], to_image, to_image @ start - corner + _OFF_TIES)
            its_ridge, its_field = network(view)
            offset = to_image.T @ corner - start
            ridge += _resampled(Image.fromarray(its_ridge), ridge.shape, to_image.T, offset)
            its_field[[COS, SIN]] = np.tensordot(to_image @ to_image, its_field[[COS, SIN]], 1)
            for total, channel in zip(field, its_field, strict=True):
                total += _resampled(Image.fromarray(channel), total.shape, to_image.T, offset / FIELD_CELL, linear=True)
        return (ridge / np.float32(len(VIEW_TURNS))).clip(0, 1), field / np.float32(len(VIEW_TURNS))

    def _canvas(self, to_image: np.ndarray, area: Area) -> tuple[np.ndarray, np.ndarray]:
        """The (x, y) corners of the part of a view that `area` needs, counted from the image's centre."""

        def around(rows: slice, columns: slice, margin: int) -> np.ndarray:
            corners = np.array([*product((columns.start, columns.stop), (rows.start, rows.stop))])
            turned = (corners - np.array(self.shape[::-1]) / 2) @ to_image
            ends = np.array([margin - turned.min(0), margin + turned.max(0)])
            return np.ceil(ends / self.multiple).astype(int) * self.multiple

        whole = around(slice(0, self.shape[0]), slice(0, self.shape[1]), FIELD_CELL)
        before, after = np.minimum(around(*area, self.margin + 2 * FIELD_CELL), whole)
        return -before, after


def _resampled(
    image: Image.Image, shape: tuple[int, ...], matrix: np.ndarray, offset: np.ndarray, *, linear: bool = False
) -> np.ndarray:
    """Each new pixel's (x, y) is taken from `matrix` @ (x, y) + `offset`. Beyond the image is fill."""
    order = Image.Resampling.BILINEAR if linear else Image.Resampling.BICUBIC
    coefficients = np.column_stack([matrix, offset]).ravel().tolist()
    return np.array(image.transform((int(shape[1]), int(shape[0])), Image.Transform.AFFINE, coefficients, order))
