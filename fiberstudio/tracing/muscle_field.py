"""The model's field over a whole volume, in four bytes a cell, and its values between the cells."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fiberstudio.core import field
from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.field import FIELD_CELL, MODEL_PERIOD
from fiberstudio.core.memory import sparse_zeros
from fiberstudio.core.tiles import Box, Shape, box_between, box_shape, box_start, parallel_map
from fiberstudio.tracing import waves
from fiberstudio.tracing.repeats import add_repeats
from fiberstudio.tracing.waves import WAVE_CELL

TERRITORY, DIRECTION, RISE, PERIOD = range(4)
FULL = 255
DOUBTFUL = 0.3, 0.7
"""The model's territory counts for nothing below the first, and in full above the second."""

WAVE_SMOOTHING = 1.3
"""Sigma in the cells of `tracing.waves`. Within about that distance, the direction varies as the model says."""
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
_ANGLES = np.arange(256) * math.pi / 256
_LEVEL = 128.0
_PERIOD_STEPS = 64
"""Bytes to a factor of e."""
_DECODED = np.array(
    [
        np.cos(2 * _ANGLES),
        np.sin(2 * _ANGLES),
        np.sin(_ANGLES),
        np.cos(_ANGLES),
        MODEL_PERIOD * np.exp((np.arange(256) - 128) / _PERIOD_STEPS),
    ],
    np.float32,
).T.copy()


class MuscleField(NamedTuple):
    cells: np.ndarray
    """uint8 (z, y, x, 4). Memory is used only where muscle is written."""
    evidence: np.ndarray
    """float32 (z, y, x, channels) on the coarser cells of `tracing.waves`."""
    z: int
    y: int
    x: int
    """The working voxel where the cells start."""
    z_step: float
    """In working pixels; infinite where each slice stands alone."""

    @classmethod
    def over(cls, box: Box, z_step: float | None) -> "MuscleField":
        depth, height, width = box_shape(box)
        cells = sparse_zeros((depth, -(-height // FIELD_CELL), -(-width // FIELD_CELL), 4), np.uint8)
        evidence = sparse_zeros((depth, -(-height // WAVE_CELL), -(-width // WAVE_CELL), waves.CHANNELS), np.float32)
        return cls(cells, evidence, box[0].start, box[1].start, box[2].start, z_step or math.inf)

    def put(self, start: Shape, cells: np.ndarray, plane_at: Callable[[int], np.ndarray], kept: Box) -> None:
        """`cells` are the model's (channels, rows, columns) from the working voxel `start` on, where the slices start.

        `plane_at` gives the equalized slice so many further on. What lies outside `kept` is only context.
        """
        rows, columns = cells_within(kept, start)
        if cells[field.TERRITORY, rows, columns].max() > DOUBTFUL[0]:
            z, y, x = start[0] - self.z, kept[1].start - self.y, kept[2].start - self.x
            own, in_depth = np.ascontiguousarray(cells[:, rows, columns]), math.isfinite(self.z_step)
            _encode(own, self.cells[z, y // FIELD_CELL :, x // FIELD_CELL :])
            above, plane, below = (plane_at(offset * in_depth) for offset in (-1, 0, 1))
            corner, evidence = (rows.start, columns.start), self.evidence[z, y // WAVE_CELL :, x // WAVE_CELL :]
            waves.add_evidence(above, plane, below, own, tuple(FIELD_CELL * at for at in corner), in_depth, evidence)
            # In a stack, the other slices steady the sum. A single image needs every cell, or a mirror would turn it.
            add_repeats(plane, np.ascontiguousarray(cells), (*corner, *own.shape[1:]), 1 + in_depth, evidence)

    def corrected(self) -> "MuscleField":
        """The cells, changed in place by the evidence around them."""
        reach = int(math.isfinite(self.z_step))
        if reach:
            _add_surfaces(self.cells, self.evidence)

        def correct(z: int) -> None:
            around = self.evidence[max(z - reach, 0) : z + reach + 1].sum(0) + self.evidence[z]
            if reach:
                period_deep = math.ceil(MODEL_PERIOD / self.z_step)
                around[..., waves.SLOPE_Y :] = self.evidence[
                    max(z - period_deep, 0) : z + period_deep + 1, ..., waves.SLOPE_Y :
                ].sum(0)
            smoothed = ndimage.gaussian_filter(around, WAVE_SMOOTHING, mode="constant", axes=(0, 1))
            _correct(self.cells[z], smoothed, self.z_step)

        list(parallel_map(correct, np.flatnonzero(self.evidence[..., waves.POWER].any(axis=(1, 2))).tolist()))
        if reach:
            _thicken(self.cells, self.z_step)
        return self._replace(evidence=self.evidence[:0].copy())

    def extent_in(self, box: Box) -> Box | None:
        """The part of a box of working voxels that holds muscle."""
        z, y, x = box
        rows = slice((y.start - self.y) // FIELD_CELL, -((self.y - y.stop) // FIELD_CELL))
        columns = slice((x.start - self.x) // FIELD_CELL, -((self.x - x.stop) // FIELD_CELL))
        there = self.cells[z.start - self.z : z.stop - self.z, rows, columns, TERRITORY] > FULL // 4
        if not there.any():
            return None
        places = [np.flatnonzero(there.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        sizes = np.array([1, FIELD_CELL, FIELD_CELL])
        return box_between(*(box_start(box) + sizes * [each[end] - end for each in places] for end in (0, -1)))


def cells_within(box: Box, start: Shape) -> tuple[slice, slice]:
    """The rows and columns that hold a box, of the cells that start at a working voxel."""
    rows, columns = (
        slice((part.start - at) // FIELD_CELL, -((at - part.stop) // FIELD_CELL))
        for part, at in zip(box[1:], start[1:], strict=True)
    )
    return rows, columns


def sure_share(probability: np.ndarray) -> np.ndarray:
    return np.clip((probability - DOUBTFUL[0]) / (DOUBTFUL[1] - DOUBTFUL[0]), 0, 1)


@uncounted
def _encode(cells: np.ndarray, out: np.ndarray) -> None:
    for j in range(cells.shape[1]):
        for i in range(cells.shape[2]):
            share = (cells[field.TERRITORY, j, i] - DOUBTFUL[0]) / (DOUBTFUL[1] - DOUBTFUL[0])
            if share > 0:
                out[j, i, TERRITORY], out[j, i, RISE] = round(FULL * min(share, 1)), _LEVEL
                out[j, i, DIRECTION] = (
                    round(math.atan2(cells[field.SIN, j, i], cells[field.COS, j, i]) / math.pi * 128) % 256
                )
                out[j, i, PERIOD] = round(min(max(128 + _PERIOD_STEPS * cells[field.PERIOD, j, i], 64), 255))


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
            wavenumber = along * 2 * math.pi / _DECODED[cell[PERIOD], 4]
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
                dy, dx = _DECODED[cell[DIRECTION], 2], _DECODED[cell[DIRECTION], 3]
                sine = sums[waves.ADVANCE_Y] * dy + sums[waves.ADVANCE_X] * dx
                likeness = math.sqrt(sine**2 + sums[waves.STANDING] ** 2) / (2 * sums[waves.POWER])
                in_depth = math.atan2(sine, sums[waves.STANDING]) / z_step * _ramp(likeness, SURE_ADVANCE)
                surfaces = (sums[waves.SLOPE_Y] * dy + sums[waves.SLOPE_X] * dx) * z_step
                slope = (surfaces + LEAST_SURFACE * in_depth / wavenumber) / (sums[waves.SURFACE] + LEAST_SURFACE)
            run = 1 / math.sqrt(1 + slope**2)
            cell[RISE] = round(_LEVEL + 127 * slope * run)
            period = 2 * math.pi / max((wavenumber + in_depth * slope) * run, wavenumber / 2)
            cell[PERIOD] = round(min(max(128 + _PERIOD_STEPS * math.log(period / MODEL_PERIOD), 64), 255))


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
                lacking = (top * _DECODED[column[peak, PERIOD], 4] / z_step - total) * _ramp(top / FULL, (0.7, 1.0))
                for way in (-1, 1):
                    left, z = lacking / 2, peak + way
                    while left >= 1 and 0 <= z < depth:
                        own = float(column[z, TERRITORY])
                        if not own:
                            column[z] = column[peak]
                        more = min(max(top - own, 0), left)
                        column[z, TERRITORY], left, z = round(own + more), left - more, z + way


@uncounted
def decoded(cell: np.ndarray) -> tuple[complex, float]:
    """A cell's exp(2i x angle) and its period."""
    return complex(_DECODED[cell[DIRECTION], 0], _DECODED[cell[DIRECTION], 1]), _DECODED[cell[PERIOD], 4]


@uncounted
def cell_place(muscle: MuscleField, z: float, y: float, x: float) -> tuple[float, float, float]:
    """Of a working voxel, among the cells."""
    return z - muscle.z, (y - muscle.y + 0.5) / FIELD_CELL - 0.5, (x - muscle.x + 0.5) / FIELD_CELL - 0.5


@uncounted
def field_at(muscle: MuscleField, z: float, y: float, x: float) -> tuple[float, float, float, float, float]:
    """The territory from 0 to 1, a unit (y, x) direction, the sine of the elevation along that, and the period."""
    cells = muscle.cells
    k, j, i = cell_place(muscle, z, y, x)
    k, j, i = min(max(k, 0), len(cells) - 1), min(max(j, 0), cells.shape[1] - 1), min(max(i, 0), cells.shape[2] - 1)
    total = cos2 = sin2 = rise_y = rise_x = period = 0.0
    for layer in range(int(k), math.ceil(k) + 1):
        for row in range(int(j), math.ceil(j) + 1):
            for column in range(int(i), math.ceil(i) + 1):
                weight = (
                    (1 - abs(layer - k))
                    * (1 - abs(row - j))
                    * (1 - abs(column - i))
                    * cells[layer, row, column, TERRITORY]
                )
                if weight > 0:
                    code, rise = (
                        cells[layer, row, column, DIRECTION],
                        weight * (cells[layer, row, column, RISE] - _LEVEL) / 127,
                    )
                    total, period = total + weight, period + weight * _DECODED[cells[layer, row, column, PERIOD], 4]
                    cos2, sin2 = cos2 + weight * _DECODED[code, 0], sin2 + weight * _DECODED[code, 1]
                    rise_y, rise_x = rise_y + rise * _DECODED[code, 2], rise_x + rise * _DECODED[code, 3]
    if total == 0:
        return 0.0, 0.0, 1.0, 0.0, MODEL_PERIOD
    cos2 /= math.sqrt(cos2 * cos2 + sin2 * sin2) + 1e-9
    dy, dx = math.copysign(math.sqrt((1 - cos2) / 2), sin2), math.sqrt((1 + cos2) / 2)
    rise = 0.0 if math.isinf(muscle.z_step) else (rise_y * dy + rise_x * dx) / total
    return total / FULL, dy, dx, rise, period / total
