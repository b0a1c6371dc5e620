"""The questions about files that have just been added: what their pages are, and whether all series are wanted."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QWidget

from fiberstudio.core.axes import PAGES_MAY_BE
from fiberstudio.gui import dialogs, tasks
from fiberstudio.gui.dialogs import CANCEL
from fiberstudio.gui.state import State
from fiberstudio.gui.wording import count


def _named(paths: list[Path]) -> str:
    return paths[0].name + f" and {count(len(paths) - 1, 'other')}" * (len(paths) > 1)


class AddingQuestions(QObject):
    def __init__(self, window: QWidget, state: State) -> None:
        super().__init__(window)
        self._window, self._state = window, state
        state.in_doubt.connect(self._ask, Qt.ConnectionType.QueuedConnection)

    def _ask(self, added: tasks.Added, analyse: bool) -> None:
        add = partial(self._state.add_volumes, analyse=analyse)
        if folder := added.unclear_folder:
            detail = "Its numbered images resemble each other less than slices do, but more than separate fields."
            readings = {"Slices of one volume": "stack", "Separate images": "files"}
            answer = dialogs.ask(self._window, f"What does {folder.name} hold?", detail, [*readings, CANCEL])
            if answer != CANCEL:
                add(added.given, folders=readings[answer])
        if added.several:
            question = f"Add every series of {_named(list(added.several))}?"
            detail = f"There are {sum(added.several.values())}. Each becomes a volume of its own."
            if dialogs.ask(self._window, question, detail, ["Add all", "Only the first"]) == "Add all":
                add(list(added.several), all_series=True)
        if added.unclear:
            detail = "The file does not say, and they look unalike. You can change the answer under Settings > Axes."
            orders = {meaning.capitalize(): axes for axes, meaning in PAGES_MAY_BE.items()}
            question = f"What are the pages of {_named(added.unclear)}?"
            answer = dialogs.ask(self._window, question, detail, [*orders, CANCEL])
            if answer != CANCEL:
                add(added.unclear, axes=orders[answer], all_series=True)
