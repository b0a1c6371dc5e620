"""Any plot or view as a PNG or SVG file."""

from pathlib import Path

from PySide6.QtCore import QBuffer, QRect, QRectF, Qt
from PySide6.QtGui import QAction, QImage, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QGraphicsView, QWidget

from fiberstudio.core.files import atomic_path
from fiberstudio.gui import dialogs

_PNG_SCALE = 3
"""Pixels for each pixel on screen: enough for print."""


def _paint(widget: QWidget, painter: QPainter) -> None:
    """A widget with a `paint_picture(painter)` method draws itself, as vectors where it can."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if hasattr(widget, "paint_picture"):
        widget.paint_picture(painter)
    elif isinstance(widget, QGraphicsView):
        QGraphicsView.render(widget, painter, QRectF(widget.rect()), widget.rect())
    else:
        widget.render(painter, widget.rect().topLeft())
    painter.end()


def save_picture(widget: QWidget, path: Path) -> None:
    content = QBuffer()
    if path.suffix.lower() == ".svg":
        svg = QSvgGenerator()
        svg.setOutputDevice(content)
        svg.setSize(widget.size())
        svg.setViewBox(QRect(widget.rect()))
        svg.setResolution(widget.logicalDpiX())
        _paint(widget, QPainter(svg))
    else:
        image = QImage(widget.size() * _PNG_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(_PNG_SCALE)
        image.fill(widget.palette().alternateBase().color())
        _paint(widget, QPainter(image))
        image.save(content, "PNG")  # type: ignore[call-overload]
    with atomic_path(path) as draft:
        draft.write_bytes(content.data().data())


def ask_and_save_picture(widget: QWidget, name: str) -> None:
    if path := dialogs.save_file(widget, "Save the picture", f"{name}.png", "PNG picture (*.png);;SVG drawing (*.svg)"):
        save_picture(widget, path)


def offer_saving(widget: QWidget, name: str) -> None:
    """On a right click."""
    action = QAction("Save Picture (PNG or SVG)…", widget)
    action.triggered.connect(lambda: ask_and_save_picture(widget, name))
    widget.addAction(action)
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
