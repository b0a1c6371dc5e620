"""The direction in which muscle repeats itself one sarcomere on, to correct the model's direction.

Stripes alone do not tell it, since they slant wherever myofibrils are out of register. But each myofibril carries its
own offset, brightness and gaps along its axis. Two patches are taken one expected sarcomere apart, and the shift that
remains between them is solved for (Lucas and Kanade's optical flow). An even grating leaves its sideways part open.
"""

import math

import numpy as np

from fiberstudio.core import field
from fiberstudio.core.compiled import compiled
from fiberstudio.core.field import FIELD_CELL
from fiberstudio.tracing.waves import LONGEST_PERIOD, SIDEWAYS, TEXTURE, WAVE_CELL, expected_wave

_PATCH = 12
"""Pixels a side."""
_TAPS = 4
_SAMPLED = _PATCH + 2
"""With a rim for the gradients."""
_REACH = math.ceil((LONGEST_PERIOD + _SAMPLED + _TAPS) / 2)
_RIM, _INTERIOR = 2, 0.85
"""A patch counts where the mean territory within so many cells is above this: an outline repeats along itself."""
_NO_MUSCLE = 0.1
_ZOOM = WAVE_CELL // FIELD_CELL
_NOISE_DISCOUNT = 0.8
"""Of the gradients that the two patches do not share. What is left keeps noise alone from turning anything."""


@compiled
def _spline_taps(fraction: float) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Of a cubic B-spline, which smooths about alike wherever between the pixels it is read."""
    rest = 1 - fraction
    first, last = rest**3 / 6, fraction**3 / 6
    second = 2 / 3 - fraction**2 + 3 * last
    return np.float32(first), np.float32(second), np.float32(1 - first - second - last), np.float32(last)


@compiled
def _sample(plane: np.ndarray, y: float, x: float, rows: np.ndarray, out: np.ndarray) -> None:
    """The patch around a place. `rows` is room to work in."""
    y, x = y - (_SAMPLED - 1) / 2, x - (_SAMPLED - 1) / 2
    top, left = math.floor(y), math.floor(x)
    a, b, c, d = _spline_taps(y - top)
    part = plane[top - 1 :, left - 1 :]
    for j in range(_SAMPLED):
        for i in range(_SAMPLED + _TAPS - 1):
            rows[j, i] = a * part[j, i] + b * part[j + 1, i] + c * part[j + 2, i] + d * part[j + 3, i]
    a, b, c, d = _spline_taps(x - left)
    for j in range(_SAMPLED):
        for i in range(_SAMPLED):
            out[j, i] = a * rows[j, i] + b * rows[j, i + 1] + c * rows[j, i + 2] + d * rows[j, i + 3]


@compiled
def _read(patch: np.ndarray, j: int, i: int, dy: np.float32, dx: np.float32) -> tuple[np.float32, ...]:
    """A value, and the slopes along and across (dy, dx), of one spline. Plain differences would underrate slopes."""
    four, three = np.float32(4), np.float32(3)
    upper = patch[j - 1, i - 1] + four * patch[j - 1, i] + patch[j - 1, i + 1]
    lower = patch[j + 1, i - 1] + four * patch[j + 1, i] + patch[j + 1, i + 1]
    left = patch[j - 1, i - 1] + four * patch[j, i - 1] + patch[j + 1, i - 1]
    right = patch[j - 1, i + 1] + four * patch[j, i + 1] + patch[j + 1, i + 1]
    middle = patch[j, i - 1] + four * patch[j, i] + patch[j, i + 1]
    slope_y, slope_x = three * (lower - upper), three * (right - left)
    return upper + four * middle + lower, slope_y * dy + slope_x * dx, slope_y * dx - slope_x * dy


@compiled
def _sideways(behind: np.ndarray, ahead: np.ndarray, dy: np.float32, dx: np.float32) -> tuple[float, float]:
    """The shift across (dy, dx) times how well it is known, and how well, as shares of the patches' gradients."""
    along2 = mixed = across2 = along_change = across_change = noise = np.float32(0)
    for j in range(1, _PATCH + 1):
        for i in range(1, _PATCH + 1):
            first, second = _read(behind, j, i, dy, dx), _read(ahead, j, i, dy, dx)
            change, along, across = np.float32(2) * (first[0] - second[0]), first[1] + second[1], first[2] + second[2]
            along2, mixed, across2 = along2 + along * along, mixed + along * across, across2 + across * across
            along_change, across_change = along_change + along * change, across_change + across * change
            noise += (first[2] - second[2]) ** 2
    if along2 == 0:
        return 0.0, 0.0
    # Whatever another period would explain says nothing of the direction.
    slant, gradients = mixed / along2, along2 + across2
    return (
        float((across_change - slant * along_change) / gradients),
        float((across2 - slant * mixed - _NOISE_DISCOUNT * noise) / gradients),
    )


@compiled
def add_repeats(plane: np.ndarray, cells: np.ndarray, own: tuple[int, ...], step: int, evidence: np.ndarray) -> None:
    """Add to the evidence of `tracing.waves` what an equalized slice shows, at every `step`th of its `own` cells.

    Those are given as their first row and column, where the evidence starts, and their number of rows and columns.
    """
    behind, ahead = np.empty((2, _SAMPLED, _SAMPLED), np.float32)
    rows, territory = np.empty((_SAMPLED, _SAMPLED + _TAPS - 1), np.float32), cells[field.TERRITORY]
    evidence = evidence[: -(-own[2] // _ZOOM), : -(-own[3] // _ZOOM)]
    for row in range(-_ZOOM // 2, own[2] + _ZOOM // 2, step):
        for column in range(-_ZOOM // 2, own[3] + _ZOOM // 2, step):
            j, i = own[0] + row, own[1] + column
            y, x = (j + step / 2) * FIELD_CELL, (i + step / 2) * FIELD_CELL
            room = min(y, x, len(plane) - y, plane.shape[1] - x) - _REACH
            if room <= 0 or territory[j, i] < _NO_MUSCLE:
                continue
            around = territory[j - _RIM : j + step + _RIM, i - _RIM : i + step + _RIM]
            weight = step**2 * min(room / _PATCH, 1) * (around.mean() - _INTERIOR) / (1 - _INTERIOR)
            _, period, angle = expected_wave(cells, j, i, step)
            if weight <= 0 or period > LONGEST_PERIOD:
                continue
            dy, dx = math.sin(angle), math.cos(angle)
            _sample(plane, y - 0.5 - dy * period / 2, x - 0.5 - dx * period / 2, rows, behind)
            _sample(plane, y - 0.5 + dy * period / 2, x - 0.5 + dx * period / 2, rows, ahead)
            shift, texture = _sideways(behind, ahead, np.float32(dy), np.float32(dx))
            place = (row + step / 2) / _ZOOM - 0.5, (column + step / 2) / _ZOOM - 0.5
            _share_out(evidence, *place, weight * shift / period, weight * texture)


@compiled
def _share_out(evidence: np.ndarray, y: float, x: float, sideways: float, texture: float) -> None:
    """Among the four cells around, so that it does not matter where their borders fall."""
    for row in range(max(math.floor(y), 0), min(math.ceil(y) + 1, len(evidence))):
        for column in range(max(math.floor(x), 0), min(math.ceil(x) + 1, evidence.shape[1])):
            share = (1 - abs(row - y)) * (1 - abs(column - x))
            evidence[row, column, SIDEWAYS] += share * sideways
            evidence[row, column, TEXTURE] += share * texture
