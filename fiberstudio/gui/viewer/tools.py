"""What the left mouse button and the keys do in the viewer."""

from PySide6.QtCore import Qt

Point = tuple[float, float, float]
"""(z, y, x) voxel indices."""


class Tool:
    hint = ""
    """Shown on the image while the tool is in use."""
    drags = False
    """The tool takes drags of the left button, which otherwise pan. The middle button always pans."""
    cursor = Qt.CursorShape.CrossCursor

    def click(self, point: Point, modifiers: Qt.KeyboardModifier) -> None:
        pass

    def double_click(self, point: Point) -> None:
        """Comes after a `click` at the same place."""

    def drag(self, point: Point, phase: str) -> None:
        """`phase` is "start", "move" or "end"."""

    def hover(self, point: Point) -> None:
        pass

    def key(self, key: int) -> bool:
        """True if the tool used the key."""
        return False

    def leave(self) -> None:
        """Another tool takes over."""
