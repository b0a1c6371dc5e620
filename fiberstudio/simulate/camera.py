"""The detector, and the ordinary flaws that a recording picks up before anyone analyses it."""

import io
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from fiberstudio.simulate.variety import Dice

_MANY_PHOTONS = 30

Flaw = Callable[[np.ndarray, Dice, float], np.ndarray]
"""Changes a recording, whose fibers have the given level."""


class Recording(NamedTuple):
    images: np.ndarray
    """float32 (z, y, x), in the light's units. NaN is fill."""
    black: float
    white: float
    """The light beyond which the images are clipped."""


def record(light: np.ndarray, dice: Dice, photons: float, zoom: float, *, burnt: bool, empty: bool) -> Recording:
    """`photons` are counted for a light of 1. `burnt` images are clipped hard at both ends.

    An `empty` one has nothing to label, and so may be enlarged.
    """
    random, side = dice.random, light.shape[1]
    lines = _detector_lines(dice, light.shape)
    light = light * _seams(dice, lines) if dice.chance(0.11) else light
    light = light + _dust(dice, light.shape, dice.scale(1.2, 5)) if dice.chance(0.16) else light
    noise = random.standard_normal(light.shape, np.float32)
    read = dice.maybe(0.6, 0.03, 0.4) / math.sqrt(photons)
    images = _counted(light, photons, noise, dice)
    images += read * noise[::-1, ::-1, ::-1]
    if dice.chance(0.09):
        rows = ndimage.gaussian_filter1d(random.standard_normal((len(light), 3 * side)), dice.scale(0.2, 1.2), axis=1)
        images += dice.scale(0.01, 0.1) * np.stack([np.interp(lines[0], np.arange(3 * side), each) for each in rows])
    if dice.chance(0.06):
        # Interference in a scanner's electronics, about as strong as the noise.
        waves = dice.random.normal(0, 1, 2)
        y, x = np.indices((side, side)) * (waves / np.hypot(*waves) * 2 * math.pi / dice.scale(2.5, 9))[:, None, None]
        images += min(dice.scale(0.3, 1.2) * (read + 0.1 / math.sqrt(photons)), 0.06) * np.sin(y + x, dtype=np.float32)
    images = _processed(images, dice, zoom)
    if empty and dice.chance(0.6):
        images = _enlarged(images, dice.scale(1.3, 4.5))
    black, white = -math.inf, math.inf
    sample = images[:, ::3, ::3]
    if dice.chance(0.6 if burnt else 0.2):
        black = float(np.quantile(sample, dice.between(0.05, 0.85 if burnt else 0.6)))
    if burnt or dice.chance(0.2):
        white = (dice.scale(0.08, 1.0) if burnt else dice.scale(0.6, 3)) + max(black, float(np.median(sample)))
        white = max(white, float(np.quantile(sample, dice.between(0.88, 0.98))))
    images = images.clip(black, white)
    if len(light) == 1 and dice.chance(0.1):
        images = _in_few_bits(images, dice)
    if dice.chance(0.22):
        _fill(images, dice)
    return Recording(images.astype(np.float32), black, white)


def _flaw(change: Callable[[np.ndarray, Dice], np.ndarray]) -> Flaw:
    """From a change of light that has its black at 0, its fibers at 1 and no fill."""

    def flawed(images: np.ndarray, dice: Dice, bright: float) -> np.ndarray:
        fill = np.isnan(images)
        black = np.quantile(images[:, ::3, ::3][~fill[:, ::3, ::3]], 0.01)
        light = change(np.where(fill, 0, np.maximum(images - black, 0)) / np.float32(bright), dice)
        return np.where(fill, np.nan, light * bright).astype(np.float32)

    return flawed


@_flaw
def deconvolved(light: np.ndarray, dice: Dice) -> np.ndarray:
    # Peaks grow, and an analysis sets its levels by them.
    return _deconvolved(light + dice.scale(0.005, 0.2), dice) / dice.scale(1, 1.5)


@_flaw
def overlaid(light: np.ndarray, dice: Dice) -> np.ndarray:
    """With a turned, enlarged copy on top, which makes textures that no specimen has."""
    turn = dice.between(0, 2 * math.pi)
    matrix = dice.between(0.4, 0.95) * np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
    offset = dice.random.uniform(0, light.shape[1], 2)
    copy = np.stack([ndimage.affine_transform(plane, matrix, offset, order=1, mode="mirror") for plane in light])
    return np.asarray(dice.between(0.2, 1) * light + dice.between(0.4, 1.1) * copy)


@_flaw
def worsened(light: np.ndarray, dice: Dice) -> np.ndarray:
    """With further flaws, none of which should change what is found."""
    if dice.chance(0.12):
        light = (light + dice.between(0, 0.3)) * _seams(dice, _detector_lines(dice, light.shape))
    if dice.chance(0.27):
        light = light + _dust(dice, light.shape, dice.scale(2.5, 6.5))
    if dice.chance(0.45):
        light = _counted(light, dice.scale(8, 80), dice.random.standard_normal(light.shape, np.float32), dice)
    if len(light) == 1 and dice.chance(0.18):
        light = ndimage.median_filter(light, (1, 3, 3))
    elif dice.chance(0.22 if len(light) == 1 else 0.08):
        light = _deconvolved(light, dice)
    if dice.chance(0.3):
        light = ndimage.gaussian_filter(light, dice.scale(0.45, 1.0), truncate=2.5, axes=(1, 2))
    return light


def _detector_lines(dice: Dice, shape: tuple[int, ...]) -> np.ndarray:
    """Each pixel's row and column on the detector. In the turned views of a single image, they run aslant."""
    depth, side = shape[:2]
    turn = dice.between(0, math.pi / 2) if depth == 1 and dice.chance(0.85) else 0.0
    y, x = np.ogrid[:side, :side]
    return np.stack([y * math.cos(turn) + x * math.sin(turn), x * math.cos(turn) - y * math.sin(turn)]) + side


def _counted(light: np.ndarray, photons: float, noise: np.ndarray, dice: Dice) -> np.ndarray:
    """With shot noise. `noise` is standard normal."""
    if photons < _MANY_PHOTONS and len(light) == 1:
        return (dice.random.poisson(light * photons) / photons).astype(np.float32)
    # Poisson noise to its second order, which costs a fifth as much.
    return np.asarray(np.maximum(light + np.sqrt(light / photons) * noise + (noise**2 - 1) / (6 * photons), 0))


def _dust(dice: Dice, shape: tuple[int, ...], radius: float) -> np.ndarray:
    """Small bright specks. Fibers and muscle go on beneath them, and so do their labels."""
    dust = np.zeros(shape, np.float32)
    y, x = np.ogrid[: shape[1], : shape[2]]
    for _ in range(min(math.ceil(dice.scale(0.001, 0.02) * dust.size / (3 * radius**2 * min(shape[0], 3))), 40)):
        z, row, column = dice.random.uniform(0, shape)
        disc = (y - row) ** 2 + (x - column) ** 2 < (radius * dice.scale(0.7, 1.3)) ** 2
        dust[max(int(z) - 1, 0) : int(z) + 2, disc] = dice.scale(0.5, 2)
    return dice.scale(2, 40) * ndimage.gaussian_filter(dust, dice.scale(0.6, 1.5), truncate=3, axes=(1, 2))


def _seams(dice: Dice, lines: np.ndarray) -> np.ndarray:
    """The tiles of a mosaic differ in brightness, and are brighter or darker where they overlap."""
    gain = np.ones(lines.shape[1:], np.float32)
    for places in lines:
        for start in dice.random.uniform(places.min(), places.max(), dice.random.integers(1, 3)):
            width = dice.scale(2, 20) if dice.chance(0.7) else math.inf
            inside = np.minimum(places - start, start + width - places).clip(0, 1)
            gain *= dice.scale(1.1, 1.6) ** (inside * (1 if dice.chance(0.75) else -1))
    return gain


def _processed(images: np.ndarray, dice: Dice, zoom: float) -> np.ndarray:
    """Denoised, deconvolved, resampled or sharpened."""
    if len(images) == 1 and dice.chance(0.05):
        images = ndimage.median_filter(images, (1, 3, 3))
    elif dice.chance(0.12 if len(images) == 1 else 0.06):
        images = _deconvolved(images, dice)
    if dice.chance(0.4):
        sigma = dice.scale(0.4, 1.3) * zoom ** dice.between(0, 1)
        images = ndimage.gaussian_filter(images, sigma, truncate=2.5, axes=(1, 2))
    if len(images) == 1 and dice.chance(0.1):
        images = images - dice.between(0.3, 0.9) * ndimage.gaussian_filter(images, dice.scale(2, 6), axes=(1, 2))
    return images


def _deconvolved(images: np.ndarray, dice: Dice) -> np.ndarray:
    """By Richardson-Lucy, which turns noise into worms and stripes, and rings beside bright fibers."""
    blurred = partial(ndimage.gaussian_filter, sigma=dice.scale(0.9, 2.6), truncate=3, axes=(1, 2))
    recorded = np.maximum(images, 1e-4, dtype=np.float32)
    estimate = blurred(recorded)
    for _ in range(int(dice.scale(6, 30))):
        estimate *= blurred(recorded / blurred(estimate))
    return estimate


def _enlarged(images: np.ndarray, factor: float) -> np.ndarray:
    """One corner, in the same frame. Enlarged noise has grain of the size of fibers and stripes."""
    side = images.shape[1]
    corner = 0, 0, side / factor, side / factor
    planes = (Image.fromarray(plane.astype(np.float32)) for plane in images)
    return np.stack([np.asarray(plane.resize((side, side), Image.Resampling.LANCZOS, corner)) for plane in planes])


def _in_few_bits(images: np.ndarray, dice: Dice) -> np.ndarray:
    low, high = np.quantile(images, [0, 0.999])
    step = max(high - low, 0.3) / dice.scale(25, 255)
    counts = np.rint((images[0] - low) / step).clip(0, 255).astype(np.uint8)
    if dice.chance(0.5):
        Image.fromarray(counts).save(file := io.BytesIO(), "JPEG", quality=int(dice.between(50, 95)))
        counts = np.asarray(Image.open(file))
    return (counts * step + low)[None]


def _fill(images: np.ndarray, dice: Dice) -> None:
    """A margin, the corner of a turned image, or a missing tile."""
    side = images.shape[1]
    y, x = np.ogrid[-side // 2 : side // 2, -side // 2 : side // 2]
    angle = dice.between(0, 7) if dice.chance(0.5) else 0.0
    # Registration moves each slice's edge.
    edges = dice.between(0.1, 0.47) * side + dice.random.normal(0, dice.maybe(0.3, 1, 4), (len(images), 1, 1))
    outside = x * math.cos(angle) + y * math.sin(angle) > edges
    across = y * math.cos(angle) - x * math.sin(angle)
    if dice.chance(0.3):
        outside &= across > dice.between(-0.3, 0.3) * side
    elif dice.chance(0.5):
        outside |= across > dice.between(0.3, 0.47) * side
    images[outside] = np.nan
