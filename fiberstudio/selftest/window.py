"""The self-test's check of the window: open it, and analyse and export the phantom from it."""

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from PySide6.QtCore import QEvent, QThread
from PySide6.QtWidgets import QApplication

from fiberstudio.core.errors import FiberStudioError
from fiberstudio.export.kinds import EXPORT_KINDS
from fiberstudio.gui import dialogs
from fiberstudio.gui.app import build_window
from fiberstudio.gui.exporting import export_results
from fiberstudio.gui.window import MainWindow
from fiberstudio.project.study import change_plan
from fiberstudio.selftest import expect, phantom

_PATIENCE_SECONDS = 900


def run_job_from_window(folder: Path, rounds: int = 1) -> str:
    # Qt ends the whole process when it finds no screen.
    no_screen = sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    app = QApplication.instance() or QApplication(["FiberStudio", *["-platform", "offscreen"] * no_screen])
    # With the user's own folder the window would recover, and then discard, their unsaved project.
    with patch.dict(os.environ, FIBERSTUDIO_HOME=str(folder / "home")), _raising_slot_errors():
        window = build_window()
        try:
            window.show()
            seen = _analyse_and_export(window, folder, rounds)
            for page in window.page_buttons:
                window.show_page(page)
                app.processEvents()
            expect(not window.windowIcon().pixmap(32).isNull(), "the window's icons cannot be drawn")
        finally:
            window.shutdown()
            # Here and now: later, the collector could destroy its widgets on another check's thread.
            window.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            gc.collect()
            gc.enable()
    return f"{seen}, on the {QApplication.platformName()} platform"


@contextmanager
def _raising_slot_errors() -> Iterator[None]:
    """Qt would only print them."""
    errors: list[BaseException] = []
    with patch.object(sys, "excepthook", lambda _kind, error, _trace: errors.append(error)):
        yield
    if errors:
        raise errors[0]


def _analyse_and_export(window: MainWindow, folder: Path, rounds: int) -> str:
    state, failures = window.state, list[str]()
    state.said.connect(lambda message: failures.append(message.text) if message.kind == "error" else None)

    def finish(is_there: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while failures or state.jobs.busy or state.quick.busy or not is_there():
            if failures or time.monotonic() > deadline:
                raise FiberStudioError(" ".join(failures) or "the window's job did not finish")
            QApplication.processEvents()
            QThread.msleep(20)

    window.open_paths([phantom.write_phantom(folder)])
    finish(lambda: state.volume)
    change_plan(state.project, kinds=tuple(EXPORT_KINDS))
    for number in range(rounds):
        earlier, out = state.analysis and state.analysis.tracing, folder / f"results{number}"
        window.commands.analyse()
        finish(lambda: state.analysis and state.analysis.tracing is not earlier)  # noqa: B023
        assert state.analysis
        seen = phantom.expect_truth(state.analysis)
        with patch.object(dialogs, "choose_folder", return_value=out):
            export_results(window, state)
        finish((out / "phantom" / "rois.zip").exists)
    return f"{seen}, exported {f'{rounds} times' if rounds > 1 else 'once'}"
