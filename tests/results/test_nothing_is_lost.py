import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tifffile

import fiberstudio
from fiberstudio import Design, Options, Progress, Recipe, Sample, run_study
from fiberstudio.core.edits import Delete
from fiberstudio.core.errors import FiberStudioError
from fiberstudio.core.model_card import ModelCard
from fiberstudio.core.model_file import write_model
from fiberstudio.core.result import RunRecord
from fiberstudio.io.identity import identify
from fiberstudio.project.relink import is_replaced
from fiberstudio.project.staleness import digest_of, wanted_now, why_irreplaceable
from fiberstudio.project.store import Project
from fiberstudio.results.folder import hold_folder
from fiberstudio.results.freshness import why_out_of_date
from fiberstudio.results.ownership import Owner, report_folder
from fiberstudio.workflows.projects import load_analysis, trace_entry
from fiberstudio.workflows.study.project import export_entries
from tests.drawn import at_angle, network_of, tracing_of
from tests.workflows.study.study_helpers import analyze, contents, names_in, rows_of, write_mask, write_masks

MASK = Recipe(from_mask=True)
STUDY_FILES = ("comparison.csv", "tissues.csv", "report.html", "results.xlsx", "figures/alignment.svg")


def run_the_study(lab, out):
    return analyze(lab / "in", "--samples", lab / "s.csv", "--metric", "alignment", "--out", out)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    write_masks(folder / "in", "abcd")
    (folder / "s.csv").write_text("file,tissue,group\na,1,control\nb,2,control\nc,3,drug\nd,4,drug\n")
    assert run_the_study(folder, folder / "out") == 0
    return folder


@pytest.fixture
def study(lab, tmp_path):
    return shutil.copytree(lab / "out", tmp_path / "study")


@pytest.fixture
def project(tmp_path):
    with Project.new() as made:
        made.change_settings(None, from_mask=True)
        made.add_volume(identify(write_mask(tmp_path / "a.tif")))
        yield made


def groups_in(folder):
    return {row["name"]: row["group"] for row in rows_of(folder / "summary.csv")}


def test_each_channel_keeps_its_folder_whichever_door_comes_next(tmp_path):
    planes = [tifffile.imread(write_mask(tmp_path / "heart.tif", spread)) for spread in (0, 40)]
    tifffile.imwrite(tmp_path / "heart.tif", np.squeeze(planes), imagej=True, metadata={"axes": "CYX"})
    for channel in 1, 2:
        fiberstudio.analyze(tmp_path / "heart.tif", MASK.changed(channel=channel)).save(tmp_path / "out")
    before = contents(tmp_path / "out", "*.csv")
    for channel in 1, 2, "Channel 2":
        assert analyze(tmp_path / "heart.tif", "--channel", channel, "--out", tmp_path / "out") == 0
        assert contents(tmp_path / "out", "*.csv") == before
    assert names_in(tmp_path / "out") == ["heart", "heart_channel2"]


def test_saving_into_a_study_keeps_its_groups_and_renews_its_comparison(lab, study):
    before, result = rows_of(study / "comparison.csv")[0], fiberstudio.analyze(lab / "in" / "c.tif", MASK)
    with hold_folder(study), pytest.raises(FiberStudioError, match="another FiberStudio"):
        result.save(study)
    part = fiberstudio.analyze(
        lab / "in" / "c.tif", MASK.changed(regions=[{"points": [(0, 0), (0, 64), (40, 64), (40, 0)]}])
    )
    part.save(study)
    assert groups_in(study) == {"a": "control", "b": "control", "c": "drug", "d": "drug"}
    (after,) = rows_of(study / "comparison.csv")
    shift = (part.summary["alignment"] - result.summary["alignment"]) / 2
    assert shift > 1e-3 and float(after["difference"]) == pytest.approx(float(before["difference"]) + shift)


def test_one_more_file_leaves_the_study_whole(study, tmp_path):
    before = (study / "comparison.csv").read_bytes()
    assert analyze(write_mask(tmp_path / "one.tif", seed=9), "--out", study) == 0
    assert all((study / name).exists() for name in STUDY_FILES) and (study / "comparison.csv").read_bytes() == before
    assert groups_in(study) == {"a": "control", "b": "control", "c": "drug", "d": "drug", "one": ""}


def test_edited_files_stay_while_they_are_true_and_are_then_set_aside(lab, study, capsys):
    def edit(*names):
        for name in names:
            (study / name).write_bytes((study / name).read_bytes() + b"mine")
        return {name: (study / name).read_bytes() for name in names}

    edited = edit("figures/alignment.svg", "results.xlsx")
    assert run_the_study(lab, study) == 0
    assert edited.items() <= contents(study).items() and not (study / "superseded").exists()
    edited |= edit("summary.csv", "b/fibers.csv")
    assert run_the_study(lab, study) == 0
    assert sorted(contents(study / "superseded").values()) == sorted(edited.values())
    assert capsys.readouterr().out.count("had been edited") == 2
    assert contents(study, "*.csv").items() >= contents(lab / "out", "*.csv").items()


def test_the_rows_of_a_folder_that_the_user_removed_are_kept_in_a_copy(lab, study):
    before = (study / "summary.csv").read_bytes()
    shutil.rmtree(study / "d")
    assert analyze(lab / "in" / "a.tif", "--pixel-size", 2, "--out", study) == 0
    assert names_in(study) == ["a", "b", "c"] and before in contents(study / "superseded").values()


def test_a_summary_of_the_users_that_looks_like_ours_stays(tmp_path, capsys):
    (tmp_path / "summary.csv").write_text(own := "name,fiber_count,counted_by\nT1,120,eye\n")
    assert analyze(write_mask(tmp_path / "a.tif"), "--out", tmp_path) == 1
    assert (tmp_path / "summary.csv").read_text() == own and "in the way" in capsys.readouterr().err


def test_a_corrected_export_is_set_aside_and_one_that_can_be_made_again_is_not(project, tmp_path, capsys):
    key, out = project.volumes[0].id, tmp_path / "out"
    trace_entry(project, key).save(out)
    project.set_edits(key, [Delete(fibers=(1,))])
    for kinds in (), ["vtk"]:
        export_entries(project, [key], out, kinds=kinds)
    corrected = contents(out / "a")
    assert not (out / "superseded").exists()
    assert analyze(tmp_path / "a.tif", "--out", out) == 0
    (copy,) = (out / "superseded").iterdir()
    assert contents(copy) == corrected and str(copy) in capsys.readouterr().out


def test_python_is_told_without_asking(tmp_path, caplog):
    result = fiberstudio.analyze(write_mask(tmp_path / "a.tif"), MASK)
    (result.save(tmp_path / "out") / "fibers.csv").write_text("mine")
    result.save(tmp_path / "out")
    assert "fibers.csv had been edited" in caplog.text


def test_what_was_set_aside_is_no_input(tmp_path):
    write_masks(tmp_path, "ab")
    for _ in range(3):
        assert analyze(tmp_path, "--out", tmp_path / "out") == 0
        shutil.copy(tmp_path / "a.tif", tmp_path / "out" / "a" / "overview.png")
    assert names_in(tmp_path / "out") == ["a", "b"]


def test_a_volume_cannot_take_a_name_of_the_folders_own(tmp_path):
    assert analyze(*write_masks(tmp_path, ["superseded", "Figures"]), "--out", tmp_path / "out") == 0
    assert names_in(tmp_path / "out") == ["superseded_2", "Figures_2"]


def test_a_record_cannot_point_outside_its_folder(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "run.json").write_text(json.dumps({"files": ["../mine.txt", str(tmp_path / "mine.txt")]}))
    Owner(tmp_path / "a").set_aside("it is a test")
    assert (tmp_path / "mine.txt").read_text() == "mine"


def test_scores_replace_only_themselves(tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    for text in "first", "second":
        with report_folder(tmp_path, "scores") as new:
            (new / "scores.csv").write_text(text)
    assert sorted(contents(tmp_path).values()) == [b"mine", b"second"]


@pytest.mark.parametrize(
    ("options", "code"),
    [(["--pixel-size", 2.5, "--metric", "alignment"], 2), (["--pixel-size", 2.5], 0), (["--rim-margin", 3], 0)],
)
def test_the_options_of_a_command_do_not_stay_in_the_project(project, tmp_path, options, code):
    trace_entry(project, project.volumes[0].id)
    project.save(path := tmp_path / "p.fiberproj")
    project.close()
    before = path.read_bytes()
    assert analyze(path, "--out", tmp_path / "out", *options) == code
    with Project.open(path) as reopened:
        assert path.read_bytes() == before and not reopened.modified
        length = load_analysis(reopened, reopened.volumes[0].id).summary["total_length_um"]
    if options == ["--pixel-size", 2.5]:
        assert float(rows_of(tmp_path / "out" / "summary.csv")[0]["total_length_um"]) == pytest.approx(5 * length)


def test_a_copied_project_never_writes_to_the_results_of_the_original(project, tmp_path):
    (tmp_path / "lab" / "results").mkdir(parents=True)
    project.set_results_folder(tmp_path / "lab" / "results")
    project.save(path := tmp_path / "lab" / "p.fiberproj")
    project.close()

    def results_of(file):
        with Project.open(file) as opened:
            return opened.results_folder

    assert results_of(path) == tmp_path / "lab" / "results"
    assert results_of(shutil.copytree(path.parent, tmp_path / "copy") / path.name) == tmp_path / "copy" / "results"
    assert results_of(shutil.copy(path, path.with_stem("twin"))) is None
    assert results_of(path.rename(path.with_stem("renamed"))) == tmp_path / "lab" / "results"


def test_a_retrained_refiner_outdates_a_result_in_a_project_and_in_a_folder(project, tmp_path):
    def retrain(value):
        card = ModelCard(name="mend", purpose="refiner", architecture="compact")
        return write_model({"weights": np.full(value, value, np.float32)}, card, tmp_path / "mend.safetensors").sha256

    key = project.volumes[0].id
    project.change_settings(None, from_mask=False, refiner=str(tmp_path / "mend.safetensors"))
    run = RunRecord(recipe=project.recipe, refiner_hash=retrain(1), input=project.entry(key).identity)
    project.store_result(key, replace(tracing_of(network_of([at_angle(0)])), run=run))
    assert not project.is_stale(key) and not why_irreplaceable(run)
    retrain(2)
    assert project.stale_settings(key) == why_out_of_date(run, wanted_now(run.recipe)) == ["Gap-mending model"]
    assert "model has changed" in why_irreplaceable(run)


def test_groups_alone_bring_the_cautions_of_a_study(tmp_path):
    files = [write_mask(tmp_path / "a.tif"), write_mask(tmp_path / "b.tif", pixel=0.8)]
    samples = [Sample(file=str(file), tissue=file.stem, group=file.stem) for file in files]
    notes, options = [], Options(design=Design(metrics=("alignment",)))
    result = run_study(samples, MASK, tmp_path / "out", options, progress=Progress(on_note=notes.append))
    (caution,) = result.findings.cautions
    assert "differ in pixel size" in caution and caution in notes


def test_a_changed_companion_file_outdates_a_result_in_a_project_and_in_a_folder(real_data, tmp_path):
    first, *_, last = sorted(shutil.copytree(real_data / "formats" / "ome-multifile", tmp_path / "in").glob("*.tif*"))
    with Project.new() as project:
        entry = project.add_volume(identify(first))
        run = RunRecord(recipe=MASK, input=entry.identity)
        assert not is_replaced(project, entry.id) and not why_out_of_date(run, wanted_now(MASK, digest_of(first)))
        last.write_bytes(last.read_bytes() + b"\0")
        assert is_replaced(project, entry.id)
        assert why_out_of_date(run, wanted_now(MASK, digest_of(first))) == ["Image file"]
