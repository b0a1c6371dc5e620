"""The beats in a curve of sarcomere length against time."""

from typing import NamedTuple

import numpy as np

LEAST_SHORTENING = 0.005
LEAST_NOISES = 8.0
"""The range of mere noise over thousands of time points stays under this many sigmas."""
LEAST_OF_THE_STRONGEST = 0.15
"""What is weaker than this is the ringing after a beat."""
LEAST_WIDTH = 1.2
"""Time points at half height. A single spoiled frame has 1."""
LONGEST_INTERVAL = 5.0
"""Seconds between time points beyond which a movie shows growth, and cannot show beats."""
ONSET = 0.1
"""Of a beat's shortening."""
_FLAT = 0.1
"""Of a beat's shortening: what lies this near its deepest point is its peak."""
_CUT_SHORT = 0.15
"""Of a beat's shortening: if a movie starts with sarcomeres this much below their next rest, it starts in a beat."""


class Beat(NamedTuple):
    """Times are in time points from 0; NaN where the movie does not hold them."""

    peak: float
    rest_at: int
    """A time point of the rest that `resting` is from."""
    resting: float
    shortest: float
    time_to_peak: float
    time_to_half_relaxation: float


def find_beats(lengths: np.ndarray, noise: float) -> list[Beat]:
    """`lengths` are in any unit, with NaN for lost time points, and `noise` is the sigma of one."""
    from scipy.signal import find_peaks

    known = np.flatnonzero(np.isfinite(lengths))
    if len(known) < 3:
        return []
    curve = np.interp(np.arange(len(lengths)), known, lengths[known])
    least = max(LEAST_SHORTENING * float(np.median(curve)), LEAST_NOISES * noise)
    # Equal values would each count as a peak of full prominence.
    peaks, traits = find_peaks(np.arange(len(curve)) * least * 1e-9 - curve, prominence=least, width=LEAST_WIDTH)
    peaks = peaks[traits["prominences"] >= LEAST_OF_THE_STRONGEST * traits["prominences"].max(initial=0)]
    bounds = [0, *peaks.tolist(), len(curve) - 1]
    return [
        _beat(curve, before, peak, after, noise)
        for before, peak, after in zip(bounds, bounds[1:], bounds[2:], strict=False)
    ]


def _level(curve: np.ndarray, first: int, last: int, noise: float) -> tuple[int, float]:
    """A time point of the rest between these two, and its length. The very longest would be partly noise."""
    stretch = curve[first : last + 1]
    near = np.flatnonzero(stretch >= stretch.max() - 4 * noise)
    return first + int(near[len(near) // 2]), float(np.median(stretch[near]))


def _beat(curve: np.ndarray, before: int, peak: int, after: int, noise: float) -> Beat:
    (rest_at, resting), following = _level(curve, before, peak, noise), _level(curve, peak, after, noise)
    is_cut = before == 0 and following[1] - resting > _CUT_SHORT * (following[1] - curve[peak])
    if is_cut:
        rest_at, resting = following
    height = resting - curve[peak]
    earlier, later = curve[before : peak + 1][::-1], curve[peak : after + 1]
    # Where the peak is flat, noise decides which time point is shortest, so the middle of the flat part is taken.
    flat = curve[peak] + max(3 * noise, _FLAT * height)
    middle = peak + float(np.nan_to_num(_reaching(later, flat) - _reaching(earlier, flat))) / 2
    onset = np.nan if is_cut else peak - _reaching(earlier, resting - ONSET * height)
    half_relaxed = peak + _reaching(later, resting - height / 2)
    return Beat(middle, rest_at, resting, float(curve[round(middle)]), middle - onset, half_relaxed - middle)


def _reaching(curve: np.ndarray, level: float) -> float:
    """When a curve that starts at or under a level first passes it."""
    if not (index := int(np.argmax(curve > level))):
        return np.nan
    return float(index - (curve[index] - level) / (curve[index] - curve[index - 1]))
