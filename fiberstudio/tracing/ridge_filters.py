"""What is done to a centerline map before its crests are found."""

import numpy as np

from fiberstudio.core.compiled import compiled

SMEARED = 2.6, 3.6
"""Five slices' sum over their highest, from a ridge as thin as it was taught to one that is smeared in depth."""
UNSURE = 0.95, 0.75
"""The same for that highest value."""
GATHERED_GAIN = 1.25
MOST_SHARPENED = 1.65
"""The gain of a ridge as thin as it was taught. One in a single slice is a model's slip, and gains no more."""


@compiled
def gather_in_depth(ridges: np.ndarray) -> None:
    """In place. Unsure of a thick fiber's depth, a model spreads a low and bumpy ridge over several slices.

    Smoothing along z gives that one crest, and the gain gives back some of its height. Sure ridges stay as they are.
    """
    depth, height, width = ridges.shape
    slab, zero, one = np.empty((depth + 4, width), np.float32), np.float32(0), np.float32(1)
    for y in range(height if depth > 1 else 0):
        for z in range(depth + 4):
            source, copy = ridges[min(max(z - 2, 0), depth - 1), y], slab[z]
            for x in range(width):
                copy[x] = source[x]
        for z in range(depth):
            a, b, c, d, e, out = slab[z], slab[z + 1], slab[z + 2], slab[z + 3], slab[z + 4], ridges[z, y]
            for x in range(width):
                near, far = b[x] + d[x], a[x] + e[x]
                highest = max(max(max(a[x], b[x]), max(d[x], e[x])), c[x]) + np.float32(1e-3)
                smeared = ((c[x] + near + far) / highest - np.float32(SMEARED[0])) / np.float32(SMEARED[1] - SMEARED[0])
                unsure = (np.float32(UNSURE[0]) - highest) / np.float32(UNSURE[0] - UNSURE[1])
                binomial = np.float32(GATHERED_GAIN / 16) * (np.float32(6) * c[x] + np.float32(4) * near + far)
                out[x] = c[x] + min(max(smeared, zero), one) * min(max(unsure, zero), one) * (binomial - c[x])


@compiled
def sharpen_in_depth(ridges: np.ndarray, weight: float) -> None:
    """In place. An unsharp mask along z parts fibers that pass close over one another."""
    depth, height, width = ridges.shape
    above, below = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        above[:] = ridges[0, y]
        for z in range(depth):
            line, source = ridges[z, y], ridges[min(z + 1, depth - 1), y]
            for x in range(width):
                below[x] = source[x]
            for x in range(width):
                own = line[x]
                sharpened = own + np.float32(weight) * (own + own - above[x] - below[x])
                line[x] = min(max(sharpened, np.float32(0)), np.float32(MOST_SHARPENED) * own)
                above[x] = own


@compiled
def soften(plane: np.ndarray) -> None:
    """A 3 x 3 binomial filter in place: it removes the checkerboard that a half-resolution network leaves."""
    height, width = plane.shape
    above, column_sums = plane[0].copy(), np.empty(width + 2, np.float32)
    for y in range(height):
        line, below = plane[y], plane[min(y + 1, height - 1)]
        for x in range(width):
            column_sums[x + 1] = (above[x] + below[x]) + (line[x] + line[x])
        for x in range(width):
            above[x] = line[x]
        column_sums[0], column_sums[-1] = column_sums[1], column_sums[-2]
        for x in range(width):
            line[x] = ((column_sums[x] + column_sums[x + 2]) + np.float32(2) * column_sums[x + 1]) * np.float32(1 / 16)
