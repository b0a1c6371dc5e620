"""What the image says along and across a crest: brightness and width."""

import math

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.tracing.lines import X, Y, Z

WIDTH_REACH = 14
WIDTH_EVERY = 6
"""Width is measured at one point in this many, chosen by position so that blocks agree."""
FLAT_WITHIN = 0.15
"""Of its brightness: slices that differ less show the same flat top, as a saturated fiber has."""
FLAT_SLICES, FLAT_REACH = 5, 8
"""The least depth of such a top, and how far to either side it may go on."""
LEVEL = 0.5
"""The most that a level crest climbs, in slices for each pixel of its length."""


@uncounted
def _value_at(plane: np.ndarray, y: int, x: int, dy: float, dx: float) -> float:
    j, i = math.floor(dy), math.floor(dx)
    down, right = dy - j, dx - i
    height, width = plane.shape
    top, bottom = min(max(y + j, 0), height - 1), min(max(y + j + 1, 0), height - 1)
    left, beyond = min(max(x + i, 0), width - 1), min(max(x + i + 1, 0), width - 1)
    upper = plane[top, left] * (1 - right) + plane[top, beyond] * right
    return upper * (1 - down) + (plane[bottom, left] * (1 - right) + plane[bottom, beyond] * right) * down


@compiled
def _full_width(profile: np.ndarray) -> float:
    """At half the height above the lowest value. A side that runs into a neighbour takes the other side's."""
    peak = max(profile[WIDTH_REACH - 1], profile[WIDTH_REACH], profile[WIDTH_REACH + 1])
    half = (peak + min(profile[:WIDTH_REACH].min() + profile[WIDTH_REACH:].min(), 2 * peak) / 2) / 2
    if profile[WIDTH_REACH] <= half:
        return math.nan
    narrow, wide = math.inf, 0.0
    for way in (-1, 1):
        side = math.inf
        for step in range(1, WIDTH_REACH + 1):
            outer, inner = profile[WIDTH_REACH + way * step], profile[WIDTH_REACH + way * (step - 1)]
            if outer < half:
                side = step - (half - outer) / (inner - outer)
                break
        narrow, wide = min(narrow, side), max(wide, side)
    return math.nan if math.isinf(narrow) else narrow + wide if wide < 2 * narrow + 1 else 2 * narrow


@compiled
def sample_image(
    image: np.ndarray, voxels: np.ndarray, shifts: np.ndarray, directions: np.ndarray, origin: tuple[int, int, int]
) -> np.ndarray:
    """(n, 2): intensity, and width in pixels or NaN. `origin` is where `image` starts in the volume."""
    values = np.full((len(voxels), 2), np.nan, np.float32)
    profile = np.empty(2 * WIDTH_REACH + 1)
    for point in range(len(voxels)):
        plane, y, x = image[voxels[point, Z] - origin[Z]], voxels[point, Y] - origin[Y], voxels[point, X] - origin[X]
        values[point, 0] = _value_at(plane, y, x, shifts[point, Y], shifts[point, X])
        dy, dx = directions[point, Y], directions[point, X]
        run = math.sqrt(dy * dy + dx * dx)
        if run > 0.5 and voxels[point, Y if abs(dy) > abs(dx) else X] % WIDTH_EVERY:
            continue
        across_y, across_x = (dx / run, -dy / run) if run > 0.01 else (1.0, 0.0)
        profile[:] = 0
        # The mean over about a period, so that stripes do not matter.
        for along in (-3.0, -1.0, 1.0, 3.0):
            start_y, start_x = shifts[point, Y] + along * dy, shifts[point, X] + along * dx
            for step in range(-WIDTH_REACH, WIDTH_REACH + 1):
                profile[step + WIDTH_REACH] += _value_at(
                    plane, y, x, start_y + step * across_y, start_x + step * across_x
                )
        values[point, 1] = _full_width(profile)
    return values


@uncounted
def centre_in_depth(
    image: np.ndarray, voxels: np.ndarray, shifts: np.ndarray, directions: np.ndarray, origin: tuple[int, int, int]
) -> None:
    """Shift level crests to the middle of a flat top. A model sees too few slices for that, and may draw two."""
    for point in range(len(voxels)):
        z, column = voxels[point, Z] - origin[Z], image[:, voxels[point, Y] - origin[Y], voxels[point, X] - origin[X]]
        if abs(directions[point, Z]) > LEVEL:
            continue
        top, bottom, tolerance = z, z, FLAT_WITHIN * column[z]
        first, last = max(z - FLAT_REACH, 0), min(z + FLAT_REACH, len(column) - 1)
        while top > first and abs(column[top - 1] - column[z]) < tolerance:
            top -= 1
        while bottom < last and abs(column[bottom + 1] - column[z]) < tolerance:
            bottom += 1
        has_ends = first < top and bottom < last
        if has_ends and bottom - top + 1 >= FLAT_SLICES and max(column[top - 1], column[bottom + 1]) < column[z]:
            shifts[point, Z] = (top + bottom) / 2 - z
