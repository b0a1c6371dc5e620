"""A spatial index whose memory and time grow with the number of points, not with the frame."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.tiles import parallel_map

MOST_NEIGHBOURS = 1024
CELL = 8.0
"""Pixels: about twice the usual search radius."""
_CHUNK = 10_000


class Index(NamedTuple):
    """Points sorted into cubic cells, the cells folded onto a table of about as many buckets as points."""

    points: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    cell: float


def index_points(rows: np.ndarray, cell: float = CELL) -> Index:
    """The first three columns of `rows` are (z, y, x)."""
    return Index(*_sort_into_buckets(rows, cell), cell)


def in_chunks(work: Callable[[int, int], np.ndarray], count: int) -> np.ndarray:
    """`work(start, stop)` over `range(count)` on all cores, its answers end to end."""
    starts = range(0, max(count, 1), _CHUNK)
    return np.concatenate(list(parallel_map(lambda start: work(start, min(start + _CHUNK, count)), starts)))


@compiled
def _bucket(k: int, j: int, i: int, buckets: int) -> int:
    # Cells side by side in x stay side by side in memory.
    return (k * 2_654_435_761 + j * 40_507 + i) & (buckets - 1)


@compiled
def _sort_into_buckets(rows: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    buckets = 1 << max(12, int(math.log2(len(rows) + 1)))
    homes = np.empty(len(rows), np.int32)
    starts = np.zeros(buckets + 2, np.int32)
    for row in range(len(rows)):
        k, j, i = math.floor(rows[row, 0] / cell), math.floor(rows[row, 1] / cell), math.floor(rows[row, 2] / cell)
        homes[row] = _bucket(k, j, i, buckets)
        starts[homes[row] + 2] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    points, order = np.empty((len(rows), 3), np.float32), np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        place = starts[homes[row] + 1]
        starts[homes[row] + 1] += 1
        order[place] = row
        for axis in range(3):
            points[place, axis] = rows[row, axis]
    return points, order, starts[:-1]


@uncounted
def near(index: Index, z: float, y: float, x: float, radius: float, found: np.ndarray) -> int:
    """Put the rows within `radius` at the start of `found`, and return their number."""
    points, rows, starts, cell = index
    count, buckets = 0, len(starts) - 1
    left, right = math.floor((x - radius) / cell), math.floor((x + radius) / cell) + 1
    for k in range(math.floor((z - radius) / cell), math.floor((z + radius) / cell) + 1):
        for j in range(math.floor((y - radius) / cell), math.floor((y + radius) / cell) + 1):
            i = left
            while i < right:
                # A row of cells is one run of buckets, or two where it passes the table's end.
                bucket = _bucket(k, j, i, buckets)
                run = min(right - i, buckets - bucket)
                for place in range(np.uint32(starts[bucket]), np.uint32(starts[bucket + run])):
                    if count == len(found):
                        return count
                    distance2 = (points[place, 0] - z) ** 2 + (points[place, 1] - y) ** 2 + (points[place, 2] - x) ** 2
                    # Written and perhaps not counted: a branch here could not be predicted.
                    found[count] = rows[place]
                    count += distance2 <= radius * radius
                i += run
    return count
