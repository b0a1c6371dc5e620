"""The lenslet grid over the frame, and the controls that adjust it."""

from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QPainterPath
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QGraphicsPathItem, QWidget

from fiberstudio.gui import dialogs, theme
from fiberstudio.gui.lightfield.session import Session
from fiberstudio.gui.viewer.tools import Point, Tool
from fiberstudio.gui.widgets import button, column, label, row
from fiberstudio.lightfield.calibration import Calibration

_CALIBRATIONS = "Calibrations (*.json)"


class GridOverlay(QGraphicsPathItem):
    def __init__(self) -> None:
        super().__init__()
        self.setPen(pg.mkPen(theme.colors().accent, width=1.5))

    def show_grid(self, calibration: Calibration | None) -> None:
        path = QPainterPath()
        if calibration:
            radius, arm = calibration.aperture, calibration.pitch_px / 30
            half = radius or calibration.pitch_px / 2
            for y, x in calibration.centers_px:
                (path.addEllipse if radius else path.addRect)(QRectF(x - half, y - half, 2 * half, 2 * half))
                for down, right in ((arm, 0), (0, arm)):
                    path.moveTo(x - right, y - down)
                    path.lineTo(x + right, y + down)
        self.setPath(path)
        self.setPos(0, 0)


class GridTool(Tool):
    hint = "Drag to move the grid. Double-click a view to leave it out."
    drags = True
    cursor = Qt.CursorShape.SizeAllCursor

    def __init__(self, session: Session, overlay: GridOverlay) -> None:
        self._session, self._overlay, self._start = session, overlay, np.zeros(2)

    def drag(self, point: Point, phase: str) -> None:
        if phase == "start":
            self._start = np.array(point[1:])
        down, right = np.array(point[1:]) - self._start
        self._overlay.setPos(right, down)
        if phase == "end" and self._session.lenslets:
            grid = self._session.lenslets.calibration
            self._session.adjust(
                grid.changed(centers_px=(np.array(grid.centers_px) + np.array([down, right])).tolist())
            )

    def double_click(self, point: Point) -> None:
        if not self._session.lenslets:
            return
        grid = self._session.lenslets.calibration
        centers = np.array(grid.centers_px)
        kept = centers[np.linalg.norm(centers - point[1:], axis=1) > grid.pitch_px / 2]
        if len(kept) >= 3:
            self._session.adjust(grid.changed(centers_px=kept.tolist()))


class GridPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.summary = label(role="muted", wrap=True)
        self.boxes: dict[str, QDoubleSpinBox] = {}
        form = QFormLayout(verticalSpacing=5)
        for title, low, high, step in (
            ("Centre x (px)", 0, 1e5, 0.25),
            ("Centre y (px)", 0, 1e5, 0.25),
            ("Pitch (px)", 8, 2e4, 0.1),
            ("Rotation (degrees)", -45, 45, 0.05),
        ):
            box = self.boxes[title] = QDoubleSpinBox(minimum=low, maximum=high, singleStep=step, decimals=3)
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self._adjust)
            form.addRow(label(title), box)
        buttons = row(
            button("White Frame…", self._chooser("White frame", "", session.use_white_frame), tip="Calibrate with one"),
            button("Load…", self._chooser("Load a calibration", _CALIBRATIONS, lambda path: session.open([path]))),
            button("Save…", self._save),
            spacing=4,
        )
        self.setLayout(column(label("Lenslets", "heading"), self.summary, form, buttons, spacing=6))
        session.changed.connect(self._refresh)
        self._refresh()

    def _chooser(self, title: str, kinds: str, use: Callable) -> Callable[[], object]:
        return lambda: (path := dialogs.open_file(self, title, kinds)) and use(path)

    def _save(self) -> None:
        if path := dialogs.save_file(self, "Save the calibration", "calibration.json", _CALIBRATIONS):
            self._session.save_calibration(path)

    def _adjust(self) -> None:
        x, y, pitch, rotation = (box.value() for box in self.boxes.values())
        if lenslets := self._session.lenslets:
            self._session.adjust(lenslets.calibration.adjusted((y, x), pitch, rotation))

    def _refresh(self) -> None:
        lenslets = self._session.lenslets
        self.setVisible(lenslets is not None)
        if lenslets and self._session.grid:
            grid = lenslets.calibration
            flat = "corrected with a white frame" if self._session.grid.white else "without a white frame"
            self.summary.setText(f"{len(grid.centers_px)} whole views, {flat}. {grid.doubt}".strip())
            values = (*grid.middle[::-1], grid.pitch_px, grid.rotation_deg)
            for box, value in zip(self.boxes.values(), values, strict=True):
                with QSignalBlocker(box):
                    box.setValue(value)
