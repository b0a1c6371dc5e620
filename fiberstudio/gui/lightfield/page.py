"""The light-field page: settings beside the viewer, and under both the objects, whose table needs that width."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QStackedWidget, QWidget

from fiberstudio.gui.lightfield.display import Display
from fiberstudio.gui.lightfield.objects import ObjectsPanel
from fiberstudio.gui.lightfield.panels import CapturePanel
from fiberstudio.gui.lightfield.session import Session
from fiberstudio.gui.widgets import STRETCH, column, label, panel, row, rule

if TYPE_CHECKING:
    from fiberstudio.gui.window import MainWindow

_INVITATION = (
    "Camera frames of a Fourier light-field microscope, stacks or folders of views, focal stacks, or a saved result.\n"
    "Drop a white frame or a calibration with them, if you have one."
)
_VIEWER_AND_OBJECTS = [6600, 3400]
"""Their shares of the height."""


class LightFieldPage(QWidget):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__()
        self.session = Session(window.state, self)
        self.capture_panel = CapturePanel(self.session, window.commands.find_missing)
        self.display = Display(self.session)
        self.objects = ObjectsPanel(self.session)
        texts = label("Drop a light field here", "title"), label(_INVITATION, "muted", wrap=True)
        for text in texts:
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._middle = QStackedWidget()
        self._middle.addWidget(panel(column(STRETCH, *texts, STRETCH, margin=24), ""))
        self._middle.addWidget(self.display)
        left, self._drawer = panel(row(self.capture_panel)), panel(row(self.objects))
        left.setFixedWidth(320)
        halves = QSplitter(Qt.Orientation.Vertical, handleWidth=1, childrenCollapsible=False)
        halves.addWidget(panel(row(left, rule(upright=True), self._middle, spacing=0), ""))
        halves.addWidget(self._drawer)
        halves.setSizes(_VIEWER_AND_OBJECTS)
        self.setLayout(row(halves))
        self.objects.pointed.connect(self.display.go_to)
        self.objects.traced.connect(lambda: window.show_page("image"))
        self.session.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self._middle.setCurrentIndex(int(self.session.entry is not None))
        self._drawer.setVisible(self.session.result is not None)
