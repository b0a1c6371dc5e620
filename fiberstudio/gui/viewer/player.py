"""Playing a movie, and keeping the fibers on show those of its time point."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QTimer

from fiberstudio.core.progress import Progress
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.scene import FiberScene
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import set_icon

if TYPE_CHECKING:
    from fiberstudio.workflows.measure import Analysis

_SHORTEST_FRAME, _LONGEST_FRAME, _USUAL_FRAME = 0.02, 0.2, 0.1
"""Seconds. Between the first two a movie plays at its own speed."""


def _scene_at(analysis: "Analysis | None", time: int, _: Progress) -> FiberScene | None:
    """None for the time point whose fibers are the analysis's own, and where no other was analysed."""
    if analysis and time < len(analysis.tracing.movie or ()) and time + 1 != analysis.tracing.run.recipe.time:
        return FiberScene(analysis.at(time + 1))
    return None


class Player(QObject):
    """A time point's image and fibers are made ready together, so that they never show apart. None is skipped."""

    def __init__(self, state: State, viewer: SliceViewer) -> None:
        super().__init__(viewer)
        self._state, self._viewer, self._queue = state, viewer, JobQueue(self)
        self._button = viewer.controls.play_button
        self._shown: tuple[Analysis | None, int] | None = None
        self._next: tuple[int, FiberScene | None] | None = None
        self._due = QTimer(self, singleShot=True)
        self._due.timeout.connect(self._advance)
        self._button.toggled.connect(self._switched)
        self._queue.failed.connect(state.complain)
        self._queue.failed.connect(self.stop)
        state.volume_changed.connect(self.stop)
        state.analysis_changed.connect(self._follow_result)
        viewer.view_changed.connect(self._follow)
        viewer.controls.times.slider.sliderPressed.connect(self.stop)
        viewer.installEventFilter(self)

    def stop(self) -> None:
        self._button.setChecked(False)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Hide:
            self.stop()
        return False

    def _switched(self, on: bool) -> None:
        set_icon(self._button, "mdi6.pause" if on else "mdi6.play")
        self._due.stop()
        self._queue.cancel("next")
        self._next = None
        if on:
            self._prepare_next()

    def _prepare_next(self) -> None:
        viewer, analysis = self._viewer, self._state.analysis
        if not viewer.volume:
            return
        time = (viewer.time + 1) % viewer.volume.timepoints
        source, cut = viewer.image.source, viewer.image.wanted

        def work(progress: Progress) -> tuple[int, FiberScene | None]:
            for reader in source.readers if source and cut else ():
                reader.of(reader.channel, time).read(cut, progress)  # type: ignore[arg-type]
            return time, _scene_at(analysis, time, progress)

        interval = self._state.recipe.frame_interval or viewer.volume.frame_interval or _USUAL_FRAME
        self._due.start(round(1000 * min(max(interval, _SHORTEST_FRAME), _LONGEST_FRAME)))
        self._queue.submit("Reading", work, self._ready, key="next")

    def _ready(self, answer: tuple[int, FiberScene | None]) -> None:
        self._next = answer
        if not self._due.isActive():
            self._advance()

    def _advance(self) -> None:
        if self._next:
            (time, scene), self._next = self._next, None
            self._shown = self._state.analysis, time
            self._viewer.controls.times.slider.setValue(time)
            self._viewer.fibers.change(moment=scene)
            self._prepare_next()

    def _follow_result(self) -> None:
        self._shown = None
        self._queue.cancel()
        self._switched(self._button.isChecked())
        self._follow()

    def _follow(self) -> None:
        analysis, time = self._state.analysis, self._viewer.time
        if not (self._shown and self._shown[0] is analysis and self._shown[1] == time):
            self._shown = analysis, time
            if analysis and analysis.tracing.movie:
                self._queue.submit_latest("moment", partial(_scene_at, analysis, time), self._show)

    def _show(self, scene: FiberScene | None) -> None:
        self._viewer.fibers.change(moment=scene)
