"""Any plot or view as a PNG or SVG file for print: on white, at a chosen size and resolution."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from PySide6.QtCore import QBuffer, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QImage, QPainter, QResizeEvent
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication, QDialog, QDialogButtonBox, QFormLayout, QGraphicsView, QSpinBox, QWidget

from fiberstudio.core.files import atomic_path
from fiberstudio.gui import dialogs, preferences, theme

MM_PER_INCH = 25.4
LAYOUT_DPI = 96
"""A plot is laid out at this resolution, which prints its letters at 8 points whatever its size."""
_USUAL_WIDTH_MM, _USUAL_DPI = 85, 300
_SIDES_MM, _DPIS = (30, 300), (72, 1200)


@dataclass(frozen=True)
class PrintSize:
    width_mm: float = _USUAL_WIDTH_MM
    height_mm: float | None = None
    """Only a plot can take another shape than it has on screen."""
    dpi: int = _USUAL_DPI


def _is_plot(widget: QWidget) -> bool:
    return hasattr(widget, "restyle")


@contextmanager
def _on_paper(widget: QWidget, size: PrintSize) -> Iterator[None]:
    """The widget in the colours of paper and, if it is a plot, in the shape of the print."""
    on_screen, limits = widget.size(), (widget.minimumSize(), widget.maximumSize())
    restyle = getattr(widget, "restyle", lambda: None)

    def lay_out(to: QSize) -> None:
        if _is_plot(widget):
            widget.setFixedSize(to)
            QApplication.sendEvent(widget, QResizeEvent(to, on_screen))  # A hidden widget would wait to be shown.
            cast(QGraphicsView, widget).scene().prepareForPaint()  # type: ignore[attr-defined]

    height = size.height_mm or size.width_mm * widget.height() / widget.width()
    try:
        with theme.on_paper():
            restyle()
            lay_out(QSize(*(round(side / MM_PER_INCH * LAYOUT_DPI) for side in (size.width_mm, height))))
            yield
    finally:
        restyle()
        lay_out(on_screen)
        widget.setMinimumSize(limits[0])
        widget.setMaximumSize(limits[1])


def _paint(widget: QWidget, painter: QPainter) -> None:
    """A widget with a `paint_picture(painter)` method draws itself, as vectors where it can."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.fillRect(widget.rect(), theme.PAPER.panel)
    if hasattr(widget, "paint_picture"):
        widget.paint_picture(painter)
    elif isinstance(widget, QGraphicsView):
        QGraphicsView.render(widget, painter, QRectF(widget.rect()), widget.rect())
    else:
        widget.render(painter, widget.rect().topLeft(), renderFlags=QWidget.RenderFlag.DrawChildren)
    painter.end()


def save_picture(widget: QWidget, path: Path, size: PrintSize = PrintSize()) -> None:
    content = QBuffer()
    with _on_paper(widget, size):
        height = size.height_mm if size.height_mm and _is_plot(widget) else None
        sides = size.width_mm, height or size.width_mm * widget.height() / widget.width()
        pixels = QSize(*(round(side / MM_PER_INCH * size.dpi) for side in sides))
        if path.suffix.lower() == ".svg":
            svg = QSvgGenerator()
            svg.setOutputDevice(content)
            svg.setSize(QSize(*(round(side / MM_PER_INCH * LAYOUT_DPI) for side in sides)))
            svg.setViewBox(QRect(widget.rect()))
            svg.setResolution(LAYOUT_DPI)
            _paint(widget, QPainter(svg))
        else:
            ratio = max(pixels.width() / widget.width(), 1)
            image = QImage(widget.size() * ratio, QImage.Format.Format_RGB32)
            image.setDevicePixelRatio(ratio)
            image.fill(theme.PAPER.panel)
            _paint(widget, QPainter(image))
            image = image.scaled(
                pixels, Qt.AspectRatioMode.IgnoreAspectRatio, Qt.TransformationMode.SmoothTransformation
            )
            image.setDotsPerMeterX(round(size.dpi / MM_PER_INCH * 1000))
            image.setDotsPerMeterY(image.dotsPerMeterX())
            image.save(content, "PNG")  # type: ignore[call-overload]
    with atomic_path(path) as draft:
        draft.write_bytes(content.data().data())


def ask_size(widget: QWidget) -> PrintSize | None:
    """It starts from the last width and resolution."""
    stored, shape = preferences.stored(), widget.height() / widget.width()
    width, height = (QSpinBox(minimum=least, maximum=_SIDES_MM[1], suffix=" mm") for least in (_SIDES_MM[0], 10))
    dpi = QSpinBox(minimum=_DPIS[0], maximum=_DPIS[1], singleStep=100, suffix=" dpi")
    width.valueChanged.connect(lambda value: height.setValue(round(value * shape)))
    width.setValue(int(str(stored.value("picture/width_mm", _USUAL_WIDTH_MM))))
    dpi.setValue(int(str(stored.value("picture/dpi", _USUAL_DPI))))
    height.setValue(round(width.value() * shape))
    height.setEnabled(_is_plot(widget))
    dialog = QDialog(widget.window())
    dialog.setWindowTitle("Size of the picture")
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    form = QFormLayout(dialog)
    for title, field in ("Width", width), ("Height", height), ("Resolution of a PNG", dpi):
        form.addRow(title, field)
    form.addRow(buttons)
    is_accepted = dialog.exec()
    dialog.deleteLater()
    if not is_accepted:
        return None
    stored.setValue("picture/width_mm", width.value())
    stored.setValue("picture/dpi", dpi.value())
    return PrintSize(width.value(), height.value(), dpi.value())


def ask_and_save_picture(widget: QWidget, name: str) -> None:
    kinds = "PNG picture (*.png);;SVG drawing (*.svg)"
    if (size := ask_size(widget)) and (path := dialogs.save_file(widget, "Save the picture", f"{name}.png", kinds)):
        save_picture(widget, path, size)


def offer_saving(widget: QWidget, name: str) -> None:
    """On a right click."""
    action = QAction("Save Picture (PNG or SVG)…", widget)
    action.triggered.connect(lambda: ask_and_save_picture(widget, name))
    widget.addAction(action)
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
