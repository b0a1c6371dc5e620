"""The open project, the volume and result on show, and the selection. Panels talk to this, not to each other."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from fiberstudio.core.edits import Edit
from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.core.frame import Frame
from fiberstudio.core.nuclei import NucleusEdit, read_edits, with_edit
from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.recipe import MEASURING_SETTINGS, Recipe
from fiberstudio.core.result import Tracing
from fiberstudio.core.tiles import Box
from fiberstudio.core.volume import Volume
from fiberstudio.gui import tasks
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.project.blinding import masked
from fiberstudio.project.document import VolumeEntry
from fiberstudio.project.models import filters_on_switch
from fiberstudio.project.store import Project

if TYPE_CHECKING:
    from fiberstudio.workflows.measure import Analysis

_AUTOSAVE_MS = 1000
_WARNINGS_SHOWN = 3


@dataclass(frozen=True)
class Message:
    text: str
    kind: str = "info"
    action: tuple[str, Callable[[], object]] | None = None


def _nucleus_step(edit: NucleusEdit) -> str:
    return f"{edit.action.title()} Nucleus"


class _Step(QUndoCommand):
    """A change that has been made already, and can be taken back and made again."""

    def __init__(self, text: str, change: Callable[[Any], object], before: object, after: object) -> None:
        super().__init__(text)
        self._change, self._before, self._after, self._made = change, before, after, True

    def redo(self) -> None:
        if not self._made:
            self._change(self._after)

    def undo(self) -> None:
        self._made = False
        self._change(self._before)


class State(QObject):
    project_opened = Signal()
    project_changed = Signal()
    volume_changed = Signal()
    analysis_changed = Signal()
    selection_changed = Signal()
    models_changed = Signal()
    files_found = Signal()
    """Missing ones were looked for."""
    fiber_wanted = Signal(int)
    """Show the fiber of this row."""
    said = Signal(object)
    device_chosen = Signal(str, str)
    """Its name, and why."""
    in_doubt = Signal(object, bool)
    """What was added and what was not, and whether it is to be analysed."""
    _touched = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.jobs, self.quick, self._saver = JobQueue(self), JobQueue(self), JobQueue(self)
        self._choosing = JobQueue(self)
        self.undo = QUndoStack(self)
        self.volume: Volume | None = None
        self.frame: Frame | None = None
        self.channel = 0
        self.volume_problem = ""
        self.analysis: Analysis | None = None
        self.result_problem = ""
        """Why the stored result cannot be shown."""
        self.preview_box: Box | None = None
        """Set while `analysis` is a preview of this part."""
        self.measuring = False
        """The result on show is about to be replaced."""
        self.selection = np.empty(0, np.int64)
        self.failures: dict[str, str] = {}
        self.missing: set[str] = set()
        self.queued: set[str] = set()
        self.study_running = False
        self._entry_id: str | None = None
        self._last_word: Message | None = None
        self._opened: tuple[Any, ...] = ()
        self._measured: tuple[Any, ...] = ()
        self._found: tuple[str, Tracing] | None = None
        self._stored: Analysis | None = None
        self._autosave = QTimer(self, singleShot=True, interval=_AUTOSAVE_MS)
        self._autosave.timeout.connect(self._save_quietly)
        self._touched.connect(self._follow, Qt.ConnectionType.AutoConnection)
        for queue in (self.jobs, self.quick):
            queue.failed.connect(self.complain)
            queue.noted.connect(self.say)
            queue.ending.connect(self._forget_last_word)
            queue.warned.connect(self._warn)
        self._choosing.failed.connect(self.complain)
        self.models_changed.connect(self.project_changed)
        self._saver.failed.connect(self._autosave_failed)
        self.project = Project.abandoned() or tasks.new_project()
        self.set_project(self.project)

    @property
    def entry(self) -> VolumeEntry | None:
        return self.project.find(self._entry_id)

    @property
    def recipe(self) -> Recipe:
        return self.project.recipe_for(self.entry.id) if self.entry else self.project.recipe

    @property
    def shows_analysed_image(self) -> bool:
        """False once the settings read another series of the file, or its axes otherwise, than the result did."""
        analysed = self.analysis.tracing.run.recipe if self.analysis else self.recipe
        return (self.recipe.series, self.recipe.axes) == (analysed.series, analysed.axes)

    def say(self, text: str, kind: str = "info", action: tuple[str, Callable[[], object]] | None = None) -> None:
        self._last_word = Message(masked(self.project, text), kind, action)
        self.said.emit(self._last_word)

    def complain(self, text: str) -> None:
        self.say(text, "error")

    def _forget_last_word(self) -> None:
        self._last_word = None

    def _warn(self, warnings: list[str]) -> None:
        for text in warnings:
            logging.getLogger(__name__).warning(text)
        more = len(warnings) - _WARNINGS_SHOWN
        rest = [f"{more} more are in Help > Log File."] * (more > 0)
        last = self._last_word if self._last_word and self._last_word.kind != "error" else Message("")  # Errors stay.
        self.say("\n".join([last.text, *warnings[:_WARNINGS_SHOWN], *rest]).strip(), "warning", last.action)

    def may_change(self) -> bool:
        """A study reads the project volume by volume, so a change would reach only some of them."""
        if self.study_running:
            self.say("Nothing was changed: a study is running. Wait until it has finished, or cancel it.", "warning")
        return not self.study_running

    def set_project(self, project: Project) -> None:
        """The former project is closed, and what was unsaved in it is discarded."""
        if project is not self.project:
            self.project.on_change = lambda: None
            self.project.close()
        self.project, self._entry_id = project, None
        self.failures.clear()
        project.on_change = self._touched.emit
        self._follow()
        self.project_opened.emit()

    def shutdown(self) -> None:
        self._autosave.stop()
        self.project.on_change = lambda: None
        self.undo.clear()
        if self.volume:
            self.volume.close()

    def add_volumes(self, paths: Sequence[Path], *, analyse: bool = False, **reading: Any) -> None:
        """`reading` is the user's answer to a doubt: see `tasks.add_volumes`."""

        def added(answer: tasks.Added) -> None:
            entries, failures = answer.entries, answer.failures
            if project is not self.project:
                return
            if entries:
                self.select_volume(entries[0].id)
            if analyse:
                self.analyse([entry.id for entry in entries])
            for failure in failures:
                self.complain(failure)
            if answer.unclear or answer.unclear_folder or answer.several:
                self.in_doubt.emit(answer, analyse)

        project = self.project
        if self.may_change():
            self.quick.submit("Adding volumes", partial(tasks.add_volumes, project, list(paths), **reading), added)

    def select_volume(self, entry_id: str) -> None:
        self._entry_id = entry_id
        if self.volume_problem and not self.volume:
            self._opened = ()  # Try again: its drive may be back.
        self._follow()

    def change_settings(self, **settings: object) -> bool:
        """False if they were refused, which the user has been told."""
        try:
            if self.may_change():
                if isinstance(model := settings.get("model"), str) and model != self.recipe.model:
                    settings = filters_on_switch(self.recipe, model) | settings
                self.project.change_settings(self._entry_id, **settings)
                return True
        except FiberStudioError as error:
            self.complain(describe(error))
        self.project_changed.emit()
        return False

    def change_undoably(self, text: str, name: str, value: object) -> None:
        before = getattr(self.recipe, name)
        if self.change_settings(**{name: value}):
            self._push_setting(text, name, before, value)

    def analyse(self, entry_ids: Iterable[str] | None = None) -> None:
        """Queue these volumes, or the one on show."""
        for entry_id in filter(None, [self._entry_id] if entry_ids is None else entry_ids):
            if entry_id in self.queued:
                continue
            self.queued.add(entry_id)
            self.failures.pop(entry_id, None)
            work = partial(self._trace, self.project, entry_id)
            ended = partial(self._analysis_ended, entry_id)
            self.jobs.submit(f"Analysing {self.project.entry(entry_id).name}", work, ended, ended, ended)
        self.project_changed.emit()

    def correct(self, edit: Edit) -> None:
        from fiberstudio.tracing.corrections import check_edit

        if not (self.entry and self.entry.result and self.analysis) or self.preview_box:
            self.say("Corrections are made to a full result. Analyse the volume first, with Preview off.")
        elif self.entry.id in self.queued:
            self.say("This volume is being analysed again, which replaces its fibers. Correct them afterwards.")
        elif self.measuring:
            self.say("The last change is still being measured. Try again in a moment.")
        elif self.may_change():
            try:
                check_edit(self.analysis.tracing.network, edit)
            except FiberStudioError as error:
                self.say(describe(error), "warning")
                return
            edits = (*self.entry.result.edits, edit)
            self._push_edit(self.entry.id, edits)
            self.project.set_edits(self.entry.id, edits)

    def correct_nuclei(self, edit: NucleusEdit) -> None:
        self.change_undoably(_nucleus_step(edit), "nucleus_edits", with_edit(self.recipe.nucleus_edits, edit))

    def select(self, rows: Iterable[int] | np.ndarray) -> None:
        self.selection = np.asarray(rows, np.int64)
        self.selection_changed.emit()

    def show_preview(self, analysis: "Analysis | None", box: Box | None = None) -> None:
        """Without one, the stored result comes back."""
        self.preview_box = box
        self._show(analysis or self._stored)

    def _trace(self, project: Project, entry_id: str, progress: Progress) -> None:
        from fiberstudio.workflows.projects import trace_entry

        tasks.report_device(project.recipe_for(entry_id), self.device_chosen.emit, progress)
        trace_entry(project, entry_id, progress=replace(progress, on_note=SILENT.on_note))  # Results shows the notes.

    def _analysis_ended(self, entry_id: str, failure: str | None = None) -> None:
        self.queued.discard(entry_id)
        if failure:
            self.failures[entry_id] = failure
        self.project_changed.emit()

    def _push_setting(self, text: str, name: str, before: object, after: object) -> None:
        self.undo.push(_Step(text, lambda value: self.change_settings(**{name: value}), before, after))

    def _push_edit(self, entry_id: str, edits: tuple[Edit, ...]) -> None:
        change = partial(self.project.set_edits, entry_id)
        self.undo.push(_Step(f"{edits[-1].action.title()} Fiber", change, edits[:-1], edits))

    def _follow(self) -> None:
        """Bring the volume and the result on show in line with the project."""
        if not self.entry:
            self._entry_id = self.project.volumes[0].id if self.project.volumes else None
        self._follow_volume()
        self._follow_result()
        self._autosave.start()
        self.project_changed.emit()

    def _follow_volume(self) -> None:
        entry, recipe = self.entry, self.recipe
        source = (self.project, entry.id, entry.identity.digest, recipe.series, recipe.axes) if entry else None
        reading = recipe.channel, recipe.time, recipe.pixel_size, recipe.z_step, recipe.mode
        wanted = (source, reading, entry.identity.path if entry and not self.volume else None)
        if wanted[:2] == self._opened[:2] and wanted[2] in (None, self._opened[2]):
            return
        if self._opened[:1] != (source,):
            self._show_volume(None)
        self._opened = wanted
        self.quick.cancel("open")
        self._choosing.cancel()
        if entry:
            work = partial(tasks.open_entry, self.project, entry.id, self.volume)
            self.quick.submit(f"Opening {entry.name}", work, self._show_volume, key="open")

    def _show_volume(self, opened: tasks.Opened | None) -> None:
        former, opened = self.volume, opened or tasks.Opened()
        self.volume, self.frame, self.channel = opened.volume, opened.frame, opened.channel
        self.volume_problem = opened.problem
        if opened.volume:
            self.missing.discard(self._entry_id or "")
        self.volume_changed.emit()
        if opened.volume and opened.problem:
            self.complain(opened.problem)
        if former and former is not self.volume:
            self.quick.submit("Closing", lambda _: former.close())
        if opened.is_provisional and self.entry:
            work = partial(tasks.open_entry, self.project, self.entry.id, self.volume)
            self._choosing.submit("Choosing the channel", work, self._show_volume, key="channel")

    def _follow_result(self) -> None:
        entry, recipe = self.entry, self.recipe
        result = entry.result if entry else None
        source = (self.project, self._entry_id, result and result.token)
        wanted = (source, result and (result.edits, [getattr(recipe, name) for name in sorted(MEASURING_SETTINGS)]))
        if wanted == self._measured:
            return
        is_new, self._measured = self._measured[:1] != (source,), wanted
        self.measuring, self.result_problem = result is not None, ""
        self.quick.cancel("measure")
        if is_new:
            self._found = self._stored = None
            self.undo.clear()
            self.show_preview(None)
        if is_new and entry and result:
            for count in range(len(result.edits)):
                self._push_edit(entry.id, result.edits[: count + 1])
            before = None
            for click in read_edits(recipe.nucleus_edits):
                after = with_edit(before, click)
                self._push_setting(_nucleus_step(click), "nucleus_edits", before, after)
                before = after
        if result:
            work = partial(tasks.measure_stored, self.project, result, recipe, self._found)
            self.quick.submit("Measuring", work, self._measured_anew, self._measuring_failed, key="measure")

    def _measured_anew(self, answer: tuple[tuple[str, Tracing], "Analysis"]) -> None:
        (self._found, self._stored), self.measuring = answer, False
        if not self.preview_box:
            self._show(self._stored)

    def _measuring_failed(self, cause: str) -> None:
        self._stored, self.measuring, self.result_problem = None, False, cause
        self.show_preview(None)

    def _show(self, analysis: "Analysis | None") -> None:
        self.analysis, self.selection = analysis, np.empty(0, np.int64)
        self.analysis_changed.emit()
        self.selection_changed.emit()

    def _save_quietly(self) -> None:
        project = self.project
        self._saver.submit("Autosave", lambda _: project.autosave())

    def _autosave_failed(self, cause: str) -> None:
        self.say(f"Autosave failed. {cause} Use File > Save As to keep your work elsewhere.", "warning")
