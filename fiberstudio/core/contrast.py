"""From an image to a model's input, shared by analysis and by the making of training images.

Levels are local: no background or brightness of the whole volume enters, apart from a soft floor.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fiberstudio.core import separable
from fiberstudio.core.compiled import compiled

CELL = 8
"""Pixels a side of the cells that levels are found on."""
DARKEST_REACH = 2
"""Cells. The background is the darkest value this near, so a fiber up to five cells wide is kept whole."""
SMOOTHING_REACH = 6
LEVELS_MARGIN = CELL * (DARKEST_REACH + SMOOTHING_REACH + 2)
"""Pixels around a place that its levels depend on."""
DEPTH_REACH = 4
DEPTH_DECAY = 0.85
"""A slice's spread is at least this share of its neighbour's, so that what is out of focus stays dim."""

OUTSIDE = 0
"""The byte for fill and for what lies beyond the frame."""
BACKGROUND = 24
BYTES_PER_UNIT = 64.0
"""A model is fed the bytes divided by this."""
_TABLE_STEPS, _DARKEST, _BRIGHTEST = 128, -0.25, 32.0
_TONE_CURVE = np.arcsinh(2 * np.arange(_DARKEST, _BRIGHTEST, 1 / _TABLE_STEPS))
_TONE_CURVE = np.rint(BACKGROUND + _TONE_CURVE * (255 - BACKGROUND) / _TONE_CURVE[-1]).astype(np.uint8)

CEILING = 4.0


def compress(scaled: np.ndarray) -> np.ndarray:
    """The tone curve for levels of the whole volume: `scaled` has its background at 0 and its bright level at 1."""
    compressed = np.clip(np.nan_to_num(scaled), 0, CEILING, dtype=np.float32)
    return np.sqrt(compressed, out=compressed)


class LocalLevels(NamedTuple):
    """(z, y, x) on cells."""

    background: np.ndarray
    spread: np.ndarray
    """The typical height above the background."""

    def floored(self, floor: float | np.ndarray) -> "LocalLevels":
        return LocalLevels(self.background, np.hypot(self.spread, floor, dtype=np.float32))


def local_levels(image: np.ndarray, *, planar: bool, ceiling: float = math.inf) -> LocalLevels:
    """The levels around each cell of a float32 (z, y, x) image. NaN is outside the image.

    No cell counts as higher above its background than `ceiling`.
    """
    darkest, brightest = (np.stack(each) for each in zip(*map(cell_extremes, image), strict=True))
    known = np.isfinite(darkest)
    darkest = np.where(known, separable.minimum(darkest, (1, *[2 * DARKEST_REACH + 1] * 2)), 0)
    share = np.maximum(_smoothed((known[:1] if known.all() else known).astype(np.float32)), 1e-12)
    # The mean of roots: a bright speck moves it little, where it would set a variance.
    spread = (_smoothed(np.sqrt(np.minimum(np.where(known, brightest, 0) - darkest, ceiling))) / share) ** 2
    for _ in range(0 if planar else DEPTH_REACH):
        faded = np.float32(DEPTH_DECAY) * spread
        np.maximum(spread[1:], faded[:-1], out=spread[1:])
        np.maximum(spread[:-1], faded[1:], out=spread[:-1])
    return LocalLevels(_smoothed(darkest) / share, spread)


def equalize(plane: np.ndarray, levels: LocalLevels, z: int) -> np.ndarray:
    """Slice `z` as bytes: the height above the local background, in local spreads, through asinh."""
    spread = levels.spread[z]
    gain = np.divide(np.float32(_TABLE_STEPS), spread, out=np.zeros_like(spread), where=spread > 1e-20)
    return _through_tone_curve(plane, levels.background[z], gain, _TONE_CURVE)


def _smoothed(cells: np.ndarray) -> np.ndarray:
    taps = np.cos(np.arange(-SMOOTHING_REACH, SMOOTHING_REACH + 1) * math.pi / (2 * SMOOTHING_REACH + 2)) ** 2
    for axis in (1, 2):
        cells = ndimage.correlate1d(cells, taps, axis, mode="constant")
    return cells


@compiled
def cell_extremes(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest mean of 2 x 2 pixels in each cell; infinite where a cell has none."""
    height, width = plane.shape
    rows, columns, pairs = -(-height // CELL), -(-width // CELL), -(-width // 2)
    least, greatest = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    low, high = np.empty(columns * CELL // 2, np.float32), np.empty(columns * CELL // 2, np.float32)
    sums = np.empty(2 * pairs, np.float32)
    for j in range(rows):
        low[:], high[:] = np.inf, -np.inf
        for y in range(j * CELL, min((j + 1) * CELL, height), 2):
            upper, lower = plane[y], plane[min(y + 1, height - 1)]
            for x in range(width):
                sums[x] = upper[x] + lower[x]
            sums[-1] = sums[width - 1]
            for x in range(pairs):
                mean = (sums[2 * x] + sums[2 * x + 1]) * np.float32(0.25)
                # Comparisons with NaN are false, so fill is passed over.
                low[x] = mean if mean < low[x] else low[x]
                high[x] = mean if mean > high[x] else high[x]
        for i in range(columns):
            least[j, i] = min(low[4 * i], low[4 * i + 1], low[4 * i + 2], low[4 * i + 3])
            greatest[j, i] = max(high[4 * i], high[4 * i + 1], high[4 * i + 2], high[4 * i + 3])
    return least, greatest


@compiled
def _widened(cells: np.ndarray, width: int) -> np.ndarray:
    """Each row of cells interpolated to pixels."""
    rows = np.empty((len(cells), width), np.float32)
    for x in range(width):
        place = max((x + 0.5) / CELL - 0.5, 0.0)
        left, right, share = int(place), min(int(place) + 1, cells.shape[1] - 1), np.float32(place % 1)
        for j in range(len(cells)):
            rows[j, x] = cells[j, left] + share * (cells[j, right] - cells[j, left])
    return rows


@compiled
def _through_tone_curve(plane: np.ndarray, background: np.ndarray, gain: np.ndarray, curve: np.ndarray) -> np.ndarray:
    height, width = plane.shape
    out, places = np.empty((height, width), np.uint8), np.empty(width, np.uint32)
    background, gain = _widened(background, width), _widened(gain, width)
    table = np.append(curve, np.uint8(OUTSIDE))
    start, last = np.float32(0.5 - _DARKEST * _TABLE_STEPS), np.float32(len(curve) - 1)
    for y in range(height):
        row = max((y + 0.5) / CELL - 0.5, 0.0)
        upper, lower, share = int(row), min(int(row) + 1, len(gain) - 1), np.float32(row % 1)
        line, dark, darker, steep, steeper = plane[y], background[upper], background[lower], gain[upper], gain[lower]
        for x in range(width):
            above = line[x] - (dark[x] + share * (darker[x] - dark[x]))
            place = above * (steep[x] + share * (steeper[x] - steep[x])) + start
            places[x] = np.int32(min(max(place, np.float32(0)), last) if place == place else last + np.float32(1))
        for x in range(width):
            out[y, x] = table[places[x]]
    return out
