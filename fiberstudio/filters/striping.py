"""Offsets and gains of whole rows or columns: a detector's banding, and the seams of a mosaic."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from fiberstudio.core.tiles import Box, box_between, box_shape, box_start
from fiberstudio.filters.levels import Levels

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
STRONGEST_GAIN = 2.0
"""That of two tiles added up where they overlap."""
FAINTEST = 0.005
SHORTEST_ROW = 128
_CHECKED_SIDE = 2048
_FEWEST_LINES = 4
"""So few may pass by chance."""


class LineFlaws(NamedTuple):
    """A value for each line, of one slice or (z, lines). A line records gain x the light + seam + banding."""

    banding: np.ndarray
    seam: np.ndarray
    gain: np.ndarray

    @property
    def offsets(self) -> np.ndarray:
        return np.asarray(self.banding + self.seam)

    @property
    def in_seam(self) -> np.ndarray:
        return np.asarray((self.seam != 0) | (self.gain != 1))

    @classmethod
    def none(cls, *shape: int) -> "LineFlaws":
        return cls(np.zeros(shape, np.float32), np.zeros(shape, np.float32), np.ones(shape, np.float32))


@dataclass(frozen=True)
class Striping:
    rows: LineFlaws
    columns: LineFlaws

    def remove(self, plane: np.ndarray, z: int, box: Box) -> None:
        rows, columns = (
            LineFlaws(*(each[z, part] for each in flaws))
            for flaws, part in ((self.rows, box[1]), (self.columns, box[2]))
        )
        plane -= rows.offsets[:, None]
        plane -= columns.banding
        plane[rows.in_seam] /= rows.gain[rows.in_seam, None]
        # Where two seams cross, one is removed: a bright square does less harm than a dark one.
        where = np.ix_(~rows.in_seam, columns.in_seam)
        plane[where] = (plane[where] - columns.seam[columns.in_seam]) / columns.gain[columns.in_seam]


def find_striping(read: Callable[[Box], np.ndarray], whole: Box, spot: np.ndarray, levels: Levels) -> Striping | None:
    """`read` gives float32. The volume is read through only if one slice around `spot` shows striping."""
    size = np.minimum(box_shape(whole), (1, _CHECKED_SIDE, _CHECKED_SIDE))
    corner = (spot - size // 2).clip(0, box_shape(whole) - size)
    checked = box_between(corner, corner + size)
    if sum(np.count_nonzero(_flaws(read, checked, axis, levels).offsets) for axis in (1, 2)) < _FEWEST_LINES:
        return None
    return Striping(_flaws(read, whole, 1, levels), _flaws(read, whole, 2, levels))


def _flaws(read: Callable[[Box], np.ndarray], box: Box, axis: int, levels: Levels) -> LineFlaws:
    """Of the rows (axis 1) or the columns (axis 2)."""
    along, shape = 3 - axis, box_shape(box)
    if shape[along] < SHORTEST_ROW or shape[axis] < WIDEST_BAND:
        return LineFlaws.none(shape[0], shape[axis])
    width, groups = min(STRIP, shape[along] // STRIPS // GROUP * GROUP), []
    for start in box_start(box)[along] + np.linspace(0, shape[along] - width, STRIPS).astype(int):
        part = slice(start, start + width)
        strip = read((box[0], box[1], part)) if along == 2 else read((box[0], part, box[2])).swapaxes(1, 2)
        groups.append(strip.reshape(*strip.shape[:2], -1, GROUP).mean(3))
    return LineFlaws(*np.stack([_line_flaws(plane, levels) for plane in np.concatenate(groups, 2)], 1))


def _line_flaws(groups: np.ndarray, levels: Levels) -> LineFlaws:
    """`groups` is (lines, places along them), NaN in fill."""
    known, flaws, span = np.isfinite(groups), LineFlaws.none(len(groups)), abs(levels.span)
    if not known.any():
        return flaws
    groups = np.where(known, groups, np.median(groups[known]))
    offsets, quarters, _ = _excess(groups, known, span)
    flaws.banding[:] = _banding(offsets, quarters, span)
    even = np.ma.masked_array(groups - flaws.banding[:, None], ~known)
    for band in _sharp_seams(even, span, max(span, levels.peak)):
        flaws.gain[band], flaws.seam[band] = _gain_and_offset(even, band)
    mended = (groups - flaws.offsets[:, None]) / flaws.gain[:, None]
    flaws.seam[:] += flaws.gain * _soft_seams(*_excess(mended, known, span), span)
    return flaws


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


def _sharp_seams(groups: np.ma.MaskedArray, span: float, peak: float) -> list[slice]:
    """Bands between steps that come within one row, all along it. A lens blurs a fiber's edge over more.

    The frame may cut a band, which then has one step. Its strength is judged against the `peak`, since around a sparse
    specimen the seams themselves set the `span`.
    """
    kinks = np.ma.diff(groups, 3, axis=0) / -2
    steps = np.ma.median(kinks, axis=1).filled(0)
    sizes = np.abs(steps)
    is_edge = np.abs(np.sign(kinks).sum(axis=1).filled(0)) > AGREEING * np.maximum(kinks.count(axis=1), 4 * STRIPS)
    is_edge &= (sizes == ndimage.maximum_filter1d(sizes, 3)) & (sizes > max(FAINTEST * span, 5 * np.median(sizes)))
    # A third difference is centred two rows before the first row beyond its step.
    edges = dict(zip((np.flatnonzero(is_edge) + 2).tolist(), steps[is_edge].tolist(), strict=True))
    bands: list[slice] = []
    between = [*pairwise([0, *edges, len(groups)])] if edges else []
    for start, stop in between[1:-1] + between[:1] + between[-1:]:
        up, down = edges.get(start) or -edges[stop], edges.get(stop) or -edges[start]
        is_taken = any(start == band.stop or stop == band.start for band in bands)
        if stop - start <= WIDEST_BAND and -2 < up / down < -0.5 and not is_taken:
            height = (up - down) / 2
            if abs(height) < STRONGEST * peak and _rise(groups, start, stop) / height > _LASTING:
                bands.append(slice(start, stop))
    return bands


def _rise(groups: np.ma.MaskedArray, start: int, stop: int) -> float:
    """Of these rows over those a little way beside them. Between two thin fibers there is none."""
    beside = np.r_[start - 2 * _BESIDE : start - _BESIDE, stop + _BESIDE : stop + 2 * _BESIDE]
    outside = groups[beside[(beside >= 0) & (beside < len(groups))]]
    rises = np.ma.median(groups[start:stop], axis=0) - np.ma.median(outside, axis=0)
    return float(np.ma.filled(np.ma.median(rises), 0))


def _gain_and_offset(groups: np.ma.MaskedArray, band: slice) -> tuple[float, float]:
    """Of a band, from the rows on either side of its steps, which show nearly the same specimen."""
    pairs = [
        (own, other)
        for own, other in ((band.start, band.start - 1), (band.stop - 1, band.stop))
        if 0 <= other < len(groups)
    ]
    inside, outside = np.ma.compress_cols(np.ma.hstack([groups[list(pair)] for pair in pairs]))
    own_spread, spread = (np.abs(each - np.median(each)).mean() for each in (inside, outside))
    # Both are noisy, so a regression of one on the other would underrate the gain.
    limits = (1, STRONGEST_GAIN) if np.median(inside - outside) > 0 else (1 / STRONGEST_GAIN, 1)
    gain = float(np.clip(own_spread / spread, *limits)) if spread else 1.0
    return gain, float(np.median(inside - gain * outside))


def _soft_seams(offsets: np.ndarray, quarters: np.ndarray, errors: np.ndarray, span: float) -> np.ndarray:
    """Bands that plainly show all along their rows. A fiber ends somewhere, and a seam does not."""
    size, quarters = np.abs(offsets), quarters * np.sign(offsets)
    is_even = ((quarters + CLEAR * errors > 0.8 * size) & (quarters - CLEAR * errors < 2 * size)).all(axis=0)
    sigmas = (quarters / errors).min(axis=0)
    may_be = (size > FAINTEST * span) & ~_is_specimen(offsets, span)
    return offsets * ndimage.binary_propagation(may_be & is_even & (sigmas > PLAIN), mask=may_be & (sigmas > 1))


def _is_specimen(offsets: np.ndarray, span: float) -> np.ndarray:
    return np.asarray(ndimage.maximum_filter1d(np.abs(offsets), WIDEST_BAND // 2) > STRONGEST * span)
