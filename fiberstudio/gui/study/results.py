"""A study's comparison and contact sheet on screen."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction, QColor, QIcon, QImage, QPixmap, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QListWidget, QListWidgetItem, QTableWidget, QTableWidgetItem, QWidget

from fiberstudio.core.dots import Dots, pair_lines
from fiberstudio.core.progress import Progress
from fiberstudio.core.sample import cell_name
from fiberstudio.export.figure_parts import group_color
from fiberstudio.export.overview import traced_picture
from fiberstudio.gui import theme
from fiberstudio.gui.panels.names import telling_names
from fiberstudio.gui.plot import Plot
from fiberstudio.gui.viewer.composite import as_image
from fiberstudio.gui.widgets import STRETCH, column, label, row, scrolled
from fiberstudio.gui.wording import tooltip
from fiberstudio.metrics.comparison import Comparison, plotted_values
from fiberstudio.results.overview import Findings
from fiberstudio.results.wording import (
    anova_cells,
    comparison_cells,
    is_significant,
    mean_text,
    metric_title,
    quality_facts,
    verdicts,
)

_CARD = QSize(214, 180)
_CAPTION_WIDTH = _CARD.width() - 8
_SIDE_WIDTH, _SCROLL_BAR, _ANY_WIDTH = 400, 14, 2**24 - 1
_LEAST_HEIGHT = 120
_GREY = "#7f8b99"
"""Legible in both themes."""
_ENTRY, _FACTS = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1
_HEADINGS = ("Measure", "Group", "Against", "n", "Difference", "95% CI", "p", "Adjusted p")
_LEGEND = "A large dot is a tissue, a small one a field. The bars are the mean and SD."
_Row = tuple[Comparison, dict[str, Any]]


def _in_reading_order(rows: list[_Row]) -> list[_Row]:
    """Primary measures first, and last the exploratory ones of which nothing could be tested."""
    tested = {row["metric"] for _, row in rows if row["p_value"] is not None}
    return sorted(rows, key=lambda one: 0 if one[1]["role"] == "primary" else 1 if one[1]["metric"] in tested else 2)


class DotPlot(Plot):
    def __init__(self) -> None:
        self._groups: list[Dots] = []
        super().__init__()

    def show_groups(self, title: str, groups: list[Dots]) -> None:
        self._groups = groups
        names = (textwrap.fill(group.name, 48 // len(groups) + 2, max_lines=2, placeholder="…") for group in groups)
        ticks = [(place, f"{name}\nn = {len(groups[place].values)}") for place, name in enumerate(names)]
        self.getAxis("bottom").setTicks([ticks])
        self.getAxis("bottom").setHeight(52)
        self.setXRange(-0.6, len(groups) - 0.4, padding=0)
        self.set_labels("", title)
        self.restyle()

    def restyle(self) -> None:
        super().restyle()
        self.clear()
        ink = theme.colors().muted
        for across, values in pair_lines(self._groups):
            self.plot(across, values, pen=pg.mkPen("#a4adb8"))
        for place, group in enumerate(self._groups):
            if group.mean is not None:
                self.plot([place - 0.34, place + 0.34], [group.mean] * 2, pen=pg.mkPen(ink, width=2))
                self.plot([place] * 2, [group.mean + sign * (group.sd or 0) for sign in (-1, 1)], pen=pg.mkPen(ink))
            across, pale = place + group.shifts, QColor(group_color(place))
            pale.setAlpha(120)
            self.addItem(
                pg.ScatterPlotItem(x=across[group.field_tissues], y=group.fields, size=5, brush=pale, pen=None)
            )
            dots = pg.ScatterPlotItem(
                x=across,
                y=group.values,
                data=list(group.tissues),
                size=11,
                brush=group_color(place),
                pen=None,
                hoverable=True,
                tip=lambda x, y, data: tooltip(f"{data}: {y:.4g}"),
            )
            self.addItem(dots)


class ComparisonView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._rows: list[_Row] = []
        self.verdict, self.means = label(wrap=True), label(role="muted", wrap=True)
        self.verdict.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.table, self.plot = QTableWidget(0, len(_HEADINGS)), DotPlot()
        self.plot.setToolTip(_LEGEND)
        for part in self.table, self.plot:
            part.setMinimumHeight(_LEAST_HEIGHT)
        self.table.setShowGrid(False)
        self.table.setWordWrap(False)
        self.table.setHorizontalHeaderLabels(_HEADINGS)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self.table.horizontalHeader().setHighlightSections(False)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(23)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.table.currentCellChanged.connect(self._plot_row)
        words = QWidget()
        words.setLayout(column(self.means, self.verdict, STRETCH))
        self._side, self._plot_and_words = QWidget(), column(self.plot, scrolled(words))
        self._side.setLayout(self._plot_and_words)
        tests = column(self.table, label("Grey rows are exploratory. Point at ⚠ for a row's note.", "muted", wrap=True))
        self._halves = row(tests, self._side, margin=(0, 8, 0, 0))
        for layout in self._halves, self._plot_and_words:
            layout.setStretch(0, 1)
            layout.setStretch(1, 1)
        self.setLayout(self._halves)
        self._table_width = 0

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """The plot goes under the table where beside it it would hide the p values."""
        across, down = QBoxLayout.Direction.LeftToRight, QBoxLayout.Direction.TopToBottom
        is_beside = self.width() >= self._table_width + self._halves.spacing() + _SIDE_WIDTH
        self._halves.setDirection(across if is_beside else down)
        self._plot_and_words.setDirection(down if is_beside else across)
        self._side.setMaximumWidth(_SIDE_WIDTH if is_beside else _ANY_WIDTH)
        self._halves.setStretch(0, 2 if is_beside else 1)

    def show_findings(self, findings: Findings) -> None:
        comparisons = list(filter(None, [findings.comparison, findings.regions]))
        rows = [(own, tested) for own in comparisons for tested in own.table.to_dicts()]
        self._rows = _in_reading_order(rows)
        lines = [line for own in comparisons for line in verdicts(own)]
        self.verdict.setText("\n".join([*lines, "", *findings.missing, *findings.cautions]).strip())
        self.table.horizontalHeader().setStretchLastSection(False)
        self.table.setRowCount(0)
        self.table.setRowCount(len(rows))
        for number, (_, tested) in enumerate(self._rows):
            self._fill_row(number, tested)
        for place in range(len(_HEADINGS)):
            self.table.resizeColumnToContents(place)
            self.table.setColumnWidth(place, self.table.columnWidth(place) + 8)
        self.table.setColumnHidden(_HEADINGS.index("Against"), len({tested["reference"] for _, tested in rows}) < 2)
        self._table_width = self.table.horizontalHeader().length() + _SCROLL_BAR
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.setCurrentCell(0, 0)
        self._arrange()

    def _fill_row(self, number: int, tested: dict[str, Any]) -> None:
        cells, font, is_primary = comparison_cells(tested), self.font(), tested["role"] == "primary"
        font.setBold(is_primary and is_significant(tested))
        cells["Adjusted p"] += " ⚠" * bool(tested["note"])
        for place, heading in enumerate(_HEADINGS):
            item = QTableWidgetItem(cells[heading])
            item.setFont(font)
            if not is_primary:
                item.setForeground(QColor(_GREY))
            item.setToolTip(
                tooltip(" ".join(filter(None, [tested["test"] and f"Test: {tested['test']}.", tested["note"]])))
            )
            self.table.setItem(number, place, item)

    def _plot_row(self, number: int) -> None:
        if number < 0:
            return
        comparison, tested = self._rows[number]
        metric = tested["metric"]
        self.plot.show_groups(metric_title(metric), plotted_values(comparison, metric))
        means = (f"{own['group']}: {mean_text(own)}" for own in comparison.means.filter(metric=metric).to_dicts())
        overall = (
            "{Test}, {Effect}: F = {F (df)}, adjusted p {Adjusted p}".format_map(anova_cells(own))
            for own in comparison.anova.filter(metric=metric).to_dicts()
        )
        self.means.setText("\n".join(["Mean ± SD (SEM)", *means, *overall, *filter(None, [tested["note"]])]))


def contact_pictures(folder: Path, findings: Findings, progress: Progress) -> dict[str, QImage]:
    """By the volume's name. Any thread may make them."""
    pictures = {}
    for volume in findings.rows:
        progress.check()
        if not (overview := folder / volume.name / "overview.png").exists():
            continue
        picture = traced_picture(overview)
        picture.thumbnail((2 * _CARD.width(), 2 * _CARD.height()))
        # Off the GUI thread, Qt's image readers can deadlock with it.
        pictures[volume.name] = as_image(np.array(picture.convert("RGBA"))).copy()
    return pictures


class ContactSheet(QListWidget):
    chosen = Signal(str)
    """The id of the volume that was double-clicked."""
    exclusion_wanted = Signal(object, bool)
    """The ids of volumes, and whether their whole tissues are meant."""

    def __init__(self) -> None:
        super().__init__()
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setMovement(QListWidget.Movement.Static)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setIconSize(_CARD)
        self.setSpacing(6)
        self.setWordWrap(True)
        self.itemActivated.connect(self._choose)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        for text, whole in ("Exclude Field…", False), ("Exclude Tissue…", True):
            self.addAction(action := QAction(text, self))
            action.triggered.connect(lambda _=False, whole=whole: self._exclude(whole))

    def show_findings(self, findings: Findings, pictures: dict[str, QImage], codes: dict[str, str]) -> None:
        """With `codes`, by the volume's id, nothing tells which volume is which."""
        self.clear()
        shown = [(row, row.run, row.sample) for row in findings.rows if row.run and row.sample and row.name in pictures]
        names, metrics = [volume.name for volume, _, _ in shown], self.fontMetrics()
        short = telling_names(names, lambda name: metrics.horizontalAdvance(name) <= _CAPTION_WIDTH)
        titles = dict(zip(names, short, strict=True))
        for volume, run, sample in sorted(shown, key=lambda one: one[2].entry if codes else ""):
            facts = quality_facts(run, {} if codes else {"group": cell_name(sample.group, sample.factor)})
            title = codes.get(sample.entry, "Another volume") if codes else titles[volume.name]
            lines = [title, *(f"{'⚠ ' * caution}{name}: {value}" for name, value, caution in facts)]
            item = QListWidgetItem(QIcon(QPixmap.fromImage(pictures[volume.name])), "\n".join(lines))
            item.setToolTip("" if codes else tooltip(volume.name))
            item.setData(_ENTRY, sample.entry)
            item.setData(_FACTS, item.text())
            item.setSizeHint(_CARD + QSize(14, (len(lines) + 2) * self.fontMetrics().lineSpacing()))
            self.addItem(item)

    def mark_excluded(self, reasons: dict[str, str]) -> None:
        for item in map(self.item, range(self.count())):
            reason = reasons.get(item.data(_ENTRY))
            item.setText(item.data(_FACTS) + f"\n⚠ Excluded: {reason}" * bool(reason))

    def _choose(self, item: QListWidgetItem) -> None:
        self.chosen.emit(item.data(_ENTRY))

    def _exclude(self, whole_tissue: bool) -> None:
        self.exclusion_wanted.emit({item.data(_ENTRY) for item in self.selectedItems()}, whole_tissue)
