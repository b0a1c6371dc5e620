"""What a recording holds that the specimen did not: fill, and hot pixels."""

import numpy as np

from fiberstudio.core.compiled import compiled

FILL_RUN = 6
"""Pixels. So many zeros in a row or column, or any that reach the frame's edge, may be fill."""
FLAW_MARGIN = FILL_RUN + 1
"""Pixels around a place that its cleaning depends on."""
_EDGE_LINES = 8
"""Edges are counted on one line in so many."""
_SOLID = 24
"""Pixels without a zero that show an image, and not one fiber on a black background."""
_HOT = 5.0
"""A hot pixel exceeds its neighbours by so many times their own range."""


@compiled
def zero_edges(plane: np.ndarray) -> np.ndarray:
    """How many runs of zeros end at a cliff, as fill does, and how many at a slope, as a black background does."""
    counts = np.zeros(2, np.int64)
    width = plane.shape[1]
    for y in range(_EDGE_LINES // 2, len(plane), _EDGE_LINES):
        for line in (plane[y, ::1], plane[y, ::-1]):
            zeros = FILL_RUN if line[0] == 0 else 0
            for x in range(width - _SOLID):
                if line[x] == 0:
                    zeros += 1
                    continue
                if zeros >= FILL_RUN:
                    ahead = line[x : x + _SOLID]
                    # The first pixel may be blended with the fill.
                    is_cliff = (ahead != 0).all() and abs(ahead[1]) >= 0.4 * np.median(np.abs(ahead))
                    counts[int(not is_cliff)] += 1
                zeros = 0
    return counts


def mark_fill(plane: np.ndarray, recorded: np.ndarray) -> None:
    """Set a plane to NaN where its recording has fill, and in the pixels beside that, which may be blended with it."""
    zeros = np.ascontiguousarray(recorded == 0)
    if zeros.any():
        fill = _long_runs(zeros) | _long_runs(np.ascontiguousarray(zeros.T)).T
        plane[fill] = np.nan


@compiled
def _long_runs(zeros: np.ndarray) -> np.ndarray:
    fill = np.zeros_like(zeros)
    width = zeros.shape[1]
    for y in range(len(zeros)):
        start = 0
        for x in range(width + 1):
            if x == width or not zeros[y, x]:
                if x - start >= FILL_RUN or (x > start and (start == 0 or x == width)):
                    fill[y, max(start - 1, 0) : x + 1] = True
                start = x + 1
    return fill


@compiled
def remove_hot_pixels(plane: np.ndarray, least_excess: float) -> None:
    """In place. A lens spreads light over several pixels, so a lone bright one comes from the detector."""
    height, width = plane.shape
    least = np.float32(least_excess)
    around, mended = np.empty(8, np.float32), [(0, 0, np.float32(0))][:0]
    likely = np.ones(width, np.bool_)
    for y in range(height if min(height, width) > 2 else 0):
        line, suspects = plane[y], 0
        above, below = plane[abs(y - 1)], plane[y + 1 if y < height - 1 else y - 1]
        # With no branches, this first look runs many pixels at a time.
        for x in range(width - 2):
            own, west, east = line[x + 1], line[x], line[x + 2]
            suspects += own - max(west, east) > least
            likely[x + 1] = (own - min(west, east) > least) & (own - min(above[x + 1], below[x + 1]) > least)
        for x in range(width if suspects else 0):
            if not likely[x]:
                continue
            left, right = abs(x - 1), x + 1 if x < width - 1 else x - 1
            if line[x] - min(line[left], line[right]) > least and line[x] - min(above[x], below[x]) > least:
                around[0], around[1], around[2], around[3] = above[left], above[x], above[right], line[left]
                around[4], around[5], around[6], around[7] = below[left], below[x], below[right], line[right]
                lowest, second, highest = np.float32(np.inf), np.float32(-np.inf), np.float32(-np.inf)
                for value in around:
                    lowest, second, highest = min(lowest, value), max(second, min(highest, value)), max(highest, value)
                # The second brightest, since two hot pixels may touch.
                if line[x] - second > least + _HOT * (second - lowest):
                    mended.append((y, x, np.float32((around.sum() - highest - lowest) / 6)))
    for y, x, value in mended:
        plane[y, x] = value
