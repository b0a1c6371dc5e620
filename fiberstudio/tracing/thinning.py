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
    padded = np.pad(mask.astype(np.uint8), 1)
    _thin(padded.ravel(), np.flatnonzero(padded), _CUBE @ padded.strides, np.array(padded.strides))
    _drop_overshoots(padded, np.pad(mask, 1))
    sigma = (0 if planar else SIGMA[0], *SIGMA[1:])
    ridges = ndimage.gaussian_filter(padded[1:-1, 1:-1, 1:-1], sigma, output=np.float32, mode="constant")
    ridges *= 3.0 if planar else 3.0 * 1.8
    return ridges


@compiled
def _drop_overshoots(skeleton: np.ndarray, mask: np.ndarray) -> None:
    """Peeling leaves hooks that run from a fiber's end out to its edge. They lie inside a larger inscribed disc."""
    voxels = np.argwhere(skeleton)
    radii = np.zeros(skeleton.shape, np.float32)
    depth, height, width = skeleton.shape
    for z, y, x in voxels:
        nearest2 = LARGEST_RADIUS**2
        for j in range(max(y - LARGEST_RADIUS, 1), min(y + LARGEST_RADIUS + 1, height - 1)):
            for i in range(max(x - LARGEST_RADIUS, 1), min(x + LARGEST_RADIUS + 1, width - 1)):
                if not mask[z, j, i]:
                    nearest2 = min(nearest2, (j - y) ** 2 + (i - x) ** 2)
        radii[z, y, x] = math.sqrt(nearest2)
    for z, y, x in voxels:
        radius = radii[z, y, x]
        reach = int(radius)
        for k in range(max(z - 1, 0), min(z + 2, depth)):
            for j in range(max(y - reach, 0), min(y + reach + 1, height)):
                for i in range(max(x - reach, 0), min(x + reach + 1, width)):
                    away = math.sqrt((j - y) ** 2 + (i - x) ** 2)
                    if 0 < away <= radius and radius - radii[k, j, i] > 0.3 + 0.4 * away:
                        skeleton[k, j, i] = 0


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
def _thin(flat: np.ndarray, voxels: np.ndarray, cube: np.ndarray, strides: np.ndarray) -> None:
    """Peels from six sides in turn, only where another voxel lies behind: that is what saves even thicknesses."""
    peel = np.empty(len(voxels), np.int64)
    changed = True
    while changed:
        changed = False
        for side in range(6):
            out, count = strides[side // 2] * (1 - 2 * (side % 2)), 0
            for voxel in voxels:
                if flat[voxel] and not flat[voxel + out] and flat[voxel - out]:
                    peel[count] = voxel
                    count += 1
            for voxel in peel[:count]:
                around = 0
                for place in range(27):
                    if place != 13 and flat[voxel + cube[place]]:
                        around |= 1 << place
                if _is_spare(around):
                    flat[voxel], changed = 0, True
