"""The plots of a result: a histogram to select in, the rose of directions, and a profile by depth or time."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from fiberstudio.export.colors import angle_colors
from fiberstudio.gui import theme
from fiberstudio.gui.pictures import offer_saving
from fiberstudio.gui.plot import Plot


class _PointedPlot(Plot):
    def x_at(self, event: QMouseEvent) -> float:
        return float(self.getViewBox().mapSceneToView(event.position()).x())


class HistogramPlot(_PointedPlot):
    """Click a bar, or drag over several, to choose them; click beside the chosen ones to let go."""

    range_chosen = Signal(object)
    """The first and the last edge, or None."""

    def __init__(self) -> None:
        self._edges, self._counts = np.array([0.0, 1.0]), np.zeros(1)
        self._is_angle = False
        self._anchor: int | None = None
        self.chosen: tuple[int, int] | None = None
        super().__init__()
        self._bars = pg.BarGraphItem(x0=[], x1=[], height=[], pen=pg.mkPen(None))
        self.addItem(self._bars)
        self.setToolTip("Drag over the bars to light up those fibers. Right-click to save.")

    def show_counts(self, edges: np.ndarray, counts: np.ndarray, title: str, counted: str, *, is_angle: bool) -> None:
        self._edges, self._counts, self._is_angle, self.chosen = edges, counts, is_angle, None
        self.set_labels(title, counted)
        self.getAxis("bottom").setTicks([[(tick, str(tick)) for tick in range(-90, 91, 45)]] if is_angle else None)
        self.setRange(xRange=(edges[0], edges[-1]), yRange=(0, max(counts.max(initial=0), 1) * 1.04), padding=0)
        self.restyle()

    def let_go(self) -> None:
        if self._anchor is None and self.chosen:
            self.chosen = None
            self.restyle()

    def restyle(self) -> None:
        super().restyle()
        edges, gap = self._edges, np.diff(self._edges) * 0.06
        hues = angle_colors((edges[:-1] + edges[1:]) / 2).tolist()
        brushes = [QColor(*hue) if self._is_angle else QColor(theme.colors().accent) for hue in hues]
        for index, brush in enumerate(brushes):
            brush.setAlpha(255 if not self.chosen or self.chosen[0] <= index <= self.chosen[1] else 70)
        self._bars.setOpts(x0=edges[:-1] + gap, x1=edges[1:] - gap, height=self._counts, brushes=brushes)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._anchor, self._had_choice = self._bin_at(event), self.chosen is not None
            self._choose(None if self._had_choice else (self._anchor, self._anchor))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._anchor is not None and (self.chosen or self._bin_at(event) != self._anchor):
            first, last = sorted((self._anchor, self._bin_at(event)))
            self._choose((first, last))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._anchor = None

    def _bin_at(self, event: QMouseEvent) -> int:
        return int(np.clip(np.searchsorted(self._edges, self.x_at(event)) - 1, 0, len(self._counts) - 1))

    def _choose(self, bins: tuple[int, int] | None) -> None:
        if bins != self.chosen:
            self.chosen = bins
            self.restyle()
            self.range_chosen.emit(bins and (self._edges[bins[0]], self._edges[bins[1] + 1]))


class PositionPlot(_PointedPlot):
    """A measure by slice or by time point, with a marker at the one on show."""

    pointed = Signal(float)

    def __init__(self, noun: str) -> None:
        super().__init__()
        self._curve, self._marker = pg.PlotCurveItem(connect="finite"), pg.InfiniteLine()
        self._dots = pg.ScatterPlotItem(size=4, pen=None)  # A value between two empty ones has no line.
        self.addItem(self._curve)
        self.addItem(self._dots)
        self.addItem(self._marker, ignoreBounds=True)
        self.setToolTip(f"Click to go to a {noun}. Right-click to save.")
        self.restyle()

    def show_profile(
        self, places: np.ndarray, values: np.ndarray, across: str, title: str, *, from_zero: bool = True
    ) -> None:
        is_known = np.pad(np.isfinite(values), 1)
        is_lone = is_known[1:-1] & ~is_known[:-2] & ~is_known[2:]
        self._curve.setData(places, values)
        self._dots.setData(places[is_lone], values[is_lone])
        self.set_labels(across, title)
        known = values[np.isfinite(values)]
        low, high = known.min(initial=0), known.max(initial=0) or 1
        if not from_zero and len(known):
            low, high = known.min() - abs(high) / 200, known.max() + abs(high) / 200
        self.setRange(xRange=(places[0], places[-1]), yRange=(low, high))

    def mark(self, place: float) -> None:
        self._marker.setValue(place)

    def restyle(self) -> None:
        super().restyle()
        self._curve.setPen(pg.mkPen(theme.colors().accent, width=2))
        self._dots.setBrush(theme.colors().accent)
        self._marker.setPen(pg.mkPen(theme.colors().muted, style=Qt.PenStyle.DashLine))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.pointed.emit(self.x_at(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pass


class Rose(QWidget):
    """A wedge's area is the length of fiber that runs in its direction."""

    def __init__(self) -> None:
        super().__init__(toolTip="The length of fiber in each direction, as the area of a wedge. Right-click to save.")
        self._lengths, self._mean = np.zeros(1), None
        self.setFixedSize(128, 128)
        offer_saving(self, "directions")

    def show_directions(self, lengths: np.ndarray, mean_angle: float | None) -> None:
        """`lengths` are for equal bins from -90 to 90 degrees."""
        self._lengths, self._mean = lengths, mean_angle  # type: ignore[assignment]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        self.paint_picture(QPainter(self))

    def paint_picture(self, painter: QPainter) -> None:
        colors, middle, reach = theme.colors(), QRectF(self.rect()).center(), self.width() / 2 - 3
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(colors.border))
        for share in (0.5, 1):
            painter.drawEllipse(middle, reach * share, reach * share)
        for arm in (QPointF(reach, 0), QPointF(0, reach)):
            painter.drawLine(QLineF(middle - arm, middle + arm))
        painter.setPen(Qt.PenStyle.NoPen)
        span = 180 / len(self._lengths)
        for index, radius in enumerate((reach * np.sqrt(self._lengths / (self._lengths.max() or 1))).tolist()):
            start, corner = index * span - 90, QPointF(radius, radius)
            painter.setBrush(QColor(*angle_colors(start + span / 2).tolist()))
            for side in (0, 180):
                painter.drawPie(QRectF(middle - corner, middle + corner), round(16 * (start + side)), round(16 * span))
        if self._mean is not None:
            arm = QLineF.fromPolar(reach, self._mean).p2()
            painter.setPen(QPen(QColor(colors.text), 1.3))
            painter.drawLine(QLineF(middle - arm, middle + arm))
