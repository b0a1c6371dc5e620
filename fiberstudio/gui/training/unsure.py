"""The button that goes to the places where the model is least sure, one after another."""

from PySide6.QtWidgets import QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.core.tiles import Box
from fiberstudio.gui.state import State
from fiberstudio.gui.training.annotation_layer import AnnotationLayer
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import button, column, label

_KEY = "least sure"
_FIRST, _NEXT = "Show Where It Is Least Sure", "Show the Next Place"


def show_box(viewer: SliceViewer, box: Box, room: float) -> None:
    """In the middle of the view, which is `room` times as large."""
    z, y, x = box
    across = max(x.stop - x.start, (y.stop - y.start) * viewer.canvas.width() / viewer.canvas.height())
    viewer.go_to(z.start, (y.start + y.stop) / 2, (x.start + x.stop) / 2, room * across)


class UnsureBox(QWidget):
    def __init__(self, state: State, viewer: SliceViewer, layer: AnnotationLayer) -> None:
        super().__init__()
        self._state, self._viewer, self._layer = state, viewer, layer
        self.places: list[Box] = []
        self._shown = 0
        self._asked_for: object = None
        self.go = button(_FIRST, self._go, "mdi6.map-marker-question-outline", tip="A mark there teaches the most")
        self.status = label(role="muted", wrap=True)
        self.setLayout(column(self.go, self.status))
        for changed in state.project_changed, state.volume_changed, viewer.view_changed:
            changed.connect(self._follow)
        self._end()

    def _inputs(self) -> object:
        """Marks are not among them: the user goes from place to place, and marks each."""
        state = self._state
        return state.project, state.entry and state.entry.id, state.recipe, self._viewer.channel

    def _follow(self) -> None:
        if self._asked_for is not None and self._asked_for != self._inputs():
            self._state.jobs.cancel(_KEY)
            self._end()

    def _go(self) -> None:
        state, channel = self._state, self._viewer.channel + 1
        project, entry = state.project, state.entry
        if self._shown < len(self.places):
            self._show_next()
            return
        if not (entry and state.volume):
            return

        def work(progress: Progress) -> list[Box]:
            progress.update(0, "Loading")
            from fiberstudio.workflows.training.unsure import least_sure_places

            return least_sure_places(project, entry.id, channel, progress=progress)

        self._end()
        self._asked_for = self._inputs()
        self.go.setEnabled(False)
        state.jobs.submit("Finding where the model is unsure", work, self._take, self._end, self._end, key=_KEY)

    def _take(self, places: list[Box]) -> None:
        self._end("" if places else "The model is sure of all that is not marked yet, rightly or not.")
        if places:
            self.places, self._asked_for = places, self._inputs()
            self._show_next()

    def _show_next(self) -> None:
        place, self._shown = self.places[self._shown], self._shown + 1
        show_box(self._viewer, place, 2)
        self._layer.show_place(place)
        self.go.setText(_NEXT if self._shown < len(self.places) else _FIRST)
        self._say(f"Place {self._shown} of {len(self.places)}. In the white box, mark what is a fiber and what is not.")

    def _end(self, text: str = "") -> None:
        self.places, self._shown, self._asked_for = [], 0, None
        self._layer.show_place(None)
        self.go.setText(_FIRST)
        self.go.setEnabled(True)
        self._say(text)

    def _say(self, text: str) -> None:
        self.status.setText(text)
        self.status.setVisible(bool(text))
