from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from benchmarks.window_driver import darken
from fiberstudio.export.colors import angle_colors
from fiberstudio.gui import theme
from fiberstudio.gui.pictures import PrintSize, save_picture

Key = Qt.Key


def color_at(widget, position):
    return np.array(widget.grab().toImage().pixelColor(position).getRgb()[:3])


def scroll(widget, position, notches, modifiers=Qt.KeyboardModifier.NoModifier):
    place, turn = QPointF(position), QPoint(0, 120 * notches)
    event = QWheelEvent(
        place, place, QPoint(), turn, Qt.MouseButton.NoButton, modifiers, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(widget, event)


def test_each_voxel_is_drawn_and_read_out_where_it_is(opened, mouse, settle):
    viewer, surface = opened.viewer, opened.viewer.canvas.viewport()
    assert viewer.z == 1
    scroll(surface, mouse.at(19, 20), 10)
    settle()
    for y, x, value in ((19, 20, 200), (18.6, 19.6, 200), (18.4, 20, 0), (19, 19.4, 0)):
        assert (color_at(surface, mouse.at(y, x))[0] > 250) == bool(value)
        QTest.mouseMove(surface, mouse.at(y, x))
        assert viewer.canvas.readout.split() == ["x", str(round(x)), "y", str(round(y)), "value", str(value)]
    before = viewer.canvas.box.viewRect()
    mouse.drag((19, 20), (21, 25))
    assert (before.topLeft() - viewer.canvas.box.viewRect().topLeft()).toTuple() == pytest.approx((5, 2), abs=0.1)
    mouse.key(Key.Key_F)
    assert viewer.visible_box() == (slice(1, 2), slice(0, 120), slice(0, 200))


def test_slices_projection_and_sections(opened, mouse, settle):
    viewer, surface = opened.viewer, opened.viewer.canvas.viewport()
    mouse.key(Key.Key_Right)
    assert viewer.z == 2 and not color_at(surface, mouse.at(50, 60)).any()
    scroll(surface, QPoint(9, 9), -2, Qt.KeyboardModifier.ControlModifier)
    mouse.key(Key.Key_M)
    assert viewer.z == 0 and color_at(surface, mouse.at(50, 60)).all()
    mouse.key(Key.Key_O)
    mouse.click(50, 120)
    across, down = viewer.sections
    assert [color_at(across, QPoint(mouse.at(0, x).x(), 60))[0] > 200 for x in (60, 120, 160)] == [True, False, True]
    assert [color_at(down, QPoint(60, mouse.at(y, 0).y()))[0] > 200 for y in (20, 50, 80)] == [False, False, True]
    QTest.mouseClick(across, Qt.MouseButton.LeftButton, pos=QPoint(mouse.at(0, 30).x(), 100))
    assert viewer.z == 2 and viewer.crosshair[1:] == [50, 30]


def test_channel_time_and_contrast_change_the_display_only(window, drop, settle, tmp_path, mouse):
    voxels = np.arange(6).reshape(2, 3, 1, 1) * 1000 + np.arange(64) + np.zeros((64, 1))
    tifffile.imwrite(tmp_path / "tc.tif", voxels.astype(np.uint16), imagej=True, metadata={"axes": "TCYX"})
    window.state.change_settings(channel=1)
    drop([tmp_path / "tc.tif"])
    settle()
    viewer, controls = window.viewer, window.viewer.controls
    QTest.mouseDClick(controls.channels.switches[2], Qt.MouseButton.LeftButton, pos=QPoint(6, 9))
    settle()
    QTest.keyClick(controls.times.slider, Key.Key_Right)
    settle()
    assert viewer.image.values_at(3, 7) == ([5007], 1) and window.state.recipe.channel == 1
    controls.auto_button.click()
    low, high = viewer.image.levels
    assert (low, high) == pytest.approx((5000, 5063), abs=1)
    bar = controls.channels.bars[2]
    mouse.drag_on(bar, QPoint(bar.width() - 12, 9), QPoint(30, 9))
    assert viewer.image.levels[0] == low and viewer.image.levels[1] < high - 10
    window.workspace.layers.use_button.click()
    assert (window.state.recipe.channel, window.state.recipe.time) == (3, 2)


def test_numbers_and_layers_of_another_channel_or_time_do_not_pass_for_those_on_show(window, drop, settle, tmp_path):
    mask = np.zeros((2, 3, 2, 60, 80), np.uint8)
    mask[:, 1, :, 29:32, 10:70] = 200
    tifffile.imwrite(tmp_path / "two.tif", mask, imagej=True, metadata={"axes": "TZCYX"})
    window.state.change_settings(from_mask=True)
    drop([tmp_path / "two.tif"])
    settle()
    window.state.change_settings(channel=1)
    window.commands.analyse()
    window.workspace.layers.switches["filtered"].click()
    window.viewer.view3d_button.click()
    settle()
    viewer, notice = window.viewer, window.show_side_panel("fibers").notice
    assert not notice.isVisible() and viewer.layers["filtered"].reader
    viewer.controls.channels.show_alone(1)
    settle()
    assert notice.isVisible() and "not of the channel on show" in notice.text()
    assert not viewer.layers["filtered"].reader
    viewer.controls.channels.show_alone(0)
    viewer.controls.times.slider.setValue(1)
    settle()
    assert "time point 1" in notice.text() and "channel" not in notice.text() and not viewer.view3d._model.scene
    viewer.controls.times.slider.setValue(0)
    settle()
    assert not notice.isVisible() and viewer.layers["filtered"].reader and viewer.view3d._model.scene


def test_fibers_have_the_colour_of_their_angle_and_can_be_hidden(analysed, mouse, settle):
    surface = analysed.viewer.canvas.viewport()
    darken(analysed)

    def brightest_near(y, x):
        picture, middle = surface.grab().toImage(), mouse.at(y, x)
        colors = [picture.pixelColor(middle + QPoint(step, step)).getRgb()[:3] for step in range(-2, 3)]
        return np.array(max(colors, key=sum))

    for place, angle in (((50, 60), 0), ((60, 160), 90)):
        shown, wanted = brightest_near(*place), angle_colors(angle)
        assert shown / shown.max() == pytest.approx(wanted / wanted.max(), abs=0.15)
    analysed.workspace.layers.coloring.setCurrentText("by length")
    settle()
    assert (
        brightest_near(20, 40)[2] > brightest_near(20, 40)[0] and brightest_near(80, 60)[2] < brightest_near(80, 60)[0]
    )
    mouse.key(Key.Key_Space)
    assert not brightest_near(50, 60).any()


def test_the_3d_view_turns_and_every_view_saves_as_png_and_svg(analysed, mouse, tmp_path):
    viewer, figures = analysed.viewer, analysed.workspace.results.figures
    mouse.key(Key.Key_3)
    before = viewer.view3d.grab().toImage()
    mouse.drag_on(viewer.view3d, QPoint(100, 100), QPoint(180, 140))
    assert viewer.view3d.isVisible() and viewer.view3d.grab().toImage() != before
    for widget in (viewer.view3d, viewer.canvas, figures.histogram, figures.rose, figures.depth_plot):
        on_screen = widget.size()
        save_picture(widget, tmp_path / "a.png", PrintSize(width_mm=127, dpi=200))
        save_picture(widget, tmp_path / "a.svg")
        with Image.open(tmp_path / "a.png") as picture:
            assert picture.size == pytest.approx((1000, 1000 * widget.height() / widget.width()), abs=3)
            assert picture.info["dpi"] == pytest.approx((200, 200), abs=0.1)
            assert picture.getpixel((0, 0)) == (255, 255, 255) and widget.size() == on_screen
            assert np.ptp(np.asarray(picture.reduce(2)).astype(int), axis=2).max() > 60
        shapes = ElementTree.parse(tmp_path / "a.svg").iter()
        assert sum(shape.tag.endswith(("polyline", "path", "rect")) for shape in shapes) > 4


def test_dragging_a_ring_sets_the_cut_in_micrometres_and_filters_the_image(opened, mouse, settle):
    panel = opened.show_side_panel("spectrum")
    settle()
    rings, middle = panel.rings, panel.rings.rect().center()
    rim = rings.radius("high_cut")  # The finest period: two pixels of 0.5 um.
    QTest.mousePress(rings.viewport(), Qt.MouseButton.LeftButton, pos=middle + QPoint(5, 0))
    QTest.mouseMove(rings.viewport(), middle + QPoint(round(rim / 4), 0))
    settle()
    assert opened.viewer.image.sharp.image.min() < 0 and opened.state.recipe.low_cut is None
    QTest.mouseRelease(rings.viewport(), Qt.MouseButton.LeftButton)
    mouse.drag_on(rings.viewport(), middle + QPoint(0, round(rim)), middle + QPoint(0, round(rim / 2)))
    assert (opened.state.recipe.low_cut, opened.state.recipe.high_cut) == pytest.approx((4, 2), rel=0.06)
    mouse.drag_on(rings.viewport(), middle + QPoint(round(rim / 4), 0), middle)
    assert opened.state.recipe.low_cut is None
    opened.show_side_panel("results")
    settle()
    assert opened.viewer.image.sharp.image.max() == 200


def test_a_small_screen_gets_the_settings_as_a_tab(window, drop, settle, bars):
    window.resize(960, 540)
    window.state.change_settings(from_mask=True)
    drop([bars])
    settle()
    assert window.workspace.settings.analyse_button.isVisible()
    window.workspace.settings.analyse_button.click()
    settle()
    assert window.workspace.results.figures.isVisible() and window.size().toTuple() == (960, 540)
    window.state.select([0])
    table = window.show_side_panel("fibers").table
    settle()
    assert table.isVisible() and window.workspace.profile.isVisible() and window.size().toTuple() == (960, 540)


def test_the_window_fits_a_laptop_in_both_themes(analysed):
    for name, colors in (("Light", theme.LIGHT), ("Dark", theme.DARK)):
        analysed.menus.actions[name].trigger()
        assert color_at(analysed.workspace.results.figures.histogram, QPoint(1, 1)).tolist() == list(
            bytes.fromhex(colors.panel[1:])
        )
    for key in analysed.page_buttons:
        analysed.show_page(key)
        QApplication.processEvents()
        assert analysed.minimumSizeHint().width() <= 1366 and analysed.minimumSizeHint().height() <= 700


@pytest.mark.parametrize("pixels", [np.ones((1, 1)), np.full((2, 9, 7), np.nan), -np.eye(40), np.ones((1, 3000))])
def test_odd_images_show_without_an_error(window, drop, settle, tmp_path, pixels):
    tifffile.imwrite(tmp_path / "odd.tif", pixels.astype(np.float32), photometric="minisblack")
    drop([tmp_path / "odd.tif"])
    window.show_side_panel("spectrum")
    settle()
    window.viewer.sections_button.click()
    window.state.change_settings(low_cut=9)
    settle()
    window.grab()
    assert window.viewer.image.sharp.cut and not window.banner.text()
