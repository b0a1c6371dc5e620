"""The plots of an evaluation and of a sweep."""

import html
from collections.abc import Sequence

import polars as pl
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from fiberstudio.export.score_plots import TITLES
from fiberstudio.gui import theme
from fiberstudio.gui.plot import Plot
from fiberstudio.gui.widgets import row

_SERIES = ("#1f9fd1", "#e8850c", "#3aa856", "#d6479a", "#8e6fe0", "#a39a1c", "#d94b3d", "#12a594", "#8a6a55")
"""Mid tones, which show in both themes."""


class SeriesPlot(Plot):
    def __init__(self) -> None:
        super().__init__()
        self.legend = self.addLegend(offset=(-6, 4))

    def reset(self, x_label: str, y_label: str) -> None:
        self.clear()
        self.legend.setLabelTextColor(theme.colors().muted)
        self.set_labels(x_label, y_label)

    def add_series(self, index: int, name: str, x: Sequence[float], y: Sequence[float], **style: object) -> None:
        color = _SERIES[index % len(_SERIES)]
        self.plot(x, y, name=html.escape(name[-32:]) or None, **{"pen": pg.mkPen(color, width=2)} | style)


class DistributionPlots(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plots = [SeriesPlot() for _ in range(4)]
        self.setLayout(row(*self.plots, spacing=0))
        self.plots[-1].hide()

    def show_table(self, table: pl.DataFrame) -> None:
        """The first source of each measure is the truth, and is filled."""
        measures = table.partition_by("measure")
        for position, plot in enumerate(self.plots):
            plot.setVisible(position < len(measures))
        for plot, rows in zip(self.plots, measures, strict=False):
            plot.reset(TITLES[rows["measure"][0]], "Fibers")
            for index, bins in enumerate(rows.partition_by("source"), -1):
                edges, name = [*bins["bin_start"], bins["bin_end"][-1]], bins["source"][0] * (plot is self.plots[0])
                filled = {"pen": None, "fillLevel": 0, "brush": (128, 128, 128, 90)} if index < 0 else {}
                plot.add_series(index, name, edges, bins["fiber_count"].to_list(), stepMode="center", **filled)
