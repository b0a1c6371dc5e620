"""The direction in which muscle repeats itself one sarcomere on, to correct the model's direction.

Stripes alone do not tell it, since they slant wherever myofibrils are out of register. But each myofibril carries its
own offset, brightness and gaps along its axis. Two patches are taken one expected sarcomere apart, and the shift that
remains between them is solved for (Lucas and Kanade's optical flow). An even grating leaves its sideways part open.
"""

import math

import numpy as np

from fiberstudio.core import field
from fiberstudio.core.compiled import compiled, uncounted, vectorised
from fiberstudio.core.field import FIELD_CELL
from fiberstudio.tracing.waves import LONGEST_PERIOD, SIDEWAYS, TEXTURE, WAVE_CELL, expected_wave

_PATCH = 12
"""Pixels a side."""
_TAPS = 4
_SAMPLED = _PATCH + 2
"""With a rim for the gradients."""
_ROW = _SAMPLED + _TAPS - 1
_RUN = 256
"""Patches lie row after row in runs of this length, which are vector loops. Rows alone are too short for that."""
_COUNTED = (np.indices((_ROW, _ROW)).max(axis=0) < _PATCH).ravel()[:_RUN].astype(np.float32)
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


@vectorised
def _sample(plane: np.ndarray, y: float, x: float, scratch: np.ndarray) -> None:
    """The patch around a place, into the first row of `scratch`."""
    y, x = y - (_SAMPLED - 1) / 2, x - (_SAMPLED - 1) / 2
    top, left, pixels, rows = math.floor(y), math.floor(x), scratch[0], scratch[1]
    for j in range(_ROW):
        for i in range(_ROW):
            pixels[j * _ROW + i] = plane[np.uint64(top - 1 + j), np.uint64(left - 1 + i)]
    a, b, c, d = _spline_taps(y - top)
    for at in range(_RUN):
        rows[at] = a * pixels[at] + b * pixels[at + _ROW] + c * pixels[at + 2 * _ROW] + d * pixels[at + 3 * _ROW]
    a, b, c, d = _spline_taps(x - left)
    for at in range(_RUN):
        pixels[at] = a * rows[at] + b * rows[at + 1] + c * rows[at + 2] + d * rows[at + 3]


@vectorised
def _read(patch: np.ndarray, dy: np.float32, dx: np.float32, out: np.ndarray) -> None:
    """Values, and slopes along and across (dy, dx), of one spline. Plain differences would underrate slopes."""
    four, three, values, along, across = np.float32(4), np.float32(3), out[0], out[1], out[2]
    for at in range(_RUN):
        level, below = at + _ROW, at + 2 * _ROW
        upper = patch[at] + four * patch[at + 1] + patch[at + 2]
        lower = patch[below] + four * patch[below + 1] + patch[below + 2]
        left = patch[at] + four * patch[level] + patch[below]
        right = patch[at + 2] + four * patch[level + 2] + patch[below + 2]
        values[at] = upper + four * (patch[level] + four * patch[level + 1] + patch[level + 2]) + lower
        slope_y, slope_x = three * _COUNTED[at] * (lower - upper), three * _COUNTED[at] * (right - left)
        along[at], across[at] = slope_y * dy + slope_x * dx, slope_y * dx - slope_x * dy


@vectorised
def _sideways(behind: np.ndarray, ahead: np.ndarray) -> tuple[float, float]:
    """The shift across times how well it is known, and how well, as shares of the gradients of two `_read` patches."""
    along2 = mixed = across2 = along_change = across_change = noise = np.float32(0)
    for at in range(_RUN):
        along, across = behind[1, at] + ahead[1, at], behind[2, at] + ahead[2, at]
        change, unshared = np.float32(2) * (behind[0, at] - ahead[0, at]), behind[2, at] - ahead[2, at]
        along2, mixed, across2 = along2 + along * along, mixed + along * across, across2 + across * across
        along_change, across_change = along_change + along * change, across_change + across * change
        noise += unshared * unshared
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
    scratch, patches = np.zeros((2, _RUN + _TAPS * _ROW), np.float32), np.empty((2, 3, _RUN), np.float32)
    territory = cells[field.TERRITORY]
    evidence = evidence[: -(-own[2] // _ZOOM), : -(-own[3] // _ZOOM)]
    for row in range(-_ZOOM // 2, own[2] + _ZOOM // 2, step):
        for column in range(-_ZOOM // 2, own[3] + _ZOOM // 2, step):
            j, i = own[0] + row, own[1] + column
            y, x = (j + step / 2) * FIELD_CELL, (i + step / 2) * FIELD_CELL
            room = min(y, x, len(plane) - y, plane.shape[1] - x) - _REACH
            if room <= 0 or territory[j, i] < _NO_MUSCLE:
                continue
            around = _mean(territory, j - _RIM, i - _RIM, step + 2 * _RIM)
            weight = step**2 * min(room / _PATCH, 1) * (around - _INTERIOR) / (1 - _INTERIOR)
            _, period, angle = expected_wave(cells, j, i, step)
            if weight <= 0 or period > LONGEST_PERIOD:
                continue
            dy, dx = math.sin(angle), math.cos(angle)
            for patch, away in enumerate((-period / 2, period / 2)):
                _sample(plane, y - 0.5 + dy * away, x - 0.5 + dx * away, scratch)
                _read(scratch[0], np.float32(dy), np.float32(dx), patches[patch])
            shift, texture = _sideways(patches[0], patches[1])
            place = (row + step / 2) / _ZOOM - 0.5, (column + step / 2) / _ZOOM - 0.5
            _share_out(evidence, *place, weight * shift / period, weight * texture)


@vectorised
def _mean(plane: np.ndarray, top: int, left: int, side: int) -> float:
    total = np.float32(0)
    for row in range(top, top + side):
        for column in range(left, left + side):
            total += plane[row, column]
    return float(total) / side**2


@uncounted
def _share_out(evidence: np.ndarray, y: float, x: float, sideways: float, texture: float) -> None:
    """Among the four cells around, so that it does not matter where their borders fall."""
    for row in range(max(math.floor(y), 0), min(math.ceil(y) + 1, len(evidence))):
        for column in range(max(math.floor(x), 0), min(math.ceil(x) + 1, evidence.shape[1])):
            share = (1 - abs(row - y)) * (1 - abs(column - x))
            evidence[row, column, SIDEWAYS] += share * sideways
            evidence[row, column, TEXTURE] += share * texture
