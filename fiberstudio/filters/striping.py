"""Offsets of whole rows or columns: a detector's banding, and the seams of a mosaic."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import fft, ndimage

from fiberstudio.core.tiles import Box, box_between, box_shape, box_start

STRIPS, STRIP, GROUP = 8, 64, 8
"""A row is judged by this many stretches of this many pixels, averaged in groups of the last."""
WIDEST_BAND = 24
CLEAR, PLAIN = 2.5, 4.0
"""Standard errors. No quarter of a row may lack a soft seam by the first, and each must show it by the second."""
AGREEING = 0.72
"""The mean sign of a step along its row, above which it is a seam's sharp edge."""
_BESIDE, _LASTING = 2, 0.3
"""Rows from a seam, and the share of its step by which it must still stand out from them."""
BANDED = 0.3
"""The least correlation between the two halves of the image, in how each row differs from the next."""
_ALTERNATING = 0.15
"""From row to row, white offsets turn round more often than they go on, by a third."""
_MEDIAN_DEVIATION = 0.6745
_POWER_SCATTER = 1.5
"""A smoothed spectrum strays this far above its true level by chance."""
_QUIET_SIDE = 15
"""Rows over which a stretch's own structure is judged."""
STRONGEST = 0.25
"""Of the bright level. A stronger band is the specimen."""
FAINTEST = 0.005
SHORTEST_ROW = 128
_CHECKED_SIDE = 2048
_FEWEST_LINES = 4
"""So few may pass by chance."""


@dataclass(frozen=True)
class Striping:
    rows: np.ndarray
    """(z, y)."""
    columns: np.ndarray

    def remove(self, plane: np.ndarray, z: int, box: Box) -> None:
        plane -= self.rows[z, box[1], None]
        plane -= self.columns[z, box[2]]


def find_striping(read: Callable[[Box], np.ndarray], whole: Box, spot: np.ndarray, span: float) -> Striping | None:
    """`read` gives float32. The volume is read through only if one slice around `spot` shows striping."""
    size = np.minimum(box_shape(whole), (1, _CHECKED_SIDE, _CHECKED_SIDE))
    corner = (spot - size // 2).clip(0, box_shape(whole) - size)
    checked = box_between(corner, corner + size)
    if sum(np.count_nonzero(_offsets(read, checked, axis, span)) for axis in (1, 2)) < _FEWEST_LINES:
        return None
    return Striping(_offsets(read, whole, 1, span), _offsets(read, whole, 2, span))


def _offsets(read: Callable[[Box], np.ndarray], box: Box, axis: int, span: float) -> np.ndarray:
    """(z, lines) for the rows (axis 1) or the columns (axis 2)."""
    along, shape = 3 - axis, box_shape(box)
    if shape[along] < SHORTEST_ROW or shape[axis] < WIDEST_BAND:
        return np.zeros((shape[0], shape[axis]), np.float32)
    width, groups = min(STRIP, shape[along] // STRIPS // GROUP * GROUP), []
    for start in box_start(box)[along] + np.linspace(0, shape[along] - width, STRIPS).astype(int):
        part = slice(start, start + width)
        strip = read((box[0], box[1], part)) if along == 2 else read((box[0], part, box[2])).swapaxes(1, 2)
        groups.append(strip.reshape(*strip.shape[:2], -1, GROUP).mean(3))
    return np.stack([_line_offsets(plane, span) for plane in np.concatenate(groups, 2)])


def _line_offsets(groups: np.ndarray, span: float) -> np.ndarray:
    """`groups` is (lines, places along them), NaN in fill."""
    known = np.isfinite(groups)
    if not known.any():
        return np.zeros(len(groups), np.float32)
    groups = np.where(known, groups, np.median(groups[known]))
    offsets, quarters, _ = _excess(groups, known, span)
    found = _banding(offsets, quarters, span)
    found += _sharp_seams(np.ma.masked_array(groups - found[:, None], ~known), span)
    found += _soft_seams(*_excess(groups - found[:, None], known, span), span)
    return found.astype(np.float32)


def _high_pass(lines: np.ndarray) -> np.ndarray:
    """Along the last axis: what is left of bands up to the widest."""
    padded = np.pad(lines, ((0, 0), (WIDEST_BAND,) * 2), "reflect")
    # One long line is much quicker to filter than many.
    around = ndimage.median_filter(padded.ravel(), 2 * WIDEST_BAND + 1).reshape(padded.shape)
    return np.asarray((padded - around)[:, WIDEST_BAND:-WIDEST_BAND])


def _excess(groups: np.ndarray, known: np.ndarray, span: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each row over those around it; the same for its four quarters; and their standard errors."""
    excess = _high_pass(groups.T).T * known
    rough = np.ma.median(np.ma.masked_array(excess, ~known), axis=1).filled(0)
    # An offset shows best, and misleads most, where the specimen is quiet.
    squares = (excess - rough[:, None]) ** 2 * known
    weights = known / (
        ndimage.uniform_filter1d(squares, _QUIET_SIDE, axis=0).clip(0) + (FAINTEST * span / 2) ** 2 + 1e-30
    )
    sums, totals = (
        each.reshape(len(groups), 4, -1).sum(axis=2, dtype=np.float64).T for each in (excess * weights, weights)
    )
    totals += 1e-30
    return sums.sum(axis=0) / totals.sum(axis=0), sums / totals, totals**-0.5


def _banding(offsets: np.ndarray, quarters: np.ndarray, span: float) -> np.ndarray:
    """The white part of the offsets, by a Wiener filter. Fibers along the rows add only to its lower frequencies."""
    left, right = np.diff(quarters.reshape(2, 2, -1).mean(axis=1), 2)
    # Signs and medians, so that the edges of a few seams or fibers do not count.
    sigma = np.median(np.abs(np.diff(offsets, 2))) / (_MEDIAN_DEVIATION * math.sqrt(6))
    steps = np.diff(offsets)
    is_white = np.mean(np.sign(steps[1:] * steps[:-1])) < -_ALTERNATING
    if not (is_white and sigma > FAINTEST * span and np.mean(np.sign(left * right)) > BANDED):
        return np.zeros_like(offsets)
    spectrum = fft.dct(offsets, norm="ortho")
    power = ndimage.gaussian_filter1d(spectrum**2, len(offsets) / 16)
    return np.asarray(fft.idct(spectrum * np.minimum(_POWER_SCATTER * sigma**2 / power, 1), norm="ortho"))


def _sharp_seams(groups: np.ma.MaskedArray, span: float) -> np.ndarray:
    """Bands between steps that come within one row, all along it. A lens blurs a fiber's edge over more."""
    bands = np.zeros(len(groups))
    kinks = np.ma.diff(groups, 3, axis=0) / -2
    steps = np.ma.median(kinks, axis=1).filled(0)
    sizes = np.abs(steps)
    is_edge = np.abs(np.sign(kinks).sum(axis=1).filled(0)) > AGREEING * np.maximum(kinks.count(axis=1), 4 * STRIPS)
    is_edge &= (sizes == ndimage.maximum_filter1d(sizes, 3)) & (sizes > max(FAINTEST * span, 5 * np.median(sizes)))
    for first, last in pairwise(np.flatnonzero(is_edge).tolist()):
        if last - first <= WIDEST_BAND and -2 < steps[first] / steps[last] < -0.5 and not bands[first + 1]:
            height = (steps[first] - steps[last]) / 2
            if _rise(groups, first + 2, last + 2) / height > _LASTING:
                bands[first + 2 : last + 2] = height
    return np.where(_is_specimen(bands, span), 0, bands)


def _rise(groups: np.ma.MaskedArray, start: int, stop: int) -> float:
    """Of these rows over those a little way beside them. Between two thin fibers there is none."""
    beside = np.r_[start - 2 * _BESIDE : start - _BESIDE, stop + _BESIDE : stop + 2 * _BESIDE].clip(0, len(groups) - 1)
    rises = np.ma.median(groups[start:stop], axis=0) - np.ma.median(groups[beside], axis=0)
    return float(np.ma.filled(np.ma.median(rises), 0))


def _soft_seams(offsets: np.ndarray, quarters: np.ndarray, errors: np.ndarray, span: float) -> np.ndarray:
    """Bands that plainly show all along their rows. A fiber ends somewhere, and a seam does not."""
    size, quarters = np.abs(offsets), quarters * np.sign(offsets)
    is_even = ((quarters + CLEAR * errors > 0.8 * size) & (quarters - CLEAR * errors < 2 * size)).all(axis=0)
    sigmas = (quarters / errors).min(axis=0)
    may_be = (size > FAINTEST * span) & ~_is_specimen(offsets, span)
    return offsets * ndimage.binary_propagation(may_be & is_even & (sigmas > PLAIN), mask=may_be & (sigmas > 1))


def _is_specimen(offsets: np.ndarray, span: float) -> np.ndarray:
    return np.asarray(ndimage.maximum_filter1d(np.abs(offsets), WIDEST_BAND // 2) > STRONGEST * span)
