"""A volume in the viewer: the whole slice coarsely at once, then the part in view sharply."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor

from fiberstudio.core.progress import Progress
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.viewer.canvas import Canvas
from fiberstudio.gui.viewer.composite import Composite, Planes, Tone, blend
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
        self.planes: Planes = ()
        self.setZValue(depth)

    def put(self, cut: Cut, planes: Planes, tones: Sequence[Tone]) -> None:
        (top, left), (height, width) = cut.origin, planes[0].shape
        self.cut, self.planes = cut, planes
        self.set_tones(tones)
        self.setRect(left - 0.5, top - 0.5, width * cut.step, height * cut.step)

    def set_tones(self, tones: Sequence[Tone]) -> None:
        if len(self.planes) > 1:
            self.setImage(blend(self.planes, tones), autoLevels=False, levels=None)
        elif self.planes:
            self.setImage(self.planes[0], autoLevels=False, levels=tones[0].levels)

    def empty(self) -> None:
        self.cut, self.planes = None, ()
        self.clear()


class ImageLayer(QObject):
    """It has its own thread, so that a layer that must be computed never holds up the image."""

    painted = Signal()

    def __init__(self, canvas: Canvas, depth: float, *, coarse_first: bool) -> None:
        super().__init__(canvas)
        self.queue = JobQueue(self)
        self.queue.changed.connect(canvas.viewport().update)
        self.source: Composite | None = None
        self.tones: Sequence[Tone] = [Tone((0.0, 1.0))]
        self.filter: Filter | None = None
        self.coarse, self.sharp = _Picture(depth), _Picture(depth + 0.5)
        self._canvas, self._coarse_first = canvas, coarse_first
        self.wanted: Cut | None = None
        for picture in (self.coarse, self.sharp):
            canvas.box.addItem(picture, ignoreBounds=True)

    @property
    def reader(self) -> PlaneReader | None:
        return self.source.main if self.source else None

    @property
    def levels(self) -> tuple[float, float]:
        return self.tones[0].levels

    def set_readers(self, readers: Sequence[PlaneReader], tones: Sequence[Tone], *, keep_picture: bool = False) -> None:
        """A picture that is kept stays as it is until the new one comes."""
        self.queue.cancel()
        self.source, self.wanted = Composite(tuple(readers)) if readers else None, None
        self.tones = tones or self.tones
        self.coarse.empty()
        self.sharp.planes = ()
        if not keep_picture:
            self.sharp.empty()

    def set_tones(self, tones: Sequence[Tone]) -> None:
        self.tones = tones
        self.coarse.set_tones(tones)
        if not self.filter:
            self.sharp.set_tones(tones)

    def set_filter(self, change: Filter | None) -> None:
        """A filtered picture is of the first channel alone, and has a contrast of its own."""
        self.filter = change
        if change and self.source and self.wanted:
            self.queue.submit_latest("filter", partial(_read, self.source, self.wanted, change), self._show_sharp)
        elif self.wanted:
            z, self.wanted = self.wanted.z, None
            self.sharp.empty()
            self.refresh(z)

    def values_at(self, y: float, x: float) -> tuple[list[float], int] | None:
        """The value of each channel on show, and the side of the cell that they are the means of."""
        for picture in (self.coarse,) if self.filter else (self.sharp, self.coarse):
            if (cut := picture.cut) and picture.planes and self.reader and cut.step <= self.reader.overview_step:
                row, column = (round(place) - start for place, start in zip((y, x), cut.origin, strict=True))
                height, width = picture.planes[0].shape
                if 0 <= row < height * cut.step and 0 <= column < width * cut.step:
                    return [plane[row // cut.step, column // cut.step].item() for plane in picture.planes], cut.step
        return None

    def refresh(self, z: int | None) -> None:
        """Show this slice, or the projection, for the part now in view."""
        source, canvas = self.source, self._canvas
        if not source:
            return
        cut = source.main.cut(z, *canvas.visible(), canvas.voxels_per_pixel / canvas.devicePixelRatioF())
        if cut == self.wanted or not (cut.rows and cut.columns):
            return
        self.wanted = cut
        self.queue.cancel()
        if self.sharp.cut and self.sharp.cut.z != z and not self._coarse_first:
            self.sharp.empty()
        overview, planes = source.main.overview(z), None if self.filter else source.cached(cut)
        if planes:
            self._show_sharp((cut, planes, None))
        elif self._coarse_first and self.coarse.cut != overview:
            first = overview if z is None or source.holds(overview) else source.glimpse(z)
            if held := source.cached(first):
                self._show_coarse(first, held)
            elif z is not None:
                self.queue.submit(
                    "Reading", partial(source.read, first), partial(self._show_coarse, first), key="first"
                )
        if not planes:
            self.queue.submit("Reading", partial(_read, source, cut, self.filter), self._show_sharp, key="sharp")
        if self._coarse_first:
            self.queue.submit(
                "Reading", partial(source.read, overview), partial(self._show_coarse, overview), key="all"
            )
            self.queue.submit("Reading ahead", partial(_read_ahead, source, z or 0), key="ahead")

    def _show_coarse(self, cut: Cut, planes: Planes) -> None:
        if self.coarse.cut == cut:
            return
        self.coarse.put(cut, planes, self.tones)
        if self.sharp.cut and self.sharp.cut.z != cut.z and not self.filter:
            self.sharp.empty()
        self.painted.emit()

    def _show_sharp(self, answer: tuple[Cut, Planes, Tone | None]) -> None:
        cut, planes, own_tone = answer
        self.sharp.put(cut, planes, [own_tone] if own_tone else self.tones)
        if self.coarse.cut and self.coarse.cut.z != cut.z:
            self.coarse.empty()
        self.painted.emit()


def _read(source: Composite, cut: Cut, change: Filter | None, progress: Progress) -> tuple[Cut, Planes, Tone | None]:
    if not change:
        return cut, source.read(cut, progress), None
    pixels = change(source.main.read(cut, progress), cut.step)
    return cut, [pixels], Tone(auto_contrast(pixels).levels)


def _read_ahead(source: Composite, z: int, progress: Progress) -> None:
    for cut in source.worth_reading_ahead(z):
        progress.check()
        if not source.holds(cut):
            source.read(cut, progress)
