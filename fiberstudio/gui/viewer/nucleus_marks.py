"""The outlines of the nuclei in view."""

import numpy as np
from PySide6.QtGui import QColor, QPainter

from fiberstudio.core.frame import Frame
from fiberstudio.core.nuclei import Nuclei
from fiberstudio.core.tiles import Box
from fiberstudio.gui.viewer.painting import paint_lines

FOUND, ADDED = QColor("#a9d4ff"), QColor("#7dffa6")
_MOST_OUTLINES = 300
"""More than this in view are small on screen, and get a cross each."""
_CROSS = np.array([(-2, 0, 2, 0), (0, -2, 0, 2)])


def _shift(frame: Frame, z: float) -> np.ndarray:
    """From the registered stack, in which the cells lie, to the input."""
    return np.asarray(frame.shifts_at(np.array([z]))[0] if frame.shifts else np.zeros(3))


def rows_in_view(nuclei: Nuclei, frame: Frame, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """The nuclei that show in a box of input voxels, and a mask of the runs that lie in its slices."""
    corners = np.array([(part.start, part.stop - 1) for part in box]).T - _shift(frame, box[0].start)
    (low, high), runs = np.floor((corners + 0.5) / nuclei.step), nuclei.runs
    in_slices = (runs[:, 0] >= low[0]) & (runs[:, 0] <= high[0])
    seen = (
        in_slices & (runs[:, 1] >= low[1]) & (runs[:, 1] <= high[1]) & (runs[:, 3] > low[2]) & (runs[:, 2] <= high[2])
    )
    return np.unique(np.searchsorted(nuclei.offsets, np.flatnonzero(seen), side="right") - 1), in_slices


def outline_of(runs: np.ndarray, step: tuple[float, float, float]) -> np.ndarray:
    """(n, 2, 3): the edge of these runs as seen from above, as pairs of voxel indices in the registered stack."""
    from skimage.measure import find_contours

    corner = np.array([runs[:, 1].min(), runs[:, 2].min()]) - 1
    changes = np.zeros(np.array([runs[:, 1].max(), runs[:, 3].max()]) + 2 - corner, np.int32)
    for column, change in ((2, 1), (3, -1)):
        np.add.at(changes, (runs[:, 1] - corner[0], runs[:, column] - corner[1]), change)
    contours = find_contours(changes.cumsum(axis=1) > 0, 0.5)
    cells = np.concatenate([np.stack([line[:-1], line[1:]], 1) for line in contours]) + corner
    return np.asarray((np.pad(cells, ((0, 0), (0, 0), (1, 0))) + 0.5) * step - 0.5)


def paint_nuclei(painter: QPainter, nuclei: Nuclei, frame: Frame, box: Box, to_screen: np.ndarray) -> None:
    rows, in_slices = rows_in_view(nuclei, frame, box)
    is_slice = box[0].stop == box[0].start + 1
    for color, own in (FOUND, rows[~nuclei.was_added[rows]]), (ADDED, rows[nuclei.was_added[rows]]):
        if len(rows) > _MOST_OUTLINES:
            places = np.tile(nuclei.centers[own] @ to_screen[:3] + to_screen[3], 2)
            paint_lines(painter, (places[:, None] + _CROSS).reshape(-1, 4), color, 0)
            continue
        edges = [np.empty((0, 2, 3))]
        for row in own:
            part = slice(*nuclei.offsets[row : row + 2])
            shift = _shift(frame, box[0].start if is_slice else nuclei.centers[row, 0])
            edges.append(outline_of(nuclei.runs[part][in_slices[part]], nuclei.step) + shift)
        paint_lines(painter, (np.concatenate(edges) @ to_screen[:3] + to_screen[3]).reshape(-1, 4), color, 1.4)
