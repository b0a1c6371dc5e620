"""The noise at each place of an image. Shot noise grows with the light, so a dark background does not show it."""

import numpy as np
from scipy import ndimage

_SECOND_DIFFERENCE = 1, -2, 1
_GAIN = 6
"""Of that difference along both axes, for white noise. Lines hardly show in it (Immerkaer, 1996)."""
_WINDOW = 5


def local_noise(plane: np.ndarray) -> np.ndarray:
    """The sigma around each pixel of a float32 plane; 0 in and beside fill."""
    for axis in (0, 1):
        plane = ndimage.correlate1d(plane, _SECOND_DIFFERENCE, axis)
    return np.asarray(np.sqrt(ndimage.uniform_filter(np.nan_to_num(plane) ** 2, _WINDOW).clip(0)) / _GAIN)
