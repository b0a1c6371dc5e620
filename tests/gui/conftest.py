import gc
import threading
from functools import partial

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from benchmarks import window_driver
from fiberstudio.core.volume import Spacing
from fiberstudio.gui import dialogs
from fiberstudio.gui.app import build_window
from fiberstudio.io.write_tiff import write_tiff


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
    gc.enable()
    assert not [thread for thread in set(threading.enumerate()) - threads if not thread.daemon]


@pytest.fixture
def settle(qtbot, window):
    def wait(timeout=120_000):
        for _ in range(2):
            QApplication.processEvents()
            qtbot.waitUntil(lambda: window_driver.is_idle(window), timeout=timeout)

    return wait


@pytest.fixture
def drop(window):
    return partial(window_driver.drop, window)


@pytest.fixture
def bars(tmp_path):
    """A calibrated mask of straight fibers along x, at y = 20, 50 and 80, and one along y at x = 160."""
    mask = np.zeros((3, 120, 200), np.uint8)
    for y, stop in ((20, 60), (50, 100), (80, 140)):
        mask[1, y - 1 : y + 2, 20:stop] = 200
    mask[1, 10:110, 159:162] = 200
    path = tmp_path / "data" / "bars µ.tif"
    path.parent.mkdir()
    write_tiff(path, iter(mask), mask.shape, mask.dtype, Spacing(2.0, 0.5, 0.5))
    return path


@pytest.fixture
def opened(window, drop, settle, bars):
    window.state.change_settings(from_mask=True)
    drop([bars])
    settle()
    return window


@pytest.fixture
def analysed(opened, settle, qtbot):
    qtbot.mouseClick(opened.workspace.settings.analyse_button, Qt.MouseButton.LeftButton)
    settle()
    assert len(opened.state.analysis.fibers) == 4
    return opened


class Mouse:
    """Real mouse events on the viewer, at (y, x) voxel positions."""

    def __init__(self, window, settle):
        self.canvas, self.settle = window.viewer.canvas, settle

    def at(self, y, x):
        return QPointF(*np.array([0, y, x, 1]) @ self.canvas.to_screen()).toPoint()

    def click(self, y, x, modifiers=Qt.KeyboardModifier.NoModifier):
        QTest.mouseClick(self.canvas.viewport(), Qt.MouseButton.LeftButton, modifiers, self.at(y, x))
        self.settle()

    def double_click(self, y, x):
        self.click(y, x)
        QTest.mouseDClick(self.canvas.viewport(), Qt.MouseButton.LeftButton, pos=self.at(y, x))
        self.settle()

    def drag(self, *places):
        self.drag_on(self.canvas.viewport(), *(self.at(*place) for place in places))

    def drag_on(self, widget, *positions):
        QTest.mousePress(widget, Qt.MouseButton.LeftButton, pos=positions[0])
        for position in positions[1:]:
            QTest.mouseMove(widget, position)
        QTest.mouseRelease(widget, Qt.MouseButton.LeftButton, pos=positions[-1])
        self.settle()

    def key(self, key, modifiers=Qt.KeyboardModifier.NoModifier):
        QTest.keyClick(self.canvas, key, modifiers)
        self.settle()


@pytest.fixture
def mouse(window, settle):
    return Mouse(window, settle)
