"""The page of one volume: volumes and settings on the left, the viewer, and tabs of results on the right."""

from typing import cast

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QBoxLayout, QSplitter, QTabWidget, QWidget

from fiberstudio.gui import preferences
from fiberstudio.gui.commands import Commands
from fiberstudio.gui.panels.profile import ProfilePanel
from fiberstudio.gui.panels.results import ResultsPanel
from fiberstudio.gui.panels.settings import SettingsPanel
from fiberstudio.gui.panels.volumes import VolumesPanel
from fiberstudio.gui.preview import Preview
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.layer_bar import LayerBar
from fiberstudio.gui.viewer.player import Player
from fiberstudio.gui.viewer.toolbox import Toolbox
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import Factory, column, panel

_LEAST_HEIGHT = 100
_VOLUMES_AND_SETTINGS = [4100, 5900]
"""Their shares of the height. A short list leaves the rest of its share to the settings."""
_WITH_PROFILE = ("results", "fibers")


class Workspace(QSplitter):
    def __init__(
        self, state: State, commands: Commands, side_panels: dict[str, tuple[str, Factory]], *, is_narrow: bool
    ) -> None:
        """In a narrow window the settings are one of the tabs, and the tools lie above the image."""
        super().__init__(Qt.Orientation.Vertical, handleWidth=1, childrenCollapsible=False)
        self.columns = QSplitter(handleWidth=1, childrenCollapsible=False)
        self.addWidget(self.columns)
        self.setStretchFactor(0, 1)
        self._state = state
        self.viewer = SliceViewer()
        self.preview = Preview(state, self.viewer)
        self.layers = LayerBar(state, self.viewer, self.preview)
        self.player = Player(state, self.viewer)
        self.toolbox = Toolbox(state, self.viewer, upright=not is_narrow)
        self.viewer.layer_bar.addWidget(self.layers)
        self.volumes, self.settings = VolumesPanel(state, commands), SettingsPanel(state, commands, self.preview)
        self.results = ResultsPanel(state, self.viewer)
        self.tabs, self.profile = QTabWidget(), ProfilePanel(state)
        self.tabs.setMinimumHeight(_LEAST_HEIGHT)
        self._factories: dict[str, Factory] = {}
        self._panels: dict[str, QWidget] = {}
        self.tabs.currentChanged.connect(self._build_tab)
        own: dict[str, tuple[str, Factory]] = {
            "results": ("Results", lambda: self.results),
            "fibers": ("Fibers", self._fibers_panel),
            "spectrum": ("Spectrum", self._spectrum_panel),
        }
        self.volumes.setContentsMargins(12, 5, 8, 8)
        upper_and_lower = QSplitter(Qt.Orientation.Vertical, handleWidth=1, childrenCollapsible=False)
        for half in self.volumes, self.settings:
            upper_and_lower.addWidget(half)
        upper_and_lower.setSizes(_VOLUMES_AND_SETTINGS)
        left = panel(column(upper_and_lower))
        right = column(self.tabs, self.profile, spacing=0)
        right.setStretch(0, 1)
        parts = {
            left: 280,
            self.viewer: 0,
            panel(right): 410 if is_narrow else 348,
        }
        if is_narrow:
            del parts[left]
            own = {"settings": ("Settings", lambda: left), **own}
            self.viewer.top_bar.setDirection(QBoxLayout.Direction.TopToBottom)
            self.viewer.view_bar.insertWidget(0, self.toolbox)
            self.viewer.layer_bar.addStretch(1)
            self.settings.analyse_button.clicked.connect(lambda: self.show_side_panel("results"))
        else:
            self.viewer.tool_strip.addWidget(self.toolbox)
        for key, (title, factory) in (own | side_panels).items():
            self.add_side_panel(key, title, factory)
        for index, (part, least) in enumerate(parts.items()):
            part.setMinimumWidth(least)
            self.columns.addWidget(part)
            self.columns.setStretchFactor(index, int(part is self.viewer))
        self.columns.setSizes([least or 2000 for least in parts.values()])
        self._layout_key = "narrow_columns" if is_narrow else "columns"
        self.columns.restoreState(cast(QByteArray, preferences.stored().value(self._layout_key, QByteArray())))

    def add_side_panel(self, key: str, title: str, factory: Factory) -> None:
        self._factories[key] = factory
        self.tabs.addTab(panel(column(), ""), title)

    def show_side_panel(self, key: str) -> QWidget:
        self.tabs.setCurrentIndex(list(self._factories).index(key))
        return self._panels[key]

    def remember_layout(self) -> None:
        preferences.stored().setValue(self._layout_key, self.columns.saveState())

    def _build_tab(self, index: int) -> None:
        key = list(self._factories)[index]
        self.profile.allow(key in _WITH_PROFILE)
        if key not in self._panels:
            self._panels[key] = self._factories[key]()
            self.tabs.widget(index).layout().addWidget(self._panels[key])  # type: ignore[union-attr]

    def _fibers_panel(self) -> QWidget:
        from fiberstudio.gui.panels.fibers import FibersPanel

        fibers = FibersPanel(self._state, self.viewer, self.toolbox)
        fibers.drawer.setMinimumHeight(_LEAST_HEIGHT)
        self.addWidget(fibers.drawer)
        self.setSizes([self.height() * 7 // 10, self.height() * 3 // 10])
        return fibers

    def _spectrum_panel(self) -> QWidget:
        from fiberstudio.gui.panels.spectrum import SpectrumPanel

        return SpectrumPanel(self._state, self.viewer)
