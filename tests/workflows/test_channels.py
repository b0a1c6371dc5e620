import numpy as np
import polars as pl
import pytest

import fiberstudio
from fiberstudio import Recipe
from fiberstudio.core.edits import Draw, Split
from fiberstudio.core.sample import Sample
from fiberstudio.core.sarcomeres import Sarcomeres
from fiberstudio.metrics.channels import sarcomeres_along, summary_columns
from fiberstudio.project.results import load_tracing, save_tracing
from fiberstudio.workflows.projects import remeasure
from tests.drawn import box, line, network_of
from tests.stained import myofibrils, write_channels

RECIPE = Recipe(from_mask=True, channel="mask")


def channels(level=500):
    """One fiber along x, and one along y. The ramp is ten times x."""
    mask = np.zeros((1, 60, 1200))
    mask[0, 9:12, 900:1101] = mask[0, 20:56, 49:52] = 1
    return {"ramp": 10 * np.indices(mask.shape)[2], "mask": mask, "F-actin": np.full(mask.shape, level)}


def test_each_fiber_and_each_part_of_one_has_its_mean_in_the_other_channels(tmp_path):
    result = fiberstudio.analyze(write_channels(tmp_path / "three.ome.tif", channels()), RECIPE)
    save_tracing(result.tracing, tmp_path / "stored.npz")
    stored, long = load_tracing(tmp_path / "stored.npz"), result.fibers.sort("x_px")["fiber_id"][-1]

    def ramp(edits=(), **settings):
        return remeasure(stored, edits, RECIPE.changed(**settings)).fibers.sort("x_px")["mean_intensity_c1"].to_list()

    assert result.fibers["mean_intensity_c3"].to_list() == [500, 500] and "mean_intensity_c2" not in result.fibers
    assert ramp() == pytest.approx([500, 10_000], abs=15)
    assert ramp(regions=[box(0, 1000, 60, 1200)]) == pytest.approx([10_500], abs=15)
    edits = [Split(fiber=long, at=(0, 10, 1000)), Draw(points=[(0, 40, 300), (0, 40, 400)])]
    assert ramp(edits) == pytest.approx([500, None, 9500, 10_500], abs=15)


def test_a_study_compares_channels_by_name_whatever_their_order(tmp_path):
    samples = []
    for number, level in enumerate([100, 110, 200, 210]):
        own = dict(list(channels(level).items())[:: 1 if number % 2 else -1])
        path = write_channels(tmp_path / f"{number}.ome.tif", own)
        samples.append(Sample(file=str(path), tissue=str(number), group="control" if number < 2 else "drug"))
    options = fiberstudio.Options(design=fiberstudio.Design(metrics=("mean_intensity_f_actin",)))
    study = fiberstudio.run_study(samples, RECIPE, tmp_path / "out", options)
    assert study.comparison.table.select(pl.col("difference")).item() == pytest.approx(100)


def test_channels_without_a_name_of_their_own_go_by_number():
    assert summary_columns({2: "Channel 2", 3: "=α SMA"}) == ["mean_intensity_c2", "mean_intensity_α_sma"]  # noqa: RUF001
    assert summary_columns({1: "GFP", 3: "gfp"}) == ["mean_intensity_c1", "mean_intensity_c3"]


def test_a_sarcomere_goes_to_the_fiber_that_it_runs_along():
    network = network_of([line((50, 0), (50, 100), 101), line((0, 40), (100, 40), 101)])
    middles = np.array([(0, 53, 40), (0, 70, 70), (0, 20, 42)], np.float32)
    spans = np.array([(0, 0, 10), (0, 0, 10), (0, 10, 1)], np.float16)
    found = sarcomeres_along(Sarcomeres(np.zeros(3), middles, spans, np.full(3, 10.0), np.zeros((3, 3))), network)
    assert found.fiber_ids.tolist() == [1, 2] and found.middles.tolist() == [[0, 50, 40], [0, 20, 40]]


def test_a_sarcomere_keeps_its_place_between_the_points_of_its_fiber():
    middles, spans = np.array([(0, 53, 42)], np.float32), np.array([(0, 0, 10)], np.float16)
    sarcomeres = Sarcomeres(np.zeros(1), middles, spans, np.full(1, 10.0), np.zeros((1, 3)))
    assert sarcomeres_along(sarcomeres, network_of([line((50, 0), (50, 100), 21)])).middles.tolist() == [[0, 50, 42]]


def test_fibers_are_traced_in_one_channel_and_their_sarcomeres_measured_in_another(tmp_path):
    stripes = np.random.default_rng(0).poisson(5 + 200 * myofibrils(period=9))
    both = {"actin": myofibrils(striped=False) > 0.4, "actinin": stripes}
    path = write_channels(tmp_path / "two.ome.tif", both, (1, 0.2, 0.2), "CYX")
    result = fiberstudio.analyze(path, Recipe(from_mask=True, channel="actin", sarcomere_channel="Actinin"))
    assert result.summary["sarcomere_length_um"] == pytest.approx(1.8, rel=0.02)
    assert result.fibers["sarcomere_length_um"].to_list() == pytest.approx([1.8] * 8, rel=0.03)
    assert result.tracing.run.estimates.sarcomere_channel == 2 and result.summary["muscle_share"] > 0
