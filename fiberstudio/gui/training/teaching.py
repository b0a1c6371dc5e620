"""The Teach button, and the choice to keep or undo what it learned."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.core.progress import Progress
from fiberstudio.gui.state import State
from fiberstudio.gui.training.annotation_layer import AnnotationLayer
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import button, column, label, row, set_style

if TYPE_CHECKING:
    from fiberstudio.workflows.training.teach import Taught

_KEY = "teach"
_LEGEND = "In the image: blue is new, orange is gone, white is unchanged."


class TeachBox(QWidget):
    def __init__(self, state: State, viewer: SliceViewer, layer: AnnotationLayer) -> None:
        super().__init__()
        self._state, self._viewer, self._layer = state, viewer, layer
        self.taught: Taught | None = None
        self._asked_for: object = None
        self.teach = button(
            "Teach", self._teach, "mdi6.school-outline", primary=True, tip="Learn from all corrections and marks"
        )
        self.keep = button("Keep", self._keep, "mdi6.check", primary=True, tip="Use the new model, and analyse with it")
        self.undo = button("Undo", self._end, "mdi6.undo", tip="Discard the new model. Your marks stay.")
        self.status = label(role="muted", wrap=True)
        self.setLayout(column(self.teach, row(self.keep, self.undo), self.status))
        state.project_changed.connect(self._follow)
        self._end()

    def _inputs(self) -> object:
        state = self._state
        return (
            state.project,
            state.entry and (state.entry.id, state.entry.result),
            state.project.extra("annotations"),
            state.recipe,
        )

    def _follow(self) -> None:
        """A new mark, correction or setting outdates the model on offer."""
        if self._asked_for not in (None, self._inputs()):
            self._state.jobs.cancel(_KEY)
            self._end()

    def _teach(self) -> None:
        state, view = self._state, self._viewer.visible_box()
        project, entry = state.project, state.entry
        if not (entry and state.volume and state.may_change()):
            return

        def work(progress: Progress) -> "Taught":
            progress.update(0, "Loading")
            from fiberstudio.workflows.training.teach import teach

            return teach(project, entry.id, view, progress=progress)

        self._end("Learning from your corrections and marks…")
        self._asked_for = self._inputs()
        self.teach.setEnabled(False)
        state.jobs.submit("Teaching", work, self._show, lambda cause: self._end(cause, "error"), self._end, key=_KEY)

    def _show(self, taught: "Taught") -> None:
        is_worse = bool(taught.verdict and taught.verdict.is_worse)
        self.taught = taught
        self._layer.show_changes(taught.changes)
        self._say(f"{taught.verdict or ''} {_LEGEND}".strip(), "warning" if is_worse else "muted")
        self.teach.hide()
        self.keep.setVisible(not is_worse)
        self.undo.show()

    def _keep(self) -> None:
        state = self._state
        if not (self.taught and state.may_change()):
            return
        try:
            name = self.taught.keep()
        except (FiberStudioError, OSError) as error:
            state.complain(describe(error))
            return
        former = state.recipe.model
        self._end(f"Kept as {name}. To go back, choose {former} as the model in the settings.")
        state.models_changed.emit()
        if state.change_settings(model=name):
            state.analyse()

    def _end(self, text: str = "", role: str = "muted") -> None:
        self.taught = self._asked_for = None
        self._layer.show_changes(None)
        self._say(text, role)
        self.teach.setEnabled(True)
        self.teach.show()
        self.keep.hide()
        self.undo.hide()

    def _say(self, text: str, role: str) -> None:
        self.status.setText(text)
        self.status.setVisible(bool(text))
        set_style(self.status, role=role)
