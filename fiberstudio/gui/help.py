"""The manual, the log file and About."""

import platform
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QSize, Qt, QUrl, qVersion
from PySide6.QtGui import QTextBlock, QTextCursor
from PySide6.QtWidgets import QDialog, QListWidget, QMessageBox, QTextBrowser, QWidget

from fiberstudio import __version__
from fiberstudio.core.files import shipped, user_folder
from fiberstudio.gui import dialogs, theme
from fiberstudio.gui.widgets import row

_FIRST_PAGES = (
    *("start", "measures", "window", "study", "statistics", "channels"),
    *("results", "definitions", "projects", "formats", "training"),
)
_LAST_PAGES = ("commands", "cluster", "architecture", "building")
_SIZE, _AROUND_PICTURES = QSize(1030, 660), 330
_PARAGRAPH_GAP, _HEADING_GAP = 8, 18


def log_file() -> Path:
    return user_folder() / "fiberstudio.log"


def show_log() -> None:
    log_file().touch()
    dialogs.show_folder(log_file())


def _place(page: Path) -> tuple[int, str]:
    """What a user needs comes first, and what a programmer needs last."""
    order = (*_FIRST_PAGES, None, *_LAST_PAGES)
    return order.index(page.stem if page.stem in order else None), page.stem


class Manual(QDialog):
    """The pages of docs/, which ship with the program."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("FiberStudio manual")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._pages = sorted(shipped("docs").glob("*.md"), key=_place)
        self.contents, self.text = QListWidget(), QTextBrowser(openExternalLinks=True)
        self.contents.addItems([page.read_text("utf-8").partition("\n")[0].lstrip("# ") for page in self._pages])
        self.contents.setFixedWidth(230)
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.contents.currentRowChanged.connect(self._open)
        self.text.sourceChanged.connect(self._fit_page)
        self.text.sourceChanged.connect(self._mark_page)
        self.setLayout(row(self.contents, self.text, margin=8))
        self.resize(_SIZE.boundedTo(self.screen().availableSize() * 0.92))
        self.contents.setCurrentRow(0)

    def _open(self, index: int) -> None:
        self.text.setSource(QUrl.fromLocalFile(self._pages[index]))

    def _mark_page(self, source: QUrl) -> None:
        names = [page.name for page in self._pages]
        with QSignalBlocker(self.contents):
            self.contents.setCurrentRow(names.index(source.fileName()) if source.fileName() in names else -1)

    def _fit_page(self) -> None:
        document = self.text.document()
        document.setDocumentMargin(16)
        block = document.begin()
        while block.isValid():
            self._shrink_pictures(block)
            self._set_apart(block)
            block = block.next()

    @staticmethod
    def _set_apart(block: QTextBlock) -> None:
        """Qt leaves no room between the paragraphs of Markdown."""
        cursor, style = QTextCursor(block), block.blockFormat()
        is_more_code = all(one.blockFormat().nonBreakableLines() for one in (block, block.previous()))
        if not (cursor.currentTable() or is_more_code):
            style.setTopMargin(_HEADING_GAP if style.headingLevel() > 1 else _PARAGRAPH_GAP)
            cursor.setBlockFormat(style)

    def _shrink_pictures(self, block: QTextBlock) -> None:
        for part in block.textFormats():
            if part.format.isImageFormat():  # type: ignore[attr-defined]
                picture = part.format.toImageFormat()  # type: ignore[attr-defined]
                picture.setWidth(min(self.width(), _SIZE.width()) - _AROUND_PICTURES)
                cursor = QTextCursor(block)
                cursor.setPosition(block.position() + part.start)  # type: ignore[attr-defined]
                cursor.movePosition(QTextCursor.MoveOperation.NextCharacter, QTextCursor.MoveMode.KeepAnchor)
                cursor.setCharFormat(picture)


def show_manual(parent: QWidget) -> None:
    (parent.findChild(Manual) or Manual(parent)).show()


def show_about(parent: QWidget) -> None:
    box = QMessageBox(parent)
    box.setWindowTitle("About FiberStudio")
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setIconPixmap(theme.logo().pixmap(64, 64))
    box.setText(
        f"<h3>FiberStudio {__version__}</h3>Traces and measures fibers in microscope volumes."
        f"<p>Python {platform.python_version()}, Qt {qVersion()} (LGPL), {platform.system()}</p>"
    )
    box.open()
