"""The traced fibers over the image. They are drawn in a worker, so their number never slows the window."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QImage, QPainter

from fiberstudio.core.progress import Progress
from fiberstudio.core.result import Result
from fiberstudio.core.tiles import Box
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.viewer.canvas import Canvas
from fiberstudio.gui.viewer.painting import blank_picture, paint_color_key, paint_junctions, paint_strokes
from fiberstudio.gui.viewer.scene import NOTHING, FiberScene
from fiberstudio.gui.viewer.tools import Point

_PICK_PIXELS = 7


@dataclass(frozen=True, eq=False)
class Look:
    """What is drawn, and how. The slice, the sections and the 3D view share it."""

    scene: FiberScene | None = None
    coloring: str = "angle"
    selection: np.ndarray = field(default_factory=NOTHING.copy)
    fibers: bool = True
    junctions: bool = False
    belongs: bool = True
    """False while the viewer shows another time point or series than the analysed one."""

    def paint(
        self, painter: QPainter, corners: tuple[np.ndarray, np.ndarray], to_screen: np.ndarray, voxels_per_pixel: float
    ) -> None:
        if self.scene and self.belongs and self.fibers:
            strokes = self.scene.strokes(corners, voxels_per_pixel, self.coloring, self.selection)
            paint_strokes(painter, strokes, to_screen, self.scene.keys[self.coloring])
        if self.scene and self.belongs and self.junctions:
            paint_junctions(painter, *self.scene.junctions(corners), to_screen)


class FiberLayer(QObject):
    look_changed = Signal()

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.queue = JobQueue(self)
        self.look = Look()
        self._canvas = canvas
        self._result: Result | None = None
        self._box: Box | None = None
        self._picture: tuple[QImage, QRectF] | None = None
        canvas.decorations.append(self._decorate)

    def set_result(self, result: Result | None) -> None:
        self._result = result
        self.queue.cancel()
        self.look = replace(self.look, scene=None, selection=NOTHING)
        if result:
            self.queue.submit(
                "Drawing", lambda _: FiberScene(result), lambda scene: self.change(scene=scene), key="new"
            )
        else:
            self.change()

    def change(self, **changes: object) -> None:
        self.look = replace(self.look, **changes)  # type: ignore[arg-type]
        self.refresh(self._box)
        self.look_changed.emit()

    def refresh(self, box: Box | None) -> None:
        """Draw the fibers of this part of the volume."""
        self._box, look, canvas = box, self.look, self._canvas
        if not self._result or not box:
            self._picture = None
            canvas.viewport().update()
        if not look.scene or not box:
            return
        corners, to_screen, scale = look.scene.slice_box(box), canvas.to_screen(), canvas.voxels_per_pixel
        size, ratio = canvas.size(), canvas.devicePixelRatioF()

        def draw(_: Progress) -> QImage:
            picture, painter = blank_picture(size, ratio)
            look.paint(painter, corners, to_screen, scale)
            painter.end()
            return picture

        self.queue.submit_latest("draw", draw, partial(self._show, canvas.box.viewRect()))

    def pick(self, point: Point) -> tuple[int, np.ndarray] | None:
        """The row of the fiber under the cursor, and its point there."""
        if not (self.look.scene and self.look.fibers and self.look.belongs and self._box):
            return None
        return self.look.scene.pick(self._box, point[1], point[2], _PICK_PIXELS * self._canvas.voxels_per_pixel)

    def _show(self, area: QRectF, picture: QImage) -> None:
        self._picture = picture, area
        self._canvas.viewport().update()

    def _decorate(self, painter: QPainter, saving: bool) -> None:
        look, canvas = self.look, self._canvas
        if saving and look.scene and self._box:
            look.paint(painter, look.scene.slice_box(self._box), canvas.to_screen(), canvas.voxels_per_pixel / 2)
        elif self._picture:
            picture, area = self._picture
            (_, _), (_, down), (across, _), (left, top) = canvas.to_screen().tolist()
            target = QRectF(
                area.x() * across + left, area.y() * down + top, area.width() * across, area.height() * down
            )
            painter.drawImage(target, picture)
        if look.scene and look.fibers and look.belongs:
            paint_color_key(painter, canvas.size(), look.scene.keys[look.coloring])
