"""The tissue's top and bottom in a stack, from the depths of its fibers and its muscle."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from fiberstudio.core.frame import Frame
from fiberstudio.core.result import Thumbnail

_FIBERS_UNDER_SURFACE = 60
"""The top and bottom at each place are those of about this many fibers around it."""
_FEW_FIBERS = 2 * _FIBERS_UNDER_SURFACE
_LIT, _FEWEST_LIT = 0.6, 6
"""A slice shows something if so many cells reach this share of the bright level."""
GLARE = 2.0
"""Times the brightness of a typical fiber."""
_GLARE_SIDE = 7
"""Cells, which take in a speck's blur."""
_STRAY_SHARE = 0.015
_LEAST_COVER = 0.7
"""A window with less tissue in it holds too few fibers to tell where the surfaces are."""
_SOLID, _SOLID_WINDOW = (0.6, 0.9), 0.15
"""Muscle that fills this much shows its own surfaces, and needs only that share of the fibers' window."""
_WIDEST_IN_SOLID = 17
"""Cells. Its surfaces are as plain in a small field with few lines."""
_BEYOND, _SHARE_BEYOND = 2.0, (0.05, 0.25)
"""Where such a share of the fibers lies so many slices above or below the muscle, its surfaces are not the tissue's."""
_INSET = 0.45
"""Slices. A surface is rounded outwards, so one laid over the steps of tilted muscle would take in a slice too many."""


class FiberDepths(NamedTuple):
    top: np.ndarray
    bottom: np.ndarray
    """The least and the greatest z of the fibers in each of the outline's cells; infinite where there are none."""
    fiber_count: int
    length: float
    """Of all fibers, in cells."""


def between_surfaces(
    thumbnail: Thumbnail,
    frame: Frame,
    fibers: FiberDepths,
    muscle: np.ndarray | None,
    footprint: np.ndarray,
    *,
    fills_frame: bool,
) -> np.ndarray:
    """A mask on the thumbnail's cells, like `muscle`. `footprint` is on the outline's, like `fibers`."""
    top, bottom, count, length = fibers
    depth, step = len(thumbnail.voxels), thumbnail.step[0]
    extent = frame.shape[1] / thumbnail.step[1], frame.shape[2] / thumbnail.step[2]
    has_fiber, solid, in_muscle = np.isfinite(top), 0.0, 0.0
    if muscle is not None and muscle.any():
        over, under, filled = _muscle_ranges(muscle, thumbnail, extent, top.shape)
        beyond = ((top < over - _BEYOND * step) | (bottom > under + _BEYOND * step)) & (filled > 0)
        solid = float(np.interp(filled[footprint].mean(), _SOLID, (0, 1)))
        solid *= float(np.interp(beyond[has_fiber].mean(), _SHARE_BEYOND, (1, 0)))
        in_muscle = float(np.isfinite(over[has_fiber]).mean())
        top, bottom = np.minimum(top, over), np.maximum(bottom, under)
    window = _window(footprint, count, length)
    window = int(window * min(_SOLID_WINDOW, _WIDEST_IN_SOLID / window) ** solid) | 1
    # One fiber more or less would move the surfaces of a few. Muscle shows its own, however few its lines are.
    say = float(np.interp(count, (_FEW_FIBERS / 2, _FEW_FIBERS), (1, 0))) * (1 - in_muscle)
    tilt = (1 - say) * _tilt(top, bottom, frame.shape[0], step)
    surfaces = _surfaces(top, bottom, footprint, window, 1 - solid, tilt)
    top, bottom = (resized(z, thumbnail.voxels.shape[1:]) for z in surfaces)
    if say and fills_frame:
        top, bottom = _towards_lit_slices(top, bottom, thumbnail, _fiber_cells(fibers.top, thumbnail, extent), say)
    first, last = (np.floor((z + 0.5) / step).clip(0, depth - 1) for z in (top, bottom))
    within = np.array([(first <= layer) & (layer <= last) for layer in range(depth)])
    return within if muscle is None else within | muscle


def resized(image: np.ndarray, shape: tuple[int, ...], part: tuple[float, float] | None = None) -> np.ndarray:
    """`part` is the (y, x) extent of `image` to use."""
    box = (0, 0, min(part[1], image.shape[1]), min(part[0], image.shape[0])) if part else None
    return np.asarray(
        Image.fromarray(image.astype(np.float32)).resize((shape[1], shape[0]), Image.Resampling.BILINEAR, box)
    )


def _muscle_ranges(
    muscle: np.ndarray, thumbnail: Thumbnail, extent: tuple[float, float], shape: tuple[int, ...]
) -> tuple[np.ndarray, ...]:
    """The least and the greatest z of the muscle in each cell, and the share of that range which it fills."""
    rows, columns = (
        ((np.arange(size) + 0.5) * part / size).astype(int) for size, part in zip(shape, extent, strict=True)
    )
    there = muscle[:, rows[:, None], columns]
    depths = ((np.arange(len(there)) + 0.5) * thumbnail.step[0] - 0.5).astype(np.float32)[:, None, None]
    top, bottom = np.where(there, depths, np.inf).min(axis=0), np.where(there, depths, -np.inf).max(axis=0)
    filled = there.sum(axis=0) / np.maximum((bottom - top) / thumbnail.step[0] + 1, 1)
    inset = np.float32(_INSET * thumbnail.step[0])
    return top + inset, bottom - inset, filled


def _tilt(top: np.ndarray, bottom: np.ndarray, depth: int, step: float) -> np.ndarray:
    """The z of a plane parallel to the tissue, by least squares. Where the stack ends, the tissue shows no surface."""
    places = np.indices(top.shape, np.float32)
    is_surface = np.isfinite(top) & (top > step), np.isfinite(bottom) & (bottom < depth - 1 - step)
    points = [
        np.vstack([places[:, own], z[own]]) for z, own in zip((top, bottom), is_surface, strict=True) if own.any()
    ]
    if not points:
        return np.zeros_like(top)
    centred = np.hstack([each - each.mean(axis=1, keepdims=True) for each in points])
    return np.tensordot(np.linalg.lstsq(centred[:2].T, centred[2])[0], places, 1)


def _surfaces(
    top: np.ndarray, bottom: np.ndarray, footprint: np.ndarray, window: int, sampled: float, tilt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The z between which the fibers lie, everywhere: a closing, by those windows that lie mostly on tissue.

    `sampled` is 1 where the tissue is known only by scattered fibers, and 0 where it is solid muscle.
    The windows lie along `tilt`, since level ones would add a wedge at each edge of a tilted tissue.
    """
    there, highest, lowest = np.isfinite(top), top.min(), bottom.max()
    top, bottom = top - tilt, bottom - tilt
    # One stray twig must not set the depth of all around it.
    high, low = np.quantile(top[there], _STRAY_SHARE), np.quantile(bottom[there], 1 - _STRAY_SHARE)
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
    return (upper - shortfall + tilt).clip(highest, lowest), (lower + shortfall + tilt).clip(highest, lowest)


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
    glare = ndimage.maximum_filter(thumbnail.voxels > GLARE, _GLARE_SIDE, axes=(1, 2))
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
