"""What a model is taught to predict: a thin Gaussian ridge on each centerline."""

import math
from collections.abc import Sequence

import numpy as np

from fiberstudio.core.compiled import compiled
from fiberstudio.core.field import RIDGE_SIGMA, RIDGE_SIGMA_Z
from fiberstudio.core.network import offsets_from_counts
from fiberstudio.core.tiles import Shape


def ridge_target(polylines: Sequence[np.ndarray], shape: Shape) -> np.ndarray:
    """float32 (z, y, x), 1 on the polylines, which are (n, 3) voxel indices."""
    points = np.concatenate([np.empty((0, 3)), *polylines])
    return draw_ridges(points, offsets_from_counts([len(line) for line in polylines]), np.ones(len(points)), shape)


@compiled
def draw_ridges(points: np.ndarray, offsets: np.ndarray, heights: np.ndarray, shape: Shape) -> np.ndarray:
    """The same for flat arrays, with a height for each point."""
    target = np.zeros(shape, np.float32)
    squeeze = RIDGE_SIGMA / RIDGE_SIGMA_Z
    for fiber in range(len(offsets) - 1):
        for row in range(offsets[fiber], offsets[fiber + 1] - 1):
            if heights[row] <= 0:
                continue
            z, y, x = points[row, 0], points[row, 1], points[row, 2]
            dz, dy, dx = points[row + 1, 0] - z, points[row + 1, 1] - y, points[row + 1, 2] - x
            length2 = (squeeze * dz) ** 2 + dy * dy + dx * dx + 1e-9
            for k in range(max(int(z + min(dz, 0) - 2), 0), min(int(z + max(dz, 0) + 4), shape[0])):
                for j in range(max(int(y + min(dy, 0) - 3), 0), min(int(y + max(dy, 0) + 5), shape[1])):
                    for i in range(max(int(x + min(dx, 0) - 3), 0), min(int(x + max(dx, 0) + 5), shape[2])):
                        share = (squeeze**2 * (k - z) * dz + (j - y) * dy + (i - x) * dx) / length2
                        share = min(max(share, 0.0), 1.0)
                        distance2 = (squeeze * (k - z - share * dz)) ** 2
                        distance2 += (j - y - share * dy) ** 2 + (i - x - share * dx) ** 2
                        if distance2 < 16:
                            value = heights[row] * math.exp(-0.5 * distance2 / RIDGE_SIGMA**2)
                            target[k, j, i] = max(target[k, j, i], value)
    return target
