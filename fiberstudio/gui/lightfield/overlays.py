"""A result's objects in the viewer: on the XZ and YZ views, and under the mouse."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from fiberstudio.gui.lightfield.session import Session
from fiberstudio.gui.viewer.tools import Point, Tool
from fiberstudio.gui.viewer.viewer import SliceViewer

MASK_COLOR, CHOSEN_COLOR, OPACITY = "#ff9f1c", "#22d3ee", 0.45


def _tinted(color: str) -> tuple[int, ...]:
    own = QColor(color)
    return own.red(), own.green(), own.blue(), round(255 * OPACITY)


class SectionMask(QWidget):
    """Lies over the viewer's cut at one row (`axis` 1) or one column (2), whose depth fills the strip."""

    def __init__(self, viewer: SliceViewer, axis: int) -> None:
        super().__init__(viewer.sections[axis - 1])
        self._viewer, self._axis = viewer, axis
        self.labels: np.ndarray | None = None
        self.chosen = np.empty(0, np.int64)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        viewer.view_changed.connect(self.refresh)

    def refresh(self) -> None:
        self.setGeometry(self._viewer.sections[self._axis - 1].rect())
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        viewer, axis = self._viewer, self._axis
        if self.labels is None or not viewer.volume or viewer.volume.shape != self.labels.shape:
            return
        cut = self.labels.take(viewer.crosshair[axis], axis)
        colors = np.array([(0, 0, 0, 0), _tinted(MASK_COLOR), _tinted(CHOSEN_COLOR)], np.uint8)
        kinds = (cut > 0).astype(int) + np.isin(cut, self.chosen)
        pixels = np.ascontiguousarray(colors[kinds if axis == 1 else kinds.T])
        corners = np.array([[0, -0.5, -0.5, 1], [0, *(np.array(self.labels.shape[1:]) - 0.5), 1]])
        (left, top), (right, bottom) = corners @ viewer.canvas.to_screen()
        place = (
            QRectF(left, 0, right - left, self.height()) if axis == 1 else QRectF(0, top, self.width(), bottom - top)
        )
        image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888)
        QPainter(self).drawImage(place, image)


class ObjectTool(Tool):
    hint = "Click an object to choose it. Delete removes it, S splits it."

    def __init__(self, session: Session) -> None:
        self._session = session

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        result, voxel = self._session.result, np.round(point).astype(int)
        if result and np.all((voxel >= 0) & (voxel < result.labels.shape)):
            number = int(result.labels[tuple(voxel)])
            self._session.select(np.array([number - 1] if number else [], np.int64))

    def key(self, key: int) -> bool:
        actions: dict[int, str] = {Qt.Key.Key_Delete: "delete", Qt.Key.Key_Backspace: "delete", Qt.Key.Key_S: "split"}
        if key in actions:
            self._session.correct(actions[key])
        return key in actions
