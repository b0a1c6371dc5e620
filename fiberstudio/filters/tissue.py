"""The tissue's outline in 3D, and its long axis."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from fiberstudio.core.frame import Frame
from fiberstudio.core.result import Thumbnail
from fiberstudio.filters.footprint import GRID_SIDE, footprint_of, into_fill

_MOST_SIDES = 3
"""A long and narrow image has at most so many times the cells along it."""
_FEWEST_FIBERS = 10
"""Fewer outline nothing, and the whole image counts."""
_FIBERS_UNDER_SURFACE = 60
"""The top and bottom at each place are those of about this many fibers around it."""
_FEW_FIBERS = 2 * _FIBERS_UNDER_SURFACE
_LIT, _FEWEST_LIT = 0.6, 6
"""A slice shows something if so many cells reach this share of the bright level."""
_GLARE = 2.0
"""Times the brightness of a typical fiber."""
_GLARE_SIDE = 7
"""Cells, which take in a speck's blur."""
_STRAY_SHARE = 0.015
_LEAST_COVER = 0.7
"""A window with less tissue in it holds too few fibers to tell where the surfaces are."""
_SOLID, _SOLID_WINDOW = (0.6, 0.9), 0.15
"""Muscle that fills this much shows its own surfaces, and needs only that share of the fibers' window."""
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


def _resized(image: np.ndarray, shape: tuple[int, ...], part: tuple[float, float] | None = None) -> np.ndarray:
    """`part` is the (y, x) extent of `image` to use."""
    box = (0, 0, min(part[1], image.shape[1]), min(part[0], image.shape[0])) if part else None
    return np.asarray(
        Image.fromarray(image.astype(np.float32)).resize((shape[1], shape[0]), Image.Resampling.BILINEAR, box)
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


def _muscle_ranges(
    muscle: np.ndarray, thumbnail: Thumbnail, extent: tuple[float, float], shape: tuple[int, int]
) -> tuple[np.ndarray, ...]:
    """The least and the greatest z of the muscle in each cell, and the share of that range which it fills."""
    rows, columns = (
        ((np.arange(size) + 0.5) * part / size).astype(int) for size, part in zip(shape, extent, strict=True)
    )
    there = muscle[:, rows[:, None], columns]
    depths = ((np.arange(len(there)) + 0.5) * thumbnail.step[0] - 0.5).astype(np.float32)[:, None, None]
    top, bottom = np.where(there, depths, np.inf).min(axis=0), np.where(there, depths, -np.inf).max(axis=0)
    return top, bottom, there.sum(axis=0) / np.maximum((bottom - top) / thumbnail.step[0] + 1, 1)


def _surfaces(
    top: np.ndarray, bottom: np.ndarray, footprint: np.ndarray, window: int, sampled: float
) -> tuple[np.ndarray, np.ndarray]:
    """The z between which the fibers lie, everywhere: a closing, by those windows that lie mostly on tissue.

    `sampled` is 1 where the tissue is known only by scattered fibers, and 0 where it is solid muscle.
    """
    # One stray twig must not set the depth of all around it.
    there = np.isfinite(top)
    high, low = np.quantile(top[there], _STRAY_SHARE), np.quantile(bottom[there], 1 - _STRAY_SHARE)
    highest, lowest = top.min(), bottom.max()
    top, bottom = np.where(there, top.clip(high, low), top), np.where(there, bottom.clip(high, low), bottom)
    cover = ndimage.uniform_filter(footprint.astype(np.float32), window, mode="constant")
    well_covered = cover >= _LEAST_COVER * cover.max()

    def envelope(heights: np.ndarray) -> np.ndarray:
        outermost = ndimage.maximum_filter(heights, window, mode="nearest")
        usable = well_covered & np.isfinite(outermost)
        if not usable.any():
            return np.full_like(heights, heights.max())
        closed = ndimage.minimum_filter(np.where(usable, outermost, np.inf), window, mode="nearest")
        nearest = ndimage.distance_transform_edt(np.isinf(closed), return_distances=False, return_indices=True)
        return np.asarray(closed[tuple(nearest)])

    upper, lower = -envelope(-top), envelope(bottom)
    # The outermost of n fibers falls short of the surface by a small multiple of thickness / n.
    shortfall = sampled * (lower - upper) * 3 / _FIBERS_UNDER_SURFACE
    return np.maximum(upper - shortfall, highest), np.minimum(lower + shortfall, lowest)


def _window(footprint: np.ndarray, count: int, length: float) -> int:
    """The side in cells of a window that meets enough of these fibers to show the surfaces."""
    # A window of side w meets (count x w^2 + length x w) / area fibers.
    side = (np.sqrt(length**2 + 4 * count * _FIBERS_UNDER_SURFACE * footprint.sum()) - length) / (2 * count)
    # Few fibers show no shape: the surfaces flatten.
    return int(min(side * (1 + (_FEW_FIBERS / count) ** 2), 2 * max(footprint.shape))) | 1


def _fiber_cells(depths: np.ndarray, thumbnail: Thumbnail, extent: tuple[float, float]) -> tuple[np.ndarray, ...]:
    """The thumbnail's (z, y, x) indices for a map of the fibers' z, which is infinite where there are none."""
    there = np.isfinite(depths)
    z = ((depths[there] + 0.5) / thumbnail.step[0]).astype(int).clip(0, len(thumbnail.voxels) - 1)
    return z, *(((at + 0.5) * extent[axis] / depths.shape[axis]).astype(int) for axis, at in enumerate(there.nonzero()))


def _towards_lit_slices(
    top: np.ndarray, bottom: np.ndarray, thumbnail: Thumbnail, on_fibers: tuple[np.ndarray, ...], say: float
) -> tuple[np.ndarray, np.ndarray]:
    """The surfaces, moved by the share `say` out to the slices that show anything bright which adjoins a fiber."""
    glare = ndimage.maximum_filter(thumbnail.voxels > _GLARE, _GLARE_SIDE, axes=(1, 2))
    pieces, count = ndimage.label((thumbnail.voxels > _LIT) & ~glare)
    holds_fiber = np.bincount(pieces[on_fibers], minlength=count + 1) > 0
    holds_fiber[0] = False
    is_lit = [holds_fiber[plane].sum() >= _FEWEST_LIT for plane in pieces]
    # A lens shows anything in more than one slice.
    lit = np.flatnonzero(ndimage.binary_opening(is_lit, np.ones(2)))
    if not len(lit):
        return top, bottom
    first, last = (lit[[0, -1]] + 0.5) * thumbnail.step[0] - 0.5
    return top + say * np.minimum(first - top, 0), bottom + say * np.maximum(last - bottom, 0)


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
    brightest = _resized(np.nan_to_num(np.fmax.reduce(thumbnail.voxels)), (rows, columns), extent)
    glare = _GLARE * np.median(brightest[fibers]) if cells[0] > 1 else np.inf
    mean = sum(np.nan_to_num(plane).clip(max=glare) for plane in thumbnail.voxels) / np.maximum(recorded.sum(axis=0), 1)
    picture = _resized(into_fill(mean, seen), (rows, columns), extent)
    imaged = (_resized(seen, (rows, columns), extent) >= 0.5) | fibers
    whole = footprint_of(picture, counts * (total_length / cell / counts.sum()), imaged)
    muscle = None if thumbnail.muscle is None else thumbnail.muscle > np.iinfo(thumbnail.muscle.dtype).max // 2
    if muscle is not None:
        # The lines of a sheet lie half a period inside it, and a whole one apart.
        whole = whole | (_resized(muscle.max(axis=0), (rows, columns), extent) >= 0.5)
    footprint = whole & imaged
    mask = (_resized(ndimage.gaussian_filter(whole.astype(np.float32), 0.7), cells[1:]) >= 0.5)[None]
    if cells[0] > 1:
        window, solid, in_muscle = _window(footprint, fiber_count, total_length / cell), 0.0, 0.0
        on_fibers = _fiber_cells(top, thumbnail, extent)
        if muscle is not None and muscle.any():
            over, under, filled = _muscle_ranges(muscle, thumbnail, extent, (rows, columns))
            solid = float(np.interp(filled[footprint].mean(), _SOLID, (0, 1)))
            in_muscle = float(np.isfinite(over[fibers]).mean())
            top, bottom = np.minimum(top, over), np.maximum(bottom, under)
        window = int(window * _SOLID_WINDOW**solid) | 1
        surfaces = _surfaces(top, bottom, footprint, window, 1 - solid)
        top, bottom = (_resized(z, cells[1:]) for z in surfaces)
        # One fiber more or less would move the surfaces of a few. Muscle shows its own, however few its lines are.
        say = float(np.interp(fiber_count, (_FEW_FIBERS / 2, _FEW_FIBERS), (1, 0))) * (1 - in_muscle)
        if say and whole.all():
            top, bottom = _towards_lit_slices(top, bottom, thumbnail, on_fibers, say)
        first, last = (np.floor((z + 0.5) / thumbnail.step[0]).clip(0, cells[0] - 1) for z in (top, bottom))
        within = np.array([(first <= layer) & (layer <= last) for layer in range(cells[0])])
        mask = mask & (within if muscle is None else within | muscle)
    return Outline(mask & recorded, _long_axis(whole, imaged))
