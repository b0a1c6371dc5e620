"""Evens out the chance in where a sheet's lines were laid, so that their mean direction is that of the muscle."""

import math

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.tracing.coverage import depth_of
from fiberstudio.tracing.lines import IN_SHEET, STEP, WIDTH, Lines, X, Y, Z
from fiberstudio.tracing.muscle_field import TERRITORY, MuscleField, decoded, field_at
from fiberstudio.tracing.streamlines import FEWEST_SARCOMERES

MOST_STEPS = 6
"""That an end loses: about two periods."""
LEAST_GAIN = 0.4
"""For each pixel that goes. In well aligned muscle nothing goes, and there chance hardly matters."""
MOST_TURN, MOST_SHIFT = math.radians(1.5), 1.5
"""Of a sheet's line about its middle, and in pixels of its ends: far less than where it was laid is arbitrary by."""


def balanced(lines: Lines, muscle: MuscleField, pitch: float, min_length: float) -> Lines:
    """The lines, with ends in sheets cut back where all of them together run too much one way.

    What that leaves of the error in angle is removed by turning the sheets' lines a little.
    """
    mean = _mean_direction(muscle)
    lines = lines.keep_rows(_kept_rows(*lines, muscle, pitch, min_length, mean, _excess(*lines, muscle, pitch, mean)))
    _turn_sheets(*lines, muscle, pitch, mean)
    return lines


@uncounted
def _mean_direction(muscle: MuscleField) -> complex:
    """Of exp(2i x angle), by the length of myofibril that each cell holds."""
    total, length = 0j, 1e-9
    for cell in muscle.cells.reshape(-1, muscle.cells.shape[3]):
        if cell[TERRITORY]:
            direction, period = decoded(cell)
            own = cell[TERRITORY] / (period * depth_of(muscle, period))
            total, length = total + own * direction, length + own
    return total / length


@uncounted
def _step_excess(point: np.ndarray, muscle: MuscleField, pitch: float, mean: complex) -> complex:
    territory, dy, dx, _, _ = field_at(muscle, point[Z] / pitch, point[Y], point[X])
    return STEP * (complex(dx, dy) ** 2 - mean) if territory > 0 else 0j


@uncounted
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


@compiled
def _turn_sheets(rows: np.ndarray, offsets: np.ndarray, muscle: MuscleField, pitch: float, mean: complex) -> None:
    """In place. Lines that follow a ridge anywhere stay where they are."""
    is_free = np.zeros(len(offsets) - 1, np.bool_)
    in_muscle = in_free = 0j
    for line in range(len(is_free)):
        own = rows[offsets[line] : offsets[line + 1]]
        is_free[line] = not (own[:, IN_SHEET] < 0.5).any() and (own[:, IN_SHEET] > 0.5).any()
        for row in range(len(own) - 1):
            if field_at(muscle, own[row, Z] / pitch, own[row, Y], own[row, X])[0] > 0:
                step = complex(own[row + 1, X] - own[row, X], own[row + 1, Y] - own[row, Y])
                against_mean = step**2 / (abs(step) + 1e-9) * np.conj(mean)
                in_muscle, in_free = in_muscle + against_mean, in_free + against_mean * is_free[line]
    if in_free.real <= 0:
        return
    for free in np.flatnonzero(is_free):
        own = rows[offsets[free] : offsets[free + 1]]
        places = own[:, X] + 1j * own[:, Y]
        middle = places.mean()
        most = min(MOST_TURN, MOST_SHIFT / (np.abs(places - middle).max() + 1e-9))
        turned = middle + (places - middle) * np.exp(1j * min(max(-in_muscle.imag / (2 * in_free.real), -most), most))
        own[:, X], own[:, Y] = turned.real, turned.imag
