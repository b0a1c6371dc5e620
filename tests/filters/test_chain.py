import numpy as np
import pytest
from scipy import ndimage

from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import blocks
from fiberstudio.filters.chain import apply_filters, filter_margin

VOXEL = (1.5, 0.6, 0.5)


def test_no_filter_costs_nothing():
    block = np.ones((1, 2, 2), np.float32)
    assert filter_margin(Recipe(), VOXEL) == (0, 0, 0)
    assert apply_filters(block, Recipe(), VOXEL, 0.5) is block


@pytest.mark.parametrize(
    "settings",
    [
        {"low_cut": 12},
        {"high_cut": 1.1},
        {"low_cut": 12, "high_cut": 2, "bandpass": "gaussian"},
        {"deconvolution": "tikhonov-miller"},
        {"deconvolution": "tikhonov-miller", "psf_sigma": 0.5, "psf_sigma_z": 1.2, "regularization": 1e-4},
        {"deconvolution": "richardson-lucy", "iterations": 100, "psf_sigma": 0.6},
        {"deconvolution": "richardson-lucy", "psf_sigma": 0.5, "psf_sigma_z": 1.2, "low_cut": 5},
    ],
)
def test_block_borders_leave_no_trace(settings):
    recipe, random = Recipe(**settings), np.random.default_rng(0)
    shape = (50, 83, 79) if recipe.psf_sigma_z else (2, 163, 151)
    volume = ndimage.gaussian_filter(20.0 * (random.random(shape) < 0.01), (0.5, 1.5, 1.5))
    volume = (volume + random.normal(0, 0.05, shape)).astype(np.float32)
    whole = apply_filters(volume, recipe, VOXEL, 0.5)
    assert np.abs(whole - volume).max() > 0.1
    for block in blocks(shape, [size // 2 + 1 for size in shape], filter_margin(recipe, VOXEL, 0.5))[::3]:
        part = apply_filters(volume[block.padded], recipe, VOXEL, 0.5)
        assert part.dtype == np.float32
        assert np.abs(part[block.inner] - whole[block.core]).max() < 1e-3 * whole.max()


def test_a_blur_given_in_nanometres_is_refused():
    with pytest.raises(SettingError, match="micrometres"):
        filter_margin(Recipe(deconvolution="richardson-lucy", psf_sigma=250), VOXEL)
