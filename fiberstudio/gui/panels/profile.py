"""The plot of the selected fiber's brightness, in every channel."""

import html
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from fiberstudio.core.progress import Progress
from fiberstudio.core.result import Result
from fiberstudio.core.volume import Color, Volume
from fiberstudio.gui import theme
from fiberstudio.gui.jobs import JobQueue
from fiberstudio.gui.plot import Plot
from fiberstudio.gui.state import State
from fiberstudio.gui.viewer.composite import channel_colors
from fiberstudio.gui.widgets import column, label, rule
from fiberstudio.gui.wording import UNITS, number

if TYPE_CHECKING:
    from fiberstudio.workflows.viewing.profile import Profile

_MOST_NAMED, _TICK_ROOM = 6, 0.15


def _read(volume: Volume, result: Result, row: int, progress: Progress) -> "Profile":
    from fiberstudio.workflows.viewing.profile import fiber_profile

    return fiber_profile(volume, result, row, result.tracing.run.recipe.time - 1, progress)


def _legible(color: Color) -> QColor:
    """A channel's hue, as light or dark as the panel needs."""
    hue = QColor(*color)
    if hue.hslSaturationF() < 0.1:
        return QColor(theme.colors().text)
    return QColor.fromHslF(hue.hslHueF(), hue.hslSaturationF(), 0.66 if theme.colors() is theme.DARK else 0.33)


class ProfilePanel(QWidget):
    """It shows while exactly one fiber is selected."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self._queue, self._is_allowed = state, JobQueue(self), True
        self.profile: Profile | None = None
        self.title, self.key, self.plot = label(role="heading"), label(role="muted", wrap=True), Plot()
        self.key.setTextFormat(Qt.TextFormat.RichText)
        self.plot.setFixedHeight(124)
        self.plot.setToolTip("Each channel against its own brightest value. Ticks mark stripes. Right-click to save.")
        self.setLayout(
            column(rule(), column(self.title, self.key, self.plot, margin=(10, 6, 4, 2), spacing=2), spacing=0)
        )
        self.hide()
        self._queue.failed.connect(state.complain)
        state.selection_changed.connect(self._follow)
        state.volume_changed.connect(self._follow)
        theme.events.changed.connect(self._draw)

    def allow(self, is_allowed: bool) -> None:
        self._is_allowed = is_allowed
        self.setVisible(is_allowed and self.profile is not None)

    def _follow(self) -> None:
        state = self._state
        self._queue.cancel()
        self.profile = None
        result, volume = state.analysis, state.volume
        if result and volume and len(state.selection) == 1 and state.shows_analysed_image:
            self._queue.submit(
                "Reading", partial(_read, volume, result, int(state.selection[0])), self._take, key="one"
            )
        else:
            self.hide()

    def _take(self, profile: "Profile") -> None:
        self.profile = profile
        self._draw()
        self.setVisible(self._is_allowed)

    def _draw(self) -> None:
        profile, result, volume = self.profile, self._state.analysis, self._state.volume
        if not (profile and result and volume):
            return
        self.title.setText(f"Along fiber {result.network.ids[self._state.selection[0]]}")
        self.plot.clear()
        names, lowest = [], 100.0
        colors = channel_colors(volume) if len(volume.channels) > 1 else [(255, 255, 255)]
        for name, color, values in zip(volume.channels, map(_legible, colors), profile.values, strict=True):
            peak = float(np.abs(values[np.isfinite(values)]).max(initial=0))
            percents = 100 * values / (peak or 1)
            lowest = float(percents[np.isfinite(percents)].min(initial=lowest))
            self.plot.addItem(pg.PlotCurveItem(profile.distances, percents, pen=color, connect="finite"))
            names.append(f'<span style="color: {color.name()}">{html.escape(name)}</span>, peak&nbsp;{number(peak)}')
        self.key.setText(" · ".join(names[:_MOST_NAMED] + ["…"] * (len(names) > _MOST_NAMED)))
        self.plot.addItem(pg.VTickGroup(profile.stripes.tolist(), [0, 0.09], theme.colors().warning), ignoreBounds=True)
        self.plot.set_labels(f"Distance ({UNITS[result.network.frame.unit]})", "% of peak")
        # Not from 0, or a camera's offset would leave the stripes a sliver. The ticks get room underneath.
        bottom = lowest - max(_TICK_ROOM * (100 - lowest), 1)
        self.plot.setRange(xRange=(0, profile.distances[-1]), yRange=(bottom, 102), padding=0)
