"""Tools that select and correct fibers."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from fiberstudio.core.edits import Delete, Draw, Join, Split
from fiberstudio.core.geometry import nearest_places
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.tools import Point, Tool
from fiberstudio.gui.viewer.viewer import SliceViewer

_ADDING = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier
_FREEHAND_PIXELS = 5


class StateTool(Tool):
    def __init__(self, state: State, viewer: SliceViewer) -> None:
        self.state, self.viewer = state, viewer

    def pick(self, point: Point) -> tuple[int, np.ndarray] | None:
        """The row of the fiber under the cursor, and its point there."""
        scene = self.viewer.fibers.look.scene
        return self.viewer.fibers.pick(point) if scene and scene.result is self.state.analysis else None


def traced_ids(state: State, rows: np.ndarray | list[int]) -> list[int]:
    """A region may cut one traced fiber into several rows. A correction is made to the whole of it."""
    return state.analysis.fibers["traced_id"].gather(rows).to_list() if state.analysis else []


class SelectTool(StateTool):
    cursor = Qt.CursorShape.ArrowCursor

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        found = self.pick(point)
        rows = [found[0]] if found else []
        self.state.select(np.setxor1d(self.state.selection, rows) if modifiers & _ADDING else rows)
        self.viewer.move_crosshair(*point[1:])


class DeleteTool(StateTool):
    hint = "Click a fiber to delete it, or a region's outline to remove the region."

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        regions, reach = self.state.recipe.regions, 4 * self.viewer.canvas.voxels_per_pixel
        for region in regions:
            corners = np.array(region.points)
            places = nearest_places(corners, np.roll(corners, 1, axis=0), np.array(point[1:]), np.ones(2))
            if np.linalg.norm(places - point[1:], axis=1).min() <= reach:
                others = tuple(other for other in regions if other is not region)
                self.state.change_undoably("Remove Region", "regions", others)
                return
        if found := self.pick(point):
            self.state.correct(Delete(fibers=tuple(traced_ids(self.state, [found[0]]))))


class SplitTool(StateTool):
    hint = "Click a fiber where it should be cut in two."

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        if found := self.pick(point):
            self.state.correct(Split(fiber=traced_ids(self.state, [found[0]])[0], at=tuple(found[1].tolist())))


class JoinTool(StateTool):
    hint = "Click two fibers. Their nearest ends are joined."

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        found, chosen = self.pick(point), self.state.selection
        if found and len(chosen) == 1 and chosen[0] != found[0]:
            first, second = traced_ids(self.state, [int(chosen[0]), found[0]])
            self.state.correct(Join(fibers=(first, second)))
        else:
            self.state.select([found[0]] if found else [])


class SketchTool(StateTool):
    """Gathers a line from clicks or from one drag, and hands it to `finish`."""

    drags = True
    least_points = 2
    closed = False
    color = "#ffffff"

    def __init__(self, state: State, viewer: SliceViewer) -> None:
        super().__init__(state, viewer)
        self.points: list[Point] = []
        self.is_dragged = False
        self._line = pg.PlotCurveItem(pen=pg.mkPen(self.color, width=2), antialias=True)
        viewer.add_overlay(self._line)

    def finish(self, points: list[Point]) -> None:
        raise NotImplementedError

    def shaped(self, points: list[Point]) -> list[Point]:
        """What the gathered points stand for."""
        return points

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        if self.closed and len(self.points) >= self.least_points and self._is_near(self.points[0], point):
            self.end()
        elif not self.points or not self._is_near(self.points[-1], point):
            self.points.append(point)
            self.hover(point)

    def double_click(self, point: Point) -> None:
        self.end()

    def drag(self, point: Point, phase: str) -> None:
        if phase == "start":
            self.is_dragged = not self.points
        if not self.is_dragged:  # A click that slipped must not end the line.
            if phase == "end":
                self.click(point, Qt.KeyboardModifier.NoModifier)
        elif not self.points or not self._is_near(self.points[-1], point):
            self.points.append(point)
        self.hover(point)
        if phase == "end" and self.is_dragged:
            if len(self.points) > 3 or self._spans_far(point):
                self.end()
            self.is_dragged = False

    def hover(self, point: Point) -> None:
        line = np.array(
            [*self.shaped([*self.points, point]), *self.points[: self.closed]] if self.points else []
        ).reshape(-1, 3)
        self._line.setData(line[:, 2], line[:, 1])

    def key(self, key: int) -> bool:
        if not self.points:
            return False
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.end()
        elif key == Qt.Key.Key_Backspace:
            self.hover(self.points.pop())
        elif key == Qt.Key.Key_Escape:
            self.leave()
        else:
            return False
        return True

    def end(self) -> None:
        if len(points := self.shaped(self.points)) >= self.least_points:
            self.leave()
            self.finish([(z, round(y, 2), round(x, 2)) for z, y, x in points])

    def leave(self) -> None:
        self.points = []
        self._line.setData([], [])

    def _spans_far(self, point: Point) -> bool:
        """A quick drag gives few points."""
        reach = 4 * _FREEHAND_PIXELS * self.viewer.canvas.voxels_per_pixel
        return bool(np.linalg.norm(np.subtract(point, self.points[0])[1:]) > reach)

    def _is_near(self, one: Point, other: Point) -> bool:
        reach = _FREEHAND_PIXELS * self.viewer.canvas.voxels_per_pixel
        return one[0] == other[0] and np.hypot(one[1] - other[1], one[2] - other[2]) <= reach


class DrawTool(SketchTool):
    hint = "Click along a fiber and double-click to end, or drag. The arrow keys change slice on the way."

    def finish(self, points: list[Point]) -> None:
        self.state.correct(Draw(points=tuple(points)))
