"""Moving views by fractions of a pixel (bilinear), between views and planes of disparity.

The loops are compiled and free the interpreter's lock. Views carry a rim of zeros as wide as the largest shift, so
that every row is one unbroken vector loop; unsigned indices spare it numba's test for negative ones.
"""

from collections.abc import Callable

import numba
import numpy as np

from fiberstudio.core.tiles import parallel_map

_BAND = 16
_compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class Shifts:
    """The shift of every view for every plane."""

    def __init__(self, positions: np.ndarray, disparities: np.ndarray, shape: tuple[int, int]) -> None:
        reach = np.array(shape) + 1
        exact = np.clip(np.asarray(disparities)[:, None, None] * positions, -reach, reach).round(6)
        whole = np.floor(exact)
        self.shape = (len(disparities), *shape)
        self.rim = int(np.abs(whole).max()) + 1
        self.starts = (whole + self.rim).astype(np.uint64)
        down, right = np.moveaxis(exact - whole, -1, 0)
        corners = [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right]
        self.weights = np.stack(corners, axis=-1).astype(np.float32)

    def pad(self, views: np.ndarray) -> np.ndarray:
        return np.pad(views.astype(np.float32, copy=False), [(0, 0), (self.rim,) * 2, (self.rim,) * 2])

    def for_bands(self, work: Callable[[slice], None]) -> None:
        """Call `work` for bands of rows, on all cores."""
        height = self.shape[1]
        list(parallel_map(work, [slice(top, min(top + _BAND, height)) for top in range(0, height, _BAND)]))

    def summed(self, padded: np.ndarray, rows: slice) -> np.ndarray:
        """(plane, row, x): the sum over the padded views of what each shows of a voxel."""
        total = np.zeros((self.shape[0], rows.stop - rows.start, self.shape[2]), np.float32)
        add_views(padded, self.starts, self.weights, np.uint64(rows.start), total)
        return total

    def statistics(self, padded: np.ndarray, padded_seen: np.ndarray, rows: slice) -> np.ndarray:
        """(4, plane, row, x): count, sum, sum of squares and minimum over the views that see a voxel."""
        found = np.zeros((4, self.shape[0], rows.stop - rows.start, self.shape[2]), np.float32)
        found[3] = _UNSEEN
        _view_statistics(padded, padded_seen, self.starts, self.weights, np.uint64(rows.start), found)
        return found

    def whole_statistics(self, views: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(plane, y, x) volumes: the count, mean and mean square of the views that see a voxel."""
        views, seen = self.pad(views), self.pad(seen)
        counts = np.empty(self.shape, np.uint16)
        means, squares = np.empty((2, *self.shape), np.float32)

        def gather(rows: slice) -> None:
            found = self.statistics(views, seen, rows)
            counts[:, rows] = found[0]
            means[:, rows], squares[:, rows] = found[1:3] / np.maximum(found[0], 1)

        self.for_bands(gather)
        return counts, means, squares

    def projected(self, bordered: np.ndarray) -> np.ndarray:
        """The views of a transparent volume whose planes have a border of one zero. The adjoint of `summed`."""
        _, height, width = self.shape

        def project(view: int) -> np.ndarray:
            canvas = np.zeros((height + 2 * self.rim, width + 2 * self.rim), np.float32)
            add_planes(bordered, self.starts[:, view], self.weights[:, view], canvas)
            return canvas[self.rim : -self.rim, self.rim : -self.rim]

        return np.stack(list(parallel_map(project, range(self.starts.shape[1]))))


_UNSEEN = np.float32(1e30)
_ONE = np.uint64(1)


@_compiled
def add_views(views: np.ndarray, starts: np.ndarray, weights: np.ndarray, top: np.uint64, total: np.ndarray) -> None:
    planes, height, width = total.shape
    for z in range(planes):
        for v in range(len(views)):
            a, b, c, d = weights[z, v, 0], weights[z, v, 1], weights[z, v, 2], weights[z, v, 3]
            left = starts[z, v, 1]
            for y in range(height):
                row = starts[z, v, 0] + top + np.uint64(y)
                upper, lower, out = views[v, row], views[v, row + _ONE], total[z, y]
                if c == 0 and d == 0:
                    for x in range(width):
                        out[x] += a * upper[left + np.uint64(x)] + b * upper[left + np.uint64(x) + _ONE]
                    continue
                for x in range(width):
                    i = left + np.uint64(x)
                    out[x] += a * upper[i] + b * upper[i + _ONE] + c * lower[i] + d * lower[i + _ONE]


@_compiled
def add_planes(bordered: np.ndarray, starts: np.ndarray, weights: np.ndarray, canvas: np.ndarray) -> None:
    planes, height, width = bordered.shape
    for z in range(planes):
        a, b, c, d = weights[z, 0], weights[z, 1], weights[z, 2], weights[z, 3]
        left = starts[z, 1]
        for y in range(height - 1):
            upper, lower, out = bordered[z, y], bordered[z, y + 1], canvas[starts[z, 0] + np.uint64(y)]
            if c == 0 and d == 0:
                for x in range(width - 1):
                    out[left + np.uint64(x)] += a * lower[np.uint64(x) + _ONE] + b * lower[np.uint64(x)]
                continue
            for x in range(width - 1):
                i = np.uint64(x)
                out[left + i] += a * lower[i + _ONE] + b * lower[i] + c * upper[i + _ONE] + d * upper[i]


@_compiled
def _view_statistics(
    views: np.ndarray, seen: np.ndarray, starts: np.ndarray, weights: np.ndarray, top: np.uint64, found: np.ndarray
) -> None:
    _, planes, height, width = found.shape
    values, shares = np.empty((1, height, width), np.float32), np.empty((1, height, width), np.float32)
    flat_values, flat_shares = values.reshape(-1), shares.reshape(-1)
    for z in range(planes):
        count, total, squares = found[0, z].reshape(-1), found[1, z].reshape(-1), found[2, z].reshape(-1)
        least = found[3, z].reshape(-1)
        for v in range(len(views)):
            values[:] = 0
            shares[:] = 0
            start, weight = starts[z : z + 1, v : v + 1], weights[z : z + 1, v : v + 1]
            add_views(views[v : v + 1], start, weight, top, values)
            add_views(seen[v : v + 1], start, weight, top, shares)
            for i in range(height * width):
                whole = np.float32(flat_shares[i] > 0.999)
                value = flat_values[i] * whole
                count[i] += whole
                total[i] += value
                squares[i] += value * value
                least[i] = min(least[i], value + (np.float32(1) - whole) * _UNSEEN)
