"""Training images with their labels."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fiberstudio.core.contrast import compress
from fiberstudio.simulate.confocal import count_photons
from fiberstudio.simulate.geometry import BRIGHTNESS, PHASE, WIDTH, Strands, X, Y, Z, grow
from fiberstudio.simulate.irregular import beaded, frayed, kinked, tapered
from fiberstudio.simulate.optics import focal_plane, scatter_debris
from fiberstudio.simulate.targets import draw_ridges
from fiberstudio.simulate.tissue import FWHM_PER_SIGMA, Tissue
from fiberstudio.simulate.variety import EVEN, Dice, Shares, random_tissue, ruled
from fiberstudio.simulate.visibility import Exposure, visibility

SLICES = 5
SIDE = 160


@dataclass(frozen=True)
class Example:
    images: np.ndarray
    """(slices, y, x), as a model is fed them."""
    target: np.ndarray
    """(y, x), for the middle slice."""
    width: float
    """The apparent width of a typical fiber in pixels; NaN if none shows."""
    period: float


def training_example(seed: int, shares: Shares = EVEN) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs (5, y, x), target (1, y, x) and weight (1, y, x). A lone image is five equal slices."""
    dice = Dice(seed)
    example = random_example(dice, stack=dice.chance(0.48), shares=shares)
    images = np.broadcast_to(example.images, (SLICES, SIDE, SIDE)).copy()
    return images, example.target[None], np.ones((1, SIDE, SIDE), np.float32)


def random_example(
    dice: Dice, *, stack: bool, zoom: float = 1.0, side: int = SIDE, shares: Shares = EVEN, steep: bool = False
) -> Example:
    """Without `stack`: one optical section, or a projection. With `steep`, smooth fibers cross the slices."""
    tissue = random_tissue(
        dice, (SLICES if stack or dice.chance(0.3) else 1, side, side), zoom, stack=stack, shares=shares, steep=steep
    )
    middle = tissue.shape[0] // 2
    slices = np.arange(SLICES) if stack else np.array([middle])
    if stack and dice.chance(0.2):
        # The top or bottom of a stack, where the last slice is repeated.
        ends = np.maximum(slices, dice.random.integers(1, 3))
        slices = ends if dice.chance(0.5) else SLICES - 1 - ends[::-1]
    is_plain = not tissue.flicker
    is_ruled = (
        not tissue.striation_period and tissue.fiber_length > 100 * zoom and dice.chance(0.5 if is_plain else 0.08)
    )
    strands, debris = ruled(dice, tissue) if is_ruled else grow(tissue), scatter_debris(tissue)
    strands, shining = (strands, strands) if is_plain else _untidy(strands, tissue, dice, zoom)
    distinct, order = np.unique(slices, return_inverse=True)
    structure = np.stack([focal_plane(shining, debris, tissue, z) for z in distinct]) + _clutter(
        dice, tissue, len(distinct), zoom
    )
    shading = np.exp(dice.maybe(0.6, 0.1, 0.7) * dice.clouds(side, dice.scale(25, 120) * zoom))
    light = structure * shading
    if not is_plain and dice.chance(0.5):
        light *= np.exp(dice.between(0.05, 0.3) * dice.clouds(side, dice.scale(1.2, 4) * zoom))
    light += _glow(dice, side, zoom)
    light *= np.exp(dice.between(0, 0.06) * dice.random.standard_normal((len(light), 1, 1), np.float32))
    photons = tissue.photons / zoom ** dice.between(0, 1.5)
    images, black, gain = _record(light, dice, photons, zoom, burnt=tissue.branching > 0.3 and dice.chance(0.6))

    heights = visibility(strands, tissue, Exposure(distinct[0], structure, shading, light, photons, black, gain), zoom)
    points = strands.rows[:, :3] / np.array([tissue.z_step, 1, 1])
    points[:, Z] = (points[:, Z] - middle) * stack
    target = draw_ridges(points, strands.offsets, heights, (1, side, side))[0]
    images = images[order]
    if dice.chance(0.06):
        # The blank corner of a turned or stitched image.
        outside = dice.clouds(side, 2.0 * side) > 0.5
        images[:, outside], target[outside] = 0, 0
    return Example(images, target, *_typical_sizes(strands, heights, tissue))


def _untidy(strands: Strands, tissue: Tissue, dice: Dice, zoom: float) -> tuple[Strands, Strands]:
    """The fibers to label, and what shines."""
    is_neurite, is_curly = tissue.branching > 0.3, tissue.bend_length < 100 * zoom
    if dice.chance(0.1 if is_neurite else 0.75 if is_curly else 0.3):
        strands = tapered(strands, dice)
    if tissue.striation_period:
        return strands, strands
    if dice.chance(0.6 if is_curly else 0.1):
        strands = kinked(strands, dice, zoom)
    if dice.chance(0.7 if is_neurite else 0.08):
        strands = beaded(strands, dice)
    is_bundle = not is_neurite and dice.chance(0.4 if is_curly else 0.15)
    return strands, frayed(strands, dice, zoom) if is_bundle else strands


def _clutter(dice: Dice, tissue: Tissue, depth: int, zoom: float) -> np.ndarray:
    """Fine structure that is no fiber: puncta, and a felt of faint scraps, striped where the tissue is."""
    side, striated = tissue.shape[1], tissue.striation_period is not None
    clutter = np.zeros((depth, side, side), np.float32)
    if tissue.flicker and dice.chance(0.55 if striated else 0.2):
        size = max(tissue.psf_sigma, dice.between(0.6, 1.3) * zoom)
        places = dice.random.random(clutter.shape) < dice.scale(1e-3, 0.06 if striated else 0.02) / zoom**2
        smear = min(tissue.psf_sigma_z / tissue.z_step, 1.0)
        dots = places * dice.random.exponential(1, clutter.shape)
        clutter += dice.scale(0.1, 0.5) * 2 * math.pi * size**2 * ndimage.gaussian_filter(dots, (smear, size, size))
    if tissue.density > 0.09 and tissue.flicker and dice.chance(0.5 if striated else 0.35):
        felt = tissue.model_copy(
            update={
                "shape": (1, side, side),
                "seed": tissue.seed + 1,
                "density": dice.between(0.4, 1.3),
                "fiber_length": zoom * dice.scale(8, 40),
                "fiber_width": tissue.fiber_width * (dice.between(0.7, 1.6) if striated else dice.between(0.5, 1)),
                "brightness_spread": 0.4,
                "clearance": 0.0,
                "branching": 0.0,
                "bundling": 0.0,
            }
        )
        strength = dice.scale(0.1, 0.45) if striated else dice.scale(0.015, 0.07)
        # It changes from slice to slice, or it would teach that what stays in place is no fiber.
        patches = np.stack([np.exp(0.4 * dice.clouds(side, 12 * zoom)) for _ in range(depth)])
        clutter += strength * patches * focal_plane(grow(felt), np.empty((0, 8)), felt, 0)
    return clutter


def _glow(dice: Dice, side: int, zoom: float) -> np.ndarray:
    """An even background, and cell bodies whose sharp edges are no fibers."""
    glow = np.full((side, side), dice.maybe(0.5, 0.01, 0.6), np.float32)
    if dice.chance(0.35):
        body = dice.clouds(side, dice.scale(25, 90) * zoom) + dice.between(-0.7, 1.2)
        mottle = np.exp(dice.between(0.05, 0.3) * dice.clouds(side, dice.scale(2, 14) * zoom))
        glow += dice.scale(0.05, 0.9) * np.clip(body * dice.scale(1, 25), 0, 1) * mottle
    return glow


def _record(
    light: np.ndarray, dice: Dice, photons: float, zoom: float, *, burnt: bool
) -> tuple[np.ndarray, float, float]:
    """The camera, later processing and the scaling ahead of a model. Also returns the black level and the gain."""
    images = count_photons(light, photons, dice.maybe(0.7, 0.05, 0.5) * math.sqrt(photons), dice.random) / photons
    if dice.chance(0.3):
        images = ndimage.gaussian_filter(images, dice.between(0.35, 0.8) * zoom ** dice.between(0, 1), axes=(1, 2))
    if dice.chance(0.6 if burnt else 0.25):
        images = np.maximum(images, np.quantile(images[:, ::3, ::3], dice.between(0.05, 0.85 if burnt else 0.6)))
    if burnt or dice.chance(0.2):
        ceiling = dice.scale(0.1, 1.0) if burnt else dice.scale(0.8, 3)
        ceiling += max(images.min(), np.median(light[:, ::3, ::3]))
        images = np.minimum(images, max(ceiling, np.quantile(images[:, ::3, ::3], dice.between(0.88, 0.97))))
    low, high = np.quantile(images[:, ::2, ::2], [0.01, 0.998])
    high = max(high, low + 1e-6)
    # The levels of a whole volume are set by its brightest and darkest parts, which may lie elsewhere.
    gain = dice.scale(0.7, 1.5) if dice.chance(0.7) else dice.scale(0.2, 2.5)
    scaled = np.maximum(images - low, 0) / (high - low)
    if dice.chance(0.15):
        scaled **= dice.scale(0.6, 1.5)
    return compress(scaled * gain + dice.maybe(0.3, 0.003, 0.3)), low, gain / (high - low)


def _typical_sizes(strands: Strands, heights: np.ndarray, tissue: Tissue) -> tuple[float, float]:
    rows = strands.rows
    shown = (heights > 0.5) & ((rows[:, [Y, X]] >= 0) & (rows[:, [Y, X]] < tissue.shape[1])).all(axis=1)
    if shown.sum() < 8:
        return math.nan, math.nan
    weights = rows[shown, BRIGHTNESS]
    width = math.exp(np.average(np.log(rows[shown, WIDTH]), weights=weights))
    striated = np.average(np.isfinite(rows[shown, PHASE]), weights=weights) > 0.3
    period = tissue.striation_period if striated and tissue.striation_period else math.nan
    return math.hypot(width, 0.8 * FWHM_PER_SIGMA * tissue.psf_sigma), period
