"""Drawing the regions to measure and the tissue's axis, and showing them over the image."""

import math

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from fiberstudio.core.recipe import Region
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.canvas import Canvas
from fiberstudio.gui.viewer.fiber_tools import SketchTool
from fiberstudio.gui.viewer.painting import INK, paint_caption
from fiberstudio.gui.viewer.tools import Point
from fiberstudio.gui.wording import quantity

_INCLUDED, _EXCLUDED, _AXIS = "#6fe39a", "#ff7a70", "#ffd666"


class IncludeTool(SketchTool):
    hint = "Outline the area to measure: click its corners and double-click to end, or drag around it."
    least_points, closed, color, exclude = 3, True, _INCLUDED, False

    def finish(self, points: list[Point]) -> None:
        region = Region(points=tuple(point[1:] for point in points), exclude=self.exclude)
        self.state.change_undoably("Draw Region", "regions", (*self.state.recipe.regions, region))


class ExcludeTool(IncludeTool):
    hint = "Outline an area to leave out: click its corners and double-click to end, or drag around it."
    color, exclude = _EXCLUDED, True


class AxisTool(SketchTool):
    hint = "Click two points along the tissue's long axis, such as its two pillars."
    color, drags = _AXIS, False

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        super().click((0.0, *point[1:]), modifiers)
        self.end()

    def finish(self, points: list[Point]) -> None:
        from fiberstudio.metrics.regions import axis_between

        if frame := self.state.frame:
            angle = round(axis_between(points[0][1:], points[1][1:], frame), 2)
            self.state.change_undoably("Set Tissue Axis", "axis_angle", angle)


class RegionMarks:
    """The recipe's regions and axis, and the outline of a preview."""

    def __init__(self, state: State, canvas: Canvas) -> None:
        self._state, self._canvas, self._recipe = state, canvas, state.recipe
        canvas.decorations.append(self._paint)

    def refresh(self) -> None:
        self._recipe = self._state.recipe
        self._canvas.viewport().update()

    def _on_screen(self, points_yx: object) -> list[QPointF]:
        to_screen = self._canvas.to_screen()
        return [QPointF(x, y) for x, y in (np.array(points_yx) @ to_screen[1:3] + to_screen[3]).tolist()]

    def _paint(self, painter: QPainter, saving: bool) -> None:
        for region in self._recipe.regions:
            color = QColor(_EXCLUDED if region.exclude else _INCLUDED)
            painter.setPen(QPen(color, 1.6))
            color.setAlpha(45 * region.exclude)
            painter.setBrush(color)
            painter.drawPolygon(QPolygonF(self._on_screen(region.points)))
        if (angle := self._recipe.axis_angle) is not None:
            middle, reach = QRectF(self._canvas.rect()).center(), 0.4 * min(self._canvas.width(), self._canvas.height())
            arm = QPointF(math.cos(math.radians(angle)), -math.sin(math.radians(angle))) * reach
            painter.setPen(QPen(QColor(_AXIS), 1.8, Qt.PenStyle.DashLine))
            painter.drawLine(QLineF(middle - arm, middle + arm))
            paint_caption(painter, f"Axis {quantity(angle, 'deg')}", (middle + arm).x() + 4, (middle + arm).y() - 10)
        if box := self._state.preview_box:
            corners = self._on_screen(
                [(box[1].start - 0.5, box[2].start - 0.5), (box[1].stop - 0.5, box[2].stop - 0.5)]
            )
            painter.setPen(QPen(INK, 1.2, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(QRectF(*corners))
