import numpy as np
import pytest
from scipy import ndimage

from fiberstudio.core import separable
from fiberstudio.tracing.clumps import quantile


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 37), (2, 3, 50), (9, 21, 4)])
@pytest.mark.parametrize("window", [(1, 1, 1), (1, 5, 3), (7, 13, 37)])
def test_the_filters_are_those_of_scipy(shape, window):
    image = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    assert np.array_equal(separable.minimum(image, window), ndimage.minimum_filter(image, window))
    assert np.array_equal(separable.maximum(image, window), ndimage.maximum_filter(image, window))
    assert np.array_equal(separable.opening(image, window), ndimage.grey_opening(image, window))
    assert separable.mean(image, window) == pytest.approx(ndimage.uniform_filter(image, window), abs=1e-5)
    sigmas = np.subtract(window, 1) / 9
    assert separable.gaussian(image, sigmas) == pytest.approx(ndimage.gaussian_filter(image, sigmas), abs=1e-5)


@pytest.mark.parametrize("count", [1, 2, 5, 100])
def test_the_quantile_is_that_of_numpy(count):
    values = np.random.default_rng(count).normal(size=count)
    assert [quantile(values, share) for share in (0, 0.6, 1)] == pytest.approx(np.quantile(values, [0, 0.6, 1]))
