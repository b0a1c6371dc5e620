import errno
import gc
import os
import shutil

import numpy as np
import polars as pl
import psutil
import pytest
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QApplication, QPushButton

from fiberstudio.cli.app import run
from fiberstudio.core.edits import Delete
from fiberstudio.core.result import Tracing
from fiberstudio.core.volume import Spacing, Volume
from fiberstudio.gui import dialogs
from fiberstudio.gui.app import build_window
from fiberstudio.gui.viewer.view import PlaneReader
from fiberstudio.io.write_ims import write_ims
from fiberstudio.project.store import Project

CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def saved(analysed, settle, tmp_path, monkeypatch, qtbot):
    """The file of a project with one correction. The window has gone on to a new one."""
    monkeypatch.setattr(dialogs, "save_file", lambda *_: tmp_path / "R&D.fiberproj")
    analysed.state.correct(Delete(fibers=(1,)))
    settle()
    assert analysed.isWindowModified()
    qtbot.keyClick(analysed, Qt.Key.Key_S, CONTROL)
    assert not analysed.isWindowModified() and analysed.windowTitle().startswith("R&D")
    qtbot.keyClick(analysed, Qt.Key.Key_N, CONTROL)
    settle()
    assert analysed.welcome.isVisible() and analysed.state.volume is None
    return tmp_path / "R&D.fiberproj"


def test_a_recent_project_opens_with_its_corrections_and_the_command_agrees(window, saved, settle, tmp_path):
    assert run(["analyze", str(saved), "--out", str(tmp_path / "out")]) == 0
    window.welcome.recent_panel.findChildren(QPushButton)[-1].click()
    settle()
    exported = pl.read_csv(tmp_path / "out" / "bars µ" / "fibers.csv")
    assert exported["fiber_id"].to_list() == window.state.analysis.fibers["fiber_id"].to_list() == [2, 3, 4]
    assert run(["analyze", str(saved), "--out", str(tmp_path / "out")]) == 1
    window.menus.actions["Undo"].trigger()
    settle()
    assert len(window.state.analysis.fibers) == 4


def test_a_project_open_elsewhere_or_damaged_is_refused(window, saved, drop):
    with Project.open(saved):
        drop([saved])
    assert "open in another FiberStudio" in window.banner.text()
    saved.write_text("{")
    drop([saved])
    assert "damaged" in window.banner.text() and "another" not in window.banner.text()
    assert window.state.project.untitled


def test_a_missing_volume_keeps_its_result_and_is_found_again(window, saved, drop, settle, bars, tmp_path, monkeypatch):
    shutil.move(bars.parent, tmp_path / "archive")
    drop([saved])
    settle()
    assert window.state.volume is None and "is missing" in window.workspace.volumes.problem.text()
    assert len(window.state.analysis.fibers) == 3 and not window.workspace.settings.analyse_button.isEnabled()
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    window.banner.action_button.click()
    settle()
    assert window.state.volume.path.parent.name == "archive" and window.banner.text() == "Found 1 file."


def test_a_volume_opens_once_its_drive_is_back(window, saved, drop, settle, bars, tmp_path):
    away = bars.rename(tmp_path / "away")
    drop([saved])
    settle()
    away.rename(bars)
    drop([bars])
    settle()
    assert window.state.volume and len(window.state.project.volumes) == 1 and not window.state.missing


def test_a_full_disk_stops_the_close_and_loses_nothing(window, saved, drop, settle, answers, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    drop([saved])
    window.state.change_settings(threshold=0.7)
    before = saved.read_bytes()
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        answers.append("Save")
        assert not window.close()
    assert "No space left" in window.banner.text() and saved.read_bytes() == before
    window.workspace.columns.setSizes([330, 600, 400])
    columns = window.workspace.columns.sizes()
    answers.append("Save")
    assert window.close()

    later = build_window()
    later.resize(window.size())
    later.open_paths([saved])
    later.show()
    QApplication.processEvents()
    threshold, remembered = later.state.recipe.threshold, later.workspace.columns.sizes()
    later.shutdown()
    later.deleteLater()
    assert threshold == 0.7 and remembered == columns


def test_a_volume_that_is_not_analysed_is_not_removed_unasked(opened, answers):
    for answer, left in (dialogs.CANCEL, 1), ("Remove", 0):
        answers.append(answer)
        opened.commands.remove_volume()
        assert len(opened.state.project.volumes) == left


def test_work_comes_back_after_a_crash(analysed, settle, qtbot):
    project = analysed.state.project
    analysed.state.correct(Delete(fibers=(1,)))
    qtbot.waitUntil(lambda: b"delete" in (project.folder / "autosave.json").read_bytes(), timeout=20_000)
    settle()
    project._lock.release()  # All that the system does for a killed program.
    later = build_window()
    try:
        qtbot.waitUntil(lambda: later.state.analysis is not None, timeout=20_000)
        assert "recovered" in later.banner.text() and len(later.state.analysis.fibers) == 3
    finally:
        later.shutdown()
        later.deleteLater()


def test_fifty_volumes_leak_no_memory_threads_or_files(window, drop, settle, tmp_path):
    def holdings():
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        heavy = sum(issubclass(type(thing), Volume | PlaneReader | Tracing) for thing in gc.get_objects())
        process = psutil.Process()
        counts = heavy, len(window.findChildren(QObject)), len(process.open_files()), process.num_threads()
        return np.array([*counts, process.memory_info().rss / 2**20])

    window.state.change_settings(from_mask=True)
    for number in range(50):
        mask = np.zeros((1, 96, 128), np.uint8)
        mask[0, 20 + number : 23 + number, 10:110] = 1
        write_ims(tmp_path / f"{number}.ims", iter(mask), mask.shape, mask.dtype, Spacing(1, 0.5, 0.5))
        window.state.add_volumes([tmp_path / f"{number}.ims"], analyse=True)
        settle()
        assert window.state.analysis.fibers["y_px"].to_list() == pytest.approx([21 + number], abs=0.1)
        if number == 9:
            early = holdings()
    assert (holdings() - early <= [2, 2, 0, 2, 40]).all(), (early, holdings())
