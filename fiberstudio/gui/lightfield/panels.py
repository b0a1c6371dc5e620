"""The panels left and right of the light-field viewer: the capture with its settings, and the objects."""

from collections.abc import Callable
from pathlib import Path
from typing import get_args

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from fiberstudio.export.names import safe_folder_names
from fiberstudio.gui import dialogs
from fiberstudio.gui.form import SettingsForm
from fiberstudio.gui.lightfield.grid import GridPanel
from fiberstudio.gui.lightfield.session import Session
from fiberstudio.gui.table import TableView
from fiberstudio.gui.widgets import STRETCH, button, column, label, panel, row, rule, scrolled
from fiberstudio.gui.wording import count
from fiberstudio.lightfield.optics import Optics
from fiberstudio.lightfield.settings import LightFieldSettings, Merge
from fiberstudio.workflows.lightfield.networks import model_names
from fiberstudio.workflows.lightfield.results import objects_table

_FOLDED = ("Capture", "Segmentation", "Optics")


class CapturePanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.name = label(role="heading", wrap=True)
        fields = LightFieldSettings.model_fields
        self.form = SettingsForm(
            LightFieldSettings,
            sorted(fields, key=lambda name: name in Optics.model_fields),
            _FOLDED,
            {
                "model": model_names,
                "merge": lambda: [("Auto", None), *((name.title(), name) for name in get_args(Merge))],
            },
        )
        self.grid = GridPanel(session)
        self.segment = button("Segment", session.segment, "mdi6.play", primary=True)
        opening = row(button("Open…", self.choose_file), button("Folder of Views…", self.choose_folder), spacing=4)
        content = column(self.name, opening, self.grid, label("Depth", "heading"), self.form, STRETCH, margin=12)
        self.setLayout(column(scrolled(panel(content, "")), rule(), row(self.segment, margin=10), spacing=0))
        self.form.changed.connect(lambda: session.change_settings(self.form.value))
        session.changed.connect(self._refresh)
        session.state.models_changed.connect(self._refresh)
        self._refresh()

    def choose_file(self) -> None:
        if path := dialogs.open_file(self, "Open a camera frame, a stack of views or a focal stack"):
            self._session.open([path])

    def choose_folder(self) -> None:
        if path := dialogs.choose_folder(self, "Open a folder of views"):
            self._session.open([path])

    def _refresh(self) -> None:
        session = self._session
        self.name.setText(session.capture.name if session.capture else "No capture")
        self.segment.setEnabled(session.capture is not None)
        has_optics = session.settings.lenslet_focal or (
            session.lenslets and session.lenslets.calibration.optics.scales()
        )
        scale = "from the optics" if has_optics else "unknown"
        self.form.set_estimates({"disparity": session.proposal, "pixel_size": scale, "z_step": scale})
        self.form.set_value(session.settings)


class ObjectsPanel(QWidget):
    pointed = Signal(object)
    """The (z, y, x) centre of the object that the user chose."""
    traced = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.summary, self.notes, self.table = label(role="figure"), label(role="muted", wrap=True), TableView()
        self.stale = label("The settings or the grid have changed since. Segment again.", "warning", wrap=True)
        self.save = button("Save Results…", lambda: self._with_folder(session.save), "mdi6.content-save-outline")
        self.trace = button(
            "Trace Fibers…",
            lambda: self._with_folder(lambda folder: session.trace(folder, self.traced.emit)),
            "mdi6.vector-polyline",
            tip="Save the results, trace the fibers of the mask, and show them on the Images page",
        )
        layout = column(self.summary, self.stale, self.notes, self.table, row(self.save, self.trace), margin=12)
        layout.setStretch(3, 1)
        self.setLayout(layout)
        self.table.rows_chosen.connect(self._point)
        session.result_changed.connect(self._refresh)
        session.changed.connect(self._show_staleness)

    def _with_folder(self, use: Callable[[Path], None]) -> None:
        result = self._session.result
        if result and (parent := dialogs.choose_folder(self, "Where to put the folder of results")):
            folder = parent / safe_folder_names([f"{result.name} light field"])[0]
            question = f"Replace the results in {folder.name}?", "It exists already.", ["Replace", dialogs.CANCEL]
            if not folder.exists() or dialogs.ask(self, *question) != dialogs.CANCEL:
                use(folder)

    def _point(self, rows: np.ndarray) -> None:
        if self._session.result and len(rows):
            self.pointed.emit(self._session.result.objects.centres[rows[0]])

    def _show_staleness(self) -> None:
        self.stale.setVisible(self._session.is_stale)

    def _refresh(self) -> None:
        if result := self._session.result:
            self.summary.setText(count(len(result.objects.voxels), "object"))
            filled = f"They fill {result.mask.mean():.2%} of {count(len(result.mask), 'plane')}."
            self.notes.setText(" ".join([filled, *result.run.notes]))
            self.table.set_table(objects_table(result))
