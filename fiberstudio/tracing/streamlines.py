"""Evenly spaced streamlines through the field of muscle (after Jobard and Lefer, 1997).

A line goes on as long as enough muscle beside it is unused, and offers seeds one period away to its neighbours.
"""

import math

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.field import FIELD_CELL
from fiberstudio.tracing.coverage import depth_of, unused_beside, use_up
from fiberstudio.tracing.lines import COLUMNS, IN_SHEET, STEP, STRENGTH, WIDTH, X, Y, Z
from fiberstudio.tracing.muscle_field import FULL, TERRITORY, MuscleField, cell_place, field_at

FEWEST_SARCOMERES = 2.5
"""A shorter stretch of muscle is no myofibril."""
GOES_ON = 0.1
"""In lines' worth of unused muscle. It is low, since a surplus is cut back later and a deficit would stay."""
STARTS = (0.85, 0.15)
"""The same for the seeds of each pass: the open middle of a sheet first, then what is left."""
OFFERED = 0.7
"""The same for a seed that a line offers. Beside an open sheet, even half a period from the last line half is unused,
so with less, two families of lines could interleave across the whole sheet."""
LAXER_IN_DEPTH = 0.6
"""A factor on going on and on the last pass. What one layer of lines leaves of a stack's muscle lies half above it
and half below."""
FURTHER_LAYER = 0.3
"""In lines: the thickness of muscle left over that gets a layer of its own."""
DRAWN_IN = 0.8
"""Slices of the thickness that hold no layer, since centring draws the outer ones in from the surfaces."""
LEAST_TERRITORY = 0.2
PATIENCE = 3
"""Steps that a line goes on without enough muscle, in case there is more."""
SHARPEST_TURN = math.cos(math.radians(20))
"""In one step. A sharper one is the border between two sheets."""
CENTRING, STEEPEST_CENTRING = 0.15, 0.1
"""A line moves this share of the way to the middle of its band in a step, and by no more than this slope."""
SPARED_DEPTH = 0.3
"""Slices. Without it, a line between two coarse slices would bar both from seeds, and a layer would be missing."""
SEED_EVERY = 5
"""Points of a line between the seeds that it offers to its neighbours."""
LONGEST = 2048
"""Points in half a line."""


@uncounted
def _is_inside(muscle: MuscleField, z: float, y: float, x: float) -> bool:
    k, j, i = cell_place(muscle, z, y, x)
    depth, rows, columns, _ = muscle.cells.shape
    return -0.5 <= k <= depth - 0.5 and -0.5 <= j <= rows - 0.5 and -0.5 <= i <= columns - 0.5


@uncounted
def _laxness(muscle: MuscleField) -> float:
    return 1.0 if math.isinf(muscle.z_step) else LAXER_IN_DEPTH


@uncounted
def _walk(path: np.ndarray, way: float, goal: np.ndarray, muscle: MuscleField, unused: np.ndarray) -> int:
    """Follow the field from `path[0]`, whose rows are z, y, x and period. Returns the number of points to keep.

    A ring ends when it comes round to `goal`.
    """
    z, y, x = path[0, 0], path[0, 1], path[0, 2]
    _, last_y, last_x, _, _ = field_at(muscle, z, y, x)
    last_y, last_x, kept, turned = way * last_y, way * last_x, 1, 0.0
    for point in range(len(path)):
        # The direction half a step ahead, so that a line does not spiral out of a ring.
        territory, dy, dx, rise, period = field_at(muscle, z, y + last_y * STEP / 2, x + last_x * STEP / 2)
        agreement = dy * last_y + dx * last_x
        dy, dx, rise = (dy, dx, rise) if agreement >= 0 else (-dy, -dx, -rise)
        if territory == 0:
            dy, dx, period = last_y, last_x, path[max(point - 1, 0), 3]
        elif abs(agreement) < SHARPEST_TURN:
            break
        path[point, 0], path[point, 1], path[point, 2], path[point, 3] = z, y, x, period
        worth, aside, below = unused_beside(muscle, unused, z, y, x, dy, dx, period)
        if worth > GOES_ON * _laxness(muscle) and territory > LEAST_TERRITORY:
            kept = point + 1
        turned += last_x * dy - last_y * dx
        is_round = abs(turned) > 2 * math.pi or (
            point > 8 and (y - goal[1]) ** 2 + (x - goal[2]) ** 2 < (0.7 * period) ** 2
        )
        if point - kept >= PATIENCE or is_round:
            break
        run, swerve = (
            STEP * math.sqrt(1 - rise * rise),
            min(max(CENTRING * aside, -STEEPEST_CENTRING * STEP), STEEPEST_CENTRING * STEP),
        )
        y, x = y + run * dy + swerve * dx, x + run * dx - swerve * dy
        if not math.isinf(muscle.z_step):
            z += STEP * rise / muscle.z_step + 2 * CENTRING * below
        if not _is_inside(muscle, z, y, x):
            break
        last_y, last_x = dy, dx
    return kept


@uncounted
def _line_from(
    z: float, y: float, x: float, least: float, paths: np.ndarray, muscle: MuscleField, unused: np.ndarray
) -> tuple[int, int]:
    """The numbers of points in `paths` behind and ahead of a seed; none unless `least` lines' worth is unused there."""
    if not _is_inside(muscle, z, y, x):
        return 0, 0
    period = 0.0
    for _ in range(4):
        territory, dy, dx, _, period = field_at(muscle, z, y, x)
        if territory <= LEAST_TERRITORY:
            return 0, 0
        worth, aside, below = unused_beside(muscle, unused, z, y, x, dy, dx, period)
        if worth < least:
            return 0, 0
        z, y, x = z + (0.0 if math.isinf(muscle.z_step) else below), y + aside * dx, x - aside * dy
    for half in range(2):
        paths[half, 0, 0], paths[half, 0, 1], paths[half, 0, 2], paths[half, 0, 3] = z, y, x, period
    ahead = _walk(paths[1], 1.0, paths[1, 0], muscle, unused)
    is_ring = ahead > 12 and math.hypot(paths[1, ahead - 1, 1] - y, paths[1, ahead - 1, 2] - x) < period
    return 1 if is_ring else _walk(paths[0], -1.0, paths[1, ahead - 1 if ahead > 12 else 0], muscle, unused), ahead


@uncounted
def _crowding(muscle: MuscleField, z: float, y: float, x: float, period: float) -> float:
    """How much closer than a period lines must lie, since only whole layers of them fit into the muscle's thickness."""
    k, j, i = cell_place(muscle, z, y, x)
    depth, rows, columns, _ = muscle.cells.shape
    layer, total = min(max(round(k), 0), depth - 1), 0.0
    column = muscle.cells[:, min(max(round(j), 0), rows - 1), min(max(round(i), 0), columns - 1), TERRITORY]
    while layer and column[layer - 1] > LEAST_TERRITORY * FULL:
        layer -= 1
    while layer < depth and column[layer] > LEAST_TERRITORY * FULL:
        total, layer = total + column[layer], layer + 1
    slices, of_a_line = total / FULL, depth_of(muscle, period)
    layers = max(int((slices - DRAWN_IN) / of_a_line + 1 - FURTHER_LAYER), 1)
    return max(slices / (layers * of_a_line), 1.0)


@compiled
def _offer_seeds(line: np.ndarray, pitch: float, muscle: MuscleField, seeds: list) -> None:
    """Beside a line, where one more line's worth of muscle has passed; and in a stack, above and below it."""
    middle = len(line) // 2
    # From the middle outwards: near its ends a line bends to the sheet's edge, which would misplace its neighbours.
    for step in range(2 * ((len(line) - 1 - middle) // SEED_EVERY) + 1):
        row = middle + (step + 1) // 2 * SEED_EVERY * (1 if step % 2 else -1)
        z, y, x = line[row, Z] / pitch, np.float64(line[row, Y]), np.float64(line[row, X])
        territory, dy, dx, _, period = field_at(muscle, z, y, x)
        crowding = _crowding(muscle, z, y, x, period) if territory > 0 else 1.0
        for way in (-1.0, 1.0) if territory > 0 else (0.0, 0.0):
            beside = field_at(muscle, z, y + 0.75 * way * period * dx, x - 0.75 * way * period * dy)[0]
            apart = way * period / max((territory + 2 * beside) / 3 * crowding, 0.6)
            if way:
                seeds.append((z, y + apart * dx, x - apart * dy))
            if way and not math.isinf(muscle.z_step):
                seeds.append((z + way * depth_of(muscle, period), y, x))


@compiled
def fill(
    rows: np.ndarray, offsets: np.ndarray, muscle: MuscleField, unused: np.ndarray, pitch: float, min_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the counts of new lines that cover the muscle which these lines leave, with a little to spare."""
    seeds = [(0.0, 0.0, 0.0)][:0]
    for traced in range(len(offsets) - 1):
        own = rows[offsets[traced] : offsets[traced + 1]]
        use_up(own, muscle, unused, pitch)
        for tip, inner in ((own[0], own[1]), (own[-1], own[-2])):
            if field_at(muscle, tip[Z] / pitch, tip[Y], tip[X])[0] > 0:
                seeds.append((tip[Z] / pitch, 3.0 * tip[Y] - 2.0 * inner[Y], 3.0 * tip[X] - 2.0 * inner[X]))
    out, counts, filled = np.empty((1024, COLUMNS), np.float32), [0][:0], 0
    paths, tried = np.empty((2, LONGEST, 4)), np.zeros(unused.shape, np.bool_)
    # The seeds at the ends of centerlines come first, then cells in turn, each followed by all the lines beside it.
    cells, offered, next_offer = unused.shape[0] * unused.shape[1] * unused.shape[2], 0, 0
    cell, taken, starts = 0, 0, (STARTS[0], STARTS[1] * _laxness(muscle))
    while cell < cells * len(STARTS):
        least = OFFERED if next_offer else starts[-1]
        if taken < len(seeds):
            z, y, x = seeds[taken]
            taken += 1
            if _was_tried(tried, muscle, z, y, x):
                continue
        elif next_offer < len(counts):
            seeds.clear()
            _offer_seeds(out[offered : offered + counts[next_offer]], pitch, muscle, seeds)
            taken, offered, next_offer = 0, offered + counts[next_offer], next_offer + 1
            continue
        else:
            done, place = divmod(cell, cells)
            place = _next_open(unused, tried, place)
            least, cell = starts[done], done * cells + min(place + 1, cells)
            if place == cells:
                continue
            k, j, i = _cell_at(place, unused)
            z, y, x = (
                float(k + muscle.z),
                (j + 0.5) * FIELD_CELL - 0.5 + muscle.y,
                (i + 0.5) * FIELD_CELL - 0.5 + muscle.x,
            )
            territory, dy, dx, _, period = field_at(muscle, z, y, x)
            worth = unused_beside(muscle, unused, z, y, x, dy, dx, period)[0]
            # Lines only take muscle away, so the last pass would find no more here.
            tried[k, j, i] = territory <= LEAST_TERRITORY or worth < starts[-1]
            if worth < least:
                continue
        behind, ahead = _line_from(z, y, x, least, paths, muscle, unused)
        count = behind + ahead - 1
        if (count - 1) * STEP < max(FEWEST_SARCOMERES * paths[1, 0, 3], min_length) or count < 2:
            continue
        if filled + count > len(out):
            out = np.concatenate((out, np.empty((len(out) // 2 + count, COLUMNS), np.float32)))
        line = out[filled : filled + count]
        line[:] = np.nan
        for row in range(count):
            point = paths[int(row >= behind), abs(row - behind + 1)]
            line[row, Z], line[row, Y], line[row, X] = point[0] * pitch, point[1], point[2]
            line[row, WIDTH], line[row, STRENGTH], line[row, IN_SHEET] = point[3], 1, 1
            _mark_around(tried, muscle, point)
        use_up(line, muscle, unused, pitch)
        counts.append(count)
        filled += count
    return out[:filled], np.array(counts)


@uncounted
def _cell_at(place: int, cells: np.ndarray) -> tuple[int, int, int]:
    row, i = divmod(place, cells.shape[2])
    return row // cells.shape[1], row % cells.shape[1], i


@uncounted
def _next_open(unused: np.ndarray, tried: np.ndarray, first: int) -> int:
    """From the `first` cell on, the next that is worth trying as a seed; or the number of cells.

    Room for a line is a period wide, so a checkerboard of cells finds it.
    """
    _, rows, width = unused.shape
    start = first % width
    for row in range(first // width, len(unused) * rows):
        k, j = divmod(row, rows)
        for i in range(start + (start + j + k) % 2, width, 2):
            if unused[k, j, i] >= FULL // 2 and not tried[k, j, i]:
                return row * width + i
        start = 0
    return unused.size


@uncounted
def _mark_around(tried: np.ndarray, muscle: MuscleField, point: np.ndarray) -> None:
    """Cells this near a line need not be tried as seeds."""
    k, j, i = cell_place(muscle, point[0], point[1], point[2])
    deep = depth_of(muscle, point[3]) / 2 - SPARED_DEPTH
    for layer in range(max(math.ceil(k - deep), 0), min(int(k + deep) + 1, len(tried))):
        tried[layer, max(int(j), 0) : int(j) + 2, max(int(i), 0) : int(i) + 2] = True


@uncounted
def _was_tried(tried: np.ndarray, muscle: MuscleField, z: float, y: float, x: float) -> bool:
    k, j, i = cell_place(muscle, z, y, x)
    depth, rows, columns = tried.shape
    return tried[min(max(round(k), 0), depth - 1), min(max(round(j), 0), rows - 1), min(max(round(i), 0), columns - 1)]
