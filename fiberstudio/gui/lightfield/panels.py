"""The panel left of the light-field viewer: the project's captures, and the settings."""

from collections.abc import Callable
from contextlib import suppress
from typing import get_args

from PySide6.QtWidgets import QLineEdit, QWidget

from fiberstudio.core.errors import SettingError
from fiberstudio.gui import dialogs
from fiberstudio.gui.form import Choice, SettingsForm
from fiberstudio.gui.lightfield.grid import GridPanel
from fiberstudio.gui.lightfield.session import Session
from fiberstudio.gui.widgets import STRETCH, button, column, label, panel, row, rule, scrolled, tool_button
from fiberstudio.lightfield.optics import Optics, Scale
from fiberstudio.lightfield.settings import LightFieldSettings, Merge
from fiberstudio.project.captures import stale_reasons
from fiberstudio.project.document import CaptureEntry
from fiberstudio.workflows.lightfield.networks import model_names

_FOLDED = ("Capture", "Segmentation", "Optics")


class CapturePanel(QWidget):
    def __init__(self, session: Session, find_missing: Callable[[], None]) -> None:
        super().__init__()
        self._session = session
        self.captures, self.problem = Choice(), label(role="error", wrap=True)
        self.overruled = label(
            "The typed scale replaces the calibration's. Clear it to use that.", "warning", wrap=True
        )
        self.captures.setAccessibleName("Capture")
        self.group = QLineEdit(placeholderText="none")
        self.group.setToolTip("Captures with groups are compared as a study when all are saved.")
        self.group.setAccessibleName("Group")
        self.form = SettingsForm(
            LightFieldSettings,
            sorted(LightFieldSettings.model_fields, key=lambda name: name in Optics.model_fields),
            _FOLDED,
            {
                "model": model_names,
                "merge": lambda: [("Auto", None), *((name.title(), name) for name in get_args(Merge))],
            },
        )
        self.grid = GridPanel(session)
        self.remove = tool_button("mdi6.close", "Remove this capture from the project", self._remove)
        self.find_missing = button("Find Missing…", find_missing)
        self.segment = button("Segment", self._segment, "mdi6.play", primary=True)
        self.segment_all = button("Segment All", self._segment_all, tip="Those without an up-to-date result")
        opening = row(
            button("Open…", self.choose_file),
            button("Folder…", self.choose_folder, tip="Of frames, of views, or of a saved result"),
            spacing=4,
        )
        chosen = row(self.captures, self.remove, spacing=2)
        chosen.setStretch(0, 1)
        top = chosen, self.problem, self.find_missing, self.overruled, opening, row(label("Group"), self.group)
        content = column(*top, self.grid, label("Depth", "heading"), self.form, STRETCH, margin=12)
        running = row(self.segment, self.segment_all, margin=10)
        self.setLayout(column(scrolled(panel(content, "")), rule(), running, spacing=0))
        self.captures.currentIndexChanged.connect(lambda: session.show(self.captures.currentData()))
        self.group.editingFinished.connect(lambda: session.set_group(self.group.text().strip()))
        self.form.changed.connect(lambda changes: session.change_settings(**changes))
        session.changed.connect(self._refresh)
        self._refresh()

    def choose_file(self) -> None:
        if paths := dialogs.open_files(self, "Open camera frames, stacks of views or focal stacks"):
            self._session.open(paths)

    def choose_folder(self) -> None:
        if path := dialogs.choose_folder(self, "Open a folder of frames or views, or a saved result"):
            self._session.open([path])

    def _remove(self) -> None:
        entry, detail = self._session.entry, "Its result and corrections are removed too. Its file stays where it is."
        if entry and (
            not entry.result
            or dialogs.ask(self, f"Remove {entry.name}?", detail, ["Remove", dialogs.CANCEL]) == "Remove"
        ):
            self._session.remove()

    def _segment(self) -> None:
        self._session.segment([self._session.entry] if self._session.entry else [])

    def _segment_all(self) -> None:
        if due := [entry for entry in self._session.project.captures if self._status(entry)]:
            self._session.segment(due)
        else:
            self._session.state.say("Every capture has an up-to-date result.")

    def _status(self, entry: CaptureEntry) -> str:
        return "out of date" if stale_reasons(self._session.project, entry) else "" if entry.result else "not segmented"

    def _refresh(self) -> None:
        session = self._session
        entry, entries, settings = session.entry, session.project.captures, session.settings
        names = [(" · ".join(filter(None, [own.name, self._status(own)])), own.id) for own in entries]
        self.captures.offer(names or [("No capture", None)], entry and entry.id)
        self.problem.setText(session.problem)
        for widget in self.problem, self.find_missing:
            widget.setVisible(bool(session.problem))
        for control in self.remove, self.group:
            control.setEnabled(entry is not None)
        if not (self.group.hasFocus() and self.group.isModified()):
            self.group.setText(entry.group if entry else "")
        self.segment.setEnabled(session.capture is not None)
        self.segment_all.setVisible(len(entries) > 1)
        kept = session.lenslets.calibration.optics.scales() if session.lenslets else Scale()
        self.overruled.hide()
        with suppress(SettingError):  # The optics are half typed.
            self.overruled.setVisible(kept.or_else(settings.scales()) != settings.scales().or_else(kept))
        pixel, depth = ("from the optics" if settings.lenslet_focal else known or "unknown" for known in kept)
        threshold = session.result.run.settings.threshold if session.result else None
        self.form.set_estimates(
            {"disparity": session.proposal, "pixel_size": pixel, "depth_scale": depth, "threshold": threshold}
        )
        self.form.set_value(settings)
        # A typed plane step would be wrong as soon as the disparity's step changed.
        self.form.show_setting("z_step", settings.focal_stack or settings.z_step is not None)
