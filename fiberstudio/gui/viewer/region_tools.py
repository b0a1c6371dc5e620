"""Drawing the regions to measure and the tissue's axis, and showing them over the image."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from fiberstudio.core.recipe import Region
from fiberstudio.gui import dialogs
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.fiber_tools import SketchTool, StateTool
from fiberstudio.gui.viewer.painting import INK, paint_caption
from fiberstudio.gui.viewer.tools import Point
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.wording import quantity

_STRAIGHT = 0.15
"""A drag is straight if it strays from the line between its ends by less than this share of their distance."""
_INCLUDED, _EXCLUDED, _AXIS = "#6fe39a", "#ff7a70", "#ffd666"


class IncludeTool(SketchTool):
    hint = "The area to measure: drag from corner to corner, drag around it, or click its corners and double-click."
    least_points, closed, color, exclude = 3, True, _INCLUDED, False

    def shaped(self, points: list[Point]) -> list[Point]:
        """A drag from corner to corner encloses next to nothing, and means the rectangle."""
        if not self.is_dragged or len(points) < 2:
            return points
        (z, top, left), (_, bottom, right) = points[0], points[-1]
        offsets, diagonal = np.array(points)[:, 1:] - (top, left), np.array([bottom - top, right - left])
        strays = np.abs(offsets @ (diagonal[1], -diagonal[0])).max()
        if strays < _STRAIGHT * (diagonal @ diagonal) and diagonal.all():
            return [points[0], (z, top, right), points[-1], (z, bottom, left)]
        return points

    def finish(self, points: list[Point]) -> None:
        region = Region(points=tuple(point[1:] for point in points), exclude=self.exclude)
        self.state.change_undoably("Draw Region", "regions", (*self.state.recipe.regions, region))


class ExcludeTool(IncludeTool):
    hint = "An area to leave out: drag from corner to corner, drag around it, or click its corners and double-click."
    color, exclude = _EXCLUDED, True


class NameTool(StateTool):
    hint = "Click inside a region to name it. Regions of different names are also measured apart."

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        regions, project = self.state.recipe.regions, self.state.project
        outlines = {region: QPolygonF([QPointF(*corner) for corner in region.points]) for region in regions}
        hit = [
            r
            for r in regions
            if not r.exclude and outlines[r].containsPoint(QPointF(*point[1:]), Qt.FillRule.OddEvenFill)
        ]
        if not hit:
            return
        smallest = min(hit, key=lambda region: float(np.ptp(region.points, axis=0).prod()))
        used = [region.name for entry in project.volumes for region in project.recipe_for(entry.id).regions]
        name = dialogs.ask_text(self.viewer, "The region's name:", [*used, "centre", "edge"], smallest.name)
        if name is not None:
            named = tuple(r.model_copy(update={"name": name}) if r is smallest else r for r in regions)
            self.state.change_undoably("Name Region", "regions", named)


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
    """The recipe's regions, the tissue's axis, and the outline of a preview."""

    def __init__(self, state: State, viewer: SliceViewer) -> None:
        self._state, self._canvas, self._fibers, self._recipe = state, viewer.canvas, viewer.fibers, state.recipe
        self._viewer = viewer
        self._canvas.decorations.append(self._paint)

    @property
    def axis(self) -> float | None:
        """The one that was set, or else the one from the outline while that is on show."""
        look = self._fibers.look
        if self._recipe.axis_angle is None and look.scene and look.tissue and look.belongs:
            return look.scene.result.summary.get("axis_angle_deg")
        return self._recipe.axis_angle

    def refresh(self) -> None:
        self._recipe = self._state.recipe
        self._canvas.viewport().update()

    def _on_screen(self, points_yx: object) -> list[QPointF]:
        to_screen = self._canvas.to_screen()
        return [QPointF(x, y) for x, y in (np.array(points_yx) @ to_screen[1:3] + to_screen[3]).tolist()]

    def _paint_axis(self, painter: QPainter, angle: float) -> None:
        """One that the user set stays in view. The outline's own lies on the tissue."""
        middle, reach = QRectF(self._canvas.rect()).center(), 0.3 * min(self._canvas.width(), self._canvas.height())
        if self._recipe.axis_angle is None and (scene := self._fibers.look.scene):
            (middle,) = self._on_screen([scene.middle[1:]])
        ends = [middle + QLineF.fromPolar(reach, angle + turn).p2() for turn in (0, 180)]
        barbs = [
            QLineF.fromPolar(10, angle + turn + side).translated(end)
            for end, turn in zip(ends, (180, 0), strict=True)
            for side in (-25, 25)
        ]
        for color, width in (("black", 3.4), (_AXIS, 1.4)):
            painter.setPen(QPen(QColor(color), width))
            painter.drawLines([QLineF(*ends), *barbs])
        paint_caption(painter, f"Axis {quantity(angle, 'deg')}", ends[0].x() + 6, ends[0].y() - 10)

    def _paint(self, painter: QPainter, saving: bool) -> None:
        is_stack, shown = self._state.frame and self._state.frame.shape[0] > 1, self._viewer.z + 1
        for region in self._recipe.regions:
            if is_stack and not (region.first_slice or 1) <= shown <= (region.last_slice or shown):
                continue
            color = QColor(_EXCLUDED if region.exclude else _INCLUDED)
            painter.setPen(QPen(color, 1.6))
            color.setAlpha(45 * region.exclude)
            painter.setBrush(color)
            painter.drawPolygon(outline := QPolygonF(self._on_screen(region.points)))
            if region.name:
                paint_caption(painter, region.name, outline.boundingRect().left() + 4, outline.boundingRect().top() + 4)
        if (angle := self.axis) is not None:
            self._paint_axis(painter, angle)
        if box := self._state.preview_box:
            corners = self._on_screen(
                [(box[1].start - 0.5, box[2].start - 0.5), (box[1].stop - 0.5, box[2].stop - 0.5)]
            )
            painter.setPen(QPen(INK, 1.2, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(QRectF(*corners))
