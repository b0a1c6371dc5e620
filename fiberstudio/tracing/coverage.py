"""The account of which muscle the lines already stand for.

Each line uses up a period's width of the muscle around it, and a period's depth in a stack. `unused` is int16 on the
field's cells: the territory less what lines have taken, where FULL is a whole cell.
"""

import math

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.field import FIELD_CELL
from fiberstudio.tracing.lines import X, Y, Z
from fiberstudio.tracing.muscle_field import FULL, TERRITORY, MuscleField, cell_place, field_at

WIDE = 3.0
"""Periods to either side. A line needs unused muscle within one period, and also on average within this many."""
WIDE_SHARE = 0.6
DEEP = 1.5
"""The same above and below, in the depths that one line stands for."""
BAND = 0.8
"""Periods to either side in which a line looks for the middle of its muscle."""


@uncounted
def depth_of(muscle: MuscleField, period: float) -> float:
    """The slices that one line stands for. A stack thinner than a period holds one whole layer of lines."""
    return min(max(period / muscle.z_step, 1.0), float(len(muscle.cells)))


@compiled
def bump(away: float) -> float:
    return max(1 - away * away, 0.0) ** 2


@uncounted
def unused_beside(
    muscle: MuscleField, unused: np.ndarray, z: float, y: float, x: float, dy: float, dx: float, period: float
) -> tuple[float, float, float]:
    """The lines' worth of unused muscle across a line, and where the middle of its band is, aside and in depth."""
    k, j, i = cell_place(muscle, z, y, x)
    is_level = abs(dx) >= abs(dy)
    # The cells of one row or column stand for the cross-section.
    along, across, slope, squeeze = (i, j, dy / dx, dx) if is_level else (j, i, dx / dy, -dy)
    fixed = min(max(round(along), 0), unused.shape[2 if is_level else 1] - 1)
    across += slope * (fixed - along)
    per_cell, depth = squeeze * FIELD_CELL / period, depth_of(muscle, period)
    reach, deep = WIDE / abs(per_cell), 0.5 if math.isinf(muscle.z_step) else DEEP * depth
    near = wide = band = aside = below = 0.0
    top, bottom = max(math.ceil(k - deep), 0), min(int(k + deep) + 1, len(unused))
    per_deep, per_near = 1 / deep, 1 / (0.5 * depth + 0.9)
    for free in range(
        max(math.ceil(across - reach), 0), min(int(across + reach) + 1, unused.shape[1 if is_level else 2])
    ):
        row, column = (free, fixed) if is_level else (fixed, free)
        away, total = (free - across) * per_cell, 0.0
        for layer in range(top, bottom):
            total += unused[layer, row, column] * bump((layer - k) * per_deep)
        near, wide = near + total * bump(away), wide + total * bump(away / WIDE)
        if abs(away) < BAND:
            in_band = bump(away / BAND)
            for layer in range(top, bottom):
                weight = muscle.cells[layer, row, column, TERRITORY] * bump((layer - k) * per_near) * in_band
                band, aside, below = band + weight, aside + weight * away, below + weight * (layer - k)
    worth = min(near, near + WIDE_SHARE * (wide - near))
    return worth * abs(per_cell) / (FULL * depth), period * aside / (band + 1e-6), below / (band + 1e-6)


@uncounted
def use_up(rows: np.ndarray, muscle: MuscleField, unused: np.ndarray, pitch: float, sign: float = 1.0) -> float:
    """Take a line's share from the cells that it runs through. A fiber that crosses the muscle takes none.

    A `sign` of -1 gives it back. Returns how much was taken.
    """
    taken = 0.0
    for row in range(len(rows) - 1):
        here, there = rows[row], rows[row + 1]
        sz, sy, sx = (there[Z] - here[Z]) / pitch, there[Y] - here[Y], there[X] - here[X]
        territory, dy, dx, rise, period = field_at(muscle, here[Z] / pitch, here[Y], here[X])
        along = (sy * dy + sx * dx) ** 2 / (math.sqrt((sy * sy + sx * sx) * (1 - rise * rise)) + 1e-6)
        amount = sign * FULL * along * period * depth_of(muscle, period) / FIELD_CELL**2 / 2
        taken += 2 * amount * (territory > 0)
        for share in (0.25, 0.75) if territory > 0 else (-1.0, -1.0):
            k, j, i = cell_place(muscle, here[Z] / pitch + share * sz, here[Y] + share * sy, here[X] + share * sx)
            k, j, i = (
                min(max(k, 0), len(unused) - 1),
                min(max(j, 0), unused.shape[1] - 1),
                min(max(i, 0), unused.shape[2] - 1),
            )
            for layer in range(int(k), math.ceil(k) + 1 if share > 0 else 0):
                for line in range(int(j), math.ceil(j) + 1):
                    for column in range(int(i), math.ceil(i) + 1):
                        part = amount * (1 - abs(layer - k)) * (1 - abs(line - j)) * (1 - abs(column - i))
                        unused[layer, line, column] = max(unused[layer, line, column] - round(part), -30000)
    return taken
