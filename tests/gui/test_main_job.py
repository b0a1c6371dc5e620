import json
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest
import tifffile
from PySide6.QtCore import Qt, QUrl

from fiberstudio.cli.app import run
from fiberstudio.core.errors import InputError
from fiberstudio.core.tiles import WHOLE
from fiberstudio.gui import dialogs
from fiberstudio.gui.exporting import ExportOptions
from fiberstudio.gui.help import Manual
from fiberstudio.metrics.agreement import centerline_scores
from fiberstudio.project.study import plan_of
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows import simulate
from fiberstudio.workflows.analyze import analyze

LEFT = Qt.MouseButton.LeftButton
SMALL = Tissue(shape=(4, 160, 256), seed=3)


def type_into(qtbot, editor, text):
    editor.selectAll()
    qtbot.keyClick(editor, Qt.Key.Key_Backspace)
    qtbot.keyClicks(editor, text)
    qtbot.keyClick(editor, Qt.Key.Key_Return)


def until_cancelled(progress):
    while True:
        progress.update(0.5, "Waiting")
        progress.stop.wait(0.01)


def test_drop_analyse_export_gives_the_tables_of_the_command(window, drop, settle, qtbot, tmp_path, monkeypatch):
    image = simulate.simulate(SMALL, tmp_path / "in", file_format="ims")
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path / "window")
    assert window.welcome.isVisible()
    drop([image])
    settle()
    assert window.viewer.isVisible() and window.viewer.image.sharp.image.shape == (160, 256)
    qtbot.mouseClick(window.workspace.settings.analyse_button, LEFT)
    settle()
    qtbot.mouseClick(window.workspace.results.export_button, LEFT)
    settle()
    assert window.banner.text().startswith("Exported 1 volume") and window.job_bar.device.text()

    assert run(["analyze", str(image), "--out", str(tmp_path / "command")]) == 0
    tables = [table.relative_to(tmp_path / "command") for table in (tmp_path / "command").glob("*/*.csv")]
    assert len(tables) >= 4
    for table in tables:
        assert (tmp_path / "window" / table).read_bytes() == (tmp_path / "command" / table).read_bytes()
    ours, theirs = (pl.read_csv(tmp_path / door / "summary.csv") for door in ("window", "command"))
    assert ours.equals(theirs.select(ours.columns)) and ours["fiber_count"][0] > 0
    assert window.workspace.results.figures.headlines["fiber_count"][0].text() == str(ours["fiber_count"][0])
    assert not window.state.project.is_stale(window.state.entry.id)
    width = window.state.analysis.tracing.run.estimates.fiber_width
    assert window.workspace.settings.form.editors["fiber_width"].placeholderText() == f"auto: {width:.3g}"


def test_the_sample_is_analysed_and_a_preview_agrees_with_the_full_run(window, settle, qtbot, monkeypatch):
    monkeypatch.setattr(simulate, "SAMPLE", SMALL)
    qtbot.mouseClick(window.welcome.sample_button, LEFT)
    settle()
    state, settings, full = window.state, window.workspace.settings, window.state.analysis
    assert len(full.fibers) > 0
    window.viewer.go_to(1, 80, 128, 110)
    qtbot.mouseClick(settings.preview_button, LEFT)
    settle()
    assert state.preview_box == window.viewer.visible_stack() != WHOLE
    assert "Preview" in window.workspace.results.notice.text()
    first = state.analysis
    type_into(qtbot, settings.form.editors["threshold"], "0,4")
    settle()
    assert state.analysis is not first and state.analysis.tracing.run.recipe.threshold == 0.4
    there = analyze(state.volume, state.analysis.tracing.run.recipe)
    assert state.analysis.summary["total_length_um"] == pytest.approx(there.summary["total_length_um"], rel=0.01)
    assert centerline_scores(state.analysis.network, there.network)[2] > 0.99
    qtbot.mouseClick(settings.preview_button, LEFT)
    assert state.analysis is full and state.preview_box is None

    window.viewer.fit()
    for stage in ("filtered", "probability"):
        window.workspace.layers.switches[stage].click()
    settle()
    _, y, x = full.network.points[np.abs(full.network.points[:, 0] - 1) < 0.3].round().astype(int).T
    for stage in ("filtered", "probability"):
        shown = window.viewer.layers[stage].sharp.image
        assert shown.shape == (160, 256) and shown[y, x].mean() > 1.5 * shown.mean()


def test_the_preview_of_a_deep_stack_follows_the_slice(window, drop, settle, tmp_path):
    mask = np.zeros((40, 48, 96), np.uint8)
    mask[5, 10:13, 10:80] = mask[30, 30:33, 10:50] = 1
    tifffile.imwrite(tmp_path / "deep.tif", mask)
    window.state.change_settings(from_mask=True)
    drop([tmp_path / "deep.tif"])
    settle()
    window.workspace.settings.preview_button.click()
    for z, length, slices in ((5, 70, "slices 3 to 10"), (30, 40, "slices 27 to 34")):
        window.viewer.set_z(z)
        settle()
        assert window.state.analysis.fibers["length_px"].to_list() == pytest.approx([length], abs=4)
        assert slices in window.workspace.results.notice.text()


def test_a_changed_setting_marks_the_result_stale_and_export_asks(analysed, settle, qtbot, answers):
    workspace = analysed.workspace
    type_into(qtbot, workspace.settings.form.editors["pixel_size"], "0.25")
    settle()
    assert "Out of date" in workspace.results.notice.text() and "pixel size" in workspace.results.notice.text()
    assert "Out of date" in workspace.volumes.list.item(0).toolTip()
    answers.append("Cancel")
    qtbot.mouseClick(workspace.results.export_button, LEFT)
    assert not answers and not analysed.state.jobs.busy
    before = analysed.state.analysis.summary["total_length_um"]
    qtbot.keyClick(analysed, Qt.Key.Key_R, Qt.KeyboardModifier.ControlModifier)
    settle()
    assert not workspace.results.notice.isVisible()
    assert analysed.state.analysis.summary["total_length_um"] == pytest.approx(before / 2, rel=0.03)


def test_the_table_says_when_it_is_partial_or_out_of_date(analysed, settle):
    state, notice = analysed.state, analysed.show_side_panel("fibers").notice
    state.change_settings(last_slice=2, min_length=3)
    settle()
    assert notice.isVisible() and "Out of date" in notice.text() and "last slice" in notice.text()
    state.change_settings(first_slice=9, last_slice=None)
    settle()
    assert not notice.isVisible() and "first slice" in analysed.workspace.results.placeholder.text()


def test_a_preview_is_not_exported_and_says_when_it_lags_behind_the_settings(analysed, settle, monkeypatch):
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: pytest.fail("asked for a folder"))
    notice = analysed.workspace.results.notice
    analysed.workspace.preview.switch(True)
    settle()
    analysed.menus.actions["Export Results"].trigger()
    assert "preview cannot be exported" in analysed.banner.text()
    analysed.state.change_settings(min_length=3)
    assert "Not yet" in notice.text()
    settle()
    assert notice.text().startswith("Preview")


def test_a_pixel_size_that_changes_the_meaning_of_a_typed_length_is_pointed_out(window, drop, settle, qtbot, tmp_path):
    tifffile.imwrite(tmp_path / "plain.tif", np.eye(32, dtype=np.uint8))
    drop([tmp_path / "plain.tif"])
    settle()
    form = window.workspace.settings.form
    assert (form.editors["pixel_size"].placeholderText(), form.titles["fiber_width"].text()) == (
        "unknown",
        "Fiber width (px)",
    )
    type_into(qtbot, form.editors["fiber_width"], "5")
    type_into(qtbot, form.editors["pixel_size"], "0.2")
    settle()
    assert form.titles["fiber_width"].text() == "Fiber width (µm)" and "fiber width (5)" in window.banner.text()


def test_choosing_a_volume_in_another_unit_does_not_question_its_own_z_step(opened, drop, settle, tmp_path):
    state = opened.state
    state.change_settings(z_step=3)
    tifffile.imwrite(tmp_path / "plain.tif", np.eye(32, dtype=np.uint8))
    drop([tmp_path / "plain.tif"])
    settle()
    state.select_volume(state.project.volumes[0].id)
    settle()
    assert not opened.banner.isVisible()


@pytest.mark.parametrize("text", ["wide", "-1", "nan", "1,234"])
def test_a_wrong_or_ambiguous_number_changes_nothing_and_says_so(opened, qtbot, text):
    form = opened.workspace.settings.form
    type_into(qtbot, form.editors["fiber_width"], text)
    assert form.problem.isVisible() and "Fiber width was not changed" in form.problem.text()
    assert opened.state.recipe.fiber_width is None


def test_a_number_still_being_typed_counts_when_analyse_is_clicked(opened, qtbot, settle):
    editor = opened.workspace.settings.form.editors["pixel_size"]
    editor.setFocus()
    qtbot.keyClicks(editor, "2")
    qtbot.mouseClick(opened.workspace.settings.analyse_button, LEFT)
    settle()
    assert opened.state.analysis.network.frame.voxel[2] == 2


def test_export_options_are_used_and_remembered(analysed, settle, tmp_path, monkeypatch):
    options = ExportOptions(analysed, analysed.state)
    options.dialect.setCurrentIndex(1)
    options.kinds["xlsx"].click()
    options.accept()
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path / "out")
    analysed.menus.actions["Export Results"].trigger()
    settle()
    record = json.loads((tmp_path / "out" / "bars µ" / "run.json").read_bytes())
    assert (record["dialect"], record["kinds"]) == ("semicolon", ["xlsx"])
    assert (plan_of(analysed.state.project).dialect, plan_of(analysed.state.project).kinds) == ("semicolon", ("xlsx",))


def test_loaded_settings_leave_a_volume_its_calibration(opened, settle, tmp_path, monkeypatch):
    for dialog in ("open_file", "save_file"):
        monkeypatch.setattr(dialogs, dialog, lambda *_: tmp_path / "recipe.json")
    state, actions = opened.state, opened.menus.actions
    state.change_settings(threshold=0.8)
    actions["Save Settings"].trigger()
    state.change_settings(pixel_size=0.1)
    actions["Default Settings"].trigger()
    assert state.recipe.threshold != 0.8
    actions["Load Settings"].trigger()
    settle()
    assert (state.recipe.threshold, state.recipe.pixel_size) == (0.8, 0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_the_command_says_so(monkeypatch, capsys):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert run([]) == 1 and "no display" in capsys.readouterr().err


def test_bad_files_are_named_and_the_good_one_opens(window, drop, settle, bars):
    cut, text = bars.with_name("cut.tif"), bars.with_name("<b>notes.txt")
    cut.write_bytes(bars.read_bytes()[:30_000])
    drop([cut, text, bars])
    settle()
    assert [entry.name for entry in window.state.project.volumes] == [bars.name] and window.state.volume
    assert "cut.tif" in window.banner.text() and "<b>notes.txt" in window.banner.text()


def test_jobs_run_in_order_on_one_thread_and_each_ends_once(window, settle, qtbot):
    def fail(_):
        raise InputError("a.tif: broken.")

    jobs, ends = window.state.jobs, []
    for work in (until_cancelled, fail, lambda _: threading.get_ident(), lambda _: threading.get_ident()):
        jobs.submit("Job", work, ends.append, ends.append, lambda: ends.append("cancelled"))
    qtbot.waitUntil(lambda: "Waiting" in window.job_bar.text.text())
    assert "3 waiting" in window.job_bar.text.text() and window.job_bar.bar.value() == 500
    qtbot.mouseClick(window.job_bar.cancel_button, LEFT)
    settle()
    assert ends[:2] == ["cancelled", "a.tif: broken."] and ends[2] == ends[3] != threading.get_ident()
    assert window.banner.text() == "a.tif: broken." and window.job_bar.text.text() == "Ready"


def test_closing_during_a_job_asks_and_then_stops_it(window, answers):
    job = window.state.jobs.submit("Job", until_cancelled)
    answers.append("Keep running")
    assert not window.close() and not job.cancelled
    answers.append("Stop")
    assert window.close() and job.cancelled and not window.state.jobs.busy


def test_the_manual_opens_at_the_page_for_beginners(window, qtbot):
    window.menus.actions["Manual"].trigger()
    manual = window.findChild(Manual)
    assert manual.isVisible() and "Drop the folder" in manual.text.toPlainText() and manual.contents.count() > 1
    manual.text.setSource(QUrl("definitions.md"))
    assert manual.contents.currentItem().text() == "Definitions"


def test_looking_at_a_volume_loads_no_torch(bars):
    script = """
import sys
from pathlib import Path
from PySide6.QtWidgets import QApplication
from fiberstudio.gui.app import build_window
app = QApplication([])
window = build_window()
assert {"pyqtgraph", "polars", "scipy", "torch"} & set(sys.modules) == {"polars"}
window.open_paths([Path(sys.argv[1])])
window.viewer.image.painted.connect(lambda: app.exit())
window.state.said.connect(lambda _: app.exit(1))
window.show()
failed = app.exec()
window.shutdown()
assert not failed and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, bars], check=True, timeout=120)


@pytest.mark.parametrize(("name", "channel"), [("imaris/PtK2Cell.ims", 2), ("cardiac/tissue.tif", 1)])
def test_real_files_go_from_drop_to_csv(real_data, window, drop, settle, qtbot, tmp_path, monkeypatch, name, channel):
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    drop([real_data / name])
    settle()
    assert window.viewer.channel + 1 == channel
    for button in (window.workspace.settings.analyse_button, window.workspace.results.export_button):
        qtbot.mouseClick(button, LEFT)
        settle()
    assert pl.read_csv(tmp_path / "summary.csv")["fiber_count"][0] == len(window.state.analysis.fibers) > 10
