"""Evens out the chance in where a sheet's lines were laid, so that their mean direction is that of the muscle."""

import numpy as np

from fiberstudio.core.compiled import compiled
from fiberstudio.tracing.coverage import depth_of
from fiberstudio.tracing.lines import IN_SHEET, STEP, WIDTH, Lines, X, Y, Z
from fiberstudio.tracing.muscle_field import TERRITORY, MuscleField, decoded, field_at
from fiberstudio.tracing.streamlines import FEWEST_SARCOMERES

MOST_STEPS = 6
"""That an end loses: about two periods."""
LEAST_GAIN = 0.4
"""For each pixel that goes. In well aligned muscle nothing goes, and there chance hardly matters."""


def balanced(lines: Lines, muscle: MuscleField, pitch: float, min_length: float) -> Lines:
    """The lines, with ends in sheets cut back where all of them together run too much one way."""
    mean = _mean_direction(muscle)
    return lines.keep_rows(_kept_rows(*lines, muscle, pitch, min_length, mean, _excess(*lines, muscle, pitch, mean)))


@compiled
def _mean_direction(muscle: MuscleField) -> complex:
    """Of exp(2i x angle), by the length of myofibril that each cell holds."""
    total, length = 0j, 1e-9
    for cell in muscle.cells.reshape(-1, muscle.cells.shape[3]):
        if cell[TERRITORY]:
            direction, period = decoded(cell)
            own = cell[TERRITORY] / (period * depth_of(muscle, period))
            total, length = total + own * direction, length + own
    return total / length


@compiled
def _step_excess(point: np.ndarray, muscle: MuscleField, pitch: float, mean: complex) -> complex:
    territory, dy, dx, _, _ = field_at(muscle, point[Z] / pitch, point[Y], point[X])
    return STEP * (complex(dx, dy) ** 2 - mean) if territory > 0 else 0j


@compiled
def _excess(rows: np.ndarray, offsets: np.ndarray, muscle: MuscleField, pitch: float, mean: complex) -> complex:
    total = 0j
    for line in range(len(offsets) - 1):
        for row in range(offsets[line], offsets[line + 1] - 1):
            length = np.hypot(rows[row + 1, Y] - rows[row, Y], rows[row + 1, X] - rows[row, X])
            total += length / STEP * _step_excess(rows[row], muscle, pitch, mean)
    return total


@compiled
def _kept_rows(
    rows: np.ndarray, offsets: np.ndarray, muscle: MuscleField, pitch: float, min_length: float, mean: complex,
    excess: complex,
) -> np.ndarray:  # fmt: skip
    kept, ends = np.ones(len(rows), np.bool_), np.stack((offsets[:-1], offsets[1:] - 1), 1)
    for _ in range(MOST_STEPS):
        for line in range(len(ends)):
            for end, inward in ((0, 1), (1, -1)):
                tip = ends[line, end]
                shortest = max(FEWEST_SARCOMERES * rows[tip, WIDTH], min_length)
                if not rows[tip, IN_SHEET] > 0.5 or (ends[line, 1] - ends[line, 0] - 1) * STEP < shortest:
                    continue
                own = _step_excess(rows[tip], muscle, pitch, mean)
                if abs(excess) - abs(excess - own) > LEAST_GAIN * STEP:
                    kept[tip], excess = False, excess - own
                    ends[line, end] += inward
    return kept
