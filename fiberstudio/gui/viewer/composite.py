"""Several channels as one picture: each in its colour and contrast, added like lights."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np
from pyqtgraph.functions import ndarray_to_qimage
from PySide6.QtGui import QImage, QPainter

from fiberstudio.core.progress import SILENT, Progress
from fiberstudio.core.volume import Color, Volume
from fiberstudio.gui.viewer.view import Cut, PlaneReader

WHITE: Color = (255, 255, 255)
_SPARE_COLORS: tuple[Color, ...] = (
    (0, 255, 0),
    (255, 0, 255),
    (0, 120, 255),
    (255, 160, 0),
    (0, 255, 255),
    (255, 0, 0),
)
"""Green and magenta first, which colour-blind readers can tell apart."""

Planes = Sequence[np.ndarray]
"""(y, x) for each channel on show."""


class Tone(NamedTuple):
    levels: tuple[float, float]
    color: Color = WHITE


def channel_colors(volume: Volume) -> list[Color]:
    """The file's. Where it gives none, black, or one for all channels, they are chosen to differ."""
    given = [color if color and any(color) else None for color in volume.channel_colors]
    given = (given if len(set(given)) > 1 else []) + [None] * len(volume.channels)
    spare = cycle([color for color in _SPARE_COLORS if color not in given] or _SPARE_COLORS)
    return [color or next(spare) for color in given[: len(volume.channels)]]


def as_image(pixels: np.ndarray) -> QImage:
    """Of premultiplied RGBA bytes, such as `blend` gives. It shares their memory."""
    return ndarray_to_qimage(pixels, QImage.Format.Format_RGBA8888_Premultiplied)


def blend(planes: Planes, tones: Sequence[Tone]) -> np.ndarray:
    """uint8 (y, x, 4), opaque. NaN is black."""
    pixels = np.zeros((*planes[0].shape, 4), np.uint8)
    painter = QPainter(target := as_image(pixels))
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Plus)
    for plane, ((low, high), color) in zip(planes, tones, strict=True):
        scaled = np.subtract(plane, low, dtype=np.result_type(plane, np.float32), order="C")
        scaled *= 255.5 / ((high - low) or 1)
        shades = np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled).astype(np.uint8)
        light = ndarray_to_qimage(shades, QImage.Format.Format_Indexed8)
        ramp = np.outer(np.arange(256), color) // 255
        light.setColorTable((0xFF000000 + ramp @ (1 << 16, 1 << 8, 1)).tolist())
        painter.drawImage(0, 0, light)
    painter.end()
    del target
    return pixels


@dataclass(frozen=True)
class Composite:
    """The readers of the channels on show, asked as one. The first is the one that filters and layers refer to."""

    readers: tuple[PlaneReader, ...]

    @property
    def main(self) -> PlaneReader:
        return self.readers[0]

    def glimpse(self, z: int) -> Cut:
        """Coarser for several channels, so that it takes about as long as for one."""
        return self.main.glimpse(z, coarser=len(self.readers) > 1)

    def worth_reading_ahead(self, z: int) -> list[Cut]:
        nearest = self.main.nearest_slices(z, len(self.readers))
        return [*map(self.glimpse, nearest), *map(self.main.overview, nearest)]

    def holds(self, cut: Cut) -> bool:
        return all(reader.holds(cut) for reader in self.readers)

    def cached(self, cut: Cut) -> Planes | None:
        planes = [reader.cached(cut) for reader in self.readers] if self.holds(cut) else [None]
        return None if any(plane is None for plane in planes) else planes  # type: ignore[return-value]

    def read(self, cut: Cut, progress: Progress = SILENT) -> Planes:
        return [reader.read(cut, progress) for reader in self.readers]
