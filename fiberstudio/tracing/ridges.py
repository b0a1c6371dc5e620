"""Sub-pixel points on the crests of a centerline map, each linked to the next along its crest (after Steger, 1998).

Every decision looks only a few voxels around, so it is the same in whichever block it is made. Nothing is thinned,
so there are no spurs or loops to undo, and no direction or thickness is lost.
"""

import math
from typing import NamedTuple

import numpy as np

from fiberstudio.core.compiled import compiled, uncounted
from fiberstudio.core.field import RIDGE_SIGMA_Z
from fiberstudio.core.progress import Progress
from fiberstudio.core.tiles import Box
from fiberstudio.tracing.ridge_filters import gather_in_depth, sharpen_in_depth, soften
from fiberstudio.tracing.settings import TraceSettings

CONTEXT = (8, 8, 8)
"""Voxels of the map around a block that decide the links inside it."""

SOFTENED_PEAK = 0.86
"""What `soften` leaves of a model's ridge."""
SHARP_CURVATURE = 0.27
"""Of a ridge of height 1, across it: the most negative eigenvalue of the Hessian."""
RIDGE_LIKE = 0.7
"""A crest curves along itself by less than this share of how it curves across."""
MAIN_AXIS = 0.8
"""An axis may stand for a crest's direction if it has this share of the largest component."""
LARGEST_END_SHIFT = 0.8
"""Pixels."""
FLAT_BIAS = 0.12
"""A model is least sure of depth. This keeps a crest that is smeared in z from being taken for a steep fiber."""
SHOULDER_REACH = 4
SHOULDER_DIP = 0.9
"""Two bumps within that many slices are one crest unless the map between them falls below this share."""
LINK_REACH = 2
"""Pixels between two points that may be linked."""
LINK_AGREEMENT = math.cos(math.radians(45))
LINK_ASIDE2 = 1.3
"""Linked points differ in direction by less than the first, and lie aside by less than the root of the second."""

VOXEL, SHIFT, DIRECTION, PEAK = 0, 3, 6, 9
"""The columns of a slice's table of crests. All but the last take three: z, y and x."""


class Crests(NamedTuple):
    """In (z, y, x) order of their voxels."""

    voxels: np.ndarray
    shifts: np.ndarray
    """From the voxel's centre to the crest."""
    directions: np.ndarray
    strengths: np.ndarray
    links: np.ndarray
    """(n, 2): the point before and the point after, or -1."""


def find_crests(ridges: np.ndarray, box: Box, settings: TraceSettings, progress: Progress) -> Crests:
    """The crests inside `box` that rise above the floor. Overwrites `ridges`, which is float32 (z, y, x)."""
    if settings.sharpening:
        gather_in_depth(ridges)
        sharpen_in_depth(ridges, settings.sharpening)
    for plane in ridges:
        soften(plane)
    bounds = np.array([[part.start, part.stop] for part in box])
    floor, planar, found = settings.floor * SOFTENED_PEAK, settings.planar, []
    for z in range(*bounds[0]):
        progress.check()
        over, under = (ridges[z] if planar else _slice_beside(ridges, z, way) for way in (-1, 1))
        found.append(_crests_in_slice(ridges, over, under, z, bounds, floor, planar, settings.depth_weight))
    table = np.concatenate(found)
    voxels = table[:, VOXEL:SHIFT].astype(np.int32)
    shifts, directions = np.ascontiguousarray(table[:, SHIFT:DIRECTION]), np.ascontiguousarray(table[:, DIRECTION:PEAK])
    links = _link(voxels, shifts, directions, ridges.shape[1], ridges.shape[2], planar)
    return Crests(voxels, shifts, directions, table[:, PEAK] / np.float32(SOFTENED_PEAK), links)


def _slice_beside(ridges: np.ndarray, z: int, way: int) -> np.ndarray:
    """Beyond the stack, what a Gaussian ridge through the last two slices would give there."""
    if 0 <= z + way < len(ridges) or len(ridges) == 1:
        return ridges[min(max(z + way, 0), len(ridges) - 1)]
    last, inner = ridges[z], ridges[z - way]
    return np.minimum(np.float32(math.exp(-1 / RIDGE_SIGMA_Z**2)) * last**2 / (inner + np.float32(1e-6)), 0.8 * last)


@compiled
def _beside(index: int, size: int) -> tuple[int, int]:
    """The indices before and after, mirrored at the edges."""
    return (index - 1 if index > 0 else min(1, size - 1)), (index + 1 if index < size - 1 else max(size - 2, 0))


@compiled
def _largest_eigenpair(zz: float, yy: float, xx: float, zy: float, zx: float, yx: float) -> tuple[float, ...]:
    """The largest eigenvalue of a symmetric matrix and its unit eigenvector, in closed form."""
    mean = (zz + yy + xx) / 3
    a, b, c = zz - mean, yy - mean, xx - mean
    size = math.sqrt((a * a + b * b + c * c + 2 * (zy * zy + zx * zx + yx * yx)) / 6) + 1e-12
    determinant = a * (b * c - yx * yx) - zy * (zy * c - yx * zx) + zx * (zy * yx - b * zx)
    largest = mean + 2 * size * math.cos(math.acos(min(max(determinant / (2 * size**3), -1.0), 1.0)) / 3)
    a, b, c = zz - largest, yy - largest, xx - largest
    on_z, on_y, on_x = b * c - yx * yx, a * c - zx * zx, a * b - zy * zy
    if on_z >= on_y and on_z >= on_x:
        z, y, x = on_z, zx * yx - zy * c, zy * yx - zx * b
    elif on_y >= on_x:
        z, y, x = zx * yx - zy * c, on_y, zy * zx - a * yx
    else:
        z, y, x = zy * yx - zx * b, zy * zx - a * yx, on_x
    norm = math.sqrt(z * z + y * y + x * x) + 1e-30
    return largest, z / norm, y / norm, x / norm


@compiled
def _peak_shift(before: float, here: float, after: float) -> float:
    return (after - before) / (2 * (2 * here - before - after) + 1e-9)


@uncounted
def _is_shoulder(ridges: np.ndarray, z: int, y: int, x: int) -> bool:
    """A thick fiber's crest is smeared over several slices, and only its highest bump in depth counts."""
    here = ridges[z, y, x]
    for way in (-1, 1):
        for step in range(1, SHOULDER_REACH + 1):
            k = z + way * step
            if not 0 <= k < len(ridges) or ridges[k, y, x] < SHOULDER_DIP * here:
                break
            if ridges[k, y, x] > here:
                return True
    return False


@uncounted
def _mark_likely(
    likely: np.ndarray, line: np.ndarray, over: np.ndarray, under: np.ndarray,
    north: np.ndarray, south: np.ndarray, floor: np.float32,
) -> None:  # fmt: skip
    """The inner voxels of a line that are highest along two axes. With no branches, this runs eight at a time."""
    for x in range(len(line) - 2):
        p = line[x + 1]
        top_z, top_y = (p >= over[x + 1]) & (p >= under[x + 1]), (p >= north[x + 1]) & (p >= south[x + 1])
        top_x = (p >= line[x]) & (p >= line[x + 2])
        likely[x + 1] = (p > floor) & ((top_z & top_y) | (top_x & (top_z | top_y)))


@compiled
def _crests_in_slice(
    ridges: np.ndarray, over: np.ndarray, under: np.ndarray, z: int, bounds: np.ndarray, floor: float, planar: bool,
    depth_weight: float,
) -> np.ndarray:  # fmt: skip
    """A crest has one point for each step along its main axis: the highest voxel of the plane across that axis."""
    depth, height, width = ridges.shape
    plane, flat = ridges[z], planar or depth == 1
    found = np.empty(((bounds[1, 1] - bounds[1, 0]) * (bounds[2, 1] - bounds[2, 0]), PEAK + 1), np.float32)
    likely, columns = np.ones(width, np.bool_), np.empty(width, np.int64)
    count = 0
    for y in range(bounds[1, 0], bounds[1, 1]):
        north, south = _beside(y, height)
        _mark_likely(likely, plane[y], over[y], under[y], plane[north], plane[south], np.float32(floor))
        listed = 0
        for x in range(np.uint32(bounds[2, 0]), np.uint32(bounds[2, 1])):
            columns[listed] = x
            listed += likely[x]
        for x in columns[:listed]:
            west, east = _beside(x, width)
            p = float(plane[y, x])
            if p <= floor:
                continue
            top_z = flat | (p > over[y, x]) & (p >= under[y, x])
            top_z = top_z and (flat or not _is_shoulder(ridges, z, y, x))
            top_y = (p > plane[north, x]) & (p >= plane[south, x])
            top_x = (p > plane[y, west]) & (p >= plane[y, east])
            yy, xx = plane[north, x] + plane[south, x] - 2 * p, plane[y, west] + plane[y, east] - 2 * p
            zz = -4 * p if flat else over[y, x] + under[y, x] - (2 + FLAT_BIAS) * p
            yx = (plane[south, east] - plane[south, west] - plane[north, east] + plane[north, west]) / 4
            zy = (under[south, x] - under[north, x] - over[south, x] + over[north, x]) / 4
            zx = (under[y, east] - under[y, west] - over[y, east] + over[y, west]) / 4
            across = math.sqrt((yy - xx) ** 2 / 4 + yx * yx) - (yy + xx) / 2
            if across < SHARP_CURVATURE * floor:
                continue
            along, dz, dy, dx = _largest_eigenpair(
                depth_weight**2 * zz, yy, xx, depth_weight * zy, depth_weight * zx, yx
            )
            if along > RIDGE_LIKE * across:
                continue
            norm = math.sqrt((depth_weight * dz) ** 2 + dy * dy + dx * dx) + 1e-30
            dz, dy, dx = depth_weight * dz / norm, dy / norm, dx / norm
            main = MAIN_AXIS * max(abs(dz), abs(dy), abs(dx))
            if top_z and top_y and abs(dx) >= main:
                axis, corner = 2, max(over[north, x], over[south, x], under[north, x], under[south, x])
            elif top_z and top_x and abs(dy) >= main:
                axis, corner = 1, max(over[y, west], over[y, east], under[y, west], under[y, east])
            elif top_y and top_x and abs(dz) >= main:
                axis, corner = 0, max(plane[north, west], plane[north, east], plane[south, west], plane[south, east])
            else:
                continue
            if corner > p:
                continue
            shift_z = 0.0 if axis == 0 else _peak_shift(over[y, x], p, under[y, x])
            shift_y = 0.0 if axis == 1 else _peak_shift(plane[north, x], p, plane[south, x])
            shift_x = 0.0 if axis == 2 else _peak_shift(plane[y, west], p, plane[y, east])
            peak = p + shift_z * (under[y, x] - over[y, x]) / 4 + shift_y * (plane[south, x] - plane[north, x]) / 4
            peak += shift_x * (plane[y, east] - plane[y, west]) / 4
            # Where a crest fades, its top along a grid axis lies beside it, which would bend its end towards that axis.
            if axis == 2:
                fading = (plane[y, east] - plane[y, west]) / 2 + yx * shift_y
                shift_y -= min(max(dy / dx * fading / across, -LARGEST_END_SHIFT), LARGEST_END_SHIFT)
            elif axis == 1:
                fading = (plane[south, x] - plane[north, x]) / 2 + yx * shift_x
                shift_x -= min(max(dx / dy * fading / across, -LARGEST_END_SHIFT), LARGEST_END_SHIFT)
            # A model that cannot tell where the fiber is answers with a broad hump, which counts for less.
            peak = min(peak, across / SHARP_CURVATURE)
            for column, value in enumerate((float(z), float(y), float(x), shift_z, shift_y, shift_x, dz, dy, dx, peak)):
                found[count, column] = value
            count += 1
    return found[:count].copy()


@compiled
def _link(
    voxels: np.ndarray, shifts: np.ndarray, directions: np.ndarray, height: int, width: int, planar: bool
) -> np.ndarray:
    """Two points are linked when each is the other's best next step."""
    count = len(voxels)
    links, costs = np.full((count, 2), -1, np.int32), np.full((count, 2), np.inf, np.float32)
    # Pairs are met from their later point, so two slices of look-up are enough.
    seen = np.full((2, height + 2 * LINK_REACH, width + 2 * LINK_REACH), -1, np.int32)
    firsts = np.searchsorted(voxels[:, 0], np.arange(voxels[-1, 0] + 1 if count else 0))
    for p in range(count):
        z, y, x = voxels[p, 0], voxels[p, 1], voxels[p, 2]
        for back in range(1 if planar or z == 0 else 2):
            layer, first = seen[(z - back) % 2], firsts[z - back]
            for line in range(y, y + LINK_REACH + 1 + LINK_REACH * back):
                for column in range(x, x + 2 * LINK_REACH + 1):
                    q = layer[line, column]
                    if q < first:  # None, or one from an earlier slice.
                        continue
                    pz, py, px = directions[p, 0], directions[p, 1], directions[p, 2]
                    agreement = pz * directions[q, 0] + py * directions[q, 1] + px * directions[q, 2]
                    if abs(agreement) < LINK_AGREEMENT:
                        continue
                    flip = 1.0 if agreement > 0 else -1.0
                    norm = math.sqrt(2 + 2 * abs(agreement))
                    tz = (pz + flip * directions[q, 0]) / norm
                    ty = (py + flip * directions[q, 1]) / norm
                    tx = (px + flip * directions[q, 2]) / norm
                    dz = voxels[q, 0] - z + shifts[q, 0] - shifts[p, 0]
                    dy = voxels[q, 1] - y + shifts[q, 1] - shifts[p, 1]
                    dx = voxels[q, 2] - x + shifts[q, 2] - shifts[p, 2]
                    ahead = dz * tz + dy * ty + dx * tx
                    aside2 = max(dz * dz + dy * dy + dx * dx - ahead * ahead, 0.0)
                    if aside2 > LINK_ASIDE2:
                        continue
                    cost = np.float32(abs(ahead) + 1.5 * aside2 + 2 * (1 - abs(agreement)))
                    side, other_side = int(ahead >= 0), int((ahead < 0) == (flip > 0))
                    if cost < costs[p, side]:
                        links[p, side], costs[p, side] = q, cost
                    if cost < costs[q, other_side]:
                        links[q, other_side], costs[q, other_side] = p, cost
        seen[z % 2, y + LINK_REACH, x + LINK_REACH] = p
    mutual = links.copy()
    for p in range(count):
        for side in range(2):
            q = links[p, side]
            if q >= 0 and links[q, 0] != p and links[q, 1] != p:
                mutual[p, side] = -1
    return mutual
