"""A result's fibers as short strokes to draw, and the fiber under the cursor: quick among a million."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fiberstudio.core.geometry import nearest_places
from fiberstudio.core.network import offsets_from_counts
from fiberstudio.core.result import Result
from fiberstudio.core.tiles import Box
from fiberstudio.export.colors import angle_colors, identity_colors, ramp_colors
from fiberstudio.gui.viewer.stripes import StripeIndex

COLORINGS = ("angle", "sarcomere", "length", "depth", "width", "identity")
SHADES = 36
"""Shade `SHADES` itself is for a measure that does not exist."""

DIM, PLAIN, LIT = range(3)
NOTHING = np.empty(0, np.int64)
_MOST_STROKES = 150_000
_NEAR_SLICES = 1.5
_DASH = 3
"""Of this many strokes of a line in a sheet, the last is left out."""
_COLUMNS = {"sarcomere": "sarcomere_length", "length": "length", "width": "width"}


class ColorKey(NamedTuple):
    coloring: str
    palette: np.ndarray
    """uint8 (SHADES + 1, 3)."""
    low: float
    high: float
    unit: str


@dataclass(frozen=True)
class Strokes:
    starts: np.ndarray
    ends: np.ndarray
    """(n, 3) voxel indices."""
    rows: np.ndarray
    """The fiber of each."""
    shades: np.ndarray
    emphasis: np.ndarray
    """DIM, PLAIN or LIT."""
    gaps: np.ndarray
    """Whether each lies between the dashes of a line in a sheet."""


class FiberScene:
    def __init__(self, result: Result) -> None:
        self.result, self.network, self.frame = result, result.network, result.network.frame
        points, starts = self.network.points, self.network.offsets[:-1]
        self._low, self._high = (
            np.array([extreme.reduceat(points[:, axis], starts) if len(starts) else [] for axis in range(3)])
            for extreme in (np.minimum, np.maximum)
        )
        sample = np.linalg.norm(np.diff(points[:5000], axis=0), axis=1)
        self._point_spacing = max(float(np.median(sample)), 0.1) if len(sample) else 1.0
        self._reach = 0.5 if self.frame.planar else _NEAR_SLICES
        self._values = {
            coloring: result.fibers[f"{name}_{self.frame.unit}"].to_numpy().astype(np.float32)
            for coloring, name in _COLUMNS.items()
        }
        self.middle = points[:: len(points) // 10_000 + 1].mean(axis=0) if len(points) else np.zeros(3)
        self.has_sheets = bool(self.network.in_sheet.any())
        self.keys = {coloring: self._key(coloring) for coloring in COLORINGS}

    def slice_box(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The corners of a box, grown in depth to take the fibers that show in its slices."""
        margin = np.array([self._reach, 0.5, 0.5])
        return [part.start for part in box] - margin, [part.stop - 1 for part in box] + margin

    def strokes(
        self,
        corners: tuple[np.ndarray, np.ndarray],
        voxels_per_pixel: float,
        coloring: str,
        selection: np.ndarray = NOTHING,
        *,
        most: int = _MOST_STROKES,
    ) -> Strokes:
        """Of the fibers that reach between the corners. What runs on above or below them is dim.

        Where there are more fibers than a screen can show, an even sample of them is drawn.
        """
        low, high = corners
        rows = self._rows_between(low, high)
        selected = np.zeros(len(self.network), bool)
        selected[selection] = True
        if len(rows) > most:
            lit, others = rows[selected[rows]], rows[~selected[rows]]
            rows = np.concatenate([part[:: -(-len(part) // most) or 1] for part in (others, lit)])
        first, last = self.network.offsets[rows], self.network.offsets[rows + 1] - 1
        stride = max(1, int(3 * voxels_per_pixel / self._point_spacing), int((last - first).sum() / most))
        counts = -(-(last - first) // stride)
        owners = np.repeat(np.arange(len(rows)), counts)
        ranks = np.arange(len(owners)) - offsets_from_counts(counts)[owners]
        begins = first[owners] + ranks * stride
        starts, ends = self.network.points[begins], self.network.points[np.minimum(begins + stride, last[owners])]
        inside = (np.maximum(starts, ends) >= low) & (np.minimum(starts, ends) <= high)
        seen = inside[:, 1] & inside[:, 2]
        starts, ends, rows, near = starts[seen], ends[seen], rows[owners[seen]], inside[seen, 0]
        # One chosen fiber stands out by itself; a chosen class only if the rest recede.
        emphasis = np.where(selected[rows], LIT, np.where(near & (len(selection) < 8), PLAIN, DIM))
        gaps = self.network.in_sheet[rows] & (ranks[seen] % _DASH == _DASH - 1)
        return Strokes(starts, ends, rows, self._shades(coloring, starts, ends, rows), emphasis, gaps)

    def stripes(
        self, corners: tuple[np.ndarray, np.ndarray], voxels_per_pixel: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The places of those between the corners, and their sarcomeres' spans. None if they are too dense to mark."""
        if not len(self.result.sarcomeres):
            return np.empty((0, 3)), np.empty((0, 3))
        return self._stripes.between(self._rows_between(*corners), corners, voxels_per_pixel)

    @cached_property
    def _stripes(self) -> StripeIndex:
        return StripeIndex(self.result)

    def junctions(self, corners: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The points of those between the corners, and whether each is a crossing."""
        junctions = self.network.junctions
        inside = ((junctions.points >= corners[0]) & (junctions.points <= corners[1])).all(axis=1)
        return junctions.points[inside], junctions.is_crossing[inside]

    def pick(self, box: Box, y: float, x: float, radius: float) -> tuple[int, np.ndarray] | None:
        """The row of the fiber drawn nearest to (y, x) in the box's slices, and its point there."""
        low, high = self.slice_box(box)
        low[1:], high[1:] = (y - radius, x - radius), (y + radius, x + radius)
        strokes = self.strokes((low, high), 0, "identity")
        places = nearest_places(strokes.starts, strokes.ends, np.array([0, y, x]), np.array([0, 1, 1]))
        distances = np.hypot(places[:, 1] - y, places[:, 2] - x)
        if not (distances <= radius).any():
            return None
        best = np.where(distances <= radius, distances + radius * (strokes.emphasis == DIM), np.inf).argmin()
        return int(strokes.rows[best]), places[best]

    def _rows_between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        reaches = (self._high >= low[:, None].astype(np.float32)) & (self._low <= high[:, None].astype(np.float32))
        return np.flatnonzero(reaches[0] & reaches[1] & reaches[2])

    def _key(self, coloring: str) -> ColorKey:
        middles = np.append((np.arange(SHADES) + 0.5) / SHADES, np.nan)
        if coloring == "angle":
            return ColorKey(coloring, angle_colors(middles * 180 - 90), -90, 90, "deg")
        if coloring == "identity":
            return ColorKey(coloring, identity_colors(np.arange(SHADES + 1)), 0, 0, "")
        low, high = 0.0, (self.frame.shape[0] - 1) * self.frame.voxel[0]
        if coloring != "depth":
            known = self._values[coloring][np.isfinite(self._values[coloring])]
            low, high = map(float, np.percentile(known, (2, 98))) if len(known) else (0.0, 0.0)
        return ColorKey(coloring, ramp_colors(middles, 0, 1), low, high, self.frame.unit)

    def _shades(self, coloring: str, starts: np.ndarray, ends: np.ndarray, rows: np.ndarray) -> np.ndarray:
        key, voxel = self.keys[coloring], self.frame.voxel
        if coloring == "identity":
            return np.asarray(self.network.ids[rows] % SHADES)
        if coloring == "angle":
            _, down, right = ((ends - starts) * voxel).T
            values = (np.degrees(np.arctan2(-down, right)) + 90) % 180 - 90
        else:
            values = (starts[:, 0] + ends[:, 0]) * voxel[0] / 2 if coloring == "depth" else self._values[coloring][rows]
        shades = np.clip((values - key.low) / ((key.high - key.low) or 1) * SHADES, 0, SHADES - 1)
        return np.nan_to_num(shades, nan=SHADES).astype(np.int64)
