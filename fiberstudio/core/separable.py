"""Separable filters of float32 (z, y, x) images, equal to those of `scipy.ndimage` with mirrored borders.

scipy walks along one line at a time. These combine whole rows with vector instructions, which is several times as fast
for the short windows that nuclei and light fields need.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from fiberstudio.core.compiled import compiled

_SUM, _LEAST, _MOST = range(3)


def minimum(image: np.ndarray, window: Sequence[int]) -> np.ndarray:
    """Every side of a window is odd."""
    return _filtered(image, (np.ones(side, np.float32) for side in window), _LEAST)


def maximum(image: np.ndarray, window: Sequence[int]) -> np.ndarray:
    return _filtered(image, (np.ones(side, np.float32) for side in window), _MOST)


def opening(image: np.ndarray, window: Sequence[int]) -> np.ndarray:
    return maximum(minimum(image, window), window)


def mean(image: np.ndarray, window: Sequence[int]) -> np.ndarray:
    return _filtered(image, (np.full(side, 1 / side, np.float32) for side in window), _SUM)


def gaussian(image: np.ndarray, sigmas: Iterable[float], truncate: float = 4.0) -> np.ndarray:
    return _filtered(image, (_bell(sigma, truncate) for sigma in sigmas), _SUM)


@lru_cache(maxsize=32)
def _bell(sigma: float, truncate: float) -> np.ndarray:
    reach = int(truncate * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (sigma or 1)) ** 2)
    return np.asarray(weights / weights.sum(), np.float32)


def _filtered(image: np.ndarray, kernels: Iterable[np.ndarray], rule: int) -> np.ndarray:
    out = np.empty(image.shape, np.float32)
    deep, down, across = kernels
    _filter_planes(np.ascontiguousarray(image, np.float32), deep, down, across, rule, out)
    return out


@compiled
def _filter_planes(
    image: np.ndarray, deep: np.ndarray, down: np.ndarray, across: np.ndarray, rule: int, out: np.ndarray
) -> None:
    """One plane goes through all three kernels while it is in the cache."""
    depth, height, width = image.shape
    source, target, size, reach = image.reshape(-1), out.reshape(-1), height * width, len(across) // 2
    plane, row = np.empty(size, np.float32), np.empty(width + 2 * reach, np.float32)
    for z in range(depth):
        for k in range(len(deep)):
            _combine(plane, 0, source, _mirrored(z + k - len(deep) // 2, depth) * size, size, deep, k, rule)
        for y in range(height):
            for k in range(len(down)):
                _combine(row, reach, plane, _mirrored(y + k - len(down) // 2, height) * width, width, down, k, rule)
            for x in range(reach):
                row[x] = row[reach + _mirrored(x - reach, width)]
                row[reach + width + x] = row[reach + _mirrored(width + x, width)]
            for k in range(len(across)):
                _combine(target, z * size + y * width, row, k, width, across, k, rule)


@compiled
def _mirrored(index: int, count: int) -> int:
    while not 0 <= index < count:
        index = -1 - index if index < 0 else 2 * count - 1 - index
    return index


@compiled
def _combine(
    target: np.ndarray, to: int, source: np.ndarray, start: int, count: int, kernel: np.ndarray, k: int, rule: int
) -> None:
    """Takes the kernel's k-th term into a run of the target. Unsigned indices let the loops be vectorised."""
    i, j, weight = np.uint64(to), np.uint64(start), kernel[k]
    if k == 0:
        for x in range(np.uint64(count)):
            target[i + x] = weight * source[j + x]
    elif rule == _SUM:
        for x in range(np.uint64(count)):
            target[i + x] += weight * source[j + x]
    elif rule == _LEAST:
        for x in range(np.uint64(count)):
            target[i + x] = min(target[i + x], source[j + x])
    else:
        for x in range(np.uint64(count)):
            target[i + x] = max(target[i + x], source[j + x])
