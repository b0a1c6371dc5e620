import json

import numpy as np
import polars as pl
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from roifile import ROI_TYPE, ImagejRoi

from fiberstudio.gui import dialogs
from fiberstudio.gui.table import TableView
from tests.drawn import box

Key, LEFT = Qt.Key, Qt.MouseButton.LeftButton
CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def lengths(window):
    return sorted(window.state.analysis.fibers["length_um"])


def selected_y(window):
    return sorted(window.state.analysis.fibers["y_px"].gather(window.state.selection).round())


def click_header(table, column):
    header = table.horizontalHeader()
    QTest.mouseClick(header.viewport(), LEFT, pos=QPoint(header.sectionViewportPosition(column) + 20, 8))


def test_viewer_and_sorted_table_share_the_selection(analysed, mouse, settle):
    table = analysed.show_side_panel("fibers").table
    settle()
    click_header(table, 1)
    QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(0, 1)).center())
    assert selected_y(analysed) == [20]
    assert analysed.viewer.canvas.box.viewRect().center().toTuple() == pytest.approx((39.5, 20), abs=1)
    mouse.key(Key.Key_F)
    mouse.click(80.5, 100)
    assert selected_y(analysed) == [80] and [index.row() for index in table.selectionModel().selectedRows()] == [3]
    mouse.click(50, 50, SHIFT)
    assert selected_y(analysed) == [50, 80]
    mouse.click(100, 50)
    assert not table.selectionModel().hasSelection()


def test_a_range_of_the_histogram_selects_those_fibers(analysed, mouse):
    plot = analysed.workspace.results.figures.histogram
    ends = (plot.getViewBox().mapViewToScene(QPointF(length, 0.5)).toPoint() for length in (30, 54))
    mouse.drag_on(plot.viewport(), *ends)
    chosen = analysed.state.analysis.fibers["length_um"].gather(analysed.state.selection)
    assert sorted(chosen) == pytest.approx([40, 50], abs=2)
    np.testing.assert_array_equal(analysed.viewer.fibers.look.selection, analysed.state.selection)
    mouse.key(Key.Key_Delete)
    assert lengths(analysed) == pytest.approx([20, 60], abs=2)


def test_a_million_rows_sort_and_select(qtbot):
    table, values = TableView(), np.random.default_rng(0).permutation(1_000_000)
    qtbot.addWidget(table)
    table.set_table(pl.DataFrame({"value": values}))
    table.show()
    click_header(table, 0)
    assert [table.model().index(row, 0).data() for row in (0, 999_999)] == ["0", "999999"]
    table.choose_rows(np.flatnonzero(values % 2))
    table.grab()
    with qtbot.waitSignal(table.rows_chosen) as chosen:
        QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(5, 0)).center())
    assert values[chosen.args[0]].tolist() == [5]
    QTest.keyClick(table, Key.Key_C, CONTROL)
    assert QApplication.clipboard().text() == "value\n5\n"


def test_corrections_change_the_numbers_undo_and_are_exported(analysed, mouse, settle, tmp_path, monkeypatch, answers):
    found = lengths(analysed)
    mouse.key(Key.Key_E)
    mouse.click(20, 40)
    assert lengths(analysed) == found[1:]
    mouse.key(Key.Key_S)
    mouse.click(80, 60)
    assert lengths(analysed) == pytest.approx([20, 40, 40, 50], abs=2)
    mouse.key(Key.Key_J)
    mouse.click(80, 30)
    mouse.click(80, 100)
    assert lengths(analysed) == pytest.approx(found[1:], abs=0.01)
    mouse.key(Key.Key_D)
    mouse.click(35, 130)
    mouse.double_click(35, 190)
    assert lengths(analysed)[0] == pytest.approx(30, abs=0.3) and analysed.state.analysis.summary["crossing_count"] == 1
    assert analysed.workspace.results.figures.headlines["junction_count"][0].text() == "1"
    corrected = lengths(analysed)
    for _ in range(4):
        mouse.key(Key.Key_Z, CONTROL)
    assert lengths(analysed) == found
    for _ in range(4):
        mouse.key(Key.Key_Z, CONTROL | SHIFT)
    assert lengths(analysed) == corrected

    answers.append("Cancel")
    analysed.workspace.settings.analyse_button.click()
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    analysed.workspace.results.export_button.click()
    settle()
    edits = json.loads((tmp_path / "bars µ" / "run.json").read_bytes())["edits"]
    assert [edit["action"] for edit in edits] == ["delete", "split", "join", "draw"]
    assert sorted(pl.read_csv(tmp_path / "bars µ" / "fibers.csv")["length_um"]) == pytest.approx(corrected)


def test_undo_on_another_page_leaves_the_corrections_alone(analysed, settle):
    analysed.state.select([0])
    analysed.workspace.toolbox.delete_selected()
    for page, fibers in ("study", 3), ("image", 4):
        analysed.show_page(page)
        analysed.menus.actions["Undo"].trigger()
        settle()
        assert len(analysed.state.analysis.fibers) == fibers


def test_a_dropped_fiji_region_is_applied(analysed, drop, settle, tmp_path):
    ImagejRoi(roitype=ROI_TYPE.RECT, top=35, left=5, bottom=100, right=150).tofile(tmp_path / "middle.roi")
    drop([tmp_path / "middle.roi"])
    settle()
    assert lengths(analysed) == pytest.approx([40, 60], abs=2)


def test_regions_and_axis_apply_at_once_without_tracing_again(analysed, mouse):
    state, token = analysed.state, analysed.state.entry.result.token
    mouse.key(Key.Key_I)
    for corner in ((35, 5), (35, 150), (100, 150)):
        mouse.click(*corner)
    mouse.double_click(100, 5)
    assert lengths(analysed) == pytest.approx([40, 60], abs=2)
    mouse.key(Key.Key_X)
    mouse.drag((70, 60), (70, 100), (90, 100), (90, 60), (72, 60))
    assert lengths(analysed) == pytest.approx([20, 20, 40], abs=2)
    mouse.key(Key.Key_T)
    mouse.click(100, 40)
    mouse.click(40, 100)
    summary = state.analysis.summary
    assert (summary["axis_angle_deg"], summary["mean_angle_to_axis_deg"]) == pytest.approx((45, -45), abs=0.5)
    assert state.entry.result.token == token and not state.project.is_stale(state.entry.id)
    mouse.key(Key.Key_E)
    mouse.click(80, 120)
    assert lengths(analysed) == pytest.approx([40], abs=2)
    mouse.click(35, 100)
    assert [region.exclude for region in state.recipe.regions] == [True]
    for _ in range(5):
        mouse.key(Key.Key_Z, CONTROL)
    assert not state.recipe.regions and state.recipe.axis_angle is None and len(lengths(analysed)) == 4


def test_a_region_is_named_by_a_click_inside_it(analysed, mouse, monkeypatch):
    monkeypatch.setattr(dialogs, "ask_text", lambda *_: "centre")
    analysed.state.change_settings(regions=[box(0, 0, 119, 199), box(40, 40, 90, 120)])
    mouse.key(Qt.Key.Key_N)
    mouse.click(60, 60)
    assert [region.name for region in analysed.state.recipe.regions] == ["", "centre"]
