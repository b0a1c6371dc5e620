"""Moving views by fractions of a pixel (bilinear), between views and planes of disparity.

The loops are compiled and free the interpreter's lock. Views carry a rim of zeros as wide as the largest shift, so
that a band of rows, with the rims between them, is one unbroken vector loop; unsigned indices spare it numba's test for
negative ones.
"""

from collections.abc import Callable

import numpy as np

from fiberstudio.core.compiled import vectorised
from fiberstudio.core.tiles import parallel_map

_BAND = 16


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
        return np.pad(np.ascontiguousarray(views, np.float32), [(0, 0), (self.rim,) * 2, (self.rim,) * 2])

    def for_bands(self, work: Callable[[slice], None]) -> None:
        """Call `work` for bands of rows, on all cores."""
        height = self.shape[1]
        list(parallel_map(work, [slice(top, min(top + _BAND, height)) for top in range(0, height, _BAND)]))

    def summed(self, padded: np.ndarray, rows: slice) -> np.ndarray:
        """(plane, row, x): the sum over the padded views of what each shows of a voxel."""
        total = np.empty((self.shape[0], rows.stop - rows.start, self.shape[2]), np.float32)
        _sum_views(padded, self.starts, self.weights, rows.start, total)
        return total

    def statistics(self, padded: np.ndarray, padded_seen: np.ndarray, rows: slice) -> np.ndarray:
        """(4, plane, row, x): count, sum, sum of squares and minimum over the views that see a voxel."""
        found = np.empty((4, self.shape[0], rows.stop - rows.start, self.shape[2]), np.float32)
        _view_statistics(padded, padded_seen, self.starts, self.weights, rows.start, found)
        return found

    def projected(self, bordered: np.ndarray) -> np.ndarray:
        """The views of a transparent volume whose planes have a border of one zero. The adjoint of `summed`."""
        _, height, width = self.shape

        def project(view: int) -> np.ndarray:
            canvas = np.zeros((height + 2 * self.rim, width + 2 * self.rim), np.float32)
            _add_planes(bordered, self.starts[:, view], self.weights[:, view], canvas)
            return canvas[self.rim : -self.rim, self.rim : -self.rim]

        return np.stack(list(parallel_map(project, range(self.starts.shape[1]))))


_UNSEEN = np.float32(1e30)
_ONE = np.uint64(1)


@vectorised
def add_run(target: np.ndarray, source: np.ndarray, stride: int, weights: tuple[np.float32, ...]) -> None:
    """Adds to each pixel the weighted 2 x 2 of `source` from there on. Both are flat, in rows of `stride`."""
    (a, b, c, d), below = weights, np.uint64(stride)
    if c == 0 and d == 0:
        for i in range(np.uint64(len(target))):
            target[i] += a * source[i] + b * source[i + _ONE]
        return
    for i in range(np.uint64(len(target))):
        target[i] += a * source[i] + b * source[i + _ONE] + c * source[i + below] + d * source[i + below + _ONE]


@vectorised
def add_view(band: np.ndarray, view: np.ndarray, start: np.ndarray, weights: np.ndarray, top: int) -> None:
    """Adds what a padded view shows of one plane from row `top` on. `band` is flat, in rows as long as the view's."""
    stride = view.shape[1]
    first = (np.int64(start[0]) + top) * stride + np.int64(start[1])
    add_run(band, view.reshape(-1)[first:], stride, (weights[0], weights[1], weights[2], weights[3]))


@vectorised
def _unpack(band: np.ndarray, stride: int, rows: np.ndarray) -> None:
    for y in range(len(rows)):
        row, own = rows[y], band[y * stride :]
        for x in range(len(row)):
            row[x] = own[x]


@vectorised
def _sum_views(views: np.ndarray, starts: np.ndarray, weights: np.ndarray, top: int, total: np.ndarray) -> None:
    planes, height, width = total.shape
    band = np.empty((height - 1) * views.shape[2] + width, np.float32)
    for z in range(planes):
        band[:] = 0
        for v in range(len(views)):
            add_view(band, views[v], starts[z, v], weights[z, v], top)
        _unpack(band, views.shape[2], total[z])


@vectorised
def _add_planes(bordered: np.ndarray, starts: np.ndarray, weights: np.ndarray, canvas: np.ndarray) -> None:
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


@vectorised
def _view_statistics(
    views: np.ndarray, seen: np.ndarray, starts: np.ndarray, weights: np.ndarray, top: int, found: np.ndarray
) -> None:
    _, planes, height, width = found.shape
    bands = np.empty((6, (height - 1) * views.shape[2] + width), np.float32)
    count, total, squares, least, values, shares = bands[0], bands[1], bands[2], bands[3], bands[4], bands[5]
    for z in range(planes):
        bands[:] = 0
        least[:] = _UNSEEN
        for v in range(len(views)):
            add_view(values, views[v], starts[z, v], weights[z, v], top)
            add_view(shares, seen[v], starts[z, v], weights[z, v], top)
            for i in range(len(values)):
                whole = np.float32(shares[i] > np.float32(0.999))
                value = values[i] * whole
                count[i] += whole
                total[i] += value
                squares[i] += value * value
                least[i] = min(least[i], value + (np.float32(1) - whole) * _UNSEEN)
            values[:] = 0
            shares[:] = 0
        for kind in range(4):
            _unpack(bands[kind], views.shape[2], found[kind, z])
