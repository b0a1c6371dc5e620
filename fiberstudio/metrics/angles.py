"""Directions without a sense, in degrees: +90 and -90 are the same.

A direction is summed as the complex number length x exp(2i x angle), here called a resultant.
"""

import numpy as np
from numpy.typing import ArrayLike


def wrap_angle(degrees: ArrayLike) -> np.ndarray:
    """The same direction in (-90, 90]. Rounding comes first, so that no later rounding reaches -90."""
    return np.round(90 - (90 - np.round(np.asarray(degrees, np.float64), 4)) % 180, 4) + 0.0


def mean_angle(resultant: ArrayLike) -> np.ndarray:
    return wrap_angle(np.degrees(np.angle(np.asarray(resultant))) / 2)
