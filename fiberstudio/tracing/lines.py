"""Polylines with values along them, as the tracer's stages hand them on."""

import math
from typing import NamedTuple

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.network import gather_runs, offsets_from_counts

Z, Y, X, STRENGTH, INTENSITY, WIDTH, IN_SHEET = range(7)
"""The columns of a row. Positions and WIDTH are in working pixels, z times `TraceSettings.slice_pitch`. STRENGTH is
the height of the model's ridge, and IN_SHEET is 1 on a line that stands for a sheet."""
COLUMNS = 7
STEP = 3.0
"""Pixels between the points of a smoothed line."""


class Lines(NamedTuple):
    """Line i is `rows[offsets[i]:offsets[i + 1]]`. Values that were not measured are NaN."""

    rows: np.ndarray
    offsets: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    def take(self, chosen: np.ndarray) -> "Lines":
        rows, offsets = gather_runs(self.offsets, chosen)
        return Lines(self.rows[rows], offsets)

    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)

    def keep_rows(self, kept: np.ndarray) -> "Lines":
        """Each unbroken run of two or more kept rows becomes a line."""
        return Lines(*_kept_runs(self.rows, self.offsets, kept))


def concatenate(parts: list[Lines]) -> Lines:
    counts = np.concatenate([part.counts for part in parts])
    return Lines(np.concatenate([part.rows for part in parts]), offsets_from_counts(counts))


@compiled
def _kept_runs(rows: np.ndarray, offsets: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    out = np.empty((kept.sum(), rows.shape[1]), np.float32)
    starts = np.zeros(len(out) // 2 + 2, np.int64)
    count = filled = 0
    for line in range(len(offsets) - 1):
        for row in range(offsets[line], offsets[line + 1] + 1):
            if row < offsets[line + 1] and kept[row]:
                for column in range(rows.shape[1]):
                    out[filled, column] = rows[row, column]
                filled += 1
            elif filled - starts[count] >= 2:
                count += 1
                starts[count] = filled
            else:
                filled = starts[count]
    return out[:filled], starts[: count + 1].copy()


@uncounted
def distance(rows: np.ndarray, first: int, second: int) -> float:
    dz, dy, dx = rows[first, Z] - rows[second, Z], rows[first, Y] - rows[second, Y], rows[first, X] - rows[second, X]
    return math.sqrt(dz * dz + dy * dy + dx * dx)


@uncounted
def cosine(rows: np.ndarray, start: int, end: int, other_start: int, other_end: int) -> float:
    """Of the acute angle between two steps; NaN if either has no length."""
    total = 0.0
    for axis in range(3):
        total += (rows[end, axis] - rows[start, axis]) * (rows[other_end, axis] - rows[other_start, axis])
    return abs(total) / (distance(rows, start, end) * distance(rows, other_start, other_end))


@uncounted
def neighbour(offsets: np.ndarray, owners: np.ndarray, row: int) -> int:
    """The next row of the same line, or at its end the one before."""
    return row + 1 if row + 1 < offsets[owners[row] + 1] else row - 1


@compiled
def line_lengths(rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    lengths = np.zeros(len(offsets) - 1)
    for line in range(len(lengths)):
        for row in range(offsets[line] + 1, offsets[line + 1]):
            lengths[line] += distance(rows, row - 1, row)
    return lengths


@compiled
def typical(rows: np.ndarray, offsets: np.ndarray, column: int, median: bool) -> np.ndarray:
    """The mean or median of each line's known values."""
    values = np.full(len(offsets) - 1, np.nan, np.float32)
    for line in range(len(values)):
        known, count = np.empty(offsets[line + 1] - offsets[line]), 0
        for row in range(offsets[line], offsets[line + 1]):
            known[count] = rows[row, column]
            count += int(not np.isnan(rows[row, column]))
        if count:
            values[line] = np.median(known[:count]) if median else known[:count].mean()
    return values


@uncounted
def is_closed(rows: np.ndarray, offsets: np.ndarray, line: int) -> bool:
    return offsets[line + 1] - offsets[line] > 3 and distance(rows, offsets[line], offsets[line + 1] - 1) == 0


@uncounted
def _fit_at(
    rows: np.ndarray, start: int, arcs: np.ndarray, nearest: int, place: float, radius: float,
    columns: tuple[int, int], out: np.ndarray,
) -> None:  # fmt: skip
    """A weighted straight line through the points around `place`, which unlike a mean does not pull ends in."""
    low, high = nearest, nearest + 1
    radius = max(radius, 1.3 * (arcs[high] - arcs[low]))
    while low > 0 and place - arcs[low - 1] < radius:
        low -= 1
    while high < len(arcs) - 1 and arcs[high + 1] - place < radius:
        high += 1
    for column in range(columns[0], columns[1]):
        total = first = second = value = moment = 0.0
        for point in range(low, high + 1):
            here = rows[start + point, column]
            if not math.isnan(here):
                off = arcs[point] - place
                weight = (1 - (off / radius) ** 2) ** 2
                total, first, second = total + weight, first + weight * off, second + weight * off * off
                value, moment = value + weight * here, moment + weight * off * here
        spread = total * second - first * first
        out[column] = (second * value - first * moment) / spread if column <= X and spread > 1e-9 else value / total


@compiled
def smooth(rows: np.ndarray, offsets: np.ndarray, radius: float, radius_z: float) -> tuple[np.ndarray, np.ndarray]:
    """Each line smoothed over these radii, with points about `STEP` apart. A ring stays closed."""
    lengths = line_lengths(rows, offsets)
    starts = np.zeros(len(offsets), np.int64)
    for line in range(len(lengths)):
        starts[line + 1] = starts[line] + max(int(lengths[line] / STEP + 0.5), 1) + 1
    out = np.empty((starts[-1], COLUMNS), np.float32)
    for line in range(len(lengths)):
        start, count = offsets[line], starts[line + 1] - starts[line]
        arcs = np.zeros(offsets[line + 1] - start)
        for point in range(1, len(arcs)):
            arcs[point] = arcs[point - 1] + distance(rows, start + point - 1, start + point)
        nearest = 0
        for point in range(count):
            place = arcs[-1] * point / (count - 1)
            while nearest < len(arcs) - 2 and arcs[nearest + 1] < place:
                nearest += 1
            row = out[starts[line] + point]
            _fit_at(rows, start, arcs, nearest, place, radius_z, (Z, Y), row)
            _fit_at(rows, start, arcs, nearest, place, radius, (Y, STRENGTH), row)
            _fit_at(rows, start, arcs, nearest, place, STEP, (STRENGTH, COLUMNS), row)
        if is_closed(rows, offsets, line):
            for axis in range(3):
                first, last = starts[line], starts[line + 1] - 1
                out[first, axis] = out[last, axis] = (out[first, axis] + out[last, axis]) / 2
    return out, starts


@compiled
def subdivide(rows: np.ndarray, offsets: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points added evenly where a step is over `longest`. Also returns the old row nearest to each new one."""
    starts = np.zeros(len(offsets), np.int64)
    for line in range(len(offsets) - 1):
        starts[line + 1] = starts[line] + 1
        for row in range(offsets[line] + 1, offsets[line + 1]):
            starts[line + 1] += int(distance(rows, row - 1, row) / longest) + 1
    out = np.full((starts[-1], rows.shape[1]), np.nan, np.float32)
    sources = np.empty(len(out), np.int32)
    filled = 0
    for line in range(len(offsets) - 1):
        for row in range(offsets[line], offsets[line + 1]):
            pieces = int(distance(rows, row - 1, row) / longest) + 1 if row > offsets[line] else 1
            for piece in range(1, pieces):
                for axis in range(3):
                    out[filled, axis] = rows[row - 1, axis] + (rows[row, axis] - rows[row - 1, axis]) * piece / pieces
                sources[filled] = row - int(2 * piece < pieces)
                filled += 1
            for column in range(rows.shape[1]):
                out[filled, column] = rows[row, column]
            sources[filled] = row
            filled += 1
    return out, starts, sources
