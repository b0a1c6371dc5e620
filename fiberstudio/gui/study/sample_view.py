"""The sample table on screen: copy, paste and clear work as in a spreadsheet."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QTableView

from fiberstudio.gui.study.sample_model import NAMES, SampleModel
from fiberstudio.io.sheets import split_cells
from fiberstudio.project.samples import column_of

_WIDTHS = (180, 130, 110, 70, 120, 60, 108, 88, 136)
_Keys = QKeySequence.StandardKey


class SampleView(QTableView):
    sheet_pasted = Signal(str)
    """A whole table, with its headings."""
    refused = Signal(str)

    def __init__(self, samples: SampleModel) -> None:
        super().__init__(wordWrap=False)
        self.samples = samples
        self.setModel(samples)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(23)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        for column, width in enumerate(_WIDTHS):
            self.setColumnWidth(column, width)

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
            lines.setdefault(row, []).append(self.samples.index(row, column).data(Qt.ItemDataRole.EditRole))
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
