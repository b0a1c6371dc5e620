"""The annotations of the slice on show, drawn over the image."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from fiberstudio.core.tiles import Box
from fiberstudio.gui.viewer.canvas import Canvas
from fiberstudio.project.annotations import Annotations, CompleteRegion, Stroke

if TYPE_CHECKING:
    from fiberstudio.workflows.training.teach import Changes

_COLORS = {"trace": "#ffd23f", "brush": "#80ffd23f", "background": "#704d8dff"}
_REGION = "#4be3a0"
_CHANGES = {"same": ("white", 3), "gained": ("#2fa8ff", 4), "lost": ("#ff8a1c", 4)}


def _paths(strokes: Sequence[Stroke]) -> list[tuple[QPen, QPainterPath]]:
    """One path for each kind and width, since Qt draws few long paths faster than many short ones."""
    paths: dict[tuple[str, float], QPainterPath] = {}
    for stroke in strokes:
        path = paths.setdefault((stroke.kind, stroke.radius), QPainterPath())
        (y, x), *rest = stroke.points
        path.moveTo(x, y)
        for y, x in rest:
            path.lineTo(x + 1e-3, y)  # Qt leaves out a line of no length, which is a dab.
    drawn = []
    for (kind, radius), path in paths.items():
        pen = QPen(QColor(_COLORS[kind]), 2 if kind == "trace" else 2 * radius, c=Qt.PenCapStyle.RoundCap)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        pen.setCosmetic(kind == "trace")
        drawn.append((pen, path))
    return drawn


class AnnotationLayer:
    """Painted after the result's fibers, so that these never hide a mark."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas, self._is_shown = canvas, False
        self._paths: list[tuple[QPen, QPainterPath]] = []
        self._regions: list[CompleteRegion] = []
        self._draft: Stroke | CompleteRegion | None = None
        self._dots: list[tuple[QPen, QPolygonF]] = []
        self._dots_z = 0
        self._place: Box | None = None
        canvas.decorations.append(self._paint)

    def set_visible(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._canvas.viewport().update()

    def show_slice(self, annotations: Annotations, z: int) -> None:
        self._paths = _paths([stroke for stroke in annotations.strokes if stroke.z == z])
        self._regions = [region for region in annotations.regions if region.z == z]
        self._canvas.viewport().update()

    def show_draft(self, draft: Stroke | CompleteRegion | None) -> None:
        """What is being drawn."""
        self._draft = draft
        self._canvas.viewport().update()

    def show_changes(self, changes: "Changes | None") -> None:
        """What a new model finds otherwise than the old. It takes the place of the marks in its slice."""
        self._dots, self._dots_z = [], changes.box[0].start if changes else 0
        for name, (color, width) in _CHANGES.items() if changes else ():
            pen = QPen(QColor(color), width, c=Qt.PenCapStyle.RoundCap)
            pen.setCosmetic(True)
            self._dots.append((pen, QPolygonF([QPointF(x, y) for y, x in getattr(changes, name).tolist()])))
        self._canvas.viewport().update()

    def show_place(self, place: Box | None) -> None:
        """The one that is suggested for a look."""
        self._place = place
        self._canvas.viewport().update()

    def _paint(self, painter: QPainter, saving: bool) -> None:
        if not self._is_shown:
            return
        (_, _), (_, down), (across, _), (left, top) = self._canvas.to_screen().tolist()
        painter.save()
        painter.setTransform(QTransform(across, 0, 0, down, left, top), combine=True)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        if self._dots and self._dots_z == self._canvas.z:
            for pen, points in self._dots:
                painter.setPen(pen)
                painter.drawPoints(points)
        else:
            self._paint_marks(painter)
        if self._place and self._place[0].start == self._canvas.z and not saving:
            _, y, x = self._place
            outline = QPen(QColor("white"), 2)
            outline.setCosmetic(True)
            painter.setPen(outline)
            painter.drawRect(QRectF(x.start - 0.5, y.start - 0.5, x.stop - x.start, y.stop - y.start))
        painter.restore()

    def _paint_marks(self, painter: QPainter) -> None:
        for pen, path in [*self._paths, *_paths([self._draft] if isinstance(self._draft, Stroke) else [])]:
            if pen.isCosmetic():  # A dark edge sets a trace off from a fiber of the same colour.
                edge = QPen(pen)
                edge.setColor(QColor("black"))
                edge.setWidthF(pen.widthF() + 2)
                painter.strokePath(path, edge)
            painter.strokePath(path, pen)
        outline = QPen(QColor(_REGION), 2)
        outline.setCosmetic(True)
        painter.setPen(outline)
        for each in [*self._regions, *([self._draft] if isinstance(self._draft, CompleteRegion) else [])]:
            painter.drawRect(QRectF(each.left - 0.5, each.top - 0.5, each.right - each.left, each.bottom - each.top))
