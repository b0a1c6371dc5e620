"""Work that runs off the GUI thread, one job after another."""

import logging
import queue
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QObject, QThread, Signal

from fiberstudio.core.errors import Cancelled, describe
from fiberstudio.core.progress import Progress

_STACK_BYTES = 16 * 2**20  # macOS gives a thread 512 KB, too little for OpenBLAS.
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Job:
    """The worker writes `fraction` and `stage`; whoever shows them reads them at their own pace."""

    title: str
    work: Callable[[Progress], Any]
    on_done: Callable[[Any], object] | None = None
    on_failed: Callable[[str], object] | None = None
    on_cancelled: Callable[[], object] | None = None
    key: str = ""
    fraction: float = 0.0
    stage: str = ""
    started: float | None = None
    progress: Progress = field(default_factory=Progress)
    warnings: list[str] = field(default_factory=list)

    def cancel(self) -> None:
        self.progress.cancel()

    @property
    def cancelled(self) -> bool:
        return self.progress.stop.is_set()

    def seconds_left(self) -> float | None:
        elapsed = time.monotonic() - self.started if self.started else 0.0
        return elapsed * (1 - self.fraction) / self.fraction if elapsed > 2 and self.fraction > 0.02 else None


class _Worker(QThread):
    ended = Signal(object)
    """(job, "done" | "failed" | "cancelled", answer or message)"""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.setStackSize(_STACK_BYTES)
        self.waiting: queue.SimpleQueue[Job | None] = queue.SimpleQueue()

    def run(self) -> None:
        while job := self.waiting.get():
            self.ended.emit((job, *self._attempt(job)))
            del job

    @staticmethod
    def _attempt(job: Job) -> tuple[str, Any]:
        try:
            job.progress.check()
            job.started = time.monotonic()
            return "done", job.work(job.progress)
        except Cancelled:
            return "cancelled", None
        except BaseException as error:
            if job.cancelled:  # Such as a read of a volume that has since been closed.
                return "cancelled", None
            _log.exception("%s failed", job.title)
            return "failed", describe(error)


class JobQueue(QObject):
    """Every job ends in exactly one of its three callbacks, on the GUI thread."""

    changed = Signal()
    failed = Signal(str)
    noted = Signal(str)
    ending = Signal()
    warned = Signal(list)
    """A job's callback runs between these two, so that its last word and its warnings can be shown together."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.pending: list[Job] = []
        """The running job, then those that wait."""
        self._closed = False
        self._worker = _Worker(self)
        self._worker.ended.connect(self._finish)

    @property
    def busy(self) -> bool:
        return bool(self.pending)

    def submit(
        self,
        title: str,
        work: Callable[[Progress], Any],
        on_done: Callable[[Any], object] | None = None,
        on_failed: Callable[[str], object] | None = None,
        on_cancelled: Callable[[], object] | None = None,
        key: str = "",
    ) -> Job:
        """A job with a `key` replaces earlier ones with that key, and their late answers are dropped."""
        job = Job(title, work, on_done, on_failed, on_cancelled, key)
        if self._closed:
            return job

        def report(fraction: float, stage: str) -> None:
            job.fraction, job.stage = fraction, stage or job.stage

        job.progress = Progress(report, self.noted.emit, on_warning=job.warnings.append)
        if key:
            self.cancel(key)
        self.pending.append(job)
        self._worker.waiting.put(job)
        self._worker.start()
        self.changed.emit()
        return job

    def submit_latest(self, key: str, work: Callable[[Progress], Any], on_done: Callable[[Any], object]) -> None:
        """For answers to a drag: the running job may finish, so that something shows, and only the newest waits."""
        for job in self.pending:
            if job.key == key and job.started is None:
                job.cancel()
        self.submit(key, work, on_done).key = key

    def cancel(self, key: str | None = None) -> None:
        """The jobs with this key, or all."""
        for job in self.pending:
            if key in (None, job.key):
                job.cancel()

    def shutdown(self) -> None:
        """Cancel everything and wait for the thread. No callback runs after this."""
        self._closed = True
        self.cancel()
        self._worker.waiting.put(None)
        self._worker.wait()
        self.pending.clear()

    def _finish(self, ending: tuple[Job, str, Any]) -> None:
        job, outcome, answer = ending
        if self._closed:
            return
        self.pending.remove(job)
        self.ending.emit()
        try:
            if outcome == "cancelled" or (job.key and job.cancelled):
                if job.on_cancelled:
                    job.on_cancelled()
            elif outcome == "failed":
                self.failed.emit(answer)
                if job.on_failed:
                    job.on_failed(answer)
            elif job.on_done:
                job.on_done(answer)
            if job.warnings:
                self.warned.emit(job.warnings)
        finally:
            # A job and its progress refer to each other; without this its data would wait for the collector.
            job.progress = Progress(stop=job.progress.stop)
            self.changed.emit()
