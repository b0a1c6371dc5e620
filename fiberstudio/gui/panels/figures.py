"""The numbers and plots of one result."""

import re
from functools import partial

import numpy as np
from PySide6.QtWidgets import QGridLayout, QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.core.result import Result
from fiberstudio.gui.form import Choice
from fiberstudio.gui.panels.charts import HistogramPlot, PositionPlot, Rose
from fiberstudio.gui.panels.numbers import NumberList, axis_title, definition_of, value_text
from fiberstudio.gui.panels.times import TimesPanel
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import STRETCH, Section, column, label, panel, row, set_style
from fiberstudio.gui.wording import number, tooltip
from fiberstudio.metrics.histograms import Histogram, histogram, local_angle_lengths, sarcomere_histogram
from fiberstudio.project.blinding import masked

# U stands for the unit of length.
_OF_MUSCLE = ("sarcomere_length_U", "sarcomere_order", "muscle_share")
_OF_NUCLEI = ("nucleus_count", "nucleus_alignment", "length_per_nucleus_U")
_HEADLINES = (
    *("fiber_count", "total_length_U", "median_length_U", "alignment", "mean_angle_deg", "junction_count"),
    *_OF_MUSCLE,
    *_OF_NUCLEI,
)
_BESIDE_THE_ROSE = ("axis_angle_deg", "axis_alignment", "mean_width_U", "connectivity", "sarcomere_count")
_HISTOGRAMS = {
    "Sarcomere length": "sarcomere_length_U",
    "Fiber length": "length_U",
    "Angle": "angle_deg",
    "Width": "width_U",
    "Straightness": "straightness",
    "Junctions on a fiber": "junction_count",
}
_PROFILES = (
    *("total_length_U", "fiber_count", "alignment", "mean_angle_deg", "mean_width_U", "junction_count"),
    *_OF_MUSCLE,
)
_SHORT_TITLES = {
    "axis_alignment": "Along the axis",
    "sarcomere_length_U": "Sarcomere",
    "sarcomere_order": "Stripe order",
    "nucleus_alignment": "Nuclei aligned",
    "length_per_nucleus_U": "Fiber/nucleus",
}


def _distributions(result: Result, _: Progress) -> tuple[dict[str, Histogram], np.ndarray]:
    histograms = {
        name: sarcomere_histogram(result)
        if name == "sarcomere_length_U"
        else histogram(result.fibers, name.replace("U", result.network.frame.unit))
        for name in _HISTOGRAMS.values()
    }
    return histograms, local_angle_lengths(result.network)


def _with_micro(text: str) -> str:
    return re.sub(r"(?<=\d) um\b", " µm", text)


class Figures(QWidget):
    def __init__(self, state: State, viewer: SliceViewer) -> None:
        super().__init__()
        self._state, self._viewer = state, viewer
        self._histograms: dict[str, Histogram] = {}
        self._wanted_histogram = "sarcomere_length_U"
        tiles = QGridLayout()
        tiles.setSpacing(5)
        self.headlines = {name: (label(role="figure"), label(role="muted")) for name in _HEADLINES}
        self._tiles = {
            name: panel(column(*parts, margin=(8, 5, 2, 5), spacing=0), "tile")
            for name, parts in self.headlines.items()
        }
        for index, tile in enumerate(self._tiles.values()):
            tiles.addWidget(tile, *divmod(index, 3))
            tiles.setColumnStretch(index % 3, 1)
        self.reason, self.measures = label(role="muted", wrap=True), Choice()
        self.measures.setFixedWidth(170)
        self.histogram, self.rose, self.depth_plot, self.profile = (
            HistogramPlot(),
            Rose(),
            PositionPlot("slice"),
            Choice(),
        )
        self.histogram.setFixedHeight(160)
        self.depth_plot.setFixedHeight(140)
        self.profile.offer([(definition_of(name.replace("U", "px")).title, name) for name in _PROFILES], _PROFILES[0])
        self.profile.setFixedWidth(170)
        self._by_depth = panel(
            column(row(label("By depth", "heading"), STRETCH, self.profile), self.depth_plot, spacing=0), ""
        )
        self.beside_rose, self.numbers, self.notes = NumberList(), NumberList(), label(role="muted", wrap=True)
        self.times = TimesPanel(viewer)
        directions = row(self.rose, column(STRETCH, self.beside_rose, STRETCH), spacing=14)
        plots = column(row(label("Histogram", "heading"), STRETCH, self.measures), self.histogram, spacing=0)
        self.setLayout(
            column(
                self.times,
                tiles,
                self.reason,
                plots,
                directions,
                self.notes,
                self._by_depth,
                Section("All numbers", self.numbers),
            )
        )
        self.measures.currentIndexChanged.connect(self._choose_histogram)
        self.histogram.range_chosen.connect(self._select_range)
        self.profile.currentIndexChanged.connect(self._show_profile)
        self.depth_plot.pointed.connect(lambda place: viewer.set_z(round(place) - 1))
        viewer.z_changed.connect(lambda z: self.depth_plot.mark(z + 1))
        state.selection_changed.connect(self.histogram.let_go)

    def show_result(self, result: Result) -> None:
        summary, unit = result.summary, result.network.frame.unit
        self.times.show_result(result)
        reason = _with_micro(summary.get("empty_because") or "")
        self.reason.setText(reason)
        self.reason.setVisible(bool(reason))
        is_limited = bool(result.tracing.run.unmeasurable)
        set_style(self.reason, role="warning" if is_limited else "muted")
        for key, (value, title) in self.headlines.items():
            name = key.replace("U", unit)
            value.setText(value_text(name, summary.get(name)))
            if name == "total_length_um" and (summary.get(name) or 0) >= 1e4:
                value.setText(
                    f"{number(summary[name] / 1e3)} mm" if summary[name] < 1e7 else f"{summary[name] / 1e6:.3g} m"
                )
            title.setText(_SHORT_TITLES.get(key) or definition_of(name).title)
            why = reason if summary.get(name) is None else ""
            self._tiles[key].setToolTip(tooltip(f"{definition_of(name).meaning}\n{why}".strip()))
        is_muscle = len(result.sarcomeres) > 0
        was_sought = result.tracing.sarcomeres is not None or summary.get(f"sarcomere_length_{unit}") is not None
        for key in _OF_MUSCLE:
            self._tiles[key].setVisible(was_sought)
        for key in _OF_NUCLEI:
            self._tiles[key].setVisible(result.nuclei is not None)
        offered = [(title, name) for title, name in _HISTOGRAMS.items() if is_muscle or name not in _OF_MUSCLE]
        self.measures.offer(
            offered, self._wanted_histogram if is_muscle or self._wanted_histogram not in _OF_MUSCLE else "length_U"
        )
        names = (name.replace("U", unit) for name in _BESIDE_THE_ROSE)
        self.beside_rose.show_numbers({name: summary[name] for name in names if name in summary}, _SHORT_TITLES)
        self.numbers.show_numbers(
            {name: value for name, value in summary.items() if name not in ("name", "empty_because")}, {}
        )
        notes = [note for note in map(_with_micro, result.tracing.run.notes) if note not in reason]
        self.notes.setText(masked(self._state.project, " ".join(notes)))
        self.notes.setVisible(bool(notes))
        self._by_depth.setVisible(len(result.slices) > 1)
        self._show_profile()
        self._histograms = {}
        self._state.quick.submit("Plotting", partial(_distributions, result), self._show_distributions, key="plots")

    def _show_distributions(self, answer: tuple[dict[str, Histogram], np.ndarray]) -> None:
        if self._state.analysis:
            self._histograms, directions = answer
            self.rose.show_directions(directions, self._state.analysis.summary.get("mean_angle_deg"))
            self._show_histogram()

    def _choose_histogram(self) -> None:
        self._wanted_histogram = self.measures.currentData()
        self._show_histogram()

    def _histogram_column(self, result: Result) -> str:
        return str(self.measures.currentData()).replace("U", result.network.frame.unit)

    def _show_histogram(self) -> None:
        if self._histograms and (result := self._state.analysis):
            shown, name = self._histograms[self.measures.currentData()], self._histogram_column(result)
            title = "Junctions on a fiber" if name == "junction_count" else axis_title(name)
            counted = "Sarcomeres" if self.measures.currentData() in _OF_MUSCLE else "Fibers"
            self.histogram.show_counts(shown.edges, shown.counts, title, counted, is_angle=name == "angle_deg")

    def _show_profile(self) -> None:
        if (result := self._state.analysis) and len(result.slices):
            name = self.profile.currentData().replace("U", result.network.frame.unit)
            slices, values = (result.slices[column].to_numpy().astype(float) for column in ("slice", name))
            self.depth_plot.show_profile(
                slices, values, "Slice", axis_title(name), from_zero="sarcomere_length" not in name
            )
            self.depth_plot.mark(self._viewer.z + 1)

    def _select_range(self, edges: tuple[float, float] | None) -> None:
        if not (edges and self._state.analysis and self._histograms):
            self._state.select([])
            return
        shown = self._histograms[self.measures.currentData()]
        values = self._state.analysis.fibers[self._histogram_column(self._state.analysis)].to_numpy()
        below = values <= edges[1] if edges[1] == shown.edges[-1] else values < edges[1]
        self._state.select(np.flatnonzero((values >= edges[0]) & below))
