import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage, QPainter
from PySide6.QtTest import QTest

from fiberstudio.core.progress import SILENT
from fiberstudio.core.volume import ArrayVolume
from fiberstudio.gui import theme
from fiberstudio.gui.viewer.block import Block
from fiberstudio.gui.viewer.channel_bar import ChannelBar
from fiberstudio.gui.viewer.composite import Composite, Tone, blend
from fiberstudio.gui.viewer.view import PlaneReader
from fiberstudio.workflows.viewing.profile import fiber_profile
from tests.gui.test_muscle import FRAME, muscle


@pytest.fixture
def stained(window, drop, settle, tmp_path):
    """A bar in red, a ramp along x in blue, and a patch in green."""
    voxels = np.zeros((2, 3, 60, 100), np.uint8)
    voxels[:, 0, 29:32, 10:90], voxels[:, 1], voxels[:, 2, 20:40, 40:60] = 200, 2 * np.arange(100), 90
    channels = {"Name": ["actinin", "DAPI", "actin"], "Color": [-16776961, 65535, 16711935]}
    tifffile.imwrite(tmp_path / "three.ome.tif", voxels, metadata={"axes": "ZCYX", "Channel": channels})
    window.state.change_settings(from_mask=True)
    drop([tmp_path / "three.ome.tif"])
    settle()
    window.state.change_settings(channel=1)
    settle()
    return window


def test_blending_adds_the_channels_lights():
    planes = np.random.default_rng(0).uniform(-20, 300, (3, 7, 9))
    planes[0, 0, 0] = np.nan
    tones = [Tone((0, 255), (255, 0, 0)), Tone((50, 100), (200, 100, 0)), Tone((-10, 400), (0, 30, 255))]
    lights = [
        np.nan_to_num((plane - low) / (high - low)).clip(0, 1)[..., None] * color
        for plane, ((low, high), color) in zip(planes, tones, strict=True)
    ]
    np.testing.assert_allclose(blend(list(planes), tones)[..., :3], np.minimum(sum(lights), 255), atol=3)


def test_each_channel_has_the_files_colour_and_its_own_switch_and_contrast(stained, mouse, settle):
    bar, surface = stained.viewer.controls.channels, mouse.canvas.viewport()

    def seen(y, x):
        settle()
        return surface.grab().toImage().pixelColor(mouse.at(y, x)).getRgb()[:3]

    assert seen(30, 50) == pytest.approx((255, 255, 128), abs=4) and seen(10, 25) == pytest.approx((0, 0, 64), abs=4)
    QTest.mouseMove(surface, mouse.at(30, 50))
    assert mouse.canvas.readout.endswith("200 · 100 · 90")
    mouse.drag_on(bar.bars[2], QPoint(bar.bars[2].width() // 2 + 9, 9), QPoint(bar.bars[2].width(), 9))
    assert seen(30, 50) == pytest.approx((255, 170, 128), abs=4)
    bar.switches[0].click()
    assert seen(30, 50) == pytest.approx((0, 170, 128), abs=4) and stained.workspace.layers.use_button.isVisible()
    for channel in (2, 1):
        bar.switches[channel].click()
    assert bar.shown == [1] and seen(30, 50) == pytest.approx((128, 128, 128), abs=4)


def test_a_click_on_a_fiber_plots_it_in_all_channels(stained, mouse, settle):
    stained.commands.analyse()
    settle()
    panel = stained.workspace.profile
    assert not panel.isVisible()
    mouse.click(30, 50)
    bar, ramp, patch = panel.profile.values
    x = stained.state.analysis.network.points[[0, -1], 2]
    assert panel.isVisible() and "DAPI" in panel.key.text() and np.median(bar) == 200
    assert ramp[[0, -1]] == pytest.approx(2 * x, abs=0.01) and patch.sum() == pytest.approx(20 * 90, rel=0.03)
    mouse.click(5, 50)
    assert not panel.isVisible()


def test_a_profile_has_its_stripes_where_the_image_has():
    voxels = np.broadcast_to(np.cos((np.arange(200) - 20) * np.pi / 4), FRAME.shape)
    profile = fiber_profile(ArrayVolume(voxels), muscle(), 1)
    assert np.unique(profile.stripes.round(2)) == pytest.approx(np.arange(0, 61, 4), abs=0.01)
    assert np.interp(profile.stripes, profile.distances, profile.values[0]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("axes", [[(0, 1), (0, 2), (2, 0)], [(0, 5), (0.3, 0.2), (2, 0)], [(0, 5), (2, 0), (0.1, 0.3)]])
def test_the_3d_image_shows_a_spot_where_it_lies_from_every_side(qapp, axes):
    voxels = np.zeros((9, 60, 80), np.uint8)
    voxels[6, 40:43, 25:28] = 255
    box = slice(0, 9), slice(10, 60), slice(5, 70)
    block = Block.read(Composite((PlaneReader(ArrayVolume(voxels)),)), [Tone((0, 255))], box, SILENT)
    picture, to_screen = QImage(200, 200, QImage.Format.Format_RGB32), np.array([*axes, (4, 4)], float)
    picture.fill(0)
    block.paint(painter := QPainter(picture), to_screen)
    painter.end()
    light = np.array(picture.constBits()).reshape(200, 200, 4)[..., 0]
    middle = np.average(np.indices(light.shape).reshape(2, -1), 1, light.ravel())[::-1] + 0.5
    assert middle == pytest.approx(np.array([6, 41, 26, 1]) @ to_screen, abs=0.7)


@pytest.mark.parametrize("width", [400, 500, 900])
def test_each_contrast_bar_is_whole_however_narrow_the_window(width, qtbot):
    theme.apply("dark")
    qtbot.addWidget(channels := ChannelBar())
    channels._build(("alpha-actinin AF488", "DAPI", "Vimentin AF647"))
    channels.setFixedWidth(width)
    channels.show()
    qtbot.waitExposed(channels)
    qtbot.waitUntil(lambda: all(bar.visibleRegion().boundingRect() == bar.rect() for bar in channels.bars))
    assert (channels.bars[0].parentWidget().y() == channels.bars[2].parentWidget().y()) == (width == 900)
