"""Whether two tracings have the same fiber at a place, be it a centerline or one of the lines of a sheet."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from fiberstudio.core.network import FiberNetwork, offsets_from_counts
from fiberstudio.core.tiles import Box, box_shape, box_start
from fiberstudio.metrics.within import SEEN_SLICES

_SPACING = 0.7
_SAME_SLICES = 1.5
_SAME_SHEET = 0.75
"""In widths of a sheet's lines. Where such a line lies across its sheet is chance."""


@dataclass(frozen=True)
class Places:
    """Points along fibers, under a pixel apart."""

    points: np.ndarray
    """(n, 3) voxel positions."""
    directions: np.ndarray
    """(n, 2): the cosine and sine of twice the angle, so that two 30 degrees apart are 1 apart."""
    sheet_widths: np.ndarray
    """In pixels; 0 on a centerline."""

    @classmethod
    def along(cls, network: FiberNetwork) -> Self:
        fibers = network.point_fibers()
        starts = np.flatnonzero(fibers[1:] == fibers[:-1])
        steps = network.points[starts + 1] - network.points[starts]
        counts = np.ceil(np.linalg.norm(steps, axis=1) / _SPACING).astype(int)
        step = np.repeat(np.arange(len(starts)), counts)
        share = (np.arange(len(step)) - offsets_from_counts(counts)[step] + 0.5) / counts[step]
        doubled, start = 2 * np.arctan2(steps[step, 1], steps[step, 2]), starts[step]
        widths = np.where(network.in_sheet, network.widths / network.frame.voxel[2], 0)
        points = network.points[start] + share[:, None] * steps[step]
        return cls(points, np.column_stack([np.cos(doubled), np.sin(doubled)]), widths[fibers[start]])

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def in_sheet(self) -> np.ndarray:
        return self.sheet_widths > 0

    def seen_in(self, box: Box) -> Self:
        """Those that show in a box of one slice."""
        away = np.abs(self.points - box_start(box) - (np.array(box_shape(box)) - 1) / 2)
        return self[(away <= (SEEN_SLICES, *np.array(box_shape(box)[1:]) / 2)).all(axis=1)]

    def are_in(self, others: "Places", reach: float, z_step: float | None) -> np.ndarray:
        """Centerlines agree within `reach` pixels. `z_step` is in pixels, or None where each slice stands alone."""
        slices = _SAME_SLICES if z_step else 0.5
        near = _near(self, others[~others.in_sheet], (slices, reach, reach), 0)
        widths = np.concatenate([self.sheet_widths, others.sheet_widths])
        if widths.any():
            width = _SAME_SHEET * float(np.median(widths[widths > 0]))
            wide = max(2 * width / z_step, slices) if z_step else slices, width, width
            near |= _near(self, others[others.in_sheet], wide, 1)
            near[self.in_sheet] = _near(self[self.in_sheet], others, wide, 1)
        return near


def _near(own: Places, others: Places, reach: tuple[float, float, float], turning: float) -> np.ndarray:
    ours, theirs = (np.hstack([each.points / reach, turning * each.directions]) for each in (own, others))
    return np.isfinite(KDTree(theirs).query(ours, distance_upper_bound=1)[0])
