"""Offsets of whole rows or columns: a detector's banding, and the seams of a mosaic."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.core.tiles import Box, box_between, box_shape, box_start

STRIPS, STRIP, GROUP = 8, 64, 8
"""A row is judged by this many stretches of this many pixels, averaged in groups of the last."""
WIDEST_BAND = 24
MOST_EXEMPT = 0.1
"""The share of a row that may clearly lack its offset. A fiber ends somewhere, and banding does not."""
CLEAR = 2.5
"""Standard errors that an offset must reach in three quarters of its row, and may lack in none."""
BANDED_SHARE, WHITE = 0.15, 0.4
"""If so many rows have an offset, and neighbours correlate by less than a lens would leave, then every row has one."""
_QUIET_SIDE = 15
"""Rows over which a stretch's own structure is judged."""
STRONGEST = 0.25
"""Of the bright level. Anything stronger is the specimen."""
_WIDEST_SCATTER = 7.0
"""The same, of the median offset in a banded image: an empty field has no bright level to speak of."""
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
    if shape[along] < SHORTEST_ROW:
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
    padded = np.pad(np.where(known, groups, np.median(groups[known])).T, ((0, 0), (WIDEST_BAND,) * 2), "reflect")
    # One long line is much quicker to filter than many.
    around = ndimage.median_filter(padded.ravel(), 2 * WIDEST_BAND + 1).reshape(padded.shape)
    excess = np.where(known, (padded - around)[:, WIDEST_BAND:-WIDEST_BAND].T, 0)
    rough = np.ma.median(np.ma.masked_array(excess, ~known), axis=1).filled(0)
    # An offset shows best, and misleads most, where the specimen is quiet.
    squares = (excess - rough[:, None]) ** 2 * known
    variances = ndimage.uniform_filter1d(squares, _QUIET_SIDE, axis=0).clip(0) + (FAINTEST * span / 2) ** 2
    weights = known / variances
    offsets, _ = _weighted_mean(excess, weights)
    parts = [_weighted_mean(*each) for each in zip(np.hsplit(excess, 4), np.hsplit(weights, 4), strict=True)]
    means, errors = np.moveaxis(np.array(parts), 1, 0)
    means *= np.sign(offsets)
    is_shown = (means > np.maximum(CLEAR * errors, np.abs(offsets) / 2)).sum(axis=0) >= 3
    is_clear = (
        is_shown & (means + CLEAR * errors > 0.8 * np.abs(offsets)).all(axis=0) & (np.abs(offsets) > FAINTEST * span)
    )
    exempt, _ = _weighted_mean(np.abs(excess) < np.abs(offsets)[:, None] / 3, weights)
    is_banded = is_clear.mean() > BANDED_SHARE and abs(offsets[1:] @ offsets[:-1]) < WHITE * (offsets @ offsets)
    strongest = max(STRONGEST * span, is_banded * _WIDEST_SCATTER * np.median(np.abs(offsets)))
    is_specimen = ndimage.maximum_filter1d(np.abs(offsets), WIDEST_BAND // 2) > strongest
    is_banding = is_banded | (is_clear & (exempt < MOST_EXEMPT))
    return np.where(is_banding & ~is_specimen, offsets, 0).astype(np.float32)


def _weighted_mean(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each row, with its standard error if the weights are inverse variances."""
    totals = weights.sum(axis=1) + 1e-30
    return (values * weights).sum(axis=1) / totals, totals**-0.5
