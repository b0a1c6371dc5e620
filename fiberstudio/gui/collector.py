"""Garbage collection on the GUI thread alone."""

import gc

from PySide6.QtCore import QObject, QTimer


class Collector(QObject):
    """Left to itself, Python collects on whichever thread is running, and may destroy a widget on a worker.

    pyqtgraph has such a class, but importing it would delay the window.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        timer = QTimer(self, interval=500)
        timer.timeout.connect(self.collect)
        timer.start()
        self.destroyed.connect(gc.enable)

    def collect(self) -> None:
        due = [count > threshold for count, threshold in zip(gc.get_count(), gc.get_threshold(), strict=True)]
        if due[0]:
            gc.collect(2 if due[2] else int(due[1]))
