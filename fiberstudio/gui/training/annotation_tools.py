"""The mouse tools of the Annotate panel."""

from typing import Literal, Protocol

from PySide6.QtCore import Qt

from fiberstudio.gui.training.annotation_layer import AnnotationLayer
from fiberstudio.gui.viewer.tools import Point, Tool
from fiberstudio.project.annotations import Annotations, CompleteRegion, Stroke

_SMALLEST_REGION = 8


class Panel(Protocol):
    """What the tools need of the panel that owns them."""

    annotations: Annotations
    layer: AnnotationLayer

    @property
    def radius(self) -> float: ...

    @property
    def plane_shape(self) -> tuple[int, int]: ...

    def change(self, text: str, annotations: Annotations) -> None: ...

    def add_trace(self, stroke: Stroke) -> None: ...


class _StrokeTool(Tool):
    drags = True
    kind: Literal["trace", "brush", "background"] = "trace"

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.points: list[Point] = []

    def stroke(self, points: list[Point]) -> Stroke:
        flat = tuple((round(y, 2), round(x, 2)) for _, y, x in points)
        radius = 0.5 if self.kind == "trace" else self.panel.radius
        return Stroke(kind=self.kind, z=round(points[0][0]), points=flat * (2 if len(flat) == 1 else 1), radius=radius)

    def drag(self, point: Point, phase: str) -> None:
        self.points.append(point)
        self.hover(point)
        if phase == "end":
            self.finish()

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        self.drag(point, "end")

    def hover(self, point: Point) -> None:
        self.panel.layer.show_draft(self.stroke([*self.points, point]))

    def finish(self) -> None:
        points = self.points
        self.leave()
        if len(set(points)) > (self.kind == "trace"):
            self.apply(self.stroke(points))

    def apply(self, stroke: Stroke) -> None:
        self.panel.change("Mark", self.panel.annotations.with_strokes([stroke]))

    def leave(self) -> None:
        self.points = []
        self.panel.layer.show_draft(None)


class Trace(_StrokeTool):
    hint = "Drag along a fiber's middle, or click points on it and double-click the last. Esc cancels."

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        self.drag(point, "move")

    def double_click(self, point: Point) -> None:
        self.finish()

    def apply(self, stroke: Stroke) -> None:
        self.panel.add_trace(stroke)

    def key(self, key: int) -> bool:
        actions = {Qt.Key.Key_Return: self.finish, Qt.Key.Key_Enter: self.finish, Qt.Key.Key_Escape: self.leave}
        action = actions.get(key) if self.points else None  # type: ignore[call-overload]
        if action:
            action()
        return action is not None


class Brush(_StrokeTool):
    hint = "Paint over fibers. Their centerlines are what the model learns."
    kind = "brush"


class Background(_StrokeTool):
    hint = "Paint over what is no fiber. On muscle, it rules out the sheet there."
    kind = "background"


class Eraser(_StrokeTool):
    hint = "Drag over marks to remove them."
    kind = "background"

    def apply(self, stroke: Stroke) -> None:
        self.panel.change("Erase", self.panel.annotations.erased(stroke))


class Region(Tool):
    hint = "Drag a rectangle in which you mark every fiber. Double-click one to remove it."
    drags = True

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self._corner: Point = (0, 0, 0)

    def drag(self, point: Point, phase: str) -> None:
        if phase == "start":
            self._corner = point
        (top, bottom), (left, right) = (
            sorted(min(max(round(at + 0.5), 0), size) for at in pair)
            for *pair, size in zip(self._corner[1:], point[1:], self.panel.plane_shape, strict=True)
        )
        region = CompleteRegion(z=round(self._corner[0]), top=top, left=left, bottom=bottom, right=right)
        self.panel.layer.show_draft(None if phase == "end" else region)
        if phase == "end" and min(bottom - top, right - left) >= _SMALLEST_REGION:
            self.panel.change("Mark as Complete", self.panel.annotations.with_region(region))

    def double_click(self, point: Point) -> None:
        self.panel.change("Remove Region", self.panel.annotations.without_regions_at(round(point[0]), *point[1:]))

    def leave(self) -> None:
        self.panel.layer.show_draft(None)
