"""The project's volumes, and how far each has come."""

from collections import Counter

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QLayout, QListWidget, QListWidgetItem, QSizePolicy, QWidget

from fiberstudio.gui import theme
from fiberstudio.gui.commands import Commands
from fiberstudio.gui.panels.names import telling_names
from fiberstudio.gui.state import State
from fiberstudio.gui.widgets import STRETCH, column, label, link, row, tool_button
from fiberstudio.gui.wording import tooltip
from fiberstudio.project.blinding import codes, masked, shown_volumes
from fiberstudio.project.document import VolumeEntry

_LEAST_ROWS = 3
_BESIDE_THE_NAME = 50
"""Pixels of a row that its icon, padding and the scroll bar take."""
_LOOKS = {
    "Not analysed yet": ("circle-outline", "muted"),
    "Waiting or being analysed": ("progress-clock", "accent"),
    "Analysed": ("check-circle", "success"),
    "Out of date: the settings have changed": ("update", "warning"),
}


def _title(entry: VolumeEntry, *, is_repeated: bool) -> str:
    """A file that is listed more than once is told apart by what is read from it."""
    read = [name for name in ("series", "time") if entry.settings.get(name, 1) != 1]
    read += ["channel"] if is_repeated and entry.settings.get("channel") else []
    return ", ".join([entry.name, *(f"{name} {entry.settings[name]}" for name in read)])


class VolumesPanel(QWidget):
    def __init__(self, state: State, commands: Commands) -> None:
        super().__init__()
        self._state = state
        self.list = QListWidget()
        self.list.setObjectName("volumes")
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setWordWrap(True)
        self.list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.list.setIconSize(QSize(17, 17))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        for text, command in (
            ("Add Again, for Another Series or Channel", self._add_again),
            ("Remove", commands.remove_volume),
        ):
            self.list.addAction(action := QAction(text, self))
            action.triggered.connect(lambda _=False, command=command: command())
        self.facts, self.problem = label(role="muted"), label(role="error", wrap=True)
        self.find_button = link("Find the missing volumes…", commands.find_missing)
        add = tool_button("mdi6.plus", "Add images", commands.add_files)
        remove = tool_button("mdi6.minus", "Remove this volume from the project", commands.remove_volume)
        heading = row(label("Volumes", "heading"), STRETCH, add, remove, spacing=0)
        self.setLayout(layout := column(heading, self.list, self.facts, self.problem, self.find_button, spacing=4))
        layout.setSizeConstraint(QLayout.SizeConstraint.SetMaximumSize)  # What the list does not need is the settings'.
        self.facts.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.list.currentRowChanged.connect(self._choose)
        for signal in (state.project_changed, state.volume_changed, theme.events.changed):
            signal.connect(self._show)
        self._show()

    def status(self, entry: VolumeEntry) -> str:
        state, (new, queued, done, stale) = self._state, _LOOKS
        if entry.id in state.missing:
            return "Missing: choose File > Find Missing Files"
        if entry.id in state.queued:
            return queued
        return state.failures.get(entry.id) or (
            stale if state.project.is_stale(entry.id) else done if entry.result else new
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._show()

    def _choose(self, index: int) -> None:
        if index >= 0:
            self._state.select_volume(shown_volumes(self._state.project)[index].id)

    def _add_again(self) -> None:
        if (entry := self._state.entry) and self._state.may_change():
            self._state.select_volume(self._state.project.add_volume(entry.identity, again=True).id)

    def _show(self) -> None:
        state, entries, shown = self._state, shown_volumes(self._state.project), self._state.entry
        names, code_of = Counter(entry.name for entry in entries), codes(state.project)
        titles = [_title(entry, is_repeated=names[entry.name] > 1) for entry in entries]
        room, metrics = self.contentsRect().width() - _BESIDE_THE_NAME, self.list.fontMetrics()
        titles = telling_names(titles, lambda title: metrics.horizontalAdvance(title) <= room)
        with QSignalBlocker(self.list):
            while self.list.count() > len(entries):
                self.list.takeItem(len(entries))
            for index, entry in enumerate(entries):
                item, status = self.list.item(index) or QListWidgetItem(self.list), self.status(entry)
                icon, color = _LOOKS.get(status, ("alert-circle", "error"))
                item.setText(code_of.get(entry.id) or titles[index])
                item.setIcon(theme.icon(f"mdi6.{icon}", color))
                item.setToolTip(tooltip(masked(state.project, f"{entry.identity.path}\n{status}")))
                if shown and entry.id == shown.id:
                    self.list.setCurrentRow(index)
        heights = [self.list.visualItemRect(self.list.item(index)).height() for index in range(len(entries))]
        self.list.setMinimumHeight(min(sum(heights), _LEAST_ROWS * (metrics.height() + 7)) + 2)
        self.list.setMaximumHeight(sum(heights) + 2)
        if volume := state.volume:
            depth, height, width = volume.shape
            sides = " \N{MULTIPLICATION SIGN} ".join(map(str, (width, height, depth)[: 2 + (depth > 1)]))
            self.facts.setText(f"{sides} {'voxels' if depth > 1 else 'pixels'}, {volume.dtype.itemsize * 8}-bit")
        self.facts.setVisible(volume is not None)
        self.problem.setText(masked(state.project, state.volume_problem).replace("/", "/\N{ZERO WIDTH SPACE}"))
        self.problem.setVisible(bool(state.volume_problem))
        self.find_button.setVisible(bool(state.volume_problem) and volume is None)
