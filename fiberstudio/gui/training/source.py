"""The labelled images that training, evaluation and sweeps work on, and the controls that choose them."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QLabel, QWidget

from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Recipe
from fiberstudio.gui import dialogs, preferences
from fiberstudio.gui.form import Choice
from fiberstudio.gui.state import State
from fiberstudio.gui.widgets import STRETCH, Item, button, column, label, panel, row, rule, scrolled

if TYPE_CHECKING:
    from fiberstudio.workflows.training.labels import Dataset

_KINDS = {
    "annotations": ("Annotations in this project", "Marked in the Annotate panel, beside the image."),
    "folder": ("A folder of images and masks", "Choose a folder with the subfolders images and masks."),
    "simulated": ("The simulator", "Simulated tissue, whose fibers are known exactly."),
}


class Source(QObject):
    """One choice for all tabs, remembered so that a stopped run is easy to resume."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        kind, folder = (str(preferences.stored().value(f"training/{key}", "")) for key in ("source", "folder"))
        self.kind = kind if kind in _KINDS else "annotations"
        self.folder = Path(folder) if folder else None

    def choose(self, kind: str, folder: Path | None = None) -> None:
        self.kind, self.folder = kind, folder or self.folder
        preferences.stored().setValue("training/source", kind)
        preferences.stored().setValue("training/folder", str(self.folder or ""))
        self.changed.emit()

    def opener(self, state: State) -> Callable[[], tuple["Dataset", Recipe]]:
        """For a job: the data as chosen now, and the project's settings without those of any one volume."""
        kind, folder, project = self.kind, self.folder, state.project
        # Settings at their defaults were not chosen, so a model's own filters come before them.
        recipe = Recipe(**project.recipe.model_dump(exclude_defaults=True))

        def open_data() -> tuple["Dataset", Recipe]:
            from fiberstudio.workflows.training import labels

            if kind == "annotations":
                return labels.project_dataset(project), recipe
            if kind == "simulated":
                return labels.simulated_dataset(), recipe
            if folder is None:
                raise SettingError(_KINDS["folder"][1])
            return labels.folder_dataset(folder), recipe

        return open_data


class SourceChooser(QWidget):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self.kinds, self._note = Choice(), label(role="muted", wrap=True)
        self.kinds.setAccessibleName("Labelled images")
        self.browse = button("Choose Folder…", self._browse, "mdi6.folder-open-outline")
        self.setLayout(column(label("Labelled images", "heading"), self.kinds, self.browse, self._note, spacing=5))
        self.kinds.currentIndexChanged.connect(lambda: source.choose(self.kinds.currentData()))
        source.changed.connect(self._show)
        self._show()

    def _browse(self) -> None:
        if folder := dialogs.choose_folder(self, "A folder with images and masks"):
            self._source.choose("folder", folder)

    def _show(self) -> None:
        kind, folder = self._source.kind, self._source.folder
        self.kinds.offer([(title, key) for key, (title, _) in _KINDS.items()], kind)
        self.browse.setVisible(kind == "folder")
        self._note.setText(str(folder) if kind == "folder" and folder else _KINDS[kind][1])


class Outdated(QLabel):
    """Shows once the labelled images or the settings differ from those that the scores on show were made with."""

    def __init__(self, state: State, source: Source, varied: frozenset[str] = frozenset()) -> None:
        """The scores do not depend on the settings in `varied`."""
        super().__init__("The labelled images or the settings have changed since these scores. Run it again.")
        self.setProperty("role", "warning")
        self.setWordWrap(True)
        self._state, self._source, self._varied = state, source, varied
        self._made_with: object = None
        self.hide()
        state.project_changed.connect(self._show)
        source.changed.connect(self._show)

    def inputs(self) -> object:
        project, kind = self._state.project, self._source.kind
        labels = {"annotations": project.extra("annotations"), "folder": self._source.folder}.get(kind)
        return kind, labels, project.recipe.model_dump(exclude=set(self._varied))

    def compare_with(self, inputs: object) -> None:
        self._made_with = inputs
        self._show()

    def _show(self) -> None:
        self.setVisible(self._made_with is not None and self._made_with != self.inputs())


def lay_out_tab(tab: QWidget, settings: list[Item], actions: list[Item], results: QWidget) -> None:
    """Settings on the left, above buttons that stay in view, and what comes of them on the right."""
    form = scrolled(panel(column(*settings, STRETCH, margin=14, spacing=10)))
    side = panel(column(form, rule(), column(*actions, margin=12), spacing=0))
    side.setFixedWidth(350)
    layout = row(side, rule(upright=True), results, spacing=0)
    layout.setStretch(2, 1)
    tab.setLayout(layout)
