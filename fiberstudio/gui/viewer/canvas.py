"""The surface that images are shown on: panning, zooming, and handing the mouse to a tool."""

import math
from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QGraphicsView

from fiberstudio.core.frame import Frame
from fiberstudio.gui.theme import CANVAS
from fiberstudio.gui.viewer.painting import paint_caption, paint_scale_bar
from fiberstudio.gui.viewer.tools import Point, Tool

_Button = Qt.MouseButton
_DRAG_PIXELS = 4
_SLICE_KEYS = {Qt.Key.Key_Right: 1, Qt.Key.Key_Up: 1, Qt.Key.Key_Left: -1, Qt.Key.Key_Down: -1}


class Canvas(pg.GraphicsView):
    """View coordinates are (x, y) voxel indices: 0 is the centre of the first voxel."""

    moved = Signal()
    hovered = Signal(object)
    """A point, or None when the cursor leaves."""
    stepped = Signal(int)
    """Go this many slices on."""
    key_pressed = Signal(int)
    """A key that neither the canvas nor its tool used."""

    def __init__(self) -> None:
        super().__init__(background=CANVAS)
        self.box = pg.ViewBox(invertY=True, lockAspect=True, enableMenu=False, enableMouse=False, defaultPadding=0)
        self.box.disableAutoRange()
        self.setCentralItem(self.box)
        self.setAcceptDrops(False)
        self.setMinimumSize(240, 120)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.frame: Frame | None = None
        self.z = 0
        self.tool: Tool | None = None
        self.readout = ""
        self.decorations: list[Callable[[QPainter, bool], None]] = []
        """Painted over the scene in screen coordinates; told whether it is for a saved picture."""
        self._fitted = True
        self._saving = False
        self._pressed: QPointF | None = None
        self._dragging = False
        self._wheel = 0
        self.box.sigTransformChanged.connect(self._transform_changed)

    def set_frame(self, frame: Frame | None) -> None:
        keep_view = frame and self.frame and (frame.shape, frame.voxel) == (self.frame.shape, self.frame.voxel)
        self.frame = frame
        if frame and not keep_view:
            self.box.setAspectLocked(True, frame.voxel[2] / frame.voxel[1])
            self.fit()
        self.viewport().update()

    def fit(self) -> None:
        if self.frame:
            _, height, width = self.frame.shape
            self.box.setRange(QRectF(-0.5, -0.5, width, height), padding=0.01)
        self._fitted = True

    def show_area(self, y: float, x: float, width: float) -> None:
        """Centre on a point, with this many voxels across the view."""
        view = self.box.viewRect()
        height = width * view.height() / view.width()
        self._fitted = False
        self.box.setRange(QRectF(x - width / 2, y - height / 2, width, height), padding=0)

    def zoom(self, factor: float, center: QPointF | None = None) -> None:
        if not self.frame:
            return
        view = self.box.viewRect()
        widest = 2 * max(self.frame.shape[2], self.frame.shape[1] * view.width() / view.height(), 8)
        scale = float(np.clip(view.width() / factor, 8, widest)) / view.width()
        self._fitted = False
        self.box.scaleBy((scale, scale), center)

    @property
    def voxels_per_pixel(self) -> float:
        return float(self.box.viewRect().width()) / max(self.width(), 1)

    def visible(self, margin: float = 0.0) -> tuple[slice, slice]:
        """The rows and columns in view, grown by a share of the view. They may be empty."""
        (left, right), (top, bottom) = self.box.viewRange()
        _, height, width = self.frame.shape if self.frame else (0, 0, 0)

        def span(low: float, high: float, size: int) -> slice:
            extra = margin * (high - low)
            start = min(max(math.floor(low + 0.5 - extra), 0), size)
            return slice(start, max(start, min(math.ceil(high + 0.5 + extra), size)))

        return span(top, bottom, height), span(left, right, width)

    def to_screen(self) -> np.ndarray:
        """(4, 2): takes (z, y, x, 1) to the widget's (x, y)."""
        view = self.box.viewRect()
        across, down = self.width() / view.width(), self.height() / view.height()
        return np.array([[0, 0], [0, down], [across, 0], [-view.left() * across, -view.top() * down]])

    def point_at(self, position: QPointF) -> Point:
        (_, _), (_, down), (across, _), (left, top) = self.to_screen().tolist()
        return float(self.z), (position.y() - top) / down, (position.x() - left) / across

    def paint_picture(self, painter: QPainter) -> None:
        self._saving = True
        try:
            self.setBackground(None)
            QGraphicsView.render(self, painter, QRectF(self.rect()), self.rect())
        finally:
            self._saving = False
            self.setBackground(CANVAS)

    def drawForeground(self, painter: QPainter, _: QRectF) -> None:
        if not self.frame:
            return
        painter.save()
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for decorate in self.decorations:
            decorate(painter, self._saving)
        paint_scale_bar(painter, self.size(), self.voxels_per_pixel * self.frame.voxel[2], self.frame.unit)
        if self.readout and not self._saving:
            paint_caption(painter, self.readout, self.width() - 10, 10, from_right=True)
        painter.restore()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if hasattr(self, "_fitted") and self._fitted:  # pyqtgraph resizes while it is being built.
            self.fit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() in (_Button.LeftButton, _Button.MiddleButton):
            self._pressed, self._dragging = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self.point_at(event.position())
        if self._pressed is None or not event.buttons():
            if self.tool:
                self.tool.hover(point)
        elif self._dragging or (event.position() - self._pressed).manhattanLength() > _DRAG_PIXELS:
            before = self.point_at(self._pressed)
            if self.tool and self.tool.drags and event.buttons() & _Button.LeftButton:
                if not self._dragging:
                    self.tool.drag(before, "start")
                self.tool.drag(point, "move")
            else:
                self._fitted = False
                self.box.translateBy(x=before[2] - point[2], y=before[1] - point[1])
            self._pressed, self._dragging = event.position(), True
        self.hovered.emit(self.point_at(event.position()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, self._pressed = self._pressed, None
        if pressed is None or not self.tool or not self.frame or event.button() != _Button.LeftButton:
            return
        if not self._dragging:
            self.tool.click(self.point_at(event.position()), event.modifiers())
        elif self.tool.drags:
            self.tool.drag(self.point_at(event.position()), "end")

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.tool and self.frame and event.button() == _Button.LeftButton:
            self.tool.double_click(self.point_at(event.position()))

    def wheelEvent(self, event: QWheelEvent) -> None:
        turned = event.angleDelta().y() or event.angleDelta().x()
        if event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier):
            self._wheel += turned
            notches = int(self._wheel / 120)
            self._wheel -= 120 * notches
            self.stepped.emit(notches)
        else:
            _, y, x = self.point_at(event.position())
            self.zoom(1.25 ** (turned / 120), QPointF(x, y))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.tool and self.tool.key(event.key()):
            return
        if event.key() in _SLICE_KEYS:
            self.stepped.emit(_SLICE_KEYS[Qt.Key(event.key())])
        elif not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.key_pressed.emit(event.key())

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def _transform_changed(self) -> None:
        # Single voxels show as squares once they are large enough to tell apart.
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.voxels_per_pixel > 0.25)
        self.moved.emit()
