import subprocess
import sys
import threading

import numpy as np
import pytest
from PySide6.QtCore import Qt

from benchmarks.window_driver import darken
from fiberstudio.core.compiling import COMPILING, NOTICE
from fiberstudio.gui.exporting import ExportOptions
from fiberstudio.gui.panels.names import telling_names
from fiberstudio.workflows.viewing import layers
from tests.stained import write_channels


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (
            ["2026-11-03_EHT_ctrl_t1_actinin_40x_f1.ims", "2026-11-03_EHT_bleb_10uM_t2_actinin_40x_f2.ims"],
            ["…ctrl_t1…f1", "…bleb_10uM_t2…f2"],
        ),
        (["a rather long name_1_2_x.tif", "a rather long name_2_1_x.tif"], ["…1_2_", "…2_1_"]),
        (["day 21_blebbistatin_10uM_t1.tif", "day 21_DMSO_t2.tif"], ["…blebbista._10uM_t1", "…DMSO_t2"]),
        (
            ["day 21_overexpressionA_t1.tif", "day 21_overexpressionB_10_t2"],
            ["…overexpressionA_t1.tif", "…overexpressionB_10_t2"],
        ),
        (["a long name of day 21_t1.tif", "a long name of day 21_t2.tif", "odd.tif"], ["…t1", "…t2", "odd.tif"]),
        (["short_1.tif", "short_2.tif"], ["short_1.tif", "short_2.tif"]),
        (["the only volume of this project.tif"], ["the only volume of this project.tif"]),
        (["one name that is long.tif", "one name that is long.tif.tif"],) * 2,
    ],
)
def test_long_names_lose_only_what_all_share(names, wanted):
    shown = telling_names(names, lambda name: len(name) < 20)
    assert [name.replace("\N{ZERO WIDTH SPACE}", "") for name in shown] == wanted


def test_a_small_screen_lists_eight_long_names_and_a_short_list_leaves_its_room(window, drop, settle, bars):
    window.resize(1366, 700)
    window.state.change_settings(from_mask=True)
    drop([bars])
    settle()
    volumes = window.workspace.volumes.list
    assert volumes.height() < 2 * volumes.sizeHintForRow(0)
    copies = [bars.with_name(f"2027-01-05_day21_actinin_40x_{letter}{letter}_heart.tif") for letter in "abcdefghijkl"]
    for number, copy in enumerate(copies):
        copy.write_bytes(bars.read_bytes() + bytes(number + 1))
    window.state.add_volumes(copies)
    settle()
    assert volumes.count() == 13 and volumes.viewport().height() >= 8 * (volumes.fontMetrics().height() + 4)
    settings = window.workspace.settings
    for button in settings.preview_button, settings.analyse_button, settings.all_button:
        assert button.isVisible() and button.width() >= button.sizeHint().width()


def test_the_export_options_fit_a_low_screen(opened):
    assert ExportOptions(opened, opened.state).minimumSizeHint().height() <= 330


def test_a_message_covers_nothing_stays_on_its_page_and_gives_way_to_a_success(opened, settle):
    banner, state = opened.banner, opened.state
    state.complain("Broken.")
    settle()
    assert banner.isVisible() and not banner.geometry().intersects(opened.page_area.geometry())
    opened.show_page("lightfield")
    assert not banner.isVisible()
    opened.show_page("image")
    assert banner.isVisible() and banner.text() == "Broken."
    state.say("Done.", "success")
    assert banner.text() == "Done."


def test_a_page_scrolls_only_where_the_screen_is_too_small_for_it(opened, settle):
    bars = opened.page_area.horizontalScrollBar(), opened.page_area.verticalScrollBar()
    for key in opened.page_buttons:
        opened.show_page(key)
        opened.resize(1366, 700)
        settle()
        assert [bar.maximum() for bar in bars] == [0, 0], key
    page = opened.show_page("models")
    opened.resize(683, 360)
    opened.state.complain("Broken.")
    settle()
    assert opened.size().toTuple() == (683, 360) and page.size().expandedTo(page.minimumSizeHint()) == page.size()


def test_the_fibers_table_shows_every_column_whole(analysed, settle):
    table = analysed.show_side_panel("fibers").table
    settle()
    assert table.isVisible() and table.horizontalHeader().length() <= table.viewport().width()
    assert all(table.columnWidth(each) >= table.sizeHintForColumn(each) for each in range(table.model().columnCount()))
    analysed.show_side_panel("results")
    assert not table.isVisible()


def test_long_names_are_shortened_before_a_channel_is_out_of_sight(window, drop, settle, tmp_path):
    names = "alpha-actinin (Alexa 488)", "Phalloidin (Alexa 568)", "Hoechst 33342 (405 nm)"
    drop([write_channels(tmp_path / "a.ome.tif", dict.fromkeys(names, np.ones((2, 40, 40))))])
    settle()
    bar = window.viewer.controls.channels
    bar.setFixedWidth(420)
    settle()
    assert all(switch.visibleRegion().boundingRect() == switch.rect() for switch in bar.switches)


@pytest.mark.parametrize("between", [[], [(52, 50), (70, 85), (85, 120)]])
def test_a_drag_from_corner_to_corner_makes_a_rectangle(opened, mouse, between):
    mouse.key(Qt.Key.Key_I)
    mouse.drag((35, 5), *between, (100, 150))
    (region,) = opened.state.recipe.regions
    assert sum(region.points, ()) == pytest.approx((35, 5, 35, 150, 100, 150, 100, 5), abs=0.5)


def test_traces_can_be_made_faint_or_wide(analysed, mouse, settle):
    bar = analysed.workspace.layers
    darken(analysed)

    def light():
        settle()
        picture, middle = mouse.canvas.viewport().grab().toImage(), mouse.at(50, 60)
        return sum(picture.pixelColor(middle.x(), middle.y() + step).blue() for step in range(-5, 6))

    plain = light()
    bar.opacity.setValue(30)
    assert light() == pytest.approx(0.3 * plain, rel=0.1)
    bar.opacity.setValue(100)
    bar.thickness.setValue(250)
    assert light() == pytest.approx(2.5 * plain, rel=0.1)


def test_the_first_preview_finds_the_volume_prepared(window, drop, settle, bars, monkeypatch, caplog):
    window.anticipate()
    window.state.change_settings(from_mask=True)
    drop([bars])
    settle()
    assert window.state.analysis is None and not caplog.records
    monkeypatch.setattr(layers, "prepare", lambda *_, **__: pytest.fail("prepared again"))
    window.workspace.preview.switch(True)
    settle()
    assert len(window.state.analysis.fibers) == 4


def test_scipy_works_while_torch_is_half_imported(tmp_path):
    (tmp_path / "torch.py").write_text("from scipy.special import logsumexp\nlogsumexp([1.0])\nclass Tensor: real = 1")
    script = """
import sys
from fiberstudio.gui.torch_import import allow_importing_torch_in_the_background
allow_importing_torch_in_the_background()
sys.path.insert(0, sys.argv[1])
import torch
assert torch.Tensor.real and type(torch.__loader__).__name__ == "SourceFileLoader"
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, timeout=120)


def test_a_job_that_waits_for_the_compiler_says_so(window, qtbot, settle):
    is_seen = threading.Event()

    def work(progress):
        progress.update(0.5, "Finding fibers")
        COMPILING.started()
        is_seen.wait(60)
        COMPILING.ended()

    window.state.jobs.submit("Analysing", work)
    qtbot.waitUntil(lambda: NOTICE in window.job_bar.text.text(), timeout=60_000)
    is_seen.set()
    settle()
    assert window.job_bar.text.text() == "Ready"
