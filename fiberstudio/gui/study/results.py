"""A study's comparison and contact sheet on screen."""

from io import BytesIO
from pathlib import Path
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QIcon, QImage, QPixmap
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QTableWidget, QTableWidgetItem, QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.export.figure_parts import dot_offsets, group_color
from fiberstudio.export.overview import traced_picture
from fiberstudio.gui import theme
from fiberstudio.gui.plot import Plot
from fiberstudio.gui.widgets import STRETCH, column, label, row, scrolled
from fiberstudio.gui.wording import tooltip
from fiberstudio.metrics.comparison import Comparison, plotted_values
from fiberstudio.results.overview import Findings
from fiberstudio.results.wording import comparison_cells, is_significant, metric_title, quality_facts, verdicts

_CARD = QSize(214, 180)
_HEADINGS = ("Measure", "Group", "n", "Difference", "95% CI", "p", "Adjusted p")


class ComparisonView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._comparison: Comparison | None = None
        self.verdict = label(wrap=True)
        self.verdict.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.table, self.plot = QTableWidget(0, len(_HEADINGS)), Plot()
        self.table.setShowGrid(False)
        self.table.setWordWrap(False)
        self.table.setHorizontalHeaderLabels(_HEADINGS)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self.table.horizontalHeader().setHighlightSections(False)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(23)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.table.currentCellChanged.connect(self._plot_row)
        words = QWidget()
        words.setLayout(column(self.verdict, STRETCH))
        side = QWidget()
        side.setFixedWidth(420)
        layout = column(self.plot, label("A dot is a tissue; the bar is the group's mean.", "muted"), scrolled(words))
        layout.setStretch(0, 3)
        layout.setStretch(2, 2)
        side.setLayout(layout)
        self.setLayout(row(self.table, side, margin=(0, 8, 0, 0), spacing=12))

    def show_findings(self, findings: Findings) -> None:
        comparison = self._comparison = findings.comparison
        if comparison:
            self.verdict.setText("\n".join([*verdicts(comparison), "", *findings.missing, *findings.cautions]).strip())
            self.table.setRowCount(0)
            self.table.setRowCount(len(comparison.table))
            for number, tested in enumerate(comparison.table.to_dicts()):
                self._fill_row(number, tested)
            for place in range(len(_HEADINGS)):
                self.table.resizeColumnToContents(place)
                self.table.setColumnWidth(place, self.table.columnWidth(place) + 14)
            self.table.setCurrentCell(0, 0)

    def _fill_row(self, number: int, tested: dict[str, Any]) -> None:
        cells, font = comparison_cells(tested), self.font()
        font.setBold(is_significant(tested))
        cells["Adjusted p"] += " ⚠" * bool(tested["note"])
        for place, heading in enumerate(_HEADINGS):
            item = QTableWidgetItem(cells[heading])
            item.setFont(font)
            item.setToolTip(tooltip(tested["note"] or f"Means: {cells['Means']}"))
            self.table.setItem(number, place, item)

    def _plot_row(self, number: int) -> None:
        if not self._comparison or number < 0:
            return
        metric = self._comparison.table["metric"][number]
        groups = plotted_values(self._comparison, metric)
        self.plot.clear()
        for place, (tissues, mean) in enumerate(groups.values()):
            values = tissues[metric].to_numpy()
            if mean is not None:
                self.plot.plot([place - 0.32, place + 0.32], [mean, mean], pen=pg.mkPen(theme.colors().muted, width=2))
            dots = pg.ScatterPlotItem(
                x=place + dot_offsets(values),
                y=values,
                data=tissues["tissue"].to_list(),
                size=11,
                brush=group_color(place),
                pen=None,
                hoverable=True,
                tip=lambda x, y, data: tooltip(f"{data}: {y:.4g}"),
            )
            self.plot.addItem(dots)
        ticks = [(place, f"{name} (n = {len(own)})") for place, (name, (own, _)) in enumerate(groups.items())]
        self.plot.getAxis("bottom").setTicks([ticks])
        self.plot.setXRange(-0.6, len(groups) - 0.4, padding=0)
        self.plot.set_labels("", metric_title(metric))


def contact_pictures(folder: Path, findings: Findings, progress: Progress) -> dict[str, QImage]:
    """By the volume's name. Any thread may make them."""
    pictures = {}
    for volume in findings.rows:
        progress.check()
        if not (overview := folder / volume.name / "overview.png").exists():
            continue
        picture, stored = traced_picture(overview), BytesIO()
        picture.thumbnail((2 * _CARD.width(), 2 * _CARD.height()))
        picture.save(stored, "BMP")
        pictures[volume.name] = QImage.fromData(stored.getvalue())
    return pictures


class ContactSheet(QListWidget):
    chosen = Signal(str)
    """The id of the volume that was double-clicked."""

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

    def show_findings(self, findings: Findings, pictures: dict[str, QImage]) -> None:
        self.clear()
        for volume in findings.rows:
            if volume.run and volume.sample and volume.name in pictures:
                facts = quality_facts(volume.run, {"group": volume.sample.group})
                lines = [f"{'⚠ ' * caution}{name}: {value}" for name, value, caution in facts]
                item = QListWidgetItem(
                    QIcon(QPixmap.fromImage(pictures[volume.name])), "\n".join([volume.name, *lines])
                )
                item.setData(Qt.ItemDataRole.UserRole, volume.sample.entry)
                item.setSizeHint(_CARD + QSize(14, (len(lines) + 3) * self.fontMetrics().lineSpacing()))
                self.addItem(item)

    def _choose(self, item: QListWidgetItem) -> None:
        self.chosen.emit(item.data(Qt.ItemDataRole.UserRole))
