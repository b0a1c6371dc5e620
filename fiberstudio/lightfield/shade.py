"""Bright-field captures: recognising dark objects, and turning them into bright ones."""

import numpy as np
from scipy import ndimage

from fiberstudio.lightfield.levels import smoothed
from fiberstudio.lightfield.views import LightField, disc

_SIDE = 256
_MIDDLE = 0.36
"""The radius, as a share of a view's side, that no field stop reaches into."""
_MOST_POINTS = 6000
_SHARES = (1, 0.6, 0.4, 0.3, 0.25, 0.25, 0.25)
"""Of the pixels, round by round: the highest ones, to which an envelope is fitted."""
_FLAT = 0.03
"""A pixel lies on an envelope if it is within this share of the objects' contrast."""
_FLATTER, _BY_CHANCE = 1.3, 0.04
"""Where the objects are dark, this many times as many pixels lie on the upper envelope as on the lower, and more."""
_SKEWED = 4.0
"""In noise neither is flat. A few dark objects then reach this many times as far from the median as anything bright."""
_FAINTEST = 0.01
_STOP_LEVEL = 0.7
"""Of the background."""


def _powers(shape: tuple[int, int], degree: int) -> list[tuple[np.ndarray, np.ndarray]]:
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in shape)
    return [(y[:, None] ** i, x**j) for i in range(degree + 1) for j in range(degree + 1 - i)]


def _background(view: np.ndarray, usable: np.ndarray, degree: int, *, widened: bool = True) -> np.ndarray:
    """The upper envelope of the usable pixels: a polynomial through the highest, and then through all near those."""
    rows, columns = (part[:: np.count_nonzero(usable) // _MOST_POINTS + 1] for part in np.nonzero(usable))
    powers, values = _powers(view.shape, degree), view[rows, columns]
    if len(values) < 4 * len(powers):
        return np.full(view.shape, values.max() if len(values) else 0, np.float32)
    terms = np.column_stack([down[rows, 0] * across[columns] for down, across in powers])
    above = values
    for share in (*_SHARES, *[None] * 3 * widened):
        scatter = np.median(np.abs(above[above >= min(above.max(), 0)]))
        lowest = np.quantile(above, 1 - share) if share else -3.5 * scatter
        weights = np.linalg.lstsq(terms[above >= lowest], values[above >= lowest])[0]
        above = values - terms @ weights
    return np.sum([weight * down * across for weight, (down, across) in zip(weights, powers, strict=True)], axis=0)


def _middle(field: LightField) -> np.ndarray:
    return field.seen & disc(field.shape, _MIDDLE * min(field.shape))


def darkness(field: LightField) -> float:
    """The share of the background's light that the darkest objects take; 0 unless the objects are dark.

    The background is the flat side of an image, however much of it the objects cover.
    """
    nearest = np.argsort(np.hypot(*field.positions.T))[:7]
    field = LightField(field.views[nearest], field.positions[nearest], field.seen[nearest])
    field = field.binned(-(-max(field.shape) // _SIDE))
    views = zip(smoothed(field, 1.2), _middle(field), strict=True)
    found = [_view_darkness(view, middle) for view, middle in views if middle.any()]
    return float(np.median(found)) if found else 0.0


def _view_darkness(view: np.ndarray, middle: np.ndarray) -> float:
    upper, lower = (sign * _background(sign * view, middle, 2, widened=False)[middle] for sign in (1, -1))
    values = view[middle]
    depth, level, median = (upper - values).max(), np.abs(upper).mean(), np.median(values)
    near = _FLAT * max(depth, (values - lower).max())
    on_upper, on_lower = (np.mean(np.abs(values - envelope) <= near) for envelope in (upper, lower))
    is_dark = on_upper > _FLATTER * on_lower + _BY_CHANCE or median - values.min() > _SKEWED * (values.max() - median)
    return float(depth / max(level, depth)) if is_dark and depth > _FAINTEST * level else 0.0


def as_bright(field: LightField) -> LightField:
    """The light that dark objects take from an evenly lit background, without the field stop."""
    calm, middles = smoothed(field), _middle(field)
    shares = [view / np.maximum(_background(view, own, 2), 1e-30) for view, own in zip(calm, middles, strict=True)]
    # The stop has no disparity, so it is dark in every view; an object at the rim is not.
    dark = (np.max(shares, axis=0) < _STOP_LEVEL) & ~middles.any(axis=0)
    corners = np.zeros_like(dark)
    corners[:: len(dark) - 1, :: dark.shape[1] - 1] = True
    stop = ndimage.binary_propagation(corners & dark, mask=dark)
    blur = 2 + min(field.shape) // 100
    seen = field.seen & ~ndimage.binary_dilation(stop, iterations=blur)
    lights = np.array([_background(view, own, 4) for view, own in zip(calm, seen, strict=True)])
    level = float(np.median(lights[seen])) if seen.any() else 0.0
    # Views that were corrected already, with their background at or below 0, cannot be divided by it.
    gain = level / np.maximum(lights, 0.2 * level) if level > 0 else 1
    return LightField.of((lights - field.views) * gain, field.positions, seen)
