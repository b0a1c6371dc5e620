"""Fibers too thick for the scale that the thin ones set, taken from further tracings at coarser ones."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fiberstudio.core.compiled import compiled
from fiberstudio.tracing.lines import (
    STEP,
    STRENGTH,
    WIDTH,
    Lines,
    X,
    Y,
    Z,
    concatenate,
    distance,
    line_lengths,
    neighbour,
    smooth,
    subdivide,
    typical,
)
from fiberstudio.tracing.linking import join_ends
from fiberstudio.tracing.muscle_field import MuscleField, field_at
from fiberstudio.tracing.nearby import MOST_NEIGHBOURS, Index, index_points, near
from fiberstudio.tracing.settings import TraceSettings


class Scale(NamedTuple):
    shrink: float
    """Against the working grid."""
    narrowest: float
    """In working pixels. Narrower fibers were a finer scale's to find."""
    floor: float = 1.0
    """A factor on the floor of the local levels. A wider fiber stands out at a lower contrast."""


THICK = 10.0
"""Pixels of width from which the model starts to miss even a plain fiber."""
OF_STACKS = (Scale(3.0, THICK),)
OF_SINGLE_IMAGES = Scale(2.0, 6.6, floor=0.5), Scale(4.0, 18.0)
"""With no other slices to go by, the model misses faint or frayed fibers from a lesser width on."""
HINTING_SHARE = 0.01
"""Of all crests. A missed fiber still leaves a weak, wide one here and there."""
SURE = 0.6
"""A crest's strength."""
LEAST_EVIDENCE = 2.5
"""Strength above the threshold, times the length in widths. A stout, doubtful line is a cell's body."""
SHORTEST_PIECE = 2.0
"""In widths. A shorter stretch between finer lines is a gap in a bundle."""
PARALLEL = math.cos(math.radians(25))


def hints_at_thick(crests: Iterable[np.ndarray]) -> bool:
    """Whether these batches of rows make coarser tracings worth their time."""
    hints = measured = 0
    for rows in crests:
        measured += int((rows[:, WIDTH] > 0).sum())
        hints += int(((rows[:, WIDTH] > THICK) & (rows[:, STRENGTH] < SURE)).sum())
    return hints > HINTING_SHARE * measured


def with_thick(lines: Lines, coarse: Lines, scale: Scale, muscle: MuscleField | None, settings: TraceSettings) -> Lines:
    """`coarse` are in the pixels of `lines`. From afar, a bundle or a sheet looks like one fiber, and is left out."""
    widths, surplus = typical(*coarse, WIDTH, True), typical(*coarse, STRENGTH, False) - settings.threshold
    is_fiber = (widths > scale.narrowest) & (surplus * line_lengths(*coarse) > LEAST_EVIDENCE * widths)
    if not is_fiber.any():
        return lines
    radius = scale.shrink * STEP
    coarse = Lines(*smooth(*subdivide(*coarse.take(is_fiber), STEP)[:2], radius, radius))
    coarse.rows[:, WIDTH] = np.repeat(widths[is_fiber], coarse.counts)
    is_new = _apart(*coarse, *lines, lines.owners(), index_points(lines.rows))
    if muscle:
        is_new &= _outside_muscle(coarse.rows, muscle, settings.slice_pitch)
    pieces = coarse.keep_rows(is_new)
    pieces = pieces.take(line_lengths(*pieces) > SHORTEST_PIECE * pieces.rows[pieces.offsets[:-1], WIDTH])
    return join_ends(concatenate([lines, pieces]), settings) if len(pieces.counts) else lines


@compiled
def _outside_muscle(rows: np.ndarray, muscle: MuscleField, pitch: float) -> np.ndarray:
    return np.array([field_at(muscle, row[Z] / pitch, row[Y], row[X])[0] < 0.3 for row in rows])


@compiled
def _apart(
    coarse: np.ndarray, starts: np.ndarray, rows: np.ndarray, offsets: np.ndarray, owners: np.ndarray, index: Index
) -> np.ndarray:
    """The coarse points with no finer line running along inside their fiber."""
    apart, found = np.ones(len(coarse), np.bool_), np.empty(MOST_NEIGHBOURS, np.int32)
    for line in range(len(starts) - 1):
        for row in range(starts[line], starts[line + 1]):
            point, beside = coarse[row], row + 1 if row + 1 < starts[line + 1] else row - 1
            for other in found[: near(index, point[Z], point[Y], point[X], 0.6 * point[WIDTH], found)]:
                its_next = neighbour(offsets, owners, other)
                along = ahead = 0.0
                for axis in range(3):
                    step = (coarse[beside, axis] - point[axis]) / (distance(coarse, row, beside) + 1e-6)
                    along += step * (rows[its_next, axis] - rows[other, axis])
                    ahead += step * (rows[other, axis] - point[axis])
                if abs(along) > PARALLEL * distance(rows, other, its_next) and abs(ahead) < STEP:
                    apart[row] = False
    return apart
