"""Background, noise and brightness of a light field, all views together."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from fiberstudio.core import separable
from fiberstudio.lightfield.views import LightField

_SIGMA = 1.0
_NOISE_LEFT = 0.282
"""The share of white noise that the smoothing lets through."""


@dataclass(frozen=True)
class Levels:
    """In the camera's units."""

    background: float
    bright: float
    """How far bright objects stand above the background."""
    noise: float

    def scaled(self, field: LightField) -> LightField:
        """The background at 0 and bright objects at 1."""
        return LightField.of((field.views - self.background) / self.bright, field.positions, field.seen)


def smoothed(field: LightField, sigma: float = _SIGMA) -> np.ndarray:
    """The views blurred, without darkening next to unseen pixels."""
    views = separable.gaussian(field.views, (0, sigma, sigma), truncate=3)
    if field.seen.all():
        return views
    shares = separable.gaussian(field.seen, (0, sigma, sigma), truncate=3)
    return np.where(field.seen, views / np.maximum(shares, 1e-3), 0)


def measure_levels(field: LightField) -> Levels:
    views, seen = field.views, field.seen
    # The mixed difference of a 2 x 2 square cancels smooth structure and doubles the noise.
    detail = np.abs(np.diff(np.diff(views, axis=1), axis=2))[seen[:, 1:, 1:] & seen[:, :-1, :-1]]
    if not detail.size:
        return Levels(0.0, 1.0, 0.0)
    detail = _sample(detail)
    # A trimmed mean, since the median is 0 where most pixels count no photon.
    noise = float(detail[detail <= np.percentile(detail, 90)].mean()) / (2 * 0.657)
    smooth = smoothed(field)
    values = _sample(smooth[seen])
    low, middle = np.percentile(values, [10, 50])
    background = float(min(low + 1.28 * _NOISE_LEFT * noise, middle))
    peak = np.median([view[lit].max() for view, lit in zip(smooth, seen, strict=True) if lit.any()]) - background
    objects = smooth[seen & (smooth > background + max(5 * _NOISE_LEFT * noise, 0.05 * peak))]
    bright = min(np.percentile(objects, 98) - background, peak) if objects.size else 0.0
    return Levels(background, float(max(bright, 6 * noise, 1e-4 * abs(background))) or 1.0, noise)


def focal_levels(stack: np.ndarray) -> Levels:
    """For a focal stack without its views. Objects have their full brightness only in their own plane."""
    planes = stack[:: len(stack) // 16 + 1]
    levels = measure_levels(LightField.of(planes, np.zeros((len(planes), 2))))
    sharpest = ndimage.gaussian_filter(stack.max(axis=0), _SIGMA) - levels.background
    objects = sharpest[sharpest > 0.2 * sharpest.max()]
    return replace(levels, bright=max(float(np.percentile(objects, 98)) if objects.size else 0, 15 * levels.noise) or 1)


def _sample(values: np.ndarray) -> np.ndarray:
    return values[:: len(values) // 500_000 * 2 + 1]
