"""Whether an ordinary image should be offered to the light-field page."""

import numpy as np
from scipy import ndimage

from fiberstudio.lightfield.calibrate import shows_views
from fiberstudio.lightfield.lattice import find_lattice

_SIDE = 400
"""Pixels that a larger image is reduced to, about."""
_AS_WELL = 0.9


def looks_like_a_light_field(image: np.ndarray) -> bool:
    return shows_views(image) and not _is_striped(image)


def _is_striped(image: np.ndarray) -> bool:
    """Even stripes repeat on a lattice, as views do, but as well after a half or a third of its step."""
    scale = max(1, max(image.shape) // _SIDE)
    small = ndimage.uniform_filter(np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0), scale)[::scale, ::scale]
    if not (lattice := find_lattice(small - small.min())):
        return False
    detail = ndimage.gaussian_filter(small, 1) - ndimage.gaussian_filter(small, lattice.pitch / 8)
    steps = lattice.step * (np.exp(1j * np.pi / 3 * np.arange(3)) if lattice.hexagonal else np.array([1, 1j]))

    def correlation(lag: complex) -> float:
        return float(np.vdot(detail, ndimage.shift(detail, (lag.imag, lag.real), order=1)))

    return max(map(correlation, [*steps / 2, *steps / 3])) > _AS_WELL * max(map(correlation, steps))
