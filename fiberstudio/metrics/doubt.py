"""How much fiber a model is unsure of, place by place: uncertainty sampling (Lewis and Gale, 1994) on its ridges."""

import numpy as np
from scipy import ndimage

from fiberstudio.core.field import FIELD_CELL, MODEL_PERIOD

REACH = (2, 2 * FIELD_CELL, 2 * FIELD_CELL)
"""Voxels around a cell that its doubt depends on."""

_CREST = 0.8
"""A pixel this high, against the highest beside it, lies on a ridge and not on its flank."""
_CREST_WIDTH = 1.6
_NEARLY_SURE = 0.02
"""Where nothing is near the threshold, this still tells the less sure from the surer."""
_SHEET_EDGE = 5
"""Cells. The field fades over these at the edge of muscle, which is no doubt."""


def doubtful_length(ridges: np.ndarray, territory: np.ndarray, threshold: float, *, planar: bool) -> np.ndarray:
    """Pixels of fiber in each cell of the field, which count fully at the threshold and hardly at all far from it.

    `ridges` is (z, y, x), and `territory` the field's share of muscle on its cells.
    """
    depth = 1 if planar else 2 * REACH[0] + 1
    height = ndimage.maximum_filter(ridges, (depth, 5, 5))
    lines = _closeness(height, threshold) * (ridges >= _CREST * height) / _CREST_WIDTH
    for axis in (1, 2):
        lines = np.add.reduceat(lines, np.arange(0, lines.shape[axis], FIELD_CELL), axis)
    surest = ndimage.maximum_filter(territory, (depth, _SHEET_EDGE, _SHEET_EDGE))
    # In a sheet, whether single myofibrils stand out makes no difference to the length.
    return lines * (1 - surest) + _closeness(surest, 0.5) * territory / surest.clip(0.01) * FIELD_CELL**2 / MODEL_PERIOD


def _closeness(probability: np.ndarray, threshold: float) -> np.ndarray:
    return np.interp(probability, [threshold / 3, threshold, (1 + threshold) / 2, 1], [0, 1, _NEARLY_SURE, 0])


def richest_windows(cells: np.ndarray, side: int, count: int) -> list[tuple[float, tuple[int, int, int]]]:
    """The sums and middle cells of the squares with the most in them. None overlaps another, even in a slice beside."""
    sums = ndimage.uniform_filter(cells, side, mode="constant", axes=(1, 2)) * side**2
    found: list[tuple[float, tuple[int, int, int]]] = []
    while len(found) < count and sums.max() > 0:
        z, y, x = map(int, np.unravel_index(sums.argmax(), sums.shape))
        # All squares that hold the same fiber are as rich, so the middle moves onto it.
        top, left = max(y - side // 2, 0), max(x - side // 2, 0)
        inside = cells[z, top : y + side // 2 + 1, left : x + side // 2 + 1]
        down, right = ndimage.center_of_mass(inside + 1e-12)
        found.append((float(sums[z, y, x]), (z, top + round(down), left + round(right))))
        sums[max(z - 2, 0) : z + 3, max(y - side, 0) : y + side + 1, max(x - side, 0) : x + side + 1] = 0
    return found
