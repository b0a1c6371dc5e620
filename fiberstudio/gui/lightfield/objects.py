"""The panel under the light-field viewer: the objects, their threshold and corrections, and saving them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QSlider, QWidget

from fiberstudio.export.names import safe_folder_names
from fiberstudio.gui import dialogs
from fiberstudio.gui.lightfield.session import Session
from fiberstudio.gui.table import TableView
from fiberstudio.gui.widgets import STRETCH, button, column, label, row
from fiberstudio.gui.wording import count
from fiberstudio.project.captures import stale_reasons
from fiberstudio.workflows.lightfield.results import objects_table


class ObjectsPanel(QWidget):
    pointed = Signal(object)
    """The (z, y, x) centre of the object that the user chose."""
    traced = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.summary, self.notes, self.table = label(role="figure"), label(role="muted", wrap=True), TableView()
        self.stale, self._level = label(role="warning", wrap=True), label()
        self.threshold = QSlider(Qt.Orientation.Horizontal)
        self.threshold.setRange(5, 95)
        self.threshold.setTracking(False)
        self.threshold.setAccessibleName("Threshold")
        self.delete = button("Delete", lambda: session.correct("delete"), "mdi6.delete-outline")
        self.split = button("Split", lambda: session.correct("split"), "mdi6.content-cut")
        self.undo = button("Undo", session.undo_correction, "mdi6.undo", tip="Take back the last correction")
        self.save = button("Save Results…", lambda: self._with_folder(session.save), "mdi6.content-save-outline")
        self.trace = button(
            "Trace Fibers…",
            lambda: self._with_folder(lambda folder: session.trace(folder, self.traced.emit)),
            "mdi6.vector-polyline",
            tip="Save the results, trace the fibers of the mask, and show them on the Images page",
        )
        self.save_all = button(
            "Save All Captures…", self._save_all, tip="A folder each, a summary, and a comparison of the groups"
        )
        self.threshold.setFixedWidth(150)
        found = row(self.summary, self.notes, label("Threshold"), self.threshold, self._level, spacing=12)
        found.setStretch(1, 1)
        buttons = row(self.delete, self.split, self.undo, STRETCH, self.save, self.trace, self.save_all, spacing=4)
        layout = column(column(found, self.stale, buttons, margin=(12, 6, 12, 4), spacing=4), self.table, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        in_table = Qt.ShortcutContext.WidgetShortcut
        QShortcut(QKeySequence.StandardKey.Delete, self.table, context=in_table).activated.connect(self.delete.click)
        QShortcut(QKeySequence("S"), self.table, context=in_table).activated.connect(self.split.click)
        QShortcut(QKeySequence.StandardKey.Undo, self).activated.connect(self.undo.click)
        self.table.rows_chosen.connect(self._point)
        self.threshold.sliderMoved.connect(self._try_threshold)
        self.threshold.valueChanged.connect(self._set_threshold)
        self.threshold.sliderReleased.connect(self._let_go)
        session.objects_changed.connect(self._show_objects)
        session.selection_changed.connect(self._show_selection)
        session.changed.connect(self._refresh)

    def _with_folder(self, use: Callable[[Path], None]) -> None:
        result = self._session.result
        if result and (parent := dialogs.choose_folder(self, "Where to put the folder of results")):
            use(parent / safe_folder_names([f"{result.name} light field"])[0])

    def _save_all(self) -> None:
        answers = ["Objects", "Objects and fibers", dialogs.CANCEL]
        answer = dialogs.ask(
            self, "What should be measured?", "Captures without a result are segmented first.", answers
        )
        if answer != dialogs.CANCEL and (folder := dialogs.choose_folder(self, "The folder for all results")):
            self._session.save_all(folder, fibers=answer == answers[1])

    def _try_threshold(self, percent: int) -> None:
        self._level.setText(f"{percent / 100:.2f}")
        self._session.threshold_tried.emit(percent / 100)

    def _set_threshold(self, percent: int) -> None:
        self._session.change_settings(threshold=percent / 100)

    def _let_go(self) -> None:
        if self.threshold.sliderPosition() == self.threshold.value():  # No new result will end the preview.
            self._session.objects_changed.emit()

    def _point(self, rows: np.ndarray) -> None:
        self._session.select(rows)
        if (result := self._session.result) and len(rows):
            self.pointed.emit(np.array([result.columns[f"{axis}_px"][rows[0]] for axis in "zyx"]))

    def _show_selection(self) -> None:
        if self._session.result:
            self.table.choose_rows(self._session.selection)
        for control in self.delete, self.split:
            control.setEnabled(len(self._session.selection) > 0)

    def _refresh(self) -> None:
        project, entry = self._session.project, self._session.entry
        reasons = stale_reasons(project, entry) if entry else []
        self.stale.setText(f"Changed since: {', '.join(reasons)}. Segment again.")
        self.stale.setVisible(bool(reasons))
        self.undo.setEnabled(bool(entry and entry.edits))
        self.save_all.setVisible(len(project.captures) > 1)

    def _show_objects(self) -> None:
        if result := self._session.result:
            self.summary.setText(count(len(result.objects), "object"))
            filled = f"They fill {result.mask.mean():.2%} of {count(len(result.mask), 'plane')}."
            lapsed = [f"{count(result.lapsed, 'correction')} found no object."] * bool(result.lapsed)
            self.notes.setText(" ".join([filled, *lapsed, *result.run.notes]))
            self.table.set_table(objects_table(result))
            threshold = result.run.settings.threshold or 0
            self._level.setText(f"{threshold:.2f}")
            with QSignalBlocker(self.threshold):
                self.threshold.setValue(round(100 * threshold))
