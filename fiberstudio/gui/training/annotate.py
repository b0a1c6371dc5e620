"""The Annotate panel: marking fibers and complete regions in the viewer, to train on."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent, QUndoCommand
from PySide6.QtWidgets import QGridLayout, QPushButton, QSlider, QWidget

from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.core.progress import Progress
from fiberstudio.gui import dialogs
from fiberstudio.gui.state import State
from fiberstudio.gui.training import annotation_tools as tools
from fiberstudio.gui.training.annotation_layer import AnnotationLayer
from fiberstudio.gui.training.teaching import TeachBox
from fiberstudio.gui.training.unsure import UnsureBox, show_box
from fiberstudio.gui.viewer.tools import Tool
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import STRETCH, button, check_box, column, label, link, panel, row, scrolled
from fiberstudio.gui.wording import count
from fiberstudio.project.annotations import (
    Annotations,
    Stroke,
    annotation_key,
    load_annotations,
    marked_channels,
    save_annotations,
)

_USUAL_WIDTH, _LEAST_WIDTH = 4.0, 3.0
"""Of fibers, in pixels."""
_ROIS = "Fiji ROIs (*.zip *.roi)"
_TOOLS: list[tuple[str, str, Callable[["AnnotatePanel"], Tool]]] = [
    ("Region", "mdi6.select", tools.Region),
    ("Trace", "mdi6.vector-polyline", tools.Trace),
    ("Brush", "mdi6.brush", tools.Brush),
    ("Erase", "mdi6.eraser", tools.Eraser),
    ("No Fiber", "mdi6.cancel", tools.Background),
]


class _Change(QUndoCommand):
    def __init__(self, text: str, save: Callable[[Annotations], None], before: Annotations, after: Annotations) -> None:
        super().__init__(text)
        self._save, self._before, self._after = save, before, after

    def redo(self) -> None:
        self._save(self._after)

    def undo(self) -> None:
        self._save(self._before)


class AnnotatePanel(QWidget):
    def __init__(self, state: State, viewer: SliceViewer, train: Callable[[], None]) -> None:
        super().__init__()
        self._state, self._viewer = state, viewer
        self.annotations, self.layer = Annotations(), AnnotationLayer(viewer.canvas)
        self._key: str | None = None
        self._former_key: str | None = None
        self._channel = viewer.channel
        self._tools = {name: make(self) for name, _, make in _TOOLS}
        self.buttons: dict[str, QPushButton] = {}
        for name, icon, _ in _TOOLS:
            self.buttons[name] = button(name, partial(self._choose_tool, name), icon, tip=self._tools[name].hint)
            self.buttons[name].setCheckable(True)
        self.width_slider = QSlider(Qt.Orientation.Horizontal)
        self.width_slider.setAccessibleName("Brush width")
        self.width_slider.setRange(2, 60)
        self.width_slider.setValue(6)
        self.fill = button(
            "Start from the Model's Fibers", self._fill, "mdi6.auto-fix", tip="In this slice's unmarked regions"
        )
        self.snap = check_box("Snap traces to the fiber", checked=True)
        self.teaching = TeachBox(state, viewer, self.layer)
        self.unsure = UnsureBox(state, viewer, self.layer)
        self.train = button("Train on These…", train, tip="For longer, with all settings")
        self.import_marks = link("Import Fiji ROIs…", self._import, "Lines become traces, and rectangles regions")
        self.export_marks = link("Export…", self._export, "The marks of this channel, for Fiji's ROI Manager")
        self.tally = label(role="muted", wrap=True)
        self.next = link("Go to the next region", self._next_region)
        self._visited = -1
        self._lay_out()
        viewer.view_changed.connect(self._view_changed)
        viewer.z_changed.connect(self._slice_changed)
        viewer.tool_changed.connect(self._show_tool)
        state.project_changed.connect(self._load)
        state.volume_changed.connect(self._load)
        self._load()

    @property
    def radius(self) -> float:
        return self.width_slider.value() / 2

    @property
    def plane_shape(self) -> tuple[int, int]:
        return self._state.volume.shape[1:] if self._state.volume else (0, 0)

    def change(self, text: str, annotations: Annotations) -> None:
        state = self._state
        if self._viewer.projected or self._viewer.time != state.recipe.time - 1:
            state.say("Marks belong to one slice of the time point that is analysed. Show that first.", "warning")
        elif self._key and annotations != self.annotations:
            save = partial(save_annotations, state.project, self._key, former_key=self._former_key)
            state.undo.push(_Change(text, save, self.annotations, annotations))

    def add_trace(self, stroke: Stroke) -> None:
        state, viewer, key = self._state, self._viewer, self._key
        volume, frame, channel, time = state.volume, state.frame, viewer.channel, viewer.time
        found = state.analysis.tracing.run.estimates if state.analysis else None
        known = state.recipe.fiber_width or (found and found.fiber_width)

        def add(trace: Stroke) -> None:
            if key == self._key:
                self.change("Mark", self.annotations.with_strokes([trace]))

        if not (self.snap.isChecked() and volume and frame):
            add(stroke)
            return
        width = max(known / frame.voxel[2] if known else _USUAL_WIDTH, _LEAST_WIDTH)

        def work(_: Progress) -> Stroke:
            from fiberstudio.workflows.training.snapping import snapped

            return snapped(stroke, volume, channel, time, width, is_dark=bool(found and found.fibers_are_dark))

        state.quick.submit("Snapping a trace", work, add)

    def showEvent(self, event: QShowEvent) -> None:
        self.layer.set_visible(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self.layer.set_visible(False)
        if self._viewer.canvas.tool in self._tools.values():
            self._viewer.set_tool(None)

    def _lay_out(self) -> None:
        grid = QGridLayout()
        for place, name in enumerate(["Trace", "Brush", "Erase", "No Fiber"]):
            grid.addWidget(self.buttons[name], *divmod(place, 2))
        steps = column(
            label("Correct, then teach", "heading"),
            label("Delete false fibers with the eraser beside the image, and mark missed ones.", "muted", wrap=True),
            grid,
            row(label("Brush width", "muted"), self.width_slider),
            self.snap,
            self.unsure,
            self.teaching,
            label("Or mark a whole region", "heading"),
            label(
                "Mark every fiber in it. Training takes what you leave unmarked there as no fiber.", "muted", wrap=True
            ),
            self.buttons["Region"],
            self.fill,
            self.next,
            self.train,
            self.tally,
            row(self.import_marks, self.export_marks, STRETCH),
            STRETCH,
            margin=12,
        )
        self.setLayout(column(scrolled(panel(steps))))

    def _load(self) -> None:
        state = self._state
        self._channel, self._key, self._former_key = self._viewer.channel, None, None
        try:
            if state.entry and state.volume:
                self._key = annotation_key(state.project, state.entry.id, self._channel + 1)
                marked = marked_channels(state.project, state.entry.id)
                if None in marked and self._channel == state.channel and self._channel + 1 not in marked:
                    self._former_key = annotation_key(state.project, state.entry.id)
            key = self._former_key or self._key
            self.annotations = load_annotations(state.project, key) if key else Annotations()
        except FiberStudioError as error:
            self._key, self.annotations = None, Annotations()
            state.complain(describe(error))
        regions, strokes = self.annotations.regions, self.annotations.strokes
        for each in (self.fill, self.import_marks, *self.buttons.values()):
            each.setEnabled(self._key is not None)
        self.export_marks.setEnabled(bool(regions or strokes))
        self.next.setVisible(bool(regions))
        self.tally.setText(f"This channel has {count(len(regions), 'region')} and {count(len(strokes), 'mark')}.")
        self.layer.show_slice(self.annotations, self._viewer.z)

    def _view_changed(self) -> None:
        if self._viewer.channel != self._channel:
            self._load()

    def _import(self) -> None:
        volume, key, z = self._state.volume, self._key, self._viewer.z
        if not (volume and (path := dialogs.open_file(self, "Import marks", _ROIS))):
            return

        def work(_: Progress) -> Annotations:
            from fiberstudio.project.annotation_rois import read_marks

            return read_marks(path, volume.shape, z)

        def done(marks: Annotations) -> None:
            if key == self._key:
                self.change("Import Marks", self.annotations.with_marks(marks))

        self._state.quick.submit("Importing marks", work, done)

    def _export(self) -> None:
        marks = self.annotations
        if not (path := dialogs.save_file(self, "Export marks", "marks.zip", "Fiji ROIs (*.zip)")):
            return

        def work(_: Progress) -> None:
            from fiberstudio.project.annotation_rois import write_marks

            write_marks(marks, path)

        self._state.quick.submit("Exporting marks", work, lambda _: self._state.say(f"Wrote {path}.", "success"))

    def _slice_changed(self, z: int) -> None:
        if (tool := self._viewer.canvas.tool) and tool in self._tools.values():
            tool.leave()
        self.layer.show_slice(self.annotations, z)

    def _choose_tool(self, name: str) -> None:
        self._viewer.set_tool(self._tools[name] if self.buttons[name].isChecked() else None)
        self._viewer.canvas.setFocus()

    def _show_tool(self) -> None:
        for name, tool in self._tools.items():
            self.buttons[name].setChecked(self._viewer.canvas.tool is tool)

    def _next_region(self) -> None:
        self._visited = (self._visited + 1) % len(self.annotations.regions)
        show_box(self._viewer, self.annotations.regions[self._visited].box, 1.15)

    def _fill(self) -> None:
        state, key, entry = self._state, self._key, self._state.entry
        regions = [region for region in self.annotations.unmarked_regions() if region.z == self._viewer.z]
        if not (regions and entry):
            state.say("Draw a region in this slice first. Regions that have marks already are left as they are.")
            return
        # A result on show has the user's corrections.
        result = state.analysis.tracing if state.analysis and not state.preview_box else None
        project, recipe = state.project, state.recipe.changed(channel=self._channel + 1)
        shown = result.network if result and result.run.estimates.channel == recipe.channel else None

        def work(progress: Progress) -> list[Stroke]:
            from fiberstudio.project.relink import locate
            from fiberstudio.workflows.training.suggestions import suggested_strokes

            return suggested_strokes(
                shown if shown is not None else locate(project, entry.id), recipe, regions, progress
            )

        def done(strokes: list[Stroke]) -> None:
            if key == self._key:
                self.change("Start from the Model's Fibers", self.annotations.with_strokes(strokes))
                state.say(
                    f"Added {count(len(strokes), 'fiber')}. Erase the wrong ones, and trace those that are missing."
                )

        state.jobs.submit("Finding fibers to start from", work, done, key="suggest")
