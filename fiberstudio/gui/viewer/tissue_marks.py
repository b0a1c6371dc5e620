"""What was taken as tissue and as fill, drawn over the slice that it belongs to."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from fiberstudio.core.result import Result
from fiberstudio.gui.viewer.painting import paint_lines

OUTLINE = QColor("#dfe6f0")
FILL = QColor(150, 110, 255, 90)


@dataclass(frozen=True)
class TissueMarks:
    edges: np.ndarray
    """(n, 2, 3): the outline as pairs of the input's voxel indices."""
    fill: np.ndarray
    """(y, x) on the thumbnail's cells, which reach between `corners`."""
    corners: np.ndarray
    frame_corners: np.ndarray

    @classmethod
    def of(cls, result: Result, z: int | None) -> "TissueMarks":
        """Of one slice, or seen from above."""
        from skimage.measure import find_contours

        frame, thumbnail = result.network.frame, result.tracing.thumbnail
        step, origin, layers = np.array(thumbnail.step), np.full(3, -0.5), slice(None)
        if z is not None:
            layer = min(int((z + 0.5) / step[0]), len(result.tissue) - 1)
            layers = slice(layer, layer + 1)
            origin[1:] += frame.shifts[z] if frame.shifts else 0  # The thumbnail is in register; the slice is not.
        tissue, fill = result.tissue[layers].any(axis=0), np.isnan(thumbnail.voxels[layers]).all(axis=0)
        contours = find_contours(tissue, 0.5) if min(tissue.shape) > 1 else []
        cells = np.concatenate([np.empty((0, 2, 2)), *(np.stack([line[:-1], line[1:]], 1) for line in contours)])
        edges = (np.pad(cells, ((0, 0), (0, 0), (1, 0))) + 0.5) * step + origin
        corners = np.array([origin, origin + step * (1, *fill.shape)])
        return cls(edges, fill, corners, np.array([(0, 0, 0), frame.shape]) - 0.5)

    def paint(self, painter: QPainter, to_screen: np.ndarray) -> None:
        def on_screen(corners: np.ndarray) -> QRectF:
            return QRectF(*(QPointF(x, y) for x, y in (corners @ to_screen[:3] + to_screen[3]).tolist()))

        painter.save()
        painter.setClipRect(on_screen(self.frame_corners), Qt.ClipOperation.ReplaceClip)
        if self.fill.any():
            height, width = self.fill.shape
            cells = self.fill.astype(np.uint8)
            picture = QImage(cells.data, width, height, width, QImage.Format.Format_Indexed8)
            picture.setColorTable([0, FILL.rgba()])
            painter.drawImage(on_screen(self.corners), picture.convertToFormat(QImage.Format.Format_ARGB32))
        lines = (self.edges @ to_screen[:3] + to_screen[3]).reshape(-1, 4)
        paint_lines(painter, lines, QColor("black"), 2.4)  # So that it shows on bright tissue too.
        paint_lines(painter, lines, OUTLINE, 1)
        painter.restore()
