"""A sortable table of any length, over a polars frame."""

from typing import Any

import numpy as np
import polars as pl
from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QHeaderView, QTableView

from fiberstudio.export.tables import as_text_cells
from fiberstudio.gui import theme
from fiberstudio.gui.wording import column_title, number, tooltip

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
ROOT = QModelIndex()
_PADDING, _WIDEST = 13, 480
_MOST_RANGES = 200
"""Qt's selection slows with each separate run of rows; beyond this many the rows are only tinted."""


def _decimals(series: pl.Series) -> int | None:
    """The same for a whole column, so that its points line up. None where it holds values that would read as 0."""
    if not series.dtype.is_float():
        return None
    sizes = np.abs(series.head(2000).to_numpy())
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if not len(sizes):
        return 0
    decimals = max(0, 2 - int(np.floor(np.log10(np.median(sizes)))))
    is_placed = series.name.endswith(("_deg", "_px", "_um"))
    return decimals if decimals < 6 and (is_placed or sizes.min() >= 10.0**-decimals) else None


def _on_two_lines(title: str) -> str:
    """Those that make its column narrowest."""
    words = title.split(" ")
    ways = [(" ".join(words[:cut]), " ".join(words[cut:])) for cut in range(1, len(words) + 1)]
    return "\n".join(min(ways, key=lambda lines: max(map(len, lines)))).strip()


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.table = pl.DataFrame()
        self.columns: list[pl.Series] = []
        self.decimals: list[int | None] = []
        self.order = np.empty(0, np.int64)
        """For each line on screen, its row of the table."""
        self.marked = np.empty(0, bool)
        self.tips: dict[str, str] = {}
        self.titles: dict[str, str] = {}

    def heading(self, name: str) -> str:
        return _on_two_lines(self.titles.get(name) or column_title(name))

    def show(self, table: pl.DataFrame, column: int, descending: bool) -> None:
        self.beginResetModel()
        self.table, self.columns = table, table.get_columns()
        self.decimals = [_decimals(series) for series in self.columns]
        self.order = np.arange(len(table))
        if 0 <= column < table.width:
            self.order = self.columns[column].arg_sort(descending=descending, nulls_last=True).to_numpy()
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.order)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(self.columns)

    def text(self, column: int, row: int) -> str:
        value = self.columns[column][row]
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float) and (decimals := self.decimals[column]) is not None:
            return f"{value:.{decimals}f}"
        return number(value) if value is None or isinstance(value, float) else str(value)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.DisplayRole:
            return self.text(index.column(), int(self.order[index.row()]))
        if role == Role.TextAlignmentRole and self.columns[index.column()].dtype != pl.String:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == Role.ToolTipRole and self.columns[index.column()].dtype == pl.String:
            return tooltip(self.data(index))
        if role == Role.BackgroundRole and self.marked[self.order[index.row()]]:
            return QColor(theme.colors().accent_soft)
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if role == Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return self.heading(self.columns[section].name)
        if (
            role == Role.TextAlignmentRole
            and orientation == Qt.Orientation.Horizontal
            and self.columns[section].dtype == pl.String
        ):
            return Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop
        if role == Role.ToolTipRole and orientation == Qt.Orientation.Horizontal:
            return tooltip(tip) if (tip := self.tips.get(self.columns[section].name)) else None
        return None


class TableView(QTableView):
    rows_chosen = Signal(object)
    """The rows of the table that the user selected, whatever the sorting."""

    def __init__(self) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self._model = _Model(self)
        self._choosing = False
        self.setModel(self._model)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(23)
        # With the shared selection, the header would ask about every selected row each time it is drawn.
        header = self.horizontalHeader()
        header.setSelectionModel(QItemSelectionModel(self._model, self))
        header.setMinimumSectionSize(40)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop)
        header.setHighlightSections(False)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.sectionPressed.disconnect()
        header.sectionEntered.disconnect()
        header.sortIndicatorChanged.connect(self._sort)

    def set_table(
        self, table: pl.DataFrame, tips: dict[str, str] | None = None, titles: dict[str, str] | None = None
    ) -> None:
        """`tips` explain columns, and `titles` replace their headings, by name."""
        self._model.titles = titles or {}
        is_new = table.columns != self._model.table.columns
        self._model.marked, self._model.tips = np.zeros(len(table), bool), tips or {}
        self._show(table)
        for index, series in enumerate(table.get_columns()):
            extremes = [series.arg_min(), series.arg_max()] if series.dtype.is_numeric() else range(len(series))[:200]
            texts = [self._model.text(index, row) for row in extremes if row is not None]
            widest = max(map(self.fontMetrics().horizontalAdvance, ["", *texts])) + _PADDING
            heading = max(
                map(
                    self.horizontalHeader().fontMetrics().horizontalAdvance,
                    self._model.heading(series.name).split("\n"),
                )
            )
            self.setColumnWidth(
                index, max(min(widest, _WIDEST), heading + _PADDING, 0 if is_new else self.columnWidth(index))
            )

    def fit_height(self, most_rows: int) -> None:
        """As high as its rows, with room for the headings and a scroll bar."""
        rows = min(self._model.rowCount(), most_rows) * self.verticalHeader().defaultSectionSize()
        around = self.horizontalHeader().sizeHint().height() + self.horizontalScrollBar().sizeHint().height()
        self.setFixedHeight(rows + around + 2 * self.frameWidth())

    def choose_rows(self, rows: np.ndarray) -> None:
        """Select these rows of the table and scroll to the first, without `rows_chosen`."""
        model = self._model
        if self._choosing:
            return
        model.marked[:] = False
        model.marked[rows] = True
        edges = np.flatnonzero(np.diff(model.marked[model.order], prepend=False, append=False)).reshape(-1, 2)
        selection = QItemSelection()
        for first, stop in edges if len(edges) <= _MOST_RANGES else ():
            selection.select(model.index(first, 0), model.index(stop - 1, model.columnCount() - 1))
        self._choosing = True
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._choosing = False
        if len(edges):
            first = model.index(edges[0, 0], max(0, self.columnAt(0)))
            self.selectionModel().setCurrentIndex(first, QItemSelectionModel.SelectionFlag.NoUpdate)
            self.scrollTo(first)
        self.viewport().update()

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        self.viewport().update()
        if self._choosing:
            return
        model, selection = self._model, self.selectionModel().selection()
        model.marked[:] = False
        for index in range(selection.count()):
            model.marked[model.order[selection.at(index).top() : selection.at(index).bottom() + 1]] = True
        self._choosing = True
        self.rows_chosen.emit(np.flatnonzero(model.marked))
        self._choosing = False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            order = self._model.order
            chosen = self._model.table[order[self._model.marked[order]]]
            QApplication.clipboard().setText(as_text_cells(chosen).write_csv(separator="\t"))
        else:
            super().keyPressEvent(event)

    def _show(self, table: pl.DataFrame) -> None:
        header = self.horizontalHeader()
        self._model.show(
            table, header.sortIndicatorSection(), header.sortIndicatorOrder() != Qt.SortOrder.AscendingOrder
        )

    def _sort(self) -> None:
        self._show(self._model.table)
        self.choose_rows(np.flatnonzero(self._model.marked))
        self.scrollToTop()
