import shutil

import numpy as np
import polars as pl
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from fiberstudio.cli.app import run
from fiberstudio.core.recipe import Recipe
from fiberstudio.export.error_overlay import FALSE, MISSED
from fiberstudio.export.score_plots import TITLES
from fiberstudio.io.identity import identify
from fiberstudio.project.annotations import Annotations, CompleteRegion, Stroke, annotation_key, save_annotations
from fiberstudio.project.models import find_model
from fiberstudio.project.recipes import load_recipe
from fiberstudio.project.store import Project
from fiberstudio.workflows.training.evaluate import evaluate
from fiberstudio.workflows.training.labels import folder_dataset
from fiberstudio.workflows.training.sweep import sweep


def test_scores_of_a_mask_with_known_errors(labelled, tmp_path):
    folder = labelled()
    found = np.array(Image.open(folder / "masks" / "a.png"))
    found[12] = 0
    found[48, 8:-8] = found[72, 8:-8] = 255
    Image.fromarray(found).save(folder / "images" / "a.png")
    assert run(["evaluate", str(folder), "--out", str(tmp_path / "out"), "--from-mask"]) == 0
    (row,) = pl.read_csv(tmp_path / "out" / "scores.csv").to_dicts()
    assert [row[name] for name in ("tp", "fp", "fn", "tn")] == [3 * 144, 2 * 144, 144, 96 * 160 - 6 * 144]
    expected = {"dice": 2 / 3, "iou": 1 / 2, "mse": 3 * 144 / 96 / 160, "total_length_ratio": 5 / 4}
    expected |= {"centerline_precision": 3 / 5, "centerline_recall": 3 / 4, "centerline_f1": 2 / 3, "fiber_f1": 2 / 3}
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=0.005)
    counts = (
        pl.read_csv(tmp_path / "out" / "distributions.csv").group_by("measure", "source").agg(pl.sum("fiber_count"))
    )
    assert set(counts.select("source", "fiber_count").rows()) == {("truth", 4), ("mask", 5)} and len(counts) == 6
    picture = np.array(Image.open(tmp_path / "out" / "overlays" / "a.png"))
    missed, false = ((picture == color).all(axis=2).sum() for color in (MISSED, FALSE))
    assert false / missed == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("recipe", [Recipe(), Recipe(fiber_width=6), load_recipe("thesis")])
def test_clear_fibers_score_well_at_any_scale_and_by_either_method(labelled, recipe):
    (row,) = evaluate(folder_dataset(labelled(thickness=3)), recipe).scores.to_dicts()
    assert row["centerline_f1"] > 0.9 and row["dice"] > 0.7


def test_models_side_by_side_and_a_bad_pair_does_not_stop_the_others(labelled, tmp_path, capsys):
    labelled("=1+1")
    folder = labelled("b")
    Image.new("L", (10, 10)).save(folder / "masks" / "b.png")
    twin = shutil.copy(find_model("default"), tmp_path / "$twin$.safetensors")
    assert run(["evaluate", str(folder), "--out", str(tmp_path / "out"), "--model", "default", str(twin)]) == 1
    assert "b.png is 10 x 10" in capsys.readouterr().err
    scores = pl.read_csv(tmp_path / "out" / "scores.csv")
    assert scores.select("name", "model").rows() == [("'=1+1", "default"), ("'=1+1", "$twin$")]
    assert scores["centerline_f1"].n_unique() == 1


def test_a_projects_annotations_are_scored_in_their_slice_and_regions_only(tmp_path):
    light = np.zeros((9, 64, 96))
    light[4, 20, 8:88] = light[4, 50, 8:88] = light[1, 34, 8:88] = 1
    stack = np.random.default_rng(0).poisson(4 + 900 * ndimage.gaussian_filter(light, (0.7, 1.4, 1.4)))
    tifffile.imwrite(tmp_path / "stack.tif", stack.astype(np.uint16), photometric="minisblack")
    regions = [CompleteRegion(z=4, top=0, left=left, bottom=42, right=70) for left in (0, 30)]
    marks = Annotations(strokes=[Stroke(z=4, points=((20, 8), (20, 87)))], regions=regions)
    with Project.new() as project:
        entry = project.add_volume(identify(tmp_path / "stack.tif"))
        save_annotations(project, annotation_key(project, entry.id), marks)
        project.save(tmp_path / "marked.fiberproj")
    assert run(["evaluate", str(tmp_path / "marked.fiberproj"), "--out", str(tmp_path / "out")]) == 0
    (row,) = pl.read_csv(tmp_path / "out" / "scores.csv").to_dicts()
    assert row["centerline_f1"] > 0.95 and row["fiber_count"] == row["true_fiber_count"] == 1
    assert sum(row[name] for name in ("tp", "fp", "fn", "tn")) == 42 * 70


def test_an_empty_image_with_an_empty_mask_agrees(tmp_path):
    for name in "a.png", "a_mask.png":
        Image.new("L", (1, 1)).save(tmp_path / name)
    assert run(["evaluate", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    (row,) = pl.read_csv(tmp_path / "out" / "scores.csv").to_dicts()
    assert (row["centerline_f1"], row["dice"], row["total_length_ratio"]) == (1, 1, None)


def test_the_best_of_a_sweep_is_what_an_evaluation_with_its_recipe_gives(labelled, tmp_path):
    folder, out = labelled(), tmp_path / "out"
    options = ["--low-cuts", "0,30", "--thresholds", "0.1,0.5,0.8", "--measure", "dice"]
    assert run(["sweep", str(folder), "--out", str(out), *options]) == 0
    table, best = pl.read_csv(out / "sweep.csv"), load_recipe(out / "best_recipe.json")
    assert len(table) == 6 and best.threshold == 0.8  # the narrowest ridge is nearest to a 1 px mask
    assert evaluate(folder_dataset(folder), best).scores["dice"][0] == pytest.approx(table["dice"].max(), abs=0.001)
    assert Image.open(out / "sweep.png").width > 500
    assert all(title.startswith("Centerline") for name, title in TITLES.items() if name.startswith("centerline"))


def test_a_thesis_sweep_moves_the_inner_ring(labelled):
    result = sweep(folder_dataset(labelled()), load_recipe("thesis"), low_cuts=[2, 40], thresholds=[0.5])
    assert result.best_settings == {"thesis_low_cut": 2, "threshold": 0.5}
    assert result.table["centerline_f1"][1] < result.table["centerline_f1"][0]


@pytest.mark.parametrize("options", [["--thresholds", "high"], ["--thresholds", "2"], ["--low-cuts", "-1"]])
def test_impossible_sweeps_are_wrong_usage(labelled, tmp_path, options):
    assert run(["sweep", str(labelled()), "--out", str(tmp_path / "out"), *options]) == 2
