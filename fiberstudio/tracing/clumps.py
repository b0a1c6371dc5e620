"""Splitting a clump of touching nuclei: a watershed makes too many parts, and those without a reason are merged.

A reason to stay apart is a narrow or dark neck, parts of a nucleus's size, and parts that are each more like an
ellipsoid than their union is.
"""

import heapq
import math

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

# In radii.
DISTANCE_SMOOTHING = 0.07
BRIGHTNESS_SMOOTHING = 0.2

# The weights of the reasons, against the logarithm of how far the neck is narrower than the smaller part.
DARKNESS = 0.7
SIZE = 0.2
MISFIT = 4.0
ENOUGH = 0.08


def split_clump(clump: np.ndarray, image: np.ndarray, radii: tuple[float, ...], size: float) -> list[np.ndarray]:
    """The (n, 3) voxels of each nucleus in a mask, in the order of `np.argwhere`.

    `radii` and `size` are those of the typical nucleus, in voxels; the first radius is 0 in a single slice.
    """
    voxels = np.argwhere(clump)
    if clump.all():
        return [voxels]
    distances = ndimage.distance_transform_edt(clump, [1 / (radius or 1) for radius in radii])
    distances = ndimage.gaussian_filter(distances, np.multiply(radii, DISTANCE_SMOOTHING))
    brightness = ndimage.gaussian_filter(image, np.multiply(radii, BRIGHTNESS_SMOOTHING))
    relief = np.log(distances + 1e-4) + DARKNESS * np.log(np.maximum(brightness, 1e-3 * image.max()))
    relief[~clump] = relief.min()
    seeds, count = ndimage.label(clump & (relief == ndimage.maximum_filter(relief, 3)), np.ones((3, 3, 3)))
    if count < 2:
        return [voxels]
    basins = watershed(-relief, seeds, mask=clump)
    labels = basins[clump]
    order = np.argsort(labels, kind="stable")
    rows = dict(enumerate(np.split(order, np.cumsum(np.bincount(labels))[:-1])[1:], 1))
    peaks = dict(enumerate(ndimage.maximum(relief, basins, np.arange(1, count + 1)), 1))
    parts = _merged(voxels[:, int(not radii[0]) :], rows, peaks, _saddles(basins, relief, count), size)
    return [voxels[np.sort(part)] for part in parts]


def _saddles(basins: np.ndarray, relief: np.ndarray, count: int) -> dict[int, dict[int, float]]:
    """For each basin, the highest point of its border with each neighbour."""
    saddles: dict[int, dict[int, float]] = {basin: {} for basin in range(1, count + 1)}
    for axis in range(3):
        labels, levels = np.moveaxis(basins, axis, 0), np.moveaxis(relief, axis, 0)
        meet = (labels[1:] != labels[:-1]) & (labels[1:] > 0) & (labels[:-1] > 0)
        lower = np.minimum(levels[1:][meet], levels[:-1][meet])
        for a, b, level in zip(labels[1:][meet].tolist(), labels[:-1][meet].tolist(), lower.tolist(), strict=True):
            saddles[a][b] = saddles[b][a] = max(saddles[a].get(b, -math.inf), level)
    return saddles


def _misfit(points: np.ndarray) -> float:
    """How many of the points lie outside the solid ellipsoid that has their moments."""
    rank, centred = points.shape[1], points - points.mean(axis=0)
    covariance = centred.T @ centred / len(points) + np.eye(rank) / 12
    return float(np.count_nonzero(((centred @ np.linalg.inv(covariance)) * centred).sum(axis=1) > rank + 2))


def _merged(
    points: np.ndarray,
    rows: dict[int, np.ndarray],
    peaks: dict[int, float],
    saddles: dict[int, dict[int, float]],
    size: float,
) -> list[np.ndarray]:
    """The pair with the least reason to stay apart goes first. A merged part gets a new number."""
    misfits = {part: _misfit(points[own]) for part, own in rows.items()}

    def judged(a: int, b: int) -> tuple[float, int, int, float]:
        union = points[np.concatenate([rows[a], rows[b]])]
        misfit, smaller = _misfit(union), min(len(rows[a]), len(rows[b]))
        reason = min(peaks[a], peaks[b]) - saddles[a][b]
        reason += SIZE * math.log(min(2 * smaller / size, 2)) + MISFIT * (misfit - misfits[a] - misfits[b]) / len(union)
        return reason, a, b, misfit

    queue = sorted(judged(a, b) for a, neighbours in saddles.items() for b in neighbours if a < b)
    new = max(rows)
    while queue and queue[0][0] < ENOUGH:
        _, a, b, misfit = heapq.heappop(queue)
        if a not in rows or b not in rows:
            continue
        new += 1
        rows[new], peaks[new], misfits[new] = np.r_[rows.pop(a), rows.pop(b)], max(peaks[a], peaks[b]), misfit
        saddles[new] = {}
        for other in sorted((saddles[a].keys() | saddles[b].keys()) & rows.keys()):
            level = max(saddles[part].get(other, -math.inf) for part in (a, b))
            saddles[new][other] = saddles[other][new] = level
            heapq.heappush(queue, judged(other, new))
    return list(rows.values())
