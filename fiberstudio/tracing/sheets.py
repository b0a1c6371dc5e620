"""Sheets of muscle as parallel lines one period apart, beside the centerlines of myofibrils that stand alone.

Streamlines are laid a little too densely, and the least needed are then cut back until the length in each region is
what its muscle calls for. So the total follows the amount of muscle, and not the chance of where a line was started or
whether the image separates its myofibrils.
"""

import math

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.field import MODEL_PERIOD
from fiberstudio.core.network import offsets_from_counts
from fiberstudio.tracing.balance import balanced
from fiberstudio.tracing.coverage import bump, depth_of, unused_beside, use_up
from fiberstudio.tracing.lines import STEP, WIDTH, Lines, X, Y, Z, concatenate, line_lengths
from fiberstudio.tracing.linking import join_ends
from fiberstudio.tracing.muscle_field import FULL, TERRITORY, MuscleField, cell_place, field_at
from fiberstudio.tracing.settings import TraceSettings
from fiberstudio.tracing.streamlines import FEWEST_SARCOMERES, fill

REGION_CELL = 6
"""Cells of the field along a side of those that regions are summed on."""
REGION = 2.6
"""The radius of a region, in those."""
REGION_DEPTH = 2.0
"""In the depths that one line stands for."""
SPARE_BELOW = (-0.7, -0.55, -0.45, -0.35, -0.27, -0.2, -0.12)
"""For each round of cutting back: the lines' worth of unused muscle beside an end that may go."""
TILTED, SQUARE = math.sin(math.radians(10)), math.cos(math.radians(70))
"""The least rise of muscle that counts as tilted, and the greatest cosine of a line that lies square to it."""


def with_sheets(lines: Lines, muscle: MuscleField, settings: TraceSettings) -> Lines:
    """`lines` are the traced centerlines. Where one runs on into a sheet, the two are joined."""
    if not muscle.cells[:, ::2, ::2, TERRITORY].any():
        return lines
    pitch, unused = settings.slice_pitch, muscle.cells[..., TERRITORY].astype(np.int16)
    territory, periods = _means_along(*lines, muscle, pitch).T
    is_stub = (territory >= 0.5) & (line_lengths(*lines) < FEWEST_SARCOMERES * periods)
    lines = lines.take(~is_stub & ~_are_cut_stripes(*lines, muscle, pitch))
    rows, counts = fill(*lines, muscle, unused, pitch, settings.min_length)
    if not len(counts):
        return lines
    sheets = Lines(rows, offsets_from_counts(counts))
    sheets = sheets.keep_rows(_needed_rows(*sheets, muscle, unused, pitch, settings.min_length))
    del unused, rows
    return balanced(join_ends(concatenate([lines, sheets]), settings), muscle, pitch, settings.min_length)


@compiled
def _means_along(rows: np.ndarray, offsets: np.ndarray, muscle: MuscleField, pitch: float) -> np.ndarray:
    means = np.zeros((len(offsets) - 1, 2))
    for line in range(len(means)):
        for row in range(offsets[line], offsets[line + 1]):
            territory, _, _, _, period = field_at(muscle, rows[row, Z] / pitch, rows[row, Y], rows[row, X])
            means[line, 0] += territory / (offsets[line + 1] - offsets[line])
            means[line, 1] += period / (offsets[line + 1] - offsets[line])
    return means


@compiled
def _are_cut_stripes(rows: np.ndarray, offsets: np.ndarray, muscle: MuscleField, pitch: float) -> np.ndarray:
    """Whether each line lies within a period of a stack's top or bottom, square to tilted muscle just inside.

    Where a tilted layer leaves the stack, its last Z-lines have no neighbours beyond them, and look like fibers.
    """
    are_stripes, last = np.zeros(len(offsets) - 1, np.bool_), len(muscle.cells) - 1
    reach = math.ceil(MODEL_PERIOD / muscle.z_step)
    for line in range(len(are_stripes)):
        square = 0
        for row in range(offsets[line], offsets[line + 1] - 1):
            here, sy, sx = rows[row], rows[row + 1, Y] - rows[row, Y], rows[row + 1, X] - rows[row, X]
            z = here[Z] / pitch
            if reach < z - muscle.z < last - reach:
                continue
            for inside in range(1, reach + 1):
                at = z + (inside if z - muscle.z < last / 2 else -inside)
                territory, dy, dx, rise, _ = field_at(muscle, at, here[Y], here[X])
                if territory > 0.5 and abs(rise) > TILTED and abs(sy * dy + sx * dx) < SQUARE * math.hypot(sy, sx):
                    square += 1
                    break
        are_stripes[line] = square > (offsets[line + 1] - offsets[line]) / 2
    return are_stripes


@uncounted
def _surplus(regions: np.ndarray, muscle: MuscleField, point: np.ndarray, pitch: float) -> float:
    """By how much the lines around a point stand for more muscle than there is."""
    k, j, i = cell_place(muscle, point[Z] / pitch, point[Y], point[X])
    j, i = (j + 0.5) / REGION_CELL - 0.5, (i + 0.5) / REGION_CELL - 0.5
    deep = 0.5 if math.isinf(muscle.z_step) else REGION_DEPTH * depth_of(muscle, point[WIDTH])
    total = 0.0
    for layer in range(max(math.ceil(k - deep), 0), min(int(k + deep) + 1, len(regions))):
        for row in range(max(math.ceil(j - REGION), 0), min(int(j + REGION) + 1, regions.shape[1])):
            weight = bump((layer - k) / deep) * bump((row - j) / REGION)
            for column in range(max(math.ceil(i - REGION), 0), min(int(i + REGION) + 1, regions.shape[2])):
                total -= regions[layer, row, column] * weight * bump((column - i) / REGION)
    return total


@compiled
def _needed_rows(
    rows: np.ndarray, offsets: np.ndarray, muscle: MuscleField, unused: np.ndarray, pitch: float, min_length: float
) -> np.ndarray:
    """Lines lose steps from their ends, the most crowded first, while their region and the whole have a surplus."""
    depth, height, width = unused.shape
    regions = np.zeros((depth, -(-height // REGION_CELL), -(-width // REGION_CELL)), np.float32)
    for k, j, i in np.ndindex(unused.shape):
        regions[k, j // REGION_CELL, i // REGION_CELL] += unused[k, j, i]
    # Were every region's surplus cut, the deficits of the others would remain.
    surplus = -regions.astype(np.float64).sum()
    ends = np.stack((offsets[:-1], offsets[1:] - 1), 1)
    for most_unused in SPARE_BELOW:
        for line in range(len(ends)):
            for end, inward in ((0, 1), (1, -1)):
                while ends[line, 0] < ends[line, 1]:
                    tip = ends[line, end]
                    point, is_stub = (
                        rows[tip],
                        (ends[line, 1] - ends[line, 0]) * STEP < max(FEWEST_SARCOMERES * rows[tip, WIDTH], min_length),
                    )
                    if not is_stub and (
                        surplus <= 0 or not _is_spare(rows, tip, inward, most_unused, muscle, unused, regions, pitch)
                    ):
                        break
                    first = min(tip, tip + inward)
                    k, j, i = cell_place(muscle, point[Z] / pitch, point[Y], point[X])
                    region = (
                        min(max(round(k), 0), depth - 1),
                        int(max(j + 0.5, 0)) // REGION_CELL,
                        int(max(i + 0.5, 0)) // REGION_CELL,
                    )
                    freed = -use_up(rows[first : first + 2], muscle, unused, pitch, -1.0)
                    regions[region[0], min(region[1], regions.shape[1] - 1), min(region[2], regions.shape[2] - 1)] += (
                        freed
                    )
                    surplus -= freed
                    ends[line, end] += inward
    kept = np.zeros(len(rows), np.bool_)
    for line in range(len(ends)):
        kept[ends[line, 0] : ends[line, 1] + 1] = True
    return kept


@uncounted
def _is_spare(
    rows: np.ndarray, tip: int, inward: int, most_unused: float, muscle: MuscleField, unused: np.ndarray,
    regions: np.ndarray, pitch: float,
) -> bool:  # fmt: skip
    # Two steps in, where the line's own share is complete.
    point = rows[tip + 2 * inward]
    z, y, x = point[Z] / pitch, np.float64(point[Y]), np.float64(point[X])
    _, dy, dx, _, period = field_at(muscle, z, y, x)
    is_crowded = unused_beside(muscle, unused, z, y, x, dy, dx, period)[0] < most_unused
    return is_crowded and _surplus(regions, muscle, rows[tip], pitch) > FULL
