import numpy as np
import pytest
from scipy import ndimage
from skimage.transform import rescale

from benchmarks import outline
from benchmarks.references import read_image
from fiberstudio import analyze
from fiberstudio.core.frame import Frame
from fiberstudio.metrics.angles import wrap_angle
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue
from fiberstudio.workflows.measure import measure
from tests.drawn import line, network_of, scattered, tracing_of

WIDE = Frame((1, 600, 900))
DEEP = Frame((20, 600, 900), planar=False)


def turned(degrees, y, x):
    """Along and across an axis through the middle."""
    place = (x - 449.5 - 1j * (y - 299.5)) * np.exp(-1j * np.radians(degrees))
    return place.real, place.imag


def band(degrees):
    return lambda z, y, x: np.abs(turned(degrees, y, x)[1]) < 150


def ellipse(degrees, long=280, short=150):
    return lambda z, y, x: (
        np.hypot(*np.divide(turned(degrees, y, x), np.reshape([long, short], (2, *[1] * y.ndim)))) < 1
    )


def tissue(inside, frame=WIDE, count=2500, glow=0.2, gain=1.0, seed=0, **settings):
    """The result, and the true mask on its thumbnail's cells."""
    network = scattered(frame, count, inside, seed)
    z, y, x = np.indices((frame.shape[0], 200, 300))
    truth = np.ones(z.shape, bool) if inside is None else inside(z, 3 * y + 1, 3 * x + 1)
    image = glow * truth + np.random.default_rng(seed).normal(0, 0.03, truth.shape)
    image[tuple((network.points / (1, 3, 3)).astype(int).T)] += 1
    return measure(tracing_of(network, np.float32(gain * image), **settings)), truth


def overlap(result, truth):
    return (result.tissue & truth).sum() / (result.tissue | truth).sum()


@pytest.mark.parametrize("count", [30, 200, 3000])
@pytest.mark.parametrize("frame", [WIDE, DEEP])
def test_a_tissue_that_fills_the_frame_is_all_tissue_and_has_no_axis(frame, count):
    result, _ = tissue(None, frame, count, glow=0)
    assert result.tissue.mean() > (0.99 if count > 30 else 0.9)
    assert result.summary["axis_angle_deg"] is None


@pytest.mark.parametrize("degrees", [0, 25, 90, -60])
@pytest.mark.parametrize("shape", [band, ellipse])
def test_outline_and_axis_at_any_mounting_angle(shape, degrees):
    result, truth = tissue(shape(degrees))
    assert overlap(result, truth) > 0.97
    assert abs(wrap_angle(result.summary["axis_angle_deg"] - degrees)) < 1


@pytest.mark.parametrize("count", [40, 400])
def test_uneven_illumination_is_no_outline(count):
    y, x = np.ogrid[-1:1:200j, -1:1:300j]
    for shading in (0.2 * x + 0 * y, 0.2 * (2 - x**2 - y**2)):
        assert measure(tracing_of(scattered(WIDE, count), np.float32(shading[None]))).tissue.all()


def test_the_cardiac_tissue_is_outlined_along_x(real_data):
    summary = analyze(real_data / "cardiac" / "tissue.tif").summary
    assert 0.75 < summary["tissue_area_px2"] / (1028 * 1668) < 0.87
    assert abs(summary["axis_angle_deg"]) < 5


def test_fibers_alone_outline_a_tissue_without_glow():
    result, truth = tissue(band(25), glow=0)
    assert overlap(result, truth) > 0.9
    assert result.summary["axis_angle_deg"] == pytest.approx(25, abs=2)


def test_fewer_fibers_or_less_light_leave_the_outline_alone():
    result, truth = tissue(ellipse(25))
    assert np.array_equal(tissue(ellipse(25), gain=0.25)[0].tissue, result.tissue)
    assert overlap(tissue(ellipse(25), count=150)[0], truth) > 0.97


@pytest.mark.parametrize(("seed", "angle"), [(7001, 17), (7005, -30)])
def test_a_faintly_glowing_band_is_outlined_around_a_few_fibers(seed, angle):
    area, axis = outline.errors(Tissue(shape=(1, 600, 800), seed=seed, mean_angle=angle, outline=True, density=0.03))
    assert abs(area) < 2.5 and axis < 1.5


def test_a_dim_recording_has_the_area_of_a_bright_one():
    scene = {"shape": (1, 320, 320), "density": 0.16, "fiber_length": 90, "outline": True}
    bright, dim = (analyze(SimulatedVolume(Tissue(photons=photons, **scene))).summary for photons in (200, 25))
    assert dim["tissue_area_um2"] == pytest.approx(bright["tissue_area_um2"], rel=0.03)
    assert bright["tissue_area_um2"] < 0.7 * 96**2


def test_a_round_tissue_has_no_axis_and_a_pillar_is_not_tissue():
    result, truth = tissue(lambda *zyx: ellipse(0, 280, 280)(*zyx) & ~ellipse(0, 90, 90)(*zyx))
    assert overlap(result, truth) > 0.97
    assert result.summary["axis_angle_deg"] is None


def test_empty_slices_are_not_tissue():
    result, _ = tissue(lambda z, y, x: band(25)(z, y, x) & (z > 4.5) & (z < 14.5), DEEP, 8000)
    flat, _ = tissue(band(25))
    assert result.summary["tissue_volume_px3"] == pytest.approx(flat.summary["tissue_area_px2"] * 10 * 3, 0.03)


def test_the_volume_of_a_rounded_tissue():
    result, truth = tissue(lambda z, y, x: np.hypot((z - 9.5) / 9, (y - 300) / 220) < 1, DEEP, 12000)
    assert result.tissue.sum() == pytest.approx(truth.sum(), 0.1)


def test_a_tilted_slab_of_few_fibers_gets_no_wedges_at_its_ends():
    result, truth = tissue(lambda z, y, x: np.abs(z - 9.5 - 0.015 * (x - 450)) < 3, DEEP, 600)
    # Each surface is rounded outwards to a whole slice, so six slices become seven.
    assert result.tissue.sum() == pytest.approx(truth.sum() * 7 / 6, 0.1)


def test_only_a_rim_margin_removes_fibers_and_the_frame_is_no_rim():
    whole, _ = tissue(band(0))
    inner, _ = tissue(band(0), rim_margin=50)
    assert whole.network is whole.tracing.network
    assert inner.summary["tissue_area_px2"] == pytest.approx(200 * 900, 0.03)
    assert np.abs(inner.network.points[:, 1] - 299.5).max() == pytest.approx(100, abs=4)
    assert inner.network.points[:, 2].min() == 0


def test_a_bright_cell_is_outlined_closely_though_hairs_stand_off_it():
    hairs = [
        line((300 + 140 * np.sin(a), 450 + 140 * np.cos(a)), (300 + 175 * np.sin(a), 450 + 175 * np.cos(a)))
        for a in range(4)
    ]
    inner = scattered(WIDE, 250, ellipse(0, 140, 140))
    network = network_of([*map(inner.polyline, range(len(inner))), *hairs], WIDE)
    truth = ellipse(0, 150, 150)(*(3 * np.indices((1, 200, 300)) + 1))
    image = 0.6 * truth + np.random.default_rng(0).normal(0, 0.01, truth.shape)
    assert overlap(measure(tracing_of(network, np.float32(image))), truth) > 0.9


@pytest.mark.parametrize("blur", [0, 1])
@pytest.mark.parametrize("twigs", [60, 150])
def test_an_arbor_outlines_no_tissue(twigs, blur):
    random = np.random.default_rng(0)
    starts = random.normal((300, 780), 30, (twigs, 2))
    crown = [line(start, start + random.normal(0, 8, 2)) for start in starts]
    network = network_of([*crown, line((300, 30), (300, 760), 730)], WIDE)
    image = np.zeros((1, 200, 300), np.float32)
    image[tuple((network.points / (1, 3, 3)).astype(int).T)] = blur
    assert measure(tracing_of(network, 3 * ndimage.gaussian_filter(image, (0, 1.5, 1.5)))).tissue.all()


def test_a_cell_with_a_long_tail_is_no_arbor_at_any_size(real_data):
    image = read_image(next(real_data.glob("traced/actin/images/01.*"))).astype(np.float32)
    plain, enlarged = (analyze(each).tissue.mean() for each in (image, rescale(image, (1, 1.2, 1.2), 3, clip=False)))
    assert enlarged == pytest.approx(plain, rel=0.03)


@pytest.mark.parametrize("name", ["09", "11", "29"])
def test_a_patchy_background_behind_a_few_vessels_is_no_outline(real_data, name):
    assert analyze(next(real_data.glob(f"traced/vessels/images/{name}.*"))).tissue.mean() > 0.99


def test_haze_around_a_few_fibers_is_no_outline():
    network, image = scattered(WIDE, 40), np.zeros((1, 200, 300), np.float32)
    image[tuple((network.points / (1, 3, 3)).astype(int).T)] = 1
    image[:, :, :280] += 0.09
    assert measure(tracing_of(network, image)).tissue.all()


def test_a_faint_glow_that_holds_all_of_a_few_fibers_is_their_tissue():
    assert overlap(*tissue(band(20), count=40, glow=0.1)) > 0.9


def test_glaring_specks_in_many_slices_are_no_glow():
    network, random = scattered(DEEP, 30, None, 0), np.random.default_rng(0)
    image = random.normal(0, 0.01, (20, 200, 300)).astype(np.float32)
    image[tuple((network.points / (1, 3, 3)).astype(int).T)] += 1
    specks = ndimage.maximum_filter(random.random(image.shape) < 0.0003, (1, 7, 7))
    plain, speckled = (measure(tracing_of(network, each)).tissue for each in (image, image + np.float32(30) * specks))
    assert speckled.any(axis=0).mean() == pytest.approx(plain.any(axis=0).mean(), rel=0.05)
