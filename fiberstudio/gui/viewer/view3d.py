"""The image and the fibers of a region, to turn with the mouse. It needs no OpenGL."""

from functools import partial
from itertools import combinations, product

import numpy as np
from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from fiberstudio.core.frame import Frame
from fiberstudio.core.progress import Progress
from fiberstudio.core.tiles import Box, box_shape
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.pictures import offer_saving
from fiberstudio.gui.theme import CANVAS
from fiberstudio.gui.viewer import painting
from fiberstudio.gui.viewer.block import Block
from fiberstudio.gui.viewer.fiber_layer import Look
from fiberstudio.gui.viewer.image_layer import ImageLayer

_START = (-25.0, 55.0, 1.0)
_BEHIND_FIBERS = 0.7
"""The image's brightness while there are lines to see in it."""
_MOST_STROKES = 39_000
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_EDGES = np.array([(a, b) for a, b in combinations(range(8), 2) if np.abs(_CORNERS[a] - _CORNERS[b]).sum() == 1])


class _Model:
    """The region's strokes, found once and drawn from any side."""

    def __init__(self, look: Look, box: Box, frame: Frame) -> None:
        self.look, self.frame = look, frame
        low, high = np.array([(part.start - 0.5, part.stop - 0.5) for part in box]).T
        self.corners = low + _CORNERS * (high - low)
        self.scene = look.shown
        if self.scene:
            scale = (high - low)[1:].max() / 1500
            self.strokes = self.scene.strokes((low, high), scale, look.coloring, look.lit, most=_MOST_STROKES)
            self.junctions = self.scene.junctions((low, high))

    def paint(self, painter: QPainter, size: QSize, block: Block | None, turn: float, tilt: float, zoom: float) -> None:
        voxel, (turn, tilt) = np.array(self.frame.voxel), np.radians([turn, tilt])
        scale = zoom * min(size.width() * 0.95, size.height() * 1.15) / np.linalg.norm(np.ptp(self.corners, 0) * voxel)
        turned = np.array([[np.sin(turn), np.cos(turn)], [np.cos(turn), -np.sin(turn)]]) * [1, np.cos(tilt)]
        axes = np.vstack([[0, np.sin(tilt)], turned]) * voxel[:, None] * scale
        to_screen = np.vstack([axes, np.array([size.width(), size.height()]) / 2 - self.corners.mean(0) @ axes])
        corners = self.corners @ axes + to_screen[3]
        if block:
            painter.setOpacity(_BEHIND_FIBERS if self.scene and self.look.fibers else 1)
            block.paint(painter, to_screen)
            painter.setOpacity(1)
        painting.paint_lines(painter, corners[_EDGES].reshape(-1, 4), QColor("#4a5462"), 1)
        if self.scene and self.look.fibers:
            key = self.scene.keys[self.look.coloring]
            painter.setOpacity(self.look.opacity)
            painting.paint_strokes(painter, self.strokes, to_screen, key, self.look.thickness)
            painter.setOpacity(1)
            painting.paint_color_key(painter, size, key)
        if self.scene and self.look.junctions:
            painting.paint_junctions(painter, *self.junctions, to_screen)
        for name, corner in zip("zyx", (4, 2, 1), strict=True):
            painting.paint_caption(painter, name, *corners[corner])
        painting.paint_scale_bar(painter, size, float(1 / scale), self.frame.unit)


class View3D(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.queue, self._reading = JobQueue(self), JobQueue(self)
        self.block: Block | None = None
        self._imaged: object = None
        self.turn, self.tilt, self.zoom = _START
        self._model: _Model | None = None
        self._picture: QImage | None = None
        self._pressed = QPointF()
        offer_saving(self, "fibers-3d")

    def show_region(self, look: Look, box: Box, frame: Frame | None, image: ImageLayer) -> None:
        """The image follows the fibers, since it may take long to read."""
        self.queue.cancel()
        if (wanted := (image.source, image.tones, box)) != self._imaged:
            self._imaged, self.block = wanted, None
            self._reading.cancel()
            if image.source and 0 not in box_shape(box):
                work = partial(Block.read, image.source, image.tones, box)
                self._reading.submit("Reading", work, self._take_block, key="image")
        if frame and 0 not in box_shape(box):
            self.queue.submit("Drawing", lambda _: _Model(look, box, frame), self._take, key="model")
        else:
            self._take(None)

    def paint_picture(self, painter: QPainter) -> None:
        if self._model:
            self._model.paint(painter, self.size(), self.block, self.turn, self.tilt, self.zoom)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), CANVAS)
        if self._picture:
            painter.drawImage(0, 0, self._picture)
        hint = "The part in view. Drag to turn, scroll to zoom, double-click to reset."
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painting.paint_caption(painter, hint, 10, 10)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved, self._pressed = event.position() - self._pressed, event.position()
        self.turn, self.tilt = self.turn + moved.x() * 0.4, float(np.clip(self.tilt - moved.y() * 0.4, 0, 180))
        self._draw()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.turn, self.tilt, self.zoom = _START
        self._draw()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom = float(np.clip(self.zoom * 1.2 ** (event.angleDelta().y() / 120), 0.4, 20))
        self._draw()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._draw()

    def _take(self, model: _Model | None) -> None:
        self._model = model
        self._draw()

    def _take_block(self, block: Block) -> None:
        self.block = block
        self._draw()

    def _draw(self) -> None:
        model, block, size, ratio = self._model, self.block, self.size(), self.devicePixelRatioF()
        side = self.turn, self.tilt, self.zoom

        def draw(_: Progress) -> QImage:
            picture, painter = painting.blank_picture(size, ratio)
            if model:
                model.paint(painter, size, block, *side)
            painter.end()
            return picture

        self.queue.submit_latest("draw", draw, self._show)

    def _show(self, picture: QImage) -> None:
        self._picture = picture
        self.update()
