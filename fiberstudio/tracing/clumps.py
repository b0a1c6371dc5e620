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
SIZE = 0.1
MISFIT = 4.0
ENOUGH = {2: 0.03, 3: 0.1}
"""By dimension. Nuclei that overlap in a picture only touch in a stack, so their necks are narrower there."""
DECISIVE = 0.5
ROUGHNESS, MOST_MISFIT = {2: 0.7, 3: 0.5}, 0.045
"""Of the voxels of one nucleus, this share over its width in voxels, and at most the second, misses its ellipsoid."""
THINNEST = 1.5
"""Half the height in slices. In fewer, two nuclei above one another fit an ellipsoid too."""
USUAL = 0.6
"""The quantile of a clump's brightness above which nothing counts: spots of chromatin are no nuclei of their own."""
LARGE = 1.1
"""Of half a typical nucleus. Larger parts count as this large, so that size alone splits nothing."""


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
    brightness = np.minimum(brightness, np.quantile(brightness[clump], USUAL))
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
    shows_shape = not 0 < radii[0] < THINNEST
    parts = _merged(voxels[:, int(not radii[0]) :], rows, peaks, _saddles(basins, relief, count), size, shows_shape)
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
    shows_shape: bool,
) -> list[np.ndarray]:
    """The pair with the least reason to stay apart goes first. Their union gets a new number.

    Unions go on beyond `ENOUGH`, since the slices of one long, grainy nucleus show what they are only all together.
    """
    rank, misfits = points.shape[1], {part: _misfit(points[own]) for part, own in rows.items()}

    def judged(a: int, b: int) -> tuple[float, int, int, float]:
        union = points[np.concatenate([rows[a], rows[b]])]
        misfit, smaller = _misfit(union), min(len(rows[a]), len(rows[b]))
        reason = min(peaks[a], peaks[b]) - saddles[a][b]
        reason += SIZE * math.log(min(2 * smaller / size, LARGE)) + MISFIT * (misfit - misfits[a] - misfits[b]) / len(
            union
        )
        return reason, a, b, misfit

    queue = sorted(judged(a, b) for a, neighbours in saddles.items() for b in neighbours if a < b)
    new, nuclei = max(rows), {part: [own] for part, own in rows.items()}
    while queue:
        reason, a, b, misfit = heapq.heappop(queue)
        if a not in rows or b not in rows:
            continue
        if reason > DECISIVE:
            break
        new += 1
        rows[new], peaks[new], misfits[new] = np.r_[rows.pop(a), rows.pop(b)], max(peaks[a], peaks[b]), misfit
        apart, count = nuclei.pop(a) + nuclei.pop(b), len(rows[new])
        is_ellipsoid = shows_shape and misfit / count <= min(ROUGHNESS[rank] * count ** (-1 / rank), MOST_MISFIT)
        nuclei[new] = [rows[new]] if is_ellipsoid or (reason < ENOUGH[rank] and len(apart) == 2) else apart
        saddles[new] = {}
        for other in sorted((saddles[a].keys() | saddles[b].keys()) & rows.keys()):
            level = max(saddles[part].get(other, -math.inf) for part in (a, b))
            saddles[new][other] = saddles[other][new] = level
            heapq.heappush(queue, judged(other, new))
    return [nucleus for own in nuclei.values() for nucleus in own]
