"""Splitting a clump of touching nuclei: a watershed makes too many parts, and those without a reason are merged.

A reason to stay apart is a narrow or dark neck, parts of a nucleus's size, and parts that are each more like an
ellipsoid than their union is.
"""

import heapq
import math
from typing import Any

import numpy as np
from scipy import ndimage
from skimage import segmentation

from fiberstudio.core import separable
from fiberstudio.core.compiled import compiled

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


def quantile(values: np.ndarray, share: float) -> float:
    """As `numpy.quantile`, whose overhead is ten times the work for the voxels of one nucleus."""
    place, ordered = share * (len(values) - 1), np.sort(values)
    low, high = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return low + (high - low) * (place % 1)


def split_clump(clump: np.ndarray, image: np.ndarray, radii: tuple[float, ...], size: float) -> list[np.ndarray]:
    """The (n, 3) voxels of each nucleus in a mask, in the order of `np.argwhere`.

    `radii` and `size` are those of the typical nucleus, in voxels; the first radius is 0 in a single slice.
    """
    voxels, shows_shape = np.argwhere(clump), not 0 < radii[0] < THINNEST
    # In a picture, two nuclei that overlap may have one ellipse for their outline, and only a dark line between them.
    if clump.all() or (radii[0] and shows_shape and _is_ellipsoid(_misfit(voxels), *voxels.shape)):
        return [voxels]
    distances = ndimage.distance_transform_edt(clump, [1 / (radius or 1) for radius in radii])
    distances = separable.gaussian(distances, np.multiply(radii, DISTANCE_SMOOTHING))
    brightness = separable.gaussian(image, np.multiply(radii, BRIGHTNESS_SMOOTHING))
    brightness = np.minimum(brightness, quantile(brightness[clump], USUAL))
    relief = np.log(distances + 1e-4) + DARKNESS * np.log(np.maximum(brightness, 1e-3 * image.max()))
    relief[~clump] = relief.min()
    seeds, count = ndimage.label(clump & (relief == separable.maximum(relief, (3, 3, 3))), np.ones((3, 3, 3)))
    if count < 2:
        return [voxels]
    basins = segmentation.watershed(-relief, seeds, mask=clump)
    labels = basins[clump]
    order = np.argsort(labels, kind="stable")
    rows = dict(enumerate(np.split(order, np.cumsum(np.bincount(labels))[:-1])[1:], 1))
    heights = relief[clump]
    peaks = {basin: float(heights[own].max()) for basin, own in rows.items()}
    parts = _merged(voxels[:, int(not radii[0]) :], rows, peaks, _saddles(basins, relief, count), size, shows_shape)
    return [voxels[np.sort(part)] for part in parts]


def _saddles(basins: np.ndarray, relief: np.ndarray, count: int) -> dict[int, dict[int, float]]:
    """For each basin, the highest point of its border with each neighbour."""
    saddles: dict[int, dict[int, float]] = {basin: {} for basin in range(1, count + 1)}
    for (a, b), level in _highest_passes(basins, relief):
        saddles[a][b] = saddles[b][a] = level
    return saddles


@compiled
def _highest_passes(basins: np.ndarray, relief: np.ndarray) -> list[tuple[Any, Any]]:
    passes: dict[Any, Any] = {}
    for z, y, x in np.ndindex(basins.shape):
        here = z, y, x
        for there in (max(z - 1, 0), y, x), (z, max(y - 1, 0), x), (z, y, max(x - 1, 0)):
            pair = np.int64(min(basins[here], basins[there])), np.int64(max(basins[here], basins[there]))
            if 0 < pair[0] < pair[1]:
                level = min(relief[here], relief[there])
                if pair not in passes or level > passes[pair]:
                    passes[pair] = level
    # Reading numba's own dictionary from Python compiles its methods again in every process.
    return list(passes.items())


def _misfit(points: np.ndarray) -> float:
    """How many of the points lie outside the solid ellipsoid that has their moments."""
    count, rank = points.shape
    centred = points.T.astype(float, order="C")
    centred -= centred.sum(axis=1, keepdims=True) / count
    covariance = centred @ centred.T / count + np.eye(rank) / 12
    return float(np.count_nonzero((np.linalg.inv(covariance) @ centred * centred).sum(axis=0) > rank + 2))


def _is_ellipsoid(misfit: float, count: int, rank: int) -> bool:
    return bool(misfit / count <= min(ROUGHNESS[rank] * count ** (-1 / rank), MOST_MISFIT))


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
        rows[new], peaks[new], misfits[new] = np.append(rows.pop(a), rows.pop(b)), max(peaks[a], peaks[b]), misfit
        apart = nuclei.pop(a) + nuclei.pop(b)
        is_ellipsoid = shows_shape and _is_ellipsoid(misfit, len(rows[new]), rank)
        nuclei[new] = [rows[new]] if is_ellipsoid or (reason < ENOUGH[rank] and len(apart) == 2) else apart
        saddles[new] = {}
        for other in sorted((saddles[a].keys() | saddles[b].keys()) & rows.keys()):
            level = max(saddles[part].get(other, -math.inf) for part in (a, b))
            saddles[new][other] = saddles[other][new] = level
            heapq.heappush(queue, judged(other, new))
    return [nucleus for own in nuclei.values() for nucleus in own]
