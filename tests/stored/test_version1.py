"""version1.zip holds one of everything that FiberStudio 0.1.0 (commit d0718d1) stores, from simulated images.

Its study has two groups of two, and a shared scale. The first volume has annotations and one correction of each kind;
the second has a region and an axis.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fiberstudio import __version__
from fiberstudio.cli.app import run
from fiberstudio.core.recipe import Recipe
from fiberstudio.project.annotations import annotation_key, load_annotations
from fiberstudio.project.recipes import load_recipe
from fiberstudio.project.staleness import is_only_older
from fiberstudio.project.store import Project
from fiberstudio.project.study import plan_of, samples_of_project
from fiberstudio.results.overview import read_findings
from fiberstudio.results.record import saved_runs
from fiberstudio.workflows.lightfield.captures import load_lenslets
from fiberstudio.workflows.lightfield.reconstruct import LightFieldRun
from fiberstudio.workflows.projects import load_analysis
from tests.workflows.study.study_helpers import contents

NAMES = ["control_1", "control_2", "treated_1", "treated_2"]


@pytest.fixture
def lab(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("version1.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_a_project_shows_what_it_exported_then(lab):
    with Project.open(lab / "study.fiberproj") as project:
        assert not project.modified
        assert [edit.action for edit in project.volumes[0].result.edits] == ["delete", "split", "join", "draw"]
        assert [sample.group for sample in samples_of_project(project)] == ["control"] * 2 + ["treated"] * 2
        assert plan_of(project).design.test == "permutation"
        marks = load_annotations(project, annotation_key(project, project.volumes[0].id))
        assert ([stroke.kind for stroke in marks.strokes], len(marks.regions)) == (["trace", "brush"], 1)
        for entry, name in zip(project.volumes, NAMES, strict=True):
            analysis, then = load_analysis(project, entry.id), pl.read_csv(lab / "results" / name / "fibers.csv")
            for column in "fiber_id", "length_um", "angle_deg", "junction_count":
                assert analysis.fibers[column].to_list() == pytest.approx(then[column].to_list(), abs=1e-3)
            summary = json.loads((lab / "results" / name / "run.json").read_bytes())["summary"]
            assert analysis.summary["alignment"] == pytest.approx(summary["alignment"])


def test_recipes_keep_their_settings(lab):
    then = json.loads((lab / "recipe.json").read_bytes())
    assert load_recipe(lab / "recipe.json").model_dump(mode="json", include=set(then)) == then
    assert load_recipe(lab / "results" / "control_2" / "run.json").axis_angle == 20 != Recipe().axis_angle


def test_a_model_gives_the_answer_that_it_gave(lab):
    import torch

    from fiberstudio.nn.weights import load_module

    module, _ = load_module(lab / "model.safetensors")
    with np.load(lab / "model_answer.npz") as then, torch.no_grad():
        assert module.eval()(torch.from_numpy(then["input"])).numpy() == pytest.approx(then["logits"], abs=1e-3)


def test_a_calibration_and_a_light_field_record_open(lab):
    lenslets = load_lenslets(lab / "calibration.json")
    assert len(lenslets.calibration.centers_px) == 9 and lenslets.white is not None
    assert lenslets.calibration.pitch_px == pytest.approx(48, abs=0.1)
    run = LightFieldRun.model_validate_json((lab / "lightfield" / "run.json").read_bytes())
    assert run.files == ("focal_stack.tif", "mask.tif", "objects.csv")


def test_the_scale_that_a_study_estimated_leaves_the_settings(lab):
    assert json.loads((lab / "study.fiberproj").read_bytes())["recipe"]["fiber_width"]
    with Project.open(lab / "study.fiberproj") as project:
        assert (project.recipe.fiber_width, project.recipe.striation_period, project.recipe.merge_slices) == (None,) * 3
        assert all(is_only_older(project.stale_settings(entry.id)) for entry in project.volumes)
        assert project.results_folder == lab / "results"


def test_a_project_is_exported_as_it_was_and_traced_again_only_on_request(lab):
    def exported(*options):
        assert run(["analyze", str(lab / "study.fiberproj"), "--out", str(lab / "new"), *options]) == 0
        return saved_runs(lab / "new")

    before = (lab / "study.fiberproj").read_bytes()
    assert {saved.version for saved in exported().values()} == {"0.1.0"}
    assert contents(lab / "new", "traces.csv") == contents(lab / "results", "traces.csv")
    assert (lab / "study.fiberproj").read_bytes() == before
    assert {saved.version for saved in exported("--redo").values()} == {__version__}
    with Project.open(lab / "study.fiberproj") as project:
        result = project.volumes[0].result
        assert {one.action for one in (*result.edits, *result.lapsed)} == {"delete", "split", "join", "draw"}


def test_a_folder_shows_its_study_and_loses_nothing_to_a_new_analysis(lab):
    out, before = lab / "results", contents(lab / "results")
    findings = read_findings(out)
    assert findings.comparison.table["difference"].to_list() == pytest.approx(
        pl.read_csv(out / "comparison.csv")["difference"].to_list()
    )
    assert run(["analyze", str(lab / "images" / "control_1.tif"), "--out", str(out)]) == 0
    assert set(before.values()) <= set(contents(out).values())
    assert pl.read_csv(out / "summary.csv")["name"].to_list() == NAMES
    assert pl.read_csv(out / "comparison.csv").select("n_reference", "test").rows() == [(2, "exact permutation")]


def test_a_light_field_is_set_aside_by_a_new_one(lab):
    before = contents(lab / "lightfield")
    command = ["lightfield", "segment", lab / "frame.tif", "--calibration", lab / "calibration.json"]
    for _ in range(2):
        assert run([*map(str, command), "--disparity=-2:2:0.5", "--out", str(lab / "lightfield")]) == 0
    (copy,) = (lab / "lightfield" / "superseded").iterdir()
    assert contents(copy) == before
