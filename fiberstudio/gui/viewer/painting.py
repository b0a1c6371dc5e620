"""Fibers, junctions, the scale bar and the colour key, on any painter: a picture in a worker, the screen or an SVG."""

import numpy as np
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from fiberstudio.export.canvas import round_below
from fiberstudio.gui.viewer.scene import DIM, LIT, SHADES, ColorKey, Strokes
from fiberstudio.gui.wording import quantity

INK = QColor("#e9edf3")
STRIPE = QColor("#ffe14d")
_STRIPE_PIXELS = 4.5
"""How far a mark reaches to each side of its fiber, at most."""
_PLATE = QColor(7, 9, 12, 175)
_BATCH = 4000
"""Lines a call, which holds Python's lock and so must be short."""
_Align = Qt.AlignmentFlag


def blank_picture(size: QSize, ratio: float) -> tuple[QImage, QPainter]:
    picture = QImage(size * ratio, QImage.Format.Format_ARGB32_Premultiplied)
    picture.setDevicePixelRatio(ratio)
    picture.fill(0)
    painter = QPainter(picture)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    return picture, painter


def paint_lines(painter: QPainter, lines: np.ndarray, color: QColor, width: float) -> None:
    """`lines` is (n, 4): x and y of each start and end. Width 0 is a hairline, which is several times quicker."""
    painter.setPen(QPen(color, width, c=Qt.PenCapStyle.SquareCap))
    batch = PrimitiveArray(QLineF, 4)
    for start in range(0, len(lines), _BATCH):
        part = lines[start : start + _BATCH]
        batch.resize(len(part))
        batch.ndarray()[:] = part
        painter.drawLines(*batch.drawargs())


def paint_strokes(
    painter: QPainter, strokes: Strokes, to_screen: np.ndarray, key: ColorKey, thickness: float = 1.0
) -> None:
    """`to_screen` is (4, 2), and takes (z, y, x, 1) to (x, y). The denser the fibers, the thinner their lines."""
    lines = np.hstack([points @ to_screen[:3] + to_screen[3] for points in (strokes.starts, strokes.ends)])
    width = thickness * (1.7 if len(lines) < 12_000 else 1.2 if len(lines) < 40_000 else 0)
    lit = strokes.emphasis == LIT
    groups = strokes.emphasis * (SHADES + 1) + strokes.shades
    order = np.argsort(groups, kind="stable")
    order = order[~strokes.gaps[order]]
    found, starts = np.unique(groups[order], return_index=True)
    outlined = 0 < lit.sum() < 1500
    for group, members in zip(found, np.split(order, starts[1:]), strict=False):
        emphasis, shade = divmod(int(group), SHADES + 1)
        if emphasis == LIT and outlined:
            paint_lines(painter, lines[lit], INK, 2.6 + 1.4 * width)
            outlined = False
        color = QColor(*key.palette[shade].tolist())
        color.setAlpha(60 if emphasis == DIM else 255)
        paint_lines(painter, lines[members], color, width * (0.7, 1, 1.4)[emphasis])


def paint_stripes(painter: QPainter, places: np.ndarray, spans: np.ndarray, to_screen: np.ndarray) -> None:
    """A tick across the fiber at each, on a dark ground so that it shows on a bright stripe."""
    middles, along = places @ to_screen[:3] + to_screen[3], spans @ to_screen[:3]
    lengths = np.maximum(np.hypot(*along.T), 1e-6)[:, None]
    arms = along[:, ::-1] * (-1, 1) / lengths * np.minimum(lengths / 5, _STRIPE_PIXELS)
    ticks = np.hstack([middles - arms, middles + arms])
    if len(ticks) < 12_000:
        paint_lines(painter, ticks, QColor("black"), 2.6)
    paint_lines(painter, ticks, STRIPE, 1.2 if len(ticks) < 12_000 else 0)


def paint_junctions(painter: QPainter, points: np.ndarray, is_crossing: np.ndarray, to_screen: np.ndarray) -> None:
    """A dot for a branch, a cross for a crossing."""
    places = np.tile(points @ to_screen[:3] + to_screen[3], 2)
    if len(places) > 4000:
        paint_lines(painter, places[:: len(places) // 100_000 + 1] + np.array([0, 0, 0.6, 0]), INK, 0)
        return
    arms = [places[is_crossing] + 3 * np.array([-1, -down, 1, down]) for down in (1, -1)]
    paint_lines(painter, np.vstack(arms), INK, 1.4)
    painter.setPen(QPen(QColor("black"), 0.8))
    painter.setBrush(INK)
    for x, y in places[~is_crossing, :2].tolist():
        painter.drawEllipse(QPointF(x, y), 2.8, 2.8)


def _plate(painter: QPainter, area: QRectF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(_PLATE)
    painter.drawRoundedRect(area, 5, 5)
    font = painter.font()
    font.setPixelSize(11)
    painter.setFont(font)
    painter.setPen(INK)


def paint_caption(
    painter: QPainter, text: str, x: float, y: float, *, from_right: bool = False, color: str | QColor = INK
) -> None:
    _plate(painter, QRectF())
    width = painter.fontMetrics().horizontalAdvance(text) + 14
    area = QRectF(x - width * from_right, y, width, 20)
    _plate(painter, area)
    painter.setPen(QColor(color))
    painter.drawText(area, _Align.AlignCenter, text)


def paint_scale_bar(painter: QPainter, size: QSize, length_per_pixel: float, unit: str) -> None:
    length = round_below(120 * length_per_pixel)
    width = length / length_per_pixel
    area = QRectF(10, size.height() - 44, max(width, 44) + 16, 34)
    _plate(painter, area)
    painter.drawText(area.adjusted(0, 3, 0, 0), _Align.AlignHCenter, quantity(length, unit))
    painter.fillRect(QRectF(area.center().x() - width / 2, area.bottom() - 11, width, 4), INK)


def paint_color_key(painter: QPainter, size: QSize, key: ColorKey) -> None:
    if key.coloring == "identity":
        return
    area = QRectF(size.width() - 200, size.height() - 44, 190, 34)
    _plate(painter, area)
    text = area.adjusted(8, 3, -8, 0)
    ends = ("-90°", "90°") if key.unit == "deg" else (quantity(key.low, ""), quantity(key.high, key.unit))
    painter.drawText(text, _Align.AlignLeft, ends[0])
    painter.drawText(text, _Align.AlignHCenter, key.coloring.title())
    painter.drawText(text, _Align.AlignRight, ends[1])
    step = text.width() / SHADES
    for shade, color in enumerate(key.palette[:SHADES].tolist()):
        painter.fillRect(QRectF(text.left() + shade * step, area.bottom() - 12, step + 0.7, 6), QColor(*color))
