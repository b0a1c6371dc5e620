"""Reading a volume on another grid, with the same values whichever box is asked for."""

import math
from collections.abc import Callable

import numpy as np

from fiberstudio.core.compiled import compiled
from fiberstudio.core.grid import Grid
from fiberstudio.core.memory import large_array
from fiberstudio.core.tiles import Box, box_between, box_shape

SLAB_VOXELS = 2**26


def _taps(part: slice, step: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each working voxel, its input voxels and their weights: a cubic kernel, widened when shrinking."""
    centres = (np.arange(part.start, part.stop) + 0.5) * step - 0.5
    spread = max(step, 1.0)
    reach = math.ceil(2 * spread) if step != 1 else 0
    places = np.floor(centres).astype(np.int64)[:, None] + np.arange(min(1 - reach, 0), reach + 1)
    away = np.abs(places - centres[:, None]) / spread
    weights = np.where(away < 1, (1.5 * away - 2.5) * away**2 + 1, ((2.5 - 0.5 * away) * away - 4) * away + 2) * (
        away < 2
    )
    return places.clip(0, size - 1), (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def read_resampled(read: Callable[[Box], np.ndarray], grid: Grid, box: Box, undershoot: float = math.inf) -> np.ndarray:
    """The float32 working voxels in `box`. `read` gives input voxels. A voxel that is mostly NaN stays NaN.

    Within a slice, none rings further than `undershoot` below the darkest of those it is made from.
    """
    if grid.shape == grid.input_shape:
        return np.ascontiguousarray(read(box), np.float32)
    (slices, slice_weights), (lines, line_weights), (columns, column_weights) = map(
        _taps, box, grid.step, grid.input_shape
    )
    top, left = lines.min(), columns.min()
    bottom, right = lines.max() + 1, columns.max() + 1
    out = large_array(box_shape(box), np.float32)
    out.fill(0)
    missing: np.ndarray | None = None
    at_once = max(1, SLAB_VOXELS // ((bottom - top) * (right - left)))
    for first in range(slices.min(), slices.max() + 1, at_once):
        slab = read(box_between((first, top, left), (min(first + at_once, slices.max() + 1), bottom, right)))
        for z, plane in enumerate(slab, first):
            plane = np.ascontiguousarray(plane, np.float32)
            parts = [(out, plane)]
            if np.isnan(plane.sum()):
                unknown = np.isnan(plane)
                missing = np.zeros_like(out) if missing is None else missing
                parts = [(out, np.where(unknown, np.float32(0), plane)), (missing, unknown.astype(np.float32))]
            for sums, values in parts:
                small = _resample_plane(values, lines - top, line_weights, columns - left, column_weights, undershoot)
                for target, tap in np.argwhere((slices == z) & (slice_weights != 0)):
                    sums[target] += slice_weights[target, tap] * small
    if missing is not None:
        for plane, share in zip(out, missing, strict=True):
            plane /= np.where(share < 0.5, 1 - share, np.nan)
    return out


@compiled
def _resample_plane(
    plane: np.ndarray, lines: np.ndarray, line_weights: np.ndarray, columns: np.ndarray, column_weights: np.ndarray,
    undershoot: float,
) -> np.ndarray:  # fmt: skip
    out = np.empty((len(lines), len(columns)), np.float32)
    mixed, least = np.empty(plane.shape[1], np.float32), np.empty(plane.shape[1], np.float32)
    for y in range(len(lines)):
        mixed[:], least[:] = 0, np.inf
        for tap in range(lines.shape[1]):
            line, weight = plane[lines[y, tap]], line_weights[y, tap]
            for x in range(len(mixed)):
                mixed[x] += weight * line[x]
                least[x] = min(least[x], line[x])
        for x in range(len(columns)):
            total, darkest = np.float32(0), np.float32(np.inf)
            for tap in range(columns.shape[1]):
                total += column_weights[x, tap] * mixed[columns[x, tap]]
                darkest = min(darkest, least[columns[x, tap]])
            out[y, x] = max(total, darkest - np.float32(undershoot))
    return out


@compiled
def cell_means(plane: np.ndarray, side: int) -> np.ndarray:
    """The means of `side` x `side` cells; the last ones may be smaller. A cell that is mostly NaN is NaN."""
    height, width = plane.shape
    means = np.empty((-(-height // side), -(-width // side)), np.float32)
    sums, counts = np.empty(width, np.float32), np.empty(width, np.float32)
    for j in range(len(means)):
        sums[:], counts[:] = 0, 0
        lines = min(side, height - j * side)
        for y in range(j * side, j * side + lines):
            line = plane[y]
            for x in range(width):
                is_known = line[x] == line[x]
                sums[x] += line[x] if is_known else np.float32(0)
                counts[x] += np.float32(is_known)
        for i in range(means.shape[1]):
            total, count, columns = np.float32(0), np.float32(0), min(side, width - i * side)
            for x in range(i * side, i * side + columns):
                total, count = total + sums[x], count + counts[x]
            means[j, i] = total / count if 2 * count >= lines * columns else np.nan
    return means
