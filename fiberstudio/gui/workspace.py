"""The page of one volume: volumes and settings on the left, the viewer, and tabs of results on the right."""

from collections.abc import Callable
from typing import cast

from PySide6.QtCore import QByteArray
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
from fiberstudio.gui.viewer.toolbox import Toolbox
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import column, panel, rule

Factory = Callable[[], QWidget]


class Workspace(QSplitter):
    def __init__(
        self, state: State, commands: Commands, side_panels: dict[str, tuple[str, Factory]], *, is_narrow: bool
    ) -> None:
        """In a narrow window the settings are one of the tabs."""
        super().__init__(handleWidth=1, childrenCollapsible=False)
        self._state = state
        self.viewer = SliceViewer()
        self.preview = Preview(state, self.viewer)
        self.layers = LayerBar(state, self.viewer, self.preview)
        self.toolbox = Toolbox(state, self.viewer)
        self.viewer.layer_bar.addWidget(self.layers)
        self.viewer.tool_strip.addWidget(self.toolbox)
        self.volumes, self.settings = VolumesPanel(state, commands), SettingsPanel(state, commands, self.preview)
        self.results = ResultsPanel(state, self.viewer)
        self.tabs, self.profile = QTabWidget(), ProfilePanel(state)
        self._factories: dict[str, Factory] = {}
        self._panels: dict[str, QWidget] = {}
        self.tabs.currentChanged.connect(self._build_tab)
        own: dict[str, tuple[str, Factory]] = {
            "results": ("Results", lambda: self.results),
            "fibers": ("Fibers", self._fibers_panel),
            "spectrum": ("Spectrum", self._spectrum_panel),
        }
        left = panel(column(column(self.volumes, margin=(12, 5, 8, 8)), rule(), self.settings, spacing=0))
        left.layout().setStretch(2, 1)  # type: ignore[union-attr]
        parts = {
            left: 280,
            self.viewer: 0,
            panel(column(self.tabs, self.profile, spacing=0)): 410 if is_narrow else 348,
        }
        if is_narrow:
            del parts[left]
            own = {"settings": ("Settings", lambda: left), **own}
            self.viewer.top_bar.setDirection(QBoxLayout.Direction.TopToBottom)
            self.settings.analyse_button.clicked.connect(lambda: self.show_side_panel("results"))
        for key, (title, factory) in (own | side_panels).items():
            self.add_side_panel(key, title, factory)
        for index, (part, least) in enumerate(parts.items()):
            part.setMinimumWidth(least)
            self.addWidget(part)
            self.setStretchFactor(index, int(part is self.viewer))
        self.setSizes([least or 2000 for least in parts.values()])
        self._layout_key = "narrow_columns" if is_narrow else "columns"
        self.restoreState(cast(QByteArray, preferences.stored().value(self._layout_key, QByteArray())))

    def add_side_panel(self, key: str, title: str, factory: Factory) -> None:
        self._factories[key] = factory
        self.tabs.addTab(panel(column(), ""), title)

    def show_side_panel(self, key: str) -> QWidget:
        self.tabs.setCurrentIndex(list(self._factories).index(key))
        return self._panels[key]

    def remember_layout(self) -> None:
        preferences.stored().setValue(self._layout_key, self.saveState())

    def _build_tab(self, index: int) -> None:
        key = list(self._factories)[index]
        if key not in self._panels:
            self._panels[key] = self._factories[key]()
            self.tabs.widget(index).layout().addWidget(self._panels[key])  # type: ignore[union-attr]

    def _fibers_panel(self) -> QWidget:
        from fiberstudio.gui.panels.fibers import FibersPanel

        return FibersPanel(self._state, self.viewer, self.toolbox)

    def _spectrum_panel(self) -> QWidget:
        from fiberstudio.gui.panels.spectrum import SpectrumPanel

        return SpectrumPanel(self._state, self.viewer)
