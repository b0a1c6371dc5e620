"""The annotations of the slice on show, drawn over the image."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from fiberstudio.project.annotations import Annotations, CompleteRegion, Stroke

_COLORS = {"trace": "#ffd23f", "brush": "#80ffd23f", "background": "#704d8dff"}
_REGION = "#4be3a0"
_EVERYWHERE = QRectF(-1e6, -1e6, 2e6, 2e6)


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
        pen = QPen(QColor(_COLORS[kind]), 1.6 if kind == "trace" else 2 * radius, c=Qt.PenCapStyle.RoundCap)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        pen.setCosmetic(kind == "trace")
        drawn.append((pen, path))
    return drawn


class AnnotationLayer(QGraphicsItem):
    def __init__(self) -> None:
        super().__init__()
        self.setZValue(50)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self._paths: list[tuple[QPen, QPainterPath]] = []
        self._regions: list[CompleteRegion] = []
        self._draft: Stroke | CompleteRegion | None = None

    def show_slice(self, annotations: Annotations, z: int) -> None:
        self._paths = _paths([stroke for stroke in annotations.strokes if stroke.z == z])
        self._regions = [region for region in annotations.regions if region.z == z]
        self.update()

    def show_draft(self, draft: Stroke | CompleteRegion | None) -> None:
        """What is being drawn."""
        self._draft = draft
        self.update()

    def boundingRect(self) -> QRectF:
        return _EVERYWHERE

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for pen, path in [*self._paths, *_paths([self._draft] if isinstance(self._draft, Stroke) else [])]:
            painter.strokePath(path, pen)
        outline = QPen(QColor(_REGION), 2)
        outline.setCosmetic(True)
        painter.setPen(outline)
        for each in [*self._regions, *([self._draft] if isinstance(self._draft, CompleteRegion) else [])]:
            painter.drawRect(QRectF(each.left - 0.5, each.top - 0.5, each.right - each.left, each.bottom - each.top))
