"""A picture that takes whatever room it is given."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget

from fiberstudio.gui.pictures import offer_saving


class FittedPicture(QWidget):
    def __init__(self, name: str = "errors", least: tuple[int, int] = (200, 150)) -> None:
        """`name` is that of its file, if the user saves it."""
        super().__init__(minimumSize=QSize(*least))
        self.pixmap = QPixmap()
        offer_saving(self, name)

    def show_pixmap(self, pixmap: QPixmap) -> None:
        self.pixmap = pixmap
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        if self.pixmap.isNull():
            return
        place = self.pixmap.rect()
        place.setSize(place.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
        place.moveCenter(self.rect().center())
        # The painter's own shrinking would drop thin lines.
        width = round(place.width() * self.devicePixelRatioF())
        with QPainter(self) as painter:
            painter.drawPixmap(place, self.pixmap.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation))
