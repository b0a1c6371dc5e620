import json
import shutil

import numpy as np
import polars as pl
import pytest
import tifffile
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence

from fiberstudio.gui import dialogs
from fiberstudio.lightfield.calibration import load_calibration
from fiberstudio.lightfield.settings import LightFieldSettings
from fiberstudio.project.captures import calibration_of
from fiberstudio.project.store import Project
from fiberstudio.workflows.lightfield import projects
from fiberstudio.workflows.lightfield.captures import find_lenslets, read_frame, save_lenslets
from fiberstudio.workflows.lightfield.results import objects_table, trace_fibers
from fiberstudio.workflows.lightfield.scenes import save_scene, scene_and_camera, simulate_scene
from tests.stained import myofibrils


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    settings = {"kind": "fibers", "shape": (1, 64, 64), "radius": 2, "inset": True, "background": 0.1}
    save_scene(simulate_scene(*scene_and_camera(settings), "hex7", "-4:4:0.5"), folder)
    return folder


@pytest.fixture
def page(window):
    return window.show_page("lightfield")


def choose(choice, text):
    choice.setCurrentIndex(choice.findText(text))


def test_a_dropped_frame_is_recognised_and_offered(window, drop, settle, scene):
    messages = []
    window.state.said.connect(messages.append)
    drop([scene / "frame.tif"])
    settle()
    next(message for message in messages if "light-field frame" in message.text).action[1]()
    settle()
    assert window.page_buttons["lightfield"].isChecked()
    assert len(window.show_page("lightfield").session.lenslets.calibration.centers_px) == 7


@pytest.mark.parametrize("pattern", [myofibrils(), myofibrils((128, 128), 12), np.indices((160, 160))[1] % 32 < 3])
def test_even_stripes_are_not_offered_as_a_light_field(window, drop, settle, tmp_path, pattern):
    frames = np.random.default_rng(0).poisson(10 + 200 * pattern, (3, *pattern.shape)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "movie.tif", frames, imagej=True, metadata={"axes": "TYX"})
    drop([tmp_path / "movie.tif"])
    settle()
    assert window.state.volume and "light-field" not in window.banner.text()


def test_the_grid_is_adjusted_saved_and_reused(page, drop, settle, scene, tmp_path):
    drop([scene / "frame.tif", scene / "white.tif"])
    settle()
    session, boxes = page.session, page.capture_panel.grid.boxes
    assert session.capture.name == "frame"
    assert session.lenslets.white is not None
    middle = session.lenslets.calibration.middle
    tool = page.display.viewer.canvas.tool
    tool.drag((0, 50, 50), "start")
    tool.drag((0, 52, 49), "end")
    assert boxes["Centre y (px)"].value() == pytest.approx(middle[0] + 2, abs=1e-2)
    boxes["Pitch (px)"].setValue(65)
    tool.double_click((0, *session.lenslets.calibration.centers_px[0]))
    session.save_calibration(tmp_path / "grid.json")
    drop([scene / "frame.tif"])
    settle()
    saved = load_calibration(tmp_path / "grid.json")
    assert (saved.pitch_px, len(saved.centers_px)) == (65, 6)
    assert session.lenslets.calibration.centers_px == saved.centers_px


def test_from_views_to_objects_and_fibers(window, page, drop, settle, scene, tmp_path, qtbot, monkeypatch):
    drop([scene / "views.tif"])
    settle()
    form, display = page.capture_panel.form, page.display
    assert form.editors["disparity"].placeholderText().count(":") == 2
    qtbot.keyClicks(form.editors["disparity"], "-4:4:0.5")
    qtbot.keyClick(form.editors["disparity"], Qt.Key.Key_Return)
    choose(form.editors["route"], "Planes")
    page.capture_panel.segment.click()
    settle()
    result = page.session.result
    assert page.objects.table.model().rowCount() == len(result.objects) > 0
    choose(display.layer, "Network H")
    assert np.array_equal(display.viewer.layers["result"].reader.volume.read(), result.networks["h"])

    shapes = {}
    for index in range(display.look.count()):
        display.look.setCurrentIndex(index)
        settle()
        shapes[display.look.currentText()] = display.viewer.volume.shape
    assert shapes["Deconvolved"] == shapes["Focal stack"] == (17, 64, 64)
    assert shapes["Epipolar, horizontal"] == (64, 11, 64)
    assert shapes["Dense views"][0] > 60
    assert display.viewer.volume.read((slice(3, 4), slice(None), slice(None))).max() > 0.3

    page.objects.table.selectRow(0)
    settle()
    assert display.look.currentText() == "Focal stack"
    assert page.objects.stale.isHidden()
    choose(form.editors["route"], "Volume")
    assert not page.objects.stale.isHidden()

    # This also compiles the tracer, for which a busy computer can need longer than `settle` waits.
    expected = trace_fibers(result).summary
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    page.objects.trace.click()
    settle()
    assert pl.read_csv(tmp_path / "views light field" / "objects.csv").height == len(result.objects)
    assert window.page_buttons["image"].isChecked()
    traced = window.state.analysis.summary
    assert traced["fiber_count"] == expected["fiber_count"] > 0
    window.state.analyse()
    settle()
    assert window.state.analysis.summary == traced


@pytest.fixture
def segmented(page, drop, settle, scene, tmp_path):
    shutil.copy(scene / "frame.tif", tmp_path)
    drop([tmp_path / "frame.tif", scene / "white.tif"])
    settle()
    page.session.change_settings(disparity="-4:4:0.5", pixel_size=0.5, depth_scale=2)
    page.capture_panel.segment.click()
    settle()
    return page


def test_the_objects_show_every_column_and_fit_a_small_screen(segmented, window, settle):
    table = segmented.objects.table
    assert table.horizontalHeader().length() <= table.viewport().width()
    window.resize(960, 540)
    settle()
    assert window.page_area.horizontalScrollBar().maximum() == 0


def test_objects_are_chosen_corrected_and_thresholded(segmented, settle, qtbot):
    session, display, objects = segmented.session, segmented.display, segmented.objects
    viewer, before = display.viewer, session.result
    viewer.sections_button.click()
    largest = before.objects.volumes.argmax()
    disparity, y, x = before.objects.anchors[largest]
    viewer.canvas.tool.click((2 * disparity + 8, y, x), Qt.KeyboardModifier.NoModifier)
    viewer.move_crosshair(y, x)
    settle()
    assert np.array_equal(viewer.layers["chosen"].reader.volume.read(), before.labels == largest + 1)
    for section, axis, at in zip(
        viewer.sections, (0, 1), np.array([0, y, x, 1]) @ viewer.canvas.to_screen(), strict=True
    ):
        depth = (2 * disparity + 8.5) / 17 * (section.width() if axis else section.height())
        color = section.grab().toImage().pixelColor(*(int(value) for value in ((depth, at) if axis else (at, depth))))
        assert color.blue() > color.red() + 40

    objects.split.click()
    settle()
    assert len(session.result.objects) == len(before.objects) + 1
    objects.table.selectRow(0)
    objects.table.setFocus()
    qtbot.keyClick(objects.table, Qt.Key.Key_Delete)
    settle()
    assert len(session.result.objects) == len(before.objects)
    assert session.result.mask.sum() < before.mask.sum()
    objects.undo.click()
    qtbot.keySequence(objects.table, QKeySequence.StandardKey.Undo)
    assert not session.entry.edits
    objects.threshold.setValue(70)
    settle()
    assert 0 < session.result.mask.sum() <= np.sum(before.probability > 178) < before.mask.sum()
    assert objects.stale.isHidden()


def test_captures_are_saved_relinked_and_reopened(window, segmented, drop, settle, scene, tmp_path, monkeypatch):
    session, state = segmented.session, window.state
    segmented.objects.table.selectRow(0)
    segmented.objects.split.click()
    settle()
    first, table = session.entry.id, objects_table(session.result)
    session.save(tmp_path / "result")
    drop([scene / "views.tif"])
    settle()
    assert session.result is None
    assert json.loads((tmp_path / "result" / "run.json").read_text())["white_frame"]["path"].endswith("white.tif")

    state.project.save(tmp_path / "lab.fiberproj")
    state.set_project(Project.new())
    (tmp_path / "moved").mkdir()
    (tmp_path / "frame.tif").rename(tmp_path / "moved" / "renamed.tif")
    window.commands.open_project(tmp_path / "lab.fiberproj")
    settle()
    assert window.page_buttons["lightfield"].isChecked()
    assert (session.entry.id, session.capture, len(state.project.captures)) == (first, None, 2)
    assert objects_table(session.result).equals(table)
    assert session.lenslets.white is not None
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path / "moved")
    assert segmented.capture_panel.find_missing.isVisibleTo(segmented.capture_panel)
    window.menus.actions["Find Missing Files"].trigger()
    settle()
    assert session.capture.planes.shape[0] == 1
    assert segmented.objects.stale.isHidden()

    session.save_all(tmp_path / "all", fibers=False)
    settle()
    assert pl.read_csv(tmp_path / "all" / "summary.csv")["object_count"][0] == len(table)
    segmented.capture_panel.grid.boxes["Pitch (px)"].setValue(65)
    assert "Lenslet grid" in segmented.objects.stale.text()
    state.project.close(keep_unsaved=True)
    with Project.open(tmp_path / "lab.fiberproj") as recovered:
        assert all(entry.result for entry in recovered.captures)

    state.set_project(Project.new())
    drop([tmp_path / "result"])
    settle()
    assert objects_table(session.result).equals(table)
    assert segmented.objects.stale.isHidden()


def test_two_microscopes_keep_their_own_scales(page, drop, settle, scene, tmp_path):
    session = page.session

    def scales():
        results = (projects.measure_entry(session.project, entry) for entry in session.project.captures)
        return [tuple(result.run.scale) for result in results]

    lenslets = find_lenslets(read_frame(scene / "white.tif"), "white")
    save_lenslets(lenslets.with_optics(LightFieldSettings(pixel_size=0.5, depth_scale=2)), tmp_path / "grid.json")
    drop([scene / "views.tif"])
    settle()
    session.change_settings(pixel_size=3, depth_scale=12)
    drop([scene / "frame.tif", tmp_path / "grid.json"])
    settle()
    session.segment(session.project.captures)
    settle()
    assert scales() == [(3, 12), (0.5, 2)]
    assert page.capture_panel.overruled.isHidden()

    tifffile.imwrite(tmp_path / "third.tif", tifffile.imread(scene / "views.tif") + 1)
    drop([tmp_path / "third.tif"])
    settle()
    session.change_settings(pixel_size=1, depth_scale=7)
    session.segment([session.entry])
    settle()
    assert scales() == [(3, 12), (0.5, 2), (1, 7)]

    session.show(session.project.captures[1].id)
    session.change_settings(depth_scale=2.5)
    settle()
    assert scales() == [(3, 12), (0.5, 2.5), (1, 7)]
    assert not page.capture_panel.overruled.isHidden()


def test_a_white_frame_is_no_capture_and_leaves_the_scale(page, drop, settle, scene, tmp_path):
    session, white = page.session, read_frame(scene / "white.tif")
    lenslets = find_lenslets(white, "white").with_optics(LightFieldSettings(pixel_size=0.5, depth_scale=2))
    save_lenslets(lenslets, tmp_path / "grid.json")
    drop([scene / "frame.tif", scene / "white.tif", tmp_path / "grid.json", tmp_path / "grid.white.tif"])
    settle()
    assert [entry.name for entry in session.project.captures] == ["frame"]

    tifffile.imwrite(tmp_path / "new white.tif", 2 * white)
    drop([tmp_path / "new white.tif"])
    settle()
    assert np.array_equal(session.lenslets.white, 2 * white)
    tifffile.imwrite(tmp_path / "later.tif", tifffile.imread(scene / "frame.tif") + 1)
    drop([tmp_path / "later.tif"])
    settle()
    scales = [calibration_of(entry.grid).optics.scales() for entry in session.project.captures]
    assert scales == [(0.5, 2)] * 2

    save_lenslets(lenslets.with_optics(LightFieldSettings(depth_scale=3)), tmp_path / "other.json")
    drop([tmp_path / "other.json"])
    settle()
    assert session.lenslets.calibration.optics.scales() == (0.5, 3)


def test_a_folder_dropped_on_the_page_is_taken_as_views(page, drop, settle, scene, tmp_path):
    for number, view in enumerate(tifffile.imread(scene / "views.tif")):
        tifffile.imwrite(tmp_path / f"view{number}.tif", view)
    drop([tmp_path])
    settle()
    assert page.session.capture.planes.shape == (7, 64, 64)


def test_seven_frames_in_a_folder_are_not_taken_as_views(page, drop, settle, scene, tmp_path):
    for number in range(7):
        shutil.copy(scene / "frame.tif", tmp_path / f"frame{number}.tif")
    shutil.copy(scene / "white.tif", tmp_path / "calibration.tif")
    drop([tmp_path])
    settle()
    captures = page.session.project.captures
    assert [entry.name for entry in captures] == [f"frame{number}" for number in range(7)]
    assert all(entry.grid.white for entry in captures)


def test_captures_of_one_name_are_told_apart_and_count_as_two_tissues(page, drop, settle, scene, tmp_path):
    session = page.session
    for fish, group in enumerate(["wt", "wt", "ko"]):
        (tmp_path / f"fish{fish}").mkdir()
        tifffile.imwrite(tmp_path / f"fish{fish}" / "views.tif", tifffile.imread(scene / "views.tif") + fish)
        drop([tmp_path / f"fish{fish}" / "views.tif"])
        settle()
        session.set_group(group)
    assert [entry.name for entry in session.project.captures] == ["views", "views in fish1", "views in fish2"]
    session.save_all(tmp_path / "all", fibers=False)
    settle()
    assert pl.read_csv(tmp_path / "all" / "tissues.csv")["group"].to_list().count("wt") == 2


def test_a_file_that_is_no_light_field_is_explained(window, page, drop, settle, tmp_path):
    tifffile.imwrite(tmp_path / "plain.tif", np.zeros((80, 80), np.uint8))
    drop([tmp_path / "plain.tif"])
    settle()
    assert "no grid of views" in window.banner.text()
    assert not page.capture_panel.segment.isEnabled()
