"""A part of the image seen from any side, as a maximum projection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter, QTransform

from fiberstudio.core.progress import Progress
from fiberstudio.core.tiles import Box, box_shape
from fiberstudio.gui.viewer.composite import Composite, Tone, as_image, blend

_MOST_SIDE, _MOST_SLICES, _PICTURE_SIDE = 400, 48, 560


@dataclass(frozen=True)
class Block:
    colors: np.ndarray
    """uint8 (z, y, x, 4)."""
    corner: np.ndarray
    cell: np.ndarray
    """Where the first cell starts, and its size, in voxels."""

    @classmethod
    def read(cls, source: Composite, tones: Sequence[Tone], box: Box, progress: Progress) -> "Block":
        depth, height, width = box_shape(box)
        merge = -(-depth // _MOST_SLICES)
        layers: list[np.ndarray] = []
        for z in range(box[0].start, box[0].stop):
            cut = source.main.cut(z, box[1], box[2], max(height, width, _MOST_SIDE) / _MOST_SIDE)
            rows, columns = (
                slice((part.start - start) // cut.step, -(-(part.stop - start) // cut.step))
                for part, start in zip(box[1:], cut.origin, strict=True)
            )
            skip = max(1, max(height, width) // cut.step // _MOST_SIDE)
            colors = blend([plane[rows, columns][::skip, ::skip] for plane in source.read(cut, progress)], tones)
            if (z - box[0].start) % merge:
                np.maximum(layers[-1], colors, out=layers[-1])
            else:
                layers.append(colors)
        corner = np.array([box[0].start, *(part.start // cut.step * cut.step for part in box[1:])]) - 0.5
        return cls(np.stack(layers), corner, np.array([depth / len(layers), cut.step * skip, cut.step * skip]))

    def paint(self, painter: QPainter, to_screen: np.ndarray) -> None:
        """As the sheets of cells that face the eye most, of which each pixel keeps the brightest."""
        axes, origin = to_screen[:3] * self.cell[:, None], self.corner @ to_screen[:3] + to_screen[3]
        spans = axes * np.array(self.colors.shape[:3])[:, None]
        low, extent = origin + spans.clip(max=0).sum(0), np.abs(spans).sum(0) + 1
        scale = min(1, _PICTURE_SIDE / extent.max())
        width, height = np.ceil(extent * scale).astype(int).tolist()
        picture = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
        picture.fill(0)
        facing = int(np.abs(np.cross(axes[:, 0], axes[:, 1])).argmax())
        down, across = np.delete(axes, facing, 0) * scale
        inner = QPainter(picture)
        inner.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        inner.setCompositionMode(QPainter.CompositionMode.CompositionMode_Lighten)
        for index, sheet in enumerate(np.moveaxis(self.colors, facing, 0)):
            start = (origin + (index + 0.5) * axes[facing] - low) * scale
            inner.setTransform(QTransform(*across, *down, *start))
            inner.drawImage(0, 0, as_image(np.ascontiguousarray(sheet)))
        inner.end()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(QRectF(low[0], low[1], width / scale, height / scale), picture)
