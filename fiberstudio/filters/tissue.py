"""The tissue's outline in 3D, and its long axis."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.core.frame import Frame
from fiberstudio.core.result import Thumbnail
from fiberstudio.filters.footprint import GRID_SIDE, footprint_of, into_fill
from fiberstudio.filters.surfaces import GLARE, FiberDepths, between_surfaces, resized

_MOST_SIDES = 3
"""A long and narrow image has at most so many times the cells along it."""
_FEWEST_FIBERS = 10
"""Fewer outline nothing, and the whole image counts."""
_LEAST_ELONGATION = 0.2
"""Alignment of the outline's edges: that of an ellipse 1.3 times as long as wide."""


@dataclass(frozen=True)
class Outline:
    mask: np.ndarray
    """(z, y, x) on the thumbnail's cells."""
    axis: float | None
    """Degrees, counter-clockwise from +x as displayed."""


def cell_size(frame: Frame, imaged_share: float = 0.5) -> float:
    """Side of the square cells that the outline is found on, in the frame's unit. Fill has no say in it.

    By default it is that of a frame that is half fill, which is small enough to sample fibers by.
    """
    height, width = frame.shape[1] * frame.voxel[1], frame.shape[2] * frame.voxel[2]
    side = max(np.sqrt(height * width * imaged_share), max(height, width) / _MOST_SIDES)
    return float(max(side / GRID_SIDE, min(frame.voxel[1:])))


def _imaged_cells(thumbnail: Thumbnail) -> np.ndarray:
    """(y, x): where at least half of the slices have no fill."""
    return np.asarray(
        2 * sum(np.isfinite(plane).astype(np.uint16) for plane in thumbnail.voxels) >= len(thumbnail.voxels)
    )


def _depth_ranges(samples: Iterable[np.ndarray], frame: Frame, shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
    """The least and the greatest z of the fibers in each cell, infinite where there are none, and their samples."""
    counts = np.zeros(shape)
    top, bottom = np.full(shape, np.inf, np.float32), np.full(shape, -np.inf, np.float32)
    for z, y, x in (frame.registered(sample.T).T for sample in samples):
        rows = ((y + 0.5) * (shape[0] / frame.shape[1])).astype(np.int32).clip(0, shape[0] - 1)
        columns = ((x + 0.5) * (shape[1] / frame.shape[2])).astype(np.int32).clip(0, shape[1] - 1)
        cells = rows * shape[1] + columns
        np.minimum.at(top.ravel(), cells, z)
        np.maximum.at(bottom.ravel(), cells, z)
        counts += np.bincount(cells, minlength=counts.size).reshape(shape)
    return top, bottom, counts


def _long_axis(footprint: np.ndarray, imaged: np.ndarray) -> float | None:
    """The mean direction of the outline's free edges. Moments would follow the frame where it cuts the tissue."""
    if min(footprint.shape) < 2:
        return None
    solid = ndimage.binary_fill_holes(footprint)
    area = np.count_nonzero(solid & imaged)
    down, right = np.gradient(ndimage.gaussian_filter(solid.astype(np.float32), np.sqrt(area) / 40, mode="nearest"))
    tangents = (down + 1j * right) * imaged
    lengths = np.abs(tangents)
    resultant = (tangents**2 / np.maximum(lengths, 1e-12)).sum()
    if lengths.sum() < np.sqrt(area) or abs(resultant) < _LEAST_ELONGATION * lengths.sum():
        return None
    return float(np.degrees(np.angle(resultant)) / 2)


def find_outline(
    thumbnail: Thumbnail, frame: Frame, samples: Iterable[np.ndarray], fiber_count: int, total_length: float
) -> Outline:
    """`samples` are batches of (3, n) voxel positions along the fibers, at most a cell apart."""
    cells = thumbnail.voxels.shape
    recorded, seen = np.isfinite(thumbnail.voxels), _imaged_cells(thumbnail)
    if fiber_count < _FEWEST_FIBERS or not seen.any():
        return Outline(recorded, None)
    cell = cell_size(frame, seen.mean())
    rows, columns = (max(1, round(frame.shape[axis] * frame.voxel[axis] / cell)) for axis in (1, 2))
    top, bottom, counts = _depth_ranges(samples, frame, (rows, columns))
    fibers = np.isfinite(top)
    if not fibers.any():
        return Outline(recorded, None)
    extent = frame.shape[1] / thumbnail.step[1], frame.shape[2] / thumbnail.step[2]
    # Seen from above, the glaring specks of many slices would add up to a glow.
    brightest = resized(np.nan_to_num(np.fmax.reduce(thumbnail.voxels)), (rows, columns), extent)
    glare = GLARE * np.median(brightest[fibers]) if cells[0] > 1 else np.inf
    mean = sum(np.nan_to_num(plane).clip(max=glare) for plane in thumbnail.voxels) / np.maximum(recorded.sum(axis=0), 1)
    picture = resized(into_fill(mean, seen), (rows, columns), extent)
    imaged = (resized(seen, (rows, columns), extent) >= 0.5) | fibers
    whole = footprint_of(picture, counts * (total_length / cell / counts.sum()), imaged)
    muscle = None if thumbnail.muscle is None else thumbnail.muscle > np.iinfo(thumbnail.muscle.dtype).max // 2
    if muscle is not None:
        # The lines of a sheet lie half a period inside it, and a whole one apart.
        whole = whole | (resized(muscle.max(axis=0), (rows, columns), extent) >= 0.5)
    footprint = whole & imaged
    mask = (resized(ndimage.gaussian_filter(whole.astype(np.float32), 0.7), cells[1:]) >= 0.5)[None]
    if cells[0] > 1:
        fibers_seen = FiberDepths(top, bottom, fiber_count, total_length / cell)
        mask = mask & between_surfaces(thumbnail, frame, fibers_seen, muscle, footprint, fills_frame=bool(whole.all()))
    return Outline(mask & recorded, _long_axis(whole, imaged))
