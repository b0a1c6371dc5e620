"""A mask as the same kind of centerline map that a model gives."""

import math

import numpy as np
from scipy import ndimage

from fiberstudio.core.compiled import compiled

SIGMA = (0.7, 0.8, 0.8)
LARGEST_RADIUS = 8
CONTEXT = (16, 32, 32)
"""Voxels of the mask around a block that decide its map."""

_CUBE = np.argwhere(np.ones((3, 3, 3))) - 1
_APART = np.abs(_CUBE[:, None] - _CUBE[None])
_BITS = 1 << np.arange(27)
_TOUCHING = (_APART.max(2) == 1) @ _BITS
_FACING = (_APART.sum(2) == 1) @ _BITS
_FACES = int(_FACING[13])
_FACES_AND_EDGES = int(np.isin(np.abs(_CUBE).sum(1), (1, 2)) @ _BITS)


def mask_ridges(mask: np.ndarray, *, planar: bool) -> np.ndarray:
    """float32 (z, y, x), about 1 along the middle of the mask's fibers."""
    if planar and len(mask) > 1:
        return np.concatenate([mask_ridges(plane[None], planar=True) for plane in mask])
    padded = np.pad(mask.astype(np.uint8, order="C"), 1)
    _thin(padded, np.flatnonzero(padded), _CUBE @ padded.strides, np.array(padded.strides))
    centred = _centred(np.argwhere(padded) - 1, np.ascontiguousarray(mask))
    ridges = ndimage.gaussian_filter(centred, (0 if planar else SIGMA[0], *SIGMA[1:]), mode="constant")
    ridges *= 3.1 if planar else 3.1 * 2.1
    return ridges


@compiled
def _inscribed_radius(mask: np.ndarray, z: int, y: int, x: int) -> float:
    """The distance within the slice to the background."""
    nearest2 = LARGEST_RADIUS**2
    for j in range(max(y - LARGEST_RADIUS, 0), min(y + LARGEST_RADIUS + 1, mask.shape[1])):
        for i in range(max(x - LARGEST_RADIUS, 0), min(x + LARGEST_RADIUS + 1, mask.shape[2])):
            if not mask[z, j, i]:
                nearest2 = min(nearest2, (j - y) ** 2 + (i - x) ** 2)
    return math.sqrt(nearest2)


@compiled
def _inscribed_radii(voxels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """At each of `voxels`; 0 elsewhere."""
    radii = np.zeros(mask.shape, np.float32)
    for z, y, x in voxels:
        radii[z, y, x] = _inscribed_radius(mask, z, y, x)
    return radii


@compiled
def _centroid(mask: np.ndarray, z: float, y: float, x: float, radius: float) -> tuple[float, float, float]:
    """Of the mask in a soft-edged ball, in which a slice counts as two pixels."""
    total = 1e-9
    sum_z, sum_y, sum_x = total * z, total * y, total * x
    for k in range(max(int(z - radius / 2), 0), min(int(z + radius / 2) + 2, mask.shape[0])):
        for j in range(max(int(y - radius), 0), min(int(y + radius) + 2, mask.shape[1])):
            for i in range(max(int(x - radius), 0), min(int(x + radius) + 2, mask.shape[2])):
                if mask[k, j, i]:
                    weight = min(max(radius - math.sqrt(4 * (k - z) ** 2 + (j - y) ** 2 + (i - x) ** 2), 0.0), 1.0)
                    total, sum_z, sum_y, sum_x = (
                        total + weight,
                        sum_z + weight * k,
                        sum_y + weight * j,
                        sum_x + weight * i,
                    )
    return sum_z / total, sum_y / total, sum_x / total


@compiled
def _centred(voxels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Each voxel moved to the middle of its fiber, without the hooks that peeling leaves from an end to the edge."""
    radii, centred = _inscribed_radii(voxels, mask), np.zeros(mask.shape, np.float32)
    depth, height, width = mask.shape
    for slice_, line, column in voxels:
        radius, is_hook = radii[slice_, line, column], False
        for k in range(max(slice_ - 1, 0), min(slice_ + 2, depth)):
            for j in range(max(line - 4, 0), min(line + 5, height)):
                for i in range(max(column - 4, 0), min(column + 5, width)):
                    away = math.sqrt((j - line) ** 2 + (i - column) ** 2)
                    if away <= radii[k, j, i]:
                        radius = max(radius, radii[k, j, i])
                        is_hook |= k == slice_ and radii[k, j, i] - radii[slice_, line, column] > 0.3 + 0.4 * away
        if is_hook:
            continue
        z, y, x = float(slice_), float(line), float(column)
        for _ in range(2):
            z, y, x = _centroid(mask, z, y, x, radius + min(radius - 0.7, 1.0))
        for k in range(int(z), min(int(z) + 2, depth)):
            for j in range(int(y), min(int(y) + 2, height)):
                for i in range(int(x), min(int(x) + 2, width)):
                    centred[k, j, i] += (1 - abs(k - z)) * (1 - abs(j - y)) * (1 - abs(i - x))
    return np.minimum(centred, np.float32(1))


@compiled
def _flood(members: int, seed: int, neighbours: np.ndarray) -> int:
    reached, before = seed, 0
    while reached != before:
        fresh, before = reached & ~before, reached
        for place in range(27):
            if fresh >> place & 1:
                reached |= neighbours[place] & members
    return reached


@compiled
def _is_spare(around: int) -> bool:
    """Whether a voxel with these neighbours is no tip, and neither parts anything nor opens a hole when it goes."""
    if around & (around - 1) == 0 or _flood(around, around & -around, _TOUCHING) != around:
        return False
    faces = ~around & _FACES
    return faces != 0 and _flood(~around & _FACES_AND_EDGES, faces & -faces, _FACING) & faces == faces


@compiled
def _is_wider_of_two(mask: np.ndarray, voxel: int, behind: int) -> bool:
    """Of a fiber's last two slices the wider must stay. Else its two rims would, and be traced as two fibers."""
    height, width = mask.shape[1:]
    z, y, x = voxel // (height * width), voxel // width % height, voxel % width
    is_last = not mask[z + 2 * behind, y, x]
    return is_last and _inscribed_radius(mask, z, y, x) > _inscribed_radius(mask, z + behind, y, x)


@compiled
def _thin(mask: np.ndarray, voxels: np.ndarray, cube: np.ndarray, strides: np.ndarray) -> None:
    """Peels from six sides in turn, only where another voxel lies behind: that is what saves even thicknesses."""
    flat, peel = mask.reshape(-1), np.empty(len(voxels), np.int64)
    changed = True
    while changed:
        changed = False
        for side in range(6):
            out, count = strides[side // 2] * (1 - 2 * (side % 2)), 0
            for voxel in voxels:
                if flat[voxel] and not flat[voxel + out] and flat[voxel - out]:
                    if side < 2 and _is_wider_of_two(mask, voxel, 2 * side - 1):
                        continue
                    peel[count] = voxel
                    count += 1
            for voxel in peel[:count]:
                around = 0
                for place in range(27):
                    if place != 13 and flat[voxel + cube[place]]:
                        around |= 1 << place
                if _is_spare(around):
                    flat[voxel], changed = 0, True
