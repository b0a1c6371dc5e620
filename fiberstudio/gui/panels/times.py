"""Any measure of a movie against time, and its beats."""

import numpy as np
import polars as pl
import pyqtgraph as pg
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QWidget

from fiberstudio.core.result import Result
from fiberstudio.export.movie_picture import MAP_TITLE, shortening_map
from fiberstudio.gui import theme
from fiberstudio.gui.form import Choice
from fiberstudio.gui.panels.charts import PositionPlot
from fiberstudio.gui.panels.numbers import NumberList, axis_title, definition_of
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import STRETCH, Section, column, label, row

_MAP_SIDE = 290


class TimesPanel(QWidget):
    def __init__(self, viewer: SliceViewer) -> None:
        super().__init__()
        self._viewer, self._times = viewer, pl.DataFrame()
        self._interval: float | None = None
        self.measure, self.plot, self.beats = Choice(), PositionPlot("time point"), NumberList()
        self.measure.setFixedWidth(220)
        self.plot.setFixedHeight(150)
        self._peaks = pg.VTickGroup([], [0.93, 1])
        self.plot.addItem(self._peaks, ignoreBounds=True)
        heading = row(label("Over time", "heading"), STRETCH, self.measure)
        self.map = label()
        self.map.setToolTip(MAP_TITLE)
        self.local = Section("Local shortening", self.map)
        self.setLayout(column(heading, self.plot, self.beats, self.local, spacing=2, margin=(0, 0, 0, 6)))
        self.measure.currentIndexChanged.connect(self._show_measure)
        self.plot.pointed.connect(self._go_to)
        viewer.view_changed.connect(self._mark)

    def show_result(self, result: Result) -> None:
        self.setVisible("times" in result.extra_tables)
        if "times" not in result.extra_tables:
            return
        self._times, beats = result.extra_tables["times"], result.extra_tables["beats"]
        self._interval = self._times["time_s"][1] if len(self._times) > 1 else None
        measures = self._times.drop("time", "time_s").select(pl.selectors.numeric())
        names = [series.name for series in measures if series.count()]
        chosen = self.measure.currentData()
        self.measure.offer(
            [(definition_of(name).title, name) for name in names], chosen if chosen in names else names[0]
        )
        self._peaks.setXVals([self._place(peak - 1) for peak in beats["peak_time"]])
        self._peaks.setPen(theme.colors().warning)
        shown = ["beat_count", *beats.columns] if len(beats) else ["beat_count"]
        self.beats.show_numbers({name: result.summary[name] for name in shown if name in result.summary}, {})
        self._show_measure()
        picture = shortening_map(result, _MAP_SIDE)
        self.local.setVisible(picture is not None)
        if picture:
            image = QImage(picture.tobytes(), *picture.size, 3 * picture.width, QImage.Format.Format_RGB888)
            self.map.setPixmap(QPixmap.fromImage(image))

    def _place(self, time: int) -> float:
        return time * self._interval if self._interval else time + 1

    def _show_measure(self) -> None:
        name = self.measure.currentData()
        places = np.array([self._place(time) for time in range(len(self._times))])
        titles = "Time (s)" if self._interval else "Time point", axis_title(name).replace("Followed sarcomere l", "L")
        self.plot.show_profile(places, self._times[name].to_numpy().astype(float), *titles, from_zero=False)
        self._mark()

    def _mark(self) -> None:
        self.plot.mark(self._place(self._viewer.time))

    def _go_to(self, place: float) -> None:
        self._viewer.controls.play_button.setChecked(False)
        self._viewer.controls.times.slider.setValue(round(place / self._interval if self._interval else place - 1))
