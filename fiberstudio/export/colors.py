"""The colours of fibers, the same in the window and in files. All give uint8 (..., 3); NaN is grey."""

import numpy as np
from numpy.typing import ArrayLike

_UNKNOWN = (170, 170, 170)
# Light on a dark image at every angle, so that no direction stands out; 0 degrees is cyan and 90 is red.
_WHEEL = np.array(
    [
        (255, 92, 110),
        (246, 104, 222),
        (168, 134, 255),
        (84, 166, 255),
        (24, 214, 228),
        (58, 222, 132),
        (196, 220, 54),
        (255, 166, 52),
        (255, 92, 110),
    ]
)
_RAMP = np.array([(72, 60, 190), (44, 134, 222), (32, 194, 178), (134, 220, 92), (253, 231, 60)])
_GOLDEN = (5**0.5 - 1) / 2


def _blend(stops: np.ndarray, shares: np.ndarray) -> np.ndarray:
    known = np.isfinite(shares)
    places = np.linspace(0, 1, len(stops))
    colors = np.stack([np.interp(np.where(known, shares, 0), places, channel) for channel in stops.T], axis=-1)
    return np.where(known[..., None], colors.round(), _UNKNOWN).astype(np.uint8)


def angle_colors(degrees: ArrayLike) -> np.ndarray:
    return _blend(_WHEEL, (np.asarray(degrees, np.float64) + 90) % 180 / 180)


def ramp_colors(values: ArrayLike, low: float, high: float) -> np.ndarray:
    """Blue at `low` to yellow at `high`."""
    return _blend(_RAMP, (np.asarray(values, np.float64) - low) / ((high - low) or 1))


def identity_colors(ids: ArrayLike) -> np.ndarray:
    """Neighbouring ids get colours far apart."""
    return _blend(_WHEEL, np.asarray(ids) * _GOLDEN % 1)
