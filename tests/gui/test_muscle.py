from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint

from benchmarks.window_driver import darken
from fiberstudio.core.frame import Frame
from fiberstudio.core.sarcomeres import Sarcomeres
from fiberstudio.export.colors import ramp_colors
from fiberstudio.gui.viewer.painting import STRIPE
from fiberstudio.gui.viewer.scene import FiberScene
from fiberstudio.gui.viewer.tissue_marks import TissueMarks
from fiberstudio.metrics.histograms import histogram_table
from fiberstudio.workflows.measure import measure
from tests.drawn import network_of, tracing_of

FRAME = Frame((3, 120, 200), (2.0, 0.5, 0.5), "um", planar=False)
PERIODS = {30: 6, 60: 8}
"""In pixels, of the fibers at these rows. The one at row 90 is smooth, and lies in a sheet."""


def muscle(unmeasurable=None, frame=FRAME):
    lines = [np.linspace((1, y, 20), (1, y, 140), 61) for y in (30, 60, 90)]
    network = replace(network_of(lines, frame), in_sheet=np.array([False, False, True]))
    image = np.zeros(frame.shape, np.float32)
    image[:, :, 170:] = np.nan
    rows = [
        (fiber, y, x, period)
        for fiber, (y, period) in enumerate(PERIODS.items(), 1)
        for x in np.arange(20 + period / 2, 140, period)
    ]
    ids, y, x, period = np.array(rows[::-1], np.float32).T
    middles, spans = np.column_stack([0 * y + 1, y, x]), np.column_stack([0 * y, 0 * y, period])
    sarcomeres = Sarcomeres(ids.astype(np.int32), middles, spans, period / 2, np.ones_like(spans))
    sarcomeres.regularity[:, 1] = 3 / sarcomeres.lengths
    tracing = tracing_of(network, image)
    run = tracing.run.model_copy(update={"unmeasurable": unmeasurable or {}})
    return measure(replace(tracing, sarcomeres=sarcomeres, run=run))


@pytest.fixture
def show(opened, settle):
    def put(result):
        darken(opened)
        opened.state.show_preview(result)
        settle()
        return opened.workspace.results.figures

    return put


def brightest(mouse, y, x, down=0):
    picture, middle = mouse.canvas.viewport().grab().toImage(), mouse.at(y, x) + QPoint(0, down)
    around = [picture.pixelColor(middle + QPoint(*step)).getRgb()[:3] for step in ((-1, -1), (0, 0), (1, 1))]
    return np.array(max(around, key=sum))


def test_sarcomeres_have_a_tile_a_histogram_a_profile_colours_and_marks(opened, show, mouse, settle):
    figures, layers = show(muscle()), opened.workspace.layers
    assert figures.headlines["sarcomere_length_U"][0].text() == "3 µm" and not figures.reason.isVisible()
    counts = figures.histogram._counts
    assert (counts[0], counts[-1], counts.sum()) == (20, 15, 35)
    figures.profile.setCurrentText("Sarcomere length")
    np.testing.assert_array_equal(figures.depth_plot._curve.yData, [np.nan, 3, np.nan])
    layers.coloring.setCurrentText("by sarcomere")
    settle()
    for y, share in ((30, 0), (60, 1)):
        shown, wanted = brightest(mouse, y, 50), ramp_colors(share, 0, 1)
        assert shown / shown.max() == pytest.approx(wanted / wanted.max(), abs=0.15)
    mouse.key(ord("Z"))
    assert [brightest(mouse, 60, x, down=4)[0] > STRIPE.red() / 2 for x in (60, 64, 68)] == [True, False, True]
    assert brightest(mouse, 100, 185)[2] > 60 and not brightest(mouse, 100, 160).any()


def test_only_the_stripes_in_view_are_found_and_only_lines_of_a_sheet_are_dashed():
    scene = FiberScene(muscle())
    corners = scene.slice_box((slice(1, 2), slice(50, 70), slice(60, 77)))
    places, _ = scene.stripes(corners, 1)
    assert set(places[:, 1]) == {60} and {60, 68, 76} <= set(places[:, 2]) <= {52, 60, 68, 76, 84}
    assert scene.stripes(corners, 3) is None
    strokes = scene.strokes(scene.slice_box((slice(0, 3), slice(0, 120), slice(0, 200))), 0, "angle")
    assert set(strokes.rows[strokes.gaps]) == {2} and strokes.gaps.sum() == 20


def test_the_outline_and_the_fill_are_drawn_on_the_slice_as_it_was_recorded():
    result = muscle(frame=replace(FRAME, shifts=((0, 0), (0, 0), (3, -5))))
    tissue = np.zeros(FRAME.shape, bool)
    tissue[:, 20:100, 10:150] = True
    for z, shift in ((0, (0, 0)), (2, (3, -5))):
        marks = TissueMarks.of(replace(result, tissue=tissue), z)
        extent = np.array([marks.edges.min((0, 1)), marks.edges.max((0, 1))])[:, 1:]
        assert extent - shift == pytest.approx(np.array([(19.5, 9.5), (99.5, 149.5)]))
        assert marks.corners[0, 1:] - shift == pytest.approx(-0.5) and marks.fill.sum() == 120 * 30


def test_empty_measures_show_their_reasons_in_the_window_and_the_overview(opened, show, settle, tmp_path):
    reasons = {"amount": "Too dim.", "brightness": "Saturated.", "sarcomeres": "Too fine."}
    result = replace(muscle(reasons), sarcomeres=Sarcomeres())
    figures = show(result)
    assert figures.reason.isVisible() and figures.reason.text() == "Too dim. Saturated. Too fine."
    for name in ("fiber_count", "total_length_U", "sarcomere_length_U"):
        value = figures.headlines[name][0]
        assert value.text() == "\N{EN DASH}" and "Too dim." in value.parent().toolTip()
    for choice in (figures.measures, figures.profile, opened.workspace.layers.coloring):
        for index in range(choice.count()):
            choice.setCurrentIndex(index)
    opened.show_side_panel("fibers")
    settle()
    assert not opened.banner.text()
    with Image.open(result.save(tmp_path) / "overview.png") as page:
        assert np.asarray(page)[-14:].max() > 100


def test_the_histograms_table_counts_every_sarcomere():
    rows = histogram_table(muscle()).filter(measure="local_sarcomere_length_um").filter(sarcomere_count=20)
    assert rows.select("bin_start", "length_share").rows() == [(3, 0.5)]
