"""The sliders under the image: slice, time, channel and contrast."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QSlider, QWidget

from fiberstudio.core.volume import Volume
from fiberstudio.gui.viewer.channel_bar import ChannelBar
from fiberstudio.gui.widgets import column, label, link, panel, row, tool_button


class Position(QWidget):
    """A slider over slices or time points, which counts from 1 for the user."""

    def __init__(self, title: str, tip: str) -> None:
        super().__init__(toolTip=tip)
        self.slider, self._count = QSlider(Qt.Orientation.Horizontal), label()
        self.slider.setPageStep(1)
        self.slider.setAccessibleName(title)
        self.slider.setMinimumHeight(18)
        self.slider.valueChanged.connect(self._show_count)
        self.parts = row(label(title, "muted"), self.slider, self._count)
        self.setLayout(self.parts)

    def set_range(self, size: int, value: int) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, size - 1)
            self.slider.setValue(value)
        self._count.setFixedWidth(self._count.fontMetrics().horizontalAdvance(f"{size} / {size} "))
        self._show_count()
        self.setVisible(size > 1)

    def _show_count(self) -> None:
        self._count.setText(f"{self.slider.value() + 1} / {self.slider.maximum() + 1}")


class Controls(QFrame):
    auto_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "panel")
        self.slices = Position("Slice", "The arrow keys, or Ctrl and the wheel over the image, step through the slices")
        self.times = Position("Time", "The time point on show")
        self.play_button = tool_button("mdi6.play", "Play or pause the movie (P)", checkable=True)
        self.play_button.setIconSize(QSize(16, 16))
        self.times.parts.insertWidget(1, self.play_button)
        self.channels = ChannelBar()
        self.auto_button = link("Auto", self.auto_wanted.emit, "Set the contrast for the part in view")
        self.extras = row()
        self._positions = panel(row(self.slices, self.times, spacing=20), "")
        contrast = row(self.channels, self.auto_button, self.extras, spacing=12)
        contrast.setStretch(0, 1)
        self.setLayout(column(self._positions, contrast, margin=(12, 4, 12, 3), spacing=0))
        self.show_volume(None, 0, 0, 0)

    def show_volume(self, volume: Volume | None, z: int, channel: int, time: int) -> None:
        depth, timepoints = (volume.shape[0], volume.timepoints) if volume else (1, 1)
        self.slices.set_range(depth, z)
        self.times.set_range(timepoints, time)
        self.channels.show_volume(volume, channel)
        self._positions.setVisible(depth > 1 or timepoints > 1)
        self.setEnabled(volume is not None)
