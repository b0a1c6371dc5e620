"""Planes resampled through an affine map. Compiled, since a library's would take longer than the network does.

A map is (2, 3): it gives the source's x and y from a new pixel's x, y and 1, all counted from the planes' corners.
"""

import math

import numpy as np

from fiberstudio.core.compiled import compiled
from fiberstudio.core.contrast import OUTSIDE

_KEYS = np.float32(-0.75)
"""The parameter of Keys' cubic kernel, as torch and OpenCV have it."""
_RIM = 2


@compiled
def _cubic(share: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """The weights of four pixels in a row, for a place that lies this far beyond the second."""
    one, rest = np.float32(1), np.float32(1) - share
    first, last = _KEYS * share * rest * rest, _KEYS * rest * share * share
    second = one + share * share * ((_KEYS + np.float32(2)) * share - _KEYS - np.float32(3))
    return first, second, one - first - second - last, last


@compiled
def _bicubic(plane: np.ndarray, y: float, x: float) -> np.float32:
    """At a place that is at least two pixels inside."""
    top, left = np.uint32(y - 1.5), np.uint32(x - 1.5)
    down, across = _cubic(np.float32(y - 1.5 - top)), _cubic(np.float32(x - 1.5 - left))
    total = np.float32(0)
    for j in range(4):
        row = np.float32(0)
        for i in range(4):
            row += across[i] * plane[top + np.uint32(j), left + np.uint32(i)]
        total += down[j] * row
    return total


@compiled
def _source(affine: np.ndarray, row: int, column: int) -> tuple[float, float]:
    x, y = column + 0.5, row + 0.5
    return affine[1, 0] * x + affine[1, 1] * y + affine[1, 2], affine[0, 0] * x + affine[0, 1] * y + affine[0, 2]


@compiled
def extended(plane: np.ndarray) -> np.ndarray:
    """Equalized bytes as floats with a rim. Beyond the frame and in fill alike, the nearest values go on a little."""
    height, width = plane.shape
    values = np.zeros((height + 2 * _RIM, width + 2 * _RIM), np.float32)
    values[_RIM:-_RIM, _RIM:-_RIM] = plane
    for _ in range(_RIM):
        known = values.copy()
        for y in range(len(values)):
            for x in range(values.shape[1]):
                if known[y, x] == OUTSIDE:
                    total, count = np.float32(0), 0
                    for j in range(max(y - 1, 0), min(y + 2, len(values))):
                        for i in range(max(x - 1, 0), min(x + 2, values.shape[1])):
                            total, count = total + known[j, i], count + int(known[j, i] != OUTSIDE)
                    values[y, x] = total / max(count, 1)
    return values


@compiled
def warped_bytes(plane: np.ndarray, values: np.ndarray, affine: np.ndarray, height: int, width: int) -> np.ndarray:
    """An equalized plane on a new one of this size. `values` are the `extended` plane."""
    out = np.full((height, width), OUTSIDE, np.uint8)
    for row in range(height):
        for column in range(width):
            y, x = _source(affine, row, column)
            if 0 <= y < plane.shape[0] and 0 <= x < plane.shape[1] and plane[int(y), int(x)] != OUTSIDE:
                out[row, column] = min(max(int(_bicubic(values, y + _RIM, x + _RIM) + 0.5), OUTSIDE + 1), 255)
    return out


@compiled
def add_bicubic(plane: np.ndarray, affine: np.ndarray, total: np.ndarray) -> None:
    """Add a float32 plane to `total`, where it reaches."""
    for row in range(total.shape[0]):
        for column in range(total.shape[1]):
            y, x = _source(affine, row, column)
            if _RIM <= y < plane.shape[0] - _RIM and _RIM <= x < plane.shape[1] - _RIM:
                total[row, column] += _bicubic(plane, y, x)


@compiled
def add_bilinear(planes: np.ndarray, affine: np.ndarray, totals: np.ndarray) -> None:
    """The same for (channels, y, x)."""
    for row in range(totals.shape[1]):
        for column in range(totals.shape[2]):
            y, x = _source(affine, row, column)
            top, left = math.floor(y - 0.5), math.floor(x - 0.5)
            if 0 <= top < planes.shape[1] - 1 and 0 <= left < planes.shape[2] - 1:
                down, across = y - 0.5 - top, x - 0.5 - left
                for channel in range(len(planes)):
                    upper = (1 - across) * planes[channel, top, left] + across * planes[channel, top, left + 1]
                    lower = (1 - across) * planes[channel, top + 1, left] + across * planes[channel, top + 1, left + 1]
                    totals[channel, row, column] += (1 - down) * upper + down * lower
