"""The filters that a recipe asks for, in their order: deconvolution, then the band-pass.

`voxel` is the (z, y, x) size of the block's voxels and `pixel` the input's own pixel size, both in the recipe's
unit. The filters are imported on use, because scipy is slow to import and the default recipe needs none.
"""

from collections.abc import Sequence

import numpy as np

from fiberstudio.core.errors import SettingError
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Shape

_DEFAULT_PSF_PIXELS = 2.0
_MAX_PSF_VOXELS = 50


def _psf_sigmas(recipe: Recipe, voxel: Sequence[float], pixel: float) -> tuple[float, float, float]:
    in_plane = recipe.psf_sigma or _DEFAULT_PSF_PIXELS * pixel
    sigmas = (recipe.psf_sigma_z or 0) / voxel[0], in_plane / voxel[1], in_plane / voxel[2]
    if max(sigmas) > _MAX_PSF_VOXELS:
        raise SettingError(
            f"The blur to undo is {max(sigmas):.0f} voxels wide, and the limit is {_MAX_PSF_VOXELS}. "
            "Give psf_sigma and psf_sigma_z in micrometres (in pixels if the image is uncalibrated)."
        )
    return sigmas


def filter_margin(recipe: Recipe, voxel: Sequence[float], pixel: float | None = None) -> Shape:
    """The context that a block needs on each side for its result not to depend on its borders."""
    margin = np.zeros(3, int)
    if recipe.deconvolution != "none":
        from fiberstudio.filters import deconvolve

        sigmas = _psf_sigmas(recipe, voxel, pixel or voxel[2])
        if recipe.deconvolution == "tikhonov-miller":
            margin += [deconvolve.tikhonov_margin(sigma, recipe.regularization) for sigma in sigmas]
        else:
            margin += [deconvolve.richardson_lucy_margin(sigma, recipe.iterations) for sigma in sigmas]
    if recipe.low_cut or recipe.high_cut:
        from fiberstudio.filters.bandpass import bandpass_margin

        margin[1:] += [bandpass_margin(step, recipe.low_cut, recipe.high_cut, recipe.bandpass) for step in voxel[1:]]
    z, y, x = margin.tolist()
    return z, y, x


def apply_filters(block: np.ndarray, recipe: Recipe, voxel: Sequence[float], pixel: float) -> np.ndarray:
    """Filter a float32 (z, y, x) block whose background is near 0 and whose bright level is near 1."""
    if recipe.deconvolution != "none":
        from fiberstudio.filters import deconvolve

        sigmas = _psf_sigmas(recipe, voxel, pixel)
        if recipe.deconvolution == "tikhonov-miller":
            block = deconvolve.tikhonov_miller(block, sigmas, recipe.regularization)
        else:
            block = deconvolve.richardson_lucy(block, sigmas, recipe.iterations)
    if recipe.low_cut or recipe.high_cut:
        from fiberstudio.filters.bandpass import bandpass

        block = bandpass(block, voxel[1:], recipe.low_cut, recipe.high_cut, recipe.bandpass)
    return block
