"""The XZ and YZ views beside the slice."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.pictures import offer_saving
from fiberstudio.gui.theme import CANVAS
from fiberstudio.gui.viewer.canvas import Canvas
from fiberstudio.gui.viewer.composite import Composite, Tone, as_image, blend
from fiberstudio.gui.viewer.fiber_layer import Look
from fiberstudio.gui.viewer.painting import blank_picture, paint_caption

GUIDE = QPen(QColor(255, 214, 102, 190), 1, Qt.PenStyle.DashLine)
_THICKNESS = 120


class Section(QWidget):
    """A cut through all slices at one row (`axis` 1: XZ, below the slice) or one column (2: YZ, beside it).

    It shares the slice's scale along the slice. Depth fills the strip, and the caption says how much that stretches it.
    """

    pointed = Signal(int, int, float)
    """The user pointed at this slice, and on this axis at this voxel."""

    def __init__(self, canvas: Canvas, axis: int, queue: JobQueue) -> None:
        super().__init__()
        self._canvas, self._axis, self._along, self._queue = canvas, axis, 3 - axis, queue
        self._picture: QImage | None = None
        self.name = "XZ" if axis == 1 else "YZ"
        (self.setFixedHeight if axis == 1 else self.setFixedWidth)(_THICKNESS)
        self.setCursor(Qt.CursorShape.CrossCursor)
        offer_saving(self, self.name)

    def refresh(self, source: Composite | None, position: int, tones: Sequence[Tone], look: Look) -> None:
        canvas, axis, along = self._canvas, self._axis, self._along
        rows, columns = canvas.visible()
        if not source or rows.start == rows.stop or columns.start == columns.stop:
            self._queue.cancel(self.name)
            self._show(None)
            return
        size, ratio, scale, to_screen = (
            self.size(),
            self.devicePixelRatioF(),
            canvas.voxels_per_pixel,
            self._to_screen(),
        )
        cut, depth = source.main.cut(0, rows, columns, scale), source.main.volume.shape[0]
        low, high = np.array([-1.0, rows.start, columns.start]), np.array([depth, rows.stop, columns.stop], float)
        low[axis], high[axis] = position - max(2, scale), position + max(2, scale)

        def draw(progress: Progress) -> QImage:
            planes = [reader.section(cut, axis, position, progress) for reader in source.readers]
            first, last = np.full(3, -0.5), np.full(3, depth - 0.5)
            first[along] = cut.origin[along - 1] - 0.5
            last[along] = first[along] + planes[0].shape[1] * cut.step
            (left, top), (right, bottom) = np.array([first, last]) @ to_screen[:3] + to_screen[3]
            picture, painter = blank_picture(size, ratio)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            pixels = blend([plane if axis == 1 else plane.T for plane in planes], tones)
            painter.drawImage(QRectF(left, top, right - left, bottom - top), as_image(pixels))
            painter.setOpacity(look.opacity)
            look.paint(painter, (low, high), to_screen, scale)
            painter.end()
            return picture

        self._queue.submit_latest(self.name, draw, self._show)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), CANVAS)
        if self._picture and (frame := self._canvas.frame):
            painter.drawImage(0, 0, self._picture)
            level = (self._canvas.z + 0.5) * _THICKNESS / frame.shape[0]
            painter.setPen(GUIDE)
            painter.drawLine(QLineF(0, level, 1e4, level) if self._axis == 1 else QLineF(level, 0, level, 1e4))
            stretch = _THICKNESS / (frame.shape[0] * frame.voxel[0]) * self._canvas.voxels_per_pixel * frame.voxel[2]
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            paint_caption(painter, f"{self.name}  depth \N{MULTIPLICATION SIGN}{stretch:.2g}", 5, 5)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and (frame := self._canvas.frame):
            across = event.position().y() if self._axis == 1 else event.position().x()
            z = int(across * frame.shape[0] // _THICKNESS)
            self.pointed.emit(z, self._along, self._canvas.point_at(event.position())[self._along])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def _to_screen(self) -> np.ndarray:
        to_screen, across = self._canvas.to_screen(), 2 - self._axis
        step = _THICKNESS / (self._canvas.frame.shape[0] if self._canvas.frame else 1)
        to_screen[:, across] = step, 0, 0, step / 2
        return to_screen

    def _show(self, picture: QImage | None) -> None:
        self._picture = picture
        self.update()
