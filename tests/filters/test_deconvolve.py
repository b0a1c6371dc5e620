import numpy as np
import pytest
from scipy import ndimage
from skimage import restoration

from fiberstudio.filters.deconvolve import richardson_lucy, tikhonov_miller

SIGMAS = [(0, 2, 2), (1, 2, 1.5)]


def fibers():
    volume = np.zeros((21, 70, 110), np.float32)
    volume[10, 30, 25:85] = volume[10, 37, 25:85] = volume[9, 25:45, 60] = 30
    return ndimage.gaussian_filter(volume, (0.5, 1, 1))


def psf(sigmas):
    point = np.zeros([2 * int(np.ceil(4 * sigma)) + 1 for sigma in sigmas])
    point.flat[point.size // 2] = 1
    return ndimage.gaussian_filter(point, sigmas, mode="constant")


@pytest.mark.parametrize("sigmas", SIGMAS)
@pytest.mark.parametrize("deconvolve", [richardson_lucy, tikhonov_miller])
def test_comes_closer_to_the_truth_and_keeps_the_light(deconvolve, sigmas):
    truth = fibers()
    blurred = ndimage.gaussian_filter(truth, sigmas)
    sharp = deconvolve(blurred, sigmas)
    assert np.linalg.norm(sharp - truth) < 0.85 * np.linalg.norm(blurred - truth)
    assert sharp.sum() == pytest.approx(truth.sum(), rel=1e-3)


@pytest.mark.parametrize("sigmas", SIGMAS)
def test_richardson_lucy_agrees_with_scikit_image(sigmas):
    blurred = ndimage.gaussian_filter(fibers(), sigmas)
    expected = restoration.richardson_lucy(blurred + 0.02, psf(sigmas), 5, clip=False) - 0.02
    inside = np.s_[7:14, 20:50, 20:90]
    assert richardson_lucy(blurred, sigmas, 5)[inside] == pytest.approx(expected[inside], abs=2e-3)


def test_tikhonov_miller_agrees_with_scikit_image():
    blurred = ndimage.gaussian_filter(fibers(), (0, 2, 2))[10]
    laplacian = 2**2 / 2 * np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]])
    expected = restoration.wiener(blurred, psf((2, 2)), 0.05, reg=laplacian, clip=False)
    assert tikhonov_miller(blurred[None], (0, 2, 2), 0.05)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 60)])
@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("deconvolve", [richardson_lucy, tikhonov_miller])
def test_a_constant_stays_as_it_is(deconvolve, level, shape):
    assert deconvolve(np.full(shape, level, np.float32), (1, 2, 2)) == pytest.approx(np.full(shape, level), abs=1e-4)
