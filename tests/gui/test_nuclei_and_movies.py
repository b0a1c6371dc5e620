import random
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from fiberstudio.core.frame import Frame
from fiberstudio.core.nuclei import Nuclei, runs_of
from fiberstudio.gui.viewer.nucleus_marks import outline_of, rows_in_view
from tests.stained import ellipsoid, photographed, write_channels

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier


def test_a_nucleus_is_outlined_and_found_on_the_slice_as_it_was_recorded():
    runs = runs_of(np.argwhere(np.pad(np.ones((1, 3, 5)), ((1, 0), (10, 0), (20, 0)))))
    nuclei = replace(Nuclei((1, 2, 2)), runs=runs, offsets=np.array([0, 3]))
    edges = outline_of(runs, nuclei.step)
    assert np.array([edges.min((0, 1)), edges.max((0, 1))])[:, 1:].tolist() == [[19.5, 39.5], [25.5, 49.5]]
    frame = Frame((2, 60, 80), planar=False, shifts=((0, 0), (0, 7)))
    for z, x, count in (1, 47, 1), (1, 56, 1), (1, 46, 0), (1, 57, 0), (0, 45, 0):
        assert len(rows_in_view(nuclei, frame, (slice(z, z + 1), slice(20, 21), slice(x, x + 1)))[0]) == count


def test_clicks_delete_and_add_nuclei_and_can_be_undone_after_reopening(window, drop, settle, mouse, tmp_path):
    labels, fibers, voxel = np.zeros((1, 120, 200), int), np.zeros((1, 120, 200)), (1, 0.5, 0.5)
    for number, x in enumerate((40, 100, 160), 1):
        box, mask = ellipsoid(labels.shape, voxel, (0, 40, x), (6, 4, 3))
        labels[box][mask] = number
    fibers[0, 99:102, 20:180] = 200
    state = window.state
    drop([write_channels(tmp_path / "a.ome.tif", {"actin": fibers, "DAPI": photographed(labels, voxel, 0)})])
    settle()
    window.commands.analyse()
    settle()
    window.viewer.controls.channels.show_alone(0)

    def places():
        return sorted(state.analysis.extra_tables["nuclei"]["x_px"].round(0) // 10)

    def is_outlined(y, x):
        settle()
        picture = mouse.canvas.viewport().grab().toImage()
        return any(picture.pixelColor(mouse.at(y + down, x)).green() > 170 for down in np.arange(4, 16, 0.25))

    found = places()
    window.workspace.layers.switches["tissue"].click()
    assert len(found) == 3 and is_outlined(40, 100) and not is_outlined(70, 65)
    mouse.key(Key.Key_U)
    mouse.click(42, 105)
    mouse.click(70, 65)
    assert places() == [found[0], 6, found[2]] and is_outlined(70, 65) and not is_outlined(40, 100)
    results = window.workspace.results
    assert results.figures.headlines["nucleus_count"][0].text() == "3" and "With 2 corrections" in results.notice.text()
    state.project.save(tmp_path / "a.fiberproj")
    window.commands.new_project()
    drop([tmp_path / "a.fiberproj"])
    settle()
    mouse.key(Key.Key_Z, CONTROL)
    assert places() == [found[0], found[2]]
    mouse.key(Key.Key_Z, CONTROL)
    assert places() == found and state.recipe.nucleus_edits is None


def test_a_movie_plays_with_each_time_points_fibers_beside_a_plot(window, drop, settle, mouse, qtbot, tmp_path):
    frames = np.zeros((4, 60, 120), np.uint8)
    for time, frame in enumerate(frames):
        frame[9 + 10 * time : 12 + 10 * time, 10 : 50 + 20 * time] = 200
    tifffile.imwrite(tmp_path / "m.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 0.05})
    window.state.change_settings(from_mask=True)
    drop([tmp_path / "m.tif"])
    settle()
    window.workspace.settings.form.editors["all_times"].click()
    window.commands.analyse()
    settle()
    viewer, times, seen = window.viewer, window.workspace.results.figures.times, []
    times.measure.setCurrentText("Total length")
    assert times.plot._curve.xData == pytest.approx([0, 0.05, 0.1, 0.15])
    assert times.plot._curve.yData == pytest.approx([40, 60, 80, 100], abs=3)
    viewer.view_changed.connect(lambda: seen.append((viewer.time, round(viewer.fibers.look.shown.middle[1]))))
    QTest.keyClick(viewer.canvas, Key.Key_P)
    qtbot.waitUntil(lambda: len(set(seen)) >= 4, timeout=60_000)
    assert set(seen) == {(0, 10), (1, 20), (2, 30), (3, 40)}
    place = times.plot.getViewBox().mapViewToScene(QPointF(0.1, 70)).toPoint()
    QTest.mouseClick(times.plot.viewport(), Qt.MouseButton.LeftButton, pos=place)
    settle()
    assert seen[-1] == (2, 30) and not viewer.controls.play_button.isChecked()
    mouse.click(30, 40)
    assert not len(window.state.selection) and not window.workspace.toolbox.buttons["draw"].isEnabled()


@pytest.mark.parametrize("seed", range(2))
def test_random_looking_at_a_movie_of_stacks_and_channels_raises_nothing(window, settle, bars, tmp_path, mouse, seed):
    voxels = np.zeros((3, 4, 2, 50, 70), np.uint8)
    voxels[:, 1, 0, 20:23, 10:60], voxels[1:, 2, 1, 5:45, 30:33] = 200, 90
    tifffile.imwrite(tmp_path / "m.tif", voxels, imagej=True, metadata={"axes": "TZCYX"})
    state, viewer, chance, errors = window.state, window.viewer, random.Random(seed), []
    state.said.connect(lambda message: message.kind == "error" and errors.append(message.text))
    state.change_settings(from_mask=True, all_times=True)
    state.add_volumes([tmp_path / "m.tif", bars], analyse=True)
    settle()
    bar, layers = viewer.controls.channels, window.workspace.layers
    acts = [
        lambda: QTest.keyClick(viewer.canvas, chance.choice([*map(Key, b"MO3AFZP EV+-"), Key.Key_Right, Key.Key_Left])),
        lambda: chance.choice(bar.switches).click(),
        lambda: viewer.controls.times.slider.setValue(chance.randrange(3)),
        lambda: chance.choice(list(layers.switches.values())).click(),
        lambda: layers.coloring.setCurrentIndex(chance.randrange(layers.coloring.count())),
        lambda: state.select_volume(chance.choice(state.project.volumes).id),
        lambda: QTest.mouseClick(viewer.canvas.viewport(), Qt.MouseButton.LeftButton, pos=mouse.at(21, 30)),
        lambda: window.show_side_panel(chance.choice(["results", "fibers", "spectrum"])),
        lambda: window.menus.actions["Undo"].trigger(),
    ]
    for _ in range(120):
        chance.choice([acts[0], acts[0], *acts])()
        QTest.qWait(chance.choice([0, 0, 10]))
    window.workspace.player.stop()
    settle()
    assert not errors and viewer.image.sharp.cut and len(viewer.image.source.readers) == len(bar.shown)
