"""The Results tab: whether the numbers are current, the figures, and Export."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from fiberstudio.gui.exporting import export_results
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import STRETCH, button, column, label, panel, row, rule, scrolled, set_style
from fiberstudio.gui.wording import count

if TYPE_CHECKING:
    from fiberstudio.gui.panels.figures import Figures


class ResultsPanel(QWidget):
    def __init__(self, state: State, viewer: SliceViewer) -> None:
        super().__init__()
        self._state, self._viewer = state, viewer
        self.figures: Figures | None = None
        self.notice, self.placeholder = label(wrap=True), label(role="muted", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.placeholder.setContentsMargins(24, 170, 24, 0)
        self._notice_frame = panel(row(self.notice, margin=(10, 5, 6, 5)), "banner")
        self._content = column(self.placeholder, STRETCH, margin=(10, 8, 10, 8))
        export = partial(export_results, self, state)
        self.export_button = button("Export…", export, "mdi6.table-arrow-right", True, "Write the tables as CSV files")
        self.options_button = button(
            "Options…", partial(export, ask_options=True), tip="Excel workbook, decimal comma, graphs, masks and more"
        )
        buttons = row(self.options_button, self.export_button, margin=(12, 10, 12, 10))
        buttons.setStretch(1, 1)
        notice = row(self._notice_frame, margin=(10, 0, 10, 0))
        self._layout = column(notice, scrolled(panel(self._content, "")), rule(), buttons, spacing=0)
        self.setLayout(self._layout)
        state.analysis_changed.connect(self._show_analysis)
        state.project_changed.connect(self._show_standing)
        self._show_analysis()

    def _show_analysis(self) -> None:
        analysis = self._state.analysis
        if analysis and not self.figures:
            from fiberstudio.gui.panels.figures import Figures

            self.figures = Figures(self._state, self._viewer)
            self._content.insertWidget(0, self.figures)
        if self.figures:
            self.figures.setVisible(analysis is not None)
            if analysis:
                self.figures.show_result(analysis)
        self._show_standing()

    def _standing(self) -> tuple[str, str]:
        state, entry = self._state, self._state.entry
        if box := state.preview_box:
            slices = f", slices {box[0].start + 1} to {box[0].stop}" if box[0].stop > 1 else ""
            return f"Preview of the outlined part{slices}. Analyse to measure the whole volume.", "info"
        if not (entry and entry.result and state.analysis):
            return "", ""
        if changed := state.project.stale_settings(entry.id):
            return f"Out of date. Changed since this analysis: {', '.join(changed).lower()}.", "warning"
        if not len(state.analysis.fibers):
            return "No fibers were found. Check the channel and the fiber width.", "warning"
        if entry.result.edits:
            return f"With {count(len(entry.result.edits), 'correction')}, recorded in the results.", "info"
        return "", ""

    def _show_standing(self) -> None:
        state, (text, kind) = self._state, self._standing()
        self.notice.setText(text)
        self._notice_frame.setVisible(bool(text))
        self._layout.setContentsMargins(0, 8 * bool(text), 0, 0)
        if kind != self._notice_frame.property("kind"):
            set_style(self._notice_frame, kind=kind)
        waiting = state.measuring or (state.entry and state.entry.id in state.queued)
        self.placeholder.setText("Working…" if waiting else "Choose Analyse, and the fibers' measures appear here.")
        self.placeholder.setVisible(state.analysis is None)
        for each in (self.export_button, self.options_button):
            each.setEnabled(not state.preview_box and any(entry.result for entry in state.project.volumes))
