"""The Spectrum tab: the band-pass as two rings to drag, with the image filtered as they move."""

import math
from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHideEvent, QMouseEvent, QPainter, QPainterPath, QPen, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QGraphicsView, QWidget

from fiberstudio.core.recipe import Recipe
from fiberstudio.gui import theme
from fiberstudio.gui.form import SettingsForm
from fiberstudio.gui.pictures import offer_saving
from fiberstudio.gui.plot import Plot
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.painting import paint_caption
from fiberstudio.gui.viewer.spectrum import SliceSpectrum, bandpassed, sampled_box, slice_spectrum
from fiberstudio.gui.viewer.viewer import SliceViewer
from fiberstudio.gui.widgets import STRETCH, column, label, panel, scrolled
from fiberstudio.gui.wording import UNITS, quantity

_CUTS = {"low_cut": ("Low cut", "#ffd666"), "high_cut": ("High cut", "#5ad4ff")}
_PARKED_PIXELS = 5
"""A ring this near the centre or the rim is off."""


class Rings(pg.GraphicsView):
    """The spectrum, in cycles per unit of length. A cut of length L is a ring of radius 1 / L."""

    dragged = Signal(str, object)
    """The cut's name, and its length or None."""
    released = Signal()

    def __init__(self) -> None:
        super().__init__(background=theme.CANVAS)
        self.box = pg.ViewBox(invertY=True, lockAspect=True, enableMenu=False, enableMouse=False, defaultPadding=0)
        self.image = pg.ImageItem(axisOrder="row-major", autoDownsample=True)
        self.box.addItem(self.image)
        self.setCentralItem(self.box)
        self.setAcceptDrops(False)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.setFixedHeight(280)
        self.setToolTip("Drag a ring. Scroll to zoom. Drag a ring to the centre or the rim to turn it off.")
        self.cuts: dict[str, float | None] = dict.fromkeys(_CUTS)
        self.unit, self._limit, self._held = "px", 0.0, ""
        offer_saving(self, "spectrum")

    def show_spectrum(self, spectrum: SliceSpectrum) -> None:
        self.image.setImage(spectrum.log_power, levels=spectrum.levels)
        self.image.setRect(*spectrum.extent)
        if self._limit != (limit := min(spectrum.extent[2:]) / 2):
            self._limit = limit
            self._zoom_to(limit)

    def radius(self, name: str) -> float:
        """On screen, in pixels."""
        if cut := self.cuts[name]:
            return self._scale / cut
        return _PARKED_PIXELS if name == "low_cut" else self._limit * self._scale

    @property
    def _scale(self) -> float:
        return self.height() / float(self.box.viewRect().height())

    def drawForeground(self, painter: QPainter, _: QRectF) -> None:
        if not self._limit:
            return
        middle = QRectF(self.rect()).center()
        painter.save()
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        removed = QPainterPath()
        if self.cuts["high_cut"]:
            removed.addRect(QRectF(self.rect()))
        for name in filter(self.cuts.get, _CUTS):
            removed.addEllipse(middle, self.radius(name), self.radius(name))
        painter.fillPath(removed, QColor(7, 9, 12, 150))
        for (name, (title, color)), top in zip(_CUTS.items(), (6, self.height() - 26), strict=True):
            cut, radius = self.cuts[name], self.radius(name)
            painter.setPen(QPen(QColor(color), 1.8, Qt.PenStyle.SolidLine if cut else Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawEllipse(middle, radius, radius)
            painter.setBrush(QColor(color))
            painter.drawEllipse(middle + QPointF(radius, 0), 3.5, 3.5)
            paint_caption(painter, f"{title}: {quantity(cut, self.unit) if cut else 'off'}", 6, top, color=color)
        painter.restore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self._limit:
            self._held = min(_CUTS, key=lambda name: abs(self.radius(name) - self._distance(event)))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._held:
            return
        distance, rim = self._distance(event), self._limit * self._scale
        if self._held == "low_cut":
            off, distance = distance <= _PARKED_PIXELS, min(distance, self.radius("high_cut") / 1.1)
        else:
            off, distance = distance >= rim, max(distance, self.radius("low_cut") * 1.1)
        self.dragged.emit(self._held, None if off else float(f"{self._scale / distance:.3g}"))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._held:
            self._held = ""
            self.released.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        reach = self.box.viewRect().height() / 2 / 1.04 / 1.25 ** (event.angleDelta().y() / 120)
        self._zoom_to(min(max(reach, self._limit / 64), self._limit))

    def _zoom_to(self, reach: float) -> None:
        self.box.setRange(xRange=(-reach, reach), yRange=(-reach, reach), padding=0.02)

    def _distance(self, event: QMouseEvent) -> float:
        return math.hypot(event.position().x() - self.width() / 2, event.position().y() - self.height() / 2)


class SpectrumPanel(QWidget):
    def __init__(self, state: State, viewer: SliceViewer) -> None:
        super().__init__()
        self._state, self._viewer = state, viewer
        self._recipe = state.recipe
        self._sampled: tuple[object, ...] = ()
        self.rings, self.profile = Rings(), Plot()
        self.profile.setFixedHeight(150)
        self.profile.getViewBox().invertX()
        self.profile.getAxis("left").setStyle(showValues=False)
        self._curve = self.profile.plot()
        self._marks = {name: pg.InfiniteLine(pen=pg.mkPen(color, width=2)) for name, (_, color) in _CUTS.items()}
        for mark in self._marks.values():
            self.profile.addItem(mark, ignoreBounds=True)
        self.form = SettingsForm(Recipe, [*_CUTS, "bandpass"])
        hint = label("What lies between the rings is kept. The image follows as you drag.", "muted", wrap=True)
        content = column(self.rings, hint, self.profile, self.form, STRETCH, margin=10, spacing=6)
        self.setLayout(column(scrolled(panel(content, ""))))
        self.rings.dragged.connect(lambda name, cut: self._show_cuts(self._recipe.changed(**{name: cut})))
        self.rings.released.connect(lambda: state.change_settings(**self.rings.cuts))
        self.form.changed.connect(lambda settings: state.change_settings(**settings))
        state.project_changed.connect(self._follow_settings)
        state.volume_changed.connect(self._follow_settings)
        viewer.view_changed.connect(self._follow_view)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow_settings()
        self._follow_view()

    def hideEvent(self, event: QHideEvent) -> None:
        self._viewer.image.set_filter(None)

    def _follow_settings(self) -> None:
        if self.isVisible():
            self._show_cuts(self._state.recipe)

    def _show_cuts(self, recipe: Recipe) -> None:
        self._recipe, frame = recipe, self._state.frame
        self.rings.cuts, self.rings.unit = (
            {name: getattr(recipe, name) for name in _CUTS},
            frame.unit if frame else "um",
        )
        self.rings.viewport().update()
        for name, cut in self.rings.cuts.items():
            self._marks[name].setVisible(cut is not None)
            self._marks[name].setValue(math.log10(cut or 1))
        self.form.set_value(recipe)
        self.form.set_unit(self.rings.unit)
        is_on = frame and any(self.rings.cuts.values())
        self._viewer.image.set_filter(partial(bandpassed, frame, recipe) if frame and is_on else None)

    def _follow_view(self) -> None:
        viewer, volume, frame = self._viewer, self._viewer.volume, self._viewer.canvas.frame
        if not volume or not frame:
            self._sampled = ()
            self.rings.image.clear()
        elif self.isVisible():
            source = volume, frame, sampled_box(frame, viewer.visible_box()), viewer.channel, viewer.time
            if source != self._sampled:
                self._sampled = source
                self._state.quick.submit("Spectrum", lambda _: slice_spectrum(*source), self._show, key="spectrum")

    def _show(self, spectrum: SliceSpectrum) -> None:
        self.rings.show_spectrum(spectrum)
        periods = np.log10(spectrum.periods)
        self._curve.setData(periods, np.log10(spectrum.power + 1e-30), pen=pg.mkPen(theme.colors().accent, width=1.5))
        self.profile.set_labels(f"Period ({UNITS[self.rings.unit]})", "Power (log)")
        decades = range(math.floor(periods.min(initial=0)), math.ceil(periods.max(initial=0)))
        ticks = [factor * 10.0**decade for decade in decades for factor in (1, 2, 5)]
        self.profile.getAxis("bottom").setTicks([[(math.log10(tick), f"{tick:g}") for tick in ticks]])
