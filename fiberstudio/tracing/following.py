"""Following squares of a picture through a movie: digital image correlation with an affine warp for each.

Each square is matched with its own first picture, so no error adds up, by inverse compositional Gauss-Newton steps
(Baker and Matthews, 2004) on normalised brightness, which bleaching does not change. Stripes match equally well one
period off, so ever larger squares in ever coarser pictures, where stripes have blurred away, say where to start.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from fiberstudio.core.compiled import compiled

PERIOD = 8.0
"""Pixels from stripe to stripe, in the pictures that are given."""
REACH, STRIDE = 18, 2
"""A square is compared out to the first of these from its middle, at every so many pixels."""
LEAST_CORRELATION = 0.4
MOST_STRAIN = 0.45
_FAINTEST = 0.05
"""Of a square's first contrast. Given six free parameters, even the noise of a dark frame may correlate."""
_SMALLEST_PICTURE = 40
_NEIGHBOURS = 8
_STEPS = 12
_SETTLED = 0.01
"""Pixels that a step moves any part of a square."""
_ELSEWHERE = 1.0
"""Pixels: a start that is nearer than this to a match leads to that match."""


def pyramid(plane: np.ndarray) -> list[np.ndarray]:
    """Band-passed pictures, each half as wide as the last. Pixel i of one is pixel 2i of the one before."""
    levels, plane = list[np.ndarray](), np.nan_to_num(plane)
    while not levels or min(plane.shape) >= _SMALLEST_PICTURE:
        smooth = ndimage.gaussian_filter(plane, 1.0, truncate=3)
        levels.append(smooth - ndimage.uniform_filter(smooth, 17))
        plane = smooth[::2, ::2]
    return levels


@dataclass
class _Level:
    """Squares of one size. A warp is the 2 x 3 matrix from (y, x, 1) in the first picture to (y, x) in a later one."""

    first: np.ndarray
    centers: np.ndarray
    parents: np.ndarray
    neighbours: np.ndarray
    warps: np.ndarray


class Follower:
    """Is shown the pictures in order, going away from the first in either direction."""

    def __init__(self, first: np.ndarray, centers: np.ndarray) -> None:
        """`centers` are (n, 2) places in the (y, x) picture `first`."""
        self._levels = []
        for picture in pyramid(first):
            parents = np.unique(centers // (2 * REACH), axis=0, return_inverse=True)[1].ravel()
            nearest = np.arange(1, min(_NEIGHBOURS + 1, len(centers)) + 1)
            neighbours = KDTree(centers).query(centers, nearest)[1]
            self._levels.append(
                _Level(picture, centers, parents, neighbours, np.tile(np.eye(2, 3), (len(centers), 1, 1)))
            )
            centers = (
                np.column_stack([np.bincount(parents, axis) for axis in centers.T]) / np.bincount(parents)[:, None] / 2
            )

    def deformations(self, plane: np.ndarray) -> np.ndarray:
        """(n, 2, 2): for each square, what has become of a (y, x) step in it. NaN where it was not found."""
        moves, scores = None, np.zeros(0)
        for level, picture in zip(self._levels[::-1], pyramid(plane)[::-1], strict=True):
            before = level.warps.copy()
            if moves is None:
                starts = np.stack([before, np.broadcast_to(np.eye(2, 3), before.shape)], axis=1)
            else:
                change, now = (each[level.parents] * (1, 1, 2) for each in moves)
                starts = np.stack([before + change, before, now], axis=1)
            scores = _match_all(level.first, picture, level.centers, starts, level.neighbours, level.warps)
            is_lost = scores < LEAST_CORRELATION
            level.warps[is_lost] = starts[is_lost, 0]
            moves = level.warps - before, level.warps
        return np.where((scores >= LEAST_CORRELATION)[:, None, None], self._levels[0].warps[:, :, :2], np.nan)


@compiled
def _match_all(
    first: np.ndarray, picture: np.ndarray, centers: np.ndarray, starts: np.ndarray, neighbours: np.ndarray,
    warps: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The best match of each square from its own starts, and then from its best neighbour's match."""
    count, scores = len(centers), np.full(len(centers), -1.0)
    for square in range(count):
        for start in starts[square]:
            _try(first, picture, centers[square], start, warps[square], scores[square : square + 1])
    for turn in range(2 * count):
        square = turn if turn < count else 2 * count - 1 - turn
        best = neighbours[square, np.argmax(scores[neighbours[square]])]
        if best != square and scores[best] >= LEAST_CORRELATION:
            _try(first, picture, centers[square], warps[best], warps[square], scores[square : square + 1])
    return scores


@compiled
def _try(
    first: np.ndarray, picture: np.ndarray, center: np.ndarray, start: np.ndarray, best: np.ndarray, score: np.ndarray
) -> None:
    y, x = round(center[0]), round(center[1])
    apart = start - best
    away = math.hypot(apart[0, 0] * y + apart[0, 1] * x + apart[0, 2], apart[1, 0] * y + apart[1, 1] * x + apart[1, 2])
    if score[0] < LEAST_CORRELATION or away > _ELSEWHERE:
        warp = start.copy()
        correlation = _refine(first, picture, y, x, warp)
        if correlation > score[0]:
            score[0], best[:] = correlation, warp


@compiled
def _refine(first: np.ndarray, picture: np.ndarray, y: int, x: int, warp: np.ndarray) -> float:
    """Changes `warp` to the nearest best match of the square around (y, x), and returns its correlation."""
    height, width = first.shape
    most = (2 * REACH // STRIDE + 1) ** 2
    slopes, old, new, correlation = np.empty((most, 6)), np.empty(most), np.empty(most), -1.0
    for _ in range(_STEPS):
        count = 0
        for row in range(y - REACH, y + REACH + 1, STRIDE):
            for column in range(x - REACH, x + REACH + 1, STRIDE):
                v = warp[0, 0] * row + warp[0, 1] * column + warp[0, 2]
                u = warp[1, 0] * row + warp[1, 1] * column + warp[1, 2]
                if 0 < row < height - 1 and 0 < column < width - 1 and 0 <= v < height - 1 and 0 <= u < width - 1:
                    j, i = int(v), int(u)
                    upper = picture[j, i] + (u - i) * (picture[j, i + 1] - picture[j, i])
                    lower = picture[j + 1, i] + (u - i) * (picture[j + 1, i + 1] - picture[j + 1, i])
                    old[count], new[count] = first[row, column], upper + (v - j) * (lower - upper)
                    down = (first[row + 1, column] - first[row - 1, column]) / 2
                    right = (first[row, column + 1] - first[row, column - 1]) / 2
                    dy, dx, slope = (row - y) / REACH, (column - x) / REACH, slopes[count]
                    slope[0], slope[1], slope[2] = down * dy, down * dx, down
                    slope[3], slope[4], slope[5] = right * dy, right * dx, right
                    count += 1
        if count < most / 3:
            return -1.0
        a, b = old[:count] - old[:count].mean(), new[:count] - new[:count].mean()
        power, its_power = (a * a).sum(), (b * b).sum()
        if not its_power > _FAINTEST**2 * power > 0:
            return -1.0
        correlation = (a * b).sum() / math.sqrt(power * its_power)
        step = _least_squares(slopes[:count], b * math.sqrt(power / its_power) - a)
        _undo(step, y, x, warp)
        strain = abs(math.hypot(warp[0, 0], warp[1, 0]) - 1), abs(math.hypot(warp[0, 1], warp[1, 1]) - 1)
        if not max(strain) < MOST_STRAIN:
            return -1.0
        if np.abs(step).max() < _SETTLED:
            break
    return correlation


@compiled
def _least_squares(slopes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Damped, since even stripes do not show a slide along themselves."""
    size = slopes.shape[1]
    system = np.zeros((size, size + 1))
    for sample in range(len(errors)):
        for i in range(size):
            for j in range(i, size):
                system[i, j] += slopes[sample, i] * slopes[sample, j]
            system[i, size] += slopes[sample, i] * errors[sample]
    damping = 2e-3 * (system[2, 2] + system[5, 5]) + 1e-30
    for i in range(size):  # Gaussian elimination on the upper half, as the matrix is symmetric.
        system[i, i] += damping
        for j in range(i + 1, size):
            for k in range(j, size + 1):
                system[j, k] -= system[i, j] / system[i, i] * system[i, k]
    step = np.zeros(size)
    for i in range(size - 1, -1, -1):
        step[i] = (system[i, size] - (system[i, :size] * step).sum()) / system[i, i]
    return step


@compiled
def _undo(step: np.ndarray, y: int, x: int, warp: np.ndarray) -> None:
    """Composes `warp` with the inverse of a small warp around (y, x)."""
    a, b, c, d = 1 + step[0] / REACH, step[1] / REACH, step[3] / REACH, 1 + step[4] / REACH
    determinant = a * d - b * c
    for row in warp:
        middle = row[0] * y + row[1] * x + row[2]
        row[0], row[1] = (row[0] * d - row[1] * c) / determinant, (row[1] * a - row[0] * b) / determinant
        row[2] = middle - row[0] * (y + step[2]) - row[1] * (x + step[5])
