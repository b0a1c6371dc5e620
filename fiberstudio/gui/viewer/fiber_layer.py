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
from fiberstudio.gui.viewer.nucleus_marks import paint_nuclei
from fiberstudio.gui.viewer.painting import (
    blank_picture,
    paint_caption,
    paint_color_key,
    paint_junctions,
    paint_stripes,
    paint_strokes,
)
from fiberstudio.gui.viewer.scene import NOTHING, FiberScene
from fiberstudio.gui.viewer.tissue_marks import TissueMarks
from fiberstudio.gui.viewer.tools import Point

_PICK_PIXELS = 7


@dataclass(frozen=True, eq=False)
class Look:
    """What is drawn, and how. The slice, the sections and the 3D view share it."""

    scene: FiberScene | None = None
    moment: FiberScene | None = None
    """Of a movie: the fibers of the time point on show, where that is not the scene's. They cannot be selected."""
    coloring: str = "angle"
    selection: np.ndarray = field(default_factory=NOTHING.copy)
    fibers: bool = True
    junctions: bool = False
    stripes: bool = False
    nuclei: bool = True
    tissue: bool = False
    """Its outline, and what was taken as fill."""
    opacity: float = 1.0
    thickness: float = 1.0
    belongs: bool = True
    """False while the viewer shows another time point or series than was analysed."""

    @property
    def shown(self) -> FiberScene | None:
        return self.moment or self.scene if self.scene and self.belongs else None

    @property
    def lit(self) -> np.ndarray:
        return NOTHING if self.moment else self.selection

    def paint(
        self, painter: QPainter, corners: tuple[np.ndarray, np.ndarray], to_screen: np.ndarray, voxels_per_pixel: float
    ) -> None:
        if (scene := self.shown) and self.fibers:
            strokes = scene.strokes(corners, voxels_per_pixel, self.coloring, self.lit)
            paint_strokes(painter, strokes, to_screen, scene.keys[self.coloring], self.thickness)
        if scene and self.junctions:
            paint_junctions(painter, *scene.junctions(corners), to_screen)

    def paint_slice(self, painter: QPainter, box: Box, to_screen: np.ndarray, voxels_per_pixel: float) -> list[str]:
        """With the marks that only the view from above has. Gives the parts of a legend."""
        if not (scene := self.shown):
            return []
        corners, legend = scene.slice_box(box), []
        if self.tissue:
            marks = TissueMarks.of(scene.result, box[0].start if box[0].stop == box[0].start + 1 else None)
            marks.paint(painter, to_screen)
            legend += ["Violet: fill"] * bool(marks.fill.any())
        if self.nuclei and scene.result.nuclei:
            paint_nuclei(painter, scene.result.nuclei, scene.frame, box, to_screen)
        self.paint(painter, corners, to_screen, voxels_per_pixel)
        legend += ["Dashed: sheet"] * (self.fibers and scene.has_sheets)
        if self.stripes:
            if found := scene.stripes(corners, voxels_per_pixel):
                paint_stripes(painter, *found, to_screen)
            else:
                legend.append("Zoom in for stripes")
        return legend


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
        self.legend: list[str] = []
        canvas.decorations.append(self._decorate)

    def set_result(self, result: Result | None) -> None:
        self._result = result
        self.queue.cancel()
        self.look = replace(self.look, scene=None, moment=None, selection=NOTHING)
        if result:
            self.queue.submit(
                "Drawing", lambda _: FiberScene(result), lambda scene: self.change(scene=scene), key="new"
            )
        else:
            self.change()

    def change(self, **changes: object) -> None:
        self.look = replace(self.look, **changes)  # type: ignore[arg-type]
        if self.look.scene and self.look.moment:
            self.look.moment.keys = self.look.scene.keys  # A colour means the same throughout the movie.
        self.refresh(self._box)
        self.look_changed.emit()

    def refresh(self, box: Box | None) -> None:
        """Draw the fibers of this part of the volume."""
        self._box, look, canvas = box, self.look, self._canvas
        if not self._result or not box:
            self._picture, self.legend = None, []
            canvas.viewport().update()
        if not look.scene or not box:
            return
        to_screen, scale = canvas.to_screen(), canvas.voxels_per_pixel
        size, ratio = canvas.size(), canvas.devicePixelRatioF()

        def draw(_: Progress) -> tuple[QImage, list[str]]:
            picture, painter = blank_picture(size, ratio)
            legend = look.paint_slice(painter, box, to_screen, scale)
            painter.end()
            return picture, legend

        self.queue.submit_latest("draw", draw, partial(self._show, canvas.box.viewRect()))

    def pick(self, point: Point) -> tuple[int, np.ndarray] | None:
        """The row of the fiber under the cursor, and its point there."""
        if self.look.moment or not (self.look.scene and self.look.fibers and self.look.belongs and self._box):
            return None
        return self.look.scene.pick(self._box, point[1], point[2], _PICK_PIXELS * self._canvas.voxels_per_pixel)

    def _show(self, area: QRectF, answer: tuple[QImage, list[str]]) -> None:
        self._picture, self.legend = (answer[0], area), answer[1]
        self._canvas.viewport().update()

    def _decorate(self, painter: QPainter, saving: bool) -> None:
        look, canvas = self.look, self._canvas
        painter.setOpacity(look.opacity)
        if saving and self._box:
            look.paint_slice(painter, self._box, canvas.to_screen(), canvas.voxels_per_pixel)
        elif self._picture:
            picture, area = self._picture
            (_, _), (_, down), (across, _), (left, top) = canvas.to_screen().tolist()
            target = QRectF(
                area.x() * across + left, area.y() * down + top, area.width() * across, area.height() * down
            )
            painter.drawImage(target, picture)
        painter.setOpacity(1)
        if self.legend and not saving:
            paint_caption(
                painter, "  ·  ".join(self.legend), canvas.width() - 10, canvas.height() - 67, from_right=True
            )
        if look.scene and look.fibers and look.belongs:
            paint_color_key(painter, canvas.size(), look.scene.keys[look.coloring])
