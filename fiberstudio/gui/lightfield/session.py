"""The open capture, its grid, the settings and the result. The page's panels talk to this, not to each other."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fiberstudio.core.progress import Progress
from fiberstudio.gui import dialogs
from fiberstudio.gui.state import State
from fiberstudio.io.identity import identify
from fiberstudio.lightfield.calibration import Calibration
from fiberstudio.lightfield.capture import Capture, Lenslets, light_field
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.workflows.lightfield.captures import (
    find_lenslets,
    load_lenslets,
    read_capture,
    read_frame,
    save_lenslets,
)
from fiberstudio.workflows.lightfield.reconstruct import Reconstruction, proposed_range, reconstruct
from fiberstudio.workflows.lightfield.results import EXTRAS, save_reconstruction, trace_fibers

_READING = {"channel", "time", "grid", "focal_stack"}


class Session(QObject):
    capture_changed = Signal()
    """Or its grid."""
    result_changed = Signal()
    changed = Signal()
    """Anything at all."""

    def __init__(self, state: State, parent: QObject) -> None:
        super().__init__(parent)
        self.state = state
        self.settings = LightFieldSettings()
        self.capture: Capture | None = None
        self.lenslets: Lenslets | None = None
        self.proposal: str | None = None
        self.result: Reconstruction | None = None
        self._path: Path | None = None
        self._is_given = False
        """The grid came from a file or was adjusted, so it outlasts the capture."""
        self._made_with: tuple[LightFieldSettings, Lenslets | None] | None = None
        for signal in (self.capture_changed, self.result_changed):
            signal.connect(self.changed)

    @property
    def is_frame(self) -> bool:
        return self.capture is not None and len(self.capture.planes) == 1

    @property
    def frame_lenslets(self) -> Lenslets | None:
        return self.lenslets if self.is_frame else None

    @property
    def is_stale(self) -> bool:
        made = self._made_with
        return bool(self.result and made and (made[0] != self.settings or made[1] is not self.frame_lenslets))

    def open(self, paths: Sequence[Path]) -> None:
        """A capture, and with it or alone a calibration or a white frame."""
        images = [path for path in paths if path.suffix.lower() != ".json"]
        calibrations = [path for path in paths if path not in images]
        if len(images) > 2 or len(calibrations) > 1:
            self.state.complain("Drop one capture at a time. For separate views, drop the folder that holds them.")
            return
        if calibrations:
            self._submit("Opening the calibration", lambda progress: load_lenslets(calibrations[0], progress=progress))
        for path in images:
            self._path = path
            self.state.jobs.submit(f"Opening {path.name}", partial(self._read, path, self.settings), self._opened)

    def use_white_frame(self, path: Path) -> None:
        def work(progress: Progress) -> Lenslets:
            return find_lenslets(read_frame(path), path.name, progress=progress)

        self._submit("Calibrating", work)

    def adjust(self, calibration: Calibration) -> None:
        if self.lenslets:
            self._take_lenslets(replace(self.lenslets, calibration=calibration))

    def save_calibration(self, path: Path) -> None:
        lenslets, settings = self.lenslets, self.settings
        if lenslets:
            self.state.jobs.submit(
                "Saving the calibration",
                lambda _: save_lenslets(lenslets.with_optics(settings), path),
                lambda _: self.state.say(f"Saved {path.name}.", "success"),
            )

    def change_settings(self, settings: LightFieldSettings) -> None:
        differing = {name for name, value in settings if value != getattr(self.settings, name)}
        self.settings = settings
        self.changed.emit()
        if self._path and differing & _READING:
            self.open([self._path])
        elif "dark_objects" in differing:
            self._propose()

    def segment(self) -> None:
        capture, settings, lenslets = self.capture, self.settings, self.frame_lenslets

        def done(result: Reconstruction) -> None:
            if capture is self.capture:
                self.result, self._made_with = result, (settings, lenslets)
                self.result_changed.emit()

        if capture:
            title = f"Segmenting {capture.name}"
            self.state.jobs.submit(
                title, lambda progress: reconstruct(capture, settings, lenslets, progress=progress), done, key="segment"
            )

    def save(self, folder: Path) -> None:
        result = self.result
        action = ("Show folder", lambda: dialogs.show_folder(folder))
        if result:
            self.state.jobs.submit(
                "Saving the light field",
                partial(_save, result, folder),
                lambda _: self.state.say(f"Saved the results in {folder.name}.", "success", action),
            )

    def trace(self, folder: Path, on_done: Callable[[], object]) -> None:
        """Save the result, and put its focal stack in the project with the fibers of the mask."""
        result, project = self.result, self.state.project
        if not result:
            return

        def work(progress: Progress) -> str:
            _save(result, folder, progress.part(0, 0.3))
            analysis = trace_fibers(result, progress=progress.part(0.3, 1))
            entry = project.add_volume(identify(folder / "focal_stack.tif"))
            project.change_settings(entry.id, z_step=analysis.tracing.run.recipe.z_step)
            project.store_result(entry.id, analysis.tracing)
            return entry.id

        def show(entry_id: str) -> None:
            self.state.select_volume(entry_id)
            on_done()

        self.state.jobs.submit(f"Tracing {result.name}", work, show)

    def _submit(self, title: str, work: Callable[[Progress], Lenslets]) -> None:
        self.state.jobs.submit(title, work, self._take_lenslets)

    def _take_lenslets(self, lenslets: Lenslets) -> None:
        self.lenslets, self._is_given = lenslets, True
        self.capture_changed.emit()
        self._propose()

    def _has_grid_for(self, capture: Capture) -> bool:
        return self._is_given and self.lenslets is not None and self.lenslets.fits(capture.planes[0])

    def _read(self, path: Path, settings: LightFieldSettings, progress: Progress) -> tuple[Capture, Lenslets | None]:
        capture = read_capture(path, settings, progress=progress)
        if len(capture.planes) > 1 or self._has_grid_for(capture):
            return capture, None
        return capture, find_lenslets(capture.planes[0], capture.name, progress=progress)

    def _opened(self, answer: tuple[Capture, Lenslets | None]) -> None:
        capture, found = answer
        if found and found.white is not None:
            self._path = self.capture.path if self.capture else None
            self._take_lenslets(found)
            self.state.say("The white frame sets the grid and the flat field for the captures that you open.")
            return
        if found and not self._has_grid_for(capture):
            self.lenslets, self._is_given = found, False
        self.capture, self._path, self.result = capture, capture.path, None
        self.result_changed.emit()
        self.capture_changed.emit()
        self._propose()

    def _propose(self) -> None:
        capture, settings, lenslets = self.capture, self.settings, self.frame_lenslets

        def work(progress: Progress) -> str | None:
            field = light_field(capture, settings, lenslets, progress=progress) if capture else None
            return proposed_range(field, settings) if field else None

        def done(proposal: str | None) -> None:
            self.proposal = proposal
            self.changed.emit()

        done(None)
        if capture and not settings.focal_stack:
            self.state.quick.submit("Finding the range of depths", work, done, key="light-field range")


def _save(result: Reconstruction, folder: Path, progress: Progress) -> None:
    save_reconstruction(result, folder, extras=set(EXTRAS) - {"deconvolved"}, progress=progress)
