"""Lines that are only a brighter fiber's out-of-focus light.

An aberrated lens spreads a point into rings on one side of its focus, and so a fiber into faint lines beside and
beneath it. The model rejects most of them, and doubts the rest.
"""

import math

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.tracing.lines import INTENSITY, STRENGTH, Lines, X, Y, Z, distance, dot
from fiberstudio.tracing.nearby import MOST_NEIGHBOURS, Index, in_chunks, index_points, near

DOUBTFUL = 0.9
"""A line's mean strength. Sharpened in depth, the ridge of a plain fiber is above 1."""
BRIGHTER = 2.5
NEAREST, FURTHEST = 5.0, 18.0
"""Pixels from a fiber to its rings in depth, which are no further aside than that."""
PARALLEL = math.cos(math.radians(20))
OUTSHONE = 0.7
"""Of a line's points."""
_EVERY = 2


def are_rings(lines: Lines) -> np.ndarray:
    """Whether each line of a stack is doubtful, and runs along in the cone of light of a far brighter one."""
    index, owners = index_points(lines.rows, FURTHEST), lines.owners()
    return in_chunks(lambda start, stop: _are_rings(*lines, start, stop, owners, index), len(lines.counts))


@compiled
def _are_rings(
    rows: np.ndarray, offsets: np.ndarray, start: int, stop: int, owners: np.ndarray, index: Index
) -> np.ndarray:
    rings, found = np.zeros(stop - start, np.bool_), np.empty(MOST_NEIGHBOURS, np.int32)
    for line in range(start, stop):
        own = rows[offsets[line] : offsets[line + 1]]
        if np.nanmean(own[:, STRENGTH]) < DOUBTFUL:
            level, tested = (
                BRIGHTER * np.nanmean(own[:, INTENSITY]),
                range(offsets[line], offsets[line + 1] - 1, _EVERY),
            )
            outshone = [_is_outshone(rows, offsets, row, level, owners, index, found) for row in tested]
            rings[line - start] = level > 0 and sum(outshone) > OUTSHONE * len(outshone)
    return rings


@uncounted
def _is_outshone(
    rows: np.ndarray, offsets: np.ndarray, row: int, level: float, owners: np.ndarray, index: Index, found: np.ndarray
) -> bool:
    z, y, x = rows[row, Z], rows[row, Y], rows[row, X]
    for other in found[: near(index, z, y, x, FURTHEST, found)]:
        depth, aside2 = abs(rows[other, Z] - z), (rows[other, Y] - y) ** 2 + (rows[other, X] - x) ** 2
        if rows[other, INTENSITY] > level and depth >= NEAREST and aside2 <= depth**2:
            beside = other + 1 if other + 1 < offsets[owners[other] + 1] else other - 1
            lengths = distance(rows, row, row + 1) * distance(rows, other, beside)
            if abs(dot(rows, row, row + 1, other, beside)) > PARALLEL * lengths:
                return True
    return False
