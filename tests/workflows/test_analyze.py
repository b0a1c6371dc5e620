from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from benchmarks import references
from fiberstudio import FiberStudioError, Recipe, analyze
from fiberstudio.core.errors import Cancelled
from fiberstudio.core.progress import Progress
from fiberstudio.core.volume import ArrayVolume, Spacing
from fiberstudio.metrics.agreement import centerline_scores, fiber_scores
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.measure import measure
from fiberstudio.workflows.prepare import prepare
from fiberstudio.workflows.trace import trace
from tests.tracing.drawing import line, tube

RANDOM = np.random.default_rng(0)


def total_length(network):
    return sum(
        np.linalg.norm(np.diff(network.polyline(i) * network.frame.voxel, axis=0), axis=1).sum()
        for i in range(len(network))
    )


def imaged(mask, blur=1.0):
    return (
        np.random.default_rng(1).poisson(5 + 100 * ndimage.gaussian_filter(mask.astype(float), blur)).astype(np.uint16)
    )


@pytest.fixture(scope="module")
def stack():
    return SimulatedVolume(Tissue(shape=(10, 256, 320), seed=11, density=0.08))


@pytest.fixture(scope="module")
def plane():
    return SimulatedVolume(Tissue(shape=(1, 400, 400), seed=12)).read()[0]


def test_a_stack_is_traced_as_whole_fibers(stack):
    result = analyze(stack)
    assert centerline_scores(result.network, stack.truth).f1 > 0.97
    assert fiber_scores(result.network, stack.truth).f1 > 0.75
    assert result.summary["total_length_um"] == pytest.approx(total_length(stack.truth), rel=0.05)
    assert result.summary["mean_width_um"] == pytest.approx(stack.tissue.apparent_width * 0.3, rel=0.15)
    assert result.summary["sarcomere_length_um"] is None


def test_ends_do_not_bend_towards_the_rows():
    angles = range(14, 42, 3)
    found = [analyze(imaged(line(angle, 70, side=120))).summary["mean_angle_deg"] for angle in angles]
    assert abs(np.mean(np.subtract(found, angles))) < 0.25


def test_a_name_is_no_recipe(plane):
    with pytest.raises(FiberStudioError, match="must be a fiberstudio"):
        analyze(plane, "thesis")


@pytest.mark.parametrize(("elevation", "shortfall"), [(45, 0.08), (70, 0.1), (90, 0.1)])
def test_steep_fibers_are_traced_and_their_cross_sections_are_no_stripes(elevation, shortfall):
    volume = SimulatedVolume(Tissue(shape=(32, 192, 192), seed=15, density=0.06, mean_elevation=elevation, tilt=4))
    result = analyze(volume)
    assert result.tracing.run.estimates.striation_period is None
    assert result.summary["total_length_um"] == pytest.approx(total_length(volume.truth), rel=shortfall)
    assert result.summary["mean_elevation_deg"] == pytest.approx(elevation, rel=0.1)


@pytest.mark.parametrize(("period", "width"), [(6, 4), (9, 6), (22, 14)])
def test_striated_fibers_are_traced_along_and_give_their_period(period, width):
    size = {"fiber_width": width, "fiber_length": 25 * period, "bend_length": 25 * period, "debris": 0}
    tissue = Tissue(
        shape=(1, 50 * period, 50 * period),
        seed=13,
        striation_period=period,
        mean_angle=60,
        spread=8,
        spacing=Spacing(1, 2 / period, 2 / period),
        **size,
    )
    volume = SimulatedVolume(tissue)
    summary = analyze(volume).summary
    assert summary["mean_angle_deg"] == pytest.approx(60, abs=8)
    assert summary["total_length_um"] == pytest.approx(total_length(volume.truth), rel=0.06)
    assert summary["sarcomere_length_um"] == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("settings", [{}, {"mode": "2d"}, {"fiber_width": 2.2}, {"from_mask": True}], ids=str)
def test_any_block_size_gives_the_same_fibers(stack, settings):
    source = stack.read() > 135 if "from_mask" in settings else stack
    whole, pieces = (analyze(source, Recipe(block_size=size, **settings)).network for size in (1024, 96))
    assert len(whole) > 20
    np.testing.assert_array_equal(pieces.offsets, whole.offsets)
    np.testing.assert_allclose(pieces.points, whole.points, atol=0.02)
    np.testing.assert_array_equal(pieces.junctions.members, whole.junctions.members)


def test_blocks_in_depth_give_the_same_fibers(monkeypatch):
    volume = SimulatedVolume(Tissue(shape=(40, 96, 96), seed=14, tilt=30, density=0.06))
    whole = analyze(volume).network
    monkeypatch.setattr("fiberstudio.workflows.blockwise.BLOCK_VOXELS", 1)
    assert len(whole) > 10
    np.testing.assert_allclose(analyze(volume).network.points, whole.points, atol=0.02)


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((300, 300), np.uint8),
        np.full((4, 100, 100), 777, np.uint16),
        np.full((60, 60), 65535, np.uint16),
        np.full((60, 60), np.nan),
        np.ones((1, 1)),
        RANDOM.normal(size=(1, 300)),
        RANDOM.normal(size=(5, 3, 2)),
        RANDOM.normal(-50, 10, (512, 512)),
        RANDOM.normal(500, 10, (8, 200, 200)),
        RANDOM.poisson(0.3, (400, 400)),
        RANDOM.poisson(3, (6, 200, 200)),
        RANDOM.integers(0, 256, (400, 400), np.uint8),
    ],
    ids=lambda image: f"{image.dtype}{image.shape}",
)
def test_nothing_is_found_in_nothing(image):
    result = analyze(image)
    assert (result.summary["fiber_count"], result.summary["alignment"]) == (0, None)
    assert {"fiber_id", "length_px", "angle_deg"} <= set(result.fibers.columns)


def test_an_empty_slice_stays_empty(plane):
    noise = RANDOM.normal(100, 2, plane.shape).astype(plane.dtype)
    assert set(analyze(np.stack([noise, plane, noise]), Recipe(mode="2d")).network.points[:, 0]) == {1}


@pytest.mark.parametrize(
    ("move", "angle_of"),
    [
        (np.rot90, lambda a: a + 90),
        (np.fliplr, lambda a: -a),
        (np.flipud, lambda a: -a),
        (np.transpose, lambda a: 90 - a),
    ],
)
def test_turns_and_flips_move_the_angle_and_nothing_else(plane, move, angle_of):
    before, after = analyze(plane).summary, analyze(move(plane)).summary
    assert abs(wrap_angle(after["mean_angle_deg"] - angle_of(before["mean_angle_deg"]))) < 0.5
    assert after["total_length_px"] == pytest.approx(before["total_length_px"], rel=0.02)


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a + np.uint16(32768),
        lambda a: a * 1e-6 - 3,
        lambda a: a.astype(">u2"),
        lambda a: a.astype(np.int32) - 5000,
    ],
    ids=["offset", "tiny floats", "big-endian", "negative"],
)
def test_the_stored_range_does_not_matter(plane, change):
    assert analyze(change(plane)).summary["total_length_px"] == pytest.approx(
        analyze(plane).summary["total_length_px"], rel=0.01
    )


def test_missing_and_hot_pixels_change_little(plane):
    damaged = plane.astype(np.float32)
    damaged.flat[RANDOM.choice(plane.size, 90)] = [np.nan, np.inf, 60000] * 30
    assert analyze(damaged).summary["total_length_px"] == pytest.approx(
        analyze(plane).summary["total_length_px"], rel=0.03
    )


def test_glaring_debris_does_not_hide_the_fibers(plane):
    glaring = plane.copy()
    glaring[20:50, 20:50] = 20000
    assert analyze(glaring).summary["total_length_px"] == pytest.approx(
        analyze(plane).summary["total_length_px"], rel=0.05
    )


def test_a_lone_fiber_has_its_angle_length_and_intensity():
    (fiber,) = analyze(imaged(line(45, radius=2.5)[0]), Recipe(pixel_size=0.5)).fibers.iter_rows(named=True)
    assert fiber["angle_deg"] == pytest.approx(45, abs=0.5)
    assert fiber["length_um"] == pytest.approx(100, rel=0.04)
    assert fiber["mean_intensity"] == pytest.approx(103, rel=0.05)
    assert not fiber["touches_border"]


@pytest.mark.parametrize(("elevation", "z_step"), list(product((0, 25, 60, 75), (1, 3, 10))))
def test_one_fiber_at_any_elevation_and_z_step(elevation, z_step):
    rise, run = 50 * np.sin(np.radians(elevation)) / z_step, 50 * np.cos(np.radians(elevation))
    middle = round(rise + 12 / z_step) + 2
    fine = tube(
        (2 * middle * z_step + 1, 48, 128),
        ((middle - rise) * z_step, 24, 64 - run),
        ((middle + rise) * z_step, 24, 64 + run),
        2,
    )
    image = imaged(ndimage.gaussian_filter1d(fine.astype(float), max(2, z_step / 2.5), axis=0)[::z_step], (0, 0.8, 0.8))
    (fiber,) = analyze(ArrayVolume(image, Spacing(z_step, 1, 1))).fibers.iter_rows(named=True)
    assert fiber["length_um"] == pytest.approx(100, rel=0.12)
    assert abs(fiber["elevation_deg"]) == pytest.approx(elevation, abs=5)


def test_oblong_pixels_give_the_physical_angle():
    image = imaged(line(45, radius=2.5)[0])[::2]
    assert analyze(ArrayVolume(image, Spacing(None, 2, 1))).summary["mean_angle_deg"] == pytest.approx(45, abs=1)


def test_a_preview_gives_the_numbers_of_the_full_run_there():
    prepared = prepare(SimulatedVolume(Tissue(shape=(1, 700, 700), seed=15)), Recipe())
    preview = trace(prepared, box=(slice(None), slice(250, 450), slice(300, 500)))
    full = trace(prepared)
    there = measure(type(full)(full.name, full.network, full.thumbnail, preview.run)).summary
    assert len(preview.network) < len(full.network)
    for name in ("fiber_count", "total_length_um", "alignment", "junction_count"):
        assert measure(preview).summary[name] == pytest.approx(there[name], rel=0.01)


def test_what_was_assumed_is_said_and_stored(stack):
    said = []
    run = analyze(stack.read(), progress=Progress(on_note=said.append)).tracing.run
    assert any("z step is unknown" in note for note in said)
    assert any("z step is unknown" in note for note in run.notes)
    assert run.estimates.fiber_width == pytest.approx(stack.tissue.apparent_width, rel=0.3)


def test_the_stored_estimates_repeat_the_run():
    volume = SimulatedVolume(Tissue(shape=(1, 400, 400), seed=16, fiber_width=9))
    first = analyze(volume)
    width = first.tracing.run.estimates.fiber_width
    assert first.tracing.run.estimates.shrink > 1.3
    assert analyze(volume, Recipe(fiber_width=width)).fibers.equals(first.fibers)


def test_cancel_stops_a_run(stack):
    progress = Progress(lambda fraction, _: fraction > 0.1 and progress.cancel())
    with pytest.raises(Cancelled):
        analyze(stack, Recipe(block_size=64), progress=progress)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"channel": 3}, "no channel 3"),
        ({"channel": "GFP"}, "no channel GFP"),
        ({"time": 2}, "no time point 2"),
        ({"model": "lightfield"}, "is a lightfield model"),
    ],
)
def test_a_setting_that_does_not_fit_is_named(plane, settings, cause):
    with pytest.raises(FiberStudioError, match=cause):
        analyze(plane, Recipe(**settings))


def test_real_muscle_is_traced_along_its_myofibrils(real_data):
    image = references.read_image(real_data / "cardiac/tissue.tif")[0]
    plain, turned = analyze(image).summary, analyze(np.rot90(image)).summary
    assert abs(plain["mean_angle_deg"]) < 12
    assert plain["alignment"] > 0.6
    assert turned["total_length_px"] == pytest.approx(plain["total_length_px"], rel=0.05)


def test_real_collagen_agrees_with_its_published_traces(real_data):
    cases = [references.collagen(real_data, name) for name in "ab"]
    assert np.mean([centerline_scores(analyze(image).network, truth).f1 for image, truth in cases]) >= 0.82


def test_the_microtubules_are_chosen_among_four_channels(real_data):
    assert analyze(real_data / "imaris/PtK2Cell.ims").tracing.run.estimates.channel == 2


@pytest.mark.parametrize("depth", [3, 5])
def test_a_thin_section_whose_slices_all_show_the_same(depth):
    image = imaged(np.repeat(line(20, radius=2) | line(100, radius=2), depth, axis=0), (0, 1, 1))
    assert analyze(image).fibers["length_px"].to_list() == pytest.approx([200, 200], rel=0.03)


@pytest.mark.parametrize(
    ("pitch", "turns", "settings"),
    [
        (7, 0, {"pixel_size": 1}),
        (8, 1, {"striation_period": 0}),
        (12, 0, {"pixel_size": 1}),
        (24, 0, {}),
    ],
)
def test_ruled_lines_that_cannot_be_sarcomeres_are_fibers(pitch, turns, settings):
    mask = np.zeros((256, 256), bool)
    mask[24:232:pitch, 20:236] = True
    result = analyze(np.rot90(imaged(mask), turns), Recipe(**settings))
    assert not result.tracing.run.estimates.striping_removed
    summary = result.summary
    unit = "um" if "pixel_size" in settings else "px"
    assert summary["fiber_count"] == mask[:, 100].sum()
    assert summary[f"total_length_{unit}"] == pytest.approx(mask.sum(), rel=0.03)
    assert summary[f"sarcomere_length_{unit}"] is None


def test_diagonal_ruled_lines_are_not_taken_for_noise():
    y, x = np.indices((200, 200))
    summary = analyze(imaged((y + x) % 11 < 2), Recipe(striation_period=0)).summary
    assert summary["total_length_px"] == pytest.approx(200**2 * 2**0.5 / 11, rel=0.05)
    assert summary["mean_angle_deg"] == pytest.approx(45, abs=1)


def test_a_colour_array_is_not_taken_for_a_stack(plane):
    with pytest.raises(FiberStudioError, match="colour image"):
        analyze(np.dstack([plane] * 3))


def test_dark_fibers_on_white_are_pointed_out(plane):
    assert any("invert" in note for note in analyze(1000 - plane).tracing.run.notes)
    assert not any("invert" in note for note in analyze(plane).tracing.run.notes)


@pytest.mark.xfail(reason="fibers that run within a slice of each other share one ridge", raises=AssertionError)
def test_a_dense_stack_keeps_its_length():
    volume = SimulatedVolume(Tissue(shape=(12, 256, 256), seed=16, density=0.3))
    assert analyze(volume).summary["total_length_um"] == pytest.approx(total_length(volume.truth), rel=0.06)
