"""Garbage collection on the GUI thread alone."""

import gc

from PySide6.QtCore import QObject, QTimer

from fiberstudio.gui.jobs import JobQueue

THRESHOLDS = (700, 10, 10)
"""The command raises Python's own to start quickly, which would keep dead widgets for too long."""


class Collector(QObject):
    """Left to itself, Python collects on whichever thread is running, and may destroy a widget on a worker.

    A program that outlives its window calls `gc.enable` once the window is deleted. Any sooner, a collection could
    start inside a Qt destructor and wait for a lock that the destructor holds.

    pyqtgraph has such a class, but importing it would delay the window.
    """

    def __init__(self, parent: QObject, jobs: JobQueue) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._may_pause = True
        jobs.changed.connect(self._between_jobs)
        gc.disable()
        timer = QTimer(self, interval=500)
        timer.timeout.connect(self.collect)
        timer.start()

    def collect(self) -> None:
        due = [count > threshold for count, threshold in zip(gc.get_count(), THRESHOLDS, strict=True)]
        if due[0]:
            gc.collect(2 if due[2] and self._may_pause else int(due[1]))
        self._may_pause = not self._jobs.busy

    def _between_jobs(self) -> None:
        """A full collection is long enough to be seen in a progress bar."""
        self._may_pause = True
