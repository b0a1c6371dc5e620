"""The sliders under the image: slice, time, channel and contrast."""

from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QLinearGradient, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QSlider, QWidget

from fiberstudio.core.volume import Volume
from fiberstudio.gui import theme
from fiberstudio.gui.form import Choice
from fiberstudio.gui.viewer.view import Contrast
from fiberstudio.gui.widgets import column, label, link, panel, row
from fiberstudio.gui.wording import number

_HANDLE = 7


class Position(QWidget):
    """A slider over slices or time points, which counts from 1 for the user."""

    def __init__(self, title: str, tip: str) -> None:
        super().__init__(toolTip=tip)
        self.slider, self._count = QSlider(Qt.Orientation.Horizontal), label()
        self.slider.setPageStep(1)
        self.slider.setAccessibleName(title)
        self.slider.setMinimumHeight(18)
        self.slider.valueChanged.connect(self._show_count)
        self.setLayout(row(label(title, "muted"), self.slider, self._count))

    def set_range(self, size: int, value: int) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, size - 1)
            self.slider.setValue(value)
        self._count.setFixedWidth(self._count.fontMetrics().horizontalAdvance(f"{size} / {size} "))
        self._show_count()
        self.setVisible(size > 1)

    def _show_count(self) -> None:
        self._count.setText(f"{self.slider.value() + 1} / {self.slider.maximum() + 1}")


class ContrastBar(QWidget):
    """The values shown as black and as white, as two handles on a ramp. The arrow keys move the white one."""

    changed = Signal(object)

    def __init__(self) -> None:
        super().__init__(accessibleName="Contrast", focusPolicy=Qt.FocusPolicy.TabFocus)
        self.setMinimumSize(110, 20)
        self.levels, self.limits, self._held = (0.0, 1.0), (0.0, 1.0), 0

    def set_contrast(self, contrast: Contrast) -> None:
        self.limits = contrast.limits
        self._set(contrast.levels)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, colors, middle = QPainter(self), theme.colors(), self.height() / 2
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        black, white = map(self._place, self.levels)
        ramp = QLinearGradient(black, 0, white, 0)
        ramp.setStops([(0.0, QColor("black")), (1.0, QColor("white"))])
        painter.setPen(QColor(colors.border))
        painter.setBrush(ramp)
        painter.drawRoundedRect(QRectF(2.5, middle - 3.5, self.width() - 5, 7), 3, 3)
        painter.setPen(QColor(colors.panel))
        painter.setBrush(QColor(colors.accent))
        for place in (black, white):
            painter.drawEllipse(QPointF(place, middle), _HANDLE, _HANDLE)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held = int(event.position().x() > sum(map(self._place, self.levels)) / 2)
        self._move(self._held, event.position().x())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._move(self._held, event.position().x())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._move(1, self._place(self.levels[1]) + (4 if event.key() == Qt.Key.Key_Right else -4))
        else:
            super().keyPressEvent(event)

    def _place(self, value: float) -> float:
        low, high = self.limits
        return _HANDLE + (value - low) / (high - low) * (self.width() - 2 * _HANDLE)

    def _move(self, handle: int, x: float) -> None:
        (low, high), (black, white) = self.limits, self.levels
        value = low + min(max((x - _HANDLE) / (self.width() - 2 * _HANDLE), 0), 1) * (high - low)
        gap = (high - low) / 200
        self._set((black, max(value, black + gap)) if handle else (min(value, white - gap), white))

    def _set(self, levels: tuple[float, float]) -> None:
        self.levels = levels
        self.setToolTip(f"Black at {number(levels[0])}, white at {number(levels[1])}. This changes only the display.")
        self.update()
        self.changed.emit(levels)


class Controls(QFrame):
    auto_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "panel")
        self.slices = Position("Slice", "The arrow keys, or Ctrl and the wheel over the image, step through the slices")
        self.times = Position("Time", "The time point on show")
        self.channel, self.contrast = Choice(), ContrastBar()
        self.channel.setToolTip("The channel on show")
        self.channel.setFixedWidth(170)
        self.auto_button = link("Auto", self.auto_wanted.emit, "Set the contrast for the part in view")
        self.extras = row()
        self._channels = panel(row(label("Channel", "muted"), self.channel), "")
        contrast = panel(row(label("Contrast", "muted"), self.contrast, self.auto_button), "")
        first, second = row(self.slices, contrast, spacing=20), row(self._channels, self.extras, self.times, spacing=14)
        first.setStretch(0, 3)
        first.setStretch(1, 2)
        second.setStretch(2, 100)
        second.addStretch(1)
        self._second = panel(second, "")
        contrast.layout().setStretch(1, 1)  # type: ignore[union-attr]
        self.setLayout(column(first, self._second, margin=(12, 4, 12, 5), spacing=2))
        self.show_volume(None, 0, 0, 0)

    def show_volume(self, volume: Volume | None, z: int, channel: int, time: int) -> None:
        names, timepoints = (volume.channels, volume.timepoints) if volume else (("",), 1)
        self.slices.set_range(volume.shape[0] if volume else 1, z)
        self.times.set_range(timepoints, time)
        self.channel.offer([(name, index) for index, name in enumerate(names)], channel if volume else 0)
        self._channels.setVisible(len(names) > 1)
        self._second.setVisible(len(names) > 1 or timepoints > 1)
        self.setEnabled(volume is not None)
