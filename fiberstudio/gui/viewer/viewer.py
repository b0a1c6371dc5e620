"""The slice viewer: a volume, layers over it, and the controls to move through it."""

from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QPainter
from PySide6.QtWidgets import QGraphicsItem, QGridLayout, QStackedWidget, QWidget

from fiberstudio.core.frame import Frame
from fiberstudio.core.progress import Progress
from fiberstudio.core.tiles import Box
from fiberstudio.core.volume import Volume
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.pictures import ask_and_save_picture, offer_saving
from fiberstudio.gui.viewer.canvas import Canvas
from fiberstudio.gui.viewer.composite import Tone
from fiberstudio.gui.viewer.controls import Controls
from fiberstudio.gui.viewer.fiber_layer import FiberLayer
from fiberstudio.gui.viewer.image_layer import ImageLayer, tint
from fiberstudio.gui.viewer.sections import GUIDE, Section
from fiberstudio.gui.viewer.tools import Point, Tool
from fiberstudio.gui.viewer.view import Contrast, PlaneReader, auto_contrast, best_slice
from fiberstudio.gui.viewer.view3d import View3D
from fiberstudio.gui.widgets import STRETCH, column, label, panel, row, rule, tool_button
from fiberstudio.gui.wording import number

_HINT_MS = 7000
_LAYER_CACHE_BYTES = 100 * 2**20


class SliceViewer(QWidget):
    view_changed = Signal()
    """The slice, the channel, the time point or the part in view."""
    z_changed = Signal(int)
    time_changed = Signal()
    tool_changed = Signal()
    failed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.volume: Volume | None = None
        self.channel = self.time = self._preferred = 0
        self._reader: PlaneReader | None = None
        self.crosshair = [0, 0, 0]
        """Its y and x are where the sections cut."""
        self.canvas, self.controls, self.view3d = Canvas(), Controls(), View3D()
        self.image = ImageLayer(self.canvas, -100, coarse_first=True)
        self.layers: dict[str, ImageLayer] = {}
        self.fibers = FiberLayer(self.canvas)
        self._queue = JobQueue(self)
        self.sections = [Section(self.canvas, axis, self._queue) for axis in (1, 2)]
        self._slice_contrasts: dict[int, Contrast] = {}
        self._awaits_projection = False
        self._hint = label(role="hint", wrap=True)
        self._hint_time = QTimer(self, singleShot=True, interval=_HINT_MS)
        self._hint_time.timeout.connect(self._hint.hide)
        self._refresh_soon = QTimer(self, singleShot=True, interval=0)
        self._lay_out()
        self._connect()
        self.set_tool(None)
        self.set_volume(None)

    @property
    def z(self) -> int:
        return self.canvas.z

    @property
    def projected(self) -> bool:
        return self.projection_button.isChecked()

    def set_volume(self, volume: Volume | None, channel: int = 0, time: int = 0, frame: Frame | None = None) -> None:
        """`channel` is put on show, and is the main one for as long as it stays there."""
        is_new = volume is not self.volume or volume is None
        self.canvas.set_frame((frame or Frame.of(volume.shape, volume.spacing)) if volume else None)
        if not is_new and (channel, time) == (self._preferred, self.time):
            return
        self.volume, self._preferred, self.time = volume, channel, time
        if is_new:
            self._reader, self._slice_contrasts = PlaneReader(volume) if volume else None, {}
            self.canvas.z = 0
            self.crosshair = [size // 2 for size in volume.shape] if volume else [0, 0, 0]
            for layer in (self.image, *self.layers.values()):
                layer.set_readers((), ())
            for button in self._depth_buttons:
                button.setEnabled(volume is not None and volume.shape[0] > 1)
                button.setChecked(button.isChecked() and button.isEnabled())
        self.controls.show_volume(volume, self.z, channel, time)
        self._read_chosen()

    def set_z(self, z: int) -> None:
        self.controls.slices.slider.setValue(z)

    def go_to(self, z: float, y: float, x: float, width: float | None = None) -> None:
        """`width` is how many voxels the view should span."""
        self.set_z(round(z))
        self.canvas.show_area(y, x, width or self.canvas.box.viewRect().width())
        self.move_crosshair(y, x)

    def move_crosshair(self, y: float, x: float) -> None:
        if self.volume:
            self.crosshair = np.clip(np.round([0, y, x]), 0, np.array(self.volume.shape) - 1).astype(int).tolist()
            self._refresh_soon.start()

    def visible_box(self) -> Box:
        return slice(self.z, self.z + 1), *self.canvas.visible()

    def visible_stack(self) -> Box:
        return slice(0, self.volume.shape[0] if self.volume else 0), *self.canvas.visible()

    def fit(self) -> None:
        self.canvas.fit()

    def auto_contrast(self) -> None:
        picture = self.image.coarse if self.image.filter or not self.image.sharp.cut else self.image.sharp
        if (cut := picture.cut) and self.image.source:
            rows, columns = (
                slice(max(part.start - start, 0) // cut.step, max(part.stop - start, 0) // cut.step + 1)
                for part, start in zip(self.canvas.visible(), cut.origin, strict=True)
            )
            for reader, plane in zip(self.image.source.readers, picture.planes, strict=False):
                self.controls.channels.bars[reader.channel].set_contrast(auto_contrast(plane[rows, columns]))

    def set_layer(
        self,
        name: str,
        volume: Volume | None,
        color: str | None = "#ff9f1c",
        opacity: float = 0.5,
        levels: tuple[float, float] = (0, 1),
    ) -> None:
        """A volume of the image's shape, over it. Without a colour it is grey, and hides the image."""
        if name not in self.layers:
            self.layers[name] = ImageLayer(self.canvas, -50 if color else -90, coarse_first=False)
            self.layers[name].queue.failed.connect(self.failed)
        layer = self.layers[name]
        layer.sharp.setLookupTable(tint(color, opacity) if color else None)
        readers = [PlaneReader(volume, cache_bytes=_LAYER_CACHE_BYTES)] if volume else []
        layer.set_readers(readers, [Tone(levels)], keep_picture=bool(volume))
        self._refresh_soon.start()

    def add_overlay(self, item: QGraphicsItem) -> None:
        self.canvas.box.addItem(item, ignoreBounds=True)

    def set_tool(self, tool: Tool | None) -> None:
        former, self.canvas.tool = self.canvas.tool, tool
        if former and former is not tool:
            former.leave()
        self.canvas.viewport().setCursor(tool.cursor if tool else Qt.CursorShape.ArrowCursor)
        self.show_hint(tool.hint if tool else "")
        self.tool_changed.emit()

    def show_hint(self, text: str) -> None:
        """It lies on the image, so it leaves once it has been read."""
        self._hint_time.start()
        self._hint.setText(text)
        self._hint.setVisible(bool(text))
        width = min(self._hint.fontMetrics().horizontalAdvance(text) + 30, max(240, self.canvas.width() - 250))
        self._hint.setGeometry(10, 10, width, self._hint.heightForWidth(width))

    def save_picture(self) -> None:
        ask_and_save_picture(self.view3d if self.view3d.isVisible() else self.canvas, "view")

    def closeEvent(self, event: QCloseEvent) -> None:
        for queue in self.findChildren(JobQueue):
            queue.shutdown()

    def _lay_out(self) -> None:
        self.projection_button = tool_button("mdi6.layers-triple-outline", "Maximum projection (M)", checkable=True)
        self.sections_button = tool_button("mdi6.view-quilt-outline", "XZ and YZ views (O)", checkable=True)
        self.view3d_button = tool_button("mdi6.cube-outline", "The part in view, in 3D (3)", checkable=True)
        self._depth_buttons = self.projection_button, self.sections_button, self.view3d_button
        fit = tool_button("mdi6.fit-to-screen-outline", "Fit to window (F)", self.fit)
        save = tool_button("mdi6.camera-outline", "Save this view as PNG or SVG", self.save_picture)
        self.layer_bar, self.tool_strip = row(spacing=10), row(spacing=0)
        self.view_bar = row(STRETCH, *self._depth_buttons, fit, save, spacing=2)
        self.top_bar = row(self.layer_bar, self.view_bar, margin=(10, 3, 6, 3), spacing=2)
        self.top_bar.setStretch(1, 1)
        grid = QGridLayout()
        grid.setSpacing(1)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.canvas, 0, 0)
        grid.addWidget(self.sections[0], 1, 0)
        grid.addWidget(self.sections[1], 0, 1)
        self._pages = QStackedWidget()
        self._pages.addWidget(panel(grid, "canvas"))
        self._pages.addWidget(self.view3d)
        layout = column(
            panel(self.top_bar), rule(), row(self.tool_strip, self._pages, spacing=0), self.controls, spacing=0
        )
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self._hint.setParent(self.canvas)
        self._hint.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        offer_saving(self.canvas, "view")

    def _connect(self) -> None:
        canvas, controls = self.canvas, self.controls
        self._refresh_soon.timeout.connect(self._refresh)
        for signal in (canvas.moved, self.fibers.look_changed, *(button.toggled for button in self._depth_buttons)):
            signal.connect(self._ask_refresh)
        canvas.hovered.connect(self._read_out)
        canvas.stepped.connect(lambda count: self.set_z(self.z + count))
        canvas.key_pressed.connect(self._use_key)
        canvas.decorations.append(self._paint_crosshair)
        controls.slices.slider.valueChanged.connect(self._z_moved)
        controls.times.slider.valueChanged.connect(self._read_chosen)
        controls.times.slider.valueChanged.connect(self.time_changed)
        controls.channels.chosen.connect(self._read_chosen)
        controls.channels.toned.connect(self._retone)
        self.projection_button.toggled.connect(self._projection_switched)
        self.image.painted.connect(self._image_painted)
        controls.auto_wanted.connect(self.auto_contrast)
        for section in self.sections:
            section.pointed.connect(self._section_pointed)
        for queue in self.findChildren(JobQueue):
            queue.failed.connect(self.failed)

    def _read_chosen(self) -> None:
        """Show the chosen channels at the chosen time. One that is new to the view first gets a contrast."""
        self._queue.cancel("first")
        self._refresh_soon.start()
        if not self._reader:
            return
        bar, self.time = self.controls.channels, self.controls.times.slider.value()
        channels = sorted(bar.shown, key=lambda channel: channel != self._preferred)
        readers = [self._reader.of(channel, self.time) for channel in channels]
        self.channel = channels[0]
        if new := [reader for reader in readers if reader.channel not in self._slice_contrasts]:
            self._queue.submit("Reading", partial(_first_look, new), self._begin, key="first")
        else:
            self.image.set_readers(readers, bar.tones(channels), keep_picture=True)

    def _begin(self, answer: tuple[int, dict[int, Contrast]]) -> None:
        if not self._slice_contrasts:
            self.set_z(answer[0])
        self._slice_contrasts |= answer[1]
        self._awaits_projection = self.projected
        for channel, contrast in answer[1].items():
            self.controls.channels.bars[channel].set_contrast(contrast)
        self._read_chosen()

    def _retone(self) -> None:
        if source := self.image.source:
            self.image.set_tones(self.controls.channels.tones([reader.channel for reader in source.readers]))
            self._refresh_soon.start()

    def _projection_switched(self, on: bool) -> None:
        """A projection is brighter than a slice, so it gets its own contrast."""
        bars = self.controls.channels.bars
        self._awaits_projection = on
        for channel, contrast in self._slice_contrasts.items():
            if on:
                self._slice_contrasts[channel] = bars[channel].contrast
            else:
                bars[channel].set_contrast(contrast)

    def _image_painted(self) -> None:
        if self._awaits_projection and self.image.sharp.cut and self.image.sharp.cut.z is None:
            self._awaits_projection = False
            self.auto_contrast()

    def _z_moved(self, z: int) -> None:
        self.canvas.z = z
        self.z_changed.emit(z)
        self._refresh_soon.start()

    def _section_pointed(self, z: int, axis: int, position: float) -> None:
        self.set_z(z)
        self.move_crosshair(*((position, self.crosshair[2]) if axis == 1 else (self.crosshair[1], position)))

    def _use_key(self, key: int) -> None:
        actions = dict(zip(b"MO3", (button.click for button in self._depth_buttons), strict=True))
        actions |= {ord("F"): self.fit, ord("A"): self.auto_contrast}
        actions |= {
            ord(sign): partial(self.canvas.zoom, factor)
            for sign, factor in zip("+=-", (1.5, 1.5, 1 / 1.5), strict=True)
        }
        if key in actions:
            actions[key]()

    def _ask_refresh(self) -> None:
        self._refresh_soon.start()

    def _refresh(self) -> None:
        self._pages.setCurrentIndex(int(self.view3d_button.isChecked()))
        for layer in (self.image, *self.layers.values()):
            layer.refresh(None if self.projected else self.z)
        self.fibers.refresh(self.visible_stack() if self.projected else self.visible_box())
        for axis, section in enumerate(self.sections, 1):
            section.setVisible(self.sections_button.isChecked())
            source = self.image.source if section.isVisible() else None
            section.refresh(source, self.crosshair[axis], self.image.tones, self.fibers.look)
        if self.view3d_button.isChecked():
            self.view3d.show_region(self.fibers.look, self.visible_stack(), self.canvas.frame, self.image)
        self.canvas.viewport().update()
        self.view_changed.emit()

    def _read_out(self, point: Point | None) -> None:
        text = ""
        if (
            point
            and self.volume
            and all(0 <= round(at) < size for at, size in zip(point, self.volume.shape, strict=True))
        ):
            text = f"x {round(point[2])}   y {round(point[1])}"
            if (source := self.image.source) and (found := self.image.values_at(*point[1:])):
                by_channel = sorted(zip((reader.channel for reader in source.readers), found[0], strict=True))
                values = " · ".join(number(value, 4) for _, value in by_channel)
                text += f"   {'value' if found[1] == 1 else 'mean'} {values}"
        self.canvas.readout = text
        self.canvas.viewport().update()

    def _paint_crosshair(self, painter: QPainter, saving: bool) -> None:
        if self.sections_button.isChecked() and not saving:
            x, y = np.array([*self.crosshair, 1]) @ self.canvas.to_screen()
            painter.setPen(GUIDE)
            painter.drawLines([QLineF(0, y, self.width(), y), QLineF(x, 0, x, self.height())])


def _first_look(readers: list[PlaneReader], progress: Progress) -> tuple[int, dict[int, Contrast]]:
    """The first channel's best slice. Each contrast is that of a best slice, so that an empty one stays dark."""
    main, *others = readers
    z = best_slice(main, progress)
    contrasts = {main.channel: auto_contrast(main.read(main.overview(z), progress))}
    for reader in others:
        own = z if reader.glimpse(z) != reader.overview(z) else best_slice(reader, progress)  # Large ones take long.
        contrasts[reader.channel] = auto_contrast(reader.read(reader.glimpse(own, coarser=True), progress))
    return z, contrasts
