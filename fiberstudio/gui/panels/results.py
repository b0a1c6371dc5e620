"""The Results tab: whether the numbers are current, the figures, and Export."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from fiberstudio.gui.exporting import export_results
from fiberstudio.gui.panels.notice import Notice
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import STRETCH, button, column, label, panel, row, rule, scrolled

if TYPE_CHECKING:
    from fiberstudio.gui.panels.figures import Figures


class ResultsPanel(QWidget):
    def __init__(self, state: State, viewer: SliceViewer) -> None:
        super().__init__()
        self._state, self._viewer = state, viewer
        self.figures: Figures | None = None
        self.notice, self.placeholder = Notice(state, viewer), label(role="muted", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.placeholder.setContentsMargins(24, 170, 24, 0)
        self._content = column(self.placeholder, STRETCH, margin=(10, 8, 10, 8))
        export = partial(export_results, self, state)
        self.export_button = button("Export…", export, "mdi6.table-arrow-right", True, "Write the tables as CSV files")
        self.options_button = button(
            "Options…", partial(export, ask_options=True), tip="Excel workbook, decimal comma, graphs, masks and more"
        )
        buttons = row(self.options_button, self.export_button, margin=(12, 10, 12, 10))
        buttons.setStretch(1, 1)
        self.setLayout(column(self.notice, scrolled(panel(self._content, "")), rule(), buttons, spacing=0))
        state.analysis_changed.connect(self._show_analysis)
        state.project_changed.connect(self._show_standing)
        self._show_analysis()
        self.notice.refresh()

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

    def _show_standing(self) -> None:
        state = self._state
        waiting = state.measuring or (state.entry and state.entry.id in state.queued)
        idle = state.result_problem or "Choose Analyse, and the fibers' measures appear here."
        self.placeholder.setText("Working…" if waiting else idle)
        self.placeholder.setVisible(state.analysis is None)
        for each in (self.export_button, self.options_button):
            each.setEnabled(not state.preview_box and any(entry.result for entry in state.project.volumes))
