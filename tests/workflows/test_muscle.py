from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
import tifffile
from scipy import ndimage

from benchmarks import flaws, muscle, references
from fiberstudio import Recipe, analyze
from fiberstudio.cli.app import run
from fiberstudio.core.edits import Delete, Split
from fiberstudio.core.recipe import Region
from fiberstudio.project.results import load_tracing, save_tracing
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.lens import Lens, image_through
from fiberstudio.simulate.muscle import Muscle
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.tracing.corrections import apply_edits
from fiberstudio.workflows.measure import measure

SHEET = Muscle(cover=0.6, wave=0.05, angle=25, register=0.05)
IN_REGISTER = Muscle(lane=40, gap=0, register=0, disorder=0, beading=0, wave=0, brightness_spread=0)


def block(period=9.0, angle=30.0, side=256, width=126, length=180):
    """A rectangle of Z-lines in perfect register, drawn without the simulator."""
    y, x = np.indices((side, side)) - side / 2
    place = (x - 1j * y) * np.exp(-1j * np.radians(angle))
    lines = np.exp(-0.5 * ((place.real % period - period / 2) / (0.11 * period)) ** 2)
    inside = (np.abs(place.real) < length / 2) & (np.abs(place.imag) < width / 2)
    return np.random.default_rng(0).poisson(5 + 150 * ndimage.gaussian_filter(inside * (0.1 + lines), 0.6))


@pytest.fixture(scope="module")
def sheet():
    return analyze(block())


def test_a_block_in_register_becomes_parallel_lines_along_the_muscle(sheet):
    summary, fibers = sheet.summary, sheet.fibers
    assert summary["mean_angle_deg"] == pytest.approx(30, abs=1)
    assert summary["alignment"] > 0.97
    assert fibers["in_sheet"].all()
    assert (fibers["length_px"] * fibers["width_px"]).sum() == pytest.approx(126 * 180, rel=0.1)
    assert summary["junction_count"] == 0


def test_each_sarcomere_reaches_from_one_z_line_to_the_next(sheet, tmp_path):
    table = pl.read_csv(sheet.save(tmp_path, kinds=["sarcomeres"]) / "sarcomeres.csv")
    assert table.columns == ["fiber_id", "x_px", "y_px", "z_px", "length_px", "angle_deg"]
    assert len(table) == sheet.summary["sarcomere_count"] > 200
    assert sheet.summary["sarcomere_length_px"] == pytest.approx(9, rel=0.005)
    assert sheet.summary["sarcomere_order"] > 0.95
    _, y, x = (sheet.sarcomeres.middles - sheet.sarcomeres.spans / 2 - 128).T
    along = x * np.cos(np.radians(30)) - y * np.sin(np.radians(30))
    assert np.quantile(np.abs(along % 9 - 4.5), 0.95) < 0.5


LAYERS = {
    "fine": (replace(SHEET, period=5), 192),
    "coarse": (replace(SHEET, period=40), 960),
    "doublets": (replace(SHEET, stain="doublets", period=14, line=0.05, second=0.3), 384),
    "bands": (replace(SHEET, stain="bands", floor=0.4, line=0.1, second=0.3), 256),
    "ring": (replace(IN_REGISTER, layout="ring", lane=8, radius=40), 256),
    "fan": (replace(IN_REGISTER, layout="fan", radius=40), 256),
    "tilted": (replace(SHEET, thickness=5, tilt=30, cover=0.9), 160, 20),
}


@cache
def errors_of(name):
    image, truth = muscle.simulated_muscle(*LAYERS[name])
    return muscle.errors_of(analyze(image, Recipe(z_step=3)).summary, truth)


@pytest.mark.parametrize("name", LAYERS)
def test_simulated_muscle_has_its_period_and_amount(name):
    period, _, _, amount, _ = errors_of(name)
    assert abs(period) < 0.015
    assert abs(amount) < 0.1


@pytest.mark.parametrize("name", LAYERS)
def test_simulated_muscle_has_its_direction(name):
    _, angle, alignment, _, _ = errors_of(name)
    assert abs(angle) < 1
    assert abs(alignment) < 0.03


def test_sheets_and_sarcomeres_do_not_depend_on_the_blocks():
    image, _ = muscle.simulated_muscle(replace(SHEET, thickness=2, tilt=8), 224, 8)
    whole, pieces = (analyze(image, Recipe(block_size=size)) for size in (1024, 96))
    assert len(whole.sarcomeres) > 200
    np.testing.assert_allclose(pieces.network.points, whole.network.points, atol=0.02)
    np.testing.assert_allclose(pieces.sarcomeres.lengths, whole.sarcomeres.lengths, atol=0.02)


def test_muscle_that_loses_its_stripes_bit_by_bit_loses_its_share_bit_by_bit():
    image = muscle.simulated_muscle(replace(SHEET, angle=0, wave=0, cover=1), 320, photons=400)[0][0].astype(float)
    melted = np.random.default_rng(0).poisson(ndimage.gaussian_filter1d(image, 8, axis=1))
    counts = [
        analyze(np.where(np.arange(320) < columns, melted, image)).summary["sarcomere_count"]
        for columns in (0, 80, 160, 240, 320)
    ]
    np.testing.assert_allclose(np.divide(counts, counts[0]), [1, 0.75, 0.5, 0.25, 0], atol=0.08)


def test_order_falls_with_disorder_and_not_with_light():
    def order(photons, **changes):
        return analyze(muscle.simulated_muscle(replace(SHEET, **changes), 320, photons=photons)[0]).summary[
            "sarcomere_order"
        ]

    assert order(500, disorder=1.0, register=0.3) < order(500) - 0.15
    assert order(8) == pytest.approx(order(500), abs=0.03)


def test_the_report_on_muscle_says_how_sarcomeres_were_measured(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", block().astype(np.uint16))
    assert run(["analyze", str(tmp_path / "a.tif"), "--export", "report", "--out", str(tmp_path / "out")]) == 0
    assert "complex demodulation" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_many_stripes_without_proof_leave_the_share_of_muscle_unknown(sheet, monkeypatch):
    monkeypatch.setattr("fiberstudio.metrics.sarcomeres.LEAST_SIGNIFICANCE", 1000)
    summary = measure(sheet.tracing).summary
    assert (summary["sarcomere_length_px"], summary["muscle_share"]) == (None, None)
    assert "regular stripes" in summary["empty_because"]


def test_stripes_that_cannot_be_sarcomeres_give_no_length_but_the_reason():
    image, _ = muscle.simulated_muscle(replace(SHEET, disorder=0.6, beading=0.4, register=0.3), 256)
    summary = analyze(image, Recipe(pixel_size=1)).summary
    assert (summary["sarcomere_length_um"], summary["muscle_share"]) == (None, None)
    assert "correct the pixel size" in summary["empty_because"]


def test_sarcomeres_follow_corrections_and_regions_and_are_stored(sheet, tmp_path):
    save_tracing(sheet.tracing, tmp_path / "a.npz")
    tracing = load_tracing(tmp_path / "a.npz")
    assert measure(tracing).summary == sheet.summary
    gone, cut = sheet.fibers.sort("length_px")["fiber_id"][-2:]
    line = sheet.network.polyline(int(np.flatnonzero(sheet.network.ids == cut)[0]))
    edits = [Delete(fibers=(gone,)), Split(fiber=cut, at=tuple(line[len(line) // 2].tolist()))]
    before, after = sheet.sarcomeres.fiber_ids, measure(apply_edits(tracing, edits)).sarcomeres.fiber_ids
    assert len(after) == len(before) - (before == gone).sum()
    assert (after == cut).sum() == pytest.approx((before == cut).sum() / 2, abs=1.5)
    left = Region(points=((-1, -1), (-1, 128), (300, 128), (300, -1)))
    half = measure(replace(tracing, run=tracing.run.model_copy(update={"recipe": Recipe(regions=(left,))})))
    assert len(half.sarcomeres) == (sheet.sarcomeres.middles[:, 2] < 128).sum()
    assert set(half.sarcomeres.fiber_ids) <= set(half.network.ids)


def test_settings_that_name_the_former_model_for_muscle_use_the_shipped_one(sheet):
    assert analyze(block(), Recipe(model="striated")).summary == sheet.summary


@pytest.mark.parametrize(
    "lens",
    [
        Lens(pinhole=3, spherical=1.5, resolution=1.3),
        Lens("widefield", 1.3, spherical=1.5),
    ],
    ids=["open", "widefield"],
)
def test_out_of_focus_rings_are_no_fibers(lens):
    image, length = references.through_a_lens(lens, count=5, side=176)
    assert analyze(image, Recipe(z_step=3)).summary["total_length_px"] == pytest.approx(length, rel=0.1)


@pytest.mark.xfail(reason="thick fibers that overlap thin ones are partly missed", raises=AssertionError)
def test_thin_and_thick_fibers_are_traced_side_by_side():
    plain = {"shape": (1, 512, 512), "debris": 0, "haze": 0, "photons": 300}
    thin = SimulatedVolume(Tissue(seed=1, fiber_width=2.5, density=0.04, **plain))
    thick = SimulatedVolume(Tissue(seed=2, fiber_width=11, fiber_length=300, bend_length=500, density=0.12, **plain))
    true = sum(
        np.linalg.norm(np.diff(each.truth.polyline(i), axis=0), axis=1).sum()
        for each in (thin, thick)
        for i in range(len(each.truth))
    )
    assert analyze(thin.read() + thick.read()).summary["total_length_px"] == pytest.approx(true, rel=0.1)


def packed(seed, side=320):
    """Thin fibers side by side at uneven distances, each a little askew, drawn without the simulator."""
    random, (y, x) = np.random.default_rng(seed), np.indices((side, side))
    places = np.cumsum(random.uniform(5, 12, side))
    places = places[(places > 10) & (places < side - 10)]
    light = sum(
        random.uniform(0.5, 1.3) * np.exp(-(((y - place - random.normal(0, 0.006) * (x - side / 2)) / 2.2) ** 2))
        for place in places
    )
    grain = np.exp(0.8 * ndimage.gaussian_filter(random.standard_normal(light.shape), 1.3))
    return random.poisson(150 * (0.4 + light) * grain), len(places) * side


_LOSES_SOME = pytest.mark.xfail(reason="the faintest of close parallel fibers are missed", raises=AssertionError)


@pytest.mark.parametrize("seed", [1, pytest.param(0, marks=_LOSES_SOME)])
def test_packed_smooth_fibers_keep_their_length(seed):
    image, length = packed(seed)
    assert analyze(image).summary["total_length_px"] == pytest.approx(length, rel=0.1)


def test_the_real_stills_are_followed_and_have_their_sarcomere_length(real_data):
    scores = []
    for name in muscle.STILLS:
        result, places = analyze(real_data / f"cardiac/{name}.tif"), muscle.reference_places(real_data, name)
        scores.append(muscle.followed_and_across(result.network, places))
        assert result.summary["sarcomere_length_px"] == pytest.approx(np.median(places[:, 3]), rel=0.06), name
    followed, across = np.transpose(scores)
    assert followed.mean() >= 0.9 and followed.min() >= 0.75 and across.mean() <= 0.05
    assert result.summary["sarcomere_count"] >= 400


def test_every_part_of_a_real_tissue_has_sarcomeres(real_data):
    tissue = references.read_image(real_data / "cardiac/tissue.tif")
    for y, x in (200, 700), (500, 1020):
        assert analyze(tissue[:, y : y + 300, x : x + 300]).summary["sarcomere_length_px"] == pytest.approx(
            8.2, rel=0.1
        )


def test_real_stress_fibers_are_not_called_striated(real_data):
    for path in (real_data / "collagen/stress_fibers.tif", *sorted(real_data.glob("traced/actin/images/*"))):
        assert analyze(references.read_image(path)).summary["sarcomere_length_px"] is None, path.name


def test_a_fiber_eight_times_as_wide_as_the_rest_is_traced_too():
    thin = SimulatedVolume(
        Tissue(seed=1, shape=(1, 384, 512), fiber_width=2.5, density=0.03, debris=0, haze=0, photons=300)
    )
    thick = ndimage.gaussian_filter(
        150.0 * ((np.abs(np.indices((160, 512))[0] - 80) < 12) & (np.abs(np.arange(512) - 256) < 200)), 2
    )
    image = np.vstack([thin.read()[0], 100 + np.random.default_rng(0).poisson(5 + thick)])
    (widest,) = analyze(image).fibers.filter(pl.col("width_px") > 10).iter_rows(named=True)
    assert (widest["length_px"], widest["width_px"]) == pytest.approx((400, 24), rel=0.1)


def test_a_wide_fiber_is_traced_though_it_is_far_fainter_than_the_thin_ones():
    thin = SimulatedVolume(
        Tissue(seed=1, shape=(1, 192, 384), fiber_width=2.5, density=0.05, debris=0, haze=0, photons=300)
    )
    y, x = np.indices((96, 384))
    faint = ndimage.gaussian_filter(42.0 * ((np.abs(y - 48 - 0.05 * (x - 192)) < 4.5) & (np.abs(x - 192) < 160)), 1)
    image = np.vstack([thin.read()[0], 100 + np.random.default_rng(0).poisson(5 + faint)])
    (widest,) = analyze(image).fibers.filter(pl.col("width_px") > 7).iter_rows(named=True)
    assert (widest["length_px"], widest["width_px"]) == pytest.approx((320, 9), rel=0.1)


@pytest.mark.parametrize("depth", [11, 12])
def test_a_thin_layer_has_its_length_whether_it_lies_on_a_slice_or_between_two(depth):
    image, truth = muscle.simulated_muscle(replace(SHEET, thickness=0.7), 160, depth)
    assert analyze(image, Recipe(z_step=3)).summary["total_length_px"] == pytest.approx(truth.length, rel=0.1)


def test_the_volume_of_a_solid_tilted_layer_is_that_of_its_muscle():
    image, truth = muscle.simulated_muscle(Muscle(cover=0.6, thickness=3, tilt=6), 176, 16, photons=300)
    summary = analyze(image, Recipe(z_step=3)).summary
    assert summary["tissue_volume_px3"] == pytest.approx(truth.muscle, rel=0.1)


@pytest.mark.parametrize(("thickness", "tilt"), [(1.5, 20), (3, 30)])
def test_a_tilted_layer_that_leaves_the_stack_is_all_muscle_and_as_dense_as_a_level_one(thickness, tilt):
    image, truth = muscle.simulated_muscle(replace(SHEET, cover=0.8, thickness=thickness, tilt=tilt), 224, 16)
    summary = analyze(image, Recipe(z_step=3)).summary
    assert summary["muscle_share"] > 0.9
    assert summary["length_density_px_per_px3"] == pytest.approx(truth.length / truth.muscle, rel=0.1)


def test_smooth_fibers_beneath_solid_muscle_count_as_tissue():
    layer, truth = muscle.simulated_muscle(Muscle(thickness=2), 256, 10, photons=200)
    fibers = SimulatedVolume(Tissue(shape=(14, 256, 256), seed=2, density=0.1, photons=200)).read().astype(float)
    fibers -= np.quantile(fibers, 0.1)
    stack = np.concatenate([layer[:8], 108 + 200 * fibers / np.quantile(fibers, 0.998)])
    share = analyze(stack, Recipe(z_step=3)).summary["muscle_share"]
    assert share == pytest.approx(truth.muscle / (truth.muscle + 3 * fibers.size), rel=0.1)


def test_a_thin_tilted_layer_keeps_its_slant_and_its_sarcomere_length():
    layer = Muscle(cover=0.8, wave=0.08, angle=25, tilt=30, thickness=1)
    image, truth = muscle.simulated_muscle(layer, 256, 24, seed=4)
    result = analyze(image, Recipe(z_step=3))
    assert not result.tracing.run.estimates.slice_shifts
    assert result.summary["mean_elevation_deg"] == pytest.approx(30, abs=3)
    assert result.summary["sarcomere_length_px"] == pytest.approx(truth.period, rel=0.015)


@pytest.mark.parametrize("depth", [6, 12])
def test_a_few_slices_through_solid_muscle_hold_a_layer_of_lines_for_each_period_of_depth(depth):
    image, truth = muscle.simulated_muscle(replace(SHEET, thickness=8, cover=0.8), 160, depth)
    assert analyze(image, Recipe(z_step=3)).summary["total_length_px"] == pytest.approx(truth.length, rel=0.15)


def test_a_stack_thinner_than_a_sarcomere_holds_as_much_line_as_one_of_its_slices():
    image, _ = muscle.simulated_muscle(replace(SHEET, thickness=8), 160, 2, z_step=2)
    recipe = Recipe(z_step=2, merge_slices=1)
    single, stack = (analyze(each, recipe).summary["total_length_px"] for each in (image[1], image))
    assert stack == pytest.approx(single, rel=0.05)


def test_one_layer_seen_in_and_out_of_focus_is_one_layer(sheet):
    stack = np.stack([ndimage.gaussian_filter(block().astype(float), 0.5 * abs(z)) for z in range(-4, 5)])
    found = analyze(np.random.default_rng(1).poisson(stack), Recipe(z_step=2.25)).summary["total_length_px"]
    assert found == pytest.approx(sheet.summary["total_length_px"], rel=0.05)


def test_a_layer_whose_faint_image_reaches_the_ends_of_the_stack_keeps_its_own_depth():
    layer = Muscle(period=8, cover=0.4, thickness=0.8, register=0.05, stain="bands", beading=0.3)
    image, truth = muscle.simulated_muscle(layer, 192, 10, 1.6, photons=5000)
    volume = analyze(image, Recipe(z_step=1.6)).summary["tissue_volume_px3"]
    assert volume == pytest.approx(truth.muscle, rel=0.3)


@pytest.mark.parametrize("optics", [{"microscope": "widefield"}, {"spherical": 1.5}], ids=str)
def test_stripes_that_come_back_beyond_the_focus_are_no_further_layers(optics):
    image, _ = muscle.simulated_muscle(replace(SHEET, cover=0.8), 192, 20, photons=400, aperture=0.65, **optics)
    result = analyze(image, Recipe(z_step=3))
    assert np.ptp(result.network.points[:, 0]) < 6
    assert np.ptp(np.flatnonzero(result.tracing.thumbnail.muscle.mean(axis=(1, 2)) > 10)) < 6


def test_a_dim_layer_beneath_a_bright_one_keeps_its_length():
    layers = (replace(SHEET, thickness=2, cover=0.8, angle=angle) for angle in (25, 32))
    (bright, one), (dim, other) = (muscle.simulated_muscle(each, 192, 24, photons=400) for each in layers)
    found = analyze(np.roll(bright, -4, 0) + 0.25 * np.roll(dim, 4, 0), Recipe(z_step=3)).summary["total_length_px"]
    assert found == pytest.approx(one.length + other.length, rel=0.1)


def test_the_z_line_where_a_tilted_layer_leaves_the_stack_is_no_fiber():
    image, truth = muscle.simulated_muscle(Muscle(cover=0.8, wave=0.08, angle=25, tilt=30), 256, 24)
    assert analyze(image, Recipe(z_step=3)).summary["alignment"] == pytest.approx(truth.alignment, abs=0.03)


@pytest.mark.parametrize(
    ("changes", "z_step", "seed"),
    [
        ({"stain": "doublets", "angle": -49, "disorder": 0.1}, 9.0, 7),
        ({"thickness": 8, "angle": 76.389, "disorder": 0.6}, 5.9, 243),
    ],
    ids=["a thin layer that moves a period a slice", "a thick one whose stripes slant"],
)
def test_the_stripes_of_tilted_muscle_are_not_taken_for_drift(changes, z_step, seed):
    layer = Muscle(period=18, tilt=20, wave=0.08, lane=3, register=0.05, **changes)
    image, truth = muscle.simulated_muscle(layer, 320, 12, z_step, photons=100, seed=seed)
    summary = analyze(image, Recipe(z_step=z_step)).summary
    assert summary["sarcomere_length_px"] == pytest.approx(truth.period, rel=0.015)


def test_the_sweep_of_a_thin_tilted_layer_with_faint_stripes_is_not_taken_for_drift():
    layer = Muscle(stain="bands", floor=0.5, line=0.1, thickness=0.8, tilt=28, period=12, angle=25)
    image, truth = muscle.simulated_muscle(layer, 256, 14, 4.0, photons=150)
    result = analyze(image, Recipe(z_step=4))
    assert not result.tracing.run.estimates.slice_shifts
    assert result.summary["total_length_px"] == pytest.approx(truth.length, rel=0.1)


@pytest.mark.parametrize("strength", ["3 px a slice", "jitter 3 px"])
def test_slices_that_move_along_the_muscle_are_not_taken_for_a_tilt(strength):
    image, truth = muscle.simulated_muscle(replace(SHEET, period=13, angle=88, thickness=8, cover=0.8), 224, 12)
    moved = next(trial for trial in flaws.trials(image) if trial.strength == strength).image
    summary = analyze(moved, Recipe(z_step=3)).summary
    assert summary["sarcomere_length_px"] == pytest.approx(truth.period, rel=0.015)


def test_bright_specks_cost_muscle_no_more_than_they_cover():
    image = muscle.simulated_muscle(Muscle(stain="bands", floor=0.6, line=0.1), 256, photons=400)[0]
    speckled = next(trial for trial in flaws.trials(image) if trial.strength == "0.9%, x10").image
    plain, found = (analyze(each).summary["total_length_px"] for each in (image, speckled))
    assert found == pytest.approx(plain, rel=0.03)


def test_bright_specks_above_and_below_a_few_fibers_add_nothing_to_their_volume():
    image = np.zeros((40, 192, 192), np.float32)
    for line in range(12):
        image[16 + line % 6, 10 + 15 * line, 10:-10] = 1
    image = np.random.default_rng(0).poisson(1 + 2000 * ndimage.gaussian_filter(image, (0.8, 1.3, 1.3)))
    plain, specked = (
        analyze(each, Recipe(z_step=3)).summary["tissue_volume_px3"]
        for each in (image, next(flaws.trials(image)).image)
    )
    assert specked == pytest.approx(plain, rel=0.05)


def test_bright_specks_above_and_below_a_layer_add_nothing_to_its_volume():
    image = muscle.simulated_muscle(Muscle(period=11, thickness=0.8), 224, 10, 5.5, photons=300)[0]
    speckled = next(trial for trial in flaws.trials(image) if trial.strength == "0.9%, x10").image
    plain, found = (analyze(each, Recipe(z_step=5.5)).summary["tissue_volume_px3"] for each in (image, speckled))
    assert found == pytest.approx(plain, rel=0.05)


def test_real_collagen_is_not_taken_for_a_few_coarse_stripes_however_it_lies(real_data):
    image = references.collagen(real_data, "a")[0]
    lengths = [analyze(view).summary["total_length_px"] for view in (image, image[..., ::-1], image.swapaxes(1, 2))]
    assert lengths[1:] == pytest.approx([lengths[0]] * 2, rel=0.03)


def test_an_even_sheet_runs_square_to_its_stripes_and_not_along_its_outline():
    """Its stripes are upright, and its outline rises by 20 degrees."""
    y, x = np.indices((256, 256)) - 128
    band = np.abs(y * np.cos(np.radians(20)) + x * np.sin(np.radians(20))) < 36
    stripes = np.exp(2 * (np.cos(2 * np.pi * x / 9) - 1))
    image = np.random.default_rng(0).poisson(5 + 150 * ndimage.gaussian_filter(band * stripes, 0.8))
    assert analyze(image).summary["mean_angle_deg"] == pytest.approx(0, abs=1)


@pytest.mark.parametrize("name", ["rod", "zlines_c", "cell"])
def test_real_muscle_laid_into_a_stack_has_the_measures_of_its_still(real_data, name):
    still = references.read_image(real_data / f"cardiac/{name}.tif")[0].astype(np.float32)
    still = ndimage.zoom(still, 8.5 / np.median(muscle.reference_places(real_data, name)[:, 3]))
    still = (still - np.quantile(still, 0.02)).clip(0)
    sections = np.multiply.outer(np.float32([0, 0, 0, 0, 0.4, 1, 0.4, 0, 0, 0, 0]), still)
    light = image_through(Lens(resolution=1.3), sections, 3, np.arange(len(sections)), 8.5).clip(0)
    stack = np.random.default_rng(0).poisson(2 + 150 * light / np.quantile(light, 0.998))
    flat, deep = analyze(still).summary, analyze(stack, Recipe(z_step=3)).summary
    assert deep["total_length_px"] == pytest.approx(flat["total_length_px"], rel=0.1)
    assert deep["sarcomere_length_px"] == pytest.approx(flat["sarcomere_length_px"], rel=0.02)
    assert deep["alignment"] == pytest.approx(flat["alignment"], abs=0.05)
