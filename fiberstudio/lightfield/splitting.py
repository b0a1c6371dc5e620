"""Cutting one object into several: a watershed of the distance to its surface."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

_NECK = 0.85
"""A neck is narrower than this share of the smaller of the two bodies that it joins."""
_SMALLEST_RADIUS = 2.0
_ELLIPSOID_FILL = 0.93
"""Of the ellipsoid with the same moments. A cell fills that much; a bent or branched piece does not."""
_LONGEST_CELL = 2.0
"""Length over width, seen from above."""
_MOST_VOXELS = 3_000_000
"""In an object's box. A larger one is a specimen, not a clump."""
_CORNERS = np.ones((3, 3, 3), bool)


def _fill_and_elongation(body: np.ndarray) -> tuple[float, float]:
    places = np.array(np.nonzero(body))
    moments = np.cov(places, bias=True) + np.eye(3) / 12
    narrow, wide = np.linalg.eigvalsh(moments[1:, 1:])
    return places.shape[1] / (4 / 3 * np.pi * np.sqrt(np.linalg.det(5 * moments))), np.sqrt(wide / narrow)


def _is_cell(body: np.ndarray) -> bool:
    fill, elongation = _fill_and_elongation(body)
    return fill > _ELLIPSOID_FILL and elongation < _LONGEST_CELL


def _voxel_of(body: np.ndarray) -> np.ndarray:
    """Its sides, such that the body is as thick as it is wide. In a flat clump, depth would hide every neck."""
    width = 2 * ndimage.distance_transform_edt(np.pad(body.any(axis=0), 1)).max() - 1
    return np.array([max(width / body.sum(axis=0).max(), 1.0), 1, 1])


def _cores(distance: np.ndarray, voxel: np.ndarray, neck: float) -> list[tuple[int, ...]]:
    """The summits, highest first, from which every way to a higher one leads through a neck."""
    summits = np.argwhere((distance == ndimage.maximum_filter(distance, 3)) & (distance >= _SMALLEST_RADIUS))
    cores: list[tuple[int, ...]] = []
    for summit in sorted(map(tuple, summits), key=lambda place: -distance[place]):
        if all(np.linalg.norm(np.subtract(summit, core) * voxel) > distance[core] for core in cores):
            reach = ndimage.label(distance > neck * distance[summit], _CORNERS)[0] if cores else distance
            if all(reach[core] != reach[summit] for core in cores):
                cores.append(summit)
    return cores


def _parts(body: np.ndarray, neck: float, most: int | None = None) -> np.ndarray:
    """Numbered from 1."""
    voxel = _voxel_of(body)
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(np.pad(body, 1), voxel), 0.6)[1:-1, 1:-1, 1:-1]
    markers = np.zeros(body.shape, np.int32)
    cores = _cores(distance * body, voxel, neck)[:most]
    for number, core in enumerate(cores, 1):
        markers[core] = number
    return watershed(-distance, markers, _CORNERS, mask=body) if len(cores) > 1 else body.astype(np.int32)


def touching_cells(body: np.ndarray) -> np.ndarray:
    """The cells of a clump, numbered from 1. A fiber or any other shape with necks stays whole."""
    whole = body.astype(np.int32)
    if body.size > _MOST_VOXELS or min(body.shape) < 2 * _SMALLEST_RADIUS or _fill_and_elongation(body)[0] > 0.985:
        return whole
    parts = _parts(body, _NECK)
    boxes = ndimage.find_objects(parts)
    cells = sum(np.count_nonzero(own) for number, box in enumerate(boxes, 1) if _is_cell(own := parts[box] == number))
    return parts if cells > 0.7 * np.count_nonzero(body) else whole


def halves(body: np.ndarray) -> np.ndarray:
    """1 and 2: on either side of the neck between its two thickest places, or else across the middle of its length."""
    parts = _parts(body, 0.97, most=2) if body.size <= _MOST_VOXELS else body.astype(np.int32)
    if parts.max() < 2:
        places = np.argwhere(body)
        centred = places - places.mean(axis=0)
        parts[body] = 1 + (centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0)
    return parts
