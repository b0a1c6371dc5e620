"""The Fibers tab: a row a fiber under the whole page, in step with the selection, whose measures it lists."""

import numpy as np
import polars as pl
from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut, QShowEvent, Qt
from PySide6.QtWidgets import QWidget

from fiberstudio.gui.panels.notice import Notice
from fiberstudio.gui.panels.numbers import NumberList
from fiberstudio.gui.state import State
from fiberstudio.gui.table import TableView
from fiberstudio.gui.viewer.toolbox import Toolbox
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import STRETCH, column, label, link, panel, row, scrolled
from fiberstudio.gui.wording import count, number
from fiberstudio.metrics.definitions import define

_NAME_WIDTH = 140


class FibersPanel(QWidget):
    def __init__(self, state: State, viewer: SliceViewer, toolbox: Toolbox) -> None:
        super().__init__()
        self._state = state
        self.notice, self.table, self.tally = Notice(state, viewer), TableView(), label(role="muted")
        self.delete_button = link("Delete selected", toolbox.delete_selected)
        footer = row(self.tally, STRETCH, self.delete_button, margin=(12, 2, 12, 2))
        self.tally.setMinimumHeight(28)
        self.drawer = panel(column(self.table))
        """The table, which needs the window's whole width. It shows while this tab does."""
        self.numbers, self._hint = (
            NumberList(),
            label("Click a fiber or a row to see its measures.", "muted", wrap=True),
        )
        content = panel(column(self._hint, self.numbers, STRETCH, margin=(12, 4, 12, 4)), "")
        self.setLayout(column(self.notice, footer, scrolled(content), spacing=0))
        shortcut = QShortcut(QKeySequence.StandardKey.Delete, self.table, context=Qt.ShortcutContext.WidgetShortcut)
        shortcut.activated.connect(toolbox.delete_selected)
        self.table.rows_chosen.connect(self._choose)
        state.analysis_changed.connect(self._show_table)
        state.selection_changed.connect(self._show_selection)
        self.notice.refresh()
        self._show_table()
        self._show_selection()

    def showEvent(self, event: QShowEvent) -> None:
        self.drawer.show()
        QTimer.singleShot(0, self, self._show_selection)  # The table finds the selected row once it has its size.

    def hideEvent(self, event: QHideEvent) -> None:
        self.drawer.hide()

    def _channel_titles(self) -> dict[str, str]:
        profiles = self._state.analysis.tracing.profiles if self._state.analysis else None
        names = profiles.channels if profiles else {}
        metrics, cut = self.fontMetrics(), Qt.TextElideMode.ElideRight
        short = {channel: metrics.elidedText(name, cut, _NAME_WIDTH) for channel, name in names.items()}
        return {f"mean_intensity_c{channel}": f"Intensity in {name}" for channel, name in short.items()}

    def _show_table(self) -> None:
        fibers = self._state.analysis.fibers if self._state.analysis else pl.DataFrame()
        tips = {name: found.meaning for name in fibers.columns if (found := define(name))}
        self.table.set_table(fibers, tips, self._channel_titles())

    def _show_selection(self) -> None:
        state, chosen = self._state, len(self._state.selection)
        self.table.choose_rows(state.selection)
        total = count(len(state.analysis.fibers), "fiber") if state.analysis else "Not analysed yet"
        self.tally.setText(f"{number(chosen)} of {total} selected" if chosen else total)
        one = state.analysis.fibers.row(int(state.selection[0]), named=True) if state.analysis and chosen == 1 else {}
        self.numbers.show_numbers(one, self._channel_titles())
        self._hint.setVisible(state.analysis is not None and not one)
        self.delete_button.setVisible(chosen > 0 and not state.preview_box)

    def _choose(self, rows: np.ndarray) -> None:
        self._state.select(rows)
        if len(rows) == 1:
            self._state.fiber_wanted.emit(int(rows[0]))
