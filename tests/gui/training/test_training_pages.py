import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtWidgets import QInputDialog
from scipy import ndimage

from fiberstudio.core.model_file import read_card, read_model, write_model
from fiberstudio.gui import dialogs, tasks
from fiberstudio.project.annotations import marked_channels
from fiberstudio.project.models import (
    find_model,
    model_for_new_projects,
    model_names,
    new_model_path,
    remove_model,
    rename_model,
)
from fiberstudio.workflows.training import teach, unsure
from fiberstudio.workflows.training.experiment.settings import ExperimentSettings
from fiberstudio.workflows.training.settings import TrainSettings

QUICK = TrainSettings(epochs=2, batch_size=2, patch_size=64)


@pytest.fixture
def data(tmp_path):
    """One pair, with fibers along the rows 12, 36, 60 and 84."""
    lines = np.zeros((96, 160))
    lines[12::24, 8:-8] = 1
    image = np.random.default_rng(0).poisson(4 + 300 * ndimage.gaussian_filter(lines, 1.4))
    for kind, pixels in ("images", image), ("masks", 255 * lines):
        (tmp_path / "data" / kind).mkdir(parents=True)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "data" / kind / "a.png")
    return tmp_path / "data"


@pytest.fixture
def panel(window, drop, settle, data):
    drop([data / "images" / "a.png"])
    settle()
    made = window.show_side_panel("annotate")
    settle()
    return made


def test_marks_land_where_they_are_drawn_and_can_be_undone(window, panel, mouse):
    panel.buttons["Region"].click()
    mouse.drag((49.5, 99.5), (-20, 9.5))
    assert [(region.top, region.left, region.bottom, region.right) for region in panel.annotations.regions] == [
        (0, 10, 50, 100)
    ]
    panel.buttons["Trace"].click()
    mouse.drag((14, 10), (14, 50), (14, 90))
    (stroke,) = panel.annotations.strokes
    np.testing.assert_allclose([stroke.points[0], stroke.points[-1]], [(12, 10), (12, 90)], atol=0.5)
    panel.buttons["Erase"].click()
    mouse.drag((0, 50), (30, 50))
    assert len(panel.annotations.strokes) == 2 and not panel.buttons["Trace"].isChecked()
    window.state.undo.undo()
    assert panel.annotations.strokes == (stroke,) and window.state.project.modified


def test_from_correcting_a_prediction_to_using_the_new_model(window, panel, mouse, settle):
    panel.buttons["Region"].click()
    mouse.drag((0, 0), (72, 159))
    for _ in range(2):
        panel.fill.click()
        settle()
    assert sorted(round(np.median(stroke.points, axis=0)[0]) for stroke in panel.annotations.strokes) == [12, 36, 60]
    panel.train.click()
    tab = window.show_page("models").training
    assert tab.isVisible() and not panel.buttons["Region"].isChecked()
    tab.form.set_value(QUICK)
    tab.start.click()
    settle()
    assert "Saved as my model" in tab.monitor.status.text() and "agreed with your marks" in tab.monitor.status.text()
    assert tab.name.text() == "my model 2"
    tab.use.click()
    assert window.state.recipe.model == "my model"
    assert "annotations on 1 image" in read_card(find_model("my model")).data


def test_teaching_from_a_trace_is_undone_or_kept_and_goes_on_from_there(window, panel, mouse, settle, monkeypatch):
    monkeypatch.setattr(teach, "ROUND", QUICK)
    box, state = panel.teaching, window.state
    panel.buttons["Trace"].click()
    mouse.drag((12, 10), (12, 50), (12, 90))
    for choice, model in (box.undo, "default"), (box.keep, "taught"), (box.keep, "taught 2"):
        box.teach.click()
        settle()
        assert len(box.taught.changes.same) and choice.isVisible()
        choice.click()
        settle()
        assert state.recipe.model == model and box.teach.isVisible() and not box.taught
    assert state.analysis.tracing.run.recipe.model == "taught 2" and len(model_names("fibers")) == 3
    assert read_card(find_model("taught 2")).parent.startswith("taught (")


def test_marks_are_painted_over_the_result(window, panel, mouse, settle):
    window.state.analyse()
    settle()
    panel.buttons["Trace"].click()
    mouse.drag((12, 10), (12, 50), (12, 90))
    window.viewer.canvas.tool.leave()
    picture, at = window.viewer.canvas.grab().toImage(), mouse.at(12, 50)
    assert "#ffd23f" in {picture.pixelColor(at.x(), at.y() + down).name() for down in range(-3, 4)}


def test_marks_stay_with_their_channel_and_go_to_another_as_rois(window, drop, settle, mouse, tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((2, 96, 160), np.uint8), imagej=True, metadata={"axes": "CYX"})
    window.state.change_settings(channel=1)
    drop([tmp_path / "a.tif"])
    settle()
    panel = window.show_side_panel("annotate")
    settle()
    panel.buttons["No Fiber"].click()
    mouse.drag((12, 10), (12, 90))
    marks = panel.annotations
    for name in "save_file", "open_file":
        monkeypatch.setattr(dialogs, name, lambda *_: tmp_path / "marks.zip")
    panel.export_marks.click()
    window.state.change_settings(channel=2)
    settle()
    assert marks.strokes and not panel.annotations.strokes
    panel.import_marks.click()
    settle()
    assert panel.annotations == marks and marked_channels(window.state.project, window.state.entry.id) == [1, 2]


def test_a_model_brings_its_filters_and_can_be_the_one_for_new_projects(window, settle, answers):
    weights, card = read_model(find_model("default"))
    write_model(weights, card.model_copy(update={"training": {"filters": {"low_cut": 40}}}), new_model_path("ours"))
    library, state = window.show_page("models").library, window.state
    library.refresh("ours")
    library.use.click()
    library.make_default.click()
    settle()
    assert state.recipe.low_cut == 40 and "in use, for new projects" in library.list.currentItem().text()
    state.change_settings(model="default")
    assert state.recipe.low_cut is None
    rename_model("ours", "renamed")
    with tasks.new_project() as project:
        assert (project.recipe.model, project.recipe.low_cut, project.modified) == ("renamed", 40, False)
    remove_model("renamed")
    assert model_for_new_projects() == "default"


def test_training_without_annotations_says_what_to_do(window, settle):
    tab = window.show_page("models").training
    tab.start.click()
    settle()
    assert "Trace or No Fiber" in tab.monitor.status.text() and tab.start.isVisibleTo(tab)


def test_a_run_on_a_dropped_folder_stops_resumes_and_finishes(window, drop, data, settle, qtbot, answers):
    drop([data])
    tab = window.show_page("models").training
    tab.form.set_value(QUICK.changed(epochs=9999, patience=9999))
    tab.start.click()
    qtbot.waitUntil(lambda: "step" in tab.monitor.status.text(), timeout=60_000)
    tab.stop.click()
    settle()
    assert tab.start.text() == "Resume…" and "my model" not in model_names("fibers")
    before = list(tab.monitor.training.yData)
    answers.append("Resume")
    tab.start.click()
    qtbot.waitUntil(lambda: "step" in tab.monitor.status.text(), timeout=60_000)
    tab.finish.click()
    settle()
    assert len(tab.monitor.validation.xData) and not tab.monitor.samples[2].pixmap.isNull()
    assert list(tab.monitor.training.yData[: len(before)]) == before and "my model" in model_names("fibers")


def test_a_small_screen_shows_the_loss_and_the_scores_whole(window, data, settle):
    page = window.show_page("models")
    window.resize(960, 540)
    page.train_on(data)
    page.training.form.set_value(QUICK)
    page.training.start.click()
    settle()
    monitor = page.training.monitor
    assert window.page_area.horizontalScrollBar().maximum() == 0
    assert monitor.plot.height() > max(150, monitor.samples[0].height())
    page.show_tab("Evaluate")
    page.evaluation.start.click()
    settle()
    means = page.evaluation.means
    assert means.viewport().height() >= means.rowHeight(0) and page.evaluation.refiner.isHidden()


def test_the_library(window, drop, settle, answers, tmp_path, monkeypatch):
    drop([shutil.copy(find_model("default"), tmp_path / "theirs.safetensors")])
    settle()
    library = window.show_page("models").library
    assert library.title.text() == "theirs"
    library.use.click()
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("ours", True))
    library.rename.click()
    settle()
    assert window.state.recipe.model == library.title.text() == "ours"
    monkeypatch.setattr(dialogs, "save_file", lambda *_: tmp_path / "out.safetensors")
    library.export.click()
    answers.append("Delete")
    library.delete.click()
    settle()
    assert read_card(tmp_path / "out.safetensors").sha256 == read_card(find_model("default")).sha256
    assert "ours" not in model_names("fibers") and not library.delete.isEnabled()


def test_evaluating_and_using_the_best_of_a_sweep(window, data, settle, tmp_path, monkeypatch):
    page = window.show_page("models")
    page.source.choose("folder", data)
    page.evaluation.start.click()
    page.sweeping.measure.setCurrentText("Dice")
    page.sweeping.start.click()
    settle()
    assert page.evaluation.result.scores["centerline_f1"][0] > 0.9 and not page.evaluation.picture.pixmap.isNull()
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    page.evaluation.save.click()
    page.sweeping.use.click()
    settle()
    assert (tmp_path / "scores.csv").exists()
    assert window.state.recipe.threshold == page.sweeping.result.best["threshold"] > 0.5
    assert not page.evaluation.outdated.isHidden() and page.sweeping.outdated.isHidden()
    page.source.choose("simulated")
    assert not page.sweeping.outdated.isHidden()


def test_the_experiment_is_stopped_resumed_and_shown(window, data, settle, tmp_path, monkeypatch):
    page = window.show_page("models")
    page.show_tab("Experiment")
    page.source.choose("folder", data)
    tab, tiny = page.experiment, {"epochs": 1, "refiner_architecture": "compact", "thresholds": "0.5", "low_cuts": "2"}
    tab.form.set_value(ExperimentSettings(**tiny))
    for name, box in tab.networks.items():
        box.setChecked(name == "compact")
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path / "out")
    tab.start.click()
    settle()
    assert "Give two images or more" in tab.status.text()
    Image.open(data / "images" / "a.png").rotate(180).save(data / "images" / "b.png")
    Image.open(data / "masks" / "a.png").rotate(180).save(data / "masks" / "b.png")
    tab.resume.click()
    tab.stop.click()
    settle()
    assert tab.status.text().startswith("Stopped") and tab.resume.isVisible()
    tab.resume.click()
    settle()
    assert tab.table.model().rowCount() == tab.figure.count() == 4 and not tab.picture.pixmap.isNull()
    assert (tmp_path / "out" / "table.csv").exists() and not tab.resume.isVisible()


def test_the_least_sure_places_are_shown_one_after_another(window, panel, mouse, settle, monkeypatch):
    places = [np.s_[0:1, 50:70, 100:120], np.s_[0:1, 10:30, 10:30]]
    monkeypatch.setattr(unsure, "least_sure_places", lambda *_, **__: places)
    for number, (_, y, x) in enumerate(places, 1):
        panel.unsure.go.click()
        settle()
        _, rows, columns = window.viewer.visible_box()
        assert rows.start <= y.start < y.stop <= rows.stop < y.stop + 20 and columns.start <= x.start < columns.stop
        assert panel.unsure.status.text().startswith(f"Place {number} of 2")
        panel.buttons["No Fiber"].click()
        mouse.drag((y.start, x.start), (y.stop, x.stop))
    window.state.change_settings(threshold=0.6)
    assert not panel.unsure.places and not panel.unsure.status.isVisible()
