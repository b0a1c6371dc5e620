"""The sample table on screen: sorting, filling, copy, paste and clear work as in a spreadsheet."""

from PySide6.QtCore import QAbstractItemModel, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QComboBox, QStyledItemDelegate, QStyleOptionViewItem, QTableView, QWidget

from fiberstudio.gui import dialogs
from fiberstudio.gui.panels.names import telling_names
from fiberstudio.gui.study.sample_model import NAMES, OPTIONAL, REVEALING, SampleModel
from fiberstudio.gui.table import Index
from fiberstudio.io.sheets import split_cells
from fiberstudio.project.blinding import is_blind
from fiberstudio.project.samples import column_of

_WIDTHS = (240, 70, 100, 56, 140, 54, 108, 84, 132, 104, 60, 80, 80, 120, 64)
_FILE, _CELL_MARGINS = NAMES.index("file"), 16
_LABELS, _WIDEST_LABEL = ("tissue", "group", "batch", "channel", "factor", "size"), 300
_Keys = QKeySequence.StandardKey


class _Cells(QStyledItemDelegate):
    """A channel is chosen from the file's own. What is entered fills the selected cells of its column."""

    def __init__(self, view: "SampleView") -> None:
        super().__init__(view)
        self._view = view

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        if index.column() == _FILE:
            name = index.data()
            option.text = self._view.short_names.get(name, name)  # type: ignore[attr-defined]

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        if NAMES[index.column()] != "channel":
            return super().createEditor(parent, option, index)
        choice = QComboBox(parent, editable=True)
        choice.addItems(["", *self._view.samples.channels(index.row())])
        return choice

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        text = editor.property("currentText" if isinstance(editor, QComboBox) else "text")
        edited, selected = (index.row(), index.column()), self._view.selected_cells()
        cells = [cell for cell in selected if cell[1] == index.column()] if edited in selected else [edited]
        self._view.samples.write((row, column, text) for row, column in cells)


class SampleView(QTableView):
    sheet_pasted = Signal(str)
    """A whole table, with its headings."""
    refused = Signal(str)

    def __init__(self, samples: SampleModel) -> None:
        super().__init__(wordWrap=False)
        self.samples = samples
        self.short_names: dict[str, str] = {}
        self._fitted = dict(enumerate(_WIDTHS))
        """The widths that the table chose. A column of another width was dragged, and stays."""
        self.setModel(samples)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(23)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        for column, width in enumerate(_WIDTHS):
            self.setColumnWidth(column, width)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setItemDelegate(_Cells(self))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.all_columns = QAction("Show All Columns", self, checkable=True)
        for text, command, keys in (
            ("Fill Down", self.fill_down, "Ctrl+D"),
            ("Apply to All Volumes", self.apply_to_all, ""),
            ("Exclude Field…", self.exclude, ""),
            ("Exclude Tissue…", lambda: self.exclude(whole_tissue=True), ""),
        ):
            action = QAction(text, self, shortcutContext=Qt.ShortcutContext.WidgetShortcut)
            action.setShortcut(keys)
            action.triggered.connect(lambda _=False, command=command: command())
            self.addAction(action)
        self.addAction(self.all_columns)
        self.all_columns.toggled.connect(self._show_columns)
        samples.refreshed.connect(self._show_columns)
        samples.refreshed.connect(self._fit_labels)
        for signal in samples.refreshed, header.sectionResized:
            signal.connect(self._shorten_names)

    def _fit_labels(self) -> None:
        """Groups that differ in the middle of their names must not look alike."""
        for column in map(NAMES.index, _LABELS):
            texts = {str(self.samples.index(row, column).data()) for row in range(self.samples.rowCount())}
            needed = max(map(self.fontMetrics().horizontalAdvance, texts), default=0) + _CELL_MARGINS
            if self.columnWidth(column) == self._fitted[column]:
                self._fitted[column] = max(_WIDTHS[column], min(needed, _WIDEST_LABEL))
                self.setColumnWidth(column, self._fitted[column])

    def _shorten_names(self) -> None:
        names = [self._text(row, _FILE) for row in range(self.samples.rowCount())]
        metrics, room = self.fontMetrics(), self.columnWidth(_FILE) - _CELL_MARGINS
        short = telling_names(names, lambda name: metrics.horizontalAdvance(name) <= room)
        self.short_names = dict(zip(names, short, strict=True))

    def _show_columns(self) -> None:
        for column, name in enumerate(NAMES):
            is_spare = name in OPTIONAL and not (self.all_columns.isChecked() or self.samples.is_used(name))
            self.setColumnHidden(column, is_spare or (name in REVEALING and is_blind(self.samples.state.project)))

    def _text(self, row: int, column: int) -> str:
        return str(self.samples.index(row, column).data(Qt.ItemDataRole.EditRole))

    def fill_down(self) -> None:
        cells = self.selected_cells()
        tops = {column: self._text(row, column) for row, column in reversed(cells)}
        self.samples.write((row, column, tops[column]) for row, column in cells)

    def apply_to_all(self) -> None:
        if (cell := self.currentIndex()).isValid():
            text = self._text(cell.row(), cell.column())
            self.samples.write((row, cell.column(), text) for row in range(self.samples.rowCount()))

    def exclude(self, *, whole_tissue: bool = False) -> None:
        self.exclude_volumes({self.samples.samples[row].entry for row, _ in self.selected_cells()}, whole_tissue)

    def exclude_volumes(self, entry_ids: set[str], whole_tissue: bool) -> None:
        """An empty reason takes them back in."""
        samples = self.samples.samples
        chosen = [sample for sample in samples if sample.entry in entry_ids]
        if not chosen:
            self.refused.emit("Select the volumes to exclude first.")
            return
        question = "Why is it excluded? The report says so. Leave it empty to include it again."
        reason = dialogs.ask_text(self, question, [sample.excluded for sample in samples], chosen[0].excluded)
        tissues = {(sample.group, sample.factor, sample.tissue) for sample in chosen if whole_tissue}
        if reason is not None:
            self.samples.write(
                (row, NAMES.index("excluded"), reason)
                for row, sample in enumerate(self.samples.samples)
                if sample.entry in entry_ids or (sample.group, sample.factor, sample.tissue) in tissues
            )

    def selected_cells(self) -> list[tuple[int, int]]:
        return sorted((index.row(), index.column()) for index in self.selectedIndexes())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(_Keys.Paste):
            self.paste(QApplication.clipboard().text())
        elif event.matches(_Keys.Copy):
            self.copy()
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.samples.write((row, column, "") for row, column in self.selected_cells())
        else:
            super().keyPressEvent(event)

    def copy(self) -> None:
        lines: dict[int, list[str]] = {}
        for row, column in self.selected_cells():
            lines.setdefault(row, []).append(self._text(row, column))
        QApplication.clipboard().setText("\n".join("\t".join(cells) for cells in lines.values()))

    def paste(self, text: str) -> None:
        """Rows with headings, or that start at the file, go by file name; one value fills the selection."""
        grid, cells = split_cells(text.rstrip("\r\n"), "\t"), self.selected_cells()
        if not grid:
            return
        if any("file" in map(column_of, line) for line in grid):
            self.sheet_pasted.emit(text)
        elif not cells:
            self.refused.emit("Select the cell to paste into, or copy the headings too: file, tissue, group.")
        elif (width := max(map(len, grid))) == len(grid) == 1:
            self.samples.write((row, column, grid[0][0]) for row, column in cells)
        elif cells[0][1] == 0:
            self.sheet_pasted.emit("\t".join(NAMES[:width]) + "\n" + text)
        elif cells[0][0] + len(grid) > self.samples.rowCount() or cells[0][1] + width > len(NAMES):
            self.refused.emit(f"{len(grid)} rows of {width} cells do not fit there. Nothing was pasted.")
        else:
            top, left = cells[0]
            self.samples.write(
                (top + down, left + right, cell)
                for down, line in enumerate(grid)
                for right, cell in enumerate(line or [""])
            )
