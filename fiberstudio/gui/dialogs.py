"""Questions that wait for the user. File dialogs start where the last one ended, and give None on Cancel."""

import re
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from fiberstudio.gui import preferences
from fiberstudio.gui.widgets import set_style

CANCEL = "Cancel"


def _start() -> Path:
    return Path(str(preferences.stored().value("folder", str(Path.home()))))


def _chosen(name: str) -> Path | None:
    if not name:
        return None
    preferences.stored().setValue("folder", str(Path(name).parent))
    return Path(name)


def open_files(parent: QWidget, title: str, kinds: str = "") -> list[Path]:
    """`kinds` is a filter of Qt's, such as "Tables (*.csv *.xlsx)"."""
    names, _ = QFileDialog.getOpenFileNames(parent, title, str(_start()), kinds)
    return [path for name in names if (path := _chosen(name))]


def open_file(parent: QWidget, title: str, kinds: str = "") -> Path | None:
    return _chosen(QFileDialog.getOpenFileName(parent, title, str(_start()), kinds)[0])


def save_file(parent: QWidget, title: str, name: str = "", kinds: str = "") -> Path | None:
    """The answer has a suffix of one of the kinds, whether or not the user typed it."""
    typed, kind = QFileDialog.getSaveFileName(parent, title, str(_start() / name), kinds)
    path, suffixes = _chosen(typed), re.findall(r"\*(\.\w+)", kind + kinds)
    if not path or not suffixes or path.suffix.lower() in suffixes:
        return path
    path = path.with_name(path.name + suffixes[0])
    if path.exists() and ask(parent, f"Replace {path.name}?", "It exists already.", ["Replace", CANCEL]) == CANCEL:
        return None
    return path


def choose_folder(parent: QWidget, title: str) -> Path | None:
    return _chosen(QFileDialog.getExistingDirectory(parent, title, str(_start())))


def ask(parent: QWidget, question: str, detail: str, answers: Sequence[str]) -> str:
    """Enter gives the first answer, Escape the last."""
    box = QMessageBox(parent, textFormat=Qt.TextFormat.PlainText)
    box.setWindowTitle("FiberStudio")
    box.setText(f"{question}\n\n{detail}")
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.ActionRole) for answer in answers]
    set_style(buttons[0], role="primary")
    box.setDefaultButton(buttons[0])
    box.setEscapeButton(buttons[-1])
    box.exec()
    box.deleteLater()
    return next((text for text, each in zip(answers, buttons, strict=True) if each is box.clickedButton()), answers[-1])


def ask_text(parent: QWidget, question: str, offered: Sequence[str] = (), text: str = "") -> str | None:
    """One of those offered, or any that the user types."""
    answer, is_given = QInputDialog.getItem(parent, "FiberStudio", question, list(dict.fromkeys([text, *offered])))
    return answer.strip() if is_given else None


def show_folder(path: Path) -> None:
    """In the system's file manager; a file opens in its own program."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(path))
