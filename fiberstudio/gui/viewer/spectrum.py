"""The spectrum of the part of a slice in view, for choosing the band-pass."""

from dataclasses import dataclass

import numpy as np

from fiberstudio.core.frame import Frame
from fiberstudio.core.recipe import Recipe
from fiberstudio.core.tiles import Box, box_between
from fiberstudio.core.volume import Volume
from fiberstudio.filters.bandpass import bandpass, log_spectrum, radial_profile

SIDE = 1024


@dataclass(frozen=True)
class SliceSpectrum:
    log_power: np.ndarray
    levels: tuple[float, float]
    extent: tuple[float, float, float, float]
    """Left, top, width and height, in cycles per unit of length."""
    periods: np.ndarray
    power: np.ndarray


def sampled_box(frame: Frame, view: Box) -> Box:
    """The whole slice, or of a large one a square at the middle of the view. It moves in steps, to be read seldom."""
    size = np.minimum(frame.shape[1:], SIDE)
    middle = np.array([(part.start + part.stop) // 2 for part in view[1:]])
    corner = (np.round((middle - size / 2) / 128) * 128).clip(0, frame.shape[1:] - size)
    return box_between((view[0].start, *corner), (view[0].start + 1, *(corner + size)))


def slice_spectrum(volume: Volume, frame: Frame, box: Box, channel: int, time: int) -> SliceSpectrum:
    image = volume.read(box, channel, time)[0]
    log_power = log_spectrum(image)
    (height, width), (_, step_y, step_x) = image.shape, frame.voxel
    low, high = map(float, np.percentile(log_power[::2, ::2], (20, 99.95)))
    extent = -(width // 2 + 0.5) / (width * step_x), -(height // 2 + 0.5) / (height * step_y), 1 / step_x, 1 / step_y
    return SliceSpectrum(log_power, (low, max(high, low + 1)), extent, *radial_profile(image, (step_y, step_x)))


def bandpassed(frame: Frame, recipe: Recipe, pixels: np.ndarray, step: int) -> np.ndarray:
    """A picture whose pixels are `step` voxels wide, as the recipe's band-pass leaves it."""
    voxel = frame.voxel[1] * step, frame.voxel[2] * step
    finite = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    # Detail finer than this picture can show is gone from it already.
    high_cut = recipe.high_cut if recipe.high_cut and recipe.high_cut >= 2 * min(voxel) else None
    return bandpass(finite, voxel, recipe.low_cut, high_cut, recipe.bandpass)
