"""Trying thresholds and low cuts on labelled images, and taking over the best."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl
from PySide6.QtWidgets import QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.export.score_plots import TITLES
from fiberstudio.gui.form import Choice
from fiberstudio.gui.state import State
from fiberstudio.gui.table import TableView
from fiberstudio.gui.training.evaluate_tab import offer_to_save
from fiberstudio.gui.training.score_plots import SeriesPlot
from fiberstudio.gui.training.source import Outdated, Source, SourceChooser, lay_out_tab
from fiberstudio.gui.widgets import button, column, label, panel, row

if TYPE_CHECKING:
    from fiberstudio.workflows.training.sweep import Sweep

_MEASURES = ("centerline_f1", "fiber_f1", "dice")
_VARIED = frozenset({"threshold", "low_cut", "thesis_low_cut"})


class SweepTab(QWidget):
    def __init__(self, state: State, source: Source) -> None:
        super().__init__()
        self._state, self._source = state, source
        self.result: Sweep | None = None
        self.outdated = Outdated(state, source, _VARIED)
        self.measure = Choice()
        self.measure.setAccessibleName("Judge by")
        self.measure.offer([(TITLES[name], name) for name in _MEASURES], _MEASURES[0])
        self.start = button("Sweep", self._start, "mdi6.play", primary=True)
        self.use = button("Use the Best", self._use, "mdi6.check")
        self.save = button("Save Table and Plot…", lambda: offer_to_save(self, state, self.result))
        self.use.setEnabled(False)
        self.save.setEnabled(False)
        self.summary = label("Finds the threshold and low cut that suit your labelled images.", "heading", wrap=True)
        self.by_threshold, self.by_cut, self.table = SeriesPlot(), SeriesPlot(), TableView()
        self.by_threshold.legend.setOffset((40, -6))
        self.by_cut.legend.setOffset((40, -6))
        plots = panel(row(self.by_threshold, self.by_cut, margin=8), "card")
        results = column(self.summary, self.outdated, plots, self.table, margin=14)
        results.setStretch(2, 3)
        results.setStretch(3, 2)
        note = label("The model and all other settings are those of this project.", "muted", wrap=True)
        settings = SourceChooser(source), label("Judge by", "heading"), self.measure, note
        lay_out_tab(self, [*settings], [self.start, self.use, self.save], panel(results, ""))

    def _start(self) -> None:
        open_data, measure = self._source.opener(self._state), self.measure.currentData()

        def work(progress: Progress) -> "Sweep":
            progress.update(0, "Loading")
            from fiberstudio.workflows.training.sweep import sweep

            return sweep(*open_data(), measure=measure, progress=progress)

        self._state.jobs.submit("Sweeping", work, partial(self._show, self.outdated.inputs()), key="sweep")

    def _show(self, inputs: object, result: "Sweep") -> None:
        self.outdated.compare_with(inputs)
        self.result, table, best = result, result.table, result.best
        self.summary.setText(str(result))
        self.table.set_table(table)
        self.by_threshold.reset("Threshold", TITLES[result.measure])
        for index, rows in enumerate(table.partition_by("low_cut")):
            name = f"Low cut {cut:g}" if (cut := rows["low_cut"][0]) else "No low cut"
            self.by_threshold.add_series(index, name, rows["threshold"].to_list(), rows[result.measure].to_list())
        self.by_threshold.add_series(0, "", [best["threshold"]], [best[result.measure]], symbol="o")
        rows = table.filter(pl.col("threshold") == best["threshold"])
        self.by_cut.reset(f"Low cut ({result.unit}), at threshold {best['threshold']:g}", "")
        self.by_cut.getAxis("bottom").setTicks(
            [[(at, f"{cut:g}" if cut else "none") for at, cut in enumerate(rows["low_cut"])]]
        )
        for index, name in enumerate((result.measure, "centerline_precision", "centerline_recall")):
            self.by_cut.add_series(index, TITLES[name], list(range(len(rows))), rows[name].to_list())
        self.use.setEnabled(True)
        self.save.setEnabled(True)
        for failure in result.failures:
            self._state.complain(failure)

    def _use(self) -> None:
        if not self.result:
            return
        settings, frame = self.result.best_settings, self._state.frame
        if settings.get("low_cut") and frame and frame.unit != self.result.unit:
            self._state.say(
                f"Nothing was changed: this low cut is in {self.result.unit}, but the volume is in {frame.unit}.",
                "warning",
            )
            return
        if self._state.change_settings(**settings):
            self._state.say("The project now uses this threshold and low cut.", "success")
