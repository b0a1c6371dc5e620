"""The switches above the image, and what keeps the viewer's layers in line with the state."""

from typing import TYPE_CHECKING, Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QSlider, QWidget

from fiberstudio.core.recipe import Recipe, changed_settings
from fiberstudio.core.volume import Volume
from fiberstudio.gui.form import Choice
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.painting import paint_caption
from fiberstudio.gui.viewer.scene import COLORINGS
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import check_box, column, label, link, pop_up, row, rule

if TYPE_CHECKING:
    from fiberstudio.gui.preview import Preview

_STAGES: dict[Literal["filtered", "probability"], tuple[str | None, tuple[float, float]]] = {
    "filtered": (None, (0.0, 1.2)),
    "probability": ("#ff9f1c", (0.0, 1.0)),
}
_SWITCHES = {
    "fibers": "The traced fibers (Space). Dim where they leave this slice, and dashed in a sheet.",
    "stripes": "A mark on each stripe that a sarcomere was measured from (Z)",
    "nuclei": "The outline of each counted nucleus; green if you added it",
    "tissue": "The outline of the measured tissue, its axis, and in violet what was taken as fill",
    "junctions": "A dot for a branch, a cross for a crossing",
    "filtered": "The image as the model gets it, in place of the raw one",
    "probability": "How sure the model is of a fiber's centerline",
}
_KEYS = {ord(" "): "fibers", ord("Z"): "stripes"}


def _slider(name: str, least: int, most: int) -> QSlider:
    """In percent."""
    made = QSlider(Qt.Orientation.Horizontal)
    made.setRange(least, most)
    made.setValue(100)
    made.setAccessibleName(name)
    made.setMinimumSize(150, 18)
    return made


class LayerBar(QWidget):
    def __init__(self, state: State, viewer: SliceViewer, preview: "Preview") -> None:
        super().__init__()
        self._state, self._viewer, self._preview = state, viewer, preview
        self._computed: dict[str, tuple[Volume, Recipe]] = {}
        self.switches = {name: check_box(name.title(), tip=tip) for name, tip in _SWITCHES.items()}
        for name in ("fibers", "nuclei", "tissue"):
            self.switches[name].setChecked(True)
        self.coloring = Choice()
        self.coloring.offer([(f"by {name}", name) for name in COLORINGS], "angle")
        self.coloring.setToolTip("What the fibers' colours show")
        self.coloring.setFixedWidth(124)
        self.opacity, self.thickness = (
            _slider("Opacity of the traces", 10, 100),
            _slider("Width of the traces", 40, 300),
        )
        self.use_button = link("Use for analysis", self._use_shown, "Another channel or time point is set for analysis")
        viewer.controls.extras.addWidget(self.use_button)
        fibers, stripes, nuclei, *others = self.switches.values()
        sliders = label("Opacity of traces", "muted"), self.opacity, label("Width of traces", "muted"), self.thickness
        self.more_button = pop_up("Layers", column(*others, rule(), *sliders, margin=8))
        self.setLayout(row(fibers, self.coloring, stripes, nuclei, self.more_button, spacing=10))
        for switch in self.switches.values():
            switch.toggled.connect(self._apply_switches)
        for signal in (self.coloring.currentIndexChanged, self.opacity.valueChanged, self.thickness.valueChanged):
            signal.connect(self._apply_switches)
        state.volume_changed.connect(self._show_volume)
        state.project_changed.connect(self._show_stages)
        state.analysis_changed.connect(self._show_analysis)
        state.selection_changed.connect(self._show_selection)
        state.fiber_wanted.connect(self._go_to_fiber)
        viewer.view_changed.connect(self._compare_with_analysed)
        viewer.controls.play_button.toggled.connect(self._compare_with_analysed)
        viewer.view_changed.connect(self._show_stages)
        viewer.canvas.decorations.append(self._paint_busy)
        viewer.failed.connect(self._failed)
        viewer.canvas.key_pressed.connect(self._use_key)
        self._show_volume()
        self._show_analysis()

    def _use_key(self, key: int) -> None:
        if key in _KEYS:
            self.switches[_KEYS[key]].click()
        elif key == ord("P") and self._viewer.controls.times.isVisible():
            self._viewer.controls.play_button.click()

    def _show_volume(self) -> None:
        state, volume = self._state, self._state.volume
        time = min(state.recipe.time, volume.timepoints) - 1 if volume else 0
        self._viewer.set_volume(volume, state.channel, time, state.frame)
        self._show_stages()

    def _show_analysis(self) -> None:
        analysis = self._state.analysis
        self._viewer.fibers.set_result(analysis)
        for part in (*(self.switches[name] for name in ("fibers", "junctions", "tissue")), self.coloring):
            part.setEnabled(analysis is not None)
        self.switches["stripes"].setEnabled(analysis is not None and len(analysis.sarcomeres) > 0)
        self.switches["nuclei"].setVisible(analysis is not None and analysis.nuclei is not None)
        self._apply_switches()

    def _show_selection(self) -> None:
        self._viewer.fibers.change(selection=self._state.selection)

    def _apply_switches(self) -> None:
        shown = {
            name: self.switches[name].isChecked() for name in ("fibers", "stripes", "nuclei", "junctions", "tissue")
        }
        shown["tissue"] &= not self._state.preview_box  # A part does not tell where the tissue ends.
        self._viewer.fibers.change(
            coloring=self.coloring.currentData(),
            opacity=self.opacity.value() / 100,
            thickness=self.thickness.value() / 100,
            **shown,
        )
        self._show_stages()

    def _show_stages(self) -> None:
        """They are computed from the channel and time point that are set, so they would misrepresent any other."""
        volume, recipe = self._state.volume if self._shows_what_is_set() else None, self._state.recipe
        for stage, (color, levels) in _STAGES.items():
            self.switches[stage].setEnabled(volume is not None)
            before = self._computed.get(stage)
            if not volume or not self.switches[stage].isChecked():
                if self._computed.pop(stage, None):
                    self._viewer.set_layer(stage, None, color)
            elif not before or before[0] is not volume or changed_settings(before[1], recipe, "tracing"):
                from fiberstudio.workflows.viewing.layers import StageVolume

                self._computed[stage] = volume, recipe
                self._viewer.set_layer(stage, StageVolume(self._preview.preparer(), recipe, stage), color, 0.9, levels)

    def _paint_busy(self, painter: QPainter, saving: bool) -> None:
        if not saving and any(self._viewer.layers[stage].queue.busy for stage in self._computed):
            paint_caption(painter, "Computing the layer…", self._viewer.canvas.width() - 10, 34, from_right=True)

    def _compare_with_analysed(self) -> None:
        state, viewer = self._state, self._viewer
        analysed = state.analysis.tracing.run.recipe if state.analysis else state.recipe
        is_movie = bool(state.analysis and state.analysis.tracing.movie)
        belongs = state.shows_analysed_image and (is_movie or viewer.time + 1 == analysed.time)
        if viewer.fibers.look.belongs != belongs:
            viewer.fibers.change(belongs=belongs)
        self.use_button.setVisible(not (self._shows_what_is_set() or viewer.controls.play_button.isChecked()))

    def _shows_what_is_set(self) -> bool:
        return (self._viewer.channel, self._viewer.time + 1) == (self._state.channel, self._state.recipe.time)

    def _use_shown(self) -> None:
        self._state.change_settings(channel=self._viewer.channel + 1, time=self._viewer.time + 1)

    def _go_to_fiber(self, fiber_row: int) -> None:
        if self._state.analysis:
            self._viewer.controls.times.slider.setValue(self._state.analysis.tracing.run.recipe.time - 1)
            points, canvas = self._state.analysis.network.polyline(fiber_row), self._viewer.canvas
            low, high = points.min(axis=0), points.max(axis=0)
            needed = max(high[2] - low[2], (high[1] - low[1]) * canvas.width() / canvas.height())
            width = min(max(canvas.box.viewRect().width(), 1.3 * needed), max(3 * needed, 300))
            _, y, x = ((low + high) / 2).tolist()
            self._viewer.go_to(float(points[len(points) // 2, 0]), y, x, float(width))

    def _failed(self, message: str) -> None:
        for stage in _STAGES:
            self.switches[stage].setChecked(False)
        self._state.complain(message)
