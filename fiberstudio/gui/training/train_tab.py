"""Setting up, starting, stopping and resuming a training run."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.core.model_file import MODEL_SUFFIX, read_card
from fiberstudio.core.progress import Progress
from fiberstudio.gui import dialogs, preferences
from fiberstudio.gui.form import Choice, SettingsForm
from fiberstudio.gui.jobs import Job
from fiberstudio.gui.state import State
from fiberstudio.gui.training.monitor import Monitor
from fiberstudio.gui.training.source import Source, SourceChooser, lay_out_tab
from fiberstudio.gui.widgets import button, label, row
from fiberstudio.project import models
from fiberstudio.workflows.training.settings import PRESET_RECIPES, PRESETS, TrainSettings

if TYPE_CHECKING:
    from fiberstudio.workflows.training.train import Trained

_FOLDED = ("Network", "Examples", "Stopping", "Optimizer", "Computer")
_SHOWN = (
    *("init", "architecture", "minutes", "refines", "refiner_rule", "encoder", "pretrained"),
    *("validation_share", "augment", "batch_size", "patch_size", "epochs", "patience"),
    *("optimizer", "learning_rate", "encoder_rate", "schedule", "weight_decay", "seed", "device"),
)
_PLAIN_TITLES = {"refines": "Mend the gaps of", "refiner_rule": "Learn to mend"}
_RULES = [("On unseen images", "unseen"), ("As the older method", "thesis")]
_PRESET_TITLES = [("Recommended settings", "default"), ("Older method, as published", "thesis")]


def _starts() -> list[tuple[str, str | None]]:
    return [
        ("The model in use", None),
        *((name, name) for kind in ("fibers", "refiner") for name in models.model_names(kind)),
    ]


class TrainTab(QWidget):
    _glimpsed = Signal(object)

    def __init__(self, state: State, source: Source) -> None:
        super().__init__()
        self._state, self._source = state, source
        self._job: Job | None = None
        self._enough = threading.Event()
        self._trained: Trained | None = None
        self.name = QLineEdit()
        self.name.setAccessibleName("Name of the new model")
        self.preset = Choice()
        self.preset.setAccessibleName("Preset")
        choices = {"init": _starts, "refines": lambda: models.model_names("fibers"), "refiner_rule": lambda: _RULES}
        self.form = SettingsForm(TrainSettings, _SHOWN, _FOLDED, choices)  # type: ignore[arg-type]
        self.form.set_estimates({"minutes": 2})
        for name, title in _PLAIN_TITLES.items():
            self.form.titles[name].setText(title)
        self.monitor = Monitor()
        self.start = button("Train", self._start, "mdi6.play", primary=True)
        self.finish = button("Finish Now", self._enough.set, tip="End here, and keep the best model so far")
        self.stop = button("Stop", self._stop, tip="Stop for now; the run can be resumed")
        self.use = button("Use the New Model", self._use, "mdi6.check")
        settings = [SourceChooser(source), label("New model", "heading"), self.name, self.preset, self.form]
        lay_out_tab(self, [*settings], [self.start, row(self.finish, self.stop), self.use], self.monitor)
        self._recall()
        self._glimpsed.connect(self.monitor.show_glimpse)
        self.preset.currentIndexChanged.connect(lambda: self.form.set_value(PRESETS[self.preset.currentData()]))
        self.name.textChanged.connect(self._show_buttons)
        state.models_changed.connect(self._offer_models)
        self._show_buttons()

    def start_from(self, name: str) -> None:
        is_refiner = read_card(models.find_model(name)).purpose == "refiner"
        self.preset.setCurrentIndex(0)
        self.form.set_value(TrainSettings(init=name, refines=self._state.recipe.model if is_refiner else None))
        self.name.setText(f"{name} tuned")

    def _recall(self) -> None:
        """The last run's settings, with which a stopped one is resumed."""
        stored = preferences.stored()
        name = str(stored.value("training/name", "my model"))
        is_unfinished = models.can_resume(models.library_folder() / f"{name}{MODEL_SUFFIX}")
        self.name.setText(name if is_unfinished else models.free_name(name))
        self.preset.offer(_PRESET_TITLES, "thesis" if stored.value("training/preset") == "thesis" else "default")
        with suppress(ValidationError):
            self.form.set_value(TrainSettings.model_validate_json(str(stored.value("training/settings", "{}"))))

    def _remember(self, name: str) -> None:
        settings = self.form.value.model_dump_json(exclude_unset=True)
        for key, value in ("name", name), ("preset", self.preset.currentData()), ("settings", settings):
            preferences.stored().setValue(f"training/{key}", value)

    def _offer_models(self) -> None:
        self.form.set_value(self.form.value)

    def _show_buttons(self) -> None:
        running = self._job is not None
        self.start.setVisible(not running)
        self.start.setText("Train")
        with suppress(FiberStudioError, OSError):
            if models.can_resume(models.new_model_path(self.name.text().strip(), replace=True)):
                self.start.setText("Resume…")
        self.finish.setVisible(running)
        self.stop.setVisible(running)
        self.use.setVisible(self._trained is not None and not self._trained.is_worse)

    def _may_write(self, path: Path) -> bool:
        if models.can_resume(path):
            detail = "It can go on with the same labels and settings."
            answer = dialogs.ask(self, f"{path.stem} is unfinished.", detail, ["Resume", "Start Again", dialogs.CANCEL])
            if answer == "Start Again":
                models.discard_unfinished(path)
            return answer != dialogs.CANCEL
        detail = "The model of that name is lost once the new one is finished."
        return (
            not path.exists()
            or dialogs.ask(self, f"Replace {path.stem}?", detail, ["Replace", dialogs.CANCEL]) == "Replace"
        )

    def _start(self) -> None:
        name = self.name.text().strip()
        try:
            path = models.new_model_path(name, replace=True)
        except FiberStudioError as error:
            self._state.complain(describe(error))
            return
        if not self._may_write(path):
            return
        self._remember(name)
        open_data, settings = self._source.opener(self._state), self.form.value
        images = PRESET_RECIPES[self.preset.currentData()]

        def work(progress: Progress) -> "Trained":
            progress.update(0, "Loading")
            from fiberstudio.workflows.training.train import train

            dataset, recipe = open_data()
            live = {"on_glimpse": self._glimpsed.emit, "enough": self._enough, "progress": progress}
            return train(dataset, name, settings, recipe.changed(**images), replace=True, **live)  # type: ignore[arg-type]

        self._enough.clear()
        self._trained = None
        self.monitor.clear()
        self._job = self._state.jobs.submit(f"Training {name}", work, self._done, self._failed, self._stopped)
        self._show_buttons()

    def _stop(self) -> None:
        if self._job:
            self._job.cancel()

    def _ended(self) -> None:
        self._job = None
        self._show_buttons()

    def _stopped(self) -> None:
        self._ended()
        self.monitor.say("Stopped." + " Resume goes on from here." * self.start.text().startswith("Resume"))

    def _failed(self, message: str) -> None:
        self._ended()
        self.monitor.say(message, "error")

    def _done(self, trained: "Trained") -> None:
        self._trained = trained
        self._ended()
        self.monitor.show_result(trained)
        self._state.models_changed.emit()
        self.name.setText(models.free_name(self.name.text().strip()))
        is_worse = trained.is_worse
        if is_worse or not self.isVisible():
            self._state.say(self.monitor.status.text(), "warning" if is_worse else "success")

    def _use(self) -> None:
        if (trained := self._trained) and self._state.may_change():
            card, in_library = trained.card, trained.path.parent == models.library_folder()
            setting = "refiner" if card.purpose == "refiner" else "model"
            self._state.change_settings(**{setting: card.name if in_library else str(trained.path)})
            if card.training["method"] != self._state.recipe.method:
                self._state.change_settings(method=card.training["method"])
            self._state.say(f"{card.name} is now used. Analyse again to see its fibers.", "success")
