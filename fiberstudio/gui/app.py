"""Starting the window."""

import faulthandler
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from fiberstudio import __version__
from fiberstudio.core.errors import FiberStudioError, describe
from fiberstudio.gui.collector import Collector
from fiberstudio.gui.help import log_file
from fiberstudio.gui.torch_import import allow_importing_torch_in_the_background
from fiberstudio.gui.window import MainWindow

_FEATURES: tuple[str, ...] = ("training", "study", "lightfield")
"""Subpackages with an `install(window)`, in the order of their pages."""

_log = logging.getLogger("fiberstudio")


class _FileOpener(QObject):
    """macOS sends a double-clicked file as an event, not as an argument."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            self._window.open_paths([Path(event.file())])
        return isinstance(event, QFileOpenEvent)


def build_window() -> MainWindow:
    # On Windows, polars' allocator (mimalloc 3.3) takes the thread that loads it for the main one. Once that thread has
    # ended, the next to be given its identity crashes. So it is loaded here, and by no job.
    import_module("polars")
    allow_importing_torch_in_the_background()
    window = MainWindow()
    Collector(window, window.state.jobs)
    for feature in _FEATURES:
        import_module(f"fiberstudio.gui.{feature}").install(window)
    return window


class _Log(RotatingFileHandler):
    """A crash in native code writes every thread's stack to whichever file is the log at that time."""

    def _open(self) -> io.TextIOWrapper:
        stream = super()._open()
        faulthandler.enable(stream)
        return stream


def _start_log() -> None:
    log_file().parent.mkdir(parents=True, exist_ok=True)
    handler = _Log(log_file(), maxBytes=2**20, backupCount=1, encoding="utf-8")
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    _log.setLevel(logging.INFO)
    _log.info("FiberStudio %s started", __version__)


def start(paths: Sequence[Path] = (), *, analyse: bool = False) -> MainWindow:
    app = QApplication.instance() or QApplication(["FiberStudio"])
    QApplication.setApplicationName("FiberStudio")
    QApplication.setDesktopFileName("fiberstudio")
    sys.setswitchinterval(0.001)  # Painting gives up Python's lock many times, and waits this long for it each time.
    _start_log()
    window = build_window()
    window.anticipate()

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        _log.error("uncaught", exc_info=(kind, error, trace))
        window.state.complain(describe(error))

    sys.excepthook = report
    if sys.platform == "darwin":
        app.installEventFilter(_FileOpener(window))
    fills_the_screen = window.height() > window.screen().availableSize().height() - 40
    window.showMaximized() if fills_the_screen else window.show()
    app.processEvents()
    if paths:
        window.open_paths(list(map(Path, paths)), analyse=analyse)
    else:
        window.warm_up()
    return window


def main(paths: Sequence[Path] = (), *, analyse: bool = False) -> int:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise FiberStudioError("There is no display for the window. Use `fiberstudio analyze`, or `demo --out DIR`.")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handler cannot end Qt's loop; autosave keeps the work.
    window = start(paths, analyse=analyse)
    code = QApplication.exec()
    window.deleteLater()
    return code
