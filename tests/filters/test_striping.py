import numpy as np
import pytest

from fiberstudio.filters.levels import Levels
from fiberstudio.filters.striping import find_striping
from fiberstudio.simulate.confocal import SimulatedVolume
from fiberstudio.simulate.tissue import Tissue

SPAN = 200
SIDE = 384


@pytest.fixture(scope="module")
def image():
    tissue = Tissue(shape=(1, SIDE, SIDE), seed=5, density=0.25, mean_angle=0, photons=150)
    return SimulatedVolume(tissue).read().astype(np.float32)


def striping_of(image):
    return find_striping(
        image.__getitem__, np.s_[0:1, 0:SIDE, 0:SIDE], np.zeros(3, int), Levels(0, SPAN, 0, np.ones(1))
    )


def without_striping(image):
    mended = image.copy()
    striping_of(image).remove(mended[0], 0, np.s_[0:1, 0:SIDE, 0:SIDE])
    return mended


def test_offsets_of_all_rows_are_found_among_dense_fibers(image):
    offsets = np.random.default_rng(0).normal(0, 0.04 * SPAN, SIDE).astype(np.float32)
    found = striping_of(image + offsets[:, None])
    # Their slow part cannot be told from the fibers, and makes no lines.
    assert np.diff(found.rows.banding[0] - offsets).std() < 0.2 * np.diff(offsets).std()
    assert np.count_nonzero(found.columns.offsets) < 4


def test_seams_are_found(image):
    seams = np.float32(0.1 * SPAN) * (np.arange(SIDE) % 128 // 8 == 9)
    found = (image + seams - without_striping(image + seams))[0].mean(axis=0)
    np.testing.assert_allclose(found[seams > 0], 0.1 * SPAN, rtol=0.25)
    assert np.abs(found[seams == 0]).mean() < 0.005 * SPAN


@pytest.mark.parametrize("gain", [0.7, 1.5])
def test_seams_that_multiply_the_light_are_divided_out_also_at_the_border(image, gain):
    lit, in_seam = image - image.min() + 0.2 * SPAN, np.arange(SIDE) % 128 > 119
    seamed = lit * np.where(in_seam | in_seam[:, None], gain, 1).astype(np.float32)
    left, before = (np.abs(each - lit)[0] for each in (without_striping(seamed), seamed))
    for band in (np.s_[120:128], np.s_[-8:], np.s_[:, -8:], np.s_[120:128, 120:128]):
        assert left[band].mean() < 0.15 * before[band].mean()


def test_fibers_along_the_rows_are_no_banding(image):
    ending = image.copy()
    ending[:, 200:206, : SIDE * 2 // 3] += 0.15 * SPAN
    assert striping_of(image) is None
    assert striping_of(ending) is None
