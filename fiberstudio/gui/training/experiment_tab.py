"""The thesis's experiment behind one button: its table and its figures."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError
from PySide6.QtWidgets import QTabWidget, QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.export.score_plots import TITLES
from fiberstudio.gui import dialogs, preferences
from fiberstudio.gui.form import Choice, Choices, SettingsForm
from fiberstudio.gui.state import State
from fiberstudio.gui.table import TableView
from fiberstudio.gui.training.fitted_picture import FittedPicture
from fiberstudio.gui.training.source import Source, SourceChooser, lay_out_tab
from fiberstudio.gui.widgets import STRETCH, button, check_box, column, label, link, panel, row, set_style
from fiberstudio.workflows.training.experiment.settings import NETWORKS, USUAL_MINUTES, ExperimentSettings

if TYPE_CHECKING:
    from fiberstudio.workflows.training.experiment.run import Experiment

_KEY = "experiment"
_NETWORK_TITLES = dict(
    zip(NETWORKS, ("U-Net", "Attention U-Net", "U-Net++", "U-Net++, ImageNet", "Compact"), strict=True)
)
_CHOICES: dict[str, Choices] = {
    "train_on": lambda: [("4 in 5 of these", None), ("The simulator", "simulated")],
    "preset": lambda: [("Recommended", "default"), ("As published", "thesis")],
    "refiner_architecture": lambda: [(_NETWORK_TITLES[name], name) for name in ("unet", "compact")],
    "measure": lambda: [(TITLES[name], name) for name in ("dice", "centerline_f1", "fiber_f1")],
}
_SHOWN = ("train_on", "preset", "minutes", "epochs", "refiner_architecture", "measure")
_ABOUT = (
    "Reruns the comparison of Vilakathara's thesis (2025). Each network is trained, swept over low cuts and "
    "thresholds, and scored alone and with two refiners: second networks that mend gaps. "
    "The model in use is the last row."
)


class ExperimentTab(QWidget):
    def __init__(self, state: State, source: Source) -> None:
        super().__init__()
        self._state, self._source = state, source
        self.result: Experiment | None = None
        self.form = SettingsForm(ExperimentSettings, _SHOWN, choices=_CHOICES)
        self.form.set_estimates({"minutes": USUAL_MINUTES})
        stored = preferences.stored()
        with suppress(ValidationError):
            self.form.set_value(ExperimentSettings.model_validate_json(str(stored.value("experiment/settings", "{}"))))
        unfinished = str(stored.value("experiment/unfinished", ""))
        self._folder = Path(unfinished) if unfinished else None
        self.networks = {
            name: check_box(title, checked=name in self.form.value.networks) for name, title in _NETWORK_TITLES.items()
        }
        self.start = button("Run the Experiment…", self._choose_folder, "mdi6.play", primary=True)
        self.resume = button("Resume", self._run, "mdi6.play", tip="In the folder of the last run")
        self.stop = button("Stop", lambda: state.jobs.cancel(_KEY), tip="Stop for now; the run can be resumed")
        self.duration = label(role="muted", wrap=True)
        settings = SourceChooser(source), label("Networks", "heading"), *self.networks.values(), self.form
        lay_out_tab(self, [*settings, self.duration], [self.start, self.resume, self.stop], self._results())
        self.figure.currentIndexChanged.connect(self._show_figure)
        self.form.changed.connect(self._show_duration)
        for box in self.networks.values():
            box.toggled.connect(self._show_duration)
        self._show_duration()
        self._say(_ABOUT, is_running=False)

    def _results(self) -> QWidget:
        self.status, self.table = label(wrap=True), TableView()
        self.figure, self.picture = Choice(), FittedPicture()
        self.figure.setAccessibleName("Figure")
        self.figure.setMinimumWidth(280)
        show = link("Show folder", lambda: dialogs.show_folder(self.result.figures[0].parent) if self.result else None)
        figures = column(row(self.figure, show, STRETCH), self.picture, margin=8)
        figures.setStretch(1, 1)
        self._found = QTabWidget()
        self._found.addTab(self.table, "Table")
        self._found.addTab(panel(figures), "Figures")
        self._found.hide()
        results = column(self.status, self._found, margin=14, spacing=10)
        results.setStretch(1, 1)
        results.addStretch()
        return panel(results, "")

    def _ticked(self) -> tuple[str, ...]:
        return tuple(name for name, box in self.networks.items() if box.isChecked())

    def _show_duration(self) -> None:
        runs, minutes = 3 * len(self._ticked()), self.form.value.training(self._state.recipe).minutes
        total = f", for up to {runs * minutes:,.4g} minutes in all" if minutes else ""
        self.duration.setText(f"With the refiners, {runs} networks are trained{total}.")

    def _choose_folder(self) -> None:
        if not self._ticked():
            self._say("Tick at least one network.", "error", is_running=False)
        elif folder := dialogs.choose_folder(self, "A folder for the experiment, or that of one to go on with"):
            self._folder = folder
            self._run()

    def _run(self) -> None:
        folder, open_data = self._folder, self._source.opener(self._state)
        if not (folder and self._ticked()):
            self._choose_folder()
            return
        settings = self.form.value.model_copy(update={"networks": self._ticked()})
        preferences.stored().setValue("experiment/settings", settings.model_dump_json())
        preferences.stored().setValue("experiment/unfinished", str(folder))

        def work(progress: Progress) -> "Experiment":
            progress.update(0, "Loading")
            from fiberstudio.workflows.training.experiment.run import run_experiment

            dataset, recipe = open_data()
            return run_experiment(dataset, folder, settings, recipe, progress=progress)

        self._found.hide()
        self._say(f"Running in {folder}. The status bar shows how far it is.", is_running=True)
        self._state.jobs.submit(
            "Experiment",
            work,
            self._show,
            lambda cause: self._say(cause, "error", is_running=False),
            lambda: self._say(f"Stopped. Resume goes on in {folder}.", is_running=False),
            key=_KEY,
        )

    def _show(self, result: "Experiment") -> None:
        self.result, folder = result, result.figures[0].parent
        if not result.failures:
            self._folder = None
            preferences.stored().setValue("experiment/unfinished", "")
        text = " ".join([f"The tables and figures are in {folder}.", *result.failures])
        self._say(text, "warning" if result.failures else "", is_running=False)
        self.table.set_table(result.table)
        titles = [": ".join(path.relative_to(folder).with_suffix("").parts) for path in result.figures]
        self.figure.offer([(title[0].upper() + title[1:], index) for index, title in enumerate(titles)], 0)
        self._show_figure()
        self._found.show()

    def _show_figure(self) -> None:
        if self.result:
            self.picture.pixmap.load(str(self.result.figures[self.figure.currentData()]))
            self.picture.update()

    def _say(self, text: str, role: str = "", *, is_running: bool) -> None:
        self.status.setText(text)
        set_style(self.status, role=role)
        self.start.setVisible(not is_running)
        self.resume.setVisible(not is_running and self._folder is not None)
        self.stop.setVisible(is_running)
