"""The model's field of muscle, refined by what the image shows: direction, period, tilt and thickness."""

import math

import numpy as np
from scipy import ndimage

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.field import FIELD_CELL, MODEL_PERIOD
from fiberstudio.core.tiles import parallel_map
from fiberstudio.tracing import waves
from fiberstudio.tracing.muscle_field import (
    DIRECTION,
    FULL,
    PERIOD,
    RISE,
    TERRITORY,
    MuscleField,
    decoded,
    heading,
    period_code,
    rise_code,
)
from fiberstudio.tracing.waves import WAVE_CELL, WAVE_SMOOTHING

FAINT_WAVE = 0.03
"""A wave that explains less of the variance than this corrects the model by less than half."""
SKEWED = math.radians(9), math.radians(27)
"""Stripes that are further from square than the first count for less, and beyond the second for nothing: Z-lines may
be skewed, and the model also sees the myofibrils' edges."""
IN_REGISTER = 0.4, 0.6
"""The share of the variance that stripes explain, from no say in a single image's direction to all of it. Out of
register, the model's turned views know better."""
FAINT_TEXTURE = 0.3
"""With this much of `waves.TEXTURE`, the image's repeats have half of the say in the direction."""
SURE_ADVANCE = 0.15, 0.35
"""How alike the stripes of neighbouring slices are, from no say in the tilt to all of it."""
LEAST_SURFACE = 2.0
"""In cells of a sharp surface. Where there is more, the layer's own slope sets the tilt: the slices through a thin
layer all show the same stripes."""

_PLAIN_SURFACE = 0.1
"""A change of territory from slice to slice."""


def refined(muscle: MuscleField) -> MuscleField:
    """The cells, changed in place by the evidence around them, which is then dropped."""
    reach = int(math.isfinite(muscle.z_step))
    if reach:
        _add_surfaces(muscle.cells, muscle.evidence)

    def correct(z: int) -> None:
        around = muscle.evidence[max(z - reach, 0) : z + reach + 1].sum(0) + muscle.evidence[z]
        if reach:
            period_deep = math.ceil(MODEL_PERIOD / muscle.z_step)
            around[..., waves.SLOPE_Y :] = muscle.evidence[
                max(z - period_deep, 0) : z + period_deep + 1, ..., waves.SLOPE_Y :
            ].sum(0)
        smoothed = ndimage.gaussian_filter(around, WAVE_SMOOTHING, mode="constant", axes=(0, 1))
        _correct(muscle.cells[z], smoothed, muscle.z_step)

    list(parallel_map(correct, np.flatnonzero(muscle.evidence[..., waves.POWER].any(axis=(1, 2))).tolist()))
    if reach:
        _thicken(muscle.cells, muscle.z_step)
    return muscle._replace(evidence=muscle.evidence[:0].copy())


@uncounted
def _add_surfaces(cells: np.ndarray, evidence: np.ndarray) -> None:
    """How far the territory's surfaces move sideways and in depth. Squares would underrate the slope of sharp ones."""
    zoom = WAVE_CELL // FIELD_CELL
    for z in range(1, len(cells) - 1):
        upper, own, lower = cells[z - 1, :, :, TERRITORY], cells[z, :, :, TERRITORY], cells[z + 1, :, :, TERRITORY]
        for j in range(1, cells.shape[1] - 1):
            for i in range(1, cells.shape[2] - 1):
                if upper[j, i] == lower[j, i]:
                    continue
                deeper, sums = (float(lower[j, i]) - upper[j, i]) / (2 * FULL), evidence[z, j // zoom, i // zoom]
                side = min(max(deeper / _PLAIN_SURFACE, -1.0), 1.0)
                sums[waves.SLOPE_Y] -= side * (float(own[j + 1, i]) - own[j - 1, i]) / (2 * FULL * FIELD_CELL)
                sums[waves.SLOPE_X] -= side * (float(own[j, i + 1]) - own[j, i - 1]) / (2 * FULL * FIELD_CELL)
                sums[waves.SURFACE] += side * deeper


@compiled
def _ramp(value: float, limits: tuple[float, float]) -> float:
    return min(max((value - limits[0]) / (limits[1] - limits[0]), 0.0), 1.0)


@compiled
def _correct(cells: np.ndarray, evidence: np.ndarray, z_step: float) -> None:
    sums, last = np.empty(waves.CHANNELS), evidence.shape[1] - 1
    for j in range(cells.shape[0]):
        y = min(max((j + 0.5) * FIELD_CELL / WAVE_CELL - 0.5, 0), len(evidence) - 1)
        row = evidence[int(y)] * (1 - y % 1) + evidence[math.ceil(y)] * (y % 1)
        for i in range(cells.shape[1]):
            cell = cells[j, i]
            if not cell[TERRITORY]:
                continue
            x = min(max((i + 0.5) * FIELD_CELL / WAVE_CELL - 0.5, 0), last)
            left, right, share = row[int(x)], row[math.ceil(x)], x - int(x)
            for channel in range(waves.CHANNELS):
                sums[channel] = left[channel] + share * (right[channel] - left[channel])
            if sums[waves.POWER] <= 0:
                continue
            power = math.sqrt(sums[waves.POWER] ** 2 + (1.7 * FAINT_WAVE * sums[waves.VARIANCE]) ** 2)
            along = max(1 + sums[waves.STRETCH] / power, 0.6)
            wavenumber = along * 2 * math.pi / decoded(cell)[1]
            in_depth = slope = 0.0
            turn = math.atan(sums[waves.TURN] / power / along)
            turn *= 1 - _ramp(abs(turn), SKEWED)
            if math.isinf(z_step):
                turn *= _ramp(sums[waves.POWER] / sums[waves.VARIANCE], IN_REGISTER)
            texture = max(sums[waves.TEXTURE], 0)
            turn = math.atan(
                (texture * sums[waves.SIDEWAYS] + FAINT_TEXTURE**2 * turn) / (texture**2 + FAINT_TEXTURE**2)
            )
            cell[DIRECTION] = round(cell[DIRECTION] + turn * 256 / math.pi) % 256
            if math.isfinite(z_step):
                dy, dx = heading(cell)
                sine = sums[waves.ADVANCE_Y] * dy + sums[waves.ADVANCE_X] * dx
                likeness = math.sqrt(sine**2 + sums[waves.STANDING] ** 2) / (2 * sums[waves.POWER])
                in_depth = math.atan2(sine, sums[waves.STANDING]) / z_step * _ramp(likeness, SURE_ADVANCE)
                surfaces = (sums[waves.SLOPE_Y] * dy + sums[waves.SLOPE_X] * dx) * z_step
                slope = (surfaces + LEAST_SURFACE * in_depth / wavenumber) / (sums[waves.SURFACE] + LEAST_SURFACE)
            run = 1 / math.sqrt(1 + slope**2)
            cell[RISE] = rise_code(slope * run)
            period = 2 * math.pi / max((wavenumber + in_depth * slope) * run, wavenumber / 2)
            cell[PERIOD] = period_code(math.log(period / MODEL_PERIOD))


@compiled
def _thicken(cells: np.ndarray, z_step: float) -> None:
    """A thinner layer still takes a period's depth. The model is shy of claiming slices that are dark."""
    depth = len(cells)
    for first in range(depth):
        for j in range(cells.shape[1]):
            for i in range(cells.shape[2]):
                if not cells[first, j, i, TERRITORY] or (first and cells[first - 1, j, i, TERRITORY]):
                    continue
                column, peak, last, total = cells[:, j, i], first, first, 0.0
                while last < depth and column[last, TERRITORY]:
                    total += column[last, TERRITORY]
                    peak, last = last if column[last, TERRITORY] > column[peak, TERRITORY] else peak, last + 1
                top = float(column[peak, TERRITORY])
                # A layer that the model doubts stays as it is.
                lacking = (top * decoded(column[peak])[1] / z_step - total) * _ramp(top / FULL, (0.7, 1.0))
                for way in (-1, 1):
                    left, z = lacking / 2, peak + way
                    while left >= 1 and 0 <= z < depth:
                        own = float(column[z, TERRITORY])
                        if not own:
                            column[z] = column[peak]
                        more = min(max(top - own, 0), left)
                        column[z, TERRITORY], left, z = round(own + more), left - more, z + way
