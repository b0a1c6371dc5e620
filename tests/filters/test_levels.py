import numpy as np
import pytest
from scipy import ndimage

from fiberstudio.core.volume import ArrayVolume
from fiberstudio.filters.fibrous import fibrousness
from fiberstudio.filters.levels import STRONGEST_DEBRIS, estimate_levels, is_empty, take_sample
from fiberstudio.filters.survey import SPOTS
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue


def levels_of(array):
    return estimate_levels(
        take_sample(ArrayVolume(array).read, array.shape, np.zeros((1, 3), int)), len(array), correct_depth=True
    )


def stripes(amplitudes, noise):
    pattern = np.arange(200) % 20 < 3
    clean = 1000 + np.reshape(amplitudes, (-1, 1, 1)) * pattern * np.ones((120, 1))
    return clean + np.random.default_rng(0).normal(0, noise, clean.shape)


def test_fading_is_undone_smoothly():
    amplitudes = 400 * 0.9 ** np.arange(12)
    amplitudes[5] *= 2
    levels = levels_of(stripes(amplitudes, 2))
    np.testing.assert_allclose(levels.gains, 0.9 ** -np.arange(12), rtol=0.06)
    assert levels.background == pytest.approx(1000, abs=6)


def test_slices_of_noise_are_not_lifted():
    levels = levels_of(stripes([*(800 * 0.8 ** np.arange(6)), *[0] * 10], 20))
    assert levels.usable == (1, 6)
    assert (levels.gains[5:] == levels.gains[5]).all()
    assert levels.gains.max() * 20 < 0.12 * levels.span


def test_noise_alone_is_empty_and_a_faint_line_is_not():
    plane = np.random.default_rng(0).normal(0, 1, (300, 300)).astype(np.float32)
    noise = levels_of(plane[None]).noise
    assert noise == pytest.approx(1, rel=0.05)
    assert is_empty(plane, noise)
    plane[100:103, 50:250] += 1.5
    assert not is_empty(plane, noise)


def test_a_sample_of_a_huge_volume_is_small_and_holds_the_spots():
    shape = (500, 5400, 9300)
    spots = np.random.default_rng(0).integers(0, shape, (SPOTS, 3))
    sample = take_sample(ArrayVolume(np.broadcast_to(np.uint8(0), shape)).read, shape, spots)
    assert sum(column.size for column in sample.columns) < 1.3e8
    assert all(
        any(y.start <= spot[1] < y.stop and x.start <= spot[2] < x.stop for _, y, x in sample.boxes) for spot in spots
    )


@pytest.mark.parametrize("period", [None, 8])
def test_fibers_look_more_fibrous_than_blobs_or_noise(period):
    def score(**settings):
        return fibrousness(list(SimulatedVolume(Tissue(shape=(1, 256, 256), **settings)).read()))

    assert score(striation_period=period, photons=15) > 1.3 * max(
        score(density=0, debris=8), score(density=0, debris=0)
    )


def test_ripples_in_a_black_background_do_not_set_the_bright_level():
    image = np.zeros((1, 256, 256))
    image[0, 100:104] = 200
    ripples = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 0.3, image.shape), 3, axes=(1, 2))
    assert levels_of(image + ripples).span >= 200 / STRONGEST_DEBRIS


def test_hot_pixels_set_neither_the_bright_level_nor_the_fading():
    plain = np.random.default_rng(0).normal(100, 2, (12, 200, 200))
    plain[:, 100:103] += 300
    hot = np.where(np.random.default_rng(1).random(plain.shape) < np.linspace(0, 0.005, 12)[:, None, None], 9000, plain)
    levels = levels_of(hot)
    assert levels.span == pytest.approx(levels_of(plain).span, rel=0.02)
    assert levels.gains.max() < 1.02
