"""The same tissue gives the same numbers, however it was imaged."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks import flaws, muscle, references, robustness
from fiberstudio import Recipe, analyze
from fiberstudio.core.volume import ArrayVolume
from fiberstudio.filters.channels import likeliest_by_name
from fiberstudio.filters.scale import Look
from fiberstudio.filters.sharpness import is_blurred
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.muscle import Muscle
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.prepare import choose_channel, prepare

MUSCLE = Muscle(cover=0.6, wave=0.08, register=0.15, disorder=0.3, beading=0.2)


@pytest.fixture(scope="module")
def still():
    return muscle.simulated_muscle(MUSCLE, 384, photons=300)[0]


@pytest.fixture(scope="module")
def stack():
    return SimulatedVolume(Tissue(shape=(12, 224, 224), seed=21, density=0.1)).read()


@pytest.fixture(scope="module")
def excesses(still):
    """For each trial, the largest error in units of its limit."""
    plain, found = robustness.analysed(still, 3), {}
    for trial in flaws.trials(still, largest_zoom=2):
        errors = robustness.errors(plain, trial, 3)
        found[trial.kind, trial.strength] = max(abs(errors[name]) / limit for name, limit in robustness.LIMITS.items())
    return found


def test_no_flaw_and_no_change_of_view_moves_a_measure_of_muscle_far(excesses):
    assert max(excesses.values()) < 3, excesses


def test_nearly_every_flaw_leaves_all_measures_of_muscle_within_their_limits(excesses):
    assert np.mean([excess <= 1 for excess in excesses.values()]) >= 0.95, excesses


@pytest.mark.parametrize("name", ["cell", "zlines_b", "zlines_c", "noisy"])
def test_a_mirror_turns_the_mean_angle_of_real_muscle_over(real_data, name):
    image = references.read_image(real_data / f"cardiac/{name}.tif")
    plain, mirrored = (analyze(each).summary["mean_angle_deg"] for each in (image, image[..., ::-1].copy()))
    assert abs(wrap_angle(plain + mirrored)) < 0.2


@pytest.mark.parametrize(("top", "seed"), [(200, 2), (500, 5)])
def test_a_small_piece_of_dim_tissue_keeps_its_sarcomeres_under_specks(real_data, top, seed):
    piece = references.read_image(real_data / "cardiac/tissue.tif")[:, top : top + 300, 1020:1320]
    specked = next(each.image for each in flaws.trials(piece, seed) if each.strength == "0.9%, x10")
    plain, found = (analyze(each, Recipe(pixel_size=0.25)).summary["sarcomere_length_um"] for each in (piece, specked))
    assert found == pytest.approx(plain, rel=0.02)


def test_a_tissue_is_found_wherever_it_lies_in_an_empty_frame(still):
    frame = np.random.default_rng(0).poisson(15, (1, 2400, 3300)).astype(np.uint16) + 100
    frame[:, 1900:2284, 300:684] = still
    alone, placed = (prepare(ArrayVolume(each), Recipe()) for each in (still, frame))
    assert placed.sizes.period == pytest.approx(alone.sizes.period, rel=0.03)
    assert placed.floor * placed.levels.span == pytest.approx(alone.floor * alone.levels.span, rel=0.15)


def test_fill_is_no_background_no_tissue_and_no_edge():
    image = SimulatedVolume(Tissue(shape=(1, 320, 320), seed=22, density=0.2, offset=3000)).read()
    plain, padded = (analyze(each).summary for each in (image, np.pad(image, ((0, 0), (0, 0), (0, 200)))))
    assert padded["tissue_area_px2"] == pytest.approx(plain["tissue_area_px2"], rel=0.02)
    assert padded["total_length_px"] == pytest.approx(plain["total_length_px"], rel=0.02)
    assert padded["axis_angle_deg"] is None


def test_a_black_background_is_not_fill(stack):
    assert not prepare(ArrayVolume(np.maximum(stack, 125) - 125), Recipe()).zeros_are_fill


@pytest.mark.parametrize(
    "change",
    [
        lambda a: ndimage.median_filter(a, 3),
        lambda a: ndimage.gaussian_filter(a, 1),
        lambda a: ndimage.zoom(a, 2.5, order=3),
        lambda a: a + np.random.default_rng(1).normal(0, 4, (len(a), 1)),
    ],
    ids=["median", "Gaussian", "enlarged", "row offsets"],
)
def test_processed_noise_holds_no_fibers(change):
    assert analyze(change(np.random.default_rng(0).poisson(9, (384, 384)).astype(float))).summary["fiber_count"] == 0


@pytest.mark.parametrize("kind", ["drift", "jitter"])
def test_slices_out_of_register_give_the_same_fibers_in_their_own_coordinates(stack, kind):
    shifts = (
        np.outer(np.arange(12) - 6, (2, 0)) if kind == "drift" else np.random.default_rng(0).integers(-2, 3, (12, 2))
    )
    moved = np.stack(
        [np.pad(plane, np.column_stack([14 + shift, 14 - shift])) for plane, shift in zip(stack, shifts, strict=True)]
    )
    plain, result = analyze(stack), analyze(moved)
    assert not plain.tracing.run.estimates.slice_shifts
    assert np.ptp((result.tracing.run.estimates.slice_shifts - shifts)[1:-1], axis=0).max() <= 1
    assert result.summary["total_length_px"] == pytest.approx(plain.summary["total_length_px"], rel=0.05)
    on_fibers = ndimage.map_coordinates(moved, result.network.points.T, order=0, mode="nearest")
    assert np.median(on_fibers) == pytest.approx(
        np.median(ndimage.map_coordinates(stack, plain.network.points.T, order=0)), abs=3
    )


@pytest.mark.parametrize(("elevation", "spread"), [(20, 15), (45, 15), (70, 15), (25, 3), (35, 3)])
def test_slanted_fibers_are_not_taken_for_drift(elevation, spread):
    volume = SimulatedVolume(Tissue(shape=(16, 192, 192), seed=23, mean_elevation=elevation, spread=spread))
    assert not prepare(volume, Recipe()).frame.shifts


@pytest.mark.parametrize("depth", [2, 6])
def test_slices_that_share_nothing_are_never_averaged(depth):
    planes = [SimulatedVolume(Tissue(shape=(1, 192, 192), seed=seed, spread=90)).read()[0] for seed in range(depth)]
    apart = sum(analyze(plane).summary["total_length_px"] for plane in planes)
    result = analyze(np.stack(planes), Recipe(z_step=16))
    assert result.tracing.run.estimates.merge_slices == 1
    assert result.summary["total_length_px"] == pytest.approx(apart, rel=0.1)


class Channels(ArrayVolume):
    def __init__(self, planes, names):
        super().__init__(planes[0])
        self._planes, self.channels = planes, names

    def _read(self, box, channel, time, level):
        return self._planes[channel][box]


def test_elongated_nuclei_hold_no_fibers_and_are_not_chosen_over_muscle(still):
    random, (y, x) = np.random.default_rng(0), np.indices(still.shape[1:])
    nuclei = sum(np.hypot((x - at) / 24, (y - down) / 10) < 1 for down, at in random.uniform(0, 384, (14, 2))) > 0
    nuclei = random.poisson(5 + 100 * ndimage.gaussian_filter(nuclei * 1.0, 1.2))[None]
    assert analyze(nuclei).summary["fiber_count"] == 0
    assert choose_channel(Channels([nuclei, still], ("Ch1", "Ch2")), Recipe()) == 1


@pytest.mark.parametrize(
    ("names", "likeliest"),
    [
        (("DAPI", "Alexa 488", "T-PMT"), [1]),
        (("phalloidin", "a_actinin", "Hoechst"), [1]),
        (("Ch1", "Ch2", "nuclei"), [0, 1]),
        (("DAPI", "DRAQ5"), [0, 1]),
    ],
)
def test_names_count_in_the_choice_of_channel(names, likeliest):
    assert likeliest_by_name(names) == likeliest


def test_seams_around_a_sparse_specimen_are_no_fibers():
    image, in_seam = np.zeros((12, 320, 320), np.float32), np.arange(320) % 128 > 119
    image[6, np.arange(20, 100), np.arange(20, 100)] = 4000
    image = 30 + ndimage.gaussian_filter(image, (0.8, 1.4, 1.4))
    seamed = image * np.where(in_seam | in_seam[:, None], 1.8, 1).astype(np.float32)
    assert analyze(seamed, Recipe(z_step=3)).summary["total_length_px"] == pytest.approx(80 * 2**0.5, rel=0.1)


def test_hot_pixels_are_not_taken_for_noise(still):
    hot = np.where(np.random.default_rng(0).random(still.shape) < 0.003, 9000, still)
    noises = [analyze(each).tracing.run.estimates.noise for each in (still, hot)]
    assert noises[1] == pytest.approx(noises[0], rel=0.25)


def test_saturated_fibers_have_no_width_but_a_reason(stack):
    summary = analyze(np.minimum(stack, 112)).summary
    assert summary["mean_width_px"] is None and summary["total_length_px"] > 0
    assert "saturated" in summary["empty_because"]
    assert analyze(stack).summary["mean_width_px"] > 0


def test_an_image_too_dim_to_count_fibers_in_gives_no_length_but_a_reason(tmp_path):
    result = analyze(SimulatedVolume(Tissue(shape=(1, 400, 400), seed=24, density=0.2, photons=1.6)))
    assert result.summary["total_length_um"] is None
    assert "dim" in result.summary["empty_because"]
    assert (result.save(tmp_path) / "overview.png").exists()


@pytest.mark.parametrize("photons", [5, 3, 2, 1.2])
def test_a_dim_image_gives_nearly_the_right_length_or_none(photons):
    tissue = Tissue(shape=(1, 400, 400), seed=24, density=0.2)
    bright, dim = (analyze(SimulatedVolume(tissue.model_copy(update={"photons": each}))) for each in (60, photons))
    assert dim.summary["total_length_um"] in (None, pytest.approx(bright.summary["total_length_um"], rel=0.15))


def test_faint_cytoplasm_around_bright_nuclei_is_no_fiber():
    random, (y, x) = np.random.default_rng(0), np.indices((256, 256))
    light = np.full(y.shape, 400.0)
    for down, at, slope in random.uniform((20, 20, -1), (236, 236, 1), (12, 3)):
        light += 900 * (np.hypot((x - at) / 11, (y - down) / 8) < 1)
        light += 45 * np.exp(-(((y - down - slope * (x - at)) / 3) ** 2) - ((x - at) / 30) ** 4) * (slope > 0.3)
    assert analyze(random.normal(ndimage.gaussian_filter(light, 1), 12)).summary["fiber_count"] == 0


def test_a_long_cell_full_of_thin_fibers_is_not_one_thick_fiber():
    fibers = SimulatedVolume(Tissue(shape=(1, 640, 640), seed=25, density=0.3, mean_angle=0, spread=10)).read()[0]
    cell = ndimage.gaussian_filter(np.abs(np.indices(fibers.shape)[0] - 320) < 22, 2, output=float)
    image = np.random.default_rng(0).poisson(5 + cell * (fibers.astype(float) - 20))
    assert analyze(image).tracing.run.estimates.shrink < 2


def test_real_muscle_too_blurred_to_resolve_gives_no_sarcomere_length_but_a_reason(real_data):
    tissue = references.read_image(real_data / "cardiac/tissue.tif")[:, 250:762, 400:912].astype(float)
    sharp, blurred = (analyze(ndimage.gaussian_filter(tissue, (0, each, each))).summary for each in (0.7, 2.3))
    assert sharp["sarcomere_length_px"] == pytest.approx(8.3, rel=0.03)
    assert blurred["sarcomere_length_px"] is None and "blurred" in blurred["empty_because"]


@pytest.mark.parametrize(("sigma", "specks", "expected"), [(0.7, 0, False), (0.7, 40, False), (3, 0, True)])
def test_blur_shows_in_the_spectrum_and_specks_are_no_blur(sigma, specks, expected):
    ragged = Muscle(disorder=0.9, register=0.4, beading=0.6, lane=0.7)
    image = muscle.simulated_muscle(ragged, 256, photons=400)[0][0].astype(float)
    spots = np.zeros_like(image)
    spots.flat[np.random.default_rng(0).integers(image.size, size=specks)] = 2e5
    assert is_blurred([ndimage.gaussian_filter(image, sigma) + ndimage.gaussian_filter(spots, 2.5)], 9) == expected


@pytest.mark.parametrize("pixels", [1, 2, 3, 4])
def test_chance_does_not_make_a_small_noisy_image_too_dim(real_data, pixels):
    image = references.read_image(next(real_data.glob("traced/vessels/images/29.*")))
    assert not prepare(ArrayVolume(image[:, pixels:, pixels:]), Recipe()).unmeasurable


def test_a_look_without_fibers_has_none_to_lose():
    blank = Look(1.0, *np.zeros((7, 16)))
    assert not blank.fades_in(blank)


def test_fibers_that_drown_in_the_shot_noise_of_their_cell_give_no_length_but_the_reason():
    fibers = SimulatedVolume(Tissue(shape=(1, 320, 320), seed=4, density=0.3, photons=1e4, debris=0)).read()
    cell = ndimage.gaussian_filter(1.0 * (np.hypot(*np.ogrid[-160:160, -160:160]) < 110), 6)
    light = cell * (1 + 0.5 * (fibers - fibers.min()) / 1e4)
    bright, dim = (analyze(np.random.default_rng(0).poisson(photons * light)).summary for photons in (2000, 6))
    assert bright["total_length_px"] > 1000
    assert dim["total_length_px"] is None and "more light" in dim["empty_because"]


@pytest.mark.parametrize(("file", "zoom"), [("collagen/c.tif", 3), ("traced/vessels/images/01.png", 2)])
def test_the_grain_of_enlarged_noise_does_not_set_the_scale(real_data, file, zoom):
    image = references.read_image(real_data / file)
    enlarged = next(each for each in flaws.trials(image) if each.kind == "resize" and each.zoom == zoom)
    plain, found = (prepare(ArrayVolume(each), Recipe()).sizes for each in (image, enlarged.image))
    assert found.period is None
    assert found.width / zoom == pytest.approx(plain.width, rel=0.2)
