"""For each channel: whether it is on show, and its contrast."""

import math
from functools import partial
from typing import cast

from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QLinearGradient, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QSizePolicy, QWidget

from fiberstudio.core.volume import Color, Volume
from fiberstudio.gui import theme
from fiberstudio.gui.viewer.composite import WHITE, Tone, channel_colors
from fiberstudio.gui.viewer.view import Contrast
from fiberstudio.gui.widgets import column, label, panel, row, scrolled
from fiberstudio.gui.wording import number, tooltip

_HANDLE, _GAP = 7, 14
_IN_A_ROW, _ROWS_SHOWN, _ROW_HEIGHT = 3, 2, 24
_NAME_WIDTH, _SHORT_NAME_WIDTH = 140, 90
_MOST_AT_FIRST = 4
"""Of more channels than this, such as a spectrum's, only the analysed one is shown at first."""


class ContrastBar(QWidget):
    """The values shown as black and as white, as two handles on a ramp. The arrow keys move the white one."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__(accessibleName="Contrast", focusPolicy=Qt.FocusPolicy.TabFocus)
        self.setMinimumSize(56, 20)
        self.color: Color = WHITE
        self.levels, self.limits, self._held = (0.0, 1.0), (0.0, 1.0), 0

    @property
    def contrast(self) -> Contrast:
        return Contrast(self.levels, self.limits)

    def set_contrast(self, contrast: Contrast) -> None:
        self.limits = contrast.limits
        self._set(contrast.levels)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, colors, middle = QPainter(self), theme.colors(), self.height() / 2
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        black, white = map(self._place, self.levels)
        ramp = QLinearGradient(black, 0, white, 0)
        ramp.setStops([(0.0, QColor("black")), (1.0, QColor(*self.color))])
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
        self.setToolTip(
            f"Black at {number(levels[0])}, brightest at {number(levels[1])}. This changes only the display."
        )
        self.update()
        self.changed.emit()


class _Switch(QCheckBox):
    doubled = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(name)
        self.setToolTip(tooltip(f"{name}\nDouble-click to see it alone, in grey."))

    def show_name(self, width: int) -> None:
        name = self.fontMetrics().elidedText(self.accessibleName(), Qt.TextElideMode.ElideRight, width)
        self.setText(name.replace("&", "&&"))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.doubled.emit()


class ChannelBar(QWidget):
    chosen = Signal()
    """Other channels are on show."""
    toned = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.switches: list[_Switch] = []
        self.bars: list[ContrastBar] = []
        self._names: tuple[str, ...] = ()
        self._pairs: list[QWidget] = []
        self._grid = QGridLayout()
        self._area = scrolled(QWidget())
        self.setLayout(column(self._area))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.show_volume(None, 0)

    @property
    def shown(self) -> list[int]:
        return [channel for channel, switch in enumerate(self.switches) if switch.isChecked()]

    def tones(self, channels: list[int]) -> list[Tone]:
        """A channel by itself is grey, in which faint things show best."""
        return [
            Tone(self.bars[each].levels, self.bars[each].color if len(channels) > 1 else WHITE) for each in channels
        ]

    def show_volume(self, volume: Volume | None, channel: int) -> None:
        """The choice stays from one volume to the next where their channels have the same names."""
        names = volume.channels if volume else self._names or ("",)
        if names != self._names:
            self._build(names)
        for bar, color in zip(self.bars, channel_colors(volume) if volume else (), strict=False):
            bar.color = color if len(names) > 1 else WHITE
            bar.update()
        if volume:
            with QSignalBlocker(self.switches[channel]):
                self.switches[channel].setChecked(True)

    def show_alone(self, channel: int) -> None:
        for other, switch in enumerate(self.switches):
            with QSignalBlocker(switch):
                switch.setChecked(other == channel)
        self.chosen.emit()

    def _build(self, names: tuple[str, ...]) -> None:
        self._names, self.switches, self.bars = names, list(map(_Switch, names)), [ContrastBar() for _ in names]
        self._pairs, self._grid = [], (grid := QGridLayout())
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(_GAP)
        grid.setVerticalSpacing(0)
        for channel, (switch, bar) in enumerate(zip(self.switches, self.bars, strict=True)):
            switch.setChecked(len(names) <= _MOST_AT_FIRST)
            switch.toggled.connect(partial(self._switched, channel))
            switch.doubled.connect(partial(self.show_alone, channel))
            bar.changed.connect(self.toned)
            pair = row(switch if len(names) > 1 else label("Contrast", "muted"), bar, spacing=5)
            pair.setStretch(1, 1)
            self._pairs.append(panel(pair, ""))
            grid.addWidget(self._pairs[-1], channel, 0)
        self._area.setWidget(content := panel(grid, ""))
        content.setAutoFillBackground(False)
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._arrange()

    def _fit_names(self, name_width: int) -> tuple[int, list[int]]:
        """How many channels then fit in a row, and the width of each."""
        for switch in self.switches:
            switch.show_name(name_width)
        widths = [pair.minimumSizeHint().width() + _GAP for pair in self._pairs]
        most = 2 if len(widths) == 4 else min(_IN_A_ROW, len(widths))
        fitting = (n for n in range(most, 1, -1) if sum(max(widths[at::n]) for at in range(n)) <= self.width())
        return next(fitting, 1), widths

    def _arrange(self) -> None:
        """As many in a row as fit whole. Names are shortened before a channel is scrolled out of sight."""
        grid, (across, widths) = self._grid, self._fit_names(_NAME_WIDTH)
        if len(widths) > across * _ROWS_SHOWN:
            across, widths = self._fit_names(_SHORT_NAME_WIDTH)
        for channel, pair in enumerate(self._pairs):
            grid.removeWidget(pair)
            grid.addWidget(pair, *divmod(channel, across))
        for place in range(_IN_A_ROW):
            grid.setColumnStretch(place, max(widths[place::across]) if place < across else 0)
        rows = math.ceil(len(widths) / across)
        cast(QWidget, grid.parentWidget()).setFixedHeight(rows * _ROW_HEIGHT)
        self._area.setFixedHeight(min(rows, _ROWS_SHOWN) * _ROW_HEIGHT)

    def _switched(self, channel: int, _: bool) -> None:
        if self.shown:
            self.chosen.emit()
        else:
            self.show_alone(channel)
