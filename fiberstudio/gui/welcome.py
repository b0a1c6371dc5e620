"""What an empty project shows: where to drop, a sample, and the recent projects."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from fiberstudio.gui import preferences, theme
from fiberstudio.gui.commands import Commands
from fiberstudio.gui.widgets import STRETCH, button, column, label, link, panel, row
from fiberstudio.gui.wording import tooltip

_STEPS = (
    ("1  Drop", "Your files are only ever read."),
    ("2  Analyse", "No training or settings needed."),
    ("3  Export", "Spreadsheets, ready for Excel."),
)
_RECENT_SHOWN = 5


class Welcome(QWidget):
    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self._commands = commands
        logo = label()
        logo.setPixmap(theme.logo().pixmap(76, 76))
        lines = (
            logo,
            label("Drop microscope images here", "title"),
            label("Imaris, TIFF, Zeiss, Leica, Nikon or OME-Zarr files, a folder of them, or a project", "muted"),
        )
        for line in lines:
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.sample_button = button(
            "Try a sample", commands.try_sample, "mdi6.flask-outline", tip="Simulate a small tissue and analyse it"
        )
        choose = button("Open images…", commands.add_files, "mdi6.folder-open-outline", primary=True)
        choices = row(STRETCH, choose, self.sample_button, STRETCH, margin=(0, 12, 0, 0))
        zone = panel(column(STRETCH, *lines, choices, STRETCH, margin=24, spacing=10), "dropzone")
        zone.setMinimumWidth(640)
        zone.setMaximumHeight(320)
        steps = (column(label(step, "heading"), label(detail, "muted"), spacing=2) for step, detail in _STEPS)
        self._recent = column(spacing=0)
        self.recent_panel = panel(self._recent, "")
        middle = column(STRETCH, zone, row(*steps, margin=(22, 0, 0, 0)), self.recent_panel, STRETCH, spacing=18)
        middle.setStretch(1, 8)
        self.setLayout(row(STRETCH, middle, STRETCH, margin=12))

    def showEvent(self, event: QShowEvent) -> None:
        for child in self.recent_panel.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
            child.hide()
            child.deleteLater()
        recent = preferences.recent_projects()[:_RECENT_SHOWN]
        self._recent.setContentsMargins(22, 0, 0, 0)
        if recent:
            self._recent.addWidget(label("Recent projects", "heading"))
        for path in recent:
            name, place = (
                self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, width)
                for text, width in ((path.stem, 240), (str(path.parent), 420))
            )
            opener = link(name, partial(self._commands.open_project, path), tooltip(str(path)))
            self._recent.addWidget(panel(row(opener, label(place, "muted"), STRETCH, spacing=12), ""))
