"""The connected pieces of a plane."""

import math

import numpy as np
from scipy import ndimage


def piece_extents(mask: np.ndarray) -> np.ndarray:
    """For each pixel of a (y, x) mask, the diagonal of the box around its piece; 0 outside the mask."""
    pieces, _ = ndimage.label(mask, np.ones((3, 3)))
    extents = [math.hypot(y.stop - y.start, x.stop - x.start) for y, x in ndimage.find_objects(pieces)]
    return np.asarray(np.array([0, *extents], np.float32)[pieces])
