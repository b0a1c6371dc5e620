"""A volume in the viewer: the whole slice coarsely at once, then the part in view sharply."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor

from fiberstudio.core.progress import Progress
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.viewer.canvas import Canvas
from fiberstudio.gui.viewer.view import Cut, PlaneReader, auto_contrast

Filter = Callable[[np.ndarray, int], np.ndarray]
"""Takes the pixels on show and their step."""


def tint(color: str, opacity: float) -> np.ndarray:
    """A table of one colour, from clear to this opacity."""
    table = np.tile(np.array(QColor(color).getRgb(), np.uint8), (256, 1))
    table[:, 3] = np.linspace(0, 255 * opacity, 256).round()
    return table


class _Picture(pg.ImageItem):
    def __init__(self, depth: float) -> None:
        super().__init__(axisOrder="row-major")
        self.cut: Cut | None = None
        self.setZValue(depth)

    def put(self, cut: Cut, pixels: np.ndarray, levels: tuple[float, float]) -> None:
        (top, left), (height, width) = cut.origin, pixels.shape
        self.cut = cut
        self.setImage(pixels, autoLevels=False, levels=levels)
        self.setRect(left - 0.5, top - 0.5, width * cut.step, height * cut.step)

    def empty(self) -> None:
        self.cut = None
        self.clear()


class ImageLayer(QObject):
    """It has its own thread, so that a layer that must be computed never holds up the image."""

    painted = Signal()

    def __init__(self, canvas: Canvas, depth: float, *, coarse_first: bool) -> None:
        super().__init__(canvas)
        self.queue = JobQueue(self)
        self.queue.changed.connect(canvas.viewport().update)
        self.reader: PlaneReader | None = None
        self.levels = (0.0, 1.0)
        self.filter: Filter | None = None
        self.coarse, self.sharp = _Picture(depth), _Picture(depth + 0.5)
        self._canvas, self._coarse_first = canvas, coarse_first
        self._wanted: Cut | None = None
        for picture in (self.coarse, self.sharp):
            canvas.box.addItem(picture, ignoreBounds=True)

    def set_reader(self, reader: PlaneReader | None, *, keep_picture: bool = False) -> None:
        self.queue.cancel()
        self.reader, self._wanted = reader, None
        self.coarse.empty()
        if not keep_picture:
            self.sharp.empty()

    def set_levels(self, levels: tuple[float, float]) -> None:
        self.levels = levels
        self.coarse.setLevels(levels)
        if not self.filter:
            self.sharp.setLevels(levels)

    def set_filter(self, change: Filter | None) -> None:
        """A filtered picture has a contrast of its own."""
        self.filter = change
        if change and self.reader and self._wanted:
            self.queue.submit_latest("filter", partial(_read, self.reader, self._wanted, change), self._show_sharp)
        elif self._wanted:
            z, self._wanted = self._wanted.z, None
            self.sharp.empty()
            self.refresh(z)

    def value_at(self, y: float, x: float) -> tuple[float, int] | None:
        """The value on show, and the side of the cell that it is the mean of."""
        for picture in (self.coarse,) if self.filter else (self.sharp, self.coarse):
            if (cut := picture.cut) and self.reader and cut.step <= self.reader.overview_step:
                row, column = (round(place) - start for place, start in zip((y, x), cut.origin, strict=True))
                height, width = picture.image.shape
                if 0 <= row < height * cut.step and 0 <= column < width * cut.step:
                    return picture.image[row // cut.step, column // cut.step].item(), cut.step
        return None

    def refresh(self, z: int | None) -> None:
        """Show this slice, or the projection, for the part now in view."""
        reader, canvas = self.reader, self._canvas
        if not reader:
            return
        cut = reader.cut(z, *canvas.visible(), canvas.voxels_per_pixel / canvas.devicePixelRatioF())
        if cut == self._wanted or not (cut.rows and cut.columns):
            return
        self._wanted = cut
        self.queue.cancel()
        if self.sharp.cut and self.sharp.cut.z != z and not self._coarse_first:
            self.sharp.empty()
        overview = reader.overview(z)
        if self._coarse_first and self.coarse.cut != overview:
            first = overview if z is None or reader.holds(overview) else reader.glimpse(z)
            if (pixels := reader.cached(first)) is not None:
                self._show_coarse(first, pixels)
            elif z is not None:
                self.queue.submit(
                    "Reading", partial(reader.read, first), partial(self._show_coarse, first), key="first"
                )
        if not self.filter and (pixels := reader.cached(cut)) is not None:
            self._show_sharp((cut, pixels, None))
        else:
            self.queue.submit("Reading", partial(_read, reader, cut, self.filter), self._show_sharp, key="sharp")
        if self._coarse_first:
            self.queue.submit(
                "Reading", partial(reader.read, overview), partial(self._show_coarse, overview), key="all"
            )
            self.queue.submit("Reading ahead", partial(_read_ahead, reader, z or 0), key="ahead")

    def _show_coarse(self, cut: Cut, pixels: np.ndarray) -> None:
        if self.coarse.cut == cut:
            return
        self.coarse.put(cut, pixels, self.levels)
        if self.sharp.cut and self.sharp.cut.z != cut.z and not self.filter:
            self.sharp.empty()
        self.painted.emit()

    def _show_sharp(self, answer: tuple[Cut, np.ndarray, tuple[float, float] | None]) -> None:
        cut, pixels, own_levels = answer
        self.sharp.put(cut, pixels, own_levels or self.levels)
        self.painted.emit()


def _read(
    reader: PlaneReader, cut: Cut, change: Filter | None, progress: Progress
) -> tuple[Cut, np.ndarray, tuple[float, float] | None]:
    pixels = reader.read(cut, progress)
    if not change:
        return cut, pixels, None
    pixels = change(pixels, cut.step)
    return cut, pixels, auto_contrast(pixels).levels


def _read_ahead(reader: PlaneReader, z: int, progress: Progress) -> None:
    for cut in reader.worth_reading_ahead(z):
        progress.check()
        if not reader.holds(cut):
            reader.read(cut, progress)
