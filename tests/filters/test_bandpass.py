import numpy as np
import pytest
from scipy import ndimage

from fiberstudio.filters.bandpass import bandpass, log_spectrum, radial_profile

EDGES = ["smooth", "gaussian"]


def waves(period, size=240):
    return np.tile(np.cos(2 * np.pi * (np.arange(size) + 0.5) / period), (size, 1)).astype(np.float32)


def gain(image, *arguments):
    return np.sum(bandpass(image, *arguments) * image) / np.sum(image**2)


@pytest.mark.parametrize("edge", EDGES)
def test_a_wave_at_either_cut_keeps_half_along_either_axis(edge):
    assert gain(waves(40), (2, 0.5), 20, None, edge) == pytest.approx(0.5, abs=1e-3)
    assert gain(waves(10).T, (2, 0.5), 20, None, edge) == pytest.approx(0.5, abs=1e-3)
    assert gain(waves(4), (2, 0.5), None, 2, edge) == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("edge", EDGES)
def test_keeps_the_band_and_removes_the_rest(edge):
    coarse, inside, fine = (gain(waves(period), (1, 1), 60, 6, edge) for period in (480, 20, 2.4))
    assert coarse < 0.02 and inside > 0.9 and fine < 0.1


def test_smooth_is_the_steeper_edge():
    assert gain(waves(40), (1, 1), 20, None, "smooth") < 0.5 * gain(waves(40), (1, 1), 20, None, "gaussian")


def test_the_gaussian_edge_is_a_gaussian_blur():
    image = np.random.default_rng(0).random((61, 83))
    expected = ndimage.gaussian_filter(image, 40 * np.sqrt(np.log(2) / 2) / np.pi, truncate=6)
    assert bandpass(image, (1, 1), None, 40, "gaussian") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("edge", EDGES)
def test_an_edge_does_not_ring_and_does_not_wrap_around(edge):
    step = np.repeat([[0.0, 1.0]], 101, axis=1).repeat(9, axis=0)
    response = bandpass(step, (1, 1), 20, None, edge)[4]
    assert np.abs(response[[0, -1]]).max() < 1e-5
    signs = np.sign(response[101:][np.abs(response[101:]) > 1e-5])
    assert np.count_nonzero(np.diff(signs)) <= (edge == "smooth")
    assert response[101:].min() > -0.035


@pytest.mark.parametrize("shape", [(1, 1), (2, 1, 7), (3, 31, 2)])
def test_a_constant_becomes_nothing_at_any_size(shape):
    assert bandpass(np.full(shape, 9, np.uint16), (1, 1), 10, 3) == pytest.approx(np.zeros(shape), abs=1e-5)


def test_the_spectrum_peaks_at_the_period():
    image = waves(12)[:120]
    periods, power = radial_profile(image, (0.5, 0.5))
    assert periods[power.argmax()] == pytest.approx(6)
    assert np.unravel_index(log_spectrum(image)[:, 120:].argmax(), (120, 120)) == (60, 20)
    assert np.isfinite(log_spectrum(np.zeros((1, 1)))).all()
