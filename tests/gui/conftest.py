import gc
import threading

import pytest
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from fiberstudio.gui import dialogs
from fiberstudio.gui.app import build_window
from fiberstudio.gui.jobs import JobQueue


@pytest.fixture
def answers(monkeypatch):
    """What the user answers to the next questions. An unexpected question fails the test instead of hanging it."""
    given = []

    def ask(parent, question, detail, offered):
        assert given, f"unexpected question: {question}"
        assert given[0] in offered
        return given.pop(0)

    monkeypatch.setattr(dialogs, "ask", ask)
    return given


@pytest.fixture
def window(qtbot, answers):
    threads = set(threading.enumerate())
    made = build_window()
    made.resize(1366, 740)
    made.show()
    qtbot.waitExposed(made)
    made.activateWindow()
    yield made
    made.shutdown()
    made.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect(1)
    assert not [thread for thread in set(threading.enumerate()) - threads if not thread.daemon]


@pytest.fixture
def settle(qtbot, window):
    """Waits until no queue has work and no timer is about to make some."""

    def busy():
        timers = [timer for timer in window.findChildren(QTimer) if timer.isSingleShot() and timer.interval() < 500]
        return any(queue.busy for queue in window.findChildren(JobQueue)) or any(timer.isActive() for timer in timers)

    def wait(timeout=120_000):
        for _ in range(2):
            QApplication.processEvents()
            qtbot.waitUntil(lambda: not busy(), timeout=timeout)

    return wait


@pytest.fixture
def drop(window):
    def send(paths):
        content = QMimeData()
        content.setUrls([QUrl.fromLocalFile(path) for path in paths])
        rest = Qt.DropAction.CopyAction, content, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        middle = QPoint(window.width() // 2, window.height() // 2)
        # Sent to the native window, so that Qt looks for the widget that takes it, as it does for a user.
        QApplication.sendEvent(window.windowHandle(), QDragEnterEvent(middle, *rest))
        QApplication.sendEvent(window.windowHandle(), QDropEvent(QPointF(middle), *rest))

    return send
