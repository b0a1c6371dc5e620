"""The study page: many volumes in, a comparison out."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtWidgets import QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.io.sheets import SHEET_SUFFIXES

if TYPE_CHECKING:
    from fiberstudio.gui.study.page import StudyPage
    from fiberstudio.gui.window import MainWindow

PAGE = "study"


def install(window: "MainWindow") -> None:
    window.add_page(PAGE, "Study", "mdi6.table-large", partial(_build, window))
    window.add_drop_handler(partial(_take_drop, window))


def _build(window: "MainWindow") -> QWidget:
    from fiberstudio.gui.study.page import StudyPage

    return StudyPage(window)


def _take_drop(window: "MainWindow", paths: list[Path]) -> bool:
    """A sample sheet, anything dropped on the page itself, or a folder of several volumes on the Images page."""

    def to_study() -> None:
        cast("StudyPage", window.show_page(PAGE)).add(paths)

    def counted(count: int) -> None:
        if count > 1:
            to_study()
        else:
            window.state.add_volumes(paths)
            window.show_page("image")

    if window.page_buttons[PAGE].isChecked() or any(path.suffix.lower() in SHEET_SUFFIXES for path in paths):
        to_study()
    elif window.page_buttons["image"].isChecked() and any(path.is_dir() for path in paths):
        window.state.quick.submit("Looking into the folder", partial(_count_volumes, paths), counted)
    else:
        return False
    return True


def _count_volumes(paths: list[Path], progress: Progress) -> int:
    from fiberstudio.io.inputs import UnclearFolderError, find_inputs

    try:
        return len(find_inputs(paths, progress=Progress(stop=progress.stop)))
    except UnclearFolderError:
        return 1  # The Images page asks.
