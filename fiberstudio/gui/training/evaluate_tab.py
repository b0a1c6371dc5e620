"""Models side by side on labelled images: scores, error overlays and distributions."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QTabWidget, QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.gui import dialogs
from fiberstudio.gui.form import Choice
from fiberstudio.gui.state import State
from fiberstudio.gui.table import TableView
from fiberstudio.gui.training.fitted_picture import FittedPicture
from fiberstudio.gui.training.score_plots import DistributionPlots
from fiberstudio.gui.training.source import Outdated, Source, SourceChooser, lay_out_tab
from fiberstudio.gui.widgets import STRETCH, button, column, label, panel, row
from fiberstudio.project.models import model_names

if TYPE_CHECKING:
    from fiberstudio.workflows.training.evaluate import Evaluation
    from fiberstudio.workflows.training.sweep import Sweep

_FIRST = ("model", "centerline_f1", "fiber_f1", "centerline_precision", "centerline_recall", "dice", "iou")


def offer_to_save(parent: QWidget, state: State, result: "Evaluation | Sweep | None") -> None:
    if result and (folder := dialogs.choose_folder(parent, "A folder for the tables and pictures")):
        show = ("Show folder", lambda: dialogs.show_folder(folder))
        state.quick.submit(
            "Saving",
            lambda progress: result.save(folder, progress=progress),
            lambda _: state.say("Saved.", "success", show),
        )


class EvaluateTab(QWidget):
    def __init__(self, state: State, source: Source) -> None:
        super().__init__()
        self._state, self._source = state, source
        self.result: Evaluation | None = None
        self.outdated = Outdated(state, source)
        self.models = QListWidget()
        self.models.setAccessibleName("Models to compare")
        self.models.setMaximumHeight(130)
        self.refiner, self.image = Choice(), Choice()
        self.refiner.setAccessibleName("Gap-mending model")
        self.image.setAccessibleName("Image")
        self.image.setMinimumWidth(240)
        self.start = button("Evaluate", self._start, "mdi6.play", primary=True)
        self.save = button("Save Tables and Pictures…", lambda: offer_to_save(self, state, self.result))
        self.save.setEnabled(False)
        note = label("Filters and threshold are those of this project.", "muted", wrap=True)
        settings = SourceChooser(source), label("Models", "heading"), self.models, self.refiner, note
        lay_out_tab(self, [*settings], [self.start, self.save], self._results())
        self.image.currentIndexChanged.connect(self._show_overlay)
        state.models_changed.connect(self._offer_models)
        self._offer_models()

    def _results(self) -> QWidget:
        self.summary = label("Tick the models to compare, then choose Evaluate.", "heading", wrap=True)
        self.means, self.scores = TableView(), TableView()
        self.picture, self.plots = FittedPicture(), DistributionPlots()
        self.means.hide()
        errors = column(row(self.image, STRETCH), self.picture, margin=8)
        errors.setStretch(1, 1)
        self.details = QTabWidget()
        for title, page in ("Errors", panel(errors)), ("Distributions", self.plots), ("Every image", self.scores):
            self.details.addTab(page, title)
        return panel(column(self.summary, self.outdated, self.means, self.details, margin=14, spacing=10), "")

    def _ticked(self) -> list[str]:
        items = map(self.models.item, range(self.models.count()))
        return [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]

    def _offer_models(self) -> None:
        ticked = self._ticked() or [self._state.recipe.model]
        self.models.clear()
        for name in model_names("fibers"):
            item = QListWidgetItem(name, self.models)
            item.setCheckState(Qt.CheckState.Checked if name in ticked else Qt.CheckState.Unchecked)
        refiners = {f"Also with gaps mended by {name}": name for name in model_names("refiner")}
        chosen = self.refiner.currentData() if self.refiner.currentData() in refiners.values() else None
        self.refiner.offer([("Without mending gaps", None), *refiners.items()], chosen)
        self.refiner.setVisible(bool(refiners))

    def _start(self) -> None:
        open_data, names, refiner = self._source.opener(self._state), self._ticked(), self.refiner.currentData()

        def work(progress: Progress) -> "Evaluation":
            progress.update(0, "Loading")
            from fiberstudio.workflows.training.evaluate import evaluate

            dataset, recipe = open_data()
            return evaluate(dataset, recipe.changed(refiner=refiner), names, progress=progress)

        self._state.jobs.submit("Evaluating", work, partial(self._show, self.outdated.inputs()), key="evaluate")

    def _show(self, inputs: object, result: "Evaluation") -> None:
        self.outdated.compare_with(inputs)
        self.result, means = result, result.means
        best = means.sort("centerline_f1", descending=True, maintain_order=True).row(0, named=True)
        text = f"{'Best: ' * (len(means) > 1)}{best['model']}, with centerline F1 {best['centerline_f1']:.3f}."
        if seen := result.scores.filter("trained_on")["model"].unique(maintain_order=True).to_list():
            text += f" Trained on some of these images, and so flattered: {', '.join(seen)}."
        self.summary.setText(text)
        self.means.set_table(means.select(*_FIRST, pl.exclude(_FIRST)))
        self.means.fit_height(most_rows=5)
        self.means.show()
        self.scores.set_table(result.scores)
        self.plots.show_table(result.distributions)
        self.image.offer([(name, index) for index, (name, _) in enumerate(result.overlays)], 0)
        self._show_overlay()
        self.save.setEnabled(True)
        for failure in result.failures:
            self._state.complain(failure)

    def _show_overlay(self) -> None:
        if self.result:
            self.picture.pixmap.loadFromData(self.result.overlays[self.image.currentData()][1])
            self.picture.update()
