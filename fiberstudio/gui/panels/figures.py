"""The numbers and plots of one result."""

import re
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QTabBar, QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.core.result import Result
from fiberstudio.gui.form import Choice
from fiberstudio.gui.panels.charts import DepthPlot, HistogramPlot, Rose
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import STRETCH, Section, column, label, panel, row
from fiberstudio.gui.wording import number, quantity, tooltip
from fiberstudio.metrics.definitions import Definition, define
from fiberstudio.metrics.histograms import Histogram, histogram, local_angle_lengths

# U stands for the unit of length.
_HEADLINES = ("fiber_count", "total_length_U", "median_length_U", "alignment", "mean_angle_deg", "junction_count")
_BESIDE_THE_ROSE = ("axis_angle_deg", "axis_alignment", "mean_width_U", "sarcomere_length_U", "connectivity")
_HISTOGRAMS = {
    "Length": "length_U",
    "Angle": "angle_deg",
    "Width": "width_U",
    "Straightness": "straightness",
    "Junctions": "junction_count",
}
_PROFILES = ("total_length_U", "fiber_count", "alignment", "mean_angle_deg", "mean_width_U", "junction_count")
_SHORT_TITLES = {
    "axis_alignment": "Along the axis",
    "sarcomere_length_um": "Sarcomere",
    "sarcomere_length_px": "Sarcomere",
}


def _definition(name: str) -> Definition:
    return define(name) or Definition(name.replace("_", " ").capitalize(), "", "")


def _axis_title(name: str) -> str:
    title, unit, _ = _definition(name)
    return f"{title} ({unit})" if unit else title


def _text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if "alignment" in name and value is not None:
        return f"{value:.2f}"
    return (
        value if isinstance(value, str) else quantity(value, "deg" if name.endswith("_deg") else _definition(name).unit)
    )


def _distributions(result: Result, _: Progress) -> tuple[list[Histogram], np.ndarray]:
    columns = (name.replace("U", result.network.frame.unit) for name in _HISTOGRAMS.values())
    return [histogram(result.fibers, name) for name in columns], local_angle_lengths(result.network)


class NumberList(QWidget):
    """Measures of a summary, a line each."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, QLabel] = {}
        self._lines: list[tuple[QLabel, QLabel]] = []
        self._grid = QGridLayout(self)
        self._grid.setVerticalSpacing(4)
        self._grid.setContentsMargins(0, 0, 0, 0)

    def show_numbers(self, numbers: dict[str, Any], titles: dict[str, str]) -> None:
        while len(self._lines) < len(numbers):
            self._lines.append(line := (label(role="muted"), label()))
            line[1].setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            for position, part in enumerate(line):
                self._grid.addWidget(part, len(self._lines) - 1, position)
        for index, line in enumerate(self._lines):
            for part in line:
                part.setVisible(index < len(numbers))
        self.values = {}
        for (title, value), name in zip(self._lines, numbers, strict=False):
            title.setText(titles.get(name) or _definition(name).title)
            title.setToolTip(tooltip(_definition(name).meaning))
            value.setText(_text(name, numbers[name]))
            self.values[name] = value


class Figures(QWidget):
    def __init__(self, state: State, viewer: SliceViewer) -> None:
        super().__init__()
        self._state, self._viewer = state, viewer
        self._histograms: list[Histogram] = []
        tiles = QGridLayout()
        tiles.setSpacing(5)
        self.headlines = {name: (label(role="figure"), label(role="muted")) for name in _HEADLINES}
        for index, (value, title) in enumerate(self.headlines.values()):
            tiles.addWidget(panel(column(value, title, margin=(8, 5, 2, 5), spacing=0), "tile"), *divmod(index, 3))
        self.measures = QTabBar(expanding=False, usesScrollButtons=False)
        self.measures.setProperty("role", "compact")
        for measure in _HISTOGRAMS:
            self.measures.addTab(measure)
        self.histogram, self.rose, self.depth_plot, self.profile = HistogramPlot(), Rose(), DepthPlot(), Choice()
        self.histogram.setFixedHeight(160)
        self.depth_plot.setFixedHeight(140)
        self.profile.offer([(_definition(name.replace("U", "px")).title, name) for name in _PROFILES], _PROFILES[0])
        self.profile.setFixedWidth(130)
        self._by_depth = panel(
            column(row(label("By depth", "heading"), STRETCH, self.profile), self.depth_plot, spacing=0), ""
        )
        self.beside_rose, self.numbers, self.notes = NumberList(), NumberList(), label(role="muted", wrap=True)
        directions = row(self.rose, column(STRETCH, self.beside_rose, STRETCH), spacing=14)
        plots = column(self.measures, self.histogram, spacing=0)
        self.setLayout(
            column(tiles, plots, directions, self.notes, self._by_depth, Section("All numbers", self.numbers))
        )
        self.measures.currentChanged.connect(self._show_histogram)
        self.histogram.range_chosen.connect(self._select_range)
        self.profile.currentIndexChanged.connect(self._show_profile)
        self.depth_plot.slice_chosen.connect(viewer.set_z)
        viewer.z_changed.connect(self.depth_plot.mark_slice)
        state.selection_changed.connect(self.histogram.let_go)

    def show_result(self, result: Result) -> None:
        summary, unit = result.summary, result.network.frame.unit
        for name, (value, title) in self.headlines.items():
            name = name.replace("U", unit)
            value.setText(_text(name, summary.get(name)))
            if name == "total_length_um" and (summary.get(name) or 0) >= 1e4:
                value.setText(
                    f"{number(summary[name] / 1e3)} mm" if summary[name] < 1e7 else f"{summary[name] / 1e6:.3g} m"
                )
            title.setText(_definition(name).title)
            title.parentWidget().setToolTip(tooltip(_definition(name).meaning))  # type: ignore[union-attr]
        names = (name.replace("U", unit) for name in _BESIDE_THE_ROSE)
        self.beside_rose.show_numbers({name: summary[name] for name in names if name in summary}, _SHORT_TITLES)
        self.numbers.show_numbers({name: value for name, value in summary.items() if name != "name"}, {})
        self.notes.setText(re.sub(r"(?<=\d) um\b", " µm", " ".join(result.tracing.run.notes)))
        self.notes.setVisible(bool(result.tracing.run.notes))
        self._by_depth.setVisible(len(result.slices) > 1)
        self._show_profile()
        self._histograms = []
        self._state.quick.submit("Plotting", partial(_distributions, result), self._show_distributions, key="plots")

    def _show_distributions(self, answer: tuple[list[Histogram], np.ndarray]) -> None:
        if self._state.analysis:
            self._histograms, directions = answer
            self.rose.show_directions(directions, self._state.analysis.summary.get("mean_angle_deg"))
            self._show_histogram()

    def _show_histogram(self) -> None:
        if self._histograms:
            shown = self._histograms[self.measures.currentIndex()]
            title = "Junctions on a fiber" if shown.column == "junction_count" else _axis_title(shown.column)
            self.histogram.show_counts(shown.edges, shown.counts, title, is_angle=shown.column == "angle_deg")

    def _show_profile(self) -> None:
        if (result := self._state.analysis) and len(result.slices):
            name = self.profile.currentData().replace("U", result.network.frame.unit)
            slices, values = (result.slices[column].to_numpy().astype(float) for column in ("slice", name))
            self.depth_plot.show_profile(slices, values, _axis_title(name))
            self.depth_plot.mark_slice(self._viewer.z)

    def _select_range(self, edges: tuple[float, float] | None) -> None:
        if not (edges and self._state.analysis and self._histograms):
            self._state.select([])
            return
        shown = self._histograms[self.measures.currentIndex()]
        values = self._state.analysis.fibers[shown.column].to_numpy()
        below = values <= edges[1] if edges[1] == shown.edges[-1] else values < edges[1]
        self._state.select(np.flatnonzero((values >= edges[0]) & below))
