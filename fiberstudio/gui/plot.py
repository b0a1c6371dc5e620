"""A pyqtgraph plot in the window's colours."""

import html

import pyqtgraph as pg
from PySide6.QtGui import QFont

from fiberstudio.gui import theme
from fiberstudio.gui.pictures import offer_saving

pg.setConfigOptions(imageAxisOrder="row-major", antialias=True)


class Plot(pg.PlotWidget):
    """It does not pan or zoom, so the wheel scrolls the panel that it is in."""

    def __init__(self, x_label: str = "", y_label: str = "", view_box: pg.ViewBox | None = None) -> None:
        super().__init__(enableMenu=False, viewBox=view_box)
        self._labels = {"bottom": x_label, "left": y_label}
        self.setAcceptDrops(False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in self._labels:  # Only once: called on a labelled axis, it shows 0.65 as 650.
            self.getAxis(side).enableAutoSIPrefix(False)
        self.plotItem.setContentsMargins(0, 6, 14, 0)
        offer_saving(self, "plot")
        theme.events.changed.connect(self.restyle)
        Plot.restyle(self)

    def set_labels(self, x_label: str, y_label: str) -> None:
        self._labels = {"bottom": x_label, "left": y_label}
        Plot.restyle(self)

    def restyle(self) -> None:
        colors, font = theme.colors(), QFont(self.font())
        font.setPixelSize(11)
        self.setBackground(colors.panel)
        for side, text in self._labels.items():
            axis = self.getAxis(side)
            axis.setPen(colors.muted)
            axis.setTextPen(colors.muted)
            axis.setStyle(tickFont=font, tickLength=3, maxTickLevel=0, hideOverlappingLabels=12)
            axis.setTickDensity(1.5)
            axis.setLabel(html.escape(text), **{"color": colors.muted, "font-size": "11px"})

    def wheelEvent(self, event: object) -> None:
        if any(self.getViewBox().mouseEnabled()):
            super().wheelEvent(event)
        else:
            event.ignore()  # type: ignore[attr-defined]
