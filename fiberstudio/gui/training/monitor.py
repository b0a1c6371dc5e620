"""A training run as it goes: its loss curves, a sample prediction and, at the end, old against new."""

from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QGridLayout, QWidget

from fiberstudio.export.score_plots import TITLES
from fiberstudio.export.verdict import Verdict
from fiberstudio.gui import theme
from fiberstudio.gui.plot import Plot
from fiberstudio.gui.training.fitted_picture import FittedPicture
from fiberstudio.gui.widgets import STRETCH, column, label, panel, row, set_style

if TYPE_CHECKING:
    from fiberstudio.workflows.training.train import Glimpse, Trained

_LEAST_SAMPLE, _LARGEST_SAMPLE = (60, 60), (170, 170)
_IDLE = "Choose labelled images, then Train. Part of the labels is held out, to compare the old model with the new."


def _pixmap(values: np.ndarray) -> QPixmap:
    grey = np.ascontiguousarray(values.clip(0, 1) * 255, np.uint8)
    image = QImage(grey.data, grey.shape[1], grey.shape[0], grey.shape[1], QImage.Format.Format_Grayscale8)
    return QPixmap.fromImage(image.copy())


class Monitor(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.status = label(_IDLE, "heading", wrap=True)
        self.plot = Plot("Seconds", "Loss")
        self._legend = self.plot.addLegend(offset=(-10, 6))
        self.training, self.validation = self.plot.plot(name="Training"), self.plot.plot(name="Held out")
        self.samples = [FittedPicture("sample", _LEAST_SAMPLE) for _ in range(3)]
        self.scores = QGridLayout()
        self.scores.setHorizontalSpacing(14)
        self.scores.setVerticalSpacing(3)
        pictures = row(spacing=10)
        for picture, title in zip(self.samples, ("Held-out image", "Its labels", "Prediction"), strict=True):
            picture.setMaximumSize(*_LARGEST_SAMPLE)
            titled = column(label(title, "muted"), picture, spacing=4)
            titled.setStretch(1, 1)
            pictures.addLayout(titled, 1)
        below = row(pictures, column(self.scores, STRETCH), STRETCH, margin=12, spacing=20)
        below.setStretch(0, 100)  # The samples grow first.
        cards = panel(row(self.plot, margin=8), "card"), panel(below, "card")
        layout = column(self.status, *cards, margin=14, spacing=10)
        layout.setStretch(1, 2)  # On a small screen the samples shrink, and leave the plot its share.
        layout.setStretch(2, 1)
        self.setLayout(layout)
        theme.events.changed.connect(self._restyle)
        self._restyle()

    def say(self, text: str, role: str = "heading") -> None:
        self.status.setText(text)
        set_style(self.status, role=role)

    def clear(self) -> None:
        self.say("Reading the labelled images…")
        for curve in self.training, self.validation:
            curve.clear()
        for picture in self.samples:
            picture.show_pixmap(QPixmap())
        while item := self.scores.takeAt(0):
            item.widget().deleteLater()

    def show_glimpse(self, glimpse: "Glimpse") -> None:
        checks = glimpse.history.checks
        seconds = [check.seconds for check in checks]
        self.training.setData(seconds, [check.training_loss for check in checks])
        if glimpse.sample:
            self.validation.setData(seconds, [check.validation_loss for check in checks])
            for picture, values in zip(self.samples, glimpse.sample, strict=True):
                picture.show_pixmap(_pixmap(values))
        self.say(f"Training: step {glimpse.history.step:,}")

    def show_result(self, trained: "Trained") -> None:
        from fiberstudio.workflows.training.held_out import MEASURES

        verdict = trained.verdict
        self.say(f"Saved as {trained.card.name}. {trained}", "warning" if verdict and verdict.is_worse else "heading")
        if not isinstance(verdict, Verdict):
            return
        rows = [("", "Old", "New")]
        rows += [(TITLES[key], f"{verdict.before[key]:.3f}", f"{verdict.after[key]:.3f}") for key in MEASURES]
        for line, cells in enumerate(rows):
            for place, text in enumerate(cells):
                self.scores.addWidget(label(text, "heading" if line and place else "muted"), line, place)

    def _restyle(self) -> None:
        colors = theme.colors()
        self.training.setPen(pg.mkPen(colors.muted, width=2))
        self.validation.setPen(pg.mkPen(colors.accent, width=2))
        self._legend.setLabelTextColor(colors.text)
        for _, text in self._legend.items:
            text.setText(text.text)
