import shutil

import numpy as np
import openpyxl
import pytest
from PySide6.QtCore import QItemSelection, QItemSelectionModel, Qt
from PySide6.QtWidgets import QApplication, QComboBox, QLabel

from benchmarks.study_tissues import study_tissues, write_study
from fiberstudio import Design
from fiberstudio.core.edits import Delete
from fiberstudio.gui import dialogs
from fiberstudio.gui.exporting import ExportOptions
from fiberstudio.gui.study.results import _in_reading_order
from fiberstudio.gui.study.sample_model import NAMES
from fiberstudio.project.samples import read_samples
from fiberstudio.project.store import Project
from fiberstudio.project.study import change_plan, plan_of, samples_of_project
from fiberstudio.results.record import saved_run
from tests.stained import write_channels
from tests.workflows.study.study_helpers import rows_of, write_mask, write_masks


@pytest.fixture
def out(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def page(window, drop, settle, tmp_path):
    write_masks(tmp_path / "in", "abc")
    write_mask(tmp_path / "in" / "d.tif", pixel=0.8)
    window.state.change_settings(from_mask=True)
    drop([tmp_path / "in"])
    settle()
    assert window.page_buttons["study"].isChecked()
    return window.show_page("study")


def shown(page, name):
    return [page.model.index(row, NAMES.index(name)).data() for row in range(page.model.rowCount())]


def paste(qtbot, page, text, name="group", rows=(0, 0)):
    corners = (page.model.index(row, NAMES.index(name)) for row in rows)
    page.table.selectionModel().select(QItemSelection(*corners), QItemSelectionModel.SelectionFlag.ClearAndSelect)
    QApplication.clipboard().setText(text)
    qtbot.keyClick(page.table, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)


def test_from_a_dropped_folder_to_workbook_and_report(window, drop, settle, qtbot, tmp_path, out, answers):
    answers.append("Run")
    tissues = study_tissues((1, 320, 320))
    for number in range(1, 7):  # The same fibers as the controls, so that chance cannot make them differ.
        tissues[f"dimmer_{number}"] = tissues[f"control_{number}"].model_copy(update={"photons": 32})
    write_study(tmp_path / "tissues", tissues)
    drop([tmp_path / "tissues"])
    settle()
    page = window.show_page("study")
    assert shown(page, "group") == ["control"] * 6 + ["dimmer"] * 6 + ["treated"] * 7
    assert "cut short" in shown(page, "status")[-1]
    next(action for action in page.choices.measures.actions() if action.data() == "alignment").trigger()
    qtbot.mouseClick(page.run_button, Qt.MouseButton.LeftButton)
    settle(300_000)

    assert "18 of 19" in window.banner.text() and "treated_7.tif" in window.banner.text()
    dimmer, treated = rows_of(out / "comparison.csv")
    assert float(treated["difference"]) < -0.1 and float(treated["p_adjusted"]) < 0.05 and treated["n_group"] == "6"
    assert float(dimmer["ci_low"]) < 0 < float(dimmer["ci_high"])
    assert openpyxl.load_workbook(out / "results.xlsx", read_only=True)["summary"].max_row == 19
    assert "estimated for each image" in (out / "report.html").read_text(encoding="utf-8")
    assert page.tabs.currentWidget() is page.comparison and page.contact_sheet.count() == 18
    assert page.comparison.plot.getAxis("left").autoSIPrefixScale == 1
    assert window.state.project.recipe.fiber_width is None and not page.outdated.isVisible()

    page.model.write([(0, NAMES.index("group"), "treated")])
    assert page.outdated.isVisible()
    page.contact_sheet.itemActivated.emit(page.contact_sheet.item(3))
    settle()
    assert window.state.entry.name == "control_4.tif" and len(window.state.analysis.fibers)


def test_a_file_that_differs_is_pointed_out_until_it_is_corrected(page):
    assert "0.8 µm in d.tif" in page.cautions.text()
    page.model.setData(page.model.index(3, NAMES.index("pixel_size")), "0,5")
    assert not page.cautions.isVisible() and page.model.samples[3].settings == {"pixel_size": 0.5}


def test_pasting(page, qtbot, settle, window):
    paste(qtbot, page, "wt\r\n", rows=(0, 3))
    paste(qtbot, page, "ko\t1\r\nko\t2\r\n", rows=(2, 2))
    assert (shown(page, "group"), shown(page, "batch")) == (["wt", "wt", "ko", "ko"], ["", "", "1", "2"])
    paste(qtbot, page, "x\ny\n", rows=(3, 3))
    assert "do not fit" in window.banner.text()
    paste(qtbot, page, "0.2\nwide\n", "pixel_size")
    assert "b.tif" in window.banner.text() and shown(page, "pixel_size")[0] == "0.5"
    paste(qtbot, page, "Group\tFile\nz\td\ny\ta.tif\n")
    settle()
    paste(qtbot, page, "c.tif\tT9\tq\n", "file")
    settle()
    assert (shown(page, "group"), shown(page, "tissue")) == (["y", "wt", "q", "z"], ["a", "b", "T9", "d"])


@pytest.mark.parametrize("name", ["samples.xlsx", "samples.csv"])
def test_a_saved_sheet_fills_the_table_again(page, qtbot, drop, settle, tmp_path, monkeypatch, answers, name):
    paste(qtbot, page, "=1+1\n=1+1\n+ko\n+ko")
    paste(qtbot, page, "0.25", "pixel_size")
    monkeypatch.setattr(dialogs, "save_file", lambda *_: tmp_path / name)
    page.save_sheet()
    settle()
    assert read_samples(tmp_path / name)[0].file == "in/a.tif"
    page.table.selectAll()
    answers.append("Remove")
    page.remove()
    drop([tmp_path / name])
    settle()
    assert shown(page, "group") == ["=1+1", "=1+1", "+ko", "+ko"] and shown(page, "pixel_size")[0] == "0.25"


def test_cancel_then_resume(page, window, settle, out):
    page.run()
    window.state.jobs.cancel()
    settle()
    assert page.run_button.isEnabled() and not (out / "summary.csv").exists()
    page.run()
    settle()
    assert shown(page, "status") == ["done"] * 4 and page.tabs.currentWidget() is page.contact_sheet


def test_corrections_count_and_outlive_new_settings(page, window, settle, out):
    project = window.state.project
    page.run()
    settle()
    project.set_edits(project.volumes[1].id, [Delete(fibers=(1, 2))])
    page.run()
    settle()
    assert [row["fiber_count"] for row in rows_of(out / "summary.csv")] == ["3", "1", "3", "3"]
    window.state.change_settings(min_length=2)
    page.run()
    settle()
    assert [row["fiber_count"] for row in rows_of(out / "summary.csv")] == ["3", "1", "3", "3"]
    assert project.volumes[1].result.recipe.min_length == 2
    assert "4 of 4" in window.banner.text() and "superseded" in window.banner.text()


def test_a_reopened_study_shows_its_results_and_a_copy_writes_elsewhere(
    page, window, settle, qtbot, out, tmp_path, answers
):
    answers.append("Run")
    paste(qtbot, page, "wt\nwt\nko\nko")
    change_plan(window.state.project, design=Design(metrics=("alignment",)))
    page.model.refresh()
    page.run()
    settle()
    window.state.project.save(tmp_path / "study.fiberproj")
    window.commands.new_project()
    assert not page.contact_sheet.count()
    window.commands.open_project(tmp_path / "study.fiberproj")
    settle()
    window.show_page("study")
    assert page.tabs.currentWidget() is page.comparison and page.comparison.table.rowCount() == 1
    assert page.contact_sheet.count() == 4 and not page.outdated.isVisible() and not window.state.project.modified

    window.commands.open_project(shutil.copy(tmp_path / "study.fiberproj", tmp_path / "copy.fiberproj"))
    settle()
    assert window.state.project.results_folder is None and not page.contact_sheet.count()


def test_a_running_study_refuses_changes_that_would_reach_only_some_volumes(page, window, settle, out):
    state = window.state
    page.run()
    settle()
    state.correct(Delete(fibers=(1,)))
    settle()
    before = state.project.document
    page.run()
    window.show_page("image")
    state.change_settings(min_length=500)
    state.change_undoably("Set Axis", "axis_angle", 10)
    state.correct(Delete(fibers=(2,)))
    window.menus.actions["Undo"].trigger()
    window.commands.remove_volume()
    assert "study is running" in window.banner.text()
    settle()
    assert (state.project.recipe, state.project.volumes) == (before.recipe, before.volumes)
    assert [row["fiber_count"] for row in rows_of(out / "summary.csv")] == ["2", "3", "3", "3"]
    assert window.menus.actions["Undo"].isEnabled() and state.change_settings(min_length=500)


def test_a_folder_of_slices_is_one_image_and_no_study(window, drop, settle, tmp_path):
    write_masks(tmp_path / "stack", ["z1", "z2"])
    drop([tmp_path / "stack"])
    settle()
    assert window.page_buttons["image"].isChecked() and window.state.volume.shape[0] == 2


@pytest.fixture
def fields(window, drop, settle, tmp_path):
    """Two groups of two tissues with two fields each."""
    write_masks(tmp_path / "in", [f"{g}/EHT{t}_field{f}" for g in ("WT + drug", "WT") for t in "12" for f in "12"])
    window.state.change_settings(from_mask=True)
    change_plan(window.state.project, design=Design(metrics=("alignment",)))
    drop([tmp_path / "in"])
    settle()
    return window.show_page("study")


def test_the_design_is_confirmed_once_and_the_test_has_its_true_name(fields, settle, out, monkeypatch, qtbot):
    asked, replies = [], [dialogs.CANCEL, "Run"]
    monkeypatch.setattr(dialogs, "ask", lambda _, question, detail, offered: asked.append(detail) or replies.pop(0))
    fields.run()
    assert "WT (reference): n = 2, from 2 fields each: EHT1, EHT2" in asked[0]
    assert not fields.model.statuses and fields.choices.test.currentText() == "Welch's t"
    fields.choices.paired.click()
    for _ in range(2):
        fields.run()
        settle()
    (row,) = rows_of(out / "comparison.csv")
    assert (len(asked), row["test"], row["n_group"], fields.choices.test.currentText()) == (
        2,
        "paired t",
        "2",
        "Paired t",
    )
    fields.choices.paired.click()
    fields.model.write([(number, NAMES.index("tissue"), f"t{number}") for number in range(8)])
    paste(qtbot, fields, "a\na\nb\nb\n" * 2, "batch")
    assert fields.choices.test.currentText() == "Welch's t within batches"


def test_the_window_asks_for_the_tab_and_whether_case_matters(page, drop, settle, tmp_path, answers):
    book = openpyxl.Workbook()
    for tab, groups in ("draft", "xxyy"), ("final", ["AA", "AA", "aa", "aa"]):
        sheet = book.create_sheet(tab)
        for row in ("file", "group"), *zip("abcd", groups, strict=True):
            sheet.append(row)
    book.save(tmp_path / "s.xlsx")
    answers += ["final", "Different", dialogs.CANCEL]
    drop([tmp_path / "s.xlsx"])
    settle()
    page.run()
    assert shown(page, "group") == ["AA", "AA", "aa", "aa"] and page.choices.design().group_case == "keep"


def test_blind_mode_hides_names_and_groups_and_the_methods_say_so(fields, window, settle, out, answers, monkeypatch):
    answers.append("Run")
    monkeypatch.setattr(dialogs, "ask_text", lambda *_: "torn")
    fields.blind.click()
    fields.run()
    settle()
    fields.contact_sheet.setCurrentRow(0)
    fields.contact_sheet.actions()[1].trigger()
    assert shown(fields, "excluded").count("torn") == 2 and not fields.tabs.isTabVisible(1)
    window.state.say(f"{window.state.project.path_of(window.state.entry.id)} failed")
    volumes = window.workspace.volumes.list
    items = [own.item(row) for own in (volumes, fields.contact_sheet) for row in range(own.count())]
    texts = [text for name in NAMES for text in shown(fields, name)] + [item.text() + item.toolTip() for item in items]
    texts += [label.text() for label in window.findChildren(QLabel) if not fields.comparison.isAncestorOf(label)]
    assert "Volume 8" in texts and not [text for text in texts if "EHT" in text or "WT" in text]

    fields.blind.click()
    fields.run()
    settle()
    report = (out / "report.html").read_text(encoding="utf-8")
    assert "names and groups hidden" in report and "in view" not in report and "2 images were excluded" in report
    window.state.project.set_edits(window.state.entry.id, [Delete(fibers=(1,))])
    fields.run()
    settle()
    assert "of 1 image were made with the names in view" in (out / "report.html").read_text(encoding="utf-8")


def test_the_table_names_the_channel_that_each_volume_uses(window, settle, tmp_path, out, answers):
    bar = np.zeros((1, 60, 90))
    bar[0, 29:32, 10:80] = 200
    stains = {"a": ("DAPI", "actinin"), "b": ("actinin", "DAPI"), "c": ("488", "561")}
    window.state.add_volumes(
        [write_channels(tmp_path / f"{name}.ome.tif", dict.fromkeys(own, bar)) for name, own in stains.items()]
    )
    page = window.show_page("study")
    settle()
    assert shown(page, "channel") == ["actinin (auto)", "actinin (auto)", "the most fibrous of 2"]
    page.run()
    settle()
    assert shown(page, "channel")[2] == f"{saved_run(out / 'c').estimates.channel_name} (auto)"


def test_the_table_sorts_fills_and_offers_the_files_channels(page, qtbot):
    page.table.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    assert shown(page, "file") == ["d.tif", "c.tif", "b.tif", "a.tif"]
    paste(qtbot, page, "ko")
    column = NAMES.index("group")
    selection = QItemSelection(page.model.index(0, column), page.model.index(2, column))
    page.table.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
    page.table.fill_down()
    assert shown(page, "group") == ["ko", "ko", "ko", ""] and page.model.samples[3].file.endswith("a.tif")
    page.table.setCurrentIndex(cell := page.model.index(1, NAMES.index("channel")))
    page.table.edit(cell)
    choice = page.table.findChild(QComboBox)
    choice.setCurrentIndex(1)
    page.table.commitData(choice)
    page.table.apply_to_all()
    assert [sample.settings["channel"] for sample in page.model.samples] == [page.model.channels(0)[0]] * 4


@pytest.fixture
def stained(window, settle, tmp_path):
    def add(*orders, **layout):
        shape = (2,) * len(layout.get("axes", "CZYX")[:-3]) + (60, 90)
        random = np.random.default_rng(0)
        window.state.add_volumes(
            [
                write_channels(tmp_path / f"{at}.ome.tif", {name: random.poisson(9, shape) for name in own}, **layout)
                for at, own in enumerate(orders)
            ]
        )
        page = window.show_page("study")
        settle()
        return page

    return add


@pytest.mark.parametrize(("wanted", "other"), [("actinin", "DAPI"), ("488", "405")])
def test_a_channel_chosen_for_one_volume_is_found_by_name_in_the_others(window, settle, stained, wanted, other):
    page, column = stained((wanted, other), (other, wanted), (wanted, other)), NAMES.index("channel")
    page.model.write((row, column, "1") for row in range(3))
    assert shown(page, "channel") == [wanted, other, wanted]
    assert f"differ in the channel to analyse: {wanted} in 0.ome.tif, 2.ome.tif; {other} in 1" in page.cautions.text()
    page.table.setCurrentIndex(page.model.index(0, column))
    page.table.apply_to_all()
    assert shown(page, "channel") == [wanted] * 3 and not page.cautions.text()
    window.state.select_volume(page.model.samples[1].entry)
    settle()
    choice = window.workspace.settings.form.editors["channel"]
    assert (window.state.channel, choice.currentText(), choice.count()) == (1, wanted, 3)
    page.model.write([(2, column, "titin")])
    assert shown(page, "status") == ["", "", "No single channel is titin."]


def test_movies_are_pointed_out_and_their_beats_can_be_planned(window, settle, stained):
    page = stained(("actinin", "DAPI"), axes="TCZYX", TimeIncrement=0.05)

    def offered():
        settle()
        return {action.data() for action in page.choices.measures.actions()}

    assert {"nucleus_density_per_um3", "mean_intensity_dapi"} < offered() and "shortening" not in offered()
    assert "Only one time point" in page.cautions.text() and shown(page, "size")[0].endswith("2 frames")
    page.choices.all_times.click()
    assert {"shortening", "time_to_peak_s"} < offered() and window.state.recipe.all_times and not page.cautions.text()


def test_a_column_narrows_again_unless_it_was_dragged(page):
    column = NAMES.index("tissue")
    usual = page.table.columnWidth(column)
    page.model.write([(0, column, "a tissue with a very long name")])
    assert page.table.columnWidth(column) > 2 * usual
    page.model.write([(0, column, "a")])
    assert page.table.columnWidth(column) == usual
    page.table.setColumnWidth(column, 222)
    page.model.refresh()
    assert page.table.columnWidth(column) == 222


def test_a_narrow_window_shows_the_p_values(window, page, settle, out, answers):
    answers.append("Run")
    groups = ["the vehicle alone", "the drug, 10 micromolar"] * 2
    page.model.write((row, NAMES.index("group"), group) for row, group in enumerate(groups))
    window.resize(960, 495)
    page.run()
    settle()
    table = page.comparison.table
    assert table.isVisible() and window.width() == 960 and table.horizontalScrollBar().maximum() == 0


def test_the_table_is_read_whole_while_a_job_adds_volumes(page, window, monkeypatch):
    project, path_of = window.state.project, Project.path_of

    def add_meanwhile(self, entry_id):
        self.document = self.document.model_copy(update={"volumes": (*self.volumes, self.volumes[0])})
        return path_of(self, entry_id)

    before = project.document
    with monkeypatch.context() as patch:
        patch.setattr(Project, "path_of", add_meanwhile)
        assert len(samples_of_project(project)) == 4
    project.document = before


def test_new_project_then_open_folder(page, window, settle, tmp_path, monkeypatch, answers):
    write_masks(tmp_path / "next", ["ctrl_1", "ctrl_2", "ko_1", "ko_2"])
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path / "next")
    answers.append("Don't save")
    window.commands.new_project()
    window.commands.add_folder()
    settle()
    assert shown(page, "group") == ["ctrl", "ctrl", "ko", "ko"]


def test_the_measures_menu_shows_what_is_in_use(page, settle):
    def in_use():
        settle()
        actions = page.choices.measures.actions()
        primary = [action.data() for action in actions if action.text().endswith("\tprimary")]
        return page.choices.measures_button.text(), actions[0].isChecked(), primary

    planned = ["alignment", "sarcomere_length_um", "muscle_share", "length_density_um_per_um2", "connectivity"]
    usual = "Measures: usual", True, planned
    assert in_use() == usual
    next(action for action in page.choices.measures.actions() if action.data() == "sarcomere_order").trigger()
    assert in_use() == ("Measures: 1", False, ["sarcomere_order"])
    for _ in range(2):
        page.choices.measures.actions()[0].trigger()
        assert in_use() == usual


def test_the_menu_gives_each_measure_its_role_in_the_comparison(page, qtbot, settle, out, answers):
    answers.append("Run")
    paste(qtbot, page, "control\ncontrol\ntreated\ntreated")
    page.model.setData(page.model.index(3, NAMES.index("pixel_size")), shown(page, "pixel_size")[0])
    page.run()
    settle()
    roles = {action.data(): action.text().partition("\t")[2] for action in page.choices.measures.actions()}
    compared = {row["metric"]: row["role"] for row in rows_of(out / "comparison.csv")}
    assert compared.items() <= roles.items() and set(compared.values()) == {"primary", "exploratory"}
    assert roles["mean_intensity"] == "" and "mean_intensity" not in compared


def test_exploratory_measures_without_a_test_come_last():
    rows = [("a", "primary", None), ("b", "exploratory", None), ("c", "exploratory", None), ("c", "exploratory", 0.5)]
    ordered = _in_reading_order([(None, dict(zip(("metric", "role", "p_value"), row, strict=True))) for row in rows])
    assert [row["metric"] for _, row in ordered] == ["a", "c", "c", "b"]


def test_every_measure_on_offer_before_a_run_is_in_its_summary(page, settle, out):
    offered = {action.data() for action in page.choices.measures.actions()[1:]}
    page.run()
    settle()
    assert offered < set(rows_of(out / "summary.csv")[0])


def test_a_long_group_is_shown_whole(page, qtbot):
    paste(qtbot, page, "blebbistatin 10 µM, washed out")
    column = NAMES.index("group")
    assert page.table.columnWidth(column) >= page.table.sizeHintForColumn(column)


def test_exports_are_chosen_as_on_the_images_page(page, monkeypatch):
    def choose(options):
        options.dialect.setCurrentIndex(1)
        options.kinds["graphml"].click()
        options.accept()

    monkeypatch.setattr(ExportOptions, "exec", choose)
    page.export_options.click()
    plan = plan_of(page.model.state.project)
    assert (plan.kinds, plan.dialect) == (("graphml",), "semicolon")


def test_a_narrow_window_holds_the_page_and_tells_long_names_apart(window, drop, settle, tmp_path):
    write_masks(tmp_path / "in", [f"2026-11-03_a_long_experiment_{own}_actinin_40x_oil_zoom2" for own in "xy"])
    drop([tmp_path / "in"])
    settle()
    page = window.show_page("study")
    window.resize(683, 700)
    settle()
    assert window.width() == 683 and page.mapTo(window, page.rect().topRight()).x() < 683
    assert list(page.table.short_names.values()) == ["…x_", "…y_"]
