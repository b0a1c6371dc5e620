"""The model's field over a whole volume, in four bytes a cell, and its values between the cells."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fiberstudio.core import field
from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.field import FIELD_CELL, MODEL_PERIOD
from fiberstudio.core.memory import sparse_zeros
from fiberstudio.core.tiles import Box, Shape, box_between, box_shape, box_start
from fiberstudio.tracing import waves
from fiberstudio.tracing.repeats import add_repeats
from fiberstudio.tracing.waves import WAVE_CELL

TERRITORY, DIRECTION, RISE, PERIOD = range(4)
FULL = 255
DOUBTFUL = 0.3, 0.7
"""The model's territory counts for nothing below the first, and in full above the second."""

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
                out[j, i, TERRITORY], out[j, i, RISE] = round(FULL * min(share, 1)), rise_code(0.0)
                out[j, i, DIRECTION] = direction_code(complex(cells[field.COS, j, i], cells[field.SIN, j, i]))
                out[j, i, PERIOD] = period_code(cells[field.PERIOD, j, i])


@compiled
def direction_code(direction: complex) -> int:
    """Of any multiple of exp(2i x angle)."""
    return round(math.atan2(direction.imag, direction.real) / math.pi * 128) % 256


@compiled
def rise_code(sine: float) -> int:
    return round(_LEVEL + 127 * sine)


@compiled
def period_code(logarithm: float) -> int:
    """Of the period over the model's own."""
    return round(min(max(128 + _PERIOD_STEPS * logarithm, 64), 255))


@uncounted
def heading(cell: np.ndarray) -> tuple[float, float]:
    """A cell's direction as a unit (y, x), which its rise counts along."""
    return _DECODED[cell[DIRECTION], 2], _DECODED[cell[DIRECTION], 3]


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
