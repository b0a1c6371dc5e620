"""Lines that are only a brighter fiber's out-of-focus light.

An aberrated lens spreads a point into rings on one side of its focus, and so a fiber into faint lines beside and
beneath it. The model rejects most of them, and doubts the rest.
"""

import math

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.tracing.lines import INTENSITY, STRENGTH, WIDTH, Lines, X, Y, Z, cosine, neighbour, typical
from fiberstudio.tracing.nearby import MOST_NEIGHBOURS, Index, in_chunks, index_points, near

BRIGHTER, WIDER = 2.5, 1.25
"""A fiber against its ring, and the ring against the fiber."""
NEAREST, FURTHEST = 5.0, 18.0
"""Pixels from a fiber to its rings in depth, which are no further aside than that."""
PARALLEL = math.cos(math.radians(20))
OUTSHONE = 0.7
"""Of a line's points."""
_STRENGTH, _INTENSITY, _WIDTH = range(3)


def are_rings(lines: Lines, doubtful: float) -> np.ndarray:
    """Whether each line of a stack is weaker than `doubtful`, and runs in the light of a brighter and sharper one."""
    index, owners = index_points(lines.rows, FURTHEST), lines.owners()
    medians = np.column_stack([typical(*lines, column, True) for column in (STRENGTH, INTENSITY, WIDTH)])
    return in_chunks(
        lambda start, stop: _are_rings(*lines, start, stop, owners, index, medians, doubtful), len(medians)
    )


@compiled
def _are_rings(
    rows: np.ndarray, offsets: np.ndarray, start: int, stop: int, owners: np.ndarray, index: Index, medians: np.ndarray,
    doubtful: float,
) -> np.ndarray:  # fmt: skip
    rings, found = np.zeros(stop - start, np.bool_), np.empty(MOST_NEIGHBOURS, np.int32)
    for line in range(start, stop):
        if medians[line, _STRENGTH] < doubtful:
            tested = range(offsets[line], offsets[line + 1] - 1, 2)
            outshone = [_is_outshone(rows, offsets, row, owners, index, medians, found) for row in tested]
            rings[line - start] = sum(outshone) > OUTSHONE * len(outshone)
    return rings


@uncounted
def _is_outshone(
    rows: np.ndarray, offsets: np.ndarray, row: int, owners: np.ndarray, index: Index, medians: np.ndarray,
    found: np.ndarray,
) -> bool:  # fmt: skip
    z, y, x, own = rows[row, Z], rows[row, Y], rows[row, X], medians[owners[row]]
    for other in found[: near(index, z, y, x, FURTHEST, found)]:
        depth, aside2 = abs(rows[other, Z] - z), (rows[other, Y] - y) ** 2 + (rows[other, X] - x) ** 2
        theirs = medians[owners[other]]
        could_be_source = theirs[_INTENSITY] > BRIGHTER * own[_INTENSITY] and own[_WIDTH] > WIDER * theirs[_WIDTH]
        is_in_its_light = could_be_source and depth >= NEAREST and aside2 <= depth**2
        if is_in_its_light and cosine(rows, row, row + 1, other, neighbour(offsets, owners, other)) > PARALLEL:
            return True
    return False
