"""The strip of tools beside the image."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QToolButton

from fiberstudio.core.edits import Delete
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.fiber_tools import DeleteTool, DrawTool, JoinTool, SelectTool, SplitTool, traced_ids
from fiberstudio.gui.viewer.nucleus_tool import NucleusTool
from fiberstudio.gui.viewer.region_tools import AxisTool, ExcludeTool, IncludeTool, NameTool, RegionMarks
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import STRETCH, column, row, rule, tool_button
from fiberstudio.gui.wording import tooltip

_TOOLS = {
    "select": (SelectTool, "cursor-default-outline", "Select a fiber, or drag to pan", "V"),
    "delete": (DeleteTool, "eraser", "Delete a fiber", "E"),
    "split": (SplitTool, "content-cut", "Split a fiber", "S"),
    "join": (JoinTool, "link-variant", "Join two fibers", "J"),
    "draw": (DrawTool, "draw", "Draw a fiber", "D"),
    "nucleus": (NucleusTool, "circle-edit-outline", "Delete or add a nucleus", "U"),
    "include": (IncludeTool, "shape-polygon-plus", "Draw a region to measure", "I"),
    "exclude": (ExcludeTool, "selection-remove", "Draw a region to leave out", "X"),
    "name": (NameTool, "label-outline", "Name a region, to measure it apart", "N"),
    "axis": (AxisTool, "arrow-top-right-bottom-left", "Set the tissue's axis with two clicks", "T"),
}
_CORRECTING = ("delete", "split", "join", "draw", "nucleus")


class Toolbox(QFrame):
    def __init__(self, state: State, viewer: SliceViewer, *, upright: bool = True) -> None:
        super().__init__()
        self.setProperty("role", "panel")
        self._state, self._viewer = state, viewer
        self.marks = RegionMarks(state, viewer)
        self.tools = {name: kind(state, viewer) for name, (kind, *_) in _TOOLS.items()}
        self.buttons: dict[str, QToolButton] = {
            name: tool_button(f"mdi6.{icon}", f"{tip} ({key})", partial(self.choose, name), checkable=True)
            for name, (_, icon, tip, key) in _TOOLS.items()
        }
        for name, made in self.buttons.items():
            made.setToolTip(tooltip(f"{made.toolTip()}\n{self.tools[name].hint}".strip()))
        buttons, split = list(self.buttons.values()), 1 + len(_CORRECTING)
        items = (
            buttons[0],
            rule(upright=not upright),
            *buttons[1:split],
            rule(upright=not upright),
            *buttons[split:],
            STRETCH,
        )
        self.setLayout(column(*items, margin=4, spacing=2) if upright else row(*items, spacing=3))
        viewer.tool_changed.connect(self._show_tool)
        viewer.canvas.key_pressed.connect(self._use_key)
        state.volume_changed.connect(self._put_down)
        for signal in (state.project_changed, state.volume_changed, state.analysis_changed, viewer.time_changed):
            signal.connect(self._enable)
        self.choose("select")
        self._enable()

    def choose(self, name: str) -> None:
        if name != "select":
            self._viewer.view3d_button.setChecked(False)
        self._viewer.set_tool(self.tools[name])
        self._viewer.canvas.setFocus()

    def delete_selected(self) -> None:
        if ids := traced_ids(self._state, self._state.selection):
            self._state.correct(Delete(fibers=tuple(sorted(set(ids)))))

    def _put_down(self) -> None:
        if self._viewer.canvas.tool in self.tools.values():
            self._viewer.set_tool(self.tools["select"])

    def _show_tool(self) -> None:
        if self._viewer.canvas.tool is None:
            self._viewer.set_tool(self.tools["select"])
        for name, button in self.buttons.items():
            button.setChecked(self.tools[name] is self._viewer.canvas.tool)

    def _enable(self) -> None:
        state = self._state
        result = None if state.preview_box else state.analysis
        can_correct = result is not None and self._viewer.time + 1 == result.tracing.run.recipe.time
        has_nuclei = result is not None and result.nuclei is not None
        self.buttons["nucleus"].setVisible(has_nuclei)
        for name, button in self.buttons.items():
            is_usable = name not in _CORRECTING or (can_correct and (has_nuclei or name != "nucleus"))
            button.setEnabled(state.volume is not None and is_usable)
            if button.isChecked() and not button.isEnabled() and name != "select":
                self._put_down()
        self.marks.refresh()

    def _use_key(self, key: int) -> None:
        if key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_selected()
        elif key == Qt.Key.Key_Escape:
            self._state.select([])
            self.choose("select")
        for name, (*_, letter) in _TOOLS.items():
            if key == ord(letter):
                self.buttons[name].click()
