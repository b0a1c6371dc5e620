"""The capture on show, with its grid and result. The page's panels talk to this, not to each other."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.core.progress import Progress
from fiberstudio.gui import dialogs
from fiberstudio.gui.state import State
from fiberstudio.lightfield.calibration import Calibration
from fiberstudio.lightfield.capture import Capture, Lenslets, light_field
from fiberstudio.lightfield.result import Reconstruction
from fiberstudio.lightfield.settings import MEASURING, LightFieldSettings
from fiberstudio.project import captures as stored
from fiberstudio.project.document import CaptureEntry, StoredGrid
from fiberstudio.project.store import Project
from fiberstudio.workflows.batch import StudyResult
from fiberstudio.workflows.lightfield import projects
from fiberstudio.workflows.lightfield.captures import save_lenslets
from fiberstudio.workflows.lightfield.reconstruct import survey
from fiberstudio.workflows.lightfield.results import EXTRAS, save_reconstruction

_READING = ("channel", "time", "grid", "focal_stack")


class Session(QObject):
    capture_changed = Signal()
    """Or its grid."""
    result_changed = Signal()
    """Another result, not the same one measured anew."""
    objects_changed = Signal()
    selection_changed = Signal()
    threshold_tried = Signal(float)
    changed = Signal()
    """Anything at all."""

    def __init__(self, state: State, parent: QObject) -> None:
        super().__init__(parent)
        self.state = state
        self.capture: Capture | None = None
        self.problem = ""
        """Why the capture's file cannot be shown."""
        self.lenslets: Lenslets | None = None
        self.proposal: str | None = None
        self.result: Reconstruction | None = None
        self.selection = np.empty(0, np.int64)
        self._entry_id: str | None = None
        self._followed: dict[str, object] = {}
        for signal in (self.capture_changed, self.objects_changed):
            signal.connect(self.changed)
        state.project_changed.connect(self._follow)
        state.files_found.connect(self._open_again)
        self._follow()

    @property
    def project(self) -> Project:
        return self.state.project

    @property
    def entry(self) -> CaptureEntry | None:
        return self.project.find_capture(self._entry_id)

    @property
    def settings(self) -> LightFieldSettings:
        return stored.settings_of(self.project, self.entry)

    @property
    def grid(self) -> StoredGrid | None:
        return self.entry.grid if self.entry else self.project.document.capture_grid

    def show(self, entry_id: str) -> None:
        self._entry_id = entry_id
        self._follow()

    def open(self, paths: Sequence[Path]) -> None:
        """Captures and saved results, and with them or alone a calibration or a white frame."""

        def added(answer: tuple[list[CaptureEntry], list[str]]) -> None:
            if answer[0] and project is self.project:
                self.show(answer[0][0].id)
            for failure in answer[1]:
                self.state.complain(failure)

        project = self.project
        self._submit("Opening light fields", partial(projects.add_paths, project, list(paths)), added)

    def remove(self) -> None:
        if self.entry:
            self.project.remove_capture(self.entry.id)

    def set_group(self, group: str) -> None:
        if self.entry and group != self.entry.group:
            self.project.change_capture(self.entry.id, group=group)

    def use_white_frame(self, path: Path) -> None:
        self._submit("Calibrating", partial(projects.use_white_frame, self.project, path))

    def adjust(self, calibration: Calibration) -> None:
        if self.grid:
            stored.use_grid(
                self.project, self.grid.model_copy(update={"calibration": calibration.model_dump(mode="json")})
            )

    def save_calibration(self, path: Path) -> None:
        project, grid, settings = self.project, self.grid, self.settings

        def work(progress: Progress) -> None:
            if lenslets := stored.load_grid(project, grid):
                save_lenslets(lenslets.with_optics(settings), path)

        self._submit("Saving the calibration", work, lambda _: self.state.say(f"Saved {path.name}.", "success"))

    def change_settings(self, **changes: object) -> None:
        try:
            stored.change_settings(self.project, self.entry, **changes)
        except FiberStudioError as error:
            self.state.complain(describe(error))
            self.changed.emit()

    def segment(self, entries: Sequence[CaptureEntry]) -> None:
        for entry in entries:
            work = partial(projects.segment_entry, self.project, entry.id)
            self._submit(f"Segmenting {entry.name}", work, key=f"segment {entry.id}")

    def select(self, rows: np.ndarray) -> None:
        self.selection = rows
        self.selection_changed.emit()

    def correct(self, action: str) -> None:
        """Delete or split the chosen objects."""
        if self.entry and self.result:
            edits = [self.result.edit(action, row) for row in self.selection.tolist()]
            self.select(np.empty(0, np.int64))
            stored.set_edits(self.project, self.entry.id, [*stored.edits_of(self.entry), *edits])

    def undo_correction(self) -> None:
        if self.entry:
            stored.set_edits(self.project, self.entry.id, stored.edits_of(self.entry)[:-1])

    def save(self, folder: Path) -> None:
        if self.result:
            self._submit("Saving the light field", partial(_save, self.result, folder), lambda _: self._saved(folder))

    def save_all(self, folder: Path, *, fibers: bool) -> None:
        def done(batch: StudyResult) -> None:
            self._saved(folder)
            for failure in batch.failures:
                self.state.complain(failure)

        self._submit(
            "Saving all captures", partial(projects.export_captures, self.project, folder, fibers=fibers), done
        )

    def trace(self, folder: Path, on_done: Callable[[], object]) -> None:
        """Save the result, and put its mask in the project as a volume, with its fibers."""
        result, project = self.result, self.project
        if not (result and self.state.may_change()):
            return

        def work(progress: Progress) -> str:
            _save(result, folder, progress.part(0, 0.3))
            return projects.add_mask(project, result, folder, progress=progress.part(0.3, 1))

        def show(entry_id: str) -> None:
            self.state.select_volume(entry_id)
            on_done()

        self._submit(f"Tracing {result.name}", work, show)

    def _submit(self, title: str, work: Callable[..., Any], done: Callable | None = None, key: str = "") -> None:
        self.state.jobs.submit(title, lambda progress: work(progress=progress), done, key=key)

    def _saved(self, folder: Path) -> None:
        action = ("Show folder", lambda: dialogs.show_folder(folder))
        self.state.say(f"Saved the results in {folder.name}.", "success", action)

    def _is_new(self, part: str, *wanted: object) -> bool:
        former, self._followed[part] = self._followed.get(part), (self.project, *wanted)
        return former != self._followed[part]

    def _open_again(self) -> None:
        if self.problem:
            self._followed.pop("capture", None)
            self._follow()

    def _follow(self) -> None:
        """Bring what is on show in line with the project."""
        if not self.entry:
            self._entry_id = self.project.captures[0].id if self.project.captures else None
        project, entry, settings, grid, quick = self.project, self.entry, self.settings, self.grid, self.state.quick
        is_another = self._is_new(
            "capture", self._entry_id, entry and entry.identity.digest, settings.model_dump(include=set(_READING))
        )
        if is_another:
            self.capture, self.problem = None, ""
        if self._is_new("grid", grid) or is_another:
            calibration = stored.calibration_of(grid)
            self.lenslets = Lenslets(calibration) if calibration else None
            quick.submit(
                "Opening the capture", partial(_open, project, entry, grid, self.capture), self._opened, key="capture"
            )
        elif self.capture and self._is_new("shade", settings.shade):
            self._propose()
        token = entry.result.token if entry and entry.result else None
        if self._is_new("result", token) and self.result:
            self._measured(None)
        if self._is_new("objects", token, entry and entry.edits, settings.model_dump(include=set(MEASURING))):
            quick.cancel("objects")
            if entry and token:
                work = partial(projects.measure_entry, project, entry, self.result)
                quick.submit("Measuring objects", lambda _: work(), self._measured, key="objects")
        if is_another:
            self.capture_changed.emit()
        self.changed.emit()

    def _opened(self, answer: tuple[Capture | None, Lenslets | None, str]) -> None:
        self.capture, self.lenslets, self.problem = answer
        self.capture_changed.emit()
        self._propose()

    def _measured(self, result: Reconstruction | None) -> None:
        is_new = not (result and self.result)
        self.result, self.selection = result, np.empty(0, np.int64)
        if is_new:
            self.result_changed.emit()
        self.objects_changed.emit()
        self.selection_changed.emit()

    def _propose(self) -> None:
        capture, lenslets = self.capture, self.lenslets
        settings = self.settings.model_copy(update={"disparity": None, "binning": 1})

        def done(proposal: str | None) -> None:
            self.proposal = proposal
            self.changed.emit()

        done(None)
        self._is_new("shade", settings.shade)
        self.state.quick.cancel("light-field range")
        if capture and not settings.focal_stack:
            self.state.quick.submit(
                "Finding the range of depths",
                lambda _: survey(light_field(capture, settings, lenslets), settings)[1].disparity,
                done,
                key="light-field range",
            )


def _open(
    project: Project, entry: CaptureEntry | None, grid: StoredGrid | None, capture: Capture | None, progress: Progress
) -> tuple[Capture | None, Lenslets | None, str]:
    """`capture` is the entry's, if it is open already."""
    lenslets = stored.load_grid(project, grid)
    try:
        if entry and not capture:
            capture = projects.open_capture(project, entry, progress=progress)
        return capture, lenslets, ""
    except (FiberStudioError, OSError) as error:
        return None, lenslets, describe(error)


def _save(result: Reconstruction, folder: Path, progress: Progress) -> None:
    save_reconstruction(result, folder, extras=set(EXTRAS) - {"deconvolved"}, progress=progress)
