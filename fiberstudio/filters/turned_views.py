"""A model's answer for a single image, averaged over turned views of it (test-time augmentation).

The network treats quarter turns and mirrors alike, but not other angles, nor shifts by less than its stride. A stack
averages that out over its slices. One image needs these views, and the smaller it is the more of them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from fiberstudio.core.field import COS, FIELD_CELL, FIELD_CHANNELS, SIN
from fiberstudio.filters.affine import add_bicubic, add_bilinear, extended, warped_bytes

FEWEST_VIEWS, MOST_VIEWS = 3, 24
PIXELS_VIEWED = 2**20
"""In all views together. A measure's scatter falls with their root."""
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
    pixels: int = PIXELS_VIEWED

    @property
    def turns(self) -> np.ndarray:
        """Spread evenly over the quarter turn that the network's own symmetry leaves."""
        count = min(max(round(self.pixels / math.prod(self.shape)), FEWEST_VIEWS), MOST_VIEWS)
        return (np.arange(count) + 0.5) * math.pi / (2 * count)

    @property
    def reach(self) -> int:
        """Pixels around a place that its answer depends on."""
        return math.ceil((self.margin + self.multiple) * math.sqrt(2)) + 2 * FIELD_CELL

    def answer(
        self, network: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], plane: np.ndarray, seen: Area, area: Area
    ) -> tuple[np.ndarray, np.ndarray]:
        """The centerline map and the field for the equalized `plane`, which lies at `seen`. They hold within `area`."""
        values, turns = extended(plane), self.turns
        corner = np.array([seen[1].start, seen[0].start]) - np.array(self.shape[::-1]) / 2
        ridge = np.zeros(plane.shape, np.float32)
        field = np.zeros((FIELD_CHANNELS, *(-(-size // FIELD_CELL) for size in plane.shape)), np.float32)
        for turn in turns:
            to_image = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
            start, stop = self._canvas(to_image, area)
            to_plane = np.column_stack([to_image, to_image @ start - corner + _OFF_TIES])
            its_ridge, its_field = network(warped_bytes(plane, values, to_plane, *(stop - start)[::-1]))
            offset = to_image.T @ corner - start
            add_bicubic(its_ridge, np.column_stack([to_image.T, offset]), ridge)
            its_field[[COS, SIN]] = np.tensordot(to_image @ to_image, its_field[[COS, SIN]], 1)
            add_bilinear(its_field, np.column_stack([to_image.T, offset / FIELD_CELL]), field)
        return (ridge / np.float32(len(turns))).clip(0, 1), field / np.float32(len(turns))

    def _canvas(self, to_image: np.ndarray, area: Area) -> tuple[np.ndarray, np.ndarray]:
        """The (x, y) corners of the part of a view that `area` needs, counted from the image's centre."""

        def around(rows: slice, columns: slice, margin: int) -> np.ndarray:
            corners = np.array([*product((columns.start, columns.stop), (rows.start, rows.stop))])
            turned = (corners - np.array(self.shape[::-1]) / 2) @ to_image
            ends = np.array([margin - turned.min(0), margin + turned.max(0)])
            return np.ceil(ends / self.multiple).astype(int) * self.multiple

        whole = around(slice(0, self.shape[0]), slice(0, self.shape[1]), 2 * FIELD_CELL)
        before, after = np.minimum(around(*area, self.margin + 2 * FIELD_CELL), whole)
        return -before, after
