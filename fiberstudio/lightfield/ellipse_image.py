"""What one view shows of a uniform ellipsoid: a blurred ellipse, and how well it matches the view's pixels."""

from functools import cache

import numpy as np
from scipy import special

from fiberstudio.core.compiled import compiled

_PARAMETERS = 7
"""Of an ellipse: its centre (y, x), the (yy, yx, xx) of its inverse spread, and its place in the table of profiles."""
_LIGHT, _BACKGROUND, _PIXEL = range(_PARAMETERS, _PARAMETERS + 3)
"""The columns that follow the derivatives by the parameters."""

_BLUR_WEIGHT = 4.5
"""An ellipse's spread is its squared radii plus this times the blur's variance, and so about its second moments."""
_SOFTNESS = np.linspace(0.03, 0.96, 32)
"""The root of the blur's share of the spread."""
_FLATNESS = np.linspace(0, 0.96, 13)
"""0 is a transparent ellipsoid, which is brightest where it is thickest, and 1 an opaque one, an even disc."""
_HALF_FLAT = 2.0
"""The optical depth at which the flatness is one half."""
_SQUARES = np.linspace(0, 3, 256)
"""Squared distances from the centre, in units of the spread."""
_RINGS = 96
_TABLE_ERROR = 0.003
_ALIKE = 6.0
"""Misfit is no noise: it is alike in about so many pixels, and in every view."""


def ellipses(centres: np.ndarray, shapes: np.ndarray, blurs: np.ndarray, optical_depths: np.ndarray) -> np.ndarray:
    """Their parameters, from centres and the blurs' variances (..., 2), and squared radii as matrices (..., 2, 2)."""
    added = _BLUR_WEIGHT * blurs
    yy, yx, xx = shapes[..., 0, 0] + added[..., 0], shapes[..., 0, 1], shapes[..., 1, 1] + added[..., 1]
    determinant = yy * xx - yx**2
    softness = np.sqrt(added.mean(axis=-1) / np.sqrt(determinant))
    flatness = optical_depths / (optical_depths + _HALF_FLAT)
    places = (
        np.clip((value - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 1.001)
        for value, grid in ((softness, _SOFTNESS), (flatness, _FLATNESS))
    )
    inverse = xx / determinant, -yx / determinant, yy / determinant
    return np.stack(np.broadcast_arrays(centres[..., 0], centres[..., 1], *inverse, *places), axis=-1)


@cache
def _profiles() -> np.ndarray:
    """(softness, flatness, square): the light of a blurred sphere, summed over rings, which crowd at its rim."""
    angles = (np.arange(_RINGS) + 0.5) * np.pi / 2 / _RINGS
    depths = (_HALF_FLAT * _FLATNESS / (1 - _FLATNESS))[:, None] * np.cos(angles)
    light = np.cos(angles) * special.exprel(-depths) * np.sin(2 * angles)
    light /= light.sum(axis=1, keepdims=True)
    distances, profiles = np.sqrt(_SQUARES)[:, None], []
    for softness in _SOFTNESS:
        variance, rings = softness**2 / _BLUR_WEIGHT, np.sqrt(1 - softness**2) * np.sin(angles)
        blurred = np.exp(-0.5 * (distances - rings) ** 2 / variance) * special.i0e(distances * rings / variance)
        profiles.append(light @ blurred.T / variance)
    return np.array(profiles)


def compare(
    views: np.ndarray, owners: np.ndarray, numbers: np.ndarray, windows: np.ndarray, ellipses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Least squares between each (object, view)'s ellipse and the pixels of its window (top, bottom, left, right).

    Only pixels count whose owner is 0 or the object's number. Brightness and background are free in every view, so
    uneven lighting does not matter. Gives the curvature and the slope of the log likelihood in the ellipses'
    parameters, and for each object what they leave unexplained beyond noise, as a share of its light.
    """
    sums, steps = (np.zeros((*windows.shape[:2], side, side)) for side in (_PIXEL + 1, 3))
    _add_products(views, owners, numbers, windows, ellipses, _profiles(), 1 / _SQUARES[1], sums, steps)
    linear = slice(_LIGHT, _BACKGROUND + 1)
    fitted = np.linalg.solve(sums[..., linear, linear] + 1e-9 * np.eye(2), sums[..., linear, :])
    left, brightness = sums - sums[..., linear] @ fitted, np.maximum(fitted[..., 0, _PIXEL], 0)
    # A view that shows only an object's rim can give it any brightness.
    weights = np.square(sums[..., _LIGHT, _LIGHT]) + 1e-12
    typical = np.average(brightness, axis=1, weights=weights)
    brightness = np.minimum(brightness, 2 * typical[:, None])
    # Noise changes from one pixel to the next, and misfit hardly does.
    rough = steps[..., 2, 2] - 2 * brightness * steps[..., 0, 2] + brightness**2 * steps[..., 0, 0]
    noise = rough.sum(axis=1) / (2 * steps[..., 1, 1].sum(axis=1) + 1)
    pixels = sums[..., _BACKGROUND, _BACKGROUND].sum(axis=1) + 1
    misfit = np.maximum(left[..., _PIXEL, _PIXEL].sum(axis=1) / pixels - noise, 0)
    variance = noise + _ALIKE * len(views) * (misfit + (_TABLE_ERROR * typical) ** 2)
    weight = np.divide(brightness, variance[:, None], out=np.zeros_like(brightness), where=variance[:, None] > 0)
    light = (brightness**2 * sums[..., _LIGHT, _LIGHT]).sum(axis=1) / pixels
    return (
        left[..., :_PARAMETERS, :_PARAMETERS] * (weight * brightness)[..., None, None],
        left[..., :_PARAMETERS, _PIXEL] * weight[..., None],
        np.sqrt(np.divide(misfit, light, out=np.ones_like(light), where=light > misfit)),
    )


@compiled
def _add_products(
    views: np.ndarray,
    owners: np.ndarray,
    numbers: np.ndarray,
    windows: np.ndarray,
    ellipses: np.ndarray,
    profiles: np.ndarray,
    per_square: float,
    sums: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Adds the products of all columns to `sums`, and to `steps` those of the steps in light, 1 and the pixel."""
    samples = profiles.shape[2]
    own, row, step = np.empty((samples, 3)), np.ones(_PIXEL + 1), np.ones(3)
    for n in range(len(numbers)):
        for v in range(len(views)):
            ellipse, window, total = ellipses[n, v], windows[n, v], sums[n, v]
            soft, flat = int(ellipse[5]), int(ellipse[6])
            softer, flatter = ellipse[5] - soft, ellipse[6] - flat
            for k in range(samples):
                corner = profiles[soft, flat, k]
                by_soft, by_flat = profiles[soft + 1, flat, k] - corner, profiles[soft, flat + 1, k] - corner
                by_both = profiles[soft + 1, flat + 1, k] - corner - by_soft - by_flat
                own[k, 1], own[k, 2] = by_soft + flatter * by_both, by_flat + softer * by_both
                own[k, 0] = corner + softer * by_soft + flatter * own[k, 2]
            for y in range(window[0], window[1]):
                last = -2
                for x in range(window[2], window[3]):
                    if owners[v, y, x] != 0 and owners[v, y, x] != numbers[n]:
                        continue
                    down, right = y - ellipse[0], x - ellipse[1]
                    along_y, along_x = ellipse[2] * down + ellipse[3] * right, ellipse[3] * down + ellipse[4] * right
                    place = min((down * along_y + right * along_x) * per_square, samples - 1.001)
                    k = int(place)
                    share, rise = place - k, own[k + 1, 0] - own[k, 0]
                    slope, light, pixel = rise * per_square, own[k, 0] + share * rise, views[v, y, x]
                    if last == x - 1:
                        step[0], step[2] = light - row[_LIGHT], pixel - row[_PIXEL]
                        for i in range(3):
                            for j in range(3):
                                steps[n, v, i, j] += step[i] * step[j]
                    row[0], row[1] = -2 * slope * along_y, -2 * slope * along_x
                    row[2], row[3], row[4] = slope * down * down, 2 * slope * down * right, slope * right * right
                    row[5] = own[k, 1] + share * (own[k + 1, 1] - own[k, 1])
                    row[6] = own[k, 2] + share * (own[k + 1, 2] - own[k, 2])
                    row[_LIGHT], row[_PIXEL], last = light, pixel, x
                    for i in range(_PIXEL + 1):
                        factor = row[i]
                        for j in range(_PIXEL + 1):
                            total[i, j] += factor * row[j]
