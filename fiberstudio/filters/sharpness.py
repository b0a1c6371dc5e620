"""Whether an image resolves its stripes."""

import numpy as np
from scipy import fft

_BESIDE = 1.5
"""The factor in frequency to either side of the stripes' own at which the spectrum is read."""
_BAND = 0.1
_STEEPEST_FALL = 0.013
"""The power on the finer side times the stripes' own, each against the coarser side. Sharp muscle has 0.03 or more."""
_DROWNED = 0.65
"""Stripes that keep more of the coarser side's power still stand out as a peak."""


def is_blurred(planes: list[np.ndarray], period: float) -> bool:
    """Whether blur tilts the spectrum so far that the stripes' peak is lost."""
    sums = np.zeros(3)
    for plane in planes:
        known = np.isfinite(plane)
        if not known.any() or min(plane.shape) < 8 * period:
            continue
        # Bright specks would fill the coarse side.
        middle, high = np.quantile(plane[known], [0.5, 0.9])
        plane = np.minimum(plane, middle + 3 * (high - middle))
        tapered = np.where(known, plane - plane[known].mean(), 0) * np.outer(*map(np.hanning, plane.shape))
        power = np.abs(fft.rfft2(tapered)) ** 2
        logs = np.log(np.hypot(fft.fftfreq(len(plane))[:, None], fft.rfftfreq(plane.shape[1])) * period + 1e-9)
        bands = (power[np.abs(logs - way * np.log(_BESIDE)) < _BAND] for way in (-1, 0, 1))
        sums += [band.sum() / max(len(band), 1) for band in bands]
    coarser, own, finer = sums
    return bool(finer * own < _STEEPEST_FALL * coarser**2 and own < _DROWNED * coarser)
