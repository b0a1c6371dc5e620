"""Keeps a preview of the part in view up to date, as the view and the settings change."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from fiberstudio.core.progress import Progress
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box, box_shape
from fiberstudio.gui import tasks
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.viewer import SliceViewer

if TYPE_CHECKING:
    from fiberstudio.workflows.measure import Analysis
    from fiberstudio.workflows.viewing.layers import Preparer

_PAUSE_MS = 150
_LOOKING_MS = 400
"""After the last new picture, so that loading the model never holds up the first ones."""
_SLAB, _DEEP = 8, 32


def _slices_around(depth: int, z: int) -> slice:
    """All, unless the stack is so deep that a slab with its context is quicker. The slab moves in steps."""
    if depth <= _DEEP:
        return slice(0, depth)
    first = min(max(z // 4 * 4 - 2, 0), depth - _SLAB)
    return slice(first, first + _SLAB)


class Preview(QObject):
    switched = Signal(bool)

    def __init__(self, state: State, viewer: SliceViewer) -> None:
        super().__init__(viewer)
        self.on = False
        self._state, self._viewer = state, viewer
        self._preparer: Preparer | None = None
        self._asked: tuple[Recipe, Box] | None = None
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._run)
        self._ahead, self._looking = JobQueue(self), QTimer(self, singleShot=True, interval=_LOOKING_MS)
        self._readied: Preparer | None = None
        self._readied_for: Recipe | None = None
        self._looking.timeout.connect(self._get_ready)
        viewer.view_changed.connect(self._follow)
        state.project_changed.connect(self._follow)
        state.volume_changed.connect(self._follow_volume)

    def preparer(self) -> "Preparer":
        """Of the volume on show. The computed layers share it."""
        from fiberstudio.workflows.viewing.layers import Preparer

        assert self._state.volume
        self._preparer = self._preparer or Preparer(self._state.volume)
        return self._preparer

    def anticipate(self) -> None:
        self._viewer.image.painted.connect(self._looking.start)
        self._state.jobs.changed.connect(self._make_way)

    def _get_ready(self) -> None:
        """A failure is not shown here: it comes again when the user asks for the preview."""
        state = self._state
        if state.quick.busy:
            self._looking.start()
        if not state.volume or state.jobs.busy or state.quick.busy or self._readied is self.preparer():
            return
        self._readied = preparer = self.preparer()
        recipe, is_analysed = state.recipe, bool(state.entry and state.entry.result)

        self._readied_for = recipe

        def work(progress: Progress) -> None:
            from fiberstudio.workflows.viewing.preview import get_ready

            tasks.report_device(recipe, state.device_chosen.emit, progress)
            if not is_analysed:
                get_ready(preparer, recipe, progress=progress)

        self._ahead.submit("Getting ready", work, key="ahead")

    def _make_way(self) -> None:
        if any(job.key != "preview" for job in self._state.jobs.pending):
            self._ahead.cancel()

    def switch(self, on: bool) -> None:
        if on == self.on:
            return
        self.on, self._asked = on, None
        self.switched.emit(on)
        if on:
            self._run()
        else:
            self._state.jobs.cancel("preview")
            self._state.show_preview(None)

    def _follow_volume(self) -> None:
        if self._preparer and self._preparer.volume is not self._state.volume:
            self._preparer = self._readied = None
            self._ahead.cancel()
            self.switch(False)

    def _follow(self) -> None:
        if self._state.entry and self._state.entry.id in self._state.queued:
            self.switch(False)
        if self._ahead.busy and self._readied_for != self._state.recipe:
            self._ahead.cancel()
        if self.on and self._asked != (self._state.recipe, self._box()):
            self._pause.start()

    def _box(self) -> Box:
        slices, rows, columns = self._viewer.visible_stack()
        return _slices_around(slices.stop, self._viewer.z), rows, columns

    def _run(self) -> None:
        state, box = self._state, self._box()
        if self.on and state.volume and 0 not in box_shape(box):
            self._asked = state.recipe, box
            work = partial(self._analyse, self.preparer(), *self._asked)
            state.jobs.submit("Previewing", work, self._show, self._stopped, self._stopped, key="preview")

    def _analyse(self, preparer: "Preparer", recipe: Recipe, box: Box, progress: Progress) -> tuple["Analysis", Box]:
        from fiberstudio.workflows.viewing.preview import preview

        tasks.report_device(recipe, self._state.device_chosen.emit, progress)
        return preview(preparer, recipe, box, progress=progress)

    def _show(self, answer: tuple["Analysis", Box]) -> None:
        self._state.show_preview(*answer)

    def _stopped(self, _: str = "") -> None:
        """It failed or the user cancelled it, unless a newer preview took its place."""
        if all(job.key != "preview" for job in self._state.jobs.pending):
            self.switch(False)
